//! Opens a run and drives it: the loop that takes the policy's steps, and the threads beside it.

mod awake;
mod local_files;
mod monitor;
pub mod new_run;
mod notify;
mod run;
mod send;

pub use new_run::NewRun;
pub use notify::notify;
pub use run::Run;
pub use send::{Sent, send};
