//! Tells from the words after an opening fence what a code block is for.

use super::blocks::{BlockKind, MarkdownBlock};
use super::typed::{self, is_typo};

#[derive(Debug, PartialEq)]
pub(super) enum FenceKind {
    Check,
    Capture,
    Steps,
    Screenshot,
    Document(String),
    /// Meant as one of those, but mistyped.
    Mistyped,
    Shell,
    Example,
}

impl FenceKind {
    pub fn of(info: &str) -> Self {
        let (first, rest) = info.split_once([' ', '\t', ':']).unwrap_or((info, ""));
        let first = first.to_lowercase();
        if first == "document" {
            return Self::Document(typed::path(rest));
        }
        let lower = info.to_lowercase();
        let all: Vec<_> =
            lower.split(|c| " \t,:-_{}()".contains(c)).filter(|word| !word.is_empty()).collect();
        let is_shell = |word: &&str| matches!(*word, "sh" | "bash" | "shell");
        let words: Vec<_> = all.iter().copied().filter(|word| !is_shell(word)).collect();
        let near = |word: &&str| {
            ["check", "capture", "steps"].iter().any(|kind| word == kind || is_typo(word, kind))
        };
        match words[..] {
            ["check"] => Self::Check,
            ["capture"] => Self::Capture,
            ["steps"] if all.len() == 1 => Self::Steps,
            ["screenshot"] | ["screen", "shot"] => Self::Screenshot,
            [] if !all.is_empty() => Self::Shell,
            _ if lower.contains('=') && !lower.contains(" check ") => Self::Example,
            _ if words.iter().any(near) || is_typo(&first, "document") => Self::Mistyped,
            _ => Self::Example,
        }
    }

    pub fn is_check(&self) -> bool {
        !matches!(self, Self::Shell | Self::Example)
    }
}

/// A code block. Its body starts on the line after `line`.
pub(super) struct CodeBlock<'a> {
    pub line: usize,
    pub kind: FenceKind,
    pub info: &'a str,
    pub body: &'a str,
}

impl<'a> CodeBlock<'a> {
    pub fn of(block: &'a MarkdownBlock) -> Option<Self> {
        let BlockKind::Fence { info, body } = &block.kind else { return None };
        Some(Self { line: block.line, kind: FenceKind::of(info), info, body })
    }

    /// The block, if it can hold the commands of a section such as `Setup`.
    pub fn of_commands(block: &'a MarkdownBlock) -> Option<Self> {
        let code = Self::of(block).filter(|code| !code.kind.is_check())?;
        let language = code.info.split_whitespace().next().unwrap_or("sh");
        (FenceKind::of(language) == FenceKind::Shell).then_some(code)
    }
}

/// The lines of a `document` or `screenshot` block that are neither blank nor comments, with their numbers.
pub(super) fn rule_lines<'a>(code: &CodeBlock<'a>) -> impl Iterator<Item = (usize, &'a str)> {
    let lines = (code.line + 1..).zip(code.body.lines().map(str::trim));
    lines.filter(|(_, text)| !text.is_empty() && !text.starts_with('#'))
}
