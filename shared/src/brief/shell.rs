//! Turns the pitfalls of a script into warnings.

use super::Problem;
use crate::shell::{Pitfall, Script, ignored_failures, misleading_failures};

/// The script without the blank lines around it.
pub(super) fn trimmed(script: &str) -> String {
    let lines: Vec<_> =
        script.trim_end().lines().skip_while(|line| line.trim().is_empty()).collect();
    lines.join("\n")
}

pub(super) fn is_empty(script: &str) -> bool {
    script.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with('#'))
}

pub(super) fn cannot_fail(script: &str, first_line: usize) -> Vec<Problem> {
    let pitfalls = ignored_failures(&Script::parse(script)).into_iter();
    pitfalls.map(|(line, pitfall)| warning(first_line + line, pitfall)).collect()
}

pub(super) fn hazards(script: &str, first_line: usize) -> Vec<Problem> {
    let pitfalls = misleading_failures(&Script::parse(script)).into_iter();
    pitfalls.map(|(line, pitfall)| warning(first_line + line, pitfall)).collect()
}

fn warning(line: usize, pitfall: Pitfall) -> Problem {
    let (message, fix) = match pitfall {
        Pitfall::SpaceAfterBackslash => {
            ("with a space after it, `\\` does not continue the line", "remove the space")
        }
        Pitfall::SpaceAtHereDocumentEnd => (
            "with a space on it, this line does not end the here-document, so what follows never runs",
            "remove the space",
        ),
        Pitfall::QuietGrepInPipe => (
            "`| grep -q` stops reading at the first match, so under pipefail it can fail at random",
            "write `| grep PATTERN >/dev/null`",
        ),
        Pitfall::Prompt => ("the line starts with a prompt", "remove the `$ `"),
        Pitfall::TypographicCharacter => (
            "the shell takes a non-breaking space or a curly quote for part of a word",
            "retype the line's spaces and quotes",
        ),
        Pitfall::Negation => (
            "`! command` cannot fail the check unless it is the last line",
            "write `if command; then exit 1; fi`",
        ),
        Pitfall::AndList => (
            "in `a && b`, a failing `a` cannot fail the check unless it is the last line",
            "put each command on its own line",
        ),
        Pitfall::LastCommandCannotFail => (
            "the last command cannot fail",
            "remove the `||` and what follows it, so that a failure fails the check",
        ),
    };
    Problem::warning(line, message, fix)
}
