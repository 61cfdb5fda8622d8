//! Git. The program does everything that touches an index, a working tree, refs, settings or a
//! remote, because libgit2 is silently wrong under LFS, filters and sparse checkouts. git2 only
//! reads objects by id, in `objects`.

mod command;
mod history;
mod index;
mod objects;
mod repo;
mod saved_copy;
mod status;
mod submodules;
mod template;
mod trees;
mod worktree;

pub use command::{Git, GitFailure, GitFailureKind, fields, path_from};
pub use objects::{Change, TreeEntry};
pub use repo::Repo;
pub use status::Dirty;
pub(crate) use submodules::declared_submodules;
pub(crate) use template::Template;
pub use trees::Merge;
pub use worktree::Worktree;
