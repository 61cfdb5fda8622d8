//! Breaking text between words.

use console::measure_text_width;

use crate::text;

/// Printable text that starts with `prefix`, and goes on under its own first letter.
pub fn hanging(prefix: &str, words: &str, width: usize) -> String {
    let indent = measure_text_width(prefix);
    let printable = text::printable(words);
    let wrap = |line| lines(line, width.saturating_sub(indent), measure_text_width);
    let all: Vec<_> = printable.lines().flat_map(wrap).collect();
    format!("{prefix}{}", all.join(&format!("\n{}", " ".repeat(indent))))
}

/// One line as lines of at most `width`. A longer word is cut.
pub fn lines(line: &str, width: usize, measure: fn(&str) -> usize) -> Vec<String> {
    let (mut lines, mut current, mut used) = (Vec::new(), String::new(), 0);
    for word in words(line) {
        if used > 0 && used + 1 + measure(&word) > width {
            lines.push(std::mem::take(&mut current));
            used = 0;
        }
        for letter in (used > 0).then_some(' ').into_iter().chain(word.chars()) {
            let size = measure(letter.encode_utf8(&mut [0; 4]));
            if used > 0 && used + size > width {
                lines.push(std::mem::take(&mut current));
                used = 0;
            }
            current.push(letter);
            used += size;
        }
    }
    lines.push(current);
    lines
}

/// French sets some marks off with a space, and no line may start with one, or end with `«`.
fn words(line: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    for word in line.split_ascii_whitespace() {
        let clings = word.chars().all(|it| "?!:;».,".contains(it));
        match words.last_mut().filter(|last| clings || last.ends_with('«')) {
            Some(last) => last.extend([" ", word]),
            None => words.push(word.to_owned()),
        }
    }
    words
}

#[test]
fn lines_break_between_words_and_fit() {
    assert_eq!(hanging("? ", "Où va le « é » final ?", 12), "? Où va le\n  « é »\n  final ?");
    assert_eq!(hanging("", "通知の数を表示\n\x1b[2Jok", 8), "通知の数\nを表示\nok");
    assert_eq!(lines("été été", 7, str::len), ["été", "été"]);
}
