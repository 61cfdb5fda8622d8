//! Collecting what an agent changed in a checkout, and undoing what a check did.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{Checkout, junk, provision};
use crate::git::{Change, Dirty, fields, path_from};
use crate::ids::TreeId;
use crate::{Result, files};

/// A file's size and time of last change; `None` if it is not there.
pub(super) type FileStamp = Option<(u64, i64, i64)>;

pub struct Snapshot {
    pub tree: TreeId,
    /// What differs from the tree that was checked out.
    pub changes: Vec<Change>,
    /// Junk and submodules, which were not taken.
    pub left_out: Vec<String>,
}

/// A checkout's changes, without those that are neither collected nor undone.
#[derive(Default)]
struct Sorted {
    work: Vec<Dirty>,
    /// Not work, yet an agent has staged them.
    staged_by_mistake: Vec<PathBuf>,
    junk: BTreeSet<PathBuf>,
}

impl Checkout {
    /// The tree as an agent left it, whether it committed or not.
    pub fn snapshot(&mut self) -> Result<Snapshot> {
        self.holds = None;
        self.worktree.reclaim(&self.memo.commit)?;
        let mut sorted = self.sorted()?;
        // Project generators run `git init`, which would hide all that they made.
        while sorted.work.iter().any(|it| it.nested) {
            for nested in sorted.work.iter().filter(|it| it.nested) {
                files::remove(&self.path().join(&nested.path).join(".git"))?;
            }
            sorted = self.sorted()?;
        }
        let repo = &self.checkouts.repo;
        let mut left_out: Vec<_> = sorted.junk.iter().map(|it| it.display().to_string()).collect();
        if sorted.work.is_empty() {
            let tree = self.memo.tree.clone();
            self.holds = sorted.staged_by_mistake.is_empty().then(|| tree.clone());
            return Ok(Snapshot { tree, changes: Vec::new(), left_out });
        }
        let is_file = |it: &&Dirty| {
            self.path().join(&it.path).symlink_metadata().is_ok_and(|it| !it.is_dir())
                && !it.path.ancestors().skip(1).any(|above| self.path().join(above).is_symlink())
        };
        let (present, gone): (Vec<_>, Vec<_>) = sorted.work.iter().partition(is_file);
        for (dirty, action) in [(gone, &["--force-remove"][..]), (present, &["--add", "--replace"])]
        {
            if !dirty.is_empty() {
                let update = self.worktree.git(&["update-index"]).args(action);
                let paths = dirty.iter().map(|it| &it.path);
                update.args(["-z", "--stdin"]).stdin_paths(paths).durable().run()?;
            }
        }
        let staged = TreeId::new(self.worktree.git(&["write-tree"]).durable().text()?);
        let mistakes: BTreeSet<_> = sorted.staged_by_mistake.iter().collect();
        let (mut changes, mut reverts) = (Vec::new(), Vec::new());
        for change in repo.changes(&self.memo.tree, &staged)? {
            // A submodule's new commit would exist nowhere but in this checkout.
            let submodule = change.after.as_ref().is_some_and(|it| it.is_submodule());
            left_out.extend(submodule.then(|| change.name()));
            if submodule || mistakes.contains(&change.path) {
                reverts.push((change.path, change.before));
            } else {
                changes.push(change);
            }
        }
        let tree = repo.edit_tree(&staged, &reverts)?;
        self.holds = reverts.is_empty().then(|| tree.clone());
        Ok(Snapshot { tree, changes, left_out })
    }

    /// Makes the files those of `tree`. Ignored files stay, so builds stay warm.
    pub fn move_to(&mut self, tree: &TreeId) -> Result<()> {
        if !self.worktree.exists() {
            self.worktree.create(&self.checkouts.commit_of(&self.memo.tree)?)?;
            self.holds = None;
        }
        self.memo.job = None;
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
        self.worktree.reclaim(&self.memo.commit)?;
        if self.holds.as_ref() == Some(tree) {
            return Ok(());
        }
        self.worktree.git(&["read-tree", "--reset", &self.memo.commit]).run()?;
        self.undo()
    }

    /// Undoes whatever was written since the last [`Self::move_to`], ignored files aside.
    pub(crate) fn undo(&mut self) -> Result<()> {
        // A check that commits would hide what it wrote.
        self.worktree.reclaim(&self.memo.commit)?;
        // Undoing a `.gitignore` can bring more files to light.
        for _ in 0..4 {
            let mut work = self.sorted()?.work;
            if work.iter().any(|it| it.staged) {
                self.worktree.git(&["read-tree", "--reset", &self.memo.commit]).run()?;
                work = self.sorted()?.work;
            }
            let (untracked, tracked): (Vec<_>, Vec<_>) = work.iter().partition(|it| it.untracked);
            for Dirty { path, .. } in untracked {
                files::remove(&self.path().join(path))?;
                let above = path.ancestors().skip(1).take_while(|it| !it.as_os_str().is_empty());
                let above = above.take_while(|it| !self.is_supplied(it));
                // Folders go with their last file; one that holds more refuses.
                above.map(|it| self.path().join(it)).all(|it| std::fs::remove_dir(it).is_ok());
            }
            if !tracked.is_empty() {
                let restore = ["checkout-index", "--force", "--index", "-z", "--stdin"];
                let paths = tracked.iter().map(|it| &it.path);
                self.worktree.git(&restore).stdin_paths(paths).supervised().run()?;
            }
            if !work.iter().any(|it| it.path.ends_with(".gitignore")) {
                self.holds = Some(self.memo.tree.clone());
                break;
            }
        }
        Ok(())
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
                || self.path().join(&dirty.path).starts_with(provision::folder(&self.folder()));
            if !ours && junk.is_none() {
                sorted.work.push(dirty);
                continue;
            }
            sorted.junk.extend(junk.filter(|_| !ours));
            sorted.staged_by_mistake.extend(dirty.staged.then_some(dirty.path));
        }
        Ok(sorted)
    }
}
