//! Cuts a brief into fenced blocks and lines of prose, without comments and front matter.
//!
//! Fences are found here and not by the Markdown parser, which silently closes an open one
//! and takes an indented one for plain code.

use std::sync::LazyLock;

use regex::Regex;

use super::label::definition_heading;
use super::problem::Problem;
use super::typed::{dedent, indent, is_rule, list_item, outdent, plain};
use crate::text::pattern;

/// Each unclosed fence costs a pass over the rest of the file.
const MAX_UNCLOSED: usize = 20;

#[derive(Debug)]
pub(super) struct MarkdownBlock {
    pub line: usize,
    /// The Markdown as typed.
    pub raw: String,
    pub kind: BlockKind,
}

#[derive(Debug)]
pub(super) enum BlockKind {
    /// One line, with plain spaces.
    Text(String),
    Heading {
        level: usize,
        text: String,
    },
    /// The body starts on the line after the block's.
    Fence {
        info: String,
        body: String,
    },
}

impl MarkdownBlock {
    pub fn is_blank(&self) -> bool {
        self.text().is_some_and(|text| text.trim().is_empty())
    }

    /// The line, if this is prose.
    pub fn text(&self) -> Option<&str> {
        if let BlockKind::Text(text) = &self.kind { Some(text) } else { None }
    }

    /// The level and the text, if this is a heading.
    pub fn heading(&self) -> Option<(usize, &str)> {
        let BlockKind::Heading { level, text } = &self.kind else { return None };
        Some((*level, text))
    }

    pub fn is_fence(&self) -> bool {
        matches!(self.kind, BlockKind::Fence { .. })
    }
}

/// The blocks as Markdown again, without the gaps that taking others out has left.
pub(super) fn markdown<'a>(blocks: impl IntoIterator<Item = &'a MarkdownBlock>) -> String {
    let mut lines: Vec<&str> = Vec::new();
    for block in blocks {
        if !block.is_blank() {
            lines.push(block.raw.trim_end());
        } else if lines.last().is_some_and(|last| !last.is_empty()) {
            lines.push("");
        }
    }
    while lines.pop_if(|last| last.is_empty() || is_rule(last)).is_some() {}
    dedent(&lines.join("\n"))
}

/// The blocks, and the problems of fences and comments that are not closed or hide a definition.
pub(super) fn split(text: &str) -> (Vec<MarkdownBlock>, Vec<Problem>) {
    let mut problems = Vec::new();
    let text = dedent(text);
    let mut lines: Vec<&str> = text.lines().collect();
    blank_wrapper(&mut lines);
    let mut at = front_matter_end(&lines);
    let (mut blocks, mut unclosed, mut comments) = (Vec::new(), 0, CommentStripper::default());
    while at < lines.len() {
        let line = at + 1;
        let Some(fence) = FenceLine::read(lines[at]) else {
            let (raw, next) = comments.strip(&lines, at, &mut problems);
            if raw == lines[at] || !raw.trim().is_empty() {
                blocks.push(MarkdownBlock { line, kind: BlockKind::Text(plain(&raw)), raw });
            }
            at = next;
            continue;
        };
        let rest = &lines[at + 1..];
        let (length, closing) = match fence.body_length(rest) {
            Ok(length) => (length, 1),
            Err(length) => {
                let fix = format!("end it with a line that holds only {}", fence.marks);
                problems.push(Problem::error(line, "this code block is never closed", fix));
                unclosed += 1;
                (if unclosed < MAX_UNCLOSED { length } else { rest.len() }, 0)
            }
        };
        let body: Vec<_> = rest[..length].iter().map(|line| outdent(line, fence.indent)).collect();
        let next = at + 1 + length + closing;
        let kind = BlockKind::Fence { info: fence.info, body: body.join("\n") };
        blocks.push(MarkdownBlock { line, raw: lines[at..next].join("\n"), kind });
        at = next;
    }
    (blocks, problems)
}

struct FenceLine {
    indent: usize,
    marks: String,
    info: String,
}

impl FenceLine {
    fn read(line: &str) -> Option<Self> {
        if !line.contains("```") && !line.contains("~~~") {
            return None;
        }
        let line = plain(line);
        let rest = list_item(&line).unwrap_or(line.trim_start());
        let mark = rest.chars().next().filter(|c| matches!(c, '`' | '~'))?;
        let info = rest.trim_start_matches(mark);
        let marks = &rest[..rest.len() - info.len()];
        let bullet = line.trim_start().strip_suffix(rest)?.chars().count();
        (marks.len() >= 3 && !info.contains(marks) && !info.contains("``")).then(|| Self {
            indent: indent(&line) + bullet,
            marks: marks.to_owned(),
            info: info.trim().to_owned(),
        })
    }

