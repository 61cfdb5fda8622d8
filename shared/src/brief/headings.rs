//! Finds the headings among the lines of prose, and reads a definition's id from one.

use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag};
use regex::Regex;

use super::blocks::{Block, Shape};
use super::options::Entry;
use super::typed::{indent, list_item, plain};
use crate::text::pattern;

/// The level of a line in bold, below that of any real heading.
pub(super) const BOLD: usize = 7;

/// `D1: The title`, however it was typed.
pub(super) struct Label {
    pub id: String,
    pub title: String,
    /// False for `D3 charts`, which may be ordinary words.
    pub punctuated: bool,
}

impl Label {
    pub fn read(text: &str) -> Option<Self> {
        static LABEL: LazyLock<Regex> = LazyLock::new(|| {
            pattern(concat!(
                r"^(?:\[[ xX]\]\s*)?[*_`\[(]*[dD][ -]?([0-9]{1,9})[*_`\]]*",
                r"(?:(\s*[:：—–]|\s*(?:\\?[.)]|-{1,2})(?:\*\*|__|\s|$))|\s|$)(?:\*\*\s|__\s)?(.*)$",
            ))
        });
        let parts = LABEL.captures(text.trim())?;
        let number: u32 = parts[1].parse().ok()?;
        let title = without_bold(&parts[3]).split_whitespace().collect::<Vec<_>>().join(" ");
        Some(Self { id: format!("D{number}"), title, punctuated: parts.get(2).is_some() })
    }
}

/// The id, if the line is unmistakably a definition's heading.
pub(super) fn definition_heading(line: &str) -> Option<String> {
    let text = line.trim_start().strip_prefix("##")?.trim_start_matches('#');
    Label::read(&plain(text)).filter(|label| label.punctuated).map(|label| label.id)
}

/// The id, if a line of prose starts as a definition does, or has one's heading stuck to its end.
pub(super) fn definition_line(line: &str) -> Option<String> {
    let stuck = line.rfind("# ").filter(|at| line[..*at].matches('`').count().is_multiple_of(2));
    if let Some(id) = stuck.and_then(|at| definition_heading(&format!("#{}", &line[at..]))) {
        return Some(id);
    }
    let line = line.trim_start_matches(['>', ' ', '\t']);
    let line = list_item(line).unwrap_or(line).trim_start_matches('#');
    Label::read(line).filter(|label| label.punctuated).map(|label| label.id)
}

/// Turns the lines that are headings into [`Shape::Heading`].
pub(super) fn mark(mut blocks: Vec<Block>) -> Vec<Block> {
    let mut underlines = Vec::new();
    for (index, level, length) in markdown_headings(&blocks) {
        let Shape::Text(line) = &blocks[index].shape else { continue };
        let text = match length {
            1 if line.trim_start().starts_with('#') => without_hashes(line),
            2 if is_underlined_heading(line, level) => without_bold(line),
            _ => continue,
        };
        blocks[index].shape = Shape::Heading { level, text: text.to_owned() };
        if length == 2 {
            blocks[index].raw = format!("{}\n{}", blocks[index].raw, blocks[index + 1].raw);
            underlines.push(blocks[index + 1].line);
        }
    }
    blocks.retain(|block| underlines.binary_search(&block.line).is_err());
    for block in &mut blocks {
        if let Shape::Text(line) = &block.shape
            && let Some((level, text)) = loose_heading(line)
        {
            block.shape = Shape::Heading { level, text: text.to_owned() };
        }
    }
    blocks
}

/// The first block, the level and the number of lines of each heading that Markdown knows.
fn markdown_headings(blocks: &[Block]) -> Vec<(usize, usize, usize)> {
    let (mut prose, mut starts) = (String::new(), Vec::new());
    for block in blocks {
        starts.push(prose.len());
        // HTML and fences would hide the headings below them.
        if let Shape::Text(line) = &block.shape
            && !line.trim_start().starts_with('<')
        {
            prose.push_str(&line.replace(['`', '~', '<'], "x"));
        }
        prose.push('\n');
    }
    let index = |offset| starts.partition_point(|start| *start <= offset) - 1;
    let heading = |(event, range): (Event, std::ops::Range<usize>)| {
        let Event::Start(Tag::Heading { level, .. }) = event else { return None };
        let first = index(range.start);
        Some((first, level as usize, index(range.end - 1) + 1 - first))
    };
    Parser::new(&prose).into_offset_iter().filter_map(heading).collect()
}

/// People also type `---` as a rule, straight under a sentence or an option.
fn is_underlined_heading(line: &str, level: usize) -> bool {
    let is_prose =
        line.trim_end().ends_with('.') || Entry::read(line).is_some_and(|e| e.is_option());
    list_item(line).is_none() && (level == 1 || !is_prose || Label::read(line).is_some())
}

/// What is a heading to people only: `###D1`, an indented `### D1`, or a line in bold.
fn loose_heading(line: &str) -> Option<(usize, &str)> {
    let text = line.trim();
    let hashes = text.len() - text.trim_start_matches('#').len();
    if hashes > 0 {
        let is_heading = Label::read(without_hashes(text)).is_some()
            || (indent(line) == 0 && text[hashes..].starts_with(char::is_uppercase));
        return is_heading.then(|| (hashes.min(BOLD - 1), without_hashes(text)));
    }
    if !(text.starts_with("**") || text.starts_with("__")) {
        return None;
    }
    let whole = text.trim_end_matches([':', ' ']);
    let inner = without_bold(whole);
    match Label::read(inner) {
        Some(label) if label.punctuated || inner != whole => Some((BOLD, without_bold(text))),
        _ if inner == whole || Entry::read(text).is_some_and(|entry| entry.is_option()) => None,
        _ => Some((BOLD, inner)),
    }
}

fn without_hashes(line: &str) -> &str {
    let text = line.trim().trim_start_matches('#');
    let open = text.trim_end_matches('#');
    without_bold(if open.ends_with([' ', '\t']) { open } else { text })
}

fn without_bold(text: &str) -> &str {
    let text = text.trim();
    let inner = |mark| text.strip_prefix(mark)?.strip_suffix(mark).filter(|t| !t.contains(mark));
    inner("**").or_else(|| inner("__")).map_or(text, str::trim)
}
