//! The one place that builds a git command.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crate::cancel::Cancel;
use crate::env::Env;
use crate::process::{Confinement, Ending, Job, Output, Runner, Supervision};
use crate::{Error, Result, text};

const TIMEOUT: Duration = Duration::from_secs(30 * 60);
const LARGEST_OUTPUT: usize = 512 << 20;
/// Settings that would start a daemon, change what we parse, or reach into submodules.
const OVERRIDES: [&str; 6] = [
    "gc.auto=0",
    "maintenance.auto=false",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "color.ui=false",
    "submodule.recurse=false",
];

/// A git command that runs no hook unless it is asked to.
#[must_use]
pub struct Git {
    runner: Runner,
    job: Job,
    hooks: Hooks,
}

#[derive(PartialEq)]
enum Hooks {
    None,
    /// Wherever the user's settings put them.
    Configured,
    In(PathBuf),
}

impl Git {
    pub fn new(runner: &Runner, env: &Env, folder: &Path, args: &[&str]) -> Self {
        let env = env.clone().with("GIT_TERMINAL_PROMPT", "0");
        let mut job = Job::new("git", folder, env, TIMEOUT).args(args).unconfined();
        job.keep = LARGEST_OUTPUT;
        job.supervision = Supervision::Group;
        Self { runner: runner.clone(), job, hooks: Hooks::None }
    }

    pub fn args<A: Into<OsString>>(self, args: impl IntoIterator<Item = A>) -> Self {
        Self { job: self.job.args(args), ..self }
    }

    pub fn env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.job.env = self.job.env.with(name, value);
        self
    }

    pub fn envs<N: AsRef<str>>(self, variables: &[(N, String)]) -> Self {
        variables.iter().fold(self, |git, (name, value)| git.env(name.as_ref(), value))
    }

    pub fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.job.stdin = bytes.into();
        self
    }

    /// See [`Job::locked_stdin`].
    pub fn locked_stdin(mut self, file: File) -> Self {
        self.job.locked_stdin = Some(Arc::new(file));
        self
    }

    /// For a command that takes `-z --stdin`.
    pub fn stdin_paths<P: AsRef<Path>>(self, paths: impl IntoIterator<Item = P>) -> Self {
        let field = |path: P| [path.as_ref().as_os_str().as_bytes(), b"\0"].concat();
        self.stdin(paths.into_iter().flat_map(field).collect::<Vec<u8>>())
    }

    /// For a command that may run someone else's code: a filter, a merge driver, a signer.
    pub fn supervised(mut self) -> Self {
        self.job.supervision = Supervision::Watchdog;
        self
    }

    /// For a command that must not stop midway, whatever happens to us.
    pub fn to_the_end(mut self) -> Self {
        self.job.supervision = Supervision::Finish;
        self
    }

    /// Sends objects to the disk before any ref can name them, so that on a journalling file
    /// system a power cut costs the last seconds of the record, and does not damage it.
    pub fn durable(mut self) -> Self {
        let settings = ["-c", "core.fsync=committed", "-c", "core.fsyncMethod=writeout-only"];
        self.job.args.splice(..0, settings.map(OsString::from));
        self
    }

    /// Runs the hooks in this folder.
    pub fn hooks(self, folder: PathBuf) -> Self {
        Self { hooks: Hooks::In(folder), ..self.supervised() }
    }

    /// Runs the hooks that git itself would.
    pub fn usual_hooks(self) -> Self {
        Self { hooks: Hooks::Configured, ..self.supervised() }
    }

    pub fn within(mut self, timeout: Duration, cancel: &Cancel) -> Self {
        (self.job.timeout, self.job.cancel) = (timeout, cancel.clone());
        self.supervised()
    }

    /// For a command in a checkout that runs the project's code, which must not write to the user's.
    pub fn confined(mut self) -> Self {
        self.job.confinement = Confinement::ProtectProject;
        self.supervised()
    }

    /// Keeps only the start and the end of long output.
    pub fn keep(mut self, bytes: usize) -> Self {
        self.job.keep = bytes;
        self
    }

    /// Runs it, whatever its exit code.
    pub fn output(mut self) -> Result<Output> {
        tracing::debug!("git {}", self.name());
        let hooks = match &self.hooks {
            Hooks::None => Some(OsStr::new("/dev/null")),
            Hooks::Configured => None,
            Hooks::In(folder) => Some(folder.as_os_str()),
        };
        let hooks = hooks.map(|folder| OsString::from_iter(["core.hooksPath=".as_ref(), folder]));
        let settings = OVERRIDES.map(OsString::from).into_iter().chain(hooks);
        self.job.args.splice(..0, settings.flat_map(|setting| ["-c".into(), setting]));
        // Hooks would inherit these, and behave as they do not for the user.
        if self.hooks == Hooks::None {
            self.job.env = (self.job.env.with("LC_ALL", "C"))
                .with("GIT_OPTIONAL_LOCKS", "0")
                .with("GIT_LITERAL_PATHSPECS", "1");
        }
        self.runner.run(self.job)
    }

    /// Like [`Self::bytes`], for a caller that acts on how git failed.
    pub fn attempt(self) -> Result<std::result::Result<Vec<u8>, GitFailure>> {
        let name = self.name();
        let output = self.output()?;
        Ok(if output.success() { Ok(output.stdout.bytes()) } else { Err(failure(&name, &output)) })
    }

    pub fn bytes(self) -> Result<Vec<u8>> {
        Ok(self.attempt()??)
    }

    pub fn run(self) -> Result<()> {
        self.bytes().map(drop)
    }

    /// What it printed, without the last newline.
    pub fn text(self) -> Result<String> {
        Ok(trimmed(&self.bytes()?))
    }

    /// Like [`Self::text`], for a command whose exit code 1 means "no".
    pub fn optional(self) -> Result<Option<String>> {
        let name = self.name();
        let output = self.output()?;
        match output.ending {
            Ending::Exited(0) => Ok(Some(trimmed(&output.stdout.bytes()))),
            Ending::Exited(1) => Ok(None),
            _ => Err(failure(&name, &output).into()),
        }
    }

    fn name(&self) -> String {
        let mut words = self.job.args.iter().map(|word| word.to_string_lossy());
        words.find(|word| !word.starts_with('-') && !word.contains('=')).unwrap_or_default().into()
    }
}

