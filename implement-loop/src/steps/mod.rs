//! The steps that the policy can ask for. Each ends by recording what happened, and is safe to
//! take again if the process dies before that.

mod added_secrets;
pub mod baseline;
pub mod build;
mod capturer;
pub mod check;
mod checker;
mod conflicts;
mod edit;
pub mod explain;
pub mod gate;
mod gate_diff;
mod hints;
pub mod judge;
pub mod land;
mod loop_check;
mod parallel;
mod path_leak;
mod pictures;
pub mod plan;
pub mod polish;
mod prompts;
mod refusals;
mod reply;
pub mod review;
mod work_checkout;

pub use work_checkout::Lane;
