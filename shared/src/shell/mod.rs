//! Reads shell without running it. [`Script`] is the one parse, and all else here is built on it.

mod chain;
mod here_documents;
mod meaning;
mod named_files;
mod pitfalls;
mod programs;
mod script;
#[cfg(test)]
mod tests;
mod text_edits;

pub use meaning::as_meant;
pub use named_files::{NamedFiles, named_files, runs_tests};
pub use pitfalls::{Pitfall, check_pitfalls, reason_to_refuse, typing_pitfalls};
pub use programs::{PROGRAMS_LOG, programs_called};
pub use script::{Script, SimpleCommand};
