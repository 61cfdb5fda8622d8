//! Turns the pitfalls of a script into problems.

use crate::brief::fence::{CodeBlock, FenceKind};
use crate::brief::problem::Problem;
use crate::shell::{Pitfall, check_pitfalls, typing_pitfalls};

pub(super) fn problems(code: &CodeBlock) -> Vec<Problem> {
    let is_check = code.kind == FenceKind::Check;
    let pitfalls = if is_check { check_pitfalls(code.body) } else { typing_pitfalls(code.body) };
    let problem = |(line, pitfall): (usize, Pitfall)| {
        let ((message, fix), line) = (pitfall.explanation(), code.line + 1 + line);
        let problem = if is_check && pitfall.refuses() { Problem::error } else { Problem::warning };
        problem(line, message, fix)
    };
    pitfalls.into_iter().map(problem).collect()
}
