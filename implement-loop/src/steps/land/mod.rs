//! Landing: one commit on the start branch. Until its very last move nothing of the user's is
//! touched, and that move is git's own fast-forward, which refuses to overwrite anything.

mod commit;
mod upstream;

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use donewhen_shared::brief::Kind;
use donewhen_shared::git::{Merge, Repo};
use donewhen_shared::record::{self, Event, Outcome, State};
use donewhen_shared::{Error, Result, text};

pub use commit::Committer;
pub use upstream::{Published, publish};

use super::check::Survey;
use crate::run::Run;

/// The user, or a tool of theirs, may move the branch or hold the index while we work.
const ATTEMPTS: u32 = 4;
/// Other machines may land on the remote's branch while our checks run.
const RACES: u32 = 12;

/// Lands the result if the settings call for it.
pub fn hand_off(run: &Run) -> Result<()> {
    run.committer.iter().try_for_each(|it| it.mention_changes(run))?;
    mention_strays(run)?;
    let state = run.state();
    let done = state.conclusion.is_some_and(|it| it.outcome == Outcome::Done);
    match run.settings.text("land").filter(|_| state.conclusion.is_some_and(|it| it.worth_landing))
    {
        Some("never") => run.record(skipped("--land never")),
        Some("done") if !done => run.record(skipped("--land done, and not everything passes")),
        _ => land(run),
    }
}

/// Lands the result, if there is one worth landing.
pub fn land(run: &Run) -> Result<()> {
    let state = run.state();
    if !state.conclusion.is_some_and(|it| it.worth_landing) {
        let to_beat =
            if state.landings.is_empty() { "the starting one" } else { "what landed before" };
        let is_broken = |id: &&str| state.is_guard(id) && !state.result().passes(id);
        let broken = match state.ids().filter(is_broken).collect::<Vec<_>>().join(", ") {
            ids if ids.is_empty() => ids,
            ids => format!("; the last one breaks {ids}, which passed at the start"),
        };
        return run.record(skipped(&format!("no tree is better than {to_beat}{broken}")));
    }
    let lock = run.repo.private_folder().join("landing.lock");
    let _alone = run.queue_for(lock, "waiting for another run to land")?;
    let _doing = run.screen.begin(&[], "landing");
    let landing = Landing::new(run, &state);
    let event = landing.land().or_else(|error| {
        let hint = error.hint.map(|hint| format!("\n{hint}")).unwrap_or_default();
        run.go_on().map(|()| Event::NotLanded { reason: error.message + &hint, refused: true })
    })?;
    landing.note_proposal(&event)?;
    run.record(event)
}

/// Whoever committed on the run branch may expect that to land.
pub fn mention_strays(run: &Run) -> Result<()> {
    let Some(tip) = run.journal().tip() else { return Ok(()) };
    let before = run.start.since();
    let format = ["--no-commit-header", "--format=%h %cn <%ce>"];
    let commits = run.repo.git(&["rev-list"]).args(format).args([tip]).args(before).text();
    // A shallow clone may lack the starting commit.
    let commits = commits.unwrap_or_default();
    let commits = commits.lines().filter_map(|line| line.split_once(' '));
    let strays = commits.filter(|(_, by)| *by != record::COMMITTER).map(|(id, _)| id.to_owned());
    let strays: Vec<_> = strays.collect();
    if strays.is_empty() {
        return Ok(());
    }
    let ids = text::list(&strays, 5);
    run.notice(&format!("what you committed on the run branch ({ids}) is not in the work"))
}

fn skipped(reason: &str) -> Event {
    Event::NotLanded { reason: reason.to_owned(), refused: false }
}

struct Landing<'a> {
    run: &'a Run,
    repo: &'a Repo,
    state: &'a State,
    /// The branch of a pull request, which takes the place of the start branch.
    proposal: Option<String>,
}

impl<'a> Landing<'a> {
    fn new(run: &'a Run, state: &'a State) -> Self {
        Self { run, repo: &run.repo, state, proposal: crate::remote::proposal_branch(run, state) }
    }

    fn branch(&self) -> &str {
        self.proposal.as_ref().unwrap_or(&self.run.start.start_branch)
    }

    fn tip(&self) -> Result<Option<String>> {
        self.repo.resolve(&format!("refs/heads/{}", self.branch()))
    }

    fn land(&self) -> Result<Event> {
        for _ in 0..RACES {
            let tip = self.tip()?;
            let base = self.base(tip.as_deref())?;
            let parent = base.commit.as_deref();
            if parent.is_none() && self.run.start.start_commit.is_some() {
                let start = self.run.start.start_commit.as_deref().unwrap_or_default();
                return Err(Error::failed(format!("there is no branch {} here", self.branch()))
                    .hint(format!(
                        "`git branch {} {start:.12}` makes it again",
                        text::shell_word(self.branch())
                    )));
            }
            if let Some(landed) = self.landed_unrecorded(parent)? {
                self.follow_remote(&base, tip.as_deref());
                return Ok(landed);
            }
            let tip_tree = self.repo.tree_of(parent)?;
            let tree = self.without_brief(&self.merged(&tip_tree)?)?;
            if tree == tip_tree {
                self.recheck(&tree)?;
                return Ok(skipped(&format!("{} already has all of it", self.branch())));
            }
            self.refuse_edits_in_the_way(&self.repo.tree_of(tip.as_deref())?, &tree)?;
            let on = Some(self.branch()).filter(|_| parent == tip.as_deref());
            let commit =
                commit::make(self.run, self.state, &tree, parent, on, |tree| self.recheck(tree))?;
            self.run.go_on()?;
            if self.deliver(&base, tip.as_deref(), &commit)? {
                return Ok(Event::Landed { commit, previous: base.commit });
            }
        }
        Err(Error::failed(format!("{} keeps moving", self.branch())))
    }

