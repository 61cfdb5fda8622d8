//! Sends the requests of one call to a model, counts their cost, and finds out what the server
//! does not accept.

use std::time::Duration;

use serde_json::{Value, json};

use super::dialect::Dialect;
use super::dialect::turn::{ModelRequest, StopReason, Turn};
use super::errors;
use super::http::{Connection, HttpError};
use super::server::ApiServer;
use crate::agent::call::Call;
use crate::agent::lenient::{self, lenient_structs};
use crate::agent::prices::{Prices, Tokens};
use crate::agent::tool_log::ToolLog;
use crate::record::FailureKind::{Limit, Overflow, Rejected, Transient};
use crate::record::{Failure, Usage};
use crate::role::Effort;
use crate::settings::AgentSettings;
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
/// A longer wait is left to the caller, which can show it and call another agent.
const LONGEST_WAIT: Duration = Duration::from_secs(90);
const RETRIES: u32 = 3;
/// In tokens, for a server whose own limit on a reply has proved too low.
const LONGEST_REPLY: u64 = 32_000;

pub struct BuiltinConfig {
    pub server: ApiServer,
    pub settings: AgentSettings,
    pub prices: Prices,
}

lenient_structs! {
    struct ModelList { data: Vec<ListedModel> }
    /// llama.cpp, vLLM and OpenRouter each give the context in another field.
    struct ListedModel {
        id: Option<String>, meta: ModelMeta,
        max_model_len: Option<u64>, context_length: Option<u64>,
    }
    struct ModelMeta { n_ctx: Option<u64> }
    struct LoadedModels { models: Vec<LoadedModel> }
    struct LoadedModel { name: String, context_length: Option<u64> }
}

/// What has been found out about one model, kept from call to call.
#[derive(Clone, Default)]
pub struct ModelLimits {
    /// The name that the server gave, where the settings give none.
    name: Option<String>,
    pub context: Option<u64>,
    /// Whether it can call tools.
    pub tools: Option<bool>,
    dialect: Option<Dialect>,
    refused: Vec<&'static str>,
    refused_efforts: Vec<Effort>,
    /// The server refuses a user's message straight after a tool's.
    needs_turns: bool,
    /// Past this many tokens, the server drops part of the prompt and does not say so.
    cuts_at: Option<u64>,
    max_tokens: Option<u64>,
}

pub struct Model<'a> {
    pub config: &'a BuiltinConfig,
    pub call: &'a Call,
    pub activity: &'a dyn Fn(&str),
    pub limits: ModelLimits,
    pub notices: Vec<String>,
    pub denied: Vec<String>,
    pub tools: ToolLog,
    connection: Connection<'a>,
    tokens: Tokens,
    reported_cost: Option<f64>,
    turns: u32,
}

impl<'a> Model<'a> {
    pub fn new(
        config: &'a BuiltinConfig,
        call: &'a Call,
        activity: &'a dyn Fn(&str),
        limits: ModelLimits,
    ) -> Result<Self, Failure> {
        let mut model = Self {
            config,
            call,
            activity,
            limits,
            notices: Vec::new(),
            denied: Vec::new(),
            tools: ToolLog::default(),
            connection: Connection::new(&config.server, call)?,
            tokens: Tokens::default(),
            reported_cost: None,
            turns: 0,
        };
        if call.model.is_none() && model.limits.name.is_none() {
            model.ask_server_for_name()?;
        }
        model.limits.context =
            model.limits.context.or(config.settings.context).or(config.server.context);
        Ok(model)
    }

    pub fn name(&self) -> &str {
        self.call.model.as_deref().or(self.limits.name.as_deref()).unwrap_or("default")
    }

    pub fn time_left(&self) -> Duration {
        self.connection.time_left()
    }

    pub fn usage(&self) -> Usage {
        let price = self.config.prices.get(Some(self.name()));
        // A server that counts no tokens has still used some, unless they are free.
        let counted =
            self.turns == 0 || self.tokens != Tokens::default() || self.config.server.preset.local;
        let priced = price.filter(|_| counted).map(|price| price.of(self.tokens));
        self.tokens.usage(self.reported_cost.or(priced))
    }

