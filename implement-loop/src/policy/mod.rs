//! The rules of a run, as pure functions of its state. No I/O, and no word of a model.

pub mod checks;
mod gating;
pub mod halting;
pub mod landing;
mod next;
pub mod resuming;
#[cfg(test)]
mod tests;

pub use next::{Step, next};
