//! Finds shell that does not do what it seems to, and that cannot be made to.

use std::collections::BTreeSet;

use tree_sitter::Node;

use super::here_documents::HereDocumentEnd;
use super::meaning::{LostFailure, Meaning};
use super::script::{Script, walk};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pitfall {
    LastLineCannotFail,
    FailureOnlyPrinted,
    FailuresTurnedOff,
    HereDocumentNeverEnds,
    SpaceAfterBackslash,
    Prompt,
    TypographicCharacter,
    NotUnderstood,
}

impl Pitfall {
    /// Whether it can let a check pass that should fail.
    pub fn refuses(self) -> bool {
        self <= Self::HereDocumentNeverEnds
    }

    /// What is wrong, as a clause about the script, and how to rewrite it.
    pub fn explanation(self) -> (&'static str, &'static str) {
        match self {
            Self::LastLineCannotFail => (
                "its last line cannot fail",
                "remove the `||` and what follows it, or end the failing branch with `exit 1`, as in `test -f a || { echo 'no a'; exit 1; }`",
            ),
            Self::FailureOnlyPrinted => (
                "it prints a failure and goes on",
                "follow the message with `exit 1`, as in `{ echo 'FAIL: why'; exit 1; }`",
            ),
            Self::FailuresTurnedOff => (
                "after its `set +e`, commands fail unnoticed",
                "remove `set +e`, and write `|| true` after each command that may fail",
            ),
            Self::HereDocumentNeverEnds => (
                "its here-document does not end, so what follows never runs",
                "end it with a line that holds only the word after `<<`, with no space before or after",
            ),
            Self::SpaceAfterBackslash => {
                ("with a space after it, `\\` does not continue the line", "remove the space")
            }
            Self::Prompt => ("the line starts with a prompt", "remove the `$ `"),
            Self::TypographicCharacter => (
                "the shell takes a non-breaking space or a curly quote for part of a word",
                "retype the line's spaces and quotes",
            ),
            Self::NotUnderstood => (
                "this statement could not be parsed, so from here on only `bash -e` notices a failure",
                "correct its syntax or write it more simply, or move it to a script in the assets",
            ),
        }
    }
}

/// Why this script is no sound check, as a clause.
pub fn reason_to_refuse(script: &str) -> Option<String> {
    let (_, pitfall) = check_pitfalls(script).into_iter().find(|(_, it)| it.refuses())?;
    Some(pitfall.explanation().0.to_owned())
}

/// The pitfalls of a script whose exit code is a verdict, by line from 0.
pub fn check_pitfalls(source: &str) -> BTreeSet<(usize, Pitfall)> {
    let script = Script::parse_code(source);
    let pitfall = |lost| match lost {
        LostFailure::OnLastLine => Pitfall::LastLineCannotFail,
        LostFailure::OnlyPrinted => Pitfall::FailureOnlyPrinted,
        LostFailure::AfterSetPlusE => Pitfall::FailuresTurnedOff,
    };
    let lost = Meaning::of(&script).lost.into_iter().map(|(at, lost)| (at, pitfall(lost)));
    let misread = script.misread_from.map(|at| (at, Pitfall::NotUnderstood));
    lost.chain(misread).map(|(at, it)| (script.line(at), it)).chain(mistyped(&script)).collect()
}

/// The pitfalls of any script, by line from 0.
pub fn typing_pitfalls(source: &str) -> BTreeSet<(usize, Pitfall)> {
    mistyped(&Script::parse_code(source))
}

fn mistyped(script: &Script) -> BTreeSet<(usize, Pitfall)> {
    let mut found = BTreeSet::new();
    for document in &script.here_documents {
        let at = match &document.end {
            HereDocumentEnd::Exact => continue,
            HereDocumentEnd::Spaced(line) => line.start,
            HereDocumentEnd::Missing => document.opening.start,
        };
        found.insert((script.line(at), Pitfall::HereDocumentNeverEnds));
    }
    let lines = script.source.trim_end().lines().enumerate();
    for ((line, text), code) in lines.zip(without_quoted_text(script).lines()) {
        let pitfalls = [
            (
                text.trim_end().ends_with('\\') && !text.ends_with('\\'),
                Pitfall::SpaceAfterBackslash,
            ),
            (code.trim_start().starts_with("$ "), Pitfall::Prompt),
            (
                code.contains(['\u{a0}', '\u{202f}', '“', '”', '‘', '’']),
                Pitfall::TypographicCharacter,
            ),
        ];
        found.extend(pitfalls.into_iter().filter_map(|(holds, it)| holds.then_some((line, it))));
    }
    found
}

/// The source with `_` for each character of its quotes, comments and here-documents.
fn without_quoted_text(script: &Script) -> String {
    let is_text = |node: Node| matches!(node.kind(), "string" | "raw_string" | "ansi_c_string");
    let source = script.source.as_bytes();
    let mut code: Vec<u8> =
        source.iter().map(|it| if it.is_ascii_whitespace() { *it } else { b'_' }).collect();
    for word in
        walk(script.root(), |it| !is_text(it)).filter(|it| it.child_count() == 0 && !is_text(*it))
    {
        code[word.byte_range()].copy_from_slice(&source[word.byte_range()]);
    }
    String::from_utf8_lossy(&code).into_owned()
}
