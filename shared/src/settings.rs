//! Settings. Each is a flag, a `DONEWHEN_<NAME>` variable, a key in the project's file or one in
//! the user's, in that order. All are validated before anything is created.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Arg, ArgAction, ArgMatches};

use crate::env::Env;
use crate::{Error, Result, text};

pub const PROJECT_FILE: &str = ".donewhen/config.toml";
const LARGEST_FILE: u64 = 1 << 20;
/// These go with the agent that they were set for. Another's key must not be sent to its server.
const OF_THE_AGENT: [&str; 3] = ["base-url", "model", "agent-args"];
/// The agent that a `base-url` alone stands for.
pub(crate) const ANY_SERVER: &str = "openai";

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

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Origin {
    Default,
    UserFile(PathBuf),
    ProjectFile,
    Variable,
    /// Frozen when the run started.
    Run,
    Flag,
}

impl Origin {
    /// Of two settings that contradict each other, that of the higher rank wins.
    pub fn rank(&self) -> u8 {
        match self {
            Self::Default => 0,
            Self::UserFile(_) => 1,
            Self::ProjectFile => 2,
            Self::Variable => 3,
            Self::Run => 4,
            Self::Flag => 5,
        }
    }

    /// How the user would find the setting `name` that came from here.
    pub fn describe(&self, name: &str) -> String {
        match self {
            Self::Default => "the default".into(),
            Self::UserFile(path) => format!("`{name}` in {}", path.display()),
            Self::ProjectFile => format!("`{name}` in {PROJECT_FILE}"),
            Self::Variable => variable(name),
            Self::Run => format!("the run's own `{name}`"),
            Self::Flag => format!("--{name}"),
        }
    }
}

impl Key {
    pub fn new(name: impl Into<String>, shape: Shape, help: &'static str) -> Self {
        Self { name: name.into(), shape, default: None, help, personal: false }
    }

    pub fn default(self, value: &'static str) -> Self {
        Self { default: Some(value), ..self }
    }

