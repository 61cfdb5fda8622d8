//! Holds the agent, model and price for each role.

mod assignment;
mod resolve;
mod watched;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

pub use assignment::Assignment;
use assignment::RoleAgent;
use resolve::Resolver;
use watched::WatchedAgent;

use super::call::{Agent, AgentTask, Call};
use crate::cancel::Cancel;
use crate::env::Env;
use crate::process::Runner;
use crate::record::Failure;
use crate::role::Role;
use crate::settings::{AgentSettings, Settings};
use crate::{Error, Result, text};

/// How long the fallback agent keeps the calls of an agent that went silent.
const REST: Duration = Duration::from_secs(3600);
/// A program's own retries of a short outage fit in this.
const SHORTEST_PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub struct Agents {
    name: String,
    roles: BTreeMap<Role, RoleAgent>,
    fallback: Option<RoleAgent>,
    /// The agents that went silent, by name, and when.
    silences: Arc<Mutex<BTreeMap<String, (Instant, Failure)>>>,
    warnings: Vec<String>,
    settings: AgentSettings,
    runner: Runner,
}

impl Agents {
    pub fn new(settings: &Settings, env: &Env, runner: &Runner) -> Result<Self> {
        runner.sandbox.configure(settings.agents.sandbox, &settings.agents.writable)?;
        let mut resolver = Resolver::new(settings, env, runner)?;
        let roles = Role::all().map(|role| Ok((role, resolver.for_role(role)?)));
        let agents = Self {
            roles: roles.collect::<Result<_>>()?,
            fallback: resolver.fallback()?,
            silences: Arc::default(),
            name: resolver.main_name().into(),
            warnings: resolver.warnings(),
            settings: settings.agents.clone(),
            runner: runner.clone(),
        };
        if settings.run.budget.is_some() {
            agents.require_prices()?;
        }
        Ok(agents)
    }

    /// One agent in every role.
    pub fn single(agent: Arc<dyn Agent>, settings: &Settings) -> Self {
        let name = agent.name().into();
        let agent = RoleAgent::new(agent);
        let roles = Role::all().map(|role| (role, agent.clone())).collect();
        let (settings, runner) = (settings.agents.clone(), Runner::default());
        let silences = Arc::default();
        Self { name, roles, fallback: None, silences, warnings: Vec::new(), settings, runner }
    }

    /// The main agent's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn settings(&self) -> &AgentSettings {
        &self.settings
    }

    /// The call that gives `task` to an agent, with no limit on its cost.
    pub fn prepare(&self, task: &AgentTask, to: &Assignment, cancel: &Cancel) -> Call {
        Call {
            task: task.clone(),
            model: to.model.clone(),
            effort: to.effort,
            timeout: task.timeout.unwrap_or(self.settings.call_timeout),
            idle_timeout: self.settings.idle_timeout,
            dollars_left: None,
            cancel: cancel.clone(),
            runner: self.runner.clone(),
        }
    }

    /// What to tell the user once, before the first call.
    pub fn warnings(&self) -> Vec<String> {
        self.warnings.clone()
    }

    /// The warnings, for a caller that tells them before the run would.
    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }

    /// `failures` is how often builders have failed at the definition.
    pub fn assign(&self, role: Role, failures: u32) -> Assignment {
        let mut to = self.roles[&role].assign(role, failures);
        if self.fallback.is_some() && to.agent.reports_start() {
            let patience = (self.settings.idle_timeout / 10).max(SHORTEST_PATIENCE);
            to.agent = Arc::new(WatchedAgent { agent: to.agent, patience });
        }
        to
    }

    /// Keeps how the role's own agent ended a call.
    pub(super) fn note_ending(&self, role: Role, failure: Option<&Failure>) {
        let mut silences = self.silences.lock().unwrap_or_else(PoisonError::into_inner);
        let name = self.roles[&role].agent.name();
        match failure {
            Some(it) if it.silent => silences.insert(name.into(), (Instant::now(), it.clone())),
            Some(_) => None,
            None => silences.remove(name),
        };
    }

    /// The recent silence of the role's own agent.
    pub(super) fn silence(&self, role: Role) -> Option<Failure> {
        let silences = self.silences.lock().unwrap_or_else(PoisonError::into_inner);
        let (since, failure) = silences.get(self.roles[&role].agent.name())?;
        (since.elapsed() < REST).then(|| failure.clone())
    }

    /// Who takes the call while the role's own agent is at a limit, or silent.
    pub fn fallback(&self, role: Role, failures: u32) -> Option<Assignment> {
        let assignment = self.fallback.as_ref()?.assign(role, failures);
        let limited = self.roles[&role].agent.name();
        let state = if self.silence(role).is_some() { "silent" } else { "at its limit" };
        let reason = format!("{}; {limited} is {state}", assignment.reason);
        Some(Assignment { reason, ..assignment })
    }

    /// What a million of the role's tokens cost, in words.
    pub fn price(&self, role: Role) -> String {
        self.roles[&role].price(role, 0).unwrap_or("unknown".into())
    }

    fn require_prices(&self) -> Result<()> {
        let fallbacks =
            self.fallback.iter().flat_map(|agent| Role::all().map(move |role| (role, agent)));
        let mut all = self.roles.iter().map(|(role, agent)| (*role, agent)).chain(fallbacks);
        let unpriced = |(role, agent): (Role, &RoleAgent)| {
            let failures =
                (0..=agent.ladder.len() as u32).find(|it| agent.price(role, *it).is_none())?;
            Some(agent.assign(role, failures))
        };
        let Some(Assignment { agent, model, .. }) = all.find_map(unpriced) else { return Ok(()) };
        let name = agent.name();
        let (what, first, model) = match model {
            Some(model) => (model.clone(), "", model),
            None => (format!("{name}'s model"), "name it with --model, ", "MODEL".into()),
        };
        let example = text::shell_word(&format!("{model}=3,15"));
        Err(Error::usage(format!("--budget cannot be kept: the price of {what} is unknown")).hint(
            format!("{first}give dollars per million tokens in and out (--prices {example}), or limit the run with --time"),
        ))
    }
}
