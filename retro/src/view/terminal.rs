//! Writes to stdout and stderr, and fits paragraphs and tables to the terminal's width.

use std::io::IsTerminal;

use console::{Alignment, StyledObject, Term, measure_text_width, pad_str, style};
use donewhen_shared::record::Status;
use donewhen_shared::{OrLog, text};

/// Prints a result on stdout. Unlike `println!`, this does not panic on a closed pipe.
pub fn print(text: &str) {
    Term::stdout().write_line(text).or_log("write to stdout");
}

/// Writes to stderr as it is, with no newline added.
pub fn write_stderr(text: &str) {
    Term::stderr().write_str(text).or_log("write to stderr");
}

/// Prints a sentence of progress or a warning on stderr.
pub fn show_status(words: &str) {
    let whole = || text::one_line(words, usize::MAX);
    write_stderr(&(if Term::stderr().is_term() { wrap("", words) } else { whole() } + "\n"));
}

/// No, unless a user at a terminal says yes.
pub fn confirm(question: &str) -> bool {
    if !Term::stderr().is_term() || !std::io::stdin().is_terminal() {
        return false;
    }
    write_stderr(&format!("{question} [y/N] "));
    Term::stderr().read_line().is_ok_and(|it| ["y", "yes"].contains(&&*it.trim().to_lowercase()))
}

/// The width for tables. Lines of over 100 columns are hard to read on any screen.
pub(super) fn width() -> usize {
    Term::stdout().size_checked().map_or(100, |(_, columns)| usize::from(columns).clamp(40, 100))
}

/// The width for paragraphs. In a pipe they are not wrapped, so that `grep` finds a whole one.
pub(super) fn wrap_width() -> usize {
    if Term::stdout().is_term() { width() } else { usize::MAX }
}

/// A paragraph that starts with `prefix`, with its other lines indented to match.
pub fn wrap(prefix: &str, words: &str) -> String {
    donewhen_shared::wrap::hanging(prefix, &text::one_line(words, usize::MAX), wrap_width())
}

/// Aligns the first `text_columns` to the left, and the rest to the right. The first row is the
/// heading. Only the first column is cut if the table is too wide.
pub(super) fn table(rows: &[Vec<String>], text_columns: usize) -> String {
    let widest = |column: usize| rows.iter().map(|row| measure_text_width(&row[column])).max();
    let mut widths: Vec<_> = (0..rows[0].len()).filter_map(widest).collect();
    let others: usize = widths[1..].iter().map(|it| it + 2).sum();
    widths[0] = widths[0].min(width().saturating_sub(others).max(15));
    let cell = |(column, text): (usize, &String)| {
        let side = if column < text_columns { Alignment::Left } else { Alignment::Right };
        let ellipsis = (measure_text_width(text) > widths[column]).then_some("…");
        pad_str(text, widths[column], side, ellipsis).into_owned()
    };
    let lines = rows.iter().map(|row| Vec::from_iter(row.iter().enumerate().map(cell)).join("  "));
    let mut lines: Vec<_> = lines.map(|line| line.trim_end().to_owned()).collect();
    lines[0] = style(&lines[0]).bold().to_string();
    lines.join("\n")
}

/// The first `most` items as a list, and a line that says how many more there are.
pub(super) fn bullets(items: impl ExactSizeIterator<Item = String>, most: usize) -> String {
    let more = items.len().saturating_sub(most);
    let last = (more > 0).then(|| format!("and {more} more, which --json lists"));
    Vec::from_iter(items.take(most).chain(last).map(|item| wrap("  - ", &item))).join("\n")
}

pub(super) fn status_symbol(status: Option<Status>) -> StyledObject<&'static str> {
    match status {
        Some(Status::Pass) => style("✓").green(),
        Some(Status::Fail) => style("✗").red(),
        Some(Status::Unverified) => style("?").yellow(),
        Some(Status::Pending) | None => style("·").dim(),
    }
}

/// An unknown cost is shown as `?`, and not as zero.
pub(super) fn format_cost(dollars: Option<f64>) -> String {
    dollars.map_or("?".into(), text::dollars)
}
