//! Wraps text for a terminal.

use textwrap::core::display_width;
use textwrap::{Options, WordSeparator, WordSplitter};

use crate::text;

/// Printable text that starts with `prefix`, with its further lines indented as far.
pub fn hanging(prefix: &str, words: &str, width: usize) -> String {
    let indent = display_width(prefix);
    let printable = text::printable(words);
    let wrap = |line| lines(line, width.saturating_sub(indent), display_width);
    let wrapped: Vec<_> = printable.lines().flat_map(wrap).collect();
    format!("{prefix}{}", wrapped.join(&format!("\n{}", " ".repeat(indent))))
}

/// One line as lines that `measure` at most `width`. Paths and flags break only if they must.
pub fn lines(line: &str, width: usize, measure: fn(&str) -> usize) -> Vec<String> {
    let line = line.split_ascii_whitespace().collect::<Vec<_>>().join(" ");
    let options = Options::new(width)
        .word_separator(WordSeparator::AsciiSpace)
        .word_splitter(WordSplitter::NoHyphenation);
    let wrap = |columns| textwrap::wrap(&line, options.clone().width(columns));
    let fitting = (2..=width).rev().map(wrap).find(|all| all.iter().all(|it| measure(it) <= width));
    fitting.unwrap_or_else(|| wrap(1)).into_iter().map(String::from).collect()
}

#[test]
fn lines_break_between_words_and_fit() {
    assert_eq!(hanging("? ", "Use a --dry-run?", 14), "? Use a\n  --dry-run?");
    assert_eq!(hanging("", "通知の数を表示\n\x1b[2Jok", 8), "通知の数\nを表示\nok");
    assert_eq!(lines("été été", 7, str::len), ["été", "été"]);
}
