//! The settings as typed values. Each field is read from the table's key of the same name.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::key::Key;
use super::sources::Sources;
use super::table::{agent_keys, run_keys};
use crate::role::{Effort, Role};
use crate::{Context, Result};

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct RunSettings {
    pub rounds: u32,
    pub time: Option<Duration>,
    pub budget: Option<f64>,
    pub jobs: usize,
    pub retry: Retry,
    pub attempts: usize,
    pub gate: GateKind,
    pub polish: bool,
    pub land: LandMode,
    pub message: Option<String>,
    pub signoff: bool,
    pub keep_brief: bool,
    pub push: bool,
    pub pr: bool,
    pub remote: Option<String>,
    pub notify: Option<String>,
    pub browser: Option<String>,
    pub shortcuts: bool,
    pub setup_timeout: Duration,
    pub sign_timeout: Duration,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct AgentSettings {
    #[serde(skip)]
    pub main: AgentChoice,
    #[serde(skip)]
    pub roles: BTreeMap<Role, AgentChoice>,
    #[serde(skip)]
    pub fallback: AgentChoice,
    #[serde(default)]
    pub ladder: Vec<String>,
    pub protocol: Protocol,
    pub base_url: Option<String>,
    pub context: Option<u64>,
    pub billing: Billing,
    pub sandbox: bool,
    #[serde(default)]
    pub writable: Vec<String>,
    #[serde(default)]
    pub prices: Vec<String>,
    pub retry_delay: Duration,
    pub idle_timeout: Duration,
    pub call_timeout: Duration,
}

/// What is set for every role, for one role, or for the fallback agent.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct AgentChoice {
    /// What these settings' names start with, such as `judge-`.
    #[serde(skip)]
    pub prefix: String,
    /// At most one of `agent`, `agent_command` and `agent_acp` is set.
    pub agent: Option<String>,
    pub agent_command: Option<String>,
    pub agent_acp: Option<String>,
    pub model: Option<String>,
    pub effort: Option<Effort>,
    #[serde(alias = "agent-args")]
    pub args: Option<Vec<String>>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GateKind {
    #[default]
    Agent,
    Checks,
}

/// Which tree the next builder starts from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Retry {
    Auto,
    /// What a stored run did if it does not say.
    #[default]
    Repair,
    Fresh,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LandMode {
    Best,
    Done,
    Never,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Protocol {
    Tools,
    Files,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Billing {
    Login,
    Key,
}

pub(super) fn resolve(sources: &Sources) -> Result<(RunSettings, AgentSettings)> {
    let keys = agent_keys();
    let choice = |prefix: String| -> Result<AgentChoice> {
        Ok(AgentChoice { prefix: prefix.clone(), ..read(sources, &keys, &prefix)? })
    };
    let roles = Role::all().map(|role| Ok((role, choice(format!("{role}-"))?)));
    let agents = AgentSettings {
        main: choice(String::new())?,
        roles: roles.collect::<Result<_>>()?,
        fallback: choice("fallback-".into())?,
        ..read(sources, &keys, "")?
    };
    Ok((read(sources, &run_keys(), "")?, agents))
}

/// Fills a struct from those of `keys` that start with `prefix`.
fn read<T: DeserializeOwned>(sources: &Sources, keys: &[Key], prefix: &str) -> Result<T> {
    let field = |(name, value, _): (&str, &str, _)| {
        let key = keys.iter().find(|key| key.name == name)?;
        Some((name.strip_prefix(prefix)?.to_owned(), key.to_json(value)))
    };
    serde_json::from_value(sources.in_force().filter_map(field).collect())
        .context("read the settings")
}
