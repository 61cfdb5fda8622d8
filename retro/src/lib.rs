//! `retro`: why a run went as it did, and the edit that would help the next. It applies nothing.

mod across;
mod analyst;
mod cli;
mod commands;
mod conversation;
mod dossier;
mod edit;
mod facts;
mod finding;
mod memory;
mod replay;
mod study;
mod view;

use std::process::ExitCode;

/// Runs the program with the arguments and environment of this process.
pub fn main() -> ExitCode {
    donewhen_shared::program::start(cli::command, std::io::stdout(), |args| {
        commands::dispatch(&args).unwrap_or_else(|error| {
            view::tell(&error.render());
            error.exit_code()
        })
    })
}
