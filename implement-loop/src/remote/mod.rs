//! `--push` and `--pr`: all that leaves this machine. No push is ever forced, so the remote is
//! what decides between two machines.

mod mirror;
mod pull_request;
mod send;

use std::time::Duration;

use donewhen_shared::git::Repo;
use donewhen_shared::process::{Cancel, Ending};
use donewhen_shared::record::{self, State};
use donewhen_shared::settings::Settings;
use donewhen_shared::{Error, Result, text};

pub use mirror::{Mirror, catch_up, claim, claim_stamp, elsewhere, keep_pushed};
pub use send::{Sent, send};

use crate::run::Run;

/// A push runs the user's hooks, and may carry large files.
const PATIENCE: Duration = Duration::from_secs(10 * 60);

pub struct Remote {
    repo: Repo,
    pub name: String,
    patience: Duration,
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

/// Refuses, before anything is created, what would otherwise fail at the end of the night.
pub fn preflight(repo: &Repo, settings: &Settings, start_branch: &str) -> Result<()> {
    if settings.is_on("push") || settings.is_on("pr") {
        Remote::find(repo, settings, start_branch)?;
    }
    if settings.is_on("pr") { pull_request::find_gh(repo).map(drop) } else { Ok(()) }
}

/// The branch of the run's pull request. A run that has one stays with it.
pub fn proposal_branch(run: &Run, state: &State) -> Option<String> {
    let wanted = run.settings.is_on("pr") && state.landings.is_empty();
    let made = state.proposal.as_ref().map(|proposal| proposal.branch.clone());
    made.or(wanted.then(|| format!("donewhen/{}", run.start.stamp)))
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
        let candidates = match settings.text("remote") {
            Some(name) => vec![Some(name)],
            None => vec![own.as_deref(), Some("origin"), only],
        };
        let found = candidates.into_iter().flatten().find(|name| names.iter().any(|it| it == name));
        let name = found.ok_or_else(|| match names[..] {
            [] => Error::usage("this repository has no remote to push to")
                .hint("add one with `git remote add origin URL`, or use --no-push --no-pr"),
            _ => Error::usage(match settings.text("remote") {
                Some(name) => format!("there is no remote `{}`", text::one_line(name, 60)),
                None => "it is not clear which remote to push to".into(),
            })
            .hint(format!("give --remote one of {}", text::list(&names, 8))),
        })?;
        let cancel = Cancel::default();
        Ok(Self { repo: repo.clone(), name: name.into(), patience: PATIENCE, cancel })
    }

    /// The run's remote. A signal ends what is being asked of it.
    pub fn of(run: &Run) -> Result<Self> {
        let remote = Self::find(&run.repo, &run.settings, &run.start.start_branch)?;
        Ok(remote.within(PATIENCE, &run.interrupt.cancel))
    }

    fn within(self, patience: Duration, cancel: &Cancel) -> Self {
        Self { patience, cancel: cancel.clone(), ..self }
    }

    /// Where the branch stood when it was last fetched or pushed.
    pub fn last_seen(&self, branch: &str) -> Result<Option<String>> {
        self.repo.resolve(&format!("refs/remotes/{}/{branch}", self.name))
    }

    /// The branch's tip, if the remote has it. An error means that it cannot be reached.
    pub fn fetch(&self, branch: &str) -> Result<Option<String>> {
        match self.fetch_matching(branch) {
            Ok(()) => self.last_seen(branch),
            Err(error) if error.message.contains("couldn't find remote ref") => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Also in a clone that was made for a single branch.
    pub fn fetch_runs(&self) -> Result<()> {
        self.fetch_matching(&record::branch("*"))
    }

    fn fetch_matching(&self, pattern: &str) -> Result<()> {
        let options = ["--quiet", "--no-tags", "--no-prune", "--no-write-fetch-head", "--refmap="];
        let refspec = format!("+refs/heads/{pattern}:refs/remotes/{}/{pattern}", self.name);
        let fetch = || {
            let git = self.repo.git(&["fetch", "--no-recurse-submodules"]).args(options);
            git.args(["--", &self.name, &refspec]).within(self.patience, &self.cancel).run()
        };
        // Another run, or the user, may be fetching the same branch.
        let raced = |error: &Error| error.message.contains("lock ref");
        let fetched = fetch().or_else(|error| if raced(&error) { fetch() } else { Err(error) });
        fetched.map_err(|error| self.out_of_reach(&error.message))
    }

    /// An error means that the remote cannot be reached. Hooks run, or Git LFS would send nothing.
    pub fn push(&self, commit: &str, branch: &str) -> Result<Pushed> {
        let git = self.repo.git(&["-c", &format!("remote.{}.mirror=false", self.name), "push"]);
        let git = git.args(["--quiet", "--no-follow-tags", "--recurse-submodules=no", "--"]);
        let git = git.args([&self.name, &format!("{commit}:refs/heads/{branch}")]).usual_hooks();
        let output = git.keep(4 << 10).within(self.patience, &self.cancel).output()?;
        let said = format!("{}{}", output.stdout.text(), output.stderr.text());
        match output.ending {
            Ending::Exited(0) => Ok(Pushed::Taken),
            // The words depend on the server and the language; where the branch stands does not.
            Ending::Exited(1) => Ok(match self.fetch(branch)? {
                Some(theirs) if theirs == commit => Pushed::Taken,
                Some(theirs) if !self.repo.is_ancestor(&theirs, commit)? => Pushed::Behind,
                _ => Pushed::Refused(said.trim().to_owned()),
            }),
            Ending::Exited(_) => Err(self.out_of_reach(&said)),
            _ => Err(self.out_of_reach(&format!("no answer in {}", text::duration(output.took)))),
        }
    }

    fn out_of_reach(&self, said: &str) -> Error {
        let said = said.trim_start_matches("`git fetch` failed: ").trim_start();
        let cause = said.split("\n\n").next().unwrap_or_default();
        Error::failed(format!("{} cannot be reached: {}", self.name, text::one_line(cause, 300)))
    }
}