fn trimmed(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\n').to_owned()
}

/// A git command that ran and did not succeed.
#[derive(Debug)]
pub struct GitFailure {
    pub kind: GitFailureKind,
    /// What git printed about it. Empty if we ended it.
    pub complaint: String,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GitFailureKind {
    NotARepository,
    NoSuchRemoteRef,
    RefLocked,
    DiskFull,
    Other,
}

/// The one place that reads git's wording, which `LC_ALL=C` keeps in English.
pub(super) fn failure(name: &str, output: &Output) -> GitFailure {
    let stderr = text::clip(output.stderr.text().trim(), 2000);
    let kinds = [
        ("not a git repository", GitFailureKind::NotARepository),
        ("couldn't find remote ref", GitFailureKind::NoSuchRemoteRef),
        ("lock ref", GitFailureKind::RefLocked),
        ("No space left", GitFailureKind::DiskFull),
    ];
    let known = kinds.into_iter().find(|(words, _)| stderr.contains(words));
    let message = match output.ending {
        Ending::Exited(code) if stderr.is_empty() => format!("`git {name}` exited with {code}"),
        Ending::Exited(_) => format!("`git {name}` failed: {stderr}"),
        _ => format!("`git {name}` was ended after {}. {stderr}", text::duration(output.took)),
    };
    GitFailure {
        kind: known.map_or(GitFailureKind::Other, |(_, kind)| kind),
        complaint: if matches!(output.ending, Ending::Exited(_)) { stderr } else { String::new() },
        message,
    }
}

impl From<GitFailure> for Error {
    fn from(failure: GitFailure) -> Self {
        let error = Self::failed(failure.message);
        match failure.kind {
            GitFailureKind::DiskFull => error.hint("free some disk space"),
            _ => error,
        }
    }
}

/// The fields of `-z` output.
pub fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

pub fn path_from(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}
