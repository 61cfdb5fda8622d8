//! Who plays each role, with which model and at what price.

mod resolve;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use super::call::{Agent, AgentTask, Answer, Call};
use super::ladder;
use super::prices::Prices;
use crate::cancel::Cancel;
use crate::process::Runner;
use crate::record::CallRecord;
use crate::role::{Effort, Role};
use crate::settings::{AgentSettings, Settings};
use crate::{Error, Result, text};

#[derive(Clone)]
pub struct Agents {
    name: String,
    seats: BTreeMap<Role, Seat>,
    fallback: Option<Seat>,
    warnings: Vec<String>,
    settings: AgentSettings,
    runner: Runner,
}

/// The agent, model and effort for one call.
#[derive(Clone)]
pub struct Assignment {
    pub agent: Arc<dyn Agent>,
    pub model: Option<String>,
    pub effort: Effort,
    pub reason: String,
}

#[derive(Clone)]
struct Seat {
    agent: Arc<dyn Agent>,
    /// Cheap, mid-range and strong.
    models: Option<[String; 3]>,
    /// A fixed effort, and the setting that fixed it.
    effort: Option<(Effort, String)>,
    /// `None` for an agent that reports its own cost.
    prices: Option<Prices>,
}

impl Agents {
    /// One agent in every role.
    pub fn single(agent: Arc<dyn Agent>, settings: &Settings) -> Self {
        let name = agent.name().into();
        let seat = Seat { agent, models: None, effort: None, prices: None };
        let seats = Role::all().map(|role| (role, seat.clone())).collect();
        let (settings, runner) = (settings.agents.clone(), Runner::default());
        Self { name, seats, fallback: None, warnings: Vec::new(), settings, runner }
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
        self.seats[&role].assign(role, failures)
    }

    /// Who takes the call while the role's own agent is at a limit.
    pub fn fallback(&self, role: Role, failures: u32) -> Option<Assignment> {
        let assignment = self.fallback.as_ref()?.assign(role, failures);
        let limited = self.seats[&role].agent.name();
        let reason = format!("{}; {limited} is at its limit", assignment.reason);
        Some(Assignment { reason, ..assignment })
    }

    /// What a million of the role's tokens cost, in words.
    pub fn price(&self, role: Role) -> String {
        self.seats[&role].price(role).unwrap_or("unknown".into())
    }

    fn require_prices(&self) -> Result<()> {
        let fallbacks =
            self.fallback.iter().flat_map(|seat| Role::all().map(move |role| (role, seat)));
        let mut all = self.seats.iter().map(|(role, seat)| (*role, seat)).chain(fallbacks);
        let Some((role, seat)) = all.find(|(role, seat)| seat.price(*role).is_none()) else {
            return Ok(());
        };
        let (what, first, model) = match seat.assign(role, 0).model {
            Some(model) => (model.clone(), "", model),
            None => {
                (format!("{}'s model", seat.agent.name()), "name it with --model, ", "MODEL".into())
            }
        };
        let example = text::shell_word(&format!("{model}=3,15"));
        Err(Error::usage(format!("--budget cannot be kept: the price of {what} is unknown")).hint(
            format!("{first}give dollars per million tokens in and out (--prices {example}), or limit the run with --time"),
        ))
    }
}

impl Assignment {
    /// Makes the call. Its record has the prompt and the reply in full.
    pub fn make(&self, call: &Call, activity: &dyn Fn(&str)) -> (Answer, CallRecord) {
        let started = Instant::now();
        let answer = self.agent.call(call, activity);
        tracing::debug!(role = %call.task.role, agent = self.agent.name(), ?answer.failure);
        let record = CallRecord {
            role: call.task.role,
            round: call.task.round,
            definitions: call.task.definitions.clone(),
            agent: self.agent.name().to_owned(),
            model: self.model.clone(),
            effort: self.effort,
            reason: self.reason.clone(),
            took_ms: started.elapsed().as_millis() as u64,
            usage: answer.usage,
            failure: answer.failure.clone(),
            prompt: call.task.prompt.clone(),
            reply: answer.reply.clone(),
        };
        (answer, record)
    }
}

impl Seat {
    fn assign(&self, role: Role, failures: u32) -> Assignment {
        let step = ladder::step(role, failures);
        let model = self.models.as_ref().map(|models| models[step.tier as usize].clone());
        let (effort, reason) = match &self.effort {
            Some((effort, setting)) => (*effort, format!("set by `{setting}`")),
            None => (step.effort, step.reason),
        };
        Assignment { agent: self.agent.clone(), model, effort, reason }
    }

    fn price(&self, role: Role) -> Option<String> {
        match &self.prices {
            None => Some("as reported".into()),
            Some(prices) => {
                prices.get(self.assign(role, 0).model.as_deref()).map(|price| price.to_string())
            }
        }
    }
}
