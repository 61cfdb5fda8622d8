//! Finds the headings among the lines of prose.

use pulldown_cmark::{Event, Parser, Tag};

use super::blocks::{BlockKind, MarkdownBlock};
use super::label::{DefinitionLabel, without_bold};
use super::options::OptionLine;
use super::typed::{indent, list_item};

/// The level of a line in bold, below that of any real heading.
pub(super) const BOLD: usize = 7;

/// Turns the lines that are headings into [`BlockKind::Heading`].
pub(super) fn mark(mut blocks: Vec<MarkdownBlock>) -> Vec<MarkdownBlock> {
    let mut underlines = Vec::new();
    for (index, level, length) in markdown_headings(&blocks) {
        let BlockKind::Text(line) = &blocks[index].kind else { continue };
        let text = match length {
            1 if line.trim_start().starts_with('#') => without_hashes(line),
            2 if is_underlined_heading(line, level) => without_bold(line),
            _ => continue,
        };
        blocks[index].kind = BlockKind::Heading { level, text: text.to_owned() };
        if length == 2 {
            blocks[index].raw = format!("{}\n{}", blocks[index].raw, blocks[index + 1].raw);
            underlines.push(blocks[index + 1].line);
        }
    }
    blocks.retain(|block| underlines.binary_search(&block.line).is_err());
    for block in &mut blocks {
        if let BlockKind::Text(line) = &block.kind
            && let Some((level, text)) = loose_heading(line)
        {
            block.kind = BlockKind::Heading { level, text: text.to_owned() };
        }
    }
    blocks
}

/// The first block, the level and the number of lines of each heading that Markdown knows.
fn markdown_headings(blocks: &[MarkdownBlock]) -> Vec<(usize, usize, usize)> {
    let (mut prose, mut starts) = (String::new(), Vec::new());
    for block in blocks {
        starts.push(prose.len());
        // HTML and fences would hide the headings below them.
        if let BlockKind::Text(line) = &block.kind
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
        line.trim_end().ends_with('.') || OptionLine::read(line).is_some_and(|e| e.is_option());
    list_item(line).is_none() && (level == 1 || !is_prose || DefinitionLabel::read(line).is_some())
}

/// What is a heading to people only: `###D1`, an indented `### D1`, or a line in bold.
fn loose_heading(line: &str) -> Option<(usize, &str)> {
    let text = line.trim();
    let hashes = text.len() - text.trim_start_matches('#').len();
    if hashes > 0 {
        let is_heading = DefinitionLabel::read(without_hashes(text)).is_some()
            || (indent(line) == 0 && text[hashes..].starts_with(char::is_uppercase));
        return is_heading.then(|| (hashes.min(BOLD - 1), without_hashes(text)));
    }
    if !(text.starts_with("**") || text.starts_with("__")) {
        return None;
    }
    let whole = text.trim_end_matches([':', ' ']);
    let inner = without_bold(whole);
    match DefinitionLabel::read(inner) {
        Some(label) if label.punctuated || inner != whole => Some((BOLD, without_bold(text))),
        _ if inner == whole || OptionLine::read(text).is_some_and(|entry| entry.is_option()) => {
            None
        }
        _ => Some((BOLD, inner)),
    }
}

fn without_hashes(line: &str) -> &str {
    let text = line.trim().trim_start_matches('#');
    let open = text.trim_end_matches('#');
    without_bold(if open.ends_with([' ', '\t']) { open } else { text })
}
