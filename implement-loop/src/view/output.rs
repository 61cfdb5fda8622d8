//! Writes results to stdout, and progress and errors to stderr. A closed pipe is no error.

use std::io::Write;

use console::{Term, colors_enabled, colors_enabled_stderr};
use donewhen_shared::OrLog;
use serde::Serialize;

pub fn print(text: &str) {
    writeln!(std::io::stdout(), "{text}").or_log("write to stdout");
}

pub fn tell(text: &str) {
    writeln!(std::io::stderr(), "{text}").or_log("write to stderr");
}

pub fn print_json(value: &impl Serialize) {
    print(&serde_json::to_string(value).unwrap_or_default());
}

/// Whether a command's result is printed for a person or for a program.
#[derive(Clone, Copy, Default, clap::Args)]
pub struct Format {
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
}

impl Format {
    pub fn print(self, value: &impl Serialize, text: &str) {
        if self.json { print_json(value) } else { print(text) }
    }

    /// The width of the terminal that text goes to, if it goes to one.
    pub fn columns(self) -> Option<usize> {
        let terminal = if self.json { Term::stderr() } else { Term::stdout() };
        terminal.size_checked().map(|(_, width)| width.into())
    }

    /// The width of the place that text goes to, and whether it takes colours.
    pub fn terminal(self) -> (usize, bool) {
        let coloured = if self.json { colors_enabled_stderr() } else { colors_enabled() };
        (self.columns().unwrap_or(120), coloured)
    }

    /// Like [`Self::print`], but `--json` moves the text to stderr instead of dropping it.
    pub fn print_both(self, value: &impl Serialize, text: &str) {
        if self.json {
            tell(text);
        }
        self.print(value, text);
    }
}
