//! `deliverable`: an interview that ends in a brief whose checks have been tried.
//!
//! The modules are listed in layers, lowest first. None uses a module of a later layer.

mod draft;

mod notes;
mod project;

mod dry_run;
mod user_assets;

mod shortcuts;

mod drafting;

mod interview;

mod ui;

mod commands;

use std::process::ExitCode;

#[doc(hidden)]
pub use commands::{Drafted, Plan, Unattended, Wishes};
#[doc(hidden)]
pub use drafting::{BROWSER_HELPER, brief_form};

/// Runs the program with the arguments and environment of this process.
pub fn main() -> ExitCode {
    let command_line = <commands::DeliverableArgs as clap::CommandFactory>::command;
    donewhen_shared::program::start(command_line, std::io::stdout(), commands::dispatch)
}
