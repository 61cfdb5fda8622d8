//! Opens a run and drives it: the loop that takes the policy's steps, and the threads beside it.

mod awake;
pub mod base;
pub mod earlier_briefs;
pub mod freeze;
mod inspection;
mod local_files;
mod monitor;
pub mod new_run;
mod notify;
pub mod queue;
pub mod revise;
mod run;
mod send;

pub use inspection::{Inspection, Measured};
pub use new_run::NewRun;
pub use notify::notify;
pub use run::Run;
pub use send::{Sent, send};
