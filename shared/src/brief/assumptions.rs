//! Reads `## Assumptions`. It is prose to the rest of the parser, so stored briefs read as before.

use super::blocks::MarkdownBlock;
use super::outline::{ContextBlock, Outline, body_length};
use super::problem::{Problem, quote};
use super::typed::{indent, is_rule, is_typo, letters, list_item, says_none};

/// Each item or paragraph, on one line.
pub(super) fn read(outline: &Outline) -> Vec<String> {
    let (mut items, mut is_open) = (Vec::<String>::new(), false);
    for block in outline.context.iter().filter_map(body).flatten() {
        let Some(text) =
            block.text().filter(|it| !it.trim().is_empty() && !is_rule(it) && !says_none(it))
        else {
            is_open = false;
            continue;
        };
        let item = list_item(text);
        match items.last_mut().filter(|_| is_open && (item.is_none() || indent(&block.raw) > 1)) {
            Some(last) => last.extend([" ", text.trim()]),
            None => items.push(item.unwrap_or(text).trim().to_owned()),
        }
        is_open = true;
    }
    items
}

/// A misspelt heading would keep its assumptions from the user.
pub(super) fn problems(outline: &Outline) -> Vec<Problem> {
    let problem = |part: &ContextBlock| {
        let (_, text) = part
            .block
            .heading()
            .filter(|(_, text)| !is_heading(text) && is_typo(&letters(text), "assumptions"))?;
        let message = format!("{} is read as prose, not as `Assumptions`", quote(text));
        Some(Problem::error(
            part.block.line,
            message,
            "write `## Assumptions`, or give the section a different name",
        ))
    };
    outline.context.iter().filter_map(problem).collect()
}

fn is_heading(text: &str) -> bool {
    matches!(
        letters(text.split(" (").next().unwrap_or(text)).as_str(),
        "assumptions" | "assumption"
    )
}

fn body<'a>(part: &ContextBlock<'a>) -> Option<&'a [MarkdownBlock]> {
    let (level, _) = part.block.heading().filter(|(_, text)| is_heading(text))?;
    Some(&part.rest[..body_length(level, part.rest, |block| !block.is_blank())])
}
