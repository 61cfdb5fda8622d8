//! Settings. Each is a flag, a `DONEWHEN_<NAME>` variable, a key in the project's file or one in
//! the user's, in that order. All are validated before anything is created.

mod file;
mod key;
mod table;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::ArgMatches;

use crate::env::Env;
use crate::{Error, Result, text};
pub use key::{Key, Shape};
pub use table::{agent_keys, keys, run_keys};

pub const PROJECT_FILE: &str = ".donewhen/config.toml";
/// These go with the agent that they were set for. Another's key must not be sent to its server.
const OF_THE_AGENT: [&str; 3] = ["base-url", "model", "agent-args"];
/// The agent that a `base-url` alone stands for.
pub(crate) const ANY_SERVER: &str = "openai";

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

fn find<'a>(keys: &'a [Key], name: &str, place: &str) -> Result<&'a Key> {
    keys.iter().find(|key| key.name == name).ok_or_else(|| {
        let hint = match text::nearest(name, keys.iter().map(|key| key.name.as_str())) {
            Some(nearest) => format!("did you mean `{nearest}`?"),
            None => "keys are spelt like the flags of `implement-loop --help`".into(),
        };
        Error::usage(format!("{place}: there is no setting `{name}`")).hint(hint)
    })
}
