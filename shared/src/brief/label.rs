//! Reads a definition's id and title from a line.

use std::sync::LazyLock;

use regex::Regex;

use super::typed::{list_item, plain};
use crate::ids::DefinitionId;
use crate::text::pattern;

/// `D1: The title`, however it was typed.
pub(super) struct DefinitionLabel {
    pub id: DefinitionId,
    pub title: String,
    /// False for `D3 charts`, which may be ordinary words.
    pub punctuated: bool,
}

impl DefinitionLabel {
    pub fn read(text: &str) -> Option<Self> {
        static LABEL: LazyLock<Regex> = LazyLock::new(|| {
            pattern(concat!(
                r"^(?:\[[ xX]\]\s*)?[*_`\[(]*[dD][ -]?([0-9]{1,9})[*_`\]]*",
                r"(?:(\s*[:：—–]|\s*(?:\\?[.)]|-{1,2})(?:\*\*|__|\s|$))|\s|$)(?:\*\*\s|__\s)?(.*)$",
            ))
        });
        let parts = LABEL.captures(text.trim())?;
        let id = DefinitionId::new(format!("D{}", parts[1].parse::<u32>().ok()?));
        let title = without_bold(&parts[3]).split_whitespace().collect::<Vec<_>>().join(" ");
        Some(Self { id, title, punctuated: parts.get(2).is_some() })
    }
}

/// The id, if the line is unmistakably a definition's heading.
pub(super) fn definition_heading(line: &str) -> Option<DefinitionId> {
    let text = line.trim_start().strip_prefix("##")?.trim_start_matches('#');
    DefinitionLabel::read(&plain(text)).filter(|label| label.punctuated).map(|label| label.id)
}

/// The id, if a line of prose starts as a definition does, or has one's heading stuck to its end.
pub(super) fn definition_line(line: &str) -> Option<DefinitionId> {
    let stuck = line.rfind("# ").filter(|at| line[..*at].matches('`').count().is_multiple_of(2));
    if let Some(id) = stuck.and_then(|at| definition_heading(&format!("#{}", &line[at..]))) {
        return Some(id);
    }
    let line = line.trim_start_matches(['>', ' ', '\t']);
    let line = list_item(line).unwrap_or(line).trim_start_matches('#');
    DefinitionLabel::read(line).filter(|label| label.punctuated).map(|label| label.id)
}

pub(super) fn without_bold(text: &str) -> &str {
    let text = text.trim();
    let inner = |mark| text.strip_prefix(mark)?.strip_suffix(mark).filter(|t| !t.contains(mark));
    inner("**").or_else(|| inner("__")).map_or(text, str::trim)
}
