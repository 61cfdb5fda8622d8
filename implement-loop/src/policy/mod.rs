//! The rules of a run, as pure functions of its state. No I/O, and no word of a model.

mod attempts;
pub mod checks;
mod gating;
pub mod halting;
pub mod landing;
mod next;
pub mod resuming;
mod search;
mod step;
#[cfg(test)]
mod tests;

pub use next::next;
pub use step::{NewRound, Step};
