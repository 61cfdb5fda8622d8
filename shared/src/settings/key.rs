//! One setting: its flag, and the values that it takes.

use clap::{Arg, ArgAction};

use crate::{Error, Result, text};

#[derive(Debug, Clone)]
pub struct Key {
    /// As the flag is spelt, without its dashes.
    pub name: String,
    pub shape: Shape,
    pub default: Option<&'static str>,
    /// Empty keeps the flag out of `--help`.
    pub help: &'static str,
    /// Says where a key is sent, or what is trusted: never taken from a project or a run branch.
    pub personal: bool,
    /// Says what to run: kept off the run branch, and taken from a project only once approved.
    pub is_command: bool,
}

#[derive(Debug, Clone, Copy)]
pub enum Shape {
    /// With the name of its value in `--help`.
    Text(&'static str),
    /// Words, given as a TOML array or as one line with shell quoting.
    Words,
    Choice(&'static [&'static str]),
    /// A whole number from 1 to this.
    Count(u32),
    /// A length of time above zero.
    Span,
    /// A length of time that may be zero.
    Delay,
    Dollars,
    /// On or off. The flag has a `--no-` twin.
    Switch,
}

impl Key {
    pub fn new(name: impl ToString, shape: Shape, help: &'static str) -> Self {
        Self {
            name: name.to_string(),
            shape,
            default: None,
            help,
            personal: false,
            is_command: false,
        }
    }

    pub fn default(self, value: &'static str) -> Self {
        Self { default: Some(value), ..self }
    }

    pub fn personal(self) -> Self {
        Self { personal: true, ..self }
    }

    pub fn command(self) -> Self {
        Self { is_command: true, ..self }
    }

    /// The flag, or a switch's two.
    pub fn flags(&self) -> Vec<Arg> {
        let default = self.default.map(|value| format!(" [default: {value}]")).unwrap_or_default();
        let flag = |name: String| Arg::new(name.clone()).long(name).help(self.help);
        let plain = flag(self.name.clone()).hide(self.help.is_empty());
        let value_name = match self.shape {
            Shape::Switch => {
                let (on, negation) = (self.default == Some("true"), format!("no-{}", self.name));
                let twin = flag(negation.clone()).hide(!on).overrides_with(self.name.clone());
                let plain = plain.hide(on || self.help.is_empty()).overrides_with(negation);
                return [plain, twin].map(|it| it.action(ArgAction::SetTrue)).into();
            }
            Shape::Text(name) => name.to_owned(),
            Shape::Words => "WORDS".into(),
            Shape::Choice(choices) => choices.join("|"),
            Shape::Count(_) => "N".into(),
            Shape::Span | Shape::Delay => "TIME".into(),
            Shape::Dollars => "USD".into(),
        };
        let plain = plain.allow_hyphen_values(matches!(self.shape, Shape::Words));
        let plain = plain.allow_negative_numbers(true).value_name(value_name);
        vec![plain.help(format!("{}{default}", self.help))]
    }

    /// A value that has passed [`Self::validate`], as the JSON that its typed field is read from.
    pub(super) fn to_json(&self, value: &str) -> serde_json::Value {
        match self.shape {
            Shape::Text(_) | Shape::Choice(_) => value.into(),
            Shape::Words => shlex::split(value).into(),
            Shape::Span | Shape::Delay => serde_json::json!(text::parse_duration(value)),
            Shape::Count(_) | Shape::Dollars | Shape::Switch => value.parse().unwrap_or_default(),
        }
    }

    /// The value in its usual spelling, or what was wanted instead.
    pub(super) fn validate(&self, typed: &str) -> std::result::Result<String, String> {
        let (value, lower) = (typed.trim(), typed.trim().to_lowercase());
        let (valid, wanted) = match self.shape {
            Shape::Text(_) => {
                let fine = !value.is_empty() && !value.contains('\0');
                (fine.then(|| value.to_owned()), "some text".to_owned())
            }
            Shape::Words => (shlex::split(value).map(|_| value.into()), "closed quotes".into()),
            Shape::Choice(choices) => (
                choices.contains(&lower.as_str()).then_some(lower),
                format!("one of {}", choices.join(", ")),
            ),
            Shape::Count(most) => (
                value.parse().ok().filter(|n| (1..=most).contains(n)).map(|n| n.to_string()),
                format!("a whole number from 1 to {most}"),
            ),
            Shape::Span | Shape::Delay => (
                text::parse_duration(value)
                    .filter(|span| matches!(self.shape, Shape::Delay) || !span.is_zero())
                    .map(|_| lower),
                "a length of time such as 90s, 30m or 1.5h".into(),
            ),
            Shape::Dollars => (
                (value.trim_start_matches('$').parse().ok())
                    .filter(|dollars: &f64| dollars.is_finite() && *dollars > 0.0)
                    .map(|dollars| dollars.to_string()),
                "an amount of dollars above zero, such as 25 or 0.50".into(),
            ),
            Shape::Switch => (
                match lower.as_str() {
                    "true" | "yes" | "on" | "1" => Some("true".into()),
                    "false" | "no" | "off" | "0" => Some("false".into()),
                    _ => None,
                },
                "true or false".into(),
            ),
        };
        valid.ok_or(wanted)
    }
}

pub(super) fn find<'a>(keys: &'a [Key], name: &str, place: &str) -> Result<&'a Key> {
    keys.iter().find(|key| key.name == name).ok_or_else(|| {
        let hint = match text::nearest(name, keys.iter().map(|key| key.name.as_str())) {
            Some(nearest) => format!("did you mean `{nearest}`?"),
            None => "keys are spelt like the flags of `implement-loop --help`".into(),
        };
        Error::usage(format!("{place}: there is no setting `{name}`")).hint(hint)
    })
}
