//! `deliverable`: an interview that ends in a brief whose checks have been tried.

use std::process::ExitCode;

/// Runs the program with the arguments and environment of this process.
pub fn main() -> ExitCode {
    if let Some(code) = donewhen_shared::process::serve_as_watchdog_if_asked() {
        return code;
    }
    let about = "Settles what \"done\" means, as a brief whose checks have been tried";
    let command = clap::Command::new("deliverable").version(env!("CARGO_PKG_VERSION"));
    command.about(about).arg_required_else_help(true).get_matches();
    ExitCode::SUCCESS
}
