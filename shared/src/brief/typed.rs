//! Small readers for text as people type it.

use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag};
use regex::Regex;

use crate::text::pattern;

/// The text with plain spaces for exotic ones, and without invisible characters.
pub(super) fn plain(text: &str) -> String {
    let visible = |c: &char| !matches!(c, '\u{200b}' | '\u{2060}' | '\u{feff}' | '\u{ad}');
    let space = |c: char| if c.is_whitespace() && !c.is_ascii() { ' ' } else { c };
    text.chars().filter(visible).map(space).collect()
}

/// A name without case, spaces, digits or punctuation: `Set-up:` is `setup`.
pub(super) fn letters(name: &str) -> String {
    name.chars().filter(|c| c.is_alphabetic()).flat_map(char::to_lowercase).collect()
}

/// Whether `typed` is `word` with a typing mistake. Both come from [`letters`].
pub(super) fn is_typo(typed: &str, word: &str) -> bool {
    let allowed = if word.len() >= 8 { 2 } else { 1 };
    typed.len().abs_diff(word.len()) <= 2 * allowed
        && typed.chars().next() == word.chars().next()
        && (1..=allowed).contains(&strsim::damerau_levenshtein(typed, word))
}

fn width(space: char) -> usize {
    if space == '\t' { 4 } else { 1 }
}

pub(super) fn indent(line: &str) -> usize {
    line.chars().take_while(|c| c.is_whitespace()).map(width).sum()
}

/// The line without up to `columns` of its indentation.
pub(super) fn outdent(line: &str, columns: usize) -> &str {
    let mut removed = 0;
    line.trim_start_matches(|c: char| {
        removed += width(c);
        c.is_whitespace() && removed <= columns
    })
}

/// The text without the indentation that all of its lines share.
pub(super) fn dedent(text: &str) -> String {
    let shared = text.lines().filter(|line| !line.trim().is_empty()).map(indent).min().unwrap_or(0);
    text.lines().map(|line| outdent(line, shared)).collect::<Vec<_>>().join("\n")
}

/// What follows the marker, if the line is a list item.
pub(super) fn list_item(line: &str) -> Option<&str> {
    static MARKER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^\s*(?:[-*+•◦–—]|[0-9]{1,3}[.)])\s+(?:\[[ xX]\]\s+)?"));
    MARKER.find(line).map(|marker| &line[marker.end()..])
}

/// A value without the backticks, quotes or bold marks around it.
pub(super) fn unwrapped(value: &str) -> &str {
    let pairs = [("**", "**"), ("`", "`"), ("\"", "\""), ("'", "'"), ("“", "”"), ("«", "»")];
    pairs.into_iter().fold(value.trim(), |value, (open, close)| {
        let inner = value.strip_prefix(open).and_then(|rest| rest.strip_suffix(close));
        inner.filter(|inner| !inner.contains(close)).map_or(value, str::trim)
    })
}

/// A path, which may be typed as a link or an image so that it shows on GitHub.
pub(super) fn path(value: &str) -> String {
    let value = unwrapped(value);
    let is_link = (value.starts_with('[') || value.starts_with("![")) && value.ends_with(')');
    let destination = |event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
            Some(dest_url.replace("%20", " "))
        }
        _ => None,
    };
    let linked = is_link.then(|| Parser::new(value).find_map(destination)).flatten();
    linked.unwrap_or_else(|| value.replace("\\_", "_"))
}

/// The paths of a value such as `a.sh, ./b.sh.`, without a remark that follows them.
pub(super) fn paths(value: &str) -> Vec<String> {
    let list = value.split(" (").next().unwrap_or(value).trim_end_matches(['.', ';']);
    let paths = list.split(", ").flat_map(|it| it.split(" and "));
    paths.filter_map(|it| inside_project(&path(it))).filter(|it| !it.is_empty()).collect()
}

/// The path with `/` and without `.` parts, unless it could lead out of the project.
pub(super) fn inside_project(path: &str) -> Option<String> {
    let path = path.replace('\\', "/");
    let has_drive = matches!(path.as_bytes(), [b'a'..=b'z' | b'A'..=b'Z', b':', ..]);
    let parts: Vec<_> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    let escapes =
        path.starts_with('/') || has_drive || parts.first() == Some(&"~") || parts.contains(&"..");
    (!escapes).then(|| parts.join("/"))
}

/// Whether the line only says that a section is empty.
pub(super) fn says_none(line: &str) -> bool {
    let line = list_item(line).unwrap_or(line);
    !line.contains('*') && matches!(letters(line).as_str(), "none" | "nothing" | "na")
}

/// A line such as `---`.
pub(super) fn is_rule(line: &str) -> bool {
    let line = line.trim();
    line.len() >= 3
        && ['-', '*', '_'].iter().any(|mark| line.chars().all(|c| c == *mark || c == ' '))
}

/// The script without the blank lines around it.
pub(super) fn trimmed(script: &str) -> String {
    let lines: Vec<_> =
        script.trim_end().lines().skip_while(|line| line.trim().is_empty()).collect();
    lines.join("\n")
}

pub(super) fn has_no_command(script: &str) -> bool {
    script.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with('#'))
}
