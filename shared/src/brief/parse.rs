//! Reads a brief: which heading starts what, and what lies where it does not belong.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::blocks::{self, Block, Shape};
use super::definition::{self, Role};
use super::headings::{self, BOLD, Label, definition_heading, definition_line};
use super::options::{Entry, Name};
use super::problem::quote;
use super::typed::{self, inside_project, is_rule, is_slip, letters, list_item, says_none};
use super::{Brief, Problem, protected, shell};
use crate::text;
use crate::text::pattern;

pub(super) const MAX_BYTES: usize = 1 << 20;
const MAX_DEFINITIONS: usize = 200;

#[derive(Debug, Clone, PartialEq)]
pub struct Parsed {
    /// What was understood. It is the whole brief only if no problem is an error.
    pub brief: Brief,
    /// In the order of their lines.
    pub problems: Vec<Problem>,
}

#[cfg(test)]
impl Parsed {
    pub fn has_errors(&self) -> bool {
        self.problems.iter().any(Problem::is_error)
    }
}

pub fn parse(bytes: &[u8]) -> Parsed {
    let text = match decode(bytes) {
        Ok(text) => text,
        Err(problem) => return Parsed { brief: Brief::default(), problems: vec![problem] },
    };
    let mut problems = Vec::new();
    let blocks = headings::mark(blocks::split(&text, &mut problems));
    let mut reader = Reader { problems, ..Reader::default() };
    reader.read(&blocks);
    reader.problems.sort_by_key(|problem| problem.line);
    Parsed { brief: reader.brief, problems: reader.problems }
}

pub(super) fn too_large() -> Problem {
    Problem::error(0, "the brief is larger than 1 MiB", "move long material into its assets folder")
}

fn decode(bytes: &[u8]) -> Result<String, Problem> {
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Section {
    Setup,
    Teardown,
    Serve,
    Protected,
    Definitions,
}

const SECTIONS: [(&str, Section); 9] = [
    ("setup", Section::Setup),
    ("teardown", Section::Teardown),
    ("serve", Section::Serve),
    ("protected", Section::Protected),
    ("protectedfiles", Section::Protected),
    ("protectedpaths", Section::Protected),
    ("definitionsofdone", Section::Definitions),
    ("definitionofdone", Section::Definitions),
    ("dod", Section::Definitions),
];

fn section(heading: &str) -> Option<Section> {
    let typed = letters(heading.split(" (").next().unwrap_or(heading));
    SECTIONS.iter().find(|(name, _)| *name == typed).map(|(_, section)| *section)
}

/// Whether this is one of the sections of prose that most briefs have.
fn is_usual(heading: &str) -> bool {
    matches!(letters(heading).as_str(), "decisions" | "outofscope")
}

fn heading(block: &Block) -> Option<(usize, &str)> {
    match &block.shape {
        Shape::Heading { level, text } => Some((*level, text)),
        _ => None,
    }
}

/// How many blocks belong to a heading of this level. A definition always starts anew. A line in
/// bold is often mere emphasis, so it ends only a bold heading's part, once that has its content.
fn body_length(level: usize, blocks: &[Block], is_content: fn(&Block) -> bool) -> usize {
    let mut has_content = false;
    let ends = |block: &Block| {
        let Some((other, text)) = heading(block) else {
            has_content |= is_content(block);
            return false;
        };
        Label::read(text).is_some_and(|label| label.punctuated || other <= level)
            || section(text).is_some()
            || (other <= 2 && is_usual(text))
            || (other <= level && (other < BOLD || has_content))
    };
    blocks.iter().position(ends).unwrap_or(blocks.len())
}

#[derive(Default)]
struct Reader<'a> {
    brief: Brief,
    problems: Vec<Problem>,
    context: Vec<&'a Block>,
    /// The line of each definition, those with errors too.
    ids: BTreeMap<String, usize>,
    sections: BTreeMap<Section, usize>,
    /// The level of the `Definitions of done` heading, while under it.
    under_definitions: Option<usize>,
    /// Whether a heading other than the title has been read.
    past_preamble: bool,
}

