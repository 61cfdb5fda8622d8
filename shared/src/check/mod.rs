//! Running a brief's checks in a checkout, and reading what they show.

pub mod gap;
mod observe;
mod pass;

pub use observe::{Observation, capture};
pub use pass::{CheckHost, CheckPass, CheckResult, Stage, run_checks};
