//! Running checks, and reading what they print.

pub mod command;
pub mod document;
pub mod gap;
pub mod pixels;
pub mod run;
pub mod test_count;
pub mod test_files;
