//! The rules of a run, as pure functions of its state. No I/O, and no word of a model.

pub mod amending;
mod attempts;
pub mod checks;
mod gating;
pub mod halting;
pub mod hook;
pub mod landing;
pub mod needs;
mod next;
pub mod queue;
pub mod resuming;
mod search;
mod step;
#[cfg(test)]
mod tests;

pub use next::{next, next_at_gate};
pub use step::{NewRound, Step};
