//! Picks the model and the effort for a call, makes the call and records it.

use std::sync::Arc;
use std::time::Instant;

use crate::agent::call::{Agent, Answer, Call};
use crate::agent::ladder;
use crate::agent::prices::Prices;
use crate::record::CallRecord;
use crate::role::{Effort, Role};

/// The agent, model and effort for one call.
#[derive(Clone)]
pub struct Assignment {
    pub agent: Arc<dyn Agent>,
    pub model: Option<String>,
    pub effort: Effort,
    pub reason: String,
}

#[derive(Clone)]
pub struct RoleAgent {
    pub agent: Arc<dyn Agent>,
    /// Cheap, mid-range and strong.
    pub models: Option<[String; 3]>,
    /// A fixed effort, and the setting that fixed it.
    pub effort: Option<(Effort, String)>,
    /// The model and effort after each number of failures. It outranks `models` and `effort`.
    pub ladder: Vec<(String, Effort)>,
    /// `None` for an agent that reports its own cost.
    pub prices: Option<Prices>,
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
            tools: answer.tools.in_brief(),
            prompt: call.task.prompt.clone(),
            reply: answer.reply.clone(),
        };
        (answer, record)
    }
}

impl RoleAgent {
    pub fn new(agent: Arc<dyn Agent>) -> Self {
        Self { agent, models: None, effort: None, ladder: Vec::new(), prices: None }
    }

    pub fn assign(&self, role: Role, failures: u32) -> Assignment {
        let step = ladder::step(role, failures);
        if let Some((model, effort)) = self.ladder.get(failures as usize).or(self.ladder.last()) {
            let (model, reason) =
                (Some(model.clone()), format!("set by `ladder`: {}", step.reason));
            return Assignment { agent: self.agent.clone(), model, effort: *effort, reason };
        }
        let model = self.models.as_ref().map(|models| models[step.tier as usize].clone());
        let (effort, reason) = match &self.effort {
            Some((effort, setting)) => (*effort, format!("set by `{setting}`")),
            None => (step.effort, step.reason),
        };
        Assignment { agent: self.agent.clone(), model, effort, reason }
    }

    pub fn price(&self, role: Role, failures: u32) -> Option<String> {
        match &self.prices {
            None => Some("as reported".into()),
            Some(prices) => prices
                .get(self.assign(role, failures).model.as_deref())
                .map(|price| price.to_string()),
        }
    }
}