    /// The model's next reply. The caller retries a call that fails at its first request, but
    /// would lose a conversation that is under way, so that gets a few retries here.
    pub fn ask(&mut self, request: &ModelRequest) -> Result<Turn, Failure> {
        let spent = self.usage().cost_usd.zip(self.call.dollars_left);
        if self.turns > 0 && spent.is_some_and(|(spent, left)| spent >= left) {
            return Err(Failure::new(Transient, "stopped midway: the budget is spent"));
        }
        let mut retries = 0;
        loop {
            let dialect = self.limits.dialect.unwrap_or(self.config.server.preset.dialect);
            let body = self.body(dialect, request);
            let failure = match self.send(dialect, &body) {
                Ok(turn) if dialect == Dialect::Chat && self.lifts_limit(&turn, &body) => continue,
                Ok(turn) => return Ok(turn),
                Err(HttpError::Idle(failure)) => return Err(failure),
                Err(HttpError::BadResponse(failure) | HttpError::Other(failure)) => failure,
            };
            if failure.cause == Rejected && self.adapt(&failure.message, &body) {
                continue;
            }
            let wait = self.wait_after(&failure, retries).filter(|_| request.messages.len() > 1);
            let Some(wait) = wait else { return Err(failure) };
            (self.activity)(&format!("retrying in {}: {}", text::duration(wait), failure.message));
            self.call.cancel.sleep(wait);
            retries += 1;
        }
    }

    /// A server may take some efforts and not others. Nearly all take `high`.
    fn effort(&self) -> Option<Effort> {
        let efforts = [self.call.effort, self.call.effort.min(Effort::High)];
        efforts.into_iter().find(|it| !self.limits.refused_efforts.contains(it))
    }

    fn body(&self, dialect: Dialect, request: &ModelRequest) -> Value {
        let max_tokens = self.limits.max_tokens.into_iter().chain(request.max_tokens).min();
        let (request, effort) = (ModelRequest { max_tokens, ..*request }, self.effort());
        let mut body = dialect.body(&request, self.name(), effort.unwrap_or(Effort::High).into());
        if let Some(all) = body.get_mut("messages").and_then(Value::as_array_mut) {
            while self.limits.needs_turns
                && let Some(at) = user_after_tool(all)
            {
                all.insert(at, json!({"role": "assistant", "content": "Show me the images."}));
            }
        }
        if let Some(fields) = body.as_object_mut() {
            fields.extend(self.config.server.preset.extra.clone());
            fields.retain(|name, _| !self.limits.refused.contains(&name.as_str()));
            fields.retain(|name, _| effort.is_some() || !EFFORT_FIELDS.contains(&name.as_str()));
        }
        body
    }

    fn send(&mut self, dialect: Dialect, body: &Value) -> Result<Turn, HttpError> {
        self.check_size(body, 0)?;
        let (mut parser, mut is_ollama) = (dialect.parser(), false);
        let outcome = self.connection.exchange(&dialect.to_string(), Some(body), &mut |event| {
            is_ollama |= event["system_fingerprint"] == "fp_ollama";
            errors::check_event(event).map(|()| parser.read(event))
        });
        // A reply that fails midway is still billed.
        let turn = parser.finish();
        self.tokens += turn.tokens;
        if let Some(cost) = turn.cost.filter(|cost| *cost >= 0.0) {
            *self.reported_cost.get_or_insert(0.0) += cost;
        }
        outcome?;
        self.turns += 1;
        if is_ollama && self.limits.cuts_at.is_none() {
            self.ask_ollama_for_context();
        }
        self.check_size(body, turn.tokens.all_input())?;
        Err(HttpError::Other(match turn.stop {
            None => Failure::new(Transient, "the stream ended before the reply did"),
            Some(StopReason::Refused) => Failure::new(Rejected, "the model refused the task"),
            Some(_) => return Ok(turn),
        }))
    }

    /// Ollama names the context only of a model that is loaded, and no request here can raise it.
    fn ask_ollama_for_context(&mut self) {
        let mut loaded = Vec::new();
        let outcome = self.connection.exchange("../api/ps", None, &mut |event| {
            loaded = lenient::read::<LoadedModels>(event).models;
            Ok(())
        });
        let names = [self.name().to_owned(), format!("{}:latest", self.name())];
        let ours =
            loaded.iter().find(|it| names.iter().any(|name| name.eq_ignore_ascii_case(&it.name)));
        if let (Ok(()), Some(context @ 1..)) = (outcome, ours.and_then(|it| it.context_length)) {
            self.limits.cuts_at = Some(context);
            self.limits.context = Some(self.limits.context.unwrap_or(context).min(context));
        }
    }

    /// Fails if the server would cut this request. Its own count is of what it kept.
    fn check_size(&self, body: &Value, counted: u64) -> Result<(), HttpError> {
        let Some(context) = self.limits.cuts_at else { return Ok(()) };
        if counted.max(text_bytes(body) * 2 / 7) < context - context / 50 {
            return Ok(());
        }
        let message = format!("the prompt does not fit in Ollama's context of {context} tokens");
        let hint = "restart Ollama with OLLAMA_CONTEXT_LENGTH=32768 or more";
        Err(HttpError::Other(Failure::new(Overflow, &message).hint(hint)))
    }

