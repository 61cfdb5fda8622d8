//! The rules for a definition's heading, options and check.

use strum::EnumMessage;

use super::shell;
use crate::brief::definition::{DefinitionSource, rule};
use crate::brief::fence::{CodeBlock, FenceKind, rule_lines};
use crate::brief::model::{Check, Kind};
use crate::brief::options::{DefinitionOptions, GivenOption, OptionLine, OptionName};
use crate::brief::outline::{Outline, SectionName};
use crate::brief::problem::{Problem, quote};
use crate::brief::screenshot;
use crate::brief::typed::{has_no_command, inside_project, letters};

pub(super) fn problems(outline: &Outline) -> Vec<Problem> {
    if outline.definitions.is_empty() {
        let fix = "add a heading `### D1: What must be true`, then a code block marked `sh check`; \
                   if this is a spec, `deliverable --from FILE` writes a brief from it";
        return vec![Problem::error(0, "the brief has no definition of done", fix)];
    }
    let mut all = Vec::new();
    for (index, (source, _)) in outline.definitions.iter().enumerate() {
        let (id, line, mut problems) = (&source.label.id, source.line, Vec::new());
        if source.label.title.is_empty() {
            let fix = format!("write `### {id}: What must be true`");
            problems.push(Problem::error(line, "the heading has no title", fix));
        }
        let options = &source.options;
        problems.extend(options.given.iter().filter_map(|given| unread_option(given, options)));
        for block in &source.prose {
            let entry = block.text().and_then(OptionLine::read);
            problems.extend(entry.and_then(|it| Some(it.misspelling(block.line, it.misspelt()?))));
            if block.heading().is_some_and(|(_, text)| letters(text) == "rubric") {
                let fix = "write it as a list item, `- Rubric: …`, and indent its further lines";
                problems.push(Problem::error(
                    block.line,
                    "a rubric is an option, not a heading",
                    fix,
                ));
            }
        }
        problems.extend(check_problems(source));
        if source.check().is_some_and(|it| it.is_screenshot())
            && outline.section(SectionName::Serve).is_none()
        {
            let fix = "add a `## Serve` section, whose command serves the page on `$PORT`";
            problems.push(Problem::error(line, "a screenshot needs a server", fix));
        }
        if let Some((first, _)) =
            outline.definitions[..index].iter().find(|it| it.0.label.id == *id)
        {
            let message = format!("the id is already used on line {}", first.line);
            problems.push(Problem::error(
                line,
                message,
                "give this definition a number of its own",
            ));
        }
        all.extend(problems.into_iter().map(|problem| problem.in_definition(id)));
    }
    all
}

fn unread_option(given: &GivenOption, options: &DefinitionOptions) -> Option<Problem> {
    let GivenOption { name, ref value, line, is_read } = *given;
    let (first, takes) = (options.line(name).filter(|_| !is_read)?, name.get_message()?);
    let fix = format!("give {takes}; if this is prose, reword it");
    Some(if name == OptionName::Folder {
        let message = "`Folder` is for the whole brief, not for one definition";
        Problem::error(line, message, "move it under the title, or start this check with `cd`")
    } else if first != line {
        let message = format!("`{name}` is already given on line {first}");
        Problem::error(line, message, "keep one of the two")
    } else if value.is_empty() {
        Problem::error(line, format!("`{name}` has no value"), fix)
    } else {
        Problem::error(line, format!("`{name}` cannot be {}", quote(value)), fix)
    })
}

fn check_problems(source: &DefinitionSource) -> Vec<Problem> {
    let Some((code, extras)) = source.checks.split_first() else {
        let fix = match source.prose.iter().any(|block| block.is_fence()) {
            true => "write `sh check` after the opening fence of the block that is the check",
            false => {
                "add a code block marked `sh check`, `sh capture`, `screenshot`, `steps` or `document PATH`"
            }
        };
        return vec![Problem::error(source.line, "the definition has no check", fix)];
    };
    let mut problems = Vec::new();
    for extra in extras {
        let message = format!("a second check; the first is on line {}", code.line);
        let fix = "join the two, or give this one its own definition, with a new id";
        problems.push(Problem::error(extra.line, message, fix));
    }
    let Some(check) = source.check() else {
        let message = format!("{} is not a kind of check", quote(code.info));
        let fix =
            "mark the block `sh check`, `sh capture`, `screenshot`, `steps` or `document PATH`";
        problems.push(Problem::error(code.line, message, fix));
        return problems;
    };
    if let FenceKind::Document(path) = &code.kind {
        problems.extend(document_problems(path, code));
    }
    if code.kind == FenceKind::Screenshot {
        problems.extend(screenshot::read(code).1);
    } else if code.body.trim().is_empty()
        || (code.kind != FenceKind::Steps && has_no_command(code.body))
    {
        let fix = "write in the block what shows that the statement is true";
        problems.push(Problem::error(code.line, "the check is empty", fix));
    }
    if check.script().is_some() {
        problems.extend(shell::problems(code));
    }
    problems.extend(ignored_options(&check, &source.options));
    problems
}

/// The options that this kind of check would ignore.
fn ignored_options(check: &Check, options: &DefinitionOptions) -> Vec<Problem> {
    let mut problems = Vec::new();
    let mut refuse = |name: OptionName, why: &str, fix: &str| {
        let problem = |line| Problem::error(line, format!("`{name}` {why}"), fix);
        problems.extend(options.line(name).map(problem));
    };
    let to_capture = "remove it, or mark the block `sh capture`";
    let is_pixels = matches!(check, Check::Pixels { .. });
    if check.kind() == Kind::Hard {
        let fix = if is_pixels { "remove it, or remove `Tolerance`" } else { to_capture };
        for name in [OptionName::Bar, OptionName::Rubric] {
            refuse(name, "is for a judge, and no judge scores this check", fix);
        }
    }
    if matches!(check, Check::Shell { .. } | Check::Document { .. }) {
        for name in [OptionName::Target, OptionName::Reference] {
            refuse(name, "needs a capture to be compared with", to_capture);
        }
    } else if options.target.is_some() {
        let fix = "keep `Target` to look like the file, or `Reference` to be as good as it";
        refuse(OptionName::Reference, "cannot be used with `Target`", fix);
    }
    if !is_pixels {
        let why = "needs a `Target` and a block marked `sh capture` or `screenshot`";
        refuse(OptionName::Tolerance, why, "add what is missing, or remove it");
    }
    problems
}

fn document_problems(path: &str, code: &CodeBlock) -> Vec<Problem> {
    let mut problems = Vec::new();
    if inside_project(path).is_none_or(|path| path.is_empty()) {
        let message = match path {
            "" => "the block names no document".to_owned(),
            _ => format!("{} is not a file inside the project", quote(path)),
        };
        let fix = "give a relative path without `..`, as in `document docs/plan.md`";
        problems.push(Problem::error(code.line, message, fix));
    }
    for (line, text) in rule_lines(code).filter(|(_, text)| rule(text).is_none()) {
        let fix = "write `section: ## Heading`, `contains: TEXT`, `any: A | B`, `never: TEXT` \
                   or `dates-from: PATH`";
        problems.push(Problem::error(line, format!("{} is not a rule", quote(text)), fix));
    }
    problems
}
