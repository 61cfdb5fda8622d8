//! The `Protected` section, and the files that its patterns cover.

use globset::{Glob, GlobBuilder, GlobSet};

use super::blocks::{BlockKind, MarkdownBlock};
use super::typed::{is_rule, list_item, says_none, unwrapped};

/// Matches paths as `.gitignore` does: a folder covers its files, and a pattern with no `/` but a
/// closing one matches at any depth. An invalid pattern matches nothing.
pub fn protected_set(patterns: &[String]) -> GlobSet {
    let globs = patterns.iter().filter_map(|pattern| globs(pattern).ok()).flatten();
    GlobSet::new(globs).unwrap_or_else(|_| GlobSet::empty())
}

pub(super) fn globs(pattern: &str) -> Result<Vec<Glob>, globset::Error> {
    let pattern = pattern.trim_end_matches('/');
    let depth = if pattern.contains('/') { "" } else { "**/" };
    let path = pattern.trim_start_matches("./").trim_start_matches('/');
    let mut paths = vec![if matches!(path, "" | ".") { "*" } else { path }.to_owned()];
    if path.contains(['[', '{']) {
        // Web frameworks name folders `[id]`.
        paths.push(path.replace('[', r"\[").replace('{', r"\{").replace('}', r"\}"));
    }
    let forms =
        paths.iter().flat_map(|path| [format!("{depth}{path}"), format!("{depth}{path}/**")]);
    forms.map(|form| GlobBuilder::new(&form).literal_separator(true).build()).collect()
}

/// The patterns in the section's blocks, each with its line.
pub(super) fn patterns(blocks: &[MarkdownBlock]) -> Vec<(usize, String)> {
    let mut typed = Vec::new();
    for block in blocks {
        match &block.kind {
            BlockKind::Text(text) => {
                typed.extend(on_line(text).into_iter().map(|p| (block.line, p)))
            }
            BlockKind::Fence { body, .. } => {
                let lines = (block.line + 1..).zip(body.lines().map(|text| text.trim().to_owned()));
                typed.extend(lines.filter(|(_, text)| !text.is_empty() && !text.starts_with('#')));
            }
            BlockKind::Heading { .. } => {}
        }
    }
    typed
}

/// The patterns on a line, without the remark that may follow them.
fn on_line(line: &str) -> Vec<String> {
    let item = list_item(line);
    let text = item.unwrap_or(line).trim();
    let is_sentence = text.contains(' ') || text.ends_with([':', '.']);
    if says_none(text) || is_rule(line) || (item.is_none() && is_sentence && !text.starts_with('`'))
    {
        return Vec::new();
    }
    let remark =
        [" (", " #", " - ", " – ", " — ", ": "].iter().filter_map(|mark| text.find(mark)).min();
    let paths = &text[..remark.unwrap_or(text.len())];
    let patterns: Vec<String> = if text.contains('`') {
        let whole_spans = paths.contains('`') && paths.matches('`').count().is_multiple_of(2);
        let spans = if whole_spans { paths } else { text };
        spans.split('`').skip(1).step_by(2).map(str::to_owned).collect()
    } else {
        // Formatters escape what Markdown would take for emphasis.
        let paths = paths.replace(r"\*", "*").replace(r"\_", "_");
        let bare = |path: &str| if path.contains('*') { path } else { unwrapped(path) }.to_owned();
        paths.split(", ").map(bare).collect()
    };
    patterns.iter().map(|p| p.trim().to_owned()).filter(|pattern| !pattern.is_empty()).collect()
}
