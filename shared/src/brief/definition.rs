//! Reads one definition: its statement, its options and its check.

use std::time::Duration;

use super::blocks::{Block, Shape, markdown};
use super::headings::Label;
use super::options::{Entry, Name, Options};
use super::problem::quote;
use super::typed::{self, dedent, indent, inside_project, is_rule, is_slip, letters, list_item};
use super::{Capture, Check, Definition, Kind, Problem, Standard, shell};
use crate::document::Rule;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const DEFAULT_BAR: f64 = 8.0;
const DEFAULT_PATIENCE: u32 = 3;

/// What the words after an opening fence make of a block.
#[derive(Debug, PartialEq)]
pub(super) enum Role {
    Check,
    Capture,
    Steps,
    Document(String),
    /// Meant as one of those, but mistyped.
    Mistyped,
    Shell,
    Example,
}

impl Role {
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
            ["check", "capture", "steps"].iter().any(|role| word == role || is_slip(word, role))
        };
        match words[..] {
            ["check"] => Self::Check,
            ["capture"] => Self::Capture,
            ["steps"] if all.len() == 1 => Self::Steps,
            [] if !all.is_empty() => Self::Shell,
            _ if lower.contains('=') && !lower.contains(" check ") => Self::Example,
            _ if words.iter().any(near) || is_slip(&first, "document") => Self::Mistyped,
            _ => Self::Example,
        }
    }

    pub fn is_check(&self) -> bool {
        !matches!(self, Self::Shell | Self::Example)
    }
}

struct Fenced<'a> {
    line: usize,
    role: Role,
    info: &'a str,
    body: &'a str,
}

/// Gives nothing if the definition has no usable check; `problems` then holds an error.
pub(super) fn read(
    label: &Label,
    line: usize,
    blocks: &[Block],
    problems: &mut Vec<Problem>,
) -> Option<Definition> {
    let first_problem = problems.len();
    if label.title.is_empty() {
        let fix = format!("write `### {}: What must be true`", label.id);
        problems.push(Problem::error(line, "the heading has no title", fix));
    }
    let (options, mut prose) = take_options(blocks, problems);
    let check = find_check(line, &prose, problems).and_then(|fenced| {
        prose.retain(|block| block.line != fenced.line);
        read_check(&fenced, &options, problems)
    });
    for problem in &mut problems[first_problem..] {
        problem.definition = Some(crate::ids::DefinitionId::new(&label.id));
    }
    Some(Definition {
        id: crate::ids::DefinitionId::new(&label.id),
        title: label.title.clone(),
        statement: markdown(prose),
        line,
        check: check?,
        timeout: options.timeout.unwrap_or(DEFAULT_TIMEOUT),
        bar: options.bar.unwrap_or(DEFAULT_BAR),
        patience: options.patience.unwrap_or(DEFAULT_PATIENCE),
        rubric: options.rubric,
        hidden: options.hidden,
        tooling: options.tooling,
    })
}

/// The options, and the blocks that are not options.
fn take_options<'a>(
    mut blocks: &'a [Block],
    problems: &mut Vec<Problem>,
) -> (Options, Vec<&'a Block>) {
    let (mut options, mut others) = (Options::default(), Vec::new());
    while let Some(block) = blocks.split_off_first() {
        let entry = match &block.shape {
            Shape::Text(text) => Entry::read(text),
            Shape::Heading { text, .. } if letters(text) == "rubric" => {
                let fix = "write it as a list item, `- Rubric: …`, and indent its further lines";
                problems.push(Problem::error(
                    block.line,
                    "a rubric is an option, not a heading",
                    fix,
                ));
                None
            }
            _ => None,
        };
        let Some((entry, name)) = entry.as_ref().and_then(|entry| Some((entry, entry.option()?)))
        else {
            problems.extend(entry.and_then(|e| Some(e.misspelling(block.line, e.misspelt()?))));
            others.push(block);
            continue;
        };
        let mut value = entry.value.to_owned();
        if name == Name::Rubric {
            let more;
            (more, blocks) = blocks.split_at(rubric_length(block, blocks));
            value = format!("{value}\n{}", markdown(more)).trim().to_owned();
        }
        problems.extend(options.set(name, &value, block.line).err());
    }
    (options, others)
}

/// How many of the blocks after a `Rubric:` line go on with it. They must not reach the statement,
/// which builders see even where the rubric is hidden.
fn rubric_length(first: &Block, rest: &[Block]) -> usize {
    let (margin, is_item) = (indent(&first.raw), list_item(&first.raw).is_some());
    let mut length = 0;
    for (index, block) in rest.iter().enumerate().filter(|(_, block)| !block.is_blank()) {
        let is_nested = indent(&block.raw) > margin;
        let goes_on = match &block.shape {
            Shape::Fence { info, .. } => is_nested && Role::of(info) == Role::Example,
            Shape::Heading { .. } => is_nested,
            Shape::Text(text) => {
                let is_option = Entry::read(text).is_some_and(|entry| entry.is_option());
                let is_sibling =
                    is_option || is_rule(text) || (is_item && list_item(text).is_some());
                is_nested || (index == length && !is_sibling)
            }
        };
        if !goes_on {
            break;
        }
        length = index + 1;
    }
    length
}

