//! A linked worktree of our own, which an agent may have left in any state.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::command::{Git, fields, path_from};
use super::repo::Repo;
use crate::ids::CommitId;
use crate::{Result, files};

/// What an agent that was ended in the middle of a git command leaves behind.
const LEFTOVERS: [&str; 9] = [
    "index.lock",
    "HEAD.lock",
    "MERGE_HEAD",
    "MERGE_MSG",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "rebase-merge",
    "rebase-apply",
    "sequencer",
];

pub struct Worktree {
    repo: Repo,
    pub path: PathBuf,
    /// Its folder in the user's `.git`.
    admin: PathBuf,
}

/// A line of `git status`.
#[derive(Debug, Clone)]
pub struct Dirty {
    pub path: PathBuf,
    pub untracked: bool,
    /// The index differs from `HEAD`.
    pub staged: bool,
    /// An untracked folder that is a repository of its own.
    pub nested: bool,
}

impl Dirty {
    fn parse(status: &[u8]) -> Vec<Self> {
        let line = |field: &[u8]| {
            let [index, _, _, path @ ..] = field else { return None };
            let (untracked, nested) = (*index == b'?', path.ends_with(b"/"));
            let path = path_from(path.strip_suffix(b"/").unwrap_or(path));
            Some(Self { path, untracked, staged: !untracked && *index != b' ', nested })
        };
        fields(status).filter_map(line).collect()
    }
}

impl Worktree {
    /// The worktree at `path`, which may not exist. Its name must be unique in the repository.
    pub fn at(repo: &Repo, path: PathBuf) -> Self {
        let admin = repo.common.join("worktrees").join(path.file_name().unwrap_or_default());
        Self { repo: repo.clone(), path, admin }
    }

    pub fn admin(&self) -> &Path {
        &self.admin
    }

    pub fn exists(&self) -> bool {
        self.path.is_dir() && self.admin.join("index").is_file()
    }

    /// Makes it anew, with every file of `commit`, even if the user's checkout is sparse.
    pub fn create(&self, commit: &CommitId) -> Result<()> {
        self.remove()?;
        self.path.parent().map(files::create_folder).transpose()?;
        {
            let _lock = self.repo.lock_worktrees()?;
            let add = self.repo.git(&["worktree", "add", "--quiet", "--detach", "--no-checkout"]);
            add.args([self.path.as_os_str(), commit.as_ref()]).to_the_end().run()?;
        }
        files::remove(&self.admin.join("info/sparse-checkout"))?;
        if self.admin.join("config.worktree").exists() {
            self.git(&["config", "--worktree", "core.sparseCheckout", "false"]).run()?;
        }
        self.git(&["read-tree", "--reset", "-u", commit]).supervised().run()?;
        self.fill_submodules(&self.repo.original().root, &self.path, commit)
    }

    /// `git worktree prune` is not an option: it would also forget the user's own worktrees on a
    /// disk that is not mounted.
    pub fn remove(&self) -> Result<()> {
        if self.admin.exists() {
            let _lock = self.repo.lock_worktrees()?;
            files::remove(&self.admin)?;
        }
        files::remove(&self.path)
    }

    /// A git command that reaches this worktree whatever has become of its `.git` file.
    pub fn git(&self, args: &[&str]) -> Git {
        let git = self.repo.git_in(&self.path, &["-c", "core.sparseCheckout=false"]).args(args);
        git.env("GIT_DIR", &self.admin).env("GIT_WORK_TREE", &self.path)
    }

    /// Takes the worktree back from an agent, with `HEAD` detached at `commit`. No file changes.
    pub fn reclaim(&self, commit: &CommitId) -> Result<()> {
        for name in LEFTOVERS {
            files::remove(&self.admin.join(name))?;
        }
        let link = self.path.join(".git");
        files::remove(&link)?;
        files::write(&link, [b"gitdir: ", self.admin.as_os_str().as_bytes(), b"\n"].concat())?;
        let head = std::fs::read_to_string(self.admin.join("HEAD"));
        if head.is_ok_and(|head| head.trim_end() == commit.as_str()) {
            return Ok(());
        }
        self.git(&["update-ref", "--no-deref", "HEAD", commit]).run()
    }

    pub fn status(&self) -> Result<Vec<Dirty>> {
        let status = self.git(&["status", "--porcelain", "-z", "--no-renames"]);
        let status = status.args(["--untracked-files=all", "--ignore-submodules=all"]);
        Ok(Dirty::parse(&status.bytes()?))
    }

    /// Gives each submodule that the user has checked out a copy from theirs: no network is
    /// needed, and their settings do not change as `submodule update --init` would change them.
    fn fill_submodules(&self, theirs: &Path, ours: &Path, commit: &CommitId) -> Result<()> {
        if !ours.join(".gitmodules").exists() {
            return Ok(());
        }
        let here = Repo::discover(ours, &self.repo.env, &self.repo.runner)?;
        for (path, entry) in here.files(commit, None)? {
            let (source, target) = (theirs.join(&path), ours.join(&path));
            if entry.is_submodule() && source.join(".git").exists() {
                let clone = here.git(&["clone", "--quiet", "--shared", "--no-checkout"]);
                clone.args([&source, &target]).supervised().run()?;
                let checkout = ["checkout", "--quiet", "--force", "--detach", &entry.id];
                here.git_in(&target, &checkout).supervised().run().map_err(|error| {
                    error.hint("run `git submodule update --recursive` in your checkout")
                })?;
                self.fill_submodules(&source, &target, &CommitId::new(entry.id))?;
            }
        }
        Ok(())
    }
}

impl Repo {
    /// The user's uncommitted changes, under `paths` or anywhere.
    pub fn uncommitted(&self, paths: &[&str]) -> Result<Vec<Dirty>> {
        let status = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--"];
        Ok(Dirty::parse(&self.git(&status).args(paths).supervised().bytes()?))
    }

    /// Git fails if it lists worktrees while another process has one half made.
    fn lock_worktrees(&self) -> Result<std::fs::File> {
        files::lock(&self.private_folder().join("worktrees.lock"))
    }

    /// The checkout, if any, that is on `branch`.
    pub fn checkout_of(&self, branch: &str) -> Result<Option<PathBuf>> {
        let _lock = self.lock_worktrees()?;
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
