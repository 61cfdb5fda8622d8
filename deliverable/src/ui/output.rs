//! Writes to stdout and stderr: plain lines, wrapped and coloured text, and the spinner.

use std::io::Write;
use std::time::Duration;

use console::{Style, Term};
use donewhen_shared::agent::CallProgress;
use donewhen_shared::{OrLog, text, wrap};
use indicatif::{ProgressBar, ProgressState, ProgressStyle};

use crate::dry_run::Spinner;

const WIDEST: usize = 100;
/// Without the `\r`, a typed key would wrap to a new line and leave the old one on the screen.
const SPINNER: &str = "{spinner} {prefix}  {waited:.dim}  {wide_msg:.dim}\r";

/// Prints a result. Unlike `println!`, it does not panic on a closed pipe.
pub fn print(text: &str) {
    writeln!(std::io::stdout(), "{text}").or_log("print a result");
}

/// Prints progress, a question or an error.
pub fn eprint(text: &str) {
    writeln!(std::io::stderr(), "{text}").or_log("print a message");
}

/// Text that is wrapped to the terminal's width, and indented under the end of `prefix`.
pub fn paragraph(style: Style, prefix: &str, text: &str) -> String {
    paint(style, &wrap::hanging(prefix, text, width()))
}

/// Text is painted before it is known which stream it goes to, so both must take colour.
pub fn paint(style: Style, text: &str) -> String {
    let colour = console::colors_enabled() && console::colors_enabled_stderr();
    style.force_styling(colour).apply_to(text).to_string()
}

/// Lines are not broken for a pipe, where they may be searched.
pub fn width() -> usize {
    let size = Term::stderr().size_checked();
    size.map_or(usize::MAX, |(_, columns)| usize::from(columns).clamp(20, WIDEST) - 1)
}

/// Starts a spinner. A pipe gets only its label, once.
pub fn spinner(label: &str) -> Spinner {
    let waited = |state: &ProgressState, out: &mut dyn std::fmt::Write| {
        out.write_str(&text::duration(state.elapsed())).or_log("draw the spinner");
    };
    let style = ProgressStyle::with_template(SPINNER).expect("a valid template");
    let style = style.tick_chars("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏ ").with_key("waited", waited);
    let bar = ProgressBar::new_spinner().with_style(style).with_prefix(label.to_owned());
    if bar.is_hidden() {
        eprint(&format!("{label}…"));
    }
    bar.enable_steady_tick(Duration::from_millis(100));
    Box::new(move |progress| match progress {
        CallProgress::Activity(activity) => bar.set_message(text::one_line(activity, 200)),
        CallProgress::Notice(text) => bar.suspend(|| eprint(&paragraph(Style::new(), "! ", text))),
    })
}
