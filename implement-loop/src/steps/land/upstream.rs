//! Landing with `--push` or `--pr`. The commit is made on what the remote has, and offered to the
//! remote before the branch moves here, so a lost race leaves nothing to undo.

use donewhen_shared::git::Merge;
use donewhen_shared::record::{Event, Proposal};
use donewhen_shared::{Error, Result, text};

use super::{Landing, RACES, commit};
use crate::remote::{Mirror, Pushed, Remote};
use crate::run::Run;

/// What the next commit of a branch goes on.
pub(super) struct Base {
    pub commit: Option<String>,
    /// The remote, if there is to be a push and it has just answered.
    remote: Option<Remote>,
    theirs: Option<String>,
}

pub enum Published {
    There,
    Refused(Error),
}

/// Pushes a landing that was made while the remote was out of reach, and nothing that the user
/// has committed since. An error means that it is still out of reach.
pub fn publish(run: &Run) -> Result<Published> {
    let (state, remote) = (run.state(), Remote::of(run)?);
    let landing = Landing::new(run, &state);
    let Some(landed) = state.landings.last() else { return Ok(Published::There) };
    for _ in 0..RACES {
        let theirs = remote.fetch(landing.branch())?;
        if landing.holds(theirs.as_deref(), &landed.commit)? {
            return Ok(Published::There);
        }
        let commit = match landing.ready_to_publish(&landed.commit, theirs.as_deref(), &remote) {
            Ok(commit) => commit,
            Err(error) => return Ok(Published::Refused(error)),
        };
        match remote.push(&commit, landing.branch())? {
            Pushed::Behind => {}
            Pushed::Refused(why) => return Ok(Published::Refused(landing.refusal(&remote, &why))),
            Pushed::Taken if commit == landed.commit => return Ok(Published::There),
            Pushed::Taken => {
                landing.follow(&remote, Some(&landed.commit), &commit);
                return Ok(Published::There);
            }
        }
    }
    Ok(Published::Refused(Error::failed(format!("{} keeps moving", landing.branch()))))
}

