//! Settings. Each is a flag, a `DONEWHEN_<NAME>` variable, a key in the project's file or one in
//! the user's, in that order. All are validated before anything is created.

mod file;
mod key;
mod sources;
mod table;
#[cfg(test)]
mod tests;
mod typed;

use std::collections::BTreeMap;
use std::path::Path;

use clap::ArgMatches;

pub use key::{Key, Shape};
pub(crate) use sources::ANY_SERVER;
use sources::Sources;
pub use sources::{Origin, PROJECT_FILE};
pub use table::{Name, agent_keys, keys, run_keys};
pub use typed::{AgentChoice, AgentSettings, Billing, GateKind, LandMode, Protocol, RunSettings};

use crate::Result;
use crate::env::Env;

#[derive(Debug, Clone)]
pub struct Settings {
    pub run: RunSettings,
    pub agents: AgentSettings,
    sources: Sources,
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
        self.iter().map(|(name, value, _)| (name.to_owned(), value.to_owned())).collect()
    }

    /// Puts a run's frozen values in force, except where a flag says otherwise.
    pub fn thaw(self, frozen: &BTreeMap<String, String>) -> Result<Self> {
        Self::resolve(self.sources.thaw(frozen)?)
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