impl<'a> Reader<'a> {
    fn read(&mut self, blocks: &'a [Block]) {
        let title_line = self.title(blocks);
        let mut rest = blocks;
        while let Some(block) = rest.split_off_first() {
            if Some(block.line) == title_line {
                continue;
            }
            let Some((level, text)) = heading(block) else {
                self.loose_block(block);
                continue;
            };
            if let Some(label) = Label::read(text) {
                if self.ids.len() == MAX_DEFINITIONS {
                    let message = format!("the brief has more than {MAX_DEFINITIONS} definitions");
                    return self.error(block.line, message, "split it into several briefs");
                }
                let body;
                (body, rest) = rest.split_at(body_length(level, rest, Block::is_fence));
                self.definition(&label, block.line, body);
                self.nested_section(level, rest);
            } else if let Some(section) = section(text) {
                self.section(section, block, level, rest);
            } else {
                self.other_heading(block, level, text, rest);
            }
            self.past_preamble |= level < BOLD || section(text).is_some() || !self.ids.is_empty();
        }
        if self.ids.is_empty() {
            let fix =
                "add a heading `### D1: What must be true`, then a code block marked `sh check`";
            self.error(0, "the brief has no definition of done", fix);
        }
        blocks.iter().for_each(|block| self.lost_definitions(block));
        self.lost_sections();
        self.brief.context = blocks::markdown(self.context.iter().copied());
    }

    fn error(&mut self, line: usize, message: impl Into<String>, fix: impl Into<String>) {
        self.problems.push(Problem::error(line, message, fix));
    }

    /// Reads the title and gives its line: the first `#` heading, or any that opens the file.
    fn title(&mut self, blocks: &[Block]) -> Option<usize> {
        let opening = blocks.iter().find(|block| !block.is_blank()).map(|block| block.line);
        let headings = blocks.iter().filter_map(|block| Some((block.line, heading(block)?)));
        let before_definitions: Vec<_> = headings
            .take_while(|(line, (level, text))| {
                // A title may start with `D3`, the library.
                let opens = *level == 1 && Some(*line) == opening;
                section(text) != Some(Section::Definitions)
                    && Label::read(text).is_none_or(|label| opens && !label.punctuated)
            })
            .collect();
        let found = before_definitions.iter().find(|(_, (level, _))| *level == 1).or_else(|| {
            before_definitions.first().filter(|(line, (_, text))| {
                Some(*line) == opening && section(text).is_none() && !is_usual(text)
            })
        });
        self.brief.title =
            found.map(|(_, (_, t))| text::one_line(t, usize::MAX)).unwrap_or_default();
        if self.brief.title.is_empty() {
            self.error(1, "the brief has no title", "start it with a line such as `# Add search`");
        }
        found.map(|(line, _)| *line)
    }

    fn definition(&mut self, label: &Label, line: usize, body: &[Block]) {
        let first = *self.ids.entry(label.id.clone()).or_insert(line);
        let definition = definition::read(label, line, body, &mut self.problems);
        if first == line {
            self.brief.definitions.extend(definition);
        } else {
            let message = format!("the id is already used on line {first}");
            let problem = Problem::error(line, message, "give this definition a number of its own");
            self.problems.push(problem.in_definition(&label.id));
        }
    }

    /// `#### Setup` inside a definition would otherwise become the whole brief's.
    fn nested_section(&mut self, definition_level: usize, rest: &[Block]) {
        if let Some(next) = rest.first()
            && let Some((level, text)) = heading(next)
            && level > definition_level
            && section(text).is_some_and(|section| section != Section::Definitions)
        {
            let message = format!("{} is for the whole brief, not for one definition", quote(text));
            self.error(next.line, message, "move it above the definitions, or rename the heading");
        }
    }

