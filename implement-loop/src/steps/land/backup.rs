//! Keeps the files that a landing replaces in the user's checkout, and puts them back if git stops
//! midway. They are kept as they are on disk, so that takes no filter and no free space. The backup
//! is in the run's folder, where the next `land` finds it after a crash.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;

use donewhen_shared::git::{Change, Repo, fields, path_from};
use donewhen_shared::ids::CommitId;
use donewhen_shared::{Context, Error, OrLog, Result, files};
use rustix::fs::Access;
use serde::{Deserialize, Serialize};

use crate::run::RunContext;

/// Git locks the index within this time of its start.
const TIME_TO_LOCK: Duration = Duration::from_secs(60);

/// A move of a branch that is checked out.
#[derive(Serialize, Deserialize)]
pub struct FastForward {
    pub branch: String,
    pub from: Option<CommitId>,
    pub to: CommitId,
}

pub struct Backup {
    /// The user's checkout.
    theirs: Repo,
    folder: PathBuf,
    update: FastForward,
}

impl Backup {
    pub fn take(context: &RunContext, theirs: Repo, update: FastForward) -> Result<Self> {
        Self::recover(context)?;
        let backup = Self { theirs, folder: folder(context), update };
        let (root, copies) = (&backup.theirs.root, backup.copies());
        for Change { path, .. } in backup.changes()? {
            let existing = existing_folders(root, &path);
            files::create_folder(&copies.join(&existing))?;
            // Git only warns of a file that it cannot delete, and moves the branch all the same.
            let parent = root.join(&existing);
            rustix::fs::access(&parent, Access::WRITE_OK)
                .context(format_args!("write to {}", parent.display()))?;
            if let Some(file) = file_at(root, &path) {
                duplicate(&file, &copies.join(&path))?;
            }
        }
        let json = serde_json::to_vec(&backup.update).context("describe the landing")?;
        files::replace(&description(&backup.folder), json).map(|()| backup)
    }

    /// Puts back what an earlier process left half done.
    pub fn recover(context: &RunContext) -> Result<()> {
        let folder = folder(context);
        let json = fs::read(description(&folder)).unwrap_or_default();
        if let Ok(update) = serde_json::from_slice::<FastForward>(&json)
            && let Some(root) = context.repo.checkout_of(&update.branch)?
        {
            let mut theirs = context.repo.clone();
            theirs.root = root;
            let backup = Self { theirs, folder, update };
            backup.unlock_index()?;
            return backup.put_back();
        }
        files::remove(&folder)
    }

    /// Removes the lock of a git that was killed. That one is empty, and as old as the backup.
    pub fn unlock_index(&self) -> Result<()> {
        let lock = self.theirs.git_path("index.lock")?;
        let delay = || {
            let locked = lock.metadata().ok().filter(|it| it.len() == 0)?.modified().ok()?;
            locked.duration_since(description(&self.folder).metadata().ok()?.modified().ok()?).ok()
        };
        if delay().is_some_and(|it| it < TIME_TO_LOCK) { files::remove(&lock) } else { Ok(()) }
    }

    /// Undoes what git wrote, unless the branch has moved. What the user has edited since stays.
    pub fn put_back(self) -> Result<()> {
        if self.theirs.branch_tip(&self.update.branch)? == self.update.from {
            let changes = self.changes()?;
            self.restore_files(&changes).and_then(|()| self.restore_index(&changes)).map_err(
                |error| {
                    Error::failed(format!("your checkout is only partly put back: {error}"))
                        .hint("Fix that; `implement-loop land` puts back the rest first.")
                },
            )?;
        }
        self.discard();
        Ok(())
    }

    pub fn discard(self) {
        let removed = files::remove(&description(&self.folder));
        removed.and_then(|()| files::remove(&self.folder)).or_log("remove the landing's backup");
    }

    fn restore_files(&self, changes: &[Change]) -> Result<()> {
        let (root, copies) = (&self.theirs.root, self.copies());
        // All are judged first, because removing `.gitattributes` would change the answers.
        let written: Vec<_> = changes.iter().filter(|it| self.git_wrote(it)).collect();
        written.iter().try_for_each(|change| files::remove(&root.join(&change.path)))?;
        for Change { path, .. } in changes {
            let (now, before) = (existing_folders(root, path), existing_folders(&copies, path));
            for made in now.ancestors().take_while(|folder| !before.starts_with(folder)) {
                fs::remove_dir(root.join(made)).or_log("remove a folder that may not be empty");
            }
        }
        for Change { path, .. } in changes {
            let target = root.join(path);
            if let Some(copy) = file_at(&copies, path)
                && target.symlink_metadata().is_err_and(|it| it.kind() == ErrorKind::NotFound)
            {
                duplicate(&copy, &target)?;
            }
        }
        Ok(())
    }

