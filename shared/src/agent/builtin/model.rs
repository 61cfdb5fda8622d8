//! One model for the length of a call: it sends requests, counts what they cost, and learns what
//! the server will not take.

use std::time::Duration;

use serde_json::Value;

use super::Builtin;
use super::dialect::{Dialect, Request, Stop, Turn};
use super::http::Connection;
use crate::agent::call::Call;
use crate::agent::call::items_of;
use crate::agent::prices::Tokens;
use crate::record::Failure;
use crate::record::FailureKind;
use crate::record::Usage;
use crate::role::Effort;
use crate::text;

/// Fields that a request works without, each with the word by which a server complains of it.
const OPTIONAL: [(&str, &str); 10] = [
    ("reasoning_effort", "reasoning"),
    ("reasoning_effort", "thinking"),
    ("reasoning", "effort"),
    ("output_config", "effort"),
    ("output_config", "output_config"),
    ("thinking", "thinking"),
    ("thinking", "adaptive"),
    ("stream_options", "stream_options"),
    ("response_format", "response_format"),
    ("cache_control", "cache_control"),
];
const EFFORT_FIELDS: [&str; 3] = ["reasoning_effort", "reasoning", "output_config"];
/// A longer wait is the caller's, who can show it and call another agent.
const LONGEST_WAIT: Duration = Duration::from_secs(90);
const RETRIES: u32 = 3;

/// What has been found out about one model, kept from call to call.
#[derive(Clone, Default)]
pub struct Known {
    /// The name that the server gave, where the settings give none.
    name: Option<String>,
    pub context: Option<u64>,
    /// Whether it can call tools.
    pub tools: Option<bool>,
    dialect: Option<Dialect>,
    refused: Vec<&'static str>,
    stops_at_high: bool,
    max_tokens: Option<u64>,
}

pub struct Model<'a> {
    pub agent: &'a Builtin,
    pub call: &'a Call,
    pub activity: &'a dyn Fn(&str),
    pub known: Known,
    pub notices: Vec<String>,
    pub denied: Vec<String>,
    connection: Connection<'a>,
    tokens: Tokens,
    reported_cost: Option<f64>,
    turns: u32,
}

impl<'a> Model<'a> {
    pub fn new(
        agent: &'a Builtin,
        call: &'a Call,
        activity: &'a dyn Fn(&str),
        known: Known,
    ) -> Result<Self, Failure> {
        let mut model = Self {
            agent,
            call,
            activity,
            known,
            notices: Vec::new(),
            denied: Vec::new(),
            connection: Connection::new(&agent.server, call)?,
            tokens: Tokens::default(),
            reported_cost: None,
            turns: 0,
        };
        if call.model.is_none() && model.known.name.is_none() {
            model.ask_server_for_name()?;
        }
        model.known.context = model.known.context.or(agent.context).or(agent.server.context);
        Ok(model)
    }

    pub fn name(&self) -> &str {
        self.call.model.as_deref().or(self.known.name.as_deref()).unwrap_or("default")
    }

    pub fn time_left(&self) -> Duration {
        self.connection.time_left()
    }

    pub fn usage(&self) -> Usage {
        let price = self.agent.prices.get(Some(self.name()));
        // A server that counts no tokens has still used some, unless they are free.
        let counted =
            self.turns == 0 || self.tokens != Tokens::default() || self.agent.server.preset.local;
        let priced = price.filter(|_| counted).map(|price| price.of(self.tokens));
        self.tokens.usage(self.reported_cost.or(priced))
    }

    /// The model's next reply. The caller retries a call that fails at its first request, but
    /// would lose a conversation that is under way, so that gets a few retries here.
    pub fn ask(&mut self, request: &Request) -> Result<Turn, Failure> {
        let spent = self.usage().cost_usd.zip(self.call.dollars_left);
        if self.turns > 0 && spent.is_some_and(|(spent, left)| spent >= left) {
            return Err(Failure::new(
                FailureKind::Transient,
                "stopped midway: the budget is spent",
            ));
        }
        let mut retries = 0;
        loop {
            let dialect = self.known.dialect.unwrap_or(self.agent.server.preset.dialect);
            let body = self.body(dialect, request);
            let failure = match self.send(dialect, &body) {
                Ok(turn) => return Ok(turn),
                Err(failure) => failure,
            };
            if failure.cause == FailureKind::Rejected && self.adapt(&failure.message, &body) {
                continue;
            }
            match self.wait_after(&failure, retries).filter(|_| request.messages.len() > 1) {
                Some(wait) => {
                    (self.activity)(&format!(
                        "retrying in {}: {}",
                        text::duration(wait),
                        failure.message
                    ));
                    self.call.cancel.sleep(wait);
                    retries += 1;
                }
                None => return Err(failure),
            }
        }
    }

