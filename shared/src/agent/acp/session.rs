//! One exchange with an agent: a greeting, a session, its model and effort, and one prompt.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc::Sender;

use serde_json::{Value, json};

use super::messages::{ConfigOption, Message, Params, Reply, RpcError, TurnUsage, Update};
use crate::agent::call::{Answer, Call};
use crate::agent::classify;
use crate::agent::prices::{Price, Tokens};
use crate::agent::tool_log::describe_tool;
use crate::record::{Failure, FailureKind};
use crate::role::Effort;
use crate::{OrLog, text};

const VERSION: u32 = 1;
const NEEDS_LOGIN: i64 = -32000;
const NO_SUCH_METHOD: i64 = -32601;
const MAX_REPLY_BYTES: usize = 1280 << 10;
const MOST_OPEN_TOOLS: usize = 200;

/// The request that waits for its reply. Its number is the request's id.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Greeting = 1,
    Session,
    Model,
    Effort,
    Prompt,
}

/// A tool call, whose parts come in several updates.
#[derive(Default)]
struct OpenTool {
    title: String,
    kind: String,
    input: Value,
}

pub struct Session<'a> {
    call: &'a Call,
    folder: PathBuf,
    prompt: String,
    picks_model: bool,
    /// Dropping it closes the agent's input, which ends the agent.
    outgoing: Option<Sender<Value>>,
    stage: Stage,
    greeting: Reply,
    id: String,
    options: Vec<ConfigOption>,
    tools: BTreeMap<String, OpenTool>,
    answer: Answer,
    last_chunk: String,
    usage: Option<TurnUsage>,
    cost_usd: Option<f64>,
}

impl<'a> Session<'a> {
    pub fn start(
        call: &'a Call,
        folder: &Path,
        prompt: String,
        picks_model: bool,
        outgoing: Sender<Value>,
    ) -> Self {
        let mut session = Self {
            call,
            folder: folder.to_owned(),
            prompt,
            picks_model,
            outgoing: Some(outgoing),
            stage: Stage::Greeting,
            greeting: Reply::default(),
            id: String::new(),
            options: Vec::new(),
            tools: BTreeMap::new(),
            answer: Answer::default(),
            last_chunk: String::new(),
            usage: None,
            cost_usd: None,
        };
        let client = json!({"name": "donewhen", "version": env!("CARGO_PKG_VERSION")});
        let params =
            json!({"protocolVersion": VERSION, "clientCapabilities": {}, "clientInfo": client});
        session.request(Stage::Greeting, "initialize", params);
        session
    }

    pub fn is_over(&self) -> bool {
        self.outgoing.is_none()
    }

    /// Returns what the agent is doing now, if the line tells. A line that is no message is skipped.
    pub fn read(&mut self, line: &str) -> Option<String> {
        let Message { id, method, params, result, error } =
            serde_json::from_str(line).and_then(serde_json::from_value).ok()?;
        // The agent numbers its own requests, so only the method tells them from replies.
        match (method.as_deref(), error) {
            _ if self.is_over() => {}
            (Some("session/update"), _) => return self.update(params.update),
            (Some("session/request_permission"), _) => self.decide(id, params),
            (Some(_), _) if id.is_null() => {}
            (Some(_), _) => self.send(
                json!({"id": id, "error": {"code": NO_SUCH_METHOD, "message": "Method not found"}}),
            ),
            (None, _) if id != self.stage as u8 => {}
            (None, Some(error)) if self.stage != Stage::Effort => {
                self.end(Some(self.failure(error)))
            }
            (None, _) => self.go_on(result),
        }
        None
    }

    pub fn finish(mut self, price: Option<Price>) -> Answer {
        let tokens = self.usage.map(|it| {
            let tokens = Tokens::new(
                it.input_tokens,
                it.output_tokens,
                it.cached_read_tokens,
                it.cached_write_tokens,
            );
            // Some agents count the cached tokens among the input, and others apart from it.
            let is_apart = u64::from(it.total_tokens) == tokens.all_input() + tokens.output;
            if is_apart { tokens } else { tokens.net_of_cache() }
        });
        let cost = self.cost_usd.or(tokens.zip(price).map(|(tokens, price)| price.of(tokens)));
        self.answer.usage = tokens.unwrap_or_default().usage(cost);
        self.answer
    }

