//! The start branch on this machine: the tree that it is to get, and the fast-forward that gives it.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use donewhen_shared::brief::Kind;
use donewhen_shared::git::{Merge, Repo};
use donewhen_shared::ids::{CommitId, TreeId};
use donewhen_shared::process::Ending;
use donewhen_shared::record::State;
use donewhen_shared::{Error, ErrorKind, Result, text};

use super::backup::{Backup, FastForward};
use super::commit::{self, Committer};
use crate::policy;
use crate::run::{Recorder, RunContext};
use crate::steps::checker::{Checker, Purpose};

/// The user, or a tool of theirs, may move the branch or hold the index while we work.
const ATTEMPTS: u32 = 4;

pub struct LocalBranch<'a> {
    pub context: &'a RunContext,
    pub recorder: &'a Recorder,
    pub committer: &'a Committer,
    pub repo: &'a Repo,
    pub state: Arc<State>,
    /// The branch of a pull request, which takes the place of the start branch.
    pub proposal: Option<String>,
}

/// A branch's tree with the run's changes, or those since it last landed.
pub fn merge_result(repo: &Repo, state: &State, tip_tree: &TreeId) -> Result<Merge> {
    let mut from = &state.start.base;
    if let Some(landed) = state.landed_round().map(|round| &round.tree) {
        // After a revert or a reset, undoing it changes nothing, and all of the work is due.
        let undone = repo.merge_trees(landed, tip_tree, from)?;
        if !matches!(undone, Merge::Clean(tree) if tree == *tip_tree) {
            from = landed;
        }
    }
    repo.merge_trees(from, tip_tree, &state.result().tree)
}

impl<'a> LocalBranch<'a> {
    pub fn new(context: &'a RunContext, recorder: &'a Recorder, committer: &'a Committer) -> Self {
        let state = recorder.state();
        let proposal = policy::landing::proposal_branch(&state, &context.settings.run);
        Self { context, recorder, committer, repo: &context.repo, state, proposal }
    }

    pub fn name(&self) -> &str {
        self.proposal.as_ref().unwrap_or(&self.context.start.start_branch)
    }

    pub fn tip(&self) -> Result<Option<CommitId>> {
        self.repo.branch_tip(self.name())
    }

    /// The tree to commit on `parent`, or `None` if that has all of the work.
    pub fn tree_to_land(
        &self,
        parent: Option<&CommitId>,
        tip: Option<&CommitId>,
    ) -> Result<Option<TreeId>> {
        let parent_tree = self.repo.tree_of(parent)?;
        let tree = self.without_brief(&self.merged(&parent_tree)?)?;
        if tree == parent_tree {
            return self.recheck(&tree).map(|()| None);
        }
        self.refuse_edits_in_the_way(&self.repo.tree_of(tip)?, &tree)?;
        Ok(Some(tree))
    }

    /// The commit and its parent, if we died between moving the branch and recording it.
    pub fn landed_unrecorded(
        &self,
        tip: Option<&CommitId>,
    ) -> Result<Option<(CommitId, Option<CommitId>)>> {
        let Some(tip) = tip else { return Ok(None) };
        let mark = format!("--grep=^{}$", commit::trailer(&self.context.start.stamp));
        let before = self.context.start.since();
        let found = self.repo.git(&["rev-list", "--parents", &mark, tip]).args(before).text()?;
        let newest =
            found.lines().next().filter(|_| found.lines().count() > self.state.landings.len());
        Ok(newest.map(|line| {
            let mut commits = line.split(' ').map(CommitId::new);
            (commits.next().unwrap_or_default(), commits.next())
        }))
    }

    fn merged(&self, tip_tree: &TreeId) -> Result<TreeId> {
        match merge_result(self.repo, &self.state, tip_tree)? {
            Merge::Clean(tree) => Ok(tree),
            Merge::Conflicts(_, paths) => {
                let (name, paths) = (self.name(), text::list(&paths, 8));
                let why = format!("{name} has moved, and conflicts with the run in {paths}");
                Err(Error::failed(why).with_kind(ErrorKind::Conflict))
            }
        }
    }

    /// Removes the brief if it is to go, unless the user has touched it since.
    fn without_brief(&self, tree: &TreeId) -> Result<TreeId> {
        let start = &self.context.start;
        let removable = policy::landing::removes_brief(&self.state, &self.context.settings.run);
        let with_brief = start.brief_commit.as_ref().or(start.start_commit.as_ref());
        let Some(with_brief) = with_brief.filter(|_| removable) else {
            return Ok(tree.to_owned());
        };
        let (edited, mut removals) =
            (self.uncommitted(&[&start.brief, &start.assets])?, Vec::new());
        for path in [&start.brief, &start.assets] {
            let now = self.repo.files(tree, Some(Path::new(path)))?;
            let then = self.repo.files(with_brief, Some(Path::new(path)))?.into_iter();
            let untouched =
                then.filter(|(path, entry)| now.get(path) == Some(entry) && !edited.contains(path));
            removals.extend(untouched.map(|(path, _)| (path, None)));
            if removals.is_empty() {
                break;
            }
        }
        self.repo.edit_tree(tree, &removals)
    }