    pub fn personal(self) -> Self {
        Self { personal: true, ..self }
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

    /// The value in its usual spelling, or what was wanted instead.
    fn validate(&self, typed: &str) -> std::result::Result<String, String> {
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

/// Every setting of the three programs, which share their files.
pub fn keys() -> Vec<Key> {
    [run_keys(), call_keys(), crate::agent::keys()].concat()
}

/// The settings of a run.
pub fn run_keys() -> Vec<Key> {
    use Shape::*;
    vec![
        Key::new("rounds", Count(10_000), "Stop after this many rounds").default("8"),
        Key::new("time", Span, "Stop after this long, such as 4h or 30m"),
        Key::new("budget", Dollars, "Start no agent call once this much is spent"),
        Key::new("jobs", Count(32), "Builders that may work side by side").default("1"),
        Key::new("gate", Choice(&["agent", "checks"]), "`checks` gates with no agent")
            .default("agent"),
        Key::new("polish", Switch, "Skip the simplifier and the code reviewer").default("true"),
        Key::new("land", Choice(&["best", "done", "never"]), "What may land").default("best"),
        Key::new("message", Text("TEXT"), "The commit's subject, in place of the brief's title"),
        Key::new("keep-brief", Switch, "Leave a committed brief in place").default("false"),
        Key::new("push", Switch, "Push the run branch after each step, and the commit that lands")
            .default("false"),
        Key::new("pr", Switch, "Land on a branch of its own, and open a pull request")
            .default("false"),
        Key::new("remote", Text("NAME"), "Where to push [default: the branch's own, or origin]")
            .personal(),
        Key::new("notify", Text("CMD"), "A command to run when the run ends or pauses"),
        Key::new("setup-timeout", Span, "The deadline of Setup, Teardown and commit hooks")
            .default("30m"),
        Key::new("sign-timeout", Span, "How long signing the commit may take").default("1m"),
    ]
}

/// The settings of any call to an agent.
pub fn call_keys() -> Vec<Key> {
    use Shape::*;
    vec![
        Key::new("retry-delay", Delay, "The first wait after a failed call").default("15s"),
        Key::new("idle-timeout", Span, "End an agent that is silent this long").default("20m"),
        Key::new("call-timeout", Span, "End an agent that takes this long").default("2h"),
    ]
}

fn variable(name: &str) -> String {
    format!("DONEWHEN_{}", name.to_uppercase().replace('-', "_"))
}

#[derive(Debug, Clone, Default)]
pub struct Settings(BTreeMap<String, (String, Origin)>);

impl Settings {
    /// Reads every source. `flags` may hold any of the flags of [`Key::flags`].
    pub fn load(flags: &ArgMatches, env: &Env, project: Option<&Path>) -> Result<Self> {
        let (keys, mut settings) = (keys(), Self::default());
        for key in &keys {
            settings.set(key, key.default, Origin::Default)?;
        }
        if let Some(path) = env.config_folder().map(|folder| folder.join("config.toml")) {
            settings.read_file(&keys, &path, &Origin::UserFile(path.clone()))?;
        }
        if let Some(project) = project {
            settings.read_file(&keys, &project.join(PROJECT_FILE), &Origin::ProjectFile)?;
        }
        refuse_misspelt_variables(&keys, env)?;
        for key in &keys {
            settings.set(key, env.get(&variable(&key.name)), Origin::Variable)?;
            let raised = |id: &str| matches!(flags.try_get_one::<bool>(id), Ok(Some(true)));
            let typed = match key.shape {
                Shape::Switch if raised(&key.name) => Some("true"),
                Shape::Switch => raised(&format!("no-{}", key.name)).then_some("false"),
                _ => flags.try_get_one::<String>(&key.name).ok().flatten().map(String::as_str),
            };
            settings.set(key, typed, Origin::Flag)?;
        }
        Ok(settings)
    }

    /// The defaults, with these as if they were flags.
    pub fn from_pairs(pairs: &[(&str, &str)]) -> Result<Self> {
        let mut settings = Self::load(&ArgMatches::default(), &Env::default(), None)?;
        for (name, value) in pairs {
            settings.put(name, value)?;
        }
        Ok(settings)
    }

    /// Sets one as if it were a flag.
    pub fn put(&mut self, name: &str, value: &str) -> Result<()> {
        self.set(find(&keys(), name, "the settings")?, Some(value), Origin::Flag)
    }

    /// The values that a run keeps for its whole life.
    pub fn freeze(&self) -> BTreeMap<String, String> {
        self.0.iter().map(|(name, (value, _))| (name.clone(), value.clone())).collect()
    }

    /// Puts a run's frozen values in force, except where a flag says otherwise. A personal
    /// setting, an agent or a `notify` that the run did not keep stays as it is here.
    pub fn thaw(mut self, frozen: &BTreeMap<String, String>) -> Result<Self> {
        let mut frozen = frozen.clone();
        if frozen.contains_key("base-url") {
            frozen.entry("agent".into()).or_insert(ANY_SERVER.into());
        }
        if let (Some((asked, Origin::Flag)), Some(kept)) =
            (self.0.get("agent"), frozen.get("agent"))
            && !asked.eq_ignore_ascii_case(kept)
        {
            frozen.retain(|name, _| !OF_THE_AGENT.contains(&name.as_str()));
        }
        for key in keys() {
            let kept = frozen.get(&key.name).map(String::as_str);
            let stays = key.personal || ["agent", "notify"].contains(&key.name.as_str());
            if self.origin(&key.name) == Some(&Origin::Flag) || (stays && kept.is_none()) {
                continue;
            } else if !stays {
                self.0.remove(&key.name);
            }
            self.set(&key, key.default, Origin::Default)?;
            self.set(&key, kept.filter(|kept| Some(*kept) != key.default), Origin::Run)?;
        }
        Ok(self)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str, &Origin)> {
        self.0.iter().map(|(name, (value, origin))| (name.as_str(), value.as_str(), origin))
    }

    pub fn origin(&self, name: &str) -> Option<&Origin> {
        self.0.get(name).map(|(_, origin)| origin)
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|(value, _)| value.as_str())
    }

    pub fn words(&self, name: &str) -> Vec<String> {
        self.text(name).and_then(shlex::split).unwrap_or_default()
    }

    pub fn number<N: std::str::FromStr>(&self, name: &str) -> Option<N> {
        self.text(name)?.parse().ok()
    }

    pub fn duration(&self, name: &str) -> Option<Duration> {
        text::parse_duration(self.text(name)?)
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.text(name) == Some("true")
    }

    fn set(&mut self, key: &Key, typed: Option<&str>, origin: Origin) -> Result<()> {
        let Some(typed) = typed else { return Ok(()) };
        let place = origin.describe(&key.name);
        if key.personal && origin == Origin::ProjectFile {
            return Err(Error::usage(format!("{place}: a project's file cannot set this")).hint(
                format!("use --{}, {} or your own config.toml", key.name, variable(&key.name)),
            ));
        }
        let value = key.validate(typed).map_err(|wanted| {
            Error::usage(format!("{place} cannot be \"{}\"", text::one_line(typed, 60)))
                .hint(format!("give it {wanted}"))
        })?;
        if key.name == "agent" {
            self.make_way_for(&value, &origin);
        }
        self.0.insert(key.name.clone(), (value, origin));
        Ok(())
    }

    /// Forgets what was set beside another agent, or below it.
    fn make_way_for(&mut self, agent: &str, chosen_by: &Origin) {
        let (old, rank) = match (self.0.get("agent"), self.origin("base-url"), chosen_by) {
            (Some((old, origin)), ..) => (old.as_str(), origin.rank()),
            (None, Some(origin @ Origin::UserFile(_)), Origin::ProjectFile | Origin::Run) => {
                (ANY_SERVER, origin.rank())
            }
            _ => return,
        };
        if !old.eq_ignore_ascii_case(agent) {
            self.0.retain(|name, (_, origin)| {
                origin.rank() > rank || !OF_THE_AGENT.contains(&name.as_str())
            });
        }
    }

    fn read_file(&mut self, keys: &[Key], path: &Path, origin: &Origin) -> Result<()> {
        let file = path.display().to_string();
        let refuse = |why: String| Error::usage(format!("{file}: {}", why.trim_end()));
        let bytes = match path.metadata() {
            Err(_) if path.is_symlink() => {
                return Err(refuse("is a link that dangles or loops".into()));
            }
            Err(_) => return Ok(()),
            // Reading a pipe would never end.
            Ok(it) if !it.is_file() => return Err(refuse("is not an ordinary file".into())),
            Ok(it) if it.len() > LARGEST_FILE => return Err(refuse("is over 1 MiB".into())),
            Ok(_) => std::fs::read(path).map_err(|error| refuse(error.to_string()))?,
        };
        let source = text::decode(&bytes)
            .map_err(|line| refuse(format!("line {line} is not UTF-8")).hint("save it as UTF-8"))?;
        let table = source.parse().map_err(|error: toml::de::Error| {
            let before = &source[..error.span().map_or(0, |span| span.start)];
            let line = source.lines().nth(before.matches('\n').count()).unwrap_or_default();
            refuse(error.to_string()).hint(if line.contains(['\u{a0}', '\u{202f}', '“', '‘']) {
                "the line has a non-breaking space or a curly quote: retype it"
            } else {
                "write lines such as `rounds = 12` and `agent = \"claude\"`"
            })
        })?;
        let mut seen = Vec::new();
        for (name, value) in flatten("", table) {
            let key = find(keys, &name, &file)?;
            let typed = match value {
                toml::Value::String(text) => text,
                toml::Value::Array(words) if matches!(key.shape, Shape::Words) => {
                    let word = |it: &toml::Value| it.as_str().map_or(it.to_string(), Into::into);
                    let words: Vec<_> =
                        words.iter().map(|it| text::shell_word(&word(it))).collect();
                    words.join(" ")
                }
                toml::Value::Array(_) => return Err(refuse(format!("`{name}` cannot be a list"))),
                other => other.to_string(),
            };
            if seen.contains(&name) {
                return Err(refuse(format!("`{name}` is set twice")).hint("keep one"));
            }
            self.set(key, Some(&typed), origin.clone())?;
            seen.push(name);
        }
        Ok(())
    }
}

/// A slip in `DONEWHEN_BUDGET` would mean no budget. Names that are near no setting are left alone.
fn refuse_misspelt_variables(keys: &[Key], env: &Env) -> Result<()> {
    for name in env.iter().filter_map(|(name, _)| name.to_str()) {
        let Some(rest) = name.strip_prefix("DONEWHEN_") else { continue };
        let typed = rest.trim_start_matches("NO_").replace('_', "-");
        let meant = text::nearest(&typed, keys.iter().map(|key| key.name.as_str())).map(variable);
        if let Some(meant) = meant.filter(|meant| meant != name && env.get(name).is_some()) {
            let error = Error::usage(format!("{name} is not a setting"));
            return Err(error.hint(format!("did you mean {meant}?")));
        }
    }
    Ok(())
}

/// `model` under `[judge]` is `judge-model`, and `retry_delay` is `retry-delay`.
fn flatten(prefix: &str, table: toml::Table) -> Vec<(String, toml::Value)> {
    let entry = |(name, value): (String, toml::Value)| {
        let name = format!("{prefix}{}", name.to_lowercase().replace('_', "-"));
        match value {
            toml::Value::Table(inner) => flatten(&format!("{name}-"), inner),
            value => vec![(name, value)],
        }
    };
    table.into_iter().flat_map(entry).collect()
}

fn find<'a>(keys: &'a [Key], name: &str, place: &str) -> Result<&'a Key> {
    keys.iter().find(|key| key.name == name).ok_or_else(|| {
        let hint = match text::nearest(name, keys.iter().map(|key| key.name.as_str())) {
            Some(nearest) => format!("did you mean `{nearest}`?"),
            None => "keys are spelt like the flags of `implement-loop --help`".into(),
        };
        Error::usage(format!("{place}: there is no setting `{name}`")).hint(hint)
    })
}
