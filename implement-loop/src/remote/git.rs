//! A git remote: finding it, fetching from it and pushing to it.

use std::time::Duration;

use donewhen_shared::cancel::Cancel;
use donewhen_shared::git::{GitFailure, GitFailureKind, Repo};
use donewhen_shared::ids::CommitId;
use donewhen_shared::process::Ending;
use donewhen_shared::settings::Settings;
use donewhen_shared::{Error, Result, record, text};

use crate::run::RunContext;

/// How long a silent remote may hold up a start. After that it is tried beside the steps.
pub const CLAIM_TIMEOUT: Duration = Duration::from_secs(20);
/// A push runs the user's hooks, and may carry large files.
pub const TIMEOUT: Duration = Duration::from_secs(10 * 60);

pub struct Remote {
    repo: Repo,
    pub name: String,
    timeout: Duration,
    cancel: Cancel,
}

/// What a remote that could be reached made of a push.
pub enum Pushed {
    Taken,
    /// It has commits that ours does not.
    Behind,
    /// By a hook or a rule, in these words.
    Refused(String),
}

impl Remote {
    /// The remote that the settings name; or else that of `git push`, `origin`, or the only one.
    pub fn find(repo: &Repo, settings: &Settings, branch: &str) -> Result<Self> {
        let listed = repo.git(&["remote"]).text()?;
        let names: Vec<String> = listed.lines().map(Into::into).collect();
        let config = |name: &str| repo.git(&["config", name]).optional();
        let own = (config(&format!("branch.{branch}.pushRemote"))?)
            .or(config("remote.pushDefault")?)
            .or(config(&format!("branch.{branch}.remote"))?);
        let only = names.first().filter(|_| names.len() == 1).map(String::as_str);
        let candidates = match settings.run.remote.as_deref() {
            Some(name) => vec![Some(name)],
            None => vec![own.as_deref(), Some("origin"), only],
        };
        let found = candidates.into_iter().flatten().find(|name| names.iter().any(|it| it == name));
        let name = found.ok_or_else(|| match names[..] {
            [] => Error::usage("this repository has no remote to push to")
                .hint("add one with `git remote add origin URL`, or use --no-push --no-pr"),
            _ => Error::usage(match settings.run.remote.as_deref() {
                Some(name) => format!("there is no remote `{}`", text::one_line(name, 60)),
                None => "it is not clear which remote to push to".into(),
            })
            .hint(format!("give --remote one of {}", text::list(&names, 8))),
        })?;
        let cancel = Cancel::default();
        Ok(Self { repo: repo.clone(), name: name.into(), timeout: TIMEOUT, cancel })
    }

    /// The run's remote. A signal ends what is being asked of it.
    pub fn of(context: &RunContext) -> Result<Self> {
        let remote = Self::find(&context.repo, &context.settings, &context.start.start_branch)?;
        Ok(remote.within(TIMEOUT, &context.interrupt.cancel))
    }

    pub fn within(self, timeout: Duration, cancel: &Cancel) -> Self {
        Self { timeout, cancel: cancel.clone(), ..self }
    }

    /// Where the branch stood when it was last fetched or pushed.
    pub fn last_seen(&self, branch: &str) -> Result<Option<CommitId>> {
        self.repo.resolve(&format!("refs/remotes/{}/{branch}", self.name))
    }

    /// The branch's tip, if the remote has it. An error means that it cannot be reached.
    pub fn fetch(&self, branch: &str) -> Result<Option<CommitId>> {
        match self.fetch_matching(branch)? {
            Ok(_) => self.last_seen(branch),
            Err(failure) if failure.kind == GitFailureKind::NoSuchRemoteRef => Ok(None),
            Err(failure) => Err(self.fetch_error(&failure)),
        }
    }

    /// Also in a clone that was made for a single branch.
    pub fn fetch_runs(&self) -> Result<()> {
        let fetched = self.fetch_matching(&format!("{}*", record::BRANCH_PREFIX))?;
        fetched.map(drop).map_err(|failure| self.fetch_error(&failure))
    }

    fn fetch_matching(&self, pattern: &str) -> Result<std::result::Result<Vec<u8>, GitFailure>> {
        let options = ["--quiet", "--no-tags", "--no-prune", "--no-write-fetch-head", "--refmap="];
        let refspec = format!("+refs/heads/{pattern}:refs/remotes/{}/{pattern}", self.name);
        let fetch = || {
            let git = self.repo.git(&["fetch", "--no-recurse-submodules"]).args(options);
            git.args(["--", &self.name, &refspec]).within(self.timeout, &self.cancel).attempt()
        };
        // Another run, or the user, may be fetching the same branch.
        match fetch()? {
            Err(failure) if failure.kind == GitFailureKind::RefLocked => fetch(),
            fetched => Ok(fetched),
        }
    }

    /// An error means that the remote cannot be reached. Hooks run, or Git LFS would send nothing.
    pub fn push(&self, commit: &CommitId, branch: &str) -> Result<Pushed> {
        // `-c` would split the setting at an `=` in the remote's name.
        let no_mirror = format!("--config-env=remote.{}.mirror=LOOP_MIRROR", self.name);
        let git = self.repo.git(&[&no_mirror, "push"]).env("LOOP_MIRROR", "false");
        let git = git.args(["--quiet", "--no-follow-tags", "--recurse-submodules=no", "--"]);
        let git = git.args([&self.name, &format!("{commit}:refs/heads/{branch}")]).usual_hooks();
        let output = git.keep(4 << 10).within(self.timeout, &self.cancel).output()?;
        let printed = format!("{}{}", output.stdout.text(), output.stderr.text());
        match output.ending {
            Ending::Exited(0) => Ok(Pushed::Taken),
            // The words depend on the server and the language; where the branch stands does not.
            Ending::Exited(1) => Ok(match self.fetch(branch)? {
                Some(theirs) if theirs == *commit => Pushed::Taken,
                Some(theirs) if !self.repo.is_ancestor(&theirs, commit)? => Pushed::Behind,
                _ => Pushed::Refused(printed.trim().to_owned()),
            }),
            Ending::Exited(_) => Err(self.unreachable(&printed)),
            _ => Err(self.unreachable(&format!("no answer in {}", text::duration(output.took)))),
        }
    }

    fn fetch_error(&self, failure: &GitFailure) -> Error {
        self.unreachable(if failure.complaint.is_empty() {
            &failure.message
        } else {
            &failure.complaint
        })
    }

    fn unreachable(&self, printed: &str) -> Error {
        let cause = printed.trim_start().split("\n\n").next().unwrap_or_default();
        Error::failed(format!("{} cannot be reached: {}", self.name, text::one_line(cause, 300)))
    }
}
