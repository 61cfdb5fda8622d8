//! The user's project, as the sandbox sees it.

use std::ffi::OsStr;
use std::fmt::Debug;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::{Result, files};

#[derive(Debug)]
pub struct UserProject {
    pub root: PathBuf,
    /// The `.git` folder that all worktrees share.
    pub common: PathBuf,
    pub saver: Box<dyn SaveWork>,
}

/// Saves the user's work before a job that is not confined.
pub trait SaveWork: Debug + Send + Sync {
    fn save(&self) -> Result<LossCheck<'_>>;
}

/// To be called after the job. It returns what to tell the user if some of the work is gone.
pub type LossCheck<'a> = Box<dyn FnOnce() -> Result<Option<String>> + 'a>;

impl UserProject {
    /// The real path of each of the user's worktrees. They are read anew for each job, since the
    /// user may add one during a run. Those in the folder `ours` are not the user's.
    pub(super) fn worktrees(&self, ours: Option<&Path>) -> Vec<PathBuf> {
        let linked = files::children(&self.common.join("worktrees")).into_iter().filter_map(|it| {
            let pointer = std::fs::read(it.join("gitdir")).ok()?;
            it.join(OsStr::from_bytes(pointer.trim_ascii_end())).parent()?.canonicalize().ok()
        });
        let ours = ours.and_then(|folder| folder.canonicalize().ok());
        let linked = linked.filter(|path| !ours.as_ref().is_some_and(|it| path.starts_with(it)));
        let main = self.common.parent().filter(|_| self.common.ends_with(".git"));
        let known = main.into_iter().chain([&*self.root]).filter_map(|it| it.canonicalize().ok());
        linked.chain(known).collect()
    }
}
