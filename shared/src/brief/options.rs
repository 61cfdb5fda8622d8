//! A definition's options: their names, their values, and near misses of both.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use strum::{Display, EnumIter, EnumMessage, EnumString, IntoEnumIterator};

use super::problem::{Problem, quote};
use super::typed::{self, is_typo, letters, list_item, unwrapped};
use crate::text::{parse_duration, pattern};

/// Each message says what the option takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumIter, EnumMessage, EnumString)]
#[strum(ascii_case_insensitive)]
pub(super) enum OptionName {
    #[strum(message = "a time with a unit, such as `Timeout: 30m`")]
    Timeout,
    #[strum(message = "a score above 0 and up to 10, such as `Bar: 8`")]
    Bar,
    #[strum(message = "a number of rounds from 1 up, such as `Patience: 3`")]
    Patience,
    #[strum(message = "a file's path, such as `Target: deliverable.assets/page.png`")]
    Target,
    #[strum(message = "a file's path, such as `Reference: deliverable.assets/a.png`")]
    Reference,
    #[strum(message = "a percentage below 100, such as `Tolerance: 1%`")]
    Tolerance,
    #[strum(message = "what the judge should look for")]
    Rubric,
    #[strum(message = "`yes` or `no`")]
    Hidden,
    #[strum(message = "`yes` or `no`")]
    Sealed,
    #[strum(message = "`yes` or `no`")]
    Tooling,
    #[strum(message = "a script's path, such as `Product: check.sh`")]
    Product,
    #[strum(message = "a folder of the project, such as `Folder: apps/web`")]
    Folder,
}

/// A line of the form `Name: value`, which may be an option or ordinary prose.
pub(super) struct OptionLine<'a> {
    name: &'a str,
    pub value: &'a str,
    in_list: bool,
    has_colon: bool,
}

impl<'a> OptionLine<'a> {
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

    pub fn option(&self) -> Option<OptionName> {
        letters(self.name).parse().ok().filter(|_| self.has_colon)
    }

    pub fn is_option(&self) -> bool {
        self.option().is_some_and(|name| name != OptionName::Product || name.fits(self.value))
    }

    /// The option that this nearly is. Unless a long name only lacks a letter, the value must fit
    /// too, or `- Bag: heavy` would be refused.
    pub fn misspelt(&self) -> Option<OptionName> {
        let typed = letters(self.name);
        let meant = |name: &OptionName| {
            let word = &name.to_string().to_lowercase();
            if self.has_colon {
                let is_no_word = word.len() >= 7
                    && typed.len() + 1 == word.len()
                    && strsim::levenshtein(&typed, word) == 1;
                return is_typo(&typed, word) && (is_no_word || name.fits(self.value));
            }
            let is_switch =
                matches!(name, OptionName::Hidden | OptionName::Sealed | OptionName::Tooling)
                    && self.value.is_empty();
            let takes_words = matches!(name, OptionName::Rubric | OptionName::Folder);
            typed == *word && (is_switch || (!takes_words && name.fits(self.value)))
        };
        let is_apart = self.in_list || self.name.starts_with(char::is_uppercase);
        OptionName::iter().find(meant).filter(|_| is_apart)
    }

    pub fn misspelling(&self, line: usize, meant: OptionName) -> Problem {
        let value = if self.value.is_empty() { "yes" } else { self.value };
        let fix = format!("write {}, or reword the line", quote(&format!("- {meant}: {value}")));
        let fault = if self.has_colon { "is not an option" } else { "lacks its colon" };
        Problem::error(line, format!("{} {fault}", quote(self.name)), fix)
    }
}

impl OptionName {
    /// Whether the value looks meant for this option.
    pub fn fits(self, value: &str) -> bool {
        let mut options = DefinitionOptions::default();
        match self {
            Self::Rubric => true,
            Self::Folder => !unwrapped(value).contains(' '),
            Self::Target | Self::Reference => {
                let path = typed::path(value);
                let has_extension = path.rsplit_once('.').is_some_and(|(_, end)| !end.is_empty());
                has_extension && !path.contains(' ') && !path.contains("://")
            }
            Self::Product => {
                value.contains(['.', '/']) && !value.trim_end_matches('.').contains(' ')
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
pub(super) struct DefinitionOptions {
    pub timeout: Option<Duration>,
    pub bar: Option<f64>,
    pub patience: Option<u32>,
    pub target: Option<String>,
    pub reference: Option<String>,
    pub tolerance: Option<f64>,
    pub rubric: Option<String>,
    pub hidden: bool,
    pub sealed: bool,
    pub tooling: bool,
    pub product: Vec<String>,
    /// Every option as it was typed. Only the first of each name counts, but for `Product`.
    pub given: Vec<GivenOption>,
}

pub(super) struct GivenOption {
    pub name: OptionName,
    pub value: String,
    pub line: usize,
    pub is_read: bool,
}

impl DefinitionOptions {
    pub fn line(&self, name: OptionName) -> Option<usize> {
        self.given.iter().find(|given| given.name == name).map(|given| given.line)
    }

    /// Returns whether the value was read.
    pub fn set(&mut self, name: OptionName, value: String, line: usize) -> bool {
        let is_new = name == OptionName::Product || self.line(name).is_none();
        let is_read = is_new && self.read(name, &value).is_some();
        self.given.push(GivenOption { name, value, line, is_read });
        is_read
    }

    fn read(&mut self, name: OptionName, typed: &str) -> Option<()> {
        let short = || unwrapped(unwrapped(typed).trim_end_matches(['.', ';'])).to_lowercase();
        let path = || Some(typed::path(typed)).filter(|path| !path.is_empty());
        match name {
            OptionName::Timeout => {
                let timeout = parse_duration(&decimal_point(&short()));
                self.timeout = Some(timeout.filter(|timeout| !timeout.is_zero())?);
            }
            OptionName::Bar => self.bar = Some(bar(&short())?),
            OptionName::Patience => {
                let value = short();
                let rounds = value.trim_end_matches("rounds").trim_end_matches("round").trim();
                self.patience = Some(rounds.parse().ok().filter(|rounds| *rounds > 0)?);
            }
            OptionName::Target => self.target = Some(path()?),
            OptionName::Reference => self.reference = Some(path()?),
            OptionName::Tolerance => self.tolerance = Some(tolerance(&short())?),
            OptionName::Rubric => {
                self.rubric = Some(Some(typed.to_owned()).filter(|t| !t.is_empty())?)
            }
            OptionName::Hidden => self.hidden = switch(&short())?,
            OptionName::Tooling => self.tooling = switch(&short())?,
            OptionName::Sealed => self.sealed = switch(&short())?,
            OptionName::Product => self.product.extend(typed::paths(typed)),
            OptionName::Folder => return None,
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