    /// Reads a section. Its blocks are context too, so the caller goes on with them.
    fn section(&mut self, section: Section, block: &'a Block, level: usize, rest: &[Block]) {
        self.under_definitions = (section == Section::Definitions).then_some(level);
        if section == Section::Definitions {
            return;
        }
        self.context.push(block);
        let first = *self.sections.entry(section).or_insert(block.line);
        if first != block.line {
            let message = format!("there is already a `{section:?}` section on line {first}");
            return self.error(block.line, message, "join the two");
        }
        let body = &rest[..body_length(level, rest, |block| !block.is_blank())];
        if section == Section::Protected {
            self.brief.protected = protected::read(block.line, body, &mut self.problems);
            return;
        }
        let script = self.script(section, block.line, body);
        match section {
            Section::Setup => self.brief.setup = script,
            Section::Teardown => self.brief.teardown = script,
            _ => self.brief.serve = script,
        }
    }

    fn script(&mut self, section: Section, line: usize, body: &[Block]) -> Option<String> {
        let scripts: Vec<_> = body.iter().filter_map(shell_block).collect();
        if scripts.is_empty() && !body.iter().any(|block| says_none(&block.raw)) {
            let message = format!("`{section:?}` has no `sh` block, so nothing would run");
            let fix =
                "put its commands in a code block marked `sh`, or remove or rename the section";
            let is_empty = body.iter().all(|block| block.is_blank() || is_rule(&block.raw));
            let problem = if is_empty { Problem::warning } else { Problem::error };
            self.problems.push(problem(line, message, fix));
        }
        self.problems
            .extend(scripts.iter().flat_map(|(line, text)| shell::hazards(text, line + 1)));
        let script =
            scripts.iter().map(|(_, text)| shell::trimmed(text)).collect::<Vec<_>>().join("\n");
        (!shell::is_empty(&script)).then_some(script)
    }

    fn other_heading(&mut self, block: &'a Block, level: usize, text: &str, rest: &[Block]) {
        self.context.push(block);
        self.under_definitions.take_if(|section_level| level <= *section_level);
        let (body, after) = rest.split_at(rest.iter().take_while(|b| heading(b).is_none()).count());
        let groups_definitions = !body.iter().any(Block::is_fence)
            && after.first().and_then(heading).is_some_and(|(next, _)| next > level);
        if self.under_definitions.is_some() && level < BOLD && !groups_definitions {
            let message = format!("{} is under the definitions of done but has no id", quote(text));
            let fix =
                "start it with an id of its own, as in `### D7: …`, or move it out of that section";
            return self.error(block.line, message, fix);
        }
        let typed = letters(text);
        let Some((_, meant)) = SECTIONS.iter().find(|(name, _)| is_slip(&typed, name)) else {
            return;
        };
        let has_content = match meant {
            Section::Definitions => false,
            Section::Protected => body.iter().any(|block| !block.is_blank()),
            _ => body.iter().any(|block| shell_block(block).is_some()),
        };
        if has_content {
            let message = format!("{} is read as prose, not as `{meant:?}`", quote(text));
            let fix = format!("write `## {meant:?}`, or give the section a different name");
            let is_a_word = matches!(typed.as_str(), "server" | "projected");
            let problem = if is_a_word { Problem::warning } else { Problem::error };
            self.problems.push(problem(block.line, message, fix));
        }
    }

    /// A block that is in no definition.
    fn loose_block(&mut self, block: &'a Block) {
        match &block.shape {
            Shape::Fence { info, .. } if Role::of(info).is_check() => {
                let message = format!("this {} block is in no definition", quote(info));
                let fix = "put it under a heading such as `### D1: What must be true`";
                return self.error(block.line, message, fix);
            }
            Shape::Text(text) => {
                let entry = Entry::read(text);
                if let Some(entry) = &entry {
                    self.loose_entry(block.line, entry);
                }
                if self.under_definitions.is_some()
                    && list_item(text).is_some()
                    && definition_line(text).is_none()
                    && !entry.is_some_and(|entry| entry.is_option())
                {
                    let message = "this item is in no definition, so it is not checked";
                    let fix = "give it a heading and a check, or move it out of this section";
                    self.problems.push(Problem::warning(block.line, message, fix));
                }
            }
            _ => {}
        }
        self.context.push(block);
    }

