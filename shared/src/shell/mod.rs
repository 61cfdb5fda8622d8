//! Reads shell without running it. [`Script`] is the one parse, and all else here is built on it.

mod pitfalls;
mod script;
mod test_commands;

pub use pitfalls::{Pitfall, ignored_failures, misleading_failures};
pub use script::{Script, SimpleCommand};
pub use test_commands::{NamedTests, named_tests, runs_tests};