    fn uncommitted(&self, paths: &[&str]) -> Result<BTreeSet<std::path::PathBuf>> {
        let Some(theirs) = self.their_checkout()? else { return Ok(BTreeSet::new()) };
        Ok(theirs.uncommitted(paths)?.into_iter().map(|it| it.path).collect())
    }

    fn their_checkout(&self) -> Result<Option<Repo>> {
        Ok(self.repo.checkout_of(self.name())?.map(|root| {
            let mut theirs = self.repo.clone();
            theirs.root = root;
            theirs
        }))
    }

    fn refuse_edits_in_the_way(&self, from: &TreeId, to: &TreeId) -> Result<()> {
        let edited = self.uncommitted(&[])?;
        let changes = self.repo.changes(from, to)?;
        let clashes: Vec<_> =
            changes.iter().filter(|it| edited.contains(&it.path)).map(|it| it.name()).collect();
        if clashes.is_empty() {
            return Ok(());
        }
        Err(Error::failed(format!(
            "your uncommitted changes are in the way: {}",
            text::list(&clashes, 8)
        ))
        .hint("Commit or stash them first."))
    }

    /// If a merge or a hook made this a tree that the gate never saw, it must pass the hard checks.
    pub fn recheck(&self, tree: &TreeId) -> Result<()> {
        let (gated, code) =
            (self.state.result(), self.repo.without(tree, &self.context.start.reserved())?);
        if code == gated.tree {
            return Ok(());
        }
        let definitions = self.context.brief().definitions.iter();
        let due = definitions.filter(|it| it.check.kind() == Kind::Hard && gated.passes(&it.id));
        let checker = Checker::new(self.context, self.recorder, gated.number, Purpose::Landing);
        match checker
            .check_clean(&code, &Vec::from_iter(due))?
            .into_iter()
            .find(|(_, verdict)| !verdict.passes())
        {
            None => Ok(()),
            Some((id, verdict)) => Err(Error::failed(format!(
                "{id} fails on the tree as it would land, after the merge and your hooks:\n{}",
                text::clip(&verdict.gap, 1500)
            ))
            .with_kind(ErrorKind::Conflict)),
        }
    }

    /// Moves the branch, and the checkout that is on it. False if it has moved meanwhile.
    pub fn advance(&self, tip: Option<&CommitId>, commit: &CommitId) -> Result<bool> {
        let (branch, mut attempt) = (self.name(), 0);
        loop {
            if self.tip()?.as_ref() != tip {
                return Ok(false);
            }
            if self.repo.is_being_rebased(branch) {
                return Err(
                    Error::failed(format!("{branch} is being rebased")).hint("Finish that first.")
                );
            }
            let theirs = self.their_checkout()?;
            // Git would fast-forward under some of these, and then could not abort them.
            if let Some(operation) = theirs.as_ref().map_or(Ok(None), Repo::unfinished_operation)? {
                return Err(Error::failed(format!("a git {operation} is unfinished on {branch}"))
                    .hint("Finish or abort that first."));
            }
            let moved = match theirs {
                Some(theirs) => self.fast_forward(theirs, tip, commit)?,
                None => {
                    let git = self.repo.git(&["update-ref", "-m", &self.reflog_message()]);
                    let git = git.args([&format!("refs/heads/{branch}"), commit.as_str()]);
                    let git = git.args([&tip.cloned().unwrap_or_default()]);
                    git.envs(&self.committer.identity).to_the_end().run()
                }
            };
            attempt += 1;
            match moved {
                Ok(()) => return Ok(true),
                Err(error) if attempt >= ATTEMPTS => return Err(error),
                Err(_) => std::thread::sleep(Duration::from_millis(100) * attempt),
            }
        }
    }

    /// The inner error is git's, after which the checkout is as it was.
    fn fast_forward(
        &self,
        theirs: Repo,
        tip: Option<&CommitId>,
        commit: &CommitId,
    ) -> Result<Result<()>> {
        let branch = self.name().to_owned();
        // `-c` would split the setting at an `=` in the branch's name.
        let no_options = format!("--config-env=branch.{branch}.mergeOptions=LOOP_NO_OPTIONS");
        let merge = theirs.git(&[&no_options, "merge", "--quiet", "--ff-only", "--no-autostash"]);
        let merge = (merge.args(["--no-overwrite-ignore", "--no-verify-signatures", commit]))
            .env("LOOP_NO_OPTIONS", "")
            .env("GIT_REFLOG_ACTION", self.reflog_message())
            .envs(&self.committer.identity);
        let update = FastForward { branch, from: tip.cloned(), to: commit.clone() };
        let backup = Backup::take(self.context, theirs, update)?;
        let output = merge.to_the_end().output()?;
        if output.success() {
            backup.discard();
            return Ok(Ok(()));
        }
        if matches!(output.ending, Ending::Exited(129..)) {
            backup.unlock_index()?;
        }
        backup.put_back()?;
        let complaint = text::clip(output.stderr.text().trim(), 2000);
        Ok(Err(Error::failed(format!("git could not update your checkout:\n{complaint}"))))
    }

    fn reflog_message(&self) -> String {
        format!("implement-loop {}", self.context.start.stamp)
    }
}
