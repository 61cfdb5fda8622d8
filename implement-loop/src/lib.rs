//! `implement-loop`: fresh agents work in rounds until a brief's checks pass.

use std::process::ExitCode;

/// Runs the program with the arguments and environment of this process.
pub fn main() -> ExitCode {
    donewhen_shared::process::serve_as_watchdog_if_asked().unwrap_or(ExitCode::SUCCESS)
}
