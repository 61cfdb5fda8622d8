//! `implement-loop`: fresh agents work in rounds until a brief's checks pass.

mod cli;
mod commands;
mod policy;
mod remote;
mod run;
mod steps;
mod view;

use std::process::ExitCode;

/// Runs the program with the arguments and environment of this process.
pub fn main() -> ExitCode {
    if let Some(code) = donewhen_shared::process::serve_as_watchdog_if_asked() {
        return code;
    }
    ExitCode::from(commands::dispatch(cli::command().get_matches()).unwrap_or_else(|error| {
        view::tell(&error.render());
        error.exit_code()
    }))
}
