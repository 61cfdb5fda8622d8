//! Works out which heading starts what.

use super::blocks::MarkdownBlock;
use super::definition::DefinitionSource;
use super::headings::BOLD;
use super::label::DefinitionLabel;
use super::options::{OptionLine, OptionName};
use super::typed::letters;
use crate::text;

/// A brief's blocks, sorted into its title, its definitions and all the rest.
#[derive(Default)]
pub(super) struct Outline<'a> {
    pub title: String,
    /// Each comes with the next block, if that is a heading of a deeper level.
    pub definitions: Vec<(DefinitionSource<'a>, Option<&'a MarkdownBlock>)>,
    pub context: Vec<ContextBlock<'a>>,
}

/// A block that is in no definition, and where it stands.
pub(super) struct ContextBlock<'a> {
    pub block: &'a MarkdownBlock,
    /// All the blocks after it.
    pub rest: &'a [MarkdownBlock],
    /// Whether no heading but the title comes before it.
    pub in_preamble: bool,
    pub under_definitions: bool,
}

impl<'a> Outline<'a> {
    pub fn of(blocks: &'a [MarkdownBlock]) -> Self {
        let (title_line, title) = title(blocks).unwrap_or_default();
        let mut outline = Self { title: text::one_line(title, usize::MAX), ..Self::default() };
        let (mut rest, mut in_preamble, mut definitions_level) = (blocks, true, None);
        while let Some(block) = rest.split_off_first() {
            if block.line == title_line {
                continue;
            }
            if let Some((level, text)) = block.heading() {
                if let Some(label) = DefinitionLabel::read(text) {
                    let body;
                    (body, rest) = rest.split_at(body_length(level, rest, MarkdownBlock::is_fence));
                    let is_deeper =
                        |next: &&MarkdownBlock| next.heading().is_some_and(|it| it.0 > level);
                    let source = DefinitionSource::new(label, block.line, body);
                    outline.definitions.push((source, rest.first().filter(is_deeper)));
                    in_preamble = false;
                    continue;
                }
                let name = section(text);
                in_preamble &= level == BOLD && name.is_none();
                definitions_level.take_if(|outer| name.is_some() || level <= *outer);
                if name == Some(SectionName::Definitions) {
                    definitions_level = Some(level);
                    continue;
                }
            }
            let under_definitions = definitions_level.is_some();
            outline.context.push(ContextBlock { block, rest, in_preamble, under_definitions });
        }
        outline
    }

    /// The line and the body of the first section of this name.
    pub fn section(&self, name: SectionName) -> Option<(usize, &'a [MarkdownBlock])> {
        self.context.iter().find_map(|ContextBlock { block, rest, .. }| {
            let (level, _) = block.heading().filter(|(_, text)| section(text) == Some(name))?;
            Some((block.line, &rest[..body_length(level, rest, |block| !block.is_blank())]))
        })
    }

    /// The line and the value of each `Folder` option under the title.
    pub fn folders(&self) -> impl Iterator<Item = (usize, &'a str)> {
        self.context.iter().take_while(|part| part.in_preamble).filter_map(|part| {
            let entry = OptionLine::read(part.block.text()?)?;
            (entry.option()? == OptionName::Folder).then_some((part.block.line, entry.value))
        })
    }
}

/// The line and the text of the first `#` heading, or of any heading that opens the file.
fn title(blocks: &[MarkdownBlock]) -> Option<(usize, &str)> {
    let opening = blocks.iter().find(|block| !block.is_blank()).map(|block| block.line);
    let headings = blocks.iter().filter_map(|block| Some((block.line, block.heading()?)));
    let before_definitions: Vec<_> = headings
        .take_while(|(line, (level, text))| {
            // A title may start with `D3`, the library.
            let opens = *level == 1 && Some(*line) == opening;
            section(text) != Some(SectionName::Definitions)
                && DefinitionLabel::read(text).is_none_or(|label| opens && !label.punctuated)
        })
        .collect();
    let found = before_definitions.iter().find(|(_, (level, _))| *level == 1).or_else(|| {
        before_definitions.first().filter(|(line, (_, text))| {
            Some(*line) == opening && section(text).is_none() && !is_usual(text)
        })
    });
    found.map(|(line, (_, text))| (*line, *text))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub(super) enum SectionName {
    Setup,
    Teardown,
    Serve,
    Protected,
    Definitions,
}

pub(super) const SECTIONS: [(&str, SectionName); 9] = [
    ("setup", SectionName::Setup),
    ("teardown", SectionName::Teardown),
    ("serve", SectionName::Serve),
    ("protected", SectionName::Protected),
    ("protectedfiles", SectionName::Protected),
    ("protectedpaths", SectionName::Protected),
    ("definitionsofdone", SectionName::Definitions),
    ("definitionofdone", SectionName::Definitions),
    ("dod", SectionName::Definitions),
];

pub(super) fn section(heading: &str) -> Option<SectionName> {
    let typed = letters(heading.split(" (").next().unwrap_or(heading));
    SECTIONS.iter().find(|(name, _)| *name == typed).map(|(_, section)| *section)
}

/// Whether this is one of the sections of prose that most briefs have.
fn is_usual(heading: &str) -> bool {
    matches!(letters(heading).as_str(), "decisions" | "outofscope")
}

/// How many blocks belong to a heading of this level. A definition always starts anew. A line in
/// bold is often mere emphasis, so it ends only a bold heading's part, once that has its content.
pub(super) fn body_length(
    level: usize,
    blocks: &[MarkdownBlock],
    is_content: fn(&MarkdownBlock) -> bool,
) -> usize {
    let mut has_content = false;
    let ends = |block: &MarkdownBlock| {
        let Some((other, text)) = block.heading() else {
            has_content |= is_content(block);
            return false;
        };
        DefinitionLabel::read(text).is_some_and(|label| label.punctuated || other <= level)
            || section(text).is_some()
            || (other <= 2 && is_usual(text))
            || (other <= level && (other < BOLD || has_content))
    };
    blocks.iter().position(ends).unwrap_or(blocks.len())
}
