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
    if let Some(code) = donewhen_shared::process::serve_as_watchdog_if_asked() {
        return code;
    }
    ExitCode::from(commands::dispatch(&cli::command().get_matches()).unwrap_or_else(|error| {
        view::tell(&error.render());
        error.exit_code()
    }))
}
