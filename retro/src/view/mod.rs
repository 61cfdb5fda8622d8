//! What the user sees. Text from models and files reaches the terminal only through `printable`.

pub mod across;
pub mod facts;
pub mod findings;

use std::io::Write;

use console::{Alignment, StyledObject, Term, measure_text_width, pad_str, style};
use donewhen_shared::record::Status;
use donewhen_shared::text;

/// Prints a result, if there is one. A reader that has gone is no reason to fail.
pub fn print(text: &str) {
    if !text.is_empty() {
        let _ = writeln!(std::io::stdout(), "{text}");
    }
}

/// Prints to stderr as it is.
pub fn tell(text: &str) {
    let _ = writeln!(std::io::stderr(), "{text}");
}

/// Prints a sentence of progress, if there is one.
pub fn say(words: &str) {
    if !words.is_empty() {
        let whole = || text::one_line(words, usize::MAX);
        tell(&if Term::stderr().is_term() { wrap("", words) } else { whole() });
    }
}

/// For tables. Longer lines than this are hard to read on any screen.
fn width() -> usize {
    Term::stdout().size_checked().map_or(100, |(_, columns)| usize::from(columns).clamp(40, 100))
}

/// Words in lines that fit the terminal, the first after `lead` and the rest beneath them. A pipe
/// gets one line, for `grep`.
pub fn wrap(lead: &str, words: &str) -> String {
    let width = if Term::stdout().is_term() { width() } else { usize::MAX };
    donewhen_shared::wrap::hanging(lead, &text::one_line(words, usize::MAX), width)
}

/// Aligned columns under a heading. Only the first is cut, to leave the others room. Those in
/// `words` are flush left, and the rest are numbers.
fn table(rows: &[Vec<String>], words: usize) -> String {
    let widest = |column: usize| rows.iter().map(|row| measure_text_width(&row[column])).max();
    let mut widths: Vec<_> = (0..rows[0].len()).filter_map(widest).collect();
    let others: usize = widths[1..].iter().map(|it| it + 2).sum();
    widths[0] = widths[0].min(width().saturating_sub(others).max(15));
    let line = |(index, row): (usize, &Vec<String>)| {
        let cell = |(column, (text, width)): (usize, (&String, &usize))| {
            let side = if column < words { Alignment::Left } else { Alignment::Right };
            let cut = (measure_text_width(text) > *width).then_some("…");
            pad_str(text, *width, side, cut).into_owned()
        };
        let cells: Vec<_> = row.iter().zip(&widths).enumerate().map(cell).collect();
        let line = cells.join("  ").trim_end().to_owned();
        if index == 0 { style(line).bold().to_string() } else { line }
    };
    Vec::from_iter(rows.iter().enumerate().map(line)).join("\n")
}

fn mark(status: Option<Status>) -> StyledObject<&'static str> {
    match status {
        Some(Status::Pass) => style("✓").green(),
        Some(Status::Fail) => style("✗").red(),
        Some(Status::Unverified) => style("?").yellow(),
        Some(Status::Pending) | None => style("·").dim(),
    }
}

fn time(seconds: f64) -> String {
    let duration = std::time::Duration::try_from_secs_f64(seconds).unwrap_or_default();
    if seconds < 0.05 { "0s".into() } else { text::duration(duration) }
}

/// `?` is unknown, which is not zero.
fn money(dollars: Option<f64>) -> String {
    dollars.map_or("?".into(), text::dollars)
}