    /// A reply that stops at a round count, with no limit of ours, has met the server's default.
    fn lifts_limit(&mut self, turn: &Turn, body: &Value) -> bool {
        let limit = (self.limits.context.unwrap_or(LONGEST_REPLY) / 4).min(LONGEST_REPLY);
        let length = turn.tokens.output;
        let lifts = turn.stop == Some(StopReason::Truncated)
            && body["max_tokens"].is_null()
            && self.limits.max_tokens.is_none()
            && (1..limit).contains(&length)
            && (length.is_power_of_two() || length.is_multiple_of(100));
        if lifts {
            self.limits.max_tokens = Some(limit);
        }
        lifts
    }

    /// Drops the part of the request that the server refused. False if there is none to drop.
    fn adapt(&mut self, complaint: &str, body: &Value) -> bool {
        let complaint = complaint.to_lowercase();
        let is_first_chat = body["messages"].as_array().is_some_and(|all| {
            self.config.server.preset.dialect == Dialect::Chat
                && all.iter().all(|it| it["role"] != "assistant")
        });
        if complaint.contains("v1/responses") && is_first_chat {
            self.limits.dialect = Some(Dialect::Responses);
            return true;
        }
        if complaint.contains("role")
            && body["messages"].as_array().is_some_and(|all| user_after_tool(all).is_some())
        {
            self.limits.needs_turns = true;
            return true;
        }
        if (complaint.contains("max_tokens") || complaint.contains("max_new_tokens"))
            && let Some(limit) = body["max_tokens"].as_u64()
        {
            if complaint.contains("max_completion_tokens") {
                self.limits.refused.push("max_tokens");
            }
            self.limits.max_tokens = Some(limit / 2);
            return limit > 2000;
        }
        let named =
            |(field, word): &&(&str, &str)| complaint.contains(word) && !body[field].is_null();
        let Some((field, _)) = OPTIONAL.iter().find(named) else { return false };
        if !EFFORT_FIELDS.contains(field) {
            self.limits.refused.push(field);
            return true;
        }
        self.limits.refused_efforts.extend(self.effort());
        if self.effort().is_none() {
            self.notices
                .push(format!("{} does not take this effort, so none is sent", self.name()));
        }
        true
    }

    fn wait_after(&self, failure: &Failure, retries: u32) -> Option<Duration> {
        let wait = match (failure.cause, failure.resets_at) {
            (Transient | Limit, None) => self.config.settings.retry_delay * (1 << retries),
            (Limit, Some(reset)) => {
                jiff::Timestamp::now().duration_until(reset).try_into().unwrap_or_default()
            }
            _ => return None,
        };
        (retries < RETRIES && wait <= LONGEST_WAIT && wait < self.time_left()).then_some(wait)
    }

    fn ask_server_for_name(&mut self) -> Result<(), Failure> {
        let mut models = Vec::new();
        let outcome = self.connection.exchange("models", None, &mut |event| {
            models = lenient::read::<ModelList>(event).data;
            Ok(())
        });
        // A bad response is no failure: a server with no list has one model, and takes any name.
        if let Err(HttpError::Idle(failure) | HttpError::Other(failure)) = outcome {
            return Err(failure);
        }
        models.retain(|model| model.id.as_ref().is_some_and(|id| !id.contains("embed")));
        let first = models.first();
        self.limits.name = Some(first.and_then(|it| it.id.clone()).unwrap_or("default".into()));
        let context = first.and_then(|it| it.meta.n_ctx.or(it.max_model_len).or(it.context_length));
        let context = context.map(|tokens| tokens.clamp(1000, 200_000));
        self.limits.context = self.config.settings.context.or(context);
        if models.len() > 1 {
            let name = text::one_line(self.name(), 80);
            self.notices
                .push(format!("using {name}, the server's first model; --model picks another"));
        }
        Ok(())
    }
}

fn user_after_tool(messages: &[Value]) -> Option<usize> {
    let is_pair = |pair: &[Value]| pair[0]["role"] == "tool" && pair[1]["role"] == "user";
    messages.windows(2).position(is_pair).map(|at| at + 1)
}

/// Images are left out, since their size in bytes says little of their tokens.
fn text_bytes(value: &Value) -> u64 {
    match value {
        Value::String(text) if !text.starts_with("data:image/") => text.len() as u64,
        Value::Array(items) => items.iter().map(text_bytes).sum(),
        Value::Object(fields) => fields.values().map(text_bytes).sum(),
        _ => 0,
    }
}
