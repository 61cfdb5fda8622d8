//! The settings as text, each with where it came from. A nearer source replaces a farther one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use clap::ArgMatches;

use super::file;
use super::key::{Key, Shape, find};
use super::table::{Name, keys};
use super::trust::Approvals;
use crate::env::Env;
use crate::{Error, Result, text};

pub const PROJECT_FILE: &str = ".donewhen/config.toml";
/// These go with the agent that they were set for. Another's key must not be sent to its server.
const OF_THE_AGENT: [Name; 3] = [Name::BaseUrl, Name::Model, Name::AgentArgs];
const PUBLISHING: [Name; 2] = [Name::Push, Name::Pr];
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
    /// A command that an older release stored on the branch of a run from another machine.
    RunBranch,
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
            Self::Run | Self::RunBranch => 4,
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
            Self::RunBranch => format!("`{name}` on the run's branch"),
            Self::Flag => format!("--{name}"),
        }
    }
}

fn variable(name: &str) -> String {
    format!("DONEWHEN_{}", name.to_uppercase().replace('-', "_"))
}

#[derive(Debug, Clone, Default)]
pub(super) struct Sources {
    values: BTreeMap<String, (String, Origin)>,
    approvals: Approvals,
    /// The switches that would publish work, and that someone other than the user turned on.
    pub ignored: Vec<(Name, Origin)>,
}

