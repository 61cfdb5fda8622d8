//! Running a brief's shell in a checkout: a check, `Setup` or `Teardown`.

use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::time::Duration;

use tempfile::NamedTempFile;

use super::variables;
use crate::env::Env;
use crate::process::{Ending, Flow, Job, Lines, Runner};
use crate::{Context, Error, Result, files, text};

/// How a script went.
#[derive(Debug, Clone)]
pub struct ScriptResult {
    pub ending: Ending,
    /// Both streams: printable, bounded, and with no path that differs between checkouts.
    pub output: String,
    pub took: Duration,
    pub(super) timeout: Duration,
}

pub(super) struct Script {
    pub job: Job,
    /// An argument could not hold a long script.
    file: NamedTempFile,
}

impl ScriptResult {
    pub fn succeeded(&self) -> bool {
        self.ending == Ending::Exited(0)
    }

    pub fn describe_ending(&self) -> String {
        match self.ending {
            Ending::Exited(code) => format!("exit code {code}"),
            _ => format!("ended at its time limit of {}", text::duration(self.timeout)),
        }
    }

    /// What it printed, then how it ended.
    pub fn report(&self) -> String {
        let report = format!("{}\n[{}]", self.output.trim_end(), self.describe_ending());
        report.trim_start_matches('\n').to_owned()
    }
}

impl Script {
    pub fn new(source: &str, folder: &Path, env: Env, timeout: Duration) -> Result<Self> {
        let file = NamedTempFile::new().context("make a temporary file")?;
        files::write(file.path(), format!("{source}\n"))?;
        let mut job = Job::new(find_bash(&env)?, folder, env, timeout)
            .args(["-eo", "pipefail"])
            .args([file.path()]);
        job.merge_stderr = true;
        Ok(Self { job, file })
    }

    pub fn run(self, runner: &Runner) -> Result<ScriptResult> {
        self.stream(runner, &mut |_| {})
    }

    /// Runs it, and shows `read_line` each line as it comes.
    pub fn stream(self, runner: &Runner, read_line: &mut dyn FnMut(&str)) -> Result<ScriptResult> {
        let assets = variables::assets_name(&self.job.env);
        let (timeout, folder) = (self.job.timeout, self.job.folder.display().to_string());
        let mut lines = Lines::new(2000);
        let output = runner.stream(self.job, &mut |_, bytes| {
            lines.push(bytes, &mut *read_line);
            Flow::Continue
        })?;
        lines.finish(read_line);
        let printed =
            (output.stdout.text().replace(&*self.file.path().to_string_lossy(), "script"))
                .replace(&assets, variables::USUAL_ASSETS)
                .replace(&format!("{folder}/"), "")
                .replace(&folder, ".");
        let (ending, took) = (output.ending, output.took);
        Ok(ScriptResult { ending, output: printed, took, timeout })
    }
}

/// In `sh`, a failure inside a pipe would pass.
pub fn find_bash(env: &Env) -> Result<std::path::PathBuf> {
    env.which("bash").ok_or_else(|| {
        Error::usage("checks run in bash, which is not on PATH").hint("install bash")
    })
}

pub(super) fn free_port() -> Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
    Ok(listener.and_then(|it| it.local_addr()).context("find a free port")?.port())
}
