//! The one way to start a process: no terminal, no open stdin, a deadline, bounded output, no way
//! to write to the user's project, and nothing left running afterwards, even if we are killed.

mod descendants;
mod job;
mod output;
mod runner;
mod sandbox;
mod signals;
mod watchdog;

pub use job::{Confinement, Ending, Flow, Job, Output, Stream, Supervision};
pub use output::{Bounded, Lines};
pub use runner::Runner;
pub use sandbox::{LossCheck, Mechanism, Sandbox, SaveWork, UserProject, names_refusal};
pub use signals::Interrupt;
pub(crate) use watchdog::serve_as_watchdog_if_asked;
