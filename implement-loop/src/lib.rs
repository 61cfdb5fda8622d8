//! `implement-loop`: fresh agents work in rounds until a brief's checks pass.
//!
//! The modules stand in layers, lowest first. None uses a module of a later layer.

mod policy;

mod view;

mod store;

mod run;

mod remote;

mod steps;

mod driver;

mod cli;
mod commands;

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
