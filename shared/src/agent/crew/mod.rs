//! Who plays each role, with which model and at what price.

mod hiring;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::prices::Prices;
use super::{Agent, Answer, Call, Role, ventilation};
use crate::record::CallRecord;
use crate::{Error, Result, text};

#[derive(Clone)]
pub struct Crew {
    name: String,
    seats: BTreeMap<Role, Seat>,
    fallback: Option<Seat>,
    warnings: Vec<String>,
}

/// The agent, model and effort for one call.
#[derive(Clone)]
pub struct Assignment {
    pub agent: Arc<dyn Agent>,
    pub model: Option<String>,
    pub effort: String,
    pub reason: String,
}

#[derive(Clone)]
struct Seat {
    agent: Arc<dyn Agent>,
    /// Cheap, mid-range and strong.
    models: Option<[String; 3]>,
    /// A fixed effort, and the setting that fixed it.
    effort: Option<(String, String)>,
    /// `None` for an agent that reports its own cost.
    prices: Option<Prices>,
}

impl Crew {
    /// One agent in every role.
    pub fn single(agent: Arc<dyn Agent>) -> Self {
        let name = agent.name().into();
        let seat = Seat { agent, models: None, effort: None, prices: None };
        let seats = Role::ALL.map(|role| (role, seat.clone())).into();
        Self { name, seats, fallback: None, warnings: Vec::new() }
    }

    /// The main agent's name.
    pub fn name(&self) -> &str {
        &self.name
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
        let fallbacks = self.fallback.iter().flat_map(|seat| Role::ALL.map(|role| (role, seat)));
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
    /// With the prompt and the reply in full.
    pub fn record(&self, call: &Call, answer: &Answer, took: Duration) -> CallRecord {
        CallRecord {
            role: call.role,
            round: call.round,
            definitions: call.definitions.clone(),
            agent: self.agent.name().to_owned(),
            model: self.model.clone(),
            effort: self.effort.clone(),
            reason: self.reason.clone(),
            took_ms: took.as_millis() as u64,
            usage: answer.usage,
            failure: answer.failure.clone(),
            prompt: call.prompt.clone(),
            reply: answer.reply.clone(),
        }
    }
}

impl Seat {
    fn assign(&self, role: Role, failures: u32) -> Assignment {
        let rung = ventilation::rung(role, failures);
        let model = self.models.as_ref().map(|models| models[rung.tier as usize].clone());
        let (effort, reason) = match &self.effort {
            Some((effort, setting)) => (effort.clone(), format!("set by `{setting}`")),
            None => (rung.effort.into(), rung.reason),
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
