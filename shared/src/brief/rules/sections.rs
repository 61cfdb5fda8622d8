//! The rules for `Folder`, `Setup`, `Serve`, `Teardown` and `Protected`.

use super::shell;
use crate::brief::blocks::MarkdownBlock;
use crate::brief::fence::CodeBlock;
use crate::brief::outline::{Outline, SectionName};
use crate::brief::problem::{Problem, quote};
use crate::brief::protected;
use crate::brief::typed::{self, inside_project, is_rule, says_none};

/// Within these limits, the patterns always compile as a set.
const MAX_PATTERNS: usize = 500;
const MAX_LENGTH: usize = 300;

pub(super) fn problems(outline: &Outline) -> Vec<Problem> {
    let mut problems = folder_problems(outline);
    for name in [SectionName::Setup, SectionName::Teardown, SectionName::Serve] {
        let Some((line, body)) = outline.section(name) else { continue };
        let scripts: Vec<_> = body.iter().filter_map(CodeBlock::of_commands).collect();
        problems.extend(scripts.iter().flat_map(shell::problems));
        if scripts.is_empty() && !body.iter().any(|block| says_none(&block.raw)) {
            let message = format!("`{name}` has no `sh` block, so nothing would run");
            let fix =
                "put its commands in a code block marked `sh`, or remove or rename the section";
            let is_empty = body.iter().all(|block| block.is_blank() || is_rule(&block.raw));
            let problem = if is_empty { Problem::warning } else { Problem::error };
            problems.push(problem(line, message, fix));
        }
    }
    if let Some((line, body)) = outline.section(SectionName::Protected) {
        problems.extend(protected_problems(line, body));
    }
    problems
}

fn folder_problems(outline: &Outline) -> Vec<Problem> {
    let fix = "give one path from the repository's root, without `..`, as in `- Folder: apps/web`";
    let mut is_set = false;
    let problem = |(line, value): (usize, &str)| {
        let message = match inside_project(&typed::path(value)) {
            _ if is_set => "`Folder` is given twice".to_owned(),
            _ if value.is_empty() => "`Folder` has no value".to_owned(),
            None => format!("{} is not inside the project", quote(value)),
            Some(folder) => {
                is_set = !folder.is_empty();
                return None;
            }
        };
        Some(Problem::error(line, message, fix))
    };
    outline.folders().filter_map(problem).collect()
}

fn protected_problems(line: usize, blocks: &[MarkdownBlock]) -> Vec<Problem> {
    let patterns = protected::patterns(blocks);
    if patterns.len() > MAX_PATTERNS {
        let message = format!("`Protected` lists more than {MAX_PATTERNS} patterns");
        return vec![Problem::error(line, message, "name folders instead of their files")];
    }
    if patterns.is_empty() && !blocks.iter().any(|block| says_none(&block.raw)) {
        let fix = "list paths, such as `- tests/**`, or remove the section";
        return vec![Problem::warning(line, "`Protected` lists no path", fix)];
    }
    let problem = |(line, pattern): (usize, String)| {
        if let Some(fault) = fault(&pattern) {
            let message = format!("{} is not a valid pattern: {fault}", quote(&pattern));
            return Some(Problem::error(
                line,
                message,
                "write a path or a glob, such as `tests/**`",
            ));
        }
        let is_quoted = blocks.iter().any(|block| block.line == line && block.raw.contains('`'));
        let message = format!("{} is read as one path, spaces and all", quote(&pattern));
        (pattern.contains(' ') && !is_quoted)
            .then(|| Problem::warning(line, message, "put each path in backticks"))
    };
    patterns.into_iter().filter_map(problem).collect()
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
        protected::globs(pattern).err().map(|error| error.kind().to_string())
    }
}
