//! Landing with `--push` or `--pr`. The commit is made on what the remote has, and offered to the
//! remote before the branch moves here, so a lost race leaves nothing to undo.

use donewhen_shared::git::Merge;
use donewhen_shared::ids::CommitId;
use donewhen_shared::{Error, OrLog, Result, text};

use super::commit::{self, Committer};
use super::local::LocalBranch;
use crate::remote::{Mirror, Pushed, Remote};
use crate::run::{Recorder, RunContext};

/// Other machines may land on the remote's branch while our checks run.
pub(super) const RACES: u32 = 12;

/// The remote's side of a branch that is landed on.
pub(super) struct Upstream<'a>(pub &'a LocalBranch<'a>);

/// What the next commit of a branch goes on.
pub(super) struct Base {
    pub commit: Option<CommitId>,
    /// The remote, if there is to be a push and it has just answered.
    remote: Option<Remote>,
    theirs: Option<CommitId>,
}

pub enum Published {
    There,
    Refused(Error),
}

/// Pushes a landing that was made while the remote was out of reach, and nothing that the user
/// has committed since. An error means that it is still out of reach.
pub fn publish(
    context: &RunContext,
    recorder: &Recorder,
    committer: &Committer,
) -> Result<Published> {
    let (branch, remote) = (LocalBranch::new(context, recorder, committer), Remote::of(context)?);
    let upstream = Upstream(&branch);
    let Some(landed) = branch.state.landings.last() else { return Ok(Published::There) };
    for _ in 0..RACES {
        let theirs = remote.fetch(branch.name())?;
        if upstream.holds(theirs.as_ref(), &landed.commit)? {
            return Ok(Published::There);
        }
        let commit = match upstream.ready_to_publish(&landed.commit, theirs.as_ref(), &remote) {
            Ok(commit) => commit,
            Err(error) => return Ok(Published::Refused(error)),
        };
        match remote.push(&commit, branch.name())? {
            Pushed::Behind => {}
            Pushed::Refused(why) => return Ok(Published::Refused(upstream.refusal(&remote, &why))),
            Pushed::Taken if commit == landed.commit => return Ok(Published::There),
            Pushed::Taken => {
                upstream.follow(&remote, Some(&landed.commit), &commit);
                return Ok(Published::There);
            }
        }
    }
    Ok(Published::Refused(Error::failed(format!("{} keeps moving", branch.name()))))
}