    fn go_on(&mut self, mut reply: Reply) {
        self.options = reply.config_options.take().unwrap_or(std::mem::take(&mut self.options));
        match self.stage {
            Stage::Greeting if reply.protocol_version != VERSION => {
                let why = format!(
                    "it speaks version {} of the protocol, and not {VERSION}",
                    reply.protocol_version
                );
                self.end(Some(
                    Failure::new(FailureKind::Rejected, &why).hint("use a release of it that does"),
                ));
            }
            Stage::Greeting => {
                self.greeting = reply;
                let params = json!({"cwd": self.folder.to_string_lossy(), "mcpServers": []});
                self.request(Stage::Session, "session/new", params);
            }
            Stage::Session => {
                self.id = reply.session_id;
                self.choose_model();
            }
            Stage::Model => self.choose_effort(),
            Stage::Effort => self.send_prompt(),
            Stage::Prompt => {
                self.usage = reply.usage;
                self.end(self.failure_of_turn(&reply.stop_reason));
            }
        }
    }

    fn choose_model(&mut self) {
        let Some(model) = self.call.model.as_ref().filter(|_| self.picks_model) else {
            return self.choose_effort();
        };
        match self.options.iter().find(|it| it.category == "model") {
            Some(option) => self.set_option(Stage::Model, option.id.clone(), model),
            None => self.request(
                Stage::Model,
                "session/set_model",
                json!({"sessionId": self.id, "modelId": model}),
            ),
        }
    }

    /// Takes the effort that is asked for, or `high` for a higher one that the agent lacks.
    fn choose_effort(&mut self) {
        let wanted: &str = self.call.effort.into();
        let efforts = [wanted, if self.call.effort > Effort::High { "high" } else { wanted }];
        let option = self.options.iter().find(|it| it.category == "thought_level");
        let offered = option.and_then(|it| {
            efforts.into_iter().find(|effort| it.options.iter().any(|it| it.value == *effort))
        });
        match option.zip(offered) {
            Some((option, effort)) => self.set_option(Stage::Effort, option.id.clone(), effort),
            None => self.send_prompt(),
        }
    }

    fn set_option(&mut self, stage: Stage, id: String, value: &str) {
        self.request(
            stage,
            "session/set_config_option",
            json!({"sessionId": self.id, "configId": id, "value": value}),
        );
    }

    fn send_prompt(&mut self) {
        let text = |text: &str| json!({"type": "text", "text": text});
        let mut blocks = vec![text(&self.prompt)];
        for (name, image) in self.call.images() {
            blocks.push(text(&format!(
                "\nThe image {}:",
                self.call.task.folder.join(name).display()
            )));
            let image =
                json!({"type": "image", "mimeType": image.media_type, "data": image.base64});
            blocks.extend(
                self.greeting.agent_capabilities.prompt_capabilities.image.then_some(image),
            );
        }
        self.request(
            Stage::Prompt,
            "session/prompt",
            json!({"sessionId": self.id, "prompt": blocks}),
        );
    }

    fn update(&mut self, update: Update) -> Option<String> {
        match update.session_update.as_str() {
            "agent_message_chunk" if self.stage == Stage::Prompt => {
                self.last_chunk = update.content.text;
                let is_notice = self.is_copilot() && self.last_chunk.starts_with("Info: ");
                if !is_notice && self.answer.reply.len() < MAX_REPLY_BYTES {
                    self.answer.reply += &self.last_chunk;
                }
                self.answer.reply.lines().next_back().map(|line| text::one_line(line, 200))
            }
            "agent_thought_chunk" => Some("thinking".into()),
            "tool_call" | "tool_call_update" => {
                if update.session_update == "tool_call" {
                    self.answer.reply.clear();
                }
                let exits = [
                    &update.raw_output["metadata"]["exit"],
                    &update.raw_output["contents"][0]["exitCode"],
                ];
                let has_failed = update.status == "failed"
                    || exits.iter().any(|it| it.as_i64().is_some_and(|code| code != 0));
                let (id, is_over) = (
                    update.tool_call_id.clone(),
                    matches!(update.status.as_str(), "completed" | "failed"),
                );
                let tool = self.merge(update);
                let doing = describe_tool(&tool.title, &tool.input);
                if let Some(tool) = is_over.then(|| self.tools.remove(&id)).flatten() {
                    self.answer.tools.add(&tool.title, &tool.input, has_failed);
                }
                Some(doing)
            }
            "usage_update" if update.cost.currency == "USD" && update.cost.amount > 0.0 => {
                self.cost_usd = Some(update.cost.amount);
                None
            }
            _ => None,
        }
    }

