//! What a run keeps: its record on the run branch, and its files on this machine.

mod branch;
mod files;
mod in_use;
mod journal;
mod log;
mod masking;
pub mod notes;

pub use branch::{catch_up_branches, remove_pending};
pub use files::{PROJECT_POINTER, Request, RunFiles, checkouts_folder, remove_checkouts};
pub use journal::{Clock, Journal};
pub use masking::Masking;
