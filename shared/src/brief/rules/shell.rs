//! Turns the pitfalls of a script into warnings.

use crate::brief::fence::{CodeBlock, FenceKind};
use crate::brief::problem::Problem;
use crate::shell::{Pitfall, Script, ignored_failures, misleading_failures};

pub(super) fn problems(code: &CodeBlock) -> Vec<Problem> {
    let script = Script::parse(code.body);
    let mut pitfalls = misleading_failures(&script);
    if code.kind == FenceKind::Check {
        pitfalls.extend(ignored_failures(&script));
    }
    pitfalls.into_iter().map(|(line, pitfall)| warning(code.line + 1 + line, pitfall)).collect()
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