    fn merge(&mut self, update: Update) -> &OpenTool {
        if self.tools.len() >= MOST_OPEN_TOOLS {
            self.tools.pop_first();
        }
        let tool = self.tools.entry(update.tool_call_id).or_default();
        if tool.title.is_empty() {
            tool.title = update.title.unwrap_or_default();
        }
        // OpenCode calls any tool `other` while it asks to reach outside its folder.
        if let Some(kind) = update.kind.filter(|it| it != "other" || tool.kind.is_empty()) {
            tool.kind = kind;
        }
        if update.raw_input.as_object().is_some_and(|it| !it.is_empty()) {
            tool.input = update.raw_input;
        }
        // Gemini CLI gives a command only as the title.
        if tool.kind == "execute" && tool.input.is_null() {
            tool.input = json!({"command": tool.title});
        }
        tool
    }

    /// Never for always, since an agent would store that in the user's settings.
    fn decide(&mut self, id: Value, Params { tool_call, options, .. }: Params) {
        let (role, tool) = (self.call.task.role, self.merge(tool_call));
        let is_allowed = match tool.kind.as_str() {
            "read" | "search" | "think" => role.has_tools(),
            "execute" => role.runs_commands(),
            _ => role.edits(),
        };
        let described = describe_tool(&tool.title, &tool.input);
        let option = options
            .into_iter()
            .find(|it| it.kind == if is_allowed { "allow_once" } else { "reject_once" });
        self.answer.denied.extend((!is_allowed || option.is_none()).then_some(described));
        self.answer.denied.truncate(MOST_OPEN_TOOLS);
        let outcome = option.map_or(
            json!({"outcome": "cancelled"}),
            |it| json!({"outcome": "selected", "optionId": it.option_id}),
        );
        self.send(json!({"id": id, "result": {"outcome": outcome}}));
    }

    fn failure(&self, RpcError { code, message, data }: RpcError) -> Failure {
        let details = if data.is_null() { String::new() } else { data.to_string() };
        match (code, u16::try_from(code)) {
            (NEEDS_LOGIN, _) => Failure::new(FailureKind::Login, &message),
            (_, Ok(status @ 400..600)) => classify::from_status(status, &message, &details, ""),
            _ if self.stage == Stage::Model => {
                Failure::new(FailureKind::Rejected, &format!("it refused the model: {message}"))
            }
            _ => classify::from_message(&format!("{message} {details}")),
        }
    }

    fn failure_of_turn(&self, stop_reason: &str) -> Option<Failure> {
        match stop_reason {
            // Copilot reports a failed request in no other way.
            _ if self.is_copilot() && self.last_chunk.starts_with("Error: ") => {
                Some(classify::from_message(&self.last_chunk))
            }
            "end_turn" => None,
            "refusal" => Some(Failure::new(FailureKind::Rejected, "the model refused")),
            other => Some(Failure::new(
                FailureKind::Transient,
                &format!("its turn ended early ({other})"),
            )),
        }
    }

    fn is_copilot(&self) -> bool {
        self.greeting.agent_info.name == "Copilot"
    }

    fn request(&mut self, stage: Stage, method: &str, params: Value) {
        self.stage = stage;
        self.send(json!({"id": stage as u8, "method": method, "params": params}));
    }

    fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.outgoing
            .iter()
            .for_each(|it| it.send(message.take()).or_log("write to an agent that has gone"));
    }

    fn end(&mut self, failure: Option<Failure>) {
        (self.answer.failure, self.outgoing) = (failure, None);
    }
}
