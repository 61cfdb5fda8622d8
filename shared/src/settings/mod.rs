//! Settings. Each is a flag, a `DONEWHEN_<NAME>` variable, a key in the project's file or one in
//! the user's, in that order. All are validated before anything is created.

mod file;
mod key;
mod sources;
mod table;
#[cfg(test)]
mod tests;
mod trust;
mod typed;

use std::collections::BTreeMap;
use std::path::Path;

use clap::ArgMatches;

pub use key::{Key, Shape};
pub(crate) use sources::ANY_SERVER;
use sources::Sources;
pub use sources::{Origin, PROJECT_FILE};
pub use table::{Name, agent_keys, keys, run_keys};
pub use typed::{
    AgentChoice, AgentSettings, Billing, GateKind, LandMode, Protocol, Retry, RunSettings,
};

use crate::env::Env;
use crate::{Error, Result};

#[derive(Debug, Clone)]
pub struct Settings {
    pub run: RunSettings,
    pub agents: AgentSettings,
    sources: Sources,
}

/// Which of a project's commands a program is about to run.
#[derive(Clone, Copy, PartialEq)]
pub enum NeededCommands {
    Agents,
    /// `notify` too.
    All,
}

impl Settings {
    /// Reads every source. `flags` may hold any of the flags of [`Key::flags`].
    pub fn load(flags: &ArgMatches, env: &Env, project: Option<&Path>) -> Result<Self> {
        Self::resolve(Sources::load(flags, env, project)?)
    }

    /// The defaults, with these as if they were flags.
    pub fn from_pairs(pairs: &[(&str, &str)]) -> Result<Self> {
        let mut sources = Sources::load(&ArgMatches::default(), &Env::default(), None)?;
        pairs.iter().try_for_each(|(name, value)| sources.put(name, value))?;
        Self::resolve(sources)
    }

    /// Sets one as if it were a flag.
    pub fn with(mut self, name: Name, value: &str) -> Result<Self> {
        self.sources.put(name.as_str(), value)?;
        Self::resolve(self.sources)
    }

    /// The values that a run keeps for its whole life.
    pub fn freeze(&self) -> BTreeMap<String, String> {
        self.sources.in_force().map(|(name, value, _)| (name.into(), value.into())).collect()
    }

    /// Those of [`Self::freeze`] that the run's branch may hold. A command may have a key in it.
    pub fn shareable(&self) -> BTreeMap<String, String> {
        let mut frozen = self.freeze();
        for key in keys().iter().filter(|key| key.personal || key.is_command) {
            frozen.remove(&key.name);
        }
        frozen
    }

    /// Puts a run's frozen values in force, except where a flag says otherwise.
    pub fn thaw(self, frozen: &BTreeMap<String, String>) -> Result<Self> {
        Self::resolve(self.sources.thaw(frozen)?)
    }

    /// Like [`Self::thaw`], for the values on the branch of a run that started on another machine.
    pub fn thaw_shared(self, shared: &BTreeMap<String, String>) -> Result<Self> {
        Self::resolve(self.sources.thaw_shared(shared)?)
    }

    /// The commands that the user has not approved, a line each. None of them is in force.
    pub fn unapproved_commands(&self) -> Vec<String> {
        let waiting = self.iter().filter(|it| self.sources.awaits_approval(*it));
        waiting.map(describe_command).collect()
    }

    /// Remembers that the user approves every command of the project's, and puts them in force.
    pub fn approve_commands(self) -> Result<Self> {
        let mut sources = self.sources.clone();
        for (name, command, _) in self.iter().filter(|it| self.sources.awaits_approval(*it)) {
            sources.approve(name, command)?;
        }
        Self::resolve(sources)
    }

    /// Refuses to go on without a command that waits for approval, unless `confirm` gets that from
    /// the user. Another agent must not be paid in silence for the work of the project's own.
    pub fn approved(
        self,
        needed: NeededCommands,
        confirm: impl FnOnce(&str) -> Result<bool>,
    ) -> Result<Self> {
        let is_needed = |name: &str| {
            !self.sources.is_overruled(name)
                && (needed == NeededCommands::All || name != Name::Notify.as_str())
        };
        let waiting = self.iter().filter(|it| is_needed(it.0) && self.sources.awaits_approval(*it));
        let waiting: Vec<_> = waiting.collect();
        if waiting.is_empty() {
            return Ok(self);
        }
        let lines: String =
            waiting.iter().map(|it| format!("\n  {}", describe_command(*it))).collect();
        if !confirm(&format!("This project wants to run:{lines}\nAllow that from now on?"))? {
            let is_stored = waiting.iter().any(|(.., origin)| **origin == Origin::RunBranch);
            let stamp = if is_stored { " STAMP" } else { "" };
            return Err(Error::usage(format!(
                "you have not approved what this project runs:{lines}"
            ))
            .hint(format!("read it, then approve it with `implement-loop trust{stamp}`")));
        }
        let mut sources = self.sources.clone();
        waiting.iter().try_for_each(|(name, command, _)| sources.approve(name, command))?;
        Self::resolve(sources)
    }

    /// `push` or `pr`, with who asked for it, where the user's own settings say nothing about it.
    pub fn ignored_switches(&self) -> impl Iterator<Item = &(Name, Origin)> {
        let is_unset = |name: Name| self.origin(name) == Some(&Origin::Default);
        self.sources.ignored.iter().filter(move |(name, _)| is_unset(*name))
    }

    /// The name, text and origin of each setting that has a value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str, &Origin)> {
        self.sources.iter()
    }

    pub fn origin(&self, name: Name) -> Option<&Origin> {
        self.sources.origin(name.as_str())
    }

    pub fn is_flag(&self, name: Name) -> bool {
        self.origin(name) == Some(&Origin::Flag)
    }

    fn resolve(sources: Sources) -> Result<Self> {
        let (run, agents) = typed::resolve(&sources)?;
        Ok(Self { run, agents, sources })
    }
}

/// The command is shown with escapes, so that no character in it can hide another.
fn describe_command((name, command, origin): (&str, &str, &Origin)) -> String {
    format!("{}: {command:?}", origin.describe(name))
}