    fn loose_entry(&mut self, line: usize, entry: &Entry) {
        let Some(name) = entry.option() else {
            if !self.past_preamble && entry.misspelt() == Some(Name::Folder) {
                self.problems.push(entry.misspelling(line, Name::Folder));
            }
            return;
        };
        // Elsewhere, `- Timeout: 30s` is likely about the product.
        let is_meant = !self.past_preamble || self.under_definitions.is_some();
        match name {
            Name::Folder if !self.past_preamble => self.folder(line, entry.value),
            Name::Target | Name::Reference => {}
            Name::Timeout | Name::Tolerance | Name::Bar if !is_meant => {}
            _ if name.fits(entry.value) => {
                let place =
                    if name == Name::Folder { "the title" } else { "each definition it is for" };
                let message = format!("`{name:?}` has no effect here");
                let problem = if is_meant { Problem::error } else { Problem::warning };
                let fix = format!("move it under {place}, or reword the line");
                self.problems.push(problem(line, message, fix));
            }
            _ => {}
        }
    }

    fn folder(&mut self, line: usize, value: &str) {
        let fix =
            "give one path from the repository's root, without `..`, as in `- Folder: apps/web`";
        match inside_project(&typed::path(value)) {
            _ if self.brief.folder.is_some() => self.error(line, "`Folder` is given twice", fix),
            _ if value.is_empty() => self.error(line, "`Folder` has no value", fix),
            Some(folder) => self.brief.folder = Some(folder).filter(|folder| !folder.is_empty()),
            None => self.error(line, format!("{} is not inside the project", quote(value)), fix),
        }
    }

    /// A line such as `Setup:` above commands, which would never run.
    fn lost_sections(&mut self) {
        let mut blocks = self.context.clone();
        blocks.retain(|block| !block.is_blank() && !is_rule(&block.raw));
        for [block, next] in blocks.array_windows() {
            let Shape::Text(text) = &block.shape else { continue };
            let Some(section) = section(text).filter(|it| !self.sections.contains_key(it)) else {
                continue;
            };
            let has_content = match section {
                Section::Definitions => false,
                Section::Protected => list_item(&next.raw).is_some() && list_item(text).is_none(),
                _ => shell_block(next).is_some(),
            };
            if has_content {
                let message = format!("{} is not a heading, so it has no effect", quote(text));
                self.error(block.line, message, format!("write `## {section:?}`, or reword it"));
            }
        }
    }

    /// What looks like a definition or a check, but was not read as one.
    fn lost_definitions(&mut self, block: &Block) {
        static BROKEN_FENCE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"(?i)^[>\s]*(?:[`~'´]{3,}|``)\s*(?:(?:ba)?sh\s+)(?:check|capture)(?:\s|$)")
        });
        match &block.shape {
            Shape::Text(text) if BROKEN_FENCE.is_match(text) => {
                let fix =
                    "open the block with three backticks and its kind, on a line of their own";
                self.error(block.line, "this line does not open a code block", fix);
            }
            Shape::Text(text) => {
                if let Some(id) = definition_line(text).filter(|id| !self.ids.contains_key(id)) {
                    let message = format!("{id} is not a heading, so it would not be checked");
                    let fix =
                        format!("write `### {id}: …` and give it a check, or reword the line");
                    self.error(block.line, message, fix);
                }
            }
            Shape::Fence { info, body } if !matches!(info.as_str(), "markdown" | "md") => {
                for (line, text) in (block.line + 1..).zip(body.lines()) {
                    if let Some(id) =
                        definition_heading(text).filter(|id| !self.ids.contains_key(id))
                    {
                        let message = format!("{id} is inside a code block, so it is not checked");
                        let fix = format!(
                            "if it is a definition, close the block of line {}",
                            block.line
                        );
                        self.problems.push(Problem::warning(line, message, fix));
                    }
                }
            }
            _ => {}
        }
    }
}

/// The line and the text of a block that holds a section's commands.
fn shell_block(block: &Block) -> Option<(usize, &str)> {
    let Shape::Fence { info, body } = &block.shape else { return None };
    let language = info.split_whitespace().next().unwrap_or("sh");
    (Role::of(language) == Role::Shell && !Role::of(info).is_check()).then_some((block.line, body))
}
