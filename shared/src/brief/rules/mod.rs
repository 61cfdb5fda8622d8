//! The rules that refuse a new brief, or warn about it. They never apply to a stored brief.

mod definitions;
mod layout;
mod near_misses;
mod sections;
mod shell;

pub(super) use near_misses::near_misses;

use super::outline::Outline;
use super::problem::Problem;
use super::{assumptions, blocks, headings, links};
use crate::text;

pub(super) const MAX_BYTES: usize = 1 << 20;
const MAX_DEFINITIONS: usize = 200;

/// Every problem, in the order of their lines.
pub(super) fn problems(bytes: &[u8]) -> Vec<Problem> {
    let (blocks, mut problems) = match plain_text(bytes) {
        Ok(text) => blocks::split(&text),
        Err(problem) => return vec![problem],
    };
    let blocks = headings::mark(blocks);
    let outline = Outline::of(&blocks);
    if let Some((extra, _)) = outline.definitions.get(MAX_DEFINITIONS) {
        let message = format!("the brief has more than {MAX_DEFINITIONS} definitions");
        return vec![Problem::error(extra.line, message, "split it into several briefs")];
    }
    if outline.title.is_empty() {
        let fix = "start it with a line such as `# Add search`";
        problems.push(Problem::error(1, "the brief has no title", fix));
    }
    problems.extend(definitions::problems(&outline));
    problems.extend(sections::problems(&outline));
    problems.extend(assumptions::problems(&outline));
    problems.extend(links::problems(&outline));
    problems.extend(layout::problems(&outline, &blocks));
    problems.sort_by_key(|problem| problem.line);
    problems
}

pub(super) fn too_large() -> Problem {
    Problem::error(0, "the brief is larger than 1 MiB", "move long material into its assets folder")
}

fn plain_text(bytes: &[u8]) -> Result<String, Problem> {
    if bytes.len() > MAX_BYTES {
        return Err(too_large());
    }
    let fix = "save the brief as plain text, in UTF-8";
    let text = text::decode(bytes)
        .map_err(|line| Problem::error(line, "this line is neither UTF-8 nor UTF-16", fix))?;
    for (mark, name) in [('\0', "a NUL byte"), ('\x1b', "a terminal's colour or escape code")] {
        if let Some(index) = text.lines().position(|line| line.contains(mark)) {
            return Err(Problem::error(index + 1, format!("this line holds {name}"), fix));
        }
    }
    Ok(text)
}
