//! Finds what was meant as a definition, a check, an option or a section, but is not read as one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use crate::brief::blocks::{BlockKind, MarkdownBlock};
use crate::brief::fence::{CodeBlock, FenceKind};
use crate::brief::headings::BOLD;
use crate::brief::label::{definition_heading, definition_line};
use crate::brief::options::{OptionLine, OptionName};
use crate::brief::outline::{ContextBlock, Outline, SECTIONS, SectionName, section};
use crate::brief::problem::{Problem, quote};
use crate::brief::typed::{is_rule, is_typo, letters, list_item};
use crate::ids::DefinitionId;
use crate::text::pattern;

pub(super) fn problems(outline: &Outline, blocks: &[MarkdownBlock]) -> Vec<Problem> {
    let nested = outline.definitions.iter().filter_map(|(_, next)| nested_section((*next)?));
    let (mut problems, mut sections) = (Vec::from_iter(nested), BTreeMap::new());
    for part in &outline.context {
        let line = part.block.line;
        match &part.block.kind {
            BlockKind::Heading { text, .. } if let Some(name) = section(text) => {
                let first = *sections.entry(name).or_insert(line);
                let message = format!("there is already a `{name}` section on line {first}");
                problems
                    .extend((first != line).then(|| Problem::error(line, message, "join the two")));
            }
            BlockKind::Heading { level, text } => {
                problems.extend(stray_heading(part, *level, text))
            }
            BlockKind::Fence { info, .. } if FenceKind::of(info).is_check() => {
                let message = format!("this {} block is in no definition", quote(info));
                let fix = "put it under a heading such as `### D1: What must be true`";
                problems.push(Problem::error(line, message, fix));
            }
            BlockKind::Fence { .. } => {}
            BlockKind::Text(text) => {
                problems.extend(stray_option(part, text).into_iter().chain(stray_item(part, text)))
            }
        }
    }
    let ids = outline.definitions.iter().map(|(source, _)| &source.label.id).collect();
    problems.extend(blocks.iter().flat_map(|block| lost_definitions(block, &ids)));
    let mut context: Vec<_> = outline.context.iter().map(|part| part.block).collect();
    context.retain(|block| !block.is_blank() && !is_rule(&block.raw));
    problems.extend(context.array_windows().filter_map(|pair| lost_section(pair, &sections)));
    problems
}

/// `#### Setup` inside a definition would otherwise become the whole brief's.
fn nested_section(block: &MarkdownBlock) -> Option<Problem> {
    let (_, text) = block.heading()?;
    section(text).filter(|name| *name != SectionName::Definitions)?;
    let message = format!("{} is for the whole brief, not for one definition", quote(text));
    Some(Problem::error(
        block.line,
        message,
        "move it above the definitions, or rename the heading",
    ))
}

/// A heading that lacks a definition's id, or that misspells a section's name.
fn stray_heading(part: &ContextBlock, level: usize, text: &str) -> Option<Problem> {
    let (body, after) =
        part.rest.split_at(part.rest.iter().take_while(|it| it.heading().is_none()).count());
    let groups_definitions = !body.iter().any(MarkdownBlock::is_fence)
        && after.first().and_then(MarkdownBlock::heading).is_some_and(|(next, _)| next > level);
    if part.under_definitions && level < BOLD && !groups_definitions {
        let message = format!("{} is under the definitions of done but has no id", quote(text));
        let fix =
            "start it with an id of its own, as in `### D7: …`, or move it out of that section";
        return Some(Problem::error(part.block.line, message, fix));
    }
    let typed = letters(text);
    let (_, meant) = SECTIONS.iter().find(|(name, _)| is_typo(&typed, name))?;
    let has_content = match meant {
        SectionName::Definitions => false,
        SectionName::Protected => body.iter().any(|block| !block.is_blank()),
        _ => body.iter().any(|block| CodeBlock::of_commands(block).is_some()),
    };
    let message = format!("{} is read as prose, not as `{meant}`", quote(text));
    let fix = format!("write `## {meant}`, or give the section a different name");
    let is_a_word = matches!(typed.as_str(), "server" | "projected");
    let problem = if is_a_word { Problem::warning } else { Problem::error };
    has_content.then(|| problem(part.block.line, message, fix))
}

