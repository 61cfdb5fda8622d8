//! Git. The program does everything that touches an index, a working tree, refs, settings or a
//! remote, because libgit2 is silently wrong under LFS, filters and sparse checkouts. git2 only
//! reads objects by id, in `objects`.

mod command;
mod objects;
mod repo;
mod saved_copy;
mod trees;
mod worktree;

pub use command::{Git, GitFailure, GitFailureKind, fields, path_from};
pub use objects::{Change, TreeEntry};
pub use repo::Repo;
pub use trees::Merge;
pub use worktree::{Dirty, Worktree};
