//! `deliverable`: an interview that ends in a brief whose checks have been tried.

mod bench;
mod cli;
mod commands;
mod draft;
mod inputs;
mod interview;
mod notes;
mod project;
mod publish;
mod studio;
mod trial;
mod ui;
mod unattended;

use std::process::ExitCode;

#[doc(hidden)]
pub use unattended::{Drafted, Unattended};

/// Runs the program with the arguments and environment of this process.
pub fn main() -> ExitCode {
    donewhen_shared::program::start(cli::command, std::io::stdout(), commands::dispatch)
}