    /// The commit, if we died between moving the branch and recording it.
    fn landed_unrecorded(&self, tip: Option<&str>) -> Result<Option<Event>> {
        let Some(tip) = tip else { return Ok(None) };
        let mark = format!("--grep=^{}$", commit::trailer(&self.run.start.stamp));
        let before = self.run.start.since();
        let found = self.repo.git(&["rev-list", "--parents", &mark, tip]).args(before).text()?;
        let newest =
            found.lines().next().filter(|_| found.lines().count() > self.state.landings.len());
        Ok(newest.map(|line| {
            let mut commits = line.split(' ').map(str::to_owned);
            Event::Landed { commit: commits.next().unwrap_or_default(), previous: commits.next() }
        }))
    }

    /// The branch's tree with the run's changes, or those since it last landed.
    fn merged(&self, tip_tree: &str) -> Result<String> {
        let mut from = &self.run.start.base;
        if let Some(landing) = self.state.landings.last() {
            let landed = &self.state.rounds[landing.round as usize].tree;
            // After a revert or a reset, undoing it changes nothing, and all of the work is due.
            let undone = self.repo.merge_trees(landed, tip_tree, from)?;
            if !matches!(undone, Merge::Clean(tree) if tree == tip_tree) {
                from = landed;
            }
        }
        match self.repo.merge_trees(from, tip_tree, &self.state.result().tree)? {
            Merge::Clean(tree) => Ok(tree),
            Merge::Conflicts(paths) => Err(Error::failed(format!(
                "{} has moved, and conflicts with the run in {}",
                self.branch(),
                text::list(&paths, 8)
            ))),
        }
    }

    /// A brief that is met has done its job, unless the user has touched it since.
    fn without_brief(&self, tree: &str) -> Result<String> {
        let start = &self.run.start;
        let done = self.state.conclusion.is_some_and(|it| it.outcome == Outcome::Done);
        let removable = done && start.brief_committed && !self.run.settings.is_on("keep-brief");
        let Some(start_commit) = start.start_commit.as_deref().filter(|_| removable) else {
            return Ok(tree.to_owned());
        };
        let (edited, mut removals) =
            (self.uncommitted(&[&start.brief, &start.assets])?, Vec::new());
        for path in [&start.brief, &start.assets] {
            let now = self.repo.files(tree, Some(Path::new(path)))?;
            let then = self.repo.files(start_commit, Some(Path::new(path)))?.into_iter();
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
        Ok(self.repo.checkout_of(self.branch())?.map(|root| {
            let mut theirs = self.repo.clone();
            theirs.root = root;
            theirs
        }))
    }

    fn refuse_edits_in_the_way(&self, from: &str, to: &str) -> Result<()> {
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
    fn recheck(&self, tree: &str) -> Result<()> {
        let (gated, code) =
            (self.state.result(), self.repo.without(tree, &self.run.start.reserved())?);
        if code == gated.tree {
            return Ok(());
        }
        let definitions = self.run.brief().definitions.iter();
        let due = definitions.filter(|it| it.check.kind() == Kind::Hard && gated.passes(&it.id));
        let survey = Survey {
            run: self.run,
            round: gated.number,
            name: "landing",
            earlier: Some(gated),
            agents: false,
        };
        match survey.of_clean(&code, due)?.into_iter().find(|(_, verdict)| !verdict.passes()) {
            None => Ok(()),
            Some((id, verdict)) => Err(Error::failed(format!(
                "{id} fails on the tree as it would land, after the merge and your hooks:\n{}",
                text::clip(&verdict.gap, 1500)
            ))),
        }
    }

    /// Moves the branch, and the checkout that is on it. False if it has moved meanwhile.
    fn advance(&self, tip: Option<&str>, commit: &str) -> Result<bool> {
        let (branch, mut attempt) = (self.branch(), 0);
        let reflog = format!("implement-loop {}", self.run.start.stamp);
        loop {
            if self.tip()?.as_deref() != tip {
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
            let git = match theirs {
                Some(theirs) => (theirs.git(&["-c", &format!("branch.{branch}.mergeOptions=")]))
                    .args([
                        "merge",
                        "--quiet",
                        "--ff-only",
                        "--no-autostash",
                        "--no-overwrite-ignore",
                    ])
                    .args(["--no-verify-signatures", commit])
                    .env("GIT_REFLOG_ACTION", &reflog),
                None => {
                    (self.repo.git(&["update-ref", "-m", &reflog, &format!("refs/heads/{branch}")]))
                        .args([commit, tip.unwrap_or_default()])
                }
            };
            attempt += 1;
            match git.envs(&self.run.committer()?.identity).to_the_end().run() {
                Ok(()) => return Ok(true),
                Err(error) if attempt >= ATTEMPTS => return Err(error),
                Err(_) => std::thread::sleep(Duration::from_millis(100) * attempt),
            }
        }
    }
}
