//! The steps that the policy can ask for. Each ends by recording what happened, and is safe to
//! take again if the process dies before that.

pub mod build;
mod capturer;
pub mod check;
mod checker;
mod control;
mod edit;
pub mod gate;
mod hints;
pub mod judge;
pub mod land;
mod parallel;
mod path_leak;
mod pictures;
pub mod plan;
pub mod polish;
mod prompts;
mod reply;
mod work_checkout;

pub use checker::LONGEST_GAP;
pub use work_checkout::WorkCheckout;
