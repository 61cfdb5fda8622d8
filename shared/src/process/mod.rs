//! The one way to start a process: no terminal, no open stdin, a deadline, bounded output, and
//! nothing left running afterwards, even if we are killed.

mod descendants;
mod job;
mod output;
mod runner;
mod signals;
mod watchdog;

pub use job::{Ending, Flow, Job, Output, Stream, Supervision};
pub use output::{Bounded, Lines};
pub use runner::Runner;
pub use signals::Interrupt;
pub(crate) use watchdog::serve_as_watchdog_if_asked;
