//! Collecting what an agent changed in a checkout, and undoing what a check did.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use super::lifecycle::{Checkout, Checkouts};
use super::memo::FileStamp;
use super::watch::WriteWatch;
use super::{junk, variables};
use crate::git::{Change, Dirty, declared_submodules, fields, path_from};
use crate::ids::TreeId;
use crate::{Context, Result, files};

/// Hosts refuse or warn of larger files, and a commit would keep one for ever.
const LARGEST_NEW_FILE: u64 = 50 << 20;

pub struct Snapshot {
    pub tree: TreeId,
    /// What differs from the tree that was checked out.
    pub changes: Vec<Change>,
    /// What was not taken: junk, an agent's own worktrees, core dumps, large files, and edits to an
    /// older commit that would undo the user's.
    pub left_out: Vec<String>,
    /// The submodules that hold work. It was not taken, since no commit of the project can hold it.
    pub submodules: Vec<String>,
}

/// A checkout's changes, without those that are neither collected nor undone.
#[derive(Default)]
struct Sorted {
    work: Vec<Dirty>,
    junk: BTreeSet<PathBuf>,
}

impl Checkout {
    /// The tree as an agent left it, whether it committed or not.
    pub fn snapshot(&mut self) -> Result<Snapshot> {
        let staged = self.stage_work()?;
        let mut snapshot = self.on_the_right_commit(staged)?;
        self.worktree.repair(&self.memo.commit)?;
        snapshot.changes = self.checkouts.repo.changes(&self.memo.tree, &snapshot.tree)?;
        Ok(snapshot)
    }

    /// The tree that [`Self::snapshot`] would give, while the agent is still at work: all is left as it was.
    pub fn tree_so_far(&mut self) -> Result<TreeId> {
        let (private, mut moved) = (self.place.private(), Vec::new());
        let staged = self.stage(&mut |nested| {
            let aside = private.join(format!("nested-{}", moved.len()));
            files::remove(&aside)?;
            std::fs::rename(nested, &aside).context("move a nested repository aside")?;
            moved.push((aside, nested.to_owned()));
            Ok(())
        });
        self.holds = None;
        for (aside, nested) in moved {
            std::fs::rename(aside, nested).context("put a nested repository back")?;
        }
        Ok(self.on_the_right_commit(staged?)?.tree)
    }

    /// Applies work that was done on an older commit as a change.
    fn on_the_right_commit(&self, mut snapshot: Snapshot) -> Result<Snapshot> {
        if self.memo.job.is_some() {
            let fork = self.worktree.fork_point(&self.worktree.admin(), &self.memo.commit)?;
            if let Some(fork) = fork.or(self.memo.fork.clone()) {
                let trees = [&fork, &self.checkouts.base, &self.memo.tree, &snapshot.tree];
                let (tree, dropped) = self.worktree.apply_as_change(trees)?;
                snapshot.tree = tree;
                snapshot.left_out.extend(dropped);
            }
        }
        Ok(snapshot)
    }

    /// Puts the work that is in the files into our index. The result lists no changes yet.
    pub(super) fn stage_work(&mut self) -> Result<Snapshot> {
        self.stage(&mut files::remove)
    }

    /// `take_away` gets the `.git` of each nested repository.
    fn stage(&mut self, take_away: &mut dyn FnMut(&Path) -> Result<()>) -> Result<Snapshot> {
        self.holds = None;
        self.restore_pruned_trees()?;
        self.reset_index()?;
        self.indexed = None;
        let declared = declared_submodules(self.path());
        let (mut submodules, removed) = self.sort_submodules(&declared)?;
        self.update_index(&["--force-remove"], &removed)?;
        let mut sorted = self.sorted()?;
        // Project generators run `git init`, which would hide all that they made.
        loop {
            let nested = sorted.work.iter().filter(|it| it.nested && !declared.contains(&it.path));
            let links = nested.map(|it| self.path().join(&it.path).join(".git"));
            let links: Vec<_> = links.filter(|link| !is_worktree_link(link)).collect();
            if links.is_empty() {
                break;
            }
            links.iter().try_for_each(|link| take_away(link))?;
            sorted = self.sorted()?;
        }
        let is_file = |it: &Dirty| {
            !it.deleted
                && self.path().join(&it.path).symlink_metadata().is_ok_and(|it| !it.is_dir())
                && !it.path.ancestors().skip(1).any(|above| self.path().join(above).is_symlink())
        };
        let (mut present, mut gone, mut unfit) = (Vec::new(), Vec::new(), Vec::new());
        for dirty in &sorted.work {
            let list = match dirty {
                Dirty { nested: true, path, .. } if declared.contains(path) => &mut submodules,
                Dirty { nested: true, .. } => &mut unfit,
                Dirty { untracked: true, path, .. } if self.is_unfit(path, &sorted.work)? => {
                    &mut unfit
                }
                _ if is_file(dirty) => &mut present,
                _ => &mut gone,
            };
            list.push(dirty.path.clone());
        }
        self.update_index(&["--force-remove"], &gone)?;
        self.update_index(&["--add", "--replace"], &present)?;
        let tree = match [removed, gone, present].iter().all(Vec::is_empty) {
            true => self.memo.tree.clone(),
            false => TreeId::new(self.worktree.git(&["write-tree"]).durable().text()?),
        };
        self.indexed = Some(tree.clone());
        self.holds = (unfit.is_empty() && submodules.is_empty()).then(|| tree.clone());
        let name = |path: &PathBuf| path.display().to_string();
        Ok(Snapshot {
            tree,
            changes: Vec::new(),
            left_out: sorted.junk.iter().chain(&unfit).map(name).collect(),
            submodules: submodules.iter().map(name).collect(),
        })
    }