impl Landing<'_> {
    /// The branch's tip, joined with the remote's if the commit is to be pushed.
    pub(super) fn base(&self, tip: Option<&str>) -> Result<Base> {
        let (run, start) = (self.run, &self.run.start);
        let proposes = self.proposal.is_some();
        if !run.settings.is_on("push") && !proposes {
            return Ok(Base { commit: tip.map(Into::into), remote: None, theirs: None });
        }
        let (remote, mut reached) = (Remote::of(run)?, true);
        let mut tip_there = |branch: &str| {
            remote.fetch(branch).or_else(|_| {
                reached = false;
                remote.last_seen(branch)
            })
        };
        let theirs = tip_there(self.branch())?;
        let mut commit = match (tip, &theirs) {
            (Some(ours), Some(theirs)) => Some(self.join(ours, theirs, &remote)?),
            (ours, theirs) => ours.map(Into::into).or(theirs.clone()),
        };
        // A pull request holds the run's commit, and none that the user has yet to push.
        if proposes && commit.is_none() {
            commit = tip_there(&start.start_branch)?;
            if reached && commit.is_none() {
                let (name, branch) = (&remote.name, text::shell_word(&start.start_branch));
                return Err(Error::failed(format!("{name} has no {branch} for a pull request"))
                    .hint(format!("Run `git push {name} {branch}` first.")));
            }
        }
        if reached {
            // Only a loss matters here, and that ends the run.
            let _ = Mirror::push(run, &remote);
        }
        run.go_on()?;
        let commit = commit.or(start.start_commit.clone());
        Ok(Base { commit, remote: reached.then_some(remote), theirs })
    }

    /// Puts the commit on the branch, there and here. False if the branch has moved meanwhile.
    pub(super) fn deliver(&self, base: &Base, tip: Option<&str>, commit: &str) -> Result<bool> {
        let Some(remote) = &base.remote else { return self.advance(tip, commit) };
        if self.tip()?.as_deref() != tip {
            return Ok(false);
        }
        match remote.push(commit, self.branch()) {
            Ok(Pushed::Taken) => {
                self.follow(remote, tip, commit);
                Ok(true)
            }
            Ok(Pushed::Behind) => Ok(false),
            Ok(Pushed::Refused(why)) => Err(self.refusal(remote, &why).hint(
                "`land --pr` opens a pull request instead, and `land --no-push` lands here alone.",
            )),
            Err(_) => self.run.go_on().and_then(|()| self.advance(tip, commit)),
        }
    }

    /// Brings the branch here up to a landing that an earlier process pushed.
    pub(super) fn follow_remote(&self, base: &Base, tip: Option<&str>) {
        if let (Some(remote), Some(theirs)) = (&base.remote, &base.theirs)
            && base.commit == base.theirs
            && tip != Some(theirs)
        {
            self.follow(remote, tip, theirs);
        }
    }

    /// Notes, with the landing, that it went to a branch of its own.
    pub(super) fn note_proposal(&self, event: &Event) -> Result<()> {
        match self.proposal.clone() {
            Some(branch) if matches!(event, Event::Landed { .. }) => {
                self.run.add(Event::Proposed(Proposal { branch, url: None }))
            }
            _ => Ok(()),
        }
    }

    /// Once the remote has the commit it has landed, whatever becomes of the branch here.
    fn follow(&self, remote: &Remote, tip: Option<&str>, commit: &str) {
        if !self.advance(tip, commit).unwrap_or(false) {
            let (name, branch) = (&remote.name, self.branch());
            let behind = format!("! {branch} could not follow {name} here; `git pull` when ready");
            self.run.screen.say(&behind);
        }
    }

    /// A commit that has both in its history: one of the two if it can be, or else their merge.
    fn join(&self, ours: &str, theirs: &str, remote: &Remote) -> Result<String> {
        let (repo, branch) = (self.repo, self.branch());
        let other = format!("{}/{branch}", remote.name);
        let fork = repo.git(&["merge-base", ours, theirs]).optional()?;
        let fork = fork.ok_or_else(|| {
            Error::failed(format!("{branch} and {other} have no commit in common"))
        })?;
        // What someone took off the remote, a leaked key perhaps, must not come back overnight.
        let tracking = format!("refs/remotes/{other}");
        if let Some(once) = repo.git(&["merge-base", "--fork-point", &tracking, ours]).optional()?
            && !repo.is_ancestor(&once, theirs)?
        {
            return Err(Error::failed(format!(
                "{other} was rewritten, and a push would put {once:.7} back on it"
            ))
            .hint("Run `git pull --rebase` first."));
        }
        if fork == ours || fork == theirs {
            return Ok(if fork == ours { theirs } else { ours }.to_owned());
        }
        let tree = |commit: &str| repo.tree_of(Some(commit));
        match repo.merge_trees(&tree(&fork)?, &tree(ours)?, &tree(theirs)?)? {
            Merge::Clean(tree) => {
                commit::seal(self.run, &tree, &[ours, theirs], format!("Merge {other}\n").into())
            }
            Merge::Conflicts(paths) => Err(Error::failed(format!(
                "{branch} conflicts with {other} in {}",
                text::list(&paths, 8)
            ))
            .hint("Run `git pull`, and settle that first.")),
        }
    }

    /// Whether the history of `tip` has the landed commit, be it rebased.
    fn holds(&self, tip: Option<&str>, landed: &str) -> Result<bool> {
        let Some(tip) = tip else { return Ok(false) };
        let mark = format!("--grep=^{}$", commit::trailer(&self.run.start.stamp));
        let found = self.repo.git(&["rev-list", &mark, tip]).text()?;
        // A hook may have taken the trailer out.
        Ok(found.lines().count() >= self.state.landings.len()
            || self.repo.is_ancestor(landed, tip).unwrap_or(false))
    }

    /// The landed commit, merged with the remote's tip and checked again if that has moved.
    fn ready_to_publish(&self, landed: &str, theirs: Option<&str>, to: &Remote) -> Result<String> {
        let tip = self.tip()?;
        if !tip.is_some_and(|tip| self.repo.is_ancestor(landed, &tip).unwrap_or(false)) {
            let (branch, name) = (self.branch(), &to.name);
            return Err(Error::failed(format!(
                "the landed commit {landed:.7} is not on {branch}, here or on {name}"
            ))
            .hint("push from the clone where it landed; if you rebased it, use `git push`"));
        }
        let Some(theirs) = theirs else { return Ok(landed.to_owned()) };
        let joined = self.join(landed, theirs, to)?;
        if joined != landed {
            let checked = self.recheck(&self.repo.tree_of(Some(&joined))?);
            self.run.tidy();
            checked?;
        }
        Ok(joined)
    }

    fn refusal(&self, remote: &Remote, why: &str) -> Error {
        Error::failed(format!(
            "the push of {} to {} was refused:\n{why}",
            self.branch(),
            remote.name
        ))
    }
}
