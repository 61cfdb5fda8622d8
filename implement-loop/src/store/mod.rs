//! What a run keeps: its record on the run branch, and its files on this machine.

mod branch;
mod files;
mod in_use;
mod journal;
mod json;
mod lock;
mod log;
mod masking;
pub mod notes;
mod queue;
pub mod saved_brief;

pub use branch::{catch_up_branches, remove_pending};
pub use files::{
    PROJECT_POINTER, Request, RunFiles, checkouts_folder, remove_checkouts, reserve_name,
};
pub use journal::{Clock, Journal};
pub use json::{read_json, write_json};
pub use lock::ProcessLock;
pub use masking::Masking;
pub use queue::QueueFiles;
