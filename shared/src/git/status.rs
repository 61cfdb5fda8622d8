//! The state of the user's checkouts: what is uncommitted, and which branch each is on.

use std::path::PathBuf;

use super::command::{fields, path_from};
use super::repo::Repo;
use crate::ids::TreeId;
use crate::{Result, files};

/// A line of `git status`.
#[derive(Debug, Clone)]
pub struct Dirty {
    pub path: PathBuf,
    pub untracked: bool,
    /// The file differs from the index, and not only the index from `HEAD`.
    pub unstaged: bool,
    pub deleted: bool,
    /// An untracked folder that is a repository of its own.
    pub nested: bool,
}

impl Dirty {
    pub(super) fn parse(status: &[u8]) -> Vec<Self> {
        let line = |field: &[u8]| {
            let [_, file, _, path @ ..] = field else { return None };
            Some(Self {
                path: path_from(path.strip_suffix(b"/").unwrap_or(path)),
                untracked: *file == b'?',
                unstaged: *file != b' ',
                deleted: *file == b'D',
                nested: path.ends_with(b"/"),
            })
        };
        fields(status).filter_map(line).collect()
    }
}

impl Repo {
    /// The user's uncommitted changes, under `paths` or anywhere.
    pub fn uncommitted(&self, paths: &[&str]) -> Result<Vec<Dirty>> {
        let status = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--"];
        Ok(Dirty::parse(&self.git(&status).args(paths).supervised().bytes()?))
    }

    /// The user's submodules that have uncommitted changes or new files of their own.
    pub fn dirty_submodules(&self) -> Result<Vec<PathBuf>> {
        let status = self.git(&["status", "--porcelain=v2", "-z", "--no-renames"]);
        let status = status.supervised().bytes()?;
        let dirty = |line: &[u8]| match Vec::from_iter(line.splitn(9, |it| *it == b' '))[..] {
            [b"1", _, [b'S', _, b'M', _] | [b'S', _, _, b'U'], .., path] => Some(path_from(path)),
            _ => None,
        };
        Ok(fields(&status).filter_map(dirty).collect())
    }

    /// HEAD's tree with these files as the user's checkout has them. Their index is not touched.
    pub fn tree_with(&self, paths: &[PathBuf]) -> Result<TreeId> {
        let scratch = files::temporary_folder()?;
        let git = |args: &[&str]| {
            let plain = ["-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false"];
            self.git(&plain).args(args).env("GIT_INDEX_FILE", scratch.path().join("index"))
        };
        git(&["read-tree", &self.tree_of(self.resolve("HEAD")?.as_ref())?]).run()?;
        let update = git(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"]);
        update.stdin_paths(paths).supervised().run()?;
        git(&["write-tree", "--missing-ok"]).text().map(TreeId::new)
    }

    /// The checkout, if any, that is on `branch`.
    pub fn checkout_of(&self, branch: &str) -> Result<Option<PathBuf>> {
        let listing = self.git(&["worktree", "list", "--porcelain", "-z"]).bytes()?;
        let (wanted, mut path) = (format!("branch refs/heads/{branch}"), None);
        for field in fields(&listing) {
            if let Some(next) = field.strip_prefix(b"worktree ") {
                path = Some(path_from(next));
            } else if field == wanted.as_bytes() {
                // With a git folder kept elsewhere, the main checkout is listed under that folder.
                let listed = path.map(|it| if it == self.common { self.root.clone() } else { it });
                return Ok(listed.filter(|path| path.is_dir()));
            }
        }
        Ok(None)
    }

    /// Whether any checkout is rebasing `branch`, during which git shows it as not checked out.
    pub fn is_being_rebased(&self, branch: &str) -> bool {
        let mut folders = files::children(&self.common.join("worktrees"));
        folders.push(self.common.clone());
        let wanted = format!("refs/heads/{branch}");
        folders.iter().any(|folder| {
            ["rebase-merge/head-name", "rebase-apply/head-name"].iter().any(|name| {
                std::fs::read_to_string(folder.join(name)).is_ok_and(|it| it.trim() == wanted)
            })
        })
    }
}
