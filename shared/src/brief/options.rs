//! A definition's options: their names, their values, and near misses of both.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;

use super::Problem;
use super::problem::quote;
use super::typed::{self, is_slip, letters, list_item, unwrapped};
use crate::text::parse_duration;
use crate::text::pattern;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Name {
    Timeout,
    Bar,
    Patience,
    Target,
    Reference,
    Tolerance,
    Rubric,
    Hidden,
    Tooling,
    Folder,
}

/// Each option, its name in lower case, and what it takes.
const NAMES: [(Name, &str, &str); 10] = [
    (Name::Timeout, "timeout", "a time with a unit, such as `Timeout: 30m`"),
    (Name::Bar, "bar", "a score above 0 and up to 10, such as `Bar: 8`"),
    (Name::Patience, "patience", "a number of rounds from 1 up, such as `Patience: 3`"),
    (Name::Target, "target", "a file's path, such as `Target: deliverable.assets/page.png`"),
    (Name::Reference, "reference", "a file's path, such as `Reference: deliverable.assets/a.png`"),
    (Name::Tolerance, "tolerance", "a percentage below 100, such as `Tolerance: 1%`"),
    (Name::Rubric, "rubric", "what the judge should look for"),
    (Name::Hidden, "hidden", "`yes` or `no`"),
    (Name::Tooling, "tooling", "`yes` or `no`"),
    (Name::Folder, "folder", "a folder of the project, such as `Folder: apps/web`"),
];

/// A line of the form `Name: value`, which may be an option or ordinary prose.
pub(super) struct Entry<'a> {
    name: &'a str,
    pub value: &'a str,
    in_list: bool,
    has_colon: bool,
}

impl<'a> Entry<'a> {
    pub fn read(line: &'a str) -> Option<Self> {
        static WITH_COLON: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"^-?([*_`]*)(\p{L}+(?:[ -]\p{L}+)?)([*_`]*)\s*([:：=])(.*)$")
        });
        static WITHOUT: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^[*_`]*(\p{L}+)[*_`]*(?:\s+[-–—]?\s*(.*))?$"));
        let item = list_item(line);
        let (text, in_list) = (item.unwrap_or(line).trim(), item.is_some());
        let Some(parts) = WITH_COLON.captures(text) else {
            let parts = WITHOUT.captures(text).filter(|_| in_list)?;
            let value = parts.get(2).map_or("", |value| value.as_str());
            return Some(Self { name: parts.get(1)?.as_str(), value, in_list, has_colon: false });
        };
        let mut value = parts.get(5)?.as_str().trim();
        if parts[3].is_empty() {
            // The marks close after the colon, or after the value.
            let marks = &parts[1];
            value = value.strip_prefix(marks).or(value.strip_suffix(marks)).unwrap_or(value).trim();
        }
        let name = parts.get(2)?.as_str();
        (in_list || &parts[4] != "=").then_some(Self { name, value, in_list, has_colon: true })
    }

    pub fn option(&self) -> Option<Name> {
        let typed = letters(self.name);
        NAMES.iter().find(|(_, word, _)| self.has_colon && *word == typed).map(|(name, ..)| *name)
    }

    pub fn is_option(&self) -> bool {
        self.option().is_some()
    }

    /// The option that this nearly is. Unless a long name only lacks a letter, the value must fit
    /// too, or `- Bag: heavy` would be refused.
    pub fn misspelt(&self) -> Option<Name> {
        let typed = letters(self.name);
        let meant = |(name, word, _): &&(Name, &str, &str)| {
            if self.has_colon {
                let is_no_word = word.len() >= 7
                    && typed.len() + 1 == word.len()
                    && strsim::levenshtein(&typed, word) == 1;
                return is_slip(&typed, word) && (is_no_word || name.fits(self.value));
            }
            let is_switch = matches!(name, Name::Hidden | Name::Tooling) && self.value.is_empty();
            let takes_words = matches!(name, Name::Rubric | Name::Folder);
            typed == *word && (is_switch || (!takes_words && name.fits(self.value)))
        };
        let is_apart = self.in_list || self.name.starts_with(char::is_uppercase);
        NAMES.iter().find(meant).filter(|_| is_apart).map(|(name, ..)| *name)
    }

    pub fn misspelling(&self, line: usize, meant: Name) -> Problem {
        let value = if self.value.is_empty() { "yes" } else { self.value };
        let fix = format!("write {}, or reword the line", quote(&format!("- {meant:?}: {value}")));
        let fault = if self.has_colon { "is not an option" } else { "lacks its colon" };
        Problem::error(line, format!("{} {fault}", quote(self.name)), fix)
    }
}

