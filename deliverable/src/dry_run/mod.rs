//! The dry run: a brief is linted, then every check runs twice on today's code, with no model.

mod checks;
mod diagnosis;
mod lint;
mod scratch;

pub use checks::{DryRun, DryRunVerdict, Spinner};
pub use lint::{LoadedBrief, lint};
pub use scratch::{ScratchCheckouts, brief_paths};
