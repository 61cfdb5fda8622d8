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

use clap::CommandFactory;

/// Runs the program with the arguments and environment of this process.
pub fn main() -> ExitCode {
    donewhen_shared::program::start(cli::LoopCli::command, std::io::stdout(), |matches| {
        commands::dispatch(matches).unwrap_or_else(|error| {
            view::tell(&error.render());
            error.exit_code()
        })
    })
}