impl Name {
    /// Whether the value looks meant for this option.
    pub fn fits(self, value: &str) -> bool {
        let mut options = Options::default();
        match self {
            Self::Rubric => true,
            Self::Folder => !unwrapped(value).contains(' '),
            Self::Target | Self::Reference => {
                let path = typed::path(value);
                let has_extension = path.rsplit_once('.').is_some_and(|(_, end)| !end.is_empty());
                has_extension && !path.contains(' ') && !path.contains("://")
            }
            Self::Timeout | Self::Tolerance => {
                unwrapped(value).starts_with(char::is_numeric)
                    && (number(value).is_some() || options.read(self, value).is_some())
            }
            _ => options.read(self, value).is_some(),
        }
    }
}

#[derive(Default)]
pub(super) struct Options {
    pub timeout: Option<Duration>,
    pub bar: Option<f64>,
    pub patience: Option<u32>,
    pub target: Option<String>,
    pub reference: Option<String>,
    pub tolerance: Option<f64>,
    pub rubric: Option<String>,
    pub hidden: bool,
    pub tooling: bool,
    lines: Vec<(Name, usize)>,
}

impl Options {
    pub fn line(&self, name: Name) -> Option<usize> {
        self.lines.iter().find(|(given, _)| *given == name).map(|(_, line)| *line)
    }

    pub fn set(&mut self, name: Name, value: &str, line: usize) -> Result<(), Problem> {
        if name == Name::Folder {
            let message = "`Folder` is for the whole brief, not for one definition";
            let fix = "move it under the title, or start this check with `cd`";
            return Err(Problem::error(line, message, fix));
        }
        if let Some(first) = self.line(name) {
            let message = format!("`{name:?}` is already given on line {first}");
            return Err(Problem::error(line, message, "keep one of the two"));
        }
        self.lines.push((name, line));
        self.read(name, value).ok_or_else(|| {
            let takes = NAMES.iter().find(|row| row.0 == name).map_or("", |row| row.2);
            let message = match value {
                "" => format!("`{name:?}` has no value"),
                _ => format!("`{name:?}` cannot be {}", quote(value)),
            };
            Problem::error(line, message, format!("give {takes}; if this is prose, reword it"))
        })
    }

    fn read(&mut self, name: Name, typed: &str) -> Option<()> {
        let short = || unwrapped(unwrapped(typed).trim_end_matches(['.', ';'])).to_lowercase();
        let path = || Some(typed::path(typed)).filter(|path| !path.is_empty());
        match name {
            Name::Timeout => {
                let timeout = parse_duration(&decimal_point(&short()));
                self.timeout = Some(timeout.filter(|timeout| !timeout.is_zero())?);
            }
            Name::Bar => self.bar = Some(bar(&short())?),
            Name::Patience => {
                let value = short();
                let rounds = value.trim_end_matches("rounds").trim_end_matches("round").trim();
                self.patience = Some(rounds.parse().ok().filter(|rounds| *rounds > 0)?);
            }
            Name::Target => self.target = Some(path()?),
            Name::Reference => self.reference = Some(path()?),
            Name::Tolerance => self.tolerance = Some(tolerance(&short())?),
            Name::Rubric => self.rubric = Some(Some(typed.to_owned()).filter(|t| !t.is_empty())?),
            Name::Hidden => self.hidden = switch(&short())?,
            Name::Tooling => self.tooling = switch(&short())?,
            Name::Folder => return None,
        }
        Some(())
    }
}

/// `1,5` is one and a half. `1,500` could be read in two ways, so it stays and is refused.
fn decimal_point(text: &str) -> String {
    static COMMA: LazyLock<Regex> = LazyLock::new(|| pattern(r",([0-9]{1,2}(?:[^0-9]|$))"));
    COMMA.replace(text, ".$1").into_owned()
}

fn number(text: &str) -> Option<f64> {
    let text = decimal_point(text.trim());
    text.chars().all(|c| c.is_ascii_digit() || c == '.').then(|| text.parse().ok())?
}

fn bar(text: &str) -> Option<f64> {
    static OF_TEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"\s*\(?(?:/|of|out of)\s*10\)?$"));
    number(&OF_TEN.replace(text, "")).filter(|bar| *bar > 0.0 && *bar <= 10.0)
}

/// Without its `%`, `0.5` could mean half of the pixels, so only zero may lack it.
fn tolerance(text: &str) -> Option<f64> {
    match text.strip_suffix(['%', '％']).or(text.strip_suffix("percent")) {
        Some(percent) => number(percent).filter(|percent| *percent < 100.0).map(|p| p / 100.0),
        None => number(text).filter(|share| *share == 0.0),
    }
}

fn switch(text: &str) -> Option<bool> {
    match text {
        "yes" | "true" | "on" => Some(true),
        "no" | "false" | "off" => Some(false),
        _ => None,
    }
}