impl Sources {
    pub fn load(flags: &ArgMatches, env: &Env, project: Option<&Path>) -> Result<Self> {
        let (keys, mut settings) = (keys(), Self::default());
        for key in &keys {
            settings.set(key, key.default, Origin::Default)?;
        }
        if let Some(path) = env.config_folder().map(|folder| folder.join("config.toml")) {
            settings.read_file(&keys, &path, &Origin::UserFile(path.clone()))?;
        }
        if let Some(project) = project {
            settings.approvals = Approvals::load(env, project);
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

    /// Sets one as if it were a flag.
    pub fn put(&mut self, name: &str, value: &str) -> Result<()> {
        self.set(find(&keys(), name, "the settings")?, Some(value), Origin::Flag)
    }

    /// A personal setting, an agent or a `notify` that the run did not keep stays as it is here.
    pub fn thaw(mut self, frozen: &BTreeMap<String, String>) -> Result<Self> {
        let mut frozen = frozen.clone();
        if frozen.contains_key(Name::BaseUrl.as_str()) {
            frozen.entry(Name::Agent.to_string()).or_insert(ANY_SERVER.into());
        }
        if let (Some((asked, Origin::Flag)), Some(kept)) =
            (self.values.get(Name::Agent.as_str()), frozen.get(Name::Agent.as_str()))
            && !asked.eq_ignore_ascii_case(kept)
        {
            frozen.retain(|name, _| !Name::is_one_of(name, &OF_THE_AGENT));
        }
        for key in keys() {
            let kept = frozen.get(&key.name).map(String::as_str);
            let stays = key.personal || Name::is_one_of(&key.name, &[Name::Agent, Name::Notify]);
            if self.origin(&key.name) == Some(&Origin::Flag) || (stays && kept.is_none()) {
                continue;
            } else if !stays {
                self.values.remove(&key.name);
            }
            self.set(&key, key.default, Origin::Default)?;
            self.set(&key, kept.filter(|kept| Some(*kept) != key.default), Origin::Run)?;
        }
        Ok(self)
    }

    /// Like [`Self::thaw`], for what a run's branch says. Anyone who can push may have written it.
    pub fn thaw_shared(self, shared: &BTreeMap<String, String>) -> Result<Self> {
        let (mut frozen, mut own, mut ignored) = (shared.clone(), self.values.clone(), Vec::new());
        let keys = keys();
        for key in keys.iter().filter(|key| key.personal || key.is_command) {
            frozen.remove(&key.name);
        }
        for name in PUBLISHING {
            let asked = frozen.remove(name.as_str()).is_some_and(|it| it == "true");
            // Without its `pr`, the user's --push would land the run on the start branch itself.
            if asked && self.is_on(Name::Push) {
                frozen.insert(name.to_string(), "true".into());
            } else if asked && self.origin(name.as_str()) == Some(&Origin::Default) {
                ignored.push((name, Origin::RunBranch));
            }
        }
        let mut thawed = Self { ignored, ..self.thaw(&frozen)? };
        for name in PUBLISHING.map(Name::as_str).into_iter().filter(|it| !frozen.contains_key(*it))
        {
            thawed.values.extend(own.remove_entry(name));
        }
        let own_agent = own.get(Name::Agent.as_str()).map(|(agent, _)| agent);
        let is_other_agent =
            own_agent.zip(frozen.get(Name::Agent.as_str())).is_some_and(|(a, b)| a != b);
        if is_other_agent {
            own.retain(|name, (_, by)| *by == Origin::Flag || name != Name::AgentArgs.as_str());
        }
        for key in keys.iter().filter(|key| key.is_command) {
            match own.remove_entry(&key.name) {
                Some((name, value)) => drop(thawed.values.insert(name, value)),
                None => {
                    thawed.set(key, shared.get(&key.name).map(|it| &**it), Origin::RunBranch)?
                }
            }
        }
        Ok(thawed)
    }

    /// Every value, also those that [`Self::in_force`] leaves out.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str, &Origin)> {
        self.values.iter().map(|(name, (value, origin))| (name.as_str(), value.as_str(), origin))
    }

    /// The values that are neither overruled nor waiting for the user's approval.
    pub fn in_force(&self) -> impl Iterator<Item = (&str, &str, &Origin)> {
        self.iter().filter(|it| !self.is_overruled(it.0) && !self.awaits_approval(*it))
    }

    /// An agent can be chosen in several ways, by different sources. The nearest wins.
    pub fn is_overruled(&self, name: &str) -> bool {
        // In one source, the later of these wins.
        const WAYS: [&str; 3] = ["agent", "agent-acp", "agent-command"];
        let Some((role, own)) =
            WAYS.iter().enumerate().find_map(|(own, way)| Some((name.strip_suffix(way)?, own)))
        else {
            return false;
        };
        let rank =
            |way: usize| (self.origin(&format!("{role}{}", WAYS[way])).map(Origin::rank), way);
        (0..WAYS.len()).any(|other| rank(other) > rank(own))
    }

    pub fn awaits_approval(&self, (name, value, origin): (&str, &str, &Origin)) -> bool {
        static KEYS: LazyLock<Vec<Key>> = LazyLock::new(keys);
        matches!(origin, Origin::ProjectFile | Origin::RunBranch)
            && KEYS.iter().any(|key| key.is_command && key.name == name)
            && !self.approvals.has(name, value)
    }

    pub fn approve(&mut self, name: &str, command: &str) -> Result<()> {
        self.approvals.add(name, command)
    }

    fn is_on(&self, switch: Name) -> bool {
        self.values.get(switch.as_str()).is_some_and(|(value, _)| value == "true")
    }

    pub fn origin(&self, name: &str) -> Option<&Origin> {
        self.values.get(name).map(|(_, origin)| origin)
    }

    fn read_file(&mut self, keys: &[Key], path: &Path, origin: &Origin) -> Result<()> {
        for (key, typed) in file::read(keys, path)? {
            self.set(key, Some(&typed), origin.clone())?;
        }
        Ok(())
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
        let switch = PUBLISHING.into_iter().find(|name| name.as_str() == key.name);
        if let Some(switch) = switch.filter(|_| origin == Origin::ProjectFile && value == "true") {
            self.ignored.push((switch, origin));
            return Ok(());
        }
        if key.name == Name::Agent.as_str() {
            self.forget_other_agent(&value, &origin);
        }
        self.values.insert(key.name.clone(), (value, origin));
        Ok(())
    }

    /// Forgets what was set beside another agent, or below it.
    fn forget_other_agent(&mut self, agent: &str, chosen_by: &Origin) {
        let (old, rank) = match (
            self.values.get(Name::Agent.as_str()),
            self.origin(Name::BaseUrl.as_str()),
            chosen_by,
        ) {
            (Some((old, origin)), ..) => (old.as_str(), origin.rank()),
            (None, Some(origin @ Origin::UserFile(_)), Origin::ProjectFile | Origin::Run) => {
                (ANY_SERVER, origin.rank())
            }
            _ => return,
        };
        if !old.eq_ignore_ascii_case(agent) {
            self.values.retain(|name, (_, origin)| {
                origin.rank() > rank || !Name::is_one_of(name, &OF_THE_AGENT)
            });
        }
    }
}

/// A typing error in `DONEWHEN_BUDGET` would mean no budget. Names that are near no setting are left alone.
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
