//! Reading the shell of a brief, without running it.

mod commands;
mod words;

pub use commands::{NamedTests, named_tests, runs_tests};