/// An option in a place where it has no effect, or a misspelt `Folder`.
fn stray_option(part: &ContextBlock, text: &str) -> Option<Problem> {
    let (entry, line) = (OptionLine::read(text)?, part.block.line);
    let Some(name) = entry.option() else {
        let meant = entry.misspelt().filter(|it| part.in_preamble && *it == OptionName::Folder)?;
        return Some(entry.misspelling(line, meant));
    };
    // Elsewhere, `- Timeout: 30s` is likely about the product.
    let is_meant = part.in_preamble || part.under_definitions;
    let place = match name {
        OptionName::Folder if part.in_preamble => return None,
        OptionName::Target | OptionName::Reference => return None,
        OptionName::Timeout | OptionName::Tolerance | OptionName::Bar if !is_meant => return None,
        OptionName::Folder => "the title",
        _ => "each definition it is for",
    };
    let problem = if is_meant { Problem::error } else { Problem::warning };
    let fix = format!("move it under {place}, or reword the line");
    name.fits(entry.value).then(|| problem(line, format!("`{name}` has no effect here"), fix))
}

/// A list item under `Definitions of done` that is neither a definition nor an option.
fn stray_item(part: &ContextBlock, text: &str) -> Option<Problem> {
    let is_stray = part.under_definitions
        && list_item(text).is_some()
        && definition_line(text).is_none()
        && !OptionLine::read(text).is_some_and(|entry| entry.is_option());
    let message = "this item is in no definition, so nothing would check it";
    let fix = "give it a heading and a check, or move it out of this section";
    is_stray.then(|| Problem::error(part.block.line, message, fix))
}

/// A line such as `Setup:` above commands, which would never run.
fn lost_section(
    [block, next]: &[&MarkdownBlock; 2],
    sections: &BTreeMap<SectionName, usize>,
) -> Option<Problem> {
    let text = block.text()?;
    let name = section(text).filter(|name| !sections.contains_key(name))?;
    let has_content = match name {
        SectionName::Definitions => false,
        SectionName::Protected => list_item(&next.raw).is_some() && list_item(text).is_none(),
        _ => CodeBlock::of_commands(next).is_some(),
    };
    let message = format!("{} is not a heading, so it has no effect", quote(text));
    let fix = format!("write `## {name}`, or reword it");
    has_content.then(|| Problem::error(block.line, message, fix))
}

/// What looks like a definition or a check, but was not read as one.
fn lost_definitions(block: &MarkdownBlock, ids: &BTreeSet<&DefinitionId>) -> Vec<Problem> {
    static BROKEN_FENCE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)^[>\s]*(?:[`~'´]{3,}|``)\s*(?:(?:ba)?sh\s+)(?:check|capture)(?:\s|$)")
    });
    let is_lost = |id: &DefinitionId| !ids.contains(id);
    match &block.kind {
        BlockKind::Text(text) if BROKEN_FENCE.is_match(text) => {
            let fix = "open the block with three backticks and its kind, on a line of their own";
            vec![Problem::error(block.line, "this line does not open a code block", fix)]
        }
        BlockKind::Text(text) if let Some(id) = definition_line(text).filter(is_lost) => {
            let message = format!("{id} is not a heading, so it would not be checked");
            let fix = format!("write `### {id}: …` and give it a check, or reword the line");
            vec![Problem::error(block.line, message, fix)]
        }
        BlockKind::Fence { info, body } if !matches!(info.as_str(), "markdown" | "md") => {
            let problem = |(line, text)| {
                let id = definition_heading(text).filter(is_lost)?;
                let message = format!("{id} is inside a code block, so it is not checked");
                let fix = format!("if it is a definition, close the block of line {}", block.line);
                Some(Problem::warning(line, message, fix))
            };
            (block.line + 1..).zip(body.lines()).filter_map(problem).collect()
        }
        _ => Vec::new(),
    }
}