    fn body(&self, dialect: Dialect, request: &Request) -> Value {
        let above_high = self.call.effort > Effort::High;
        let effort =
            if above_high && self.known.stops_at_high { Effort::High } else { self.call.effort };
        let request =
            Request { max_tokens: self.known.max_tokens.or(request.max_tokens), ..*request };
        let mut body = dialect.body(&request, self.name(), effort.into());
        if let Some(fields) = body.as_object_mut() {
            fields.extend(self.agent.server.preset.extra.clone());
            fields.retain(|name, _| !self.known.refused.contains(&name.as_str()));
        }
        body
    }

    fn send(&mut self, dialect: Dialect, body: &Value) -> Result<Turn, Failure> {
        let mut turn = Turn::default();
        let ended = self
            .connection
            .exchange(dialect.path(), Some(body), &mut |event| dialect.read(event, &mut turn));
        self.tokens += turn.tokens;
        if let Some(cost) = turn.cost.filter(|cost| *cost >= 0.0) {
            *self.reported_cost.get_or_insert(0.0) += cost;
        }
        ended?;
        self.turns += 1;
        dialect.finish(&mut turn);
        match turn.stop {
            None => {
                Err(Failure::new(FailureKind::Transient, "the stream ended before the reply did"))
            }
            Some(Stop::Refused) => {
                Err(Failure::new(FailureKind::Rejected, "the model refused the task"))
            }
            Some(_) => Ok(turn),
        }
    }

    /// Gives up something that the server complained of. False if there is nothing to give up.
    fn adapt(&mut self, complaint: &str, body: &Value) -> bool {
        let complaint = complaint.to_lowercase();
        let is_first_chat = body["messages"].as_array().is_some_and(|all| {
            self.agent.server.preset.dialect == Dialect::Chat
                && all.iter().all(|it| it["role"] != "assistant")
        });
        if complaint.contains("v1/responses") && is_first_chat {
            self.known.dialect = Some(Dialect::Responses);
            return true;
        }
        if let Some(most) = body["max_tokens"].as_u64().filter(|_| complaint.contains("max_tokens"))
        {
            if complaint.contains("max_completion_tokens") {
                self.known.refused.push("max_tokens");
            }
            self.known.max_tokens = Some(most / 2);
            return most > 2000;
        }
        let named =
            |(field, word): &&(&str, &str)| complaint.contains(word) && !body[field].is_null();
        let Some((field, _)) = OPTIONAL.iter().find(named) else { return false };
        if !EFFORT_FIELDS.contains(field) {
            self.known.refused.push(field);
        } else if self.call.effort > Effort::High && !self.known.stops_at_high {
            self.known.stops_at_high = true;
        } else {
            self.known.refused.push(field);
            self.notices
                .push(format!("{} does not take this effort, so none is sent", self.name()));
        }
        true
    }

    fn wait_after(&self, failure: &Failure, retries: u32) -> Option<Duration> {
        let wait = match (failure.cause, failure.resets_at) {
            // Our own deadlines are final.
            (FailureKind::Transient, _) if *failure == self.call.fell_silent() => return None,
            (FailureKind::Transient | FailureKind::Limit, None) => {
                self.agent.retry_delay * (1 << retries)
            }
            (FailureKind::Limit, Some(reset)) => {
                jiff::Timestamp::now().duration_until(reset).try_into().unwrap_or_default()
            }
            _ => return None,
        };
        (retries < RETRIES && wait <= LONGEST_WAIT && wait < self.time_left()).then_some(wait)
    }

    fn ask_server_for_name(&mut self) -> Result<(), Failure> {
        let mut listing = Value::Null;
        let asked = self.connection.exchange("models", None, &mut |event| {
            listing = event.clone();
            Ok(())
        });
        match asked {
            // A server with no list has one model, and takes any name.
            Err(failure) if failure.message.starts_with("HTTP") => {}
            other => other?,
        }
        let can_chat = |it: &&Value| it["id"].as_str().is_some_and(|id| !id.contains("embed"));
        let models: Vec<_> = items_of(&listing["data"]).iter().filter(can_chat).collect();
        let first = models.first().copied().unwrap_or(&Value::Null);
        self.known.name = Some(first["id"].as_str().unwrap_or("default").into());
        let sizes = [&first["meta"]["n_ctx"], &first["max_model_len"], &first["context_length"]];
        let listed = sizes.into_iter().find_map(Value::as_u64).map(|it| it.clamp(1000, 200_000));
        self.known.context = self.agent.context.or(listed);
        if models.len() > 1 {
            let name = text::one_line(self.name(), 80);
            self.notices
                .push(format!("using {name}, the server's first model; --model picks another"));
        }
        Ok(())
    }
}
