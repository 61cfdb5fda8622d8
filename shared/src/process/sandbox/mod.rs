//! Keeps the processes that we start from writing to the user's project. It guards against
//! mistakes, not against a program that sets out to escape.

mod folders;
#[cfg(target_os = "linux")]
mod landlock;
mod mechanism;
#[cfg(target_os = "linux")]
mod namespace;
mod policy;
mod project;
mod state;
mod wrappers;

pub use mechanism::Mechanism;
pub(super) use mechanism::Restriction;
pub use project::{LossCheck, SaveWork, UserProject};
pub use state::{Sandbox, names_refusal};