impl Upstream<'_> {
    /// The branch's tip, joined with the remote's if the commit is to be pushed.
    pub(super) fn base(&self, tip: Option<&CommitId>, mirror: &Mirror) -> Result<Base> {
        let (context, start) = (self.0.context, &self.0.context.start);
        let proposes = self.0.proposal.is_some();
        if !context.settings.run.push && !proposes {
            return Ok(Base { commit: tip.cloned(), remote: None, theirs: None });
        }
        let (remote, mut reached) = (Remote::of(context)?, true);
        let mut tip_there = |branch: &str| {
            remote.fetch(branch).or_else(|_| {
                reached = false;
                remote.last_seen(branch)
            })
        };
        let theirs = tip_there(self.0.name())?;
        let mut commit = match (tip, &theirs) {
            (Some(ours), Some(theirs)) => Some(self.join(ours, theirs, &remote)?),
            (ours, theirs) => ours.cloned().or(theirs.clone()),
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
            mirror.push(context, self.0.recorder, &remote).or_log("push the run branch");
        }
        context.check_interrupt()?;
        let commit = commit.or(start.start_commit.clone());
        Ok(Base { commit, remote: reached.then_some(remote), theirs })
    }

    /// Puts the commit on the branch, there and here. False if the branch has moved meanwhile.
    pub(super) fn deliver(
        &self,
        base: &Base,
        tip: Option<&CommitId>,
        commit: &CommitId,
    ) -> Result<bool> {
        let Some(remote) = &base.remote else { return self.0.advance(tip, commit) };
        if self.0.tip()?.as_ref() != tip {
            return Ok(false);
        }
        match remote.push(commit, self.0.name()) {
            Ok(Pushed::Taken) => {
                self.follow(remote, tip, commit);
                Ok(true)
            }
            Ok(Pushed::Behind) => Ok(false),
            Ok(Pushed::Refused(why)) => Err(self.refusal(remote, &why).hint(
                "`land --pr` opens a pull request instead, and `land --no-push` lands here alone.",
            )),
            Err(_) => self.0.context.check_interrupt().and_then(|()| self.0.advance(tip, commit)),
        }
    }

    /// Brings the branch here up to a landing that an earlier process pushed.
    pub(super) fn follow_remote(&self, base: &Base, tip: Option<&CommitId>) {
        if let (Some(remote), Some(theirs)) = (&base.remote, &base.theirs)
            && base.commit == base.theirs
            && tip != Some(theirs)
        {
            self.follow(remote, tip, theirs);
        }
    }

    /// Once the remote has the commit it has landed, whatever becomes of the branch here.
    fn follow(&self, remote: &Remote, tip: Option<&CommitId>, commit: &CommitId) {
        if !self.0.advance(tip, commit).unwrap_or(false) {
            let (name, branch) = (&remote.name, self.0.name());
            let behind = format!("! {branch} could not follow {name} here; `git pull` when ready");
            self.0.context.screen.say(&behind);
        }
    }

    /// A commit that has both in its history: one of the two if it can be, or else their merge.
    fn join(&self, ours: &CommitId, theirs: &CommitId, remote: &Remote) -> Result<CommitId> {
        let (repo, branch) = (self.0.repo, self.0.name());
        let other = format!("{}/{branch}", remote.name);
        let fork = repo.git(&["merge-base", ours, theirs]).optional()?.map(CommitId::new);
        let fork = fork.ok_or_else(|| {
            Error::failed(format!("{branch} and {other} have no commit in common"))
        })?;
        // What someone took off the remote, a leaked key perhaps, must not come back overnight.
        let tracking = format!("refs/remotes/{other}");
        if let Some(once) = repo
            .git(&["merge-base", "--fork-point", &tracking, ours])
            .optional()?
            .map(CommitId::new)
            && !repo.is_ancestor(&once, theirs)?
        {
            return Err(Error::failed(format!(
                "{other} was rewritten, and a push would put {once:.7} back on it"
            ))
            .hint("Run `git pull --rebase` first."));
        }
        if fork == *ours || fork == *theirs {
            return Ok(if fork == *ours { theirs } else { ours }.to_owned());
        }
        let tree = |commit: &CommitId| repo.tree_of(Some(commit));
        match repo.merge_trees(&tree(&fork)?, &tree(ours)?, &tree(theirs)?)? {
            Merge::Clean(tree) => self.0.committer.write_commit(
                self.0.context,
                &tree,
                &[ours, theirs],
                format!("Merge {other}\n").into(),
            ),
            Merge::Conflicts(_, paths) => Err(Error::failed(format!(
                "{branch} conflicts with {other} in {}",
                text::list(&paths, 8)
            ))
            .hint("Run `git pull`, and settle that first.")),
        }
    }

    /// Whether the history of `tip` has the landed commit, be it rebased.
    fn holds(&self, tip: Option<&CommitId>, landed: &CommitId) -> Result<bool> {
        let Some(tip) = tip else { return Ok(false) };
        let mark = format!("--grep=^{}$", commit::trailer(&self.0.context.start.stamp));
        let found = self.0.repo.git(&["rev-list", &mark, tip]).text()?;
        // A hook may have taken the trailer out.
        Ok(found.lines().count() >= self.0.state.landings.len()
            || self.0.repo.is_ancestor(landed, tip).unwrap_or(false))
    }

    /// The landed commit, merged with the remote's tip and checked again if that has moved.
    fn ready_to_publish(
        &self,
        landed: &CommitId,
        theirs: Option<&CommitId>,
        to: &Remote,
    ) -> Result<CommitId> {
        let tip = self.0.tip()?;
        if !tip.is_some_and(|tip| self.0.repo.is_ancestor(landed, &tip).unwrap_or(false)) {
            let (branch, name) = (self.0.name(), &to.name);
            return Err(Error::failed(format!(
                "the landed commit {landed:.7} is not on {branch}, here or on {name}"
            ))
            .hint("push from the clone where it landed; if you rebased it, use `git push`"));
        }
        let Some(theirs) = theirs else { return Ok(landed.to_owned()) };
        let joined = self.join(landed, theirs, to)?;
        if joined != *landed {
            let checked = self.0.recheck(&self.0.repo.tree_of(Some(&joined))?);
            self.0.context.remove_checkouts();
            checked?;
        }
        Ok(joined)
    }

    fn refusal(&self, remote: &Remote, why: &str) -> Error {
        Error::failed(format!(
            "the push of {} to {} was refused:\n{why}",
            self.0.name(),
            remote.name
        ))
    }
}
