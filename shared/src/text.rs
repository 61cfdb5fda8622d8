//! Text from files, programs and models, made safe to cut, store and show.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;

/// Decodes UTF-8, or UTF-16 with a byte-order mark, and makes every line end in `\n`. The error is
/// the first line that cannot be read.
pub fn decode(bytes: &[u8]) -> Result<String, usize> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text.replace("\r\n", "\n").replace('\r', "\n")),
        (text, _, true) => Err(1 + text.lines().take_while(|it| !it.contains('\u{fffd}')).count()),
    }
}

/// Like [`decode`], with a mark in place of whatever cannot be read.
pub fn decode_lossy(bytes: &[u8]) -> String {
    decode(bytes).unwrap_or_else(|_| encoding_rs::UTF_8.decode(bytes).0.into_owned())
}

/// A regular expression that is written in the source, and so known to be valid.
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// Drops escape sequences and control characters, so that the text cannot drive a terminal.
pub fn printable(text: &str) -> String {
    static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"\x1b\[[0-9:;<=>?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(\x07|\x1b\\)|\x1b\([A-Z]")
    });
    let text = if text.contains('\x1b') { ESCAPES.replace_all(text, "") } else { text.into() };
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let keep = |c: &char| matches!(c, '\n' | '\t') || !(c.is_control() || reorders(*c));
    text.replace("\r\n", "\n").replace('\r', "\n").chars().filter(keep).collect()
}

/// The text on one printable line of at most `max` characters.
pub fn one_line(text: &str, max: usize) -> String {
    let line = printable(text).split_whitespace().collect::<Vec<_>>().join(" ");
    if line.chars().count() <= max {
        return line;
    }
    line.chars().take(max.saturating_sub(1)).chain(['…']).collect()
}

/// The start and the end of the text, in about `max` bytes, saying how much lay between.
pub fn clip(text: &str, max: usize) -> String {
    if text.len() <= max {
        return text.to_owned();
    }
    let head = text.floor_char_boundary(max / 3);
    let tail = text.ceil_char_boundary(text.len() - (max - max / 3));
    format!("{}\n[… {} bytes cut …]\n{}", &text[..head], tail - head, &text[tail..])
}

/// The text in a Markdown code block that nothing inside it can close.
pub fn fenced(info: &str, text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(3.max(longest_run + 1));
    format!("{fence}{info}\n{}\n{fence}\n", text.trim_end_matches('\n'))
}

/// One printable line that Markdown shows as it is, also inside a table.
pub fn markdown_line(text: &str) -> String {
    let mut escaped = String::new();
    for c in one_line(text, usize::MAX).chars() {
        if "\\`*_[]<>|~&#$@".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

/// A word that a shell reads back as it is.
pub fn shell_word(word: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "_-./:=@+,".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// A short name for some bytes that is the same in every release (64-bit FNV-1a).
pub fn digest(bytes: &[u8]) -> String {
    let mix = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
    format!("{:016x}", bytes.iter().fold(0xcbf2_9ce4_8422_2325, mix))
}

/// The candidate that `typed` is most likely a misspelling of.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let distance = |word: &str| strsim::damerau_levenshtein(&typed, &word.to_lowercase());
    let best = candidates.into_iter().min_by_key(|word| distance(word))?;
    (distance(best) <= (best.len() / 3).clamp(1, 3)).then_some(best)
}

/// Reads `4h`, `30m`, `1.5h`, `1h 30m` or `90 seconds`, up to a year. Only zero needs no unit.
pub fn parse_duration(text: &str) -> Option<Duration> {
    let text = text.trim().to_lowercase();
    if text == "0" {
        return Some(Duration::ZERO);
    }
    let (mut rest, mut seconds) = (text.as_str(), 0.0);
    loop {
        let (number, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.')?);
        let after = after.trim_start();
        let (unit, after) =
            after.split_at(after.find(|c: char| !c.is_alphabetic()).unwrap_or(after.len()));
        let scale = match unit {
            "ms" => 0.001,
            "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
            "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
            "h" | "hr" | "hrs" | "hour" | "hours" => 3600.0,
            "d" | "day" | "days" => 86_400.0,
            _ => return None,
        };
        seconds += number.parse::<f64>().ok()? * scale;
        rest = after.trim_start();
        if rest.is_empty() {
            return (seconds <= 366.0 * 86_400.0).then(|| Duration::from_secs_f64(seconds));
        }
    }
}

/// `45s`, `3m05`, `1h12`.
pub fn duration(duration: Duration) -> String {
    match duration.as_secs() {
        0 if !duration.is_zero() => format!("{:.1}s", duration.as_secs_f64()),
        s @ ..60 => format!("{s}s"),
        s @ ..3600 if s % 60 == 0 => format!("{}m", s / 60),
        s @ ..3600 => format!("{}m{:02}", s / 60, s % 60),
        s if s % 3600 < 60 => format!("{}h", s / 3600),
        s => format!("{}h{:02}", s / 3600, s % 3600 / 60),
    }
}

/// `$6.40`, `$0.0012`.
pub fn dollars(amount: f64) -> String {
    if amount > 0.0 && amount < 0.01 { format!("${amount:.4}") } else { format!("${amount:.2}") }
}

/// `1 round`, `2 rounds`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `a, b and 3 more`.
pub fn list(items: &[impl std::borrow::Borrow<str>], max: usize) -> String {
    let shown = items[..items.len().min(max)].join(", ");
    if items.len() > max { format!("{shown} and {} more", items.len() - max) } else { shown }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_reads_the_same() {
        let units = || "\u{feff}# é\r\nb".encode_utf16();
        let little: Vec<u8> = units().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = units().flat_map(u16::to_be_bytes).collect();
        for bytes in [little, big, "\u{feff}# é\rb".into()] {
            assert_eq!(decode(&bytes).as_deref(), Ok("# é\nb"));
        }
        assert_eq!(decode(b"a\nb\n\xE9"), Err(3));
    }

    #[test]
    fn text_is_cut_at_any_offset() {
        let text = "é漢🎉".repeat(6);
        for max in 0..text.len() {
            assert!(clip(&text, max).contains("bytes cut"));
            assert!(one_line(&text, max).chars().count() <= max.max(1));
        }
    }

    #[test]
    fn text_stays_text() {
        assert_eq!(printable("\x1b[31mred\x1b[0m\0\x1b]0;title\x07\x1bc\r\n"), "redc\n");
        assert_eq!(printable("a\r\r\nb\rc\n\r\n\n\r"), "a\n\nb\nc\n\n\n\n");
        assert_eq!(fenced("", "```\n"), "````\n```\n````\n");
        assert_eq!(markdown_line("<b>|\n[x]"), r"\<b\>\| \[x\]");
        assert_eq!(shell_word("it's $x"), r"'it'\''s $x'");
    }

    #[test]
    fn durations() {
        for (text, seconds) in
            [("4h", 14_400), ("1.5h", 5400), ("1h 30m", 5400), ("90 Seconds", 90)]
        {
            assert_eq!(parse_duration(text), Some(Duration::from_secs(seconds)), "{text}");
        }
        for text in ["", "5", "-1h", "h", "1h30", "1e9d", "999d", "1..2s"] {
            assert_eq!(parse_duration(text), None, "{text}");
        }
        assert_eq!(duration(Duration::from_secs(4320)), "1h12");
    }
}
