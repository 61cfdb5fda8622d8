//! Tries edits in memory, and turns them into a patch. Nothing here writes to the project.

mod files;
mod patch;
mod pending;
mod text_file;

pub use files::{EditableFile, EditableFiles, EditableKind};
pub use patch::Patch;
pub use pending::{Edit, PendingEdits};
pub use text_file::TextFile;
