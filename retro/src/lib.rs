//! `retro`: why a run went as it did, and the edit that would help the next. It applies nothing.

use std::process::ExitCode;

/// Runs the program with the arguments and environment of this process.
pub fn main() -> ExitCode {
    let about = "Says why a run went as it did, and proposes edits";
    let command = clap::Command::new("retro").version(env!("CARGO_PKG_VERSION"));
    command.about(about).arg_required_else_help(true).get_matches();
    ExitCode::SUCCESS
}
