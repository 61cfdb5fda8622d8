//! The `Protected` section, and the files that its patterns cover.

use globset::{Glob, GlobBuilder, GlobSet};

use super::Problem;
use super::blocks::{Block, Shape};
use super::problem::quote;
use super::typed::{is_rule, list_item, says_none, unwrapped};

/// Within these limits, the patterns always compile as a set.
const MAX_PATTERNS: usize = 500;
const MAX_LENGTH: usize = 300;

/// Matches paths as `.gitignore` does: a folder covers its files, and a pattern with no `/` but a
/// closing one matches at any depth. Patterns that `parse` would refuse match nothing.
pub fn protected_set(patterns: &[String]) -> GlobSet {
    let globs = patterns.iter().filter_map(|pattern| globs(pattern).ok()).flatten();
    GlobSet::new(globs).unwrap_or_else(|_| GlobSet::empty())
}

fn globs(pattern: &str) -> Result<Vec<Glob>, globset::Error> {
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

pub(super) fn read(line: usize, blocks: &[Block], problems: &mut Vec<Problem>) -> Vec<String> {
    let mut typed = Vec::new();
    for block in blocks {
        match &block.shape {
            Shape::Text(text) => typed.extend(on_line(text).into_iter().map(|p| (block.line, p))),
            Shape::Fence { body, .. } => {
                let lines = (block.line + 1..).zip(body.lines().map(|text| text.trim().to_owned()));
                typed.extend(lines.filter(|(_, text)| !text.is_empty() && !text.starts_with('#')));
            }
            Shape::Heading { .. } => {}
        }
    }
    if typed.len() > MAX_PATTERNS {
        let message = format!("`Protected` lists more than {MAX_PATTERNS} patterns");
        problems.push(Problem::error(line, message, "name folders instead of their files"));
        return Vec::new();
    }
    if typed.is_empty() && !blocks.iter().any(|block| says_none(&block.raw)) {
        let fix = "list paths, such as `- tests/**`, or remove the section";
        problems.push(Problem::warning(line, "`Protected` lists no path", fix));
    }
    let mut patterns = Vec::new();
    for (line, pattern) in typed {
        if let Some(fault) = fault(&pattern) {
            let message = format!("{} is not a valid pattern: {fault}", quote(&pattern));
            problems.push(Problem::error(
                line,
                message,
                "write a path or a glob, such as `tests/**`",
            ));
            continue;
        }
        if pattern.contains(' ') && !blocks.iter().any(|b| b.line == line && b.raw.contains('`')) {
            let message = format!("{} is read as one path, spaces and all", quote(&pattern));
            problems.push(Problem::warning(line, message, "put each path in backticks"));
        }
        patterns.push(pattern);
    }
    patterns
}

fn fault(pattern: &str) -> Option<String> {
    if pattern.len() > MAX_LENGTH {
        Some(format!("it is over {MAX_LENGTH} bytes long"))
    } else if pattern.starts_with('!') {
        Some("there are no exceptions with `!`".to_owned())
    } else if pattern.split('/').any(|part| part == "..") {
        Some("it holds `..`".to_owned())
    } else if pattern.matches('{').count() > 20 {
        Some("it holds too many `{`".to_owned())
    } else {
        globs(pattern).err().map(|error| error.kind().to_string())
    }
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
