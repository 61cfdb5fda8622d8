//! Reads `- Keeps: STAMP`. A line with no stamp, such as `Keeps: the old API`, is prose.

use std::sync::LazyLock;

use regex::Regex;

use super::blocks::MarkdownBlock;
use super::outline::Outline;
use super::problem::{Problem, quote};
use super::typed::{is_typo, letters, list_item};
use crate::ids::Stamp;
use crate::text::pattern;

pub(super) fn read(outline: &Outline) -> Vec<Stamp> {
    let preamble = outline.context.iter().take_while(|part| part.in_preamble);
    let lines =
        preamble.filter_map(|part| part.block.text()).filter(|text| is_keeps(&first_word(text)));
    lines.flat_map(stamps).collect()
}

pub(super) fn problems(outline: &Outline) -> Vec<Problem> {
    static NUMBER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"[0-9]{5}|(?i:[:=]\W*(?:stamp|last|latest)?\W*$)"));
    let context = outline.context.iter().map(|part| (part.block, part.in_preamble));
    let in_definitions =
        outline.definitions.iter().flat_map(|(it, _)| &it.prose).map(|block| (*block, false));
    let problem = |(block, in_preamble): (&MarkdownBlock, bool)| {
        let (text, word) = block.text().map(|text| (text, first_word(text)))?;
        let (message, fix) = match (is_keeps(&word), stamps(text).is_empty()) {
            (true, false) if !in_preamble => {
                ("`Keeps` has no effect here".into(), "move it under the title")
            }
            (true, true) if in_preamble && word == "keeps" && NUMBER.is_match(text) => (
                "`Keeps` names no run".into(),
                "give a run's stamp, as `implement-loop history` lists them",
            ),
            (false, false) if is_typo(&word, "keeps") => {
                (format!("{} is not an option", quote(&word)), "write `- Keeps: STAMP`")
            }
            _ => return None,
        };
        Some(Problem::error(block.line, message, fix))
    };
    context.chain(in_definitions).filter_map(problem).collect()
}

fn first_word(line: &str) -> String {
    letters(
        list_item(line)
            .unwrap_or(line)
            .trim()
            .split([' ', ':', '：', '='])
            .next()
            .unwrap_or_default(),
    )
}

fn is_keeps(word: &str) -> bool {
    matches!(word, "keeps" | "keep")
}

fn stamps(text: &str) -> Vec<Stamp> {
    static STAMP: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b[0-9]{8}-[0-9]{6}(?:-[0-9]+)?\b"));
    STAMP.find_iter(text).map(|it| Stamp::new(it.as_str())).collect()
}