    /// Whether the file has changed into what lands, or into the start of that on a full disk.
    fn git_wrote(&self, Change { path, after, .. }: &Change) -> bool {
        let (Some(after), Some(file)) = (after, file_at(&self.theirs.root, path)) else {
            return false;
        };
        let Some(now) = content(&file) else { return false };
        if file_at(&self.copies(), path).and_then(|copy| content(&copy)).as_ref() == Some(&now) {
            return false;
        }
        let git = |args: &[&str]| {
            let git = self.theirs.git(args).args(["--path".as_ref(), path.as_os_str()]);
            git.supervised()
        };
        self.theirs.blob(&after.id).is_ok_and(|stored| stored.starts_with(&now))
            || git(&["hash-object"]).args([&file]).text().is_ok_and(|id| id == after.id)
            || (git(&["cat-file", "--filters"]).args([&after.id]).bytes())
                .is_ok_and(|filtered| filtered.starts_with(&now))
    }

    /// Git writes the index before it moves the branch, and that move can fail.
    fn restore_index(&self, changes: &[Change]) -> Result<()> {
        let FastForward { from, to, .. } = &self.update;
        let compare = ["diff-index", "--cached", "--name-only", "-z", "--ignore-submodules=none"];
        let listing = self.theirs.git(&compare).args([to, "--"]).bytes()?;
        let not_updated: BTreeSet<_> = fields(&listing).map(path_from).collect();
        let paths = changes.iter().map(|change| &change.path);
        let updated: Vec<_> = paths.filter(|path| !not_updated.contains(*path)).collect();
        if updated.is_empty() {
            return Ok(());
        }
        let reset = ["reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul"];
        let reset = self.theirs.git(&reset).args([&self.theirs.tree_of(from.as_ref())?]);
        reset.stdin_paths(updated).to_the_end().run()
    }

    fn changes(&self) -> Result<Vec<Change>> {
        let (repo, FastForward { from, to, .. }) = (&self.theirs, &self.update);
        repo.changes(&repo.tree_of(from.as_ref())?, &repo.tree_of(Some(to))?)
    }

    fn copies(&self) -> PathBuf {
        self.folder.join("files")
    }
}

fn folder(context: &RunContext) -> PathBuf {
    context.files.folder.join("landing")
}

/// It is written last and removed first, so a backup that has it is whole.
fn description(folder: &Path) -> PathBuf {
    folder.join("update.json")
}

/// The longest start of `path` that is all folders below `root`. A link is no folder.
fn existing_folders(root: &Path, path: &Path) -> PathBuf {
    let mut folders = PathBuf::new();
    for name in path {
        if !root.join(&folders).join(name).symlink_metadata().is_ok_and(|it| it.is_dir()) {
            break;
        }
        folders.push(name);
    }
    folders
}

/// The file or link at `path`, if there is one that is not reached through a link.
fn file_at(root: &Path, path: &Path) -> Option<PathBuf> {
    let file = root.join(path);
    let is_direct = path.parent() == Some(&existing_folders(root, path));
    (is_direct && (file.is_symlink() || file.is_file())).then_some(file)
}

fn content(file: &Path) -> Option<Vec<u8>> {
    let target = fs::read_link(file).map(|target| target.as_os_str().as_bytes().to_vec());
    target.or_else(|_| fs::read(file)).ok()
}

/// A hard link is enough, since git replaces a file and never writes into it. A worktree on
/// another disk needs a copy.
fn duplicate(source: &Path, target: &Path) -> Result<()> {
    target.parent().map(files::create_folder).transpose()?;
    let copy = |_| match fs::read_link(source) {
        Ok(link) => symlink(link, target),
        Err(_) => fs::copy(source, target).map(drop),
    };
    fs::hard_link(source, target).or_else(copy).context(format_args!("copy {}", source.display()))
}