fn find_check<'a>(
    line: usize,
    blocks: &[&'a Block],
    problems: &mut Vec<Problem>,
) -> Option<Fenced<'a>> {
    let fenced = |block: &&'a Block| match &block.shape {
        Shape::Fence { info, body } => {
            Some(Fenced { line: block.line, role: Role::of(info), info, body })
        }
        _ => None,
    };
    let mut all: Vec<_> = blocks.iter().filter_map(fenced).collect();
    if let [only] = &mut all[..]
        && only.role == Role::Shell
    {
        only.role = Role::Check;
    }
    let fix = match all.len() {
        0 => "add a code block marked `sh check`, `sh capture`, `steps` or `document PATH`",
        _ => "write `sh check` after the opening fence of the block that is the check",
    };
    let mut checks = all.into_iter().filter(|fenced| fenced.role.is_check());
    let Some(check) = checks.next() else {
        problems.push(Problem::error(line, "the definition has no check", fix));
        return None;
    };
    for extra in checks {
        let message = format!("a second check; the first is on line {}", check.line);
        let fix = "join the two, or give this one its own definition, with a new id";
        problems.push(Problem::error(extra.line, message, fix));
    }
    Some(check)
}

fn read_check(fenced: &Fenced, options: &Options, problems: &mut Vec<Problem>) -> Option<Check> {
    let Fenced { line, body, .. } = *fenced;
    let script = shell::trimmed(body);
    let standard = match (&options.target, &options.reference) {
        (Some(target), _) => Standard::Target(target.clone()),
        (None, Some(reference)) => Standard::Reference(reference.clone()),
        (None, None) => Standard::Statement,
    };
    let check = match (&fenced.role, &options.target, options.line(Name::Tolerance)) {
        (Role::Check, ..) => Check::Shell { script },
        (Role::Capture, Some(target), Some(_)) => {
            let tolerance = options.tolerance.unwrap_or_default();
            Check::Pixels { script, target: target.clone(), tolerance }
        }
        (Role::Capture, ..) => Check::Judged { capture: Capture::Script(script), standard },
        (Role::Steps, ..) => Check::Judged { capture: Capture::Steps(dedent(&script)), standard },
        (Role::Document(path), ..) => document(path, line, body, problems),
        _ => {
            let message = format!("{} is not a kind of check", quote(fenced.info));
            let fix = "mark the block `sh check`, `sh capture`, `steps` or `document PATH`";
            problems.push(Problem::error(line, message, fix));
            return None;
        }
    };
    let is_steps = fenced.role == Role::Steps;
    if body.trim().is_empty() || (!is_steps && shell::is_empty(body)) {
        let fix = "write in the block what shows that the statement is true";
        problems.push(Problem::error(line, "the check is empty", fix));
    }
    if check.script().is_some() {
        problems.extend(shell::hazards(body, line + 1));
    }
    if fenced.role == Role::Check {
        problems.extend(shell::cannot_fail(body, line + 1));
    }
    problems.extend(misfits(&check, options));
    Some(check)
}

/// The options that this kind of check would ignore.
fn misfits(check: &Check, options: &Options) -> Vec<Problem> {
    let mut problems = Vec::new();
    let mut refuse = |name: Name, why: &str, fix: &str| {
        let problem = |line| Problem::error(line, format!("`{name:?}` {why}"), fix);
        problems.extend(options.line(name).map(problem));
    };
    let to_capture = "remove it, or mark the block `sh capture`";
    let is_pixels = matches!(check, Check::Pixels { .. });
    if check.kind() == Kind::Hard {
        let fix = if is_pixels { "remove it, or remove `Tolerance`" } else { to_capture };
        for name in [Name::Bar, Name::Rubric] {
            refuse(name, "is for a judge, and no judge scores this check", fix);
        }
    }
    if matches!(check, Check::Shell { .. } | Check::Document { .. }) {
        for name in [Name::Target, Name::Reference] {
            refuse(name, "needs a capture to be compared with", to_capture);
        }
    } else if options.target.is_some() {
        let fix = "keep `Target` to look like the file, or `Reference` to be as good as it";
        refuse(Name::Reference, "cannot be used with `Target`", fix);
    }
    if !is_pixels {
        let why = "needs a `Target` and a block marked `sh capture`";
        refuse(Name::Tolerance, why, "add what is missing, or remove it");
    }
    problems
}

fn document(path: &str, line: usize, body: &str, problems: &mut Vec<Problem>) -> Check {
    if inside_project(path).is_none_or(|path| path.is_empty()) {
        let message = match path {
            "" => "the block names no document".to_owned(),
            _ => format!("{} is not a file inside the project", quote(path)),
        };
        let fix = "give a relative path without `..`, as in `document docs/plan.md`";
        problems.push(Problem::error(line, message, fix));
    }
    let mut rules = Vec::new();
    for (line, text) in (line + 1..).zip(body.lines().map(str::trim)) {
        if text.is_empty() || text.starts_with('#') {
            continue;
        }
        match rule(list_item(text).unwrap_or(text)) {
            Some(rule) => rules.push(rule),
            None => problems.push(Problem::error(
                line,
                format!("{} is not a rule", quote(text)),
                "write `section: ## Heading`, `contains: TEXT`, `any: A | B`, `never: TEXT` \
                 or `dates-from: PATH`",
            )),
        }
    }
    Check::Document { path: path.to_owned(), rules }
}

fn rule(text: &str) -> Option<Rule> {
    let (name, value) = text.split_once([':', '：'])?;
    let value = Some(value.trim().to_owned()).filter(|value| !value.is_empty())?;
    match letters(name).as_str() {
        "section" => Some(Rule::Section(value)),
        "contains" => Some(Rule::Contains(value)),
        "never" => Some(Rule::Never(value)),
        "datesfrom" => Some(Rule::DatesFrom(typed::path(&value))),
        "any" => {
            let choices: Vec<_> = value.split('|').map(|choice| choice.trim().to_owned()).collect();
            // An empty choice would be found in every document.
            (!choices.iter().any(String::is_empty)).then_some(Rule::Any(choices))
        }
        _ => None,
    }
}
