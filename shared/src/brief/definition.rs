//! Reads one definition: its statement, its options and its check.

use std::time::Duration;

use super::blocks::{BlockKind, MarkdownBlock, markdown};
use super::fence::{CodeBlock, FenceKind, rule_lines};
use super::label::DefinitionLabel;
use super::model::{Capture, Check, Definition, Standard};
use super::options::{DefinitionOptions, OptionLine, OptionName};
use super::screenshot;
use super::typed::{self, dedent, indent, is_rule, letters, list_item};
use crate::document::Rule;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const PAGE_TIMEOUT: Duration = Duration::from_secs(60);
const DEFAULT_BAR: f64 = 8.0;
const DEFAULT_PATIENCE: u32 = 3;

/// A definition's blocks, sorted by what they are for.
pub(super) struct DefinitionSource<'a> {
    pub label: DefinitionLabel,
    pub line: usize,
    pub options: DefinitionOptions,
    /// The blocks that are not options.
    pub prose: Vec<&'a MarkdownBlock>,
    /// Only the first counts.
    pub checks: Vec<CodeBlock<'a>>,
}

impl<'a> DefinitionSource<'a> {
    pub fn new(label: DefinitionLabel, line: usize, mut blocks: &'a [MarkdownBlock]) -> Self {
        let (mut options, mut prose) = (DefinitionOptions::default(), Vec::new());
        while let Some(block) = blocks.split_off_first() {
            let entry = block.text().and_then(OptionLine::read);
            match entry.and_then(|entry| Some((entry.option()?, entry.value))) {
                Some((OptionName::Rubric, start)) => {
                    let more;
                    (more, blocks) = blocks.split_at(rubric_length(block, blocks));
                    let rubric = format!("{start}\n{}", markdown(more));
                    options.set(OptionName::Rubric, rubric.trim().to_owned(), block.line);
                }
                Some((name, value)) => {
                    let is_read = options.set(name, value.to_owned(), block.line);
                    // Stored briefs have lines such as `- Product: the shop` as prose.
                    if name == OptionName::Product || (name == OptionName::Sealed && !is_read) {
                        prose.push(block);
                    }
                }
                None => prose.push(block),
            }
        }
        let mut checks: Vec<_> = prose.iter().filter_map(|block| CodeBlock::of(block)).collect();
        if let [CodeBlock { kind: only @ FenceKind::Shell, .. }] = &mut checks[..] {
            *only = FenceKind::Check;
        }
        checks.retain(|code| code.kind.is_check());
        // In a stored brief, such a block beside a check is only an example.
        checks.sort_by_key(|code| code.kind == FenceKind::Screenshot);
        Self { label, line, options, prose, checks }
    }

    /// Gives nothing if there is no check of a known kind.
    pub fn definition(&self) -> Option<Definition> {
        let (options, check_line, check) =
            (&self.options, self.checks.first()?.line, self.check()?);
        Some(Definition {
            id: self.label.id.clone(),
            title: self.label.title.clone(),
            statement: markdown(self.prose.iter().copied().filter(|it| it.line != check_line)),
            line: self.line,
            timeout: options.timeout.unwrap_or(if check.is_screenshot() {
                PAGE_TIMEOUT
            } else {
                DEFAULT_TIMEOUT
            }),
            check,
            bar: options.bar.unwrap_or(DEFAULT_BAR),
            patience: options.patience.unwrap_or(DEFAULT_PATIENCE),
            rubric: options.rubric.clone(),
            hidden: options.hidden || options.sealed,
            sealed: options.sealed,
            product: options.product.clone(),
            tooling: options.tooling,
        })
    }

    pub fn check(&self) -> Option<Check> {
        let (options, code) = (&self.options, self.checks.first()?);
        let script = typed::trimmed(code.body);
        let standard = match (&options.target, &options.reference) {
            (Some(target), _) => Standard::Target(target.clone()),
            (None, Some(reference)) => Standard::Reference(reference.clone()),
            (None, None) => Standard::Statement,
        };
        let capture = |script| match code.kind {
            FenceKind::Screenshot => Capture::Screenshot(screenshot::read(code).0),
            _ => Capture::Script(script),
        };
        Some(match (&code.kind, &options.target, options.line(OptionName::Tolerance)) {
            (FenceKind::Check, ..) => Check::Shell { script },
            (FenceKind::Capture | FenceKind::Screenshot, Some(target), Some(_)) => {
                let tolerance = options.tolerance.unwrap_or_default();
                Check::Pixels { capture: capture(script), target: target.clone(), tolerance }
            }
            (FenceKind::Capture | FenceKind::Screenshot, ..) => {
                Check::Judged { capture: capture(script), standard }
            }
            (FenceKind::Steps, ..) => {
                Check::Judged { capture: Capture::Steps(dedent(&script)), standard }
            }
            (FenceKind::Document(path), ..) => {
                let rules = rule_lines(code).filter_map(|(_, text)| rule(text)).collect();
                Check::Document { path: path.clone(), rules }
            }
            _ => return None,
        })
    }
}

/// How many of the blocks after a `Rubric:` line go on with it. They must not reach the statement,
/// which builders see even where the rubric is hidden.
fn rubric_length(first: &MarkdownBlock, rest: &[MarkdownBlock]) -> usize {
    let (margin, is_item) = (indent(&first.raw), list_item(&first.raw).is_some());
    let mut length = 0;
    for (index, block) in rest.iter().enumerate().filter(|(_, block)| !block.is_blank()) {
        let is_nested = indent(&block.raw) > margin;
        let goes_on = match &block.kind {
            BlockKind::Fence { info, .. } => is_nested && FenceKind::of(info) == FenceKind::Example,
            BlockKind::Heading { .. } => is_nested,
            BlockKind::Text(text) => {
                let is_option = OptionLine::read(text).is_some_and(|entry| entry.is_option());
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

pub(super) fn rule(text: &str) -> Option<Rule> {
    let (name, value) = list_item(text).unwrap_or(text).split_once([':', '：'])?;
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
