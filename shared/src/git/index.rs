//! Our own view of a checkout's files: the user's git folder, with an index that lies outside the
//! checkout. So the user's filters, line endings and excludes apply, and the checkout's own `.git`,
//! which an agent may have changed, is never read.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::command::{Git, fields, path_from};
use super::repo::Repo;
use super::status::Dirty;
use crate::{Context, Result, files};

/// Settings of the user's that would hide a change, refuse a file, or write to their git folder.
const OVERRIDES: [&str; 7] = [
    "core.sparseCheckout=false",
    "index.sparse=false",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "core.ignoreStat=false",
    "core.ignoreCase=false",
    "core.safecrlf=false",
];

pub(super) struct PrivateIndex {
    pub repo: Repo,
    pub file: PathBuf,
    pub work_tree: PathBuf,
}

impl PrivateIndex {
    pub fn git(&self, args: &[&str]) -> Git {
        let overrides = OVERRIDES.iter().flat_map(|setting| ["-c", setting]);
        let git = self.repo.git_in(&self.work_tree, &[]).args(overrides).args(args);
        (self.repo.with_objects(git).env("GIT_DIR", &self.repo.git_folder))
            .env("GIT_WORK_TREE", &self.work_tree)
            .env("GIT_INDEX_FILE", &self.file)
    }

    /// Writes every file of a tree or commit into the empty work tree.
    pub fn check_out(&self, tree: &str) -> Result<()> {
        files::remove(&self.file)?;
        self.git(&["read-tree", "--reset", "-u", tree]).supervised().run()
    }

    /// The files that differ from the index.
    pub fn status(&self) -> Result<Vec<Dirty>> {
        let status = self.git(&["status", "--porcelain", "-z", "--no-renames"]);
        let status = status.args(["--untracked-files=all", "--ignore-submodules=all"]).bytes()?;
        Ok(Dirty::parse(&status).into_iter().filter(|it| it.unstaged).collect())
    }

    /// Corrects a status for a file system that ignores case. There the old name of a renamed file
    /// still seems to exist, and the user's excludes match in any case.
    pub fn correct_for_case(&self, mut status: Vec<Dirty>) -> Result<Vec<Dirty>> {
        let new: Vec<_> =
            status.iter().filter(|it| it.untracked).map(|it| it.path.clone()).collect();
        if new.is_empty() {
            return Ok(status);
        }
        let ignored = self.git(&["-c", "core.ignoreCase=true", "--no-literal-pathspecs"]);
        let ignored = ignored.args(["check-ignore", "--no-index", "-z", "--stdin"]);
        let ignored = ignored.stdin_paths(new.iter().map(|it| Path::new(".").join(it)));
        let ignored = ignored.optional()?.unwrap_or_default();
        let mut unwanted: BTreeSet<_> =
            ignored.split("\0").filter_map(|it| it.strip_prefix("./")).map(PathBuf::from).collect();
        let folded = |path: &Path| path.to_string_lossy().to_lowercase();
        let tracked: Vec<_> =
            fields(&self.git(&["ls-files", "-z"]).bytes()?).map(path_from).collect();
        let by_folded: BTreeMap<_, _> = tracked.iter().map(|it| (folded(it), it)).collect();
        let inode = |path: &Path| Some(self.work_tree.join(path).symlink_metadata().ok()?.ino());
        for path in new {
            let Some(&old) = by_folded.get(&folded(&path)) else { continue };
            unwanted.remove(&path);
            if inode(old) != inode(&path) {
                continue;
            }
            // A tree may spell one folder in two ways, and the disk then keeps only one of them.
            let is_sibling = |it: &PathBuf| it.parent() == path.parent();
            if old.file_name() == path.file_name() && tracked.iter().any(is_sibling) {
                unwanted.insert(path);
                continue;
            }
            status.retain(|it| it.path != *old);
            let path = old.clone();
            status.push(Dirty {
                path,
                untracked: false,
                unstaged: true,
                deleted: true,
                nested: false,
            });
        }
        status.retain(|it| !unwanted.contains(&it.path));
        Ok(status)
    }

    /// Gives the checkout's own repository a copy, so that git there needs to read no file again.
    pub fn share(&self) -> Result<()> {
        let target = self.work_tree.join(".git/index");
        files::remove(&target)?;
        let copy = || {
            fs::copy(&self.file, &target)?;
            // Git trusts an entry only if its file is older than the index.
            File::open(&target)?.set_modified(self.file.metadata()?.modified()?)
        };
        copy().context(format_args!("write {}", target.display()))
    }
}
