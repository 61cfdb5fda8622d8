//! Running a brief's checks in a checkout, and deciding what their results prove.

mod baseline;
mod changed_tests;
pub mod noise;
mod notes;
mod observation;
mod observe;
mod pass;
mod protection;
mod screenshot;
mod verify;

pub use baseline::{Baseline, Expected};
pub use changed_tests::{Examination, Mix, examine};
pub use observation::{LONGEST_GAP, Observation, SERVE_LOG};
pub use observe::capture;
pub use pass::{CheckHost, CheckPass, CheckResult, Stage, run_checks};
pub use protection::Protection;
pub use verify::{Verified, verify};