    /// No ref of the user's holds our trees, so their `git gc --prune=now` removes them. All that
    /// the trees contain is still on the run's branch.
    fn restore_pruned_trees(&self) -> Result<()> {
        let Checkouts { repo, start, reserved, .. } = &self.checkouts;
        if repo.entry(&self.memo.tree, ".gitmodules").is_ok() {
            return Ok(());
        }
        let reserved = Vec::from_iter(reserved.iter().map(String::as_str));
        repo.without(&repo.tree_of(start.as_ref())?, &reserved)?;
        self.worktree.git(&["write-tree"]).run()
    }

    /// The submodules that hold work, and those that were taken out of `.gitmodules`.
    fn sort_submodules(
        &self,
        declared: &BTreeSet<PathBuf>,
    ) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
        let began = self.job_marker().metadata().and_then(|it| it.modified()).unwrap_or(UNIX_EPOCH);
        let (mut with_work, mut removed) = (Vec::new(), Vec::new());
        for (path, commit) in self.worktree.submodules(&self.memo.tree)? {
            let was_declared = || -> Result<bool> {
                let before = self.checkouts.repo.read(&self.memo.tree, ".gitmodules")?;
                Ok(String::from_utf8_lossy(&before.unwrap_or_default())
                    .contains(&*path.to_string_lossy()))
            };
            if !declared.contains(&path) && was_declared()? {
                removed.push(path);
            } else if self.worktree.has_submodule_work(&path, &commit, began)? {
                with_work.push(path);
            }
        }
        Ok((with_work, removed))
    }

    /// Whether a new file is a core dump, or is too large and neither goes to LFS nor was moved.
    fn is_unfit(&self, path: &Path, work: &[Dirty]) -> Result<bool> {
        let file = self.path().join(path);
        if junk::is_core_dump(&file) {
            return Ok(true);
        } else if file.symlink_metadata().is_ok_and(|it| it.len() <= LARGEST_NEW_FILE) {
            return Ok(false);
        }
        let ask = |args: &[&str]| self.worktree.git(args).args([path]).text();
        if ask(&["check-attr", "filter", "--"])?.ends_with(": lfs") {
            return Ok(false);
        }
        let mut deleted = BTreeSet::new();
        for dirty in work.iter().filter(|it| it.deleted) {
            deleted
                .extend(self.checkouts.repo.entry(&self.memo.tree, &dirty.path)?.map(|it| it.id));
        }
        Ok(deleted.is_empty() || !deleted.contains(&ask(&["hash-object", "--"])?))
    }

    fn update_index(&self, action: &[&str], paths: &[PathBuf]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let update = self.worktree.git(&["update-index"]).args(action).args(["-z", "--stdin"]);
        update.stdin_paths(paths).durable().run()
    }

    fn reset_index(&mut self) -> Result<()> {
        if self.indexed.as_ref() != Some(&self.memo.tree) {
            self.worktree.git(&["read-tree", "--reset", &self.memo.tree]).run()?;
            self.indexed = Some(self.memo.tree.clone());
        }
        Ok(())
    }

    /// Makes the files those of `tree`. Ignored files stay, so builds stay warm.
    pub fn move_to(&mut self, tree: &TreeId) -> Result<()> {
        if !self.worktree.exists() {
            self.worktree.create(&self.memo.tree, &self.memo.commit)?;
            (self.holds, self.indexed) = (None, None);
        }
        (self.memo.job, self.memo.fork, self.watch) = (None, None, None);
        if *tree != self.memo.tree {
            if !self.memo.overlay.is_empty() {
                for change in self.checkouts.repo.changes(&self.memo.tree, tree)? {
                    self.memo.overlay.remove(&change.name());
                }
            }
            self.memo.commit = self.checkouts.commit_of(tree)?;
            self.memo.tree = tree.to_owned();
        }
        // Saved first: after a crash, half-moved files must not pass for an agent's work.
        self.save()?;
        if self.holds.as_ref() == Some(tree) {
            return self.worktree.reclaim(&self.memo.commit);
        }
        self.undo()?;
        self.worktree.fill_submodules(tree)
    }

    /// Calls `work`, and undoes what it wrote. A fresh checkout, such as the gate's, is always
    /// scanned for that, so "done" does not rest on a watch.
    pub(crate) fn undoing<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.kept && self.watch.is_none() && self.holds.as_ref() == Some(&self.memo.tree) {
            self.watch = WriteWatch::start(self.path(), |folder| self.is_never_undone(folder));
        }
        let result = work(self)?;
        match self.watch.as_ref().is_some_and(WriteWatch::saw_nothing) {
            true => self.holds = Some(self.memo.tree.clone()),
            false => self.undo()?,
        }
        Ok(result)
    }

    fn is_never_undone(&self, folder: &Path) -> bool {
        let file = folder.strip_prefix(self.path()).unwrap_or(folder).join("any");
        let is_new = |root| matches!(self.checkouts.repo.entry(&self.memo.tree, root), Ok(None));
        folder == self.own_path() || junk::root_of(self.path(), &file).is_some_and(is_new)
    }

    /// Undoes whatever was written since the last [`Self::move_to`], ignored files aside.
    pub(super) fn undo(&mut self) -> Result<()> {
        self.watch = None;
        self.reset_index()?;
        // Undoing a `.gitignore` can bring more files to light.
        for _ in 0..4 {
            let work = self.sorted()?.work;
            for Dirty { path, .. } in work.iter().filter(|it| it.untracked) {
                files::remove(&self.path().join(path))?;
                let above = path.ancestors().skip(1).take_while(|it| !it.as_os_str().is_empty());
                let above = above.take_while(|it| !self.is_supplied(it));
                // Folders go with their last file; one that holds more refuses.
                above.map(|it| self.path().join(it)).all(|it| std::fs::remove_dir(it).is_ok());
            }
            self.restore_tracked(&work)?;
            if !work.iter().any(|it| it.path.ends_with(".gitignore")) {
                self.holds = Some(self.memo.tree.clone());
                break;
            }
        }
        self.worktree.reclaim(&self.memo.commit)
    }

    /// Makes the tracked files among these what our index has.
    pub(super) fn restore_tracked(&self, changed: &[Dirty]) -> Result<()> {
        let paths: Vec<_> = changed.iter().filter(|it| !it.untracked).map(|it| &it.path).collect();
        if paths.is_empty() {
            return Ok(());
        }
        let restore = ["checkout-index", "--force", "--index", "-z", "--stdin"];
        self.worktree.git(&restore).stdin_paths(paths).supervised().run()
    }

    /// Whether `Setup` or `Serve` made this folder.
    fn is_supplied(&self, folder: &Path) -> bool {
        let is_noted = |it: &Path| self.memo.overlay.contains_key(&format!("{}/", it.display()));
        folder.ancestors().any(|it| self.served.contains(it) || is_noted(it))
    }

    /// The files that differ now, as they are now, and the new folders, with a closing `/`.
    pub(super) fn stamp_changes(&self) -> Result<BTreeMap<String, FileStamp>> {
        let stamped = |it: PathBuf| (it.to_string_lossy().into_owned(), self.stamp(&it));
        let new = ["ls-files", "-z", "--others", "--directory", "--exclude-standard"];
        let new = self.worktree.git(&new).bytes()?;
        let folders = fields(&new).filter(|it| it.ends_with(b"/")).map(path_from);
        let paths = self.sorted()?.work.into_iter().map(|it| it.path).chain(folders);
        Ok(paths.map(stamped).collect())
    }

    pub(super) fn stamp(&self, path: &Path) -> FileStamp {
        let file = self.path().join(path).symlink_metadata().ok()?;
        Some(if file.is_dir() { (0, 0, 0) } else { (file.len(), file.mtime(), file.mtime_nsec()) })
    }

    fn sorted(&self) -> Result<Sorted> {
        let (mut sorted, mut tracked_roots) = (Sorted::default(), BTreeMap::new());
        for dirty in self.worktree.status()? {
            let mut junk = junk::root_of(self.path(), &dirty.path);
            if let Some(root) = &junk {
                if !tracked_roots.contains_key(root) {
                    let tracked = self.checkouts.repo.entry(&self.memo.tree, root)?.is_some();
                    tracked_roots.insert(root.clone(), tracked);
                }
                junk = (!tracked_roots[root]).then(|| root.clone());
            }
            let from_setup = self.memo.overlay.get(&*dirty.path.to_string_lossy());
            let ours = from_setup.is_some_and(|stamp| *stamp == self.stamp(&dirty.path))
                || self.checkouts.included.contains(&dirty.path)
                || self.served.contains(&dirty.path)
                || dirty.untracked
                    && dirty.path.ancestors().any(|it| self.memo.in_use.contains(it))
                || self.path().join(&dirty.path).starts_with(variables::own_folder(&self.folder()));
            if !ours && junk.is_none() {
                sorted.work.push(dirty);
                continue;
            }
            sorted.junk.extend(junk.filter(|_| !ours));
        }
        Ok(sorted)
    }
}

/// Whether this `.git` belongs to a linked worktree, as agents make for their subagents.
fn is_worktree_link(link: &Path) -> bool {
    let text = files::read(link, 1 << 16).unwrap_or_default();
    String::from_utf8_lossy(&text).contains(".git/worktrees/")
}