    /// The number of lines before the closing fence. If the file ends or another block opens
    /// first, the error is a guess at it, so that what follows is still read.
    fn body_length(&self, lines: &[&str]) -> Result<usize, usize> {
        let next = lines.iter().enumerate().find_map(|(at, line)| {
            let other = Self::read(line)?;
            let is_peer = other.marks.starts_with(&self.marks) && other.indent < self.indent + 4;
            is_peer.then_some((at, other.info.is_empty()))
        });
        let end = match next {
            Some((at, true)) => return Ok(at),
            Some((at, false)) => at,
            None => lines.len(),
        };
        let is_heading =
            |line: &&str| line.starts_with("## ") || definition_heading(line).is_some();
        Err(lines[..end].iter().position(is_heading).unwrap_or(end))
    }
}

/// Chat programs hand out a whole document inside a `markdown` fence.
fn blank_wrapper(lines: &mut [&str]) {
    let starts = |line: &&str| line.starts_with('#') || FenceLine::read(line).is_some();
    let Some(first) = lines.iter().position(starts) else { return };
    let Some(open) = FenceLine::read(lines[first]) else { return };
    let closes = |line: &&str| {
        FenceLine::read(line)
            .is_some_and(|close| close.info.is_empty() && close.marks == open.marks)
    };
    let Some(last) = lines.iter().rposition(closes).filter(|last| *last > first) else { return };
    let holds_brief = match open.info.to_lowercase().as_str() {
        "markdown" | "md" => !lines[last..].iter().any(|line| line.starts_with('#')),
        "" => lines[..first].iter().chain(&lines[last + 1..]).all(|line| line.trim().is_empty()),
        _ => false,
    };
    let inner = lines[first + 1..].iter().find(|line| !line.trim().is_empty());
    if holds_brief && inner.is_some_and(|line| FenceLine::read(line).is_none()) {
        (lines[first], lines[last]) = ("", "");
    }
}

/// The first line after YAML or TOML front matter, or 0.
fn front_matter_end(lines: &[&str]) -> usize {
    static KEY: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^(?:["']?[\w.-]+["']?\s*[:=]|\[)"#));
    let Some(first) = lines.iter().position(|line| !line.trim().is_empty()) else { return 0 };
    let (mark, rest) = (lines[first].trim(), &lines[first + 1..]);
    if !matches!(mark, "---" | "+++") {
        return 0;
    }
    let Some(length) = rest.iter().position(|line| [mark, "..."].contains(&line.trim_end())) else {
        return 0;
    };
    // The first `---` may be a mere rule, with the brief's own text below it.
    let matter = &rest[..length];
    let first_entry = matter.iter().find(|line| !line.trim().is_empty() && !line.starts_with('#'));
    let is_matter = first_entry.is_none_or(|line| KEY.is_match(line))
        && !matter.iter().any(|line| line.starts_with("```") || line.starts_with("~~~"))
        && !matter.iter().any(|line| line.starts_with("##") && definition_heading(line).is_some());
    if is_matter { first + length + 2 } else { 0 }
}

#[derive(Default)]
struct CommentStripper {
    /// The line that ends the comment last looked for; it saves a search for each `<!--`.
    close: usize,
    /// The same for the next blank line.
    blank: usize,
}

impl CommentStripper {
    /// The line at `at` without HTML comments, and the line to go on with.
    fn strip(
        &mut self,
        lines: &[&str],
        mut at: usize,
        problems: &mut Vec<Problem>,
    ) -> (String, usize) {
        static TOKEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"``.*?``|`[^`]*`|\\<|<!--"));
        let (mut kept, mut rest) = (String::new(), lines[at]);
        while let Some(open) = TOKEN.find_iter(rest).find(|token| token.as_str() == "<!--") {
            let (before, comment) = rest.split_at(open.start());
            kept.push_str(before);
            if let Some(close) = comment[2..].find("-->") {
                rest = &comment[close + 5..];
                continue;
            }
            let next = |known: usize, wanted: fn(&str) -> bool| {
                (known.max(at + 1)..lines.len())
                    .find(|at| wanted(lines[*at]))
                    .unwrap_or(lines.len())
            };
            self.close = next(self.close, |line| line.contains("-->"));
            self.blank = next(self.blank, |line| line.trim().is_empty());
            // As in Markdown, a comment that starts inside a paragraph must end in it.
            let starts_line = kept.trim().is_empty();
            if self.close == lines.len() || (!starts_line && self.close > self.blank) {
                if starts_line {
                    let message = "this comment is never closed";
                    problems.push(Problem::error(at + 1, message, "end it with `-->`"));
                }
                rest = comment;
                break;
            }
            for (index, line) in lines.iter().enumerate().take(self.close + 1).skip(at) {
                if let Some(id) = definition_heading(line.trim_start_matches("<!--")) {
                    let message = format!("{id} is inside a comment, so it is not checked");
                    let fix = "move it out of the comment, or delete it";
                    problems.push(Problem::warning(index + 1, message, fix));
                }
            }
            at = self.close;
            rest = lines[at].split_once("-->").map_or("", |(_, after)| after);
        }
        (kept + rest, at + 1)
    }
}
