//! Finds where a here-document ends, by bash's rules. The grammar misreads many of them.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;

/// How far a command may go on, by `\` or in quotes, before its here-document starts.
const MAX_COMMAND_LINES: usize = 50;

pub(super) struct HereDocument {
    /// `<<END`.
    pub opening: Range<usize>,
    pub delimiter: String,
    /// With its last line.
    pub body: Range<usize>,
    pub end: HereDocumentEnd,
}

#[derive(PartialEq)]
pub(super) enum HereDocumentEnd {
    Exact,
    /// This line was meant to end it, but has spaces around the delimiter.
    Spaced(Range<usize>),
    Missing,
}

impl HereDocument {
    /// Reads the one whose `<<` is at `start`.
    pub fn read(source: &str, start: usize) -> Option<Self> {
        static OPENING: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"^<<(-?)[ \t]*((?:'[^'\n]*'|"[^"\n]*"|[^\s;&|<>()'"`])+)"#));
        let parts = OPENING.captures(source.get(start..)?)?;
        let (opening, delimiter) =
            (start..start + parts[0].len(), parts[2].replace(['\'', '"', '\\'], ""));
        let line_ends = source[opening.end..].match_indices('\n').map(|(at, _)| opening.end + at);
        let is_whole = |end: &usize| shlex::split(&source[opening.end..*end]).is_some();
        let command_end =
            line_ends.clone().take(MAX_COMMAND_LINES).find(is_whole).or(line_ends.clone().next());
        let body_start = command_end.map_or(source.len(), |end| end + 1);
        let lines = source[body_start..].split('\n').scan(body_start, |next, line| {
            let start = std::mem::replace(next, *next + line.len() + 1);
            let text = if parts[1].is_empty() { line } else { line.trim_start_matches('\t') };
            // In `$( )`, the closing bracket may follow the delimiter.
            let text = text
                .split_once(')')
                .filter(|it| it.0 == delimiter)
                .map_or((text, 0), |it| (it.0, it.1.len() + 1));
            Some((start..start + line.len() - text.1, text.0))
        });
        let last = (lines.clone().find(|(_, text)| text.trim_end() == delimiter))
            .or_else(|| lines.clone().find(|(_, text)| text.trim() == delimiter));
        let (body_end, end) = match last {
            Some((line, text)) if text == delimiter => (line.end, HereDocumentEnd::Exact),
            Some((line, _)) => (line.end, HereDocumentEnd::Spaced(line)),
            None => (source.len(), HereDocumentEnd::Missing),
        };
        Some(Self { opening, delimiter, body: body_start..body_end, end })
    }
}
