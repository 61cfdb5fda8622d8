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
    donewhen_shared::program::start(cli::command, std::io::stdout(), |args| {
        commands::dispatch(args).unwrap_or_else(|error| {
            view::tell(&error.render());
            error.exit_code()
        })
    })
}
