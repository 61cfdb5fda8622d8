//! Runs Claude Code, and reads its events.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::attempt::{Attempt, StreamState, flag};
use super::spec::{Probe, ProgramSpec};
use crate::Result;
use crate::agent::call::{Answer, Call};
use crate::agent::classify;
use crate::agent::lenient::{lenient_enum, lenient_structs};
use crate::agent::prices::{Prices, Tokens};
use crate::agent::tool_log::describe_tool;
use crate::process::Job;
use crate::record::FailureKind::*;
use crate::record::{Failure, Usage};
use crate::role::Role;

pub static SPEC: ProgramSpec = ProgramSpec {
    name: "claude",
    package: "@anthropic-ai/claude-code",
    login: "claude auth login",
    keys: &[KEY, "CLAUDE_CODE_OAUTH_TOKEN"],
    models: Some(["haiku", "sonnet", "opus"]),
    reports_cost: true,
    is_logged_in: |probe| status(probe, &[])?.logged_in,
    shadowing_key,
    run,
};

const KEY: &str = "ANTHROPIC_API_KEY";
/// It outranks `--effort`, and a settings file may set it too.
const EFFORT: &str = "CLAUDE_CODE_EFFORT_LEVEL";
/// What is done in another worktree is not collected.
const NO_WORKTREES: &str = "EnterWorktree,ExitWorktree,Agent(isolation:worktree)";
/// The user's settings that say how to reach a model.
const LOGIN_SETTINGS: &str = "apiKeyHelper awsAuthRefresh awsCredentialExport gcpAuthRefresh env \
    proxyAuthHelper forceLoginMethod forceLoginGatewayUrl forceLoginOrgUUID modelOverrides";

fn status(probe: &Probe, without: &[&str]) -> Option<AuthStatus> {
    serde_json::from_str(&probe.run(&["auth", "status"], without)?.stdout.text()).ok()
}

fn shadowing_key(probe: &Probe) -> Option<&'static str> {
    probe.env.get(KEY)?;
    matches!(status(probe, &[KEY])?.auth_method.as_str(), "claude.ai" | "oauth_token")
        .then_some(KEY)
}

fn run(attempt: &Attempt) -> Result<Answer> {
    let call = attempt.call;
    let polisher = match (call.task.role, &call.task.range) {
        (Role::Simplifier, Some(range)) => Some(("simplify", range.clone())),
        (Role::CodeReviewer, Some(range)) => Some(("code-review", format!("high --fix {range}"))),
        _ => None,
    };
    let mut spent = None;
    if let Some((command, arguments)) = polisher {
        let prompt = attempt.file("orders.md", &call.task.prompt)?;
        let job = job(attempt, format!("/{command} {arguments}").into())?;
        // `/code-review` runs as a subagent, which is not given the main system prompt.
        let to = if call.task.role == Role::CodeReviewer { "subagent-system" } else { "system" };
        let mut job = job.args([flag(&format!("append-{to}-prompt-file"), prompt)]);
        // That subagent prints nothing until it has finished.
        job.idle_timeout.take_if(|_| call.task.role == Role::CodeReviewer);
        let mut reader = ClaudeReader { command: Some(command), ..ClaudeReader::default() };
        (attempt.activity)(&format!("/{command}"));
        let answer = reader.run(attempt, job)?;
        let is_too_old = |failure: &Failure| failure.message.contains("unknown option");
        if !reader.lacks_command && !answer.failure.as_ref().is_some_and(is_too_old) {
            return Ok(answer);
        }
        spent = answer.usage.cost_usd;
    }
    let mut answer = ClaudeReader::default().run(attempt, job(attempt, content(call))?)?;
    answer.usage.cost_usd = answer.usage.cost_usd.into_iter().chain(spent).reduce(|a, b| a + b);
    Ok(answer)
}

/// Only the last block is searched for `@path` and `/command`, so the prompt, which quotes what
/// checks printed, is never the last.
fn content(call: &Call) -> Value {
    let text = |text: &str| json!({"type": "text", "text": text});
    let mut blocks = vec![text(&call.task.prompt)];
    for (name, image) in call.images() {
        blocks.extend([text(&format!("{name}:")), image.block()]);
    }
    blocks.push(text("Go ahead."));
    blocks.into()
}

fn job(attempt: &Attempt, content: Value) -> Result<Job> {
    let call = attempt.call;
    let mut job = (attempt.job())
        .args(["-p", "--input-format=stream-json", "--output-format=stream-json", "--verbose"])
        .args(["--no-session-persistence", "--permission-prompts=none"])
        // These count the tokens as they are spent, and show that a long thought is no hang.
        .args(["--include-partial-messages"])
        .args([flag("settings", attempt.file("settings.json", &settings(call).to_string())?)])
        .args(call.model.iter().map(|model| flag("model", model)))
        .args([flag("effort", call.effort.to_string())])
        .args(call.task.schema.iter().map(|schema| flag("json-schema", schema.to_string())))
        .args(
            call.dollars_left.map(|left| flag("max-budget-usd", format!("{:.4}", left.max(1e-4)))),
        );
    let message = json!({"type": "user", "message": {"role": "user", "content": content}});
    job.stdin = format!("{message}\n").into();
    // Long waits are left to our own retry loop, where the user can see them.
    let retries = call.task.env.get("CLAUDE_CODE_MAX_RETRIES").unwrap_or("5");
    job.env = (job.env.without(&["CLAUDECODE", "CLAUDE_CODE_RETRY_WATCHDOG"]))
        .with("CLAUDE_CODE_MAX_RETRIES", retries)
        .with(EFFORT, call.effort.to_string())
        .with("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1")
        // Its memory would carry context from one call to the next.
        .with("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1");
    if call.task.role.edits() {
        return Ok(job
            .args(["--permission-mode=acceptEdits", "--max-turns=200"])
            .args([
                flag("allowedTools", allowed_tools(call)),
                flag("disallowedTools", NO_WORKTREES),
            ])
            .args(call.task.writable.iter().map(|folder| flag("add-dir", folder))));
    }
    let tools = match call.task.role {
        role if role.runs_commands() => "Read,Glob,Grep,Bash",
        role if role.has_tools() => "Read,Glob,Grep",
        _ => "",
    };
    Ok(job
        .args(["--safe-mode", "--restricted", "--strict-mcp-config", "--permission-mode=dontAsk"])
        .args([flag("tools", tools)])
        .args(call.task.role.runs_commands().then_some("--allowedTools=Bash")))
}

/// The user's own MCP servers, which may hold their mail or their data, are not among these.
fn allowed_tools(call: &Call) -> String {
    let project = read_object(&call.task.folder.join(".mcp.json")).unwrap_or_default();
    let servers = project.get("mcpServers").and_then(Value::as_object).into_iter().flatten();
    let plain = |name: &str| name.replace(|it: char| !it.is_ascii_alphanumeric() && it != '-', "_");
    let servers = servers.map(|(name, _)| format!(",mcp__{}", plain(name)));
    "Bash,WebFetch,WebSearch".to_owned() + &servers.collect::<String>()
}

fn settings(call: &Call) -> Value {
    let mut settings = if call.task.role.edits() {
        let hook = json!({"type": "command", "command": include_str!("claude-edits.sh")});
        json!({"hooks": {"PermissionRequest": [{"matcher": "Edit|Write", "hooks": [hook]}]}})
    } else {
        login_settings(call).unwrap_or_default().into()
    };
    if !settings["env"].is_object() {
        settings["env"] = json!({});
    }
    settings["env"][EFFORT] = call.effort.to_string().into();
    settings
}

fn read_object(path: &Path) -> Option<Map<String, Value>> {
    let bytes = path.is_file().then(|| std::fs::read(path))?.ok()?;
    serde_json::from_str(&crate::text::decode(&bytes).ok()?).ok()
}

/// `--restricted` ignores the user's settings with the project's. These say how they log in.
fn login_settings(call: &Call) -> Option<Map<String, Value>> {
    let home = || Some(PathBuf::from(call.task.env.get("HOME")?).join(".claude"));
    let folder = call.task.env.get("CLAUDE_CONFIG_DIR").map(PathBuf::from).or_else(home)?;
    let mut settings = read_object(&folder.join("settings.json"))?;
    settings.retain(|name, _| LOGIN_SETTINGS.split(' ').any(|wanted| wanted == name));
    Some(settings)
}

lenient_enum! {
    #[serde(tag = "type", rename_all = "snake_case")]
    enum ClaudeEvent {
        System(SystemEvent),
        RateLimitEvent { rate_limit_info: RateLimit },
        Assistant { message: ClaudeMessage, parent_tool_use_id: Option<String>, error: String },
        User { message: ClaudeMessage },
        StreamEvent { event: PartialMessage },
        Result(ClaudeResult),
    }
}

lenient_enum! {
    #[serde(tag = "subtype", rename_all = "snake_case")]
    enum SystemEvent {
        Init { slash_commands: Option<Vec<String>> },
        ApiRetry { error: String },
        TaskNotification { status: String },
    }
}

lenient_structs! {
    #[serde(rename_all = "camelCase")]
    struct AuthStatus { logged_in: Option<bool>, auth_method: String }
    #[serde(rename_all = "camelCase")]
    struct RateLimit { status: String, is_using_overage: bool, resets_at: Option<i64> }
    struct ClaudeMessage { id: String, model: String, content: Vec<ClaudeBlock>, usage: MessageUsage }
    struct PartialMessage { message: Option<ClaudeMessage>, usage: MessageUsage }
    struct MessageUsage {
        input_tokens: u32, output_tokens: u32,
        cache_read_input_tokens: u32, cache_creation_input_tokens: u32,
    }
    struct ClaudeBlock {
        text: String, id: String, name: Option<String>, input: Value,
        tool_use_id: String, is_error: bool,
    }
    struct ClaudeResult {
        subtype: String, is_error: bool, errors: Vec<String>, terminal_reason: String,
        api_error_status: Option<u16>,
        result: Option<String>, structured_output: Option<Value>, num_turns: Option<u32>,
        permission_denials: Vec<PermissionDenial>, total_cost_usd: Option<f64>,
        #[serde(rename = "modelUsage")] model_usage: BTreeMap<String, ClaudeUsage>,
    }
    struct PermissionDenial { tool_name: String, tool_input: Value }
    #[serde(rename_all = "camelCase")]
    struct ClaudeUsage {
        input_tokens: u32, output_tokens: u32,
        cache_read_input_tokens: u32, cache_creation_input_tokens: u32,
    }
}

#[derive(Default)]
struct ClaudeReader {
    /// The slash command that the call runs.
    command: Option<&'static str>,
    lacks_command: bool,
    /// The `error` of the latest message.
    error: String,
    /// `/code-review` runs as a task, and reports a failure in no other way.
    task_failed: bool,
    limit: Option<Failure>,
    /// The model and the tokens of each message that no result has counted yet, by its id.
    uncounted: BTreeMap<String, (String, Tokens)>,
    /// The id of the message that is being streamed.
    streaming: String,
}

impl ClaudeReader {
    fn run(&mut self, attempt: &Attempt, job: Job) -> Result<Answer> {
        let (mut answer, _) = attempt.stream(job, |event, state| self.read(event, state))?;
        self.add_uncounted(
            &mut answer.usage,
            &attempt.config.prices,
            attempt.call.model.as_deref(),
        );
        Ok(answer)
    }

    /// A call that is ended gives no result, but its messages were paid for.
    fn add_uncounted(&self, usage: &mut Usage, prices: &Prices, requested: Option<&str>) {
        for (model, tokens) in self.uncounted.values().filter(|it| it.1 != Tokens::default()) {
            *usage.input_tokens.get_or_insert(0) += tokens.all_input();
            *usage.output_tokens.get_or_insert(0) += tokens.output;
            if let Some(price) = prices.get(Some(model)).or(prices.get(requested)) {
                *usage.cost_usd.get_or_insert(0.0) += price.of(*tokens);
            }
        }
    }

    /// Each block of a message repeats its usage.
    fn count(&mut self, ClaudeMessage { id, model, usage, .. }: &ClaudeMessage) {
        let (read, written) = (usage.cache_read_input_tokens, usage.cache_creation_input_tokens);
        let tokens = Tokens::new(usage.input_tokens, usage.output_tokens, read, written);
        self.uncounted.entry(id.clone()).or_insert((model.clone(), tokens));
    }

    fn read(&mut self, event: ClaudeEvent, state: &mut StreamState) {
        use {ClaudeEvent::*, SystemEvent::*};
        match event {
            System(Init { slash_commands }) => {
                self.lacks_command = (self.command.zip(slash_commands))
                    .is_some_and(|(command, all)| !all.iter().any(|it| it == command));
                (state.abandoned, state.finished) = (self.lacks_command, false);
                state.activity = Some("thinking".into());
            }
            System(ApiRetry { error }) => state.activity = Some(format!("retrying: {error}")),
            System(TaskNotification { status }) => self.task_failed = status == "failed",
            RateLimitEvent { rate_limit_info: info } => {
                self.limit =
                    (info.status == "rejected" && !info.is_using_overage).then(|| Failure {
                        resets_at: info
                            .resets_at
                            .and_then(|it| jiff::Timestamp::from_second(it).ok()),
                        ..Failure::new(Limit, "the usage limit is reached")
                    });
                state.answer.failure = self.limit.clone();
            }
            StreamEvent { event: PartialMessage { message: Some(message), .. } } => {
                self.count(&message);
                self.streaming = message.id;
            }
            StreamEvent { event } => {
                if let Some((_, tokens)) = self.uncounted.get_mut(&self.streaming) {
                    tokens.output = tokens.output.max(event.usage.output_tokens.into());
                }
            }
            Assistant { message, parent_tool_use_id, error } => {
                self.count(&message);
                if parent_tool_use_id.is_none() {
                    self.error = error;
                }
                for block in message.content {
                    state.activity = Some(match block.name {
                        Some(tool) => state.answer.tools.begin(&block.id, &tool, &block.input),
                        None => block.text,
                    });
                }
            }
            User { message } => {
                message
                    .content
                    .iter()
                    .for_each(|it| state.answer.tools.end(&it.tool_use_id, it.is_error));
            }
            Result(result) => {
                state.finished = true;
                self.uncounted.clear();
                self.finish(result, &mut state.answer);
            }
        }
    }

    fn finish(&self, result: ClaudeResult, answer: &mut Answer) {
        // Unlike `usage`, these counts cover subagents and earlier results.
        let mut tokens = Tokens::default();
        for usage in result.model_usage.values() {
            let (read, written) =
                (usage.cache_read_input_tokens, usage.cache_creation_input_tokens);
            tokens += Tokens::new(usage.input_tokens, usage.output_tokens, read, written);
        }
        answer.usage = tokens.usage(result.total_cost_usd);
        let denials = result.permission_denials.iter();
        answer.denied.extend(denials.map(|it| describe_tool(&it.tool_name, &it.tool_input)));

        // If the model itself took a turn, it has seen the failed task and dealt with it.
        let failed = result.is_error || (self.task_failed && result.num_turns == Some(0));
        // The service works, so this is an unusable reply, which the caller asks for again.
        let is_unusable = result.subtype == "error_max_structured_output_retries";
        answer.failure = (failed && !is_unusable).then(|| self.failure(&result));
        let reply = result.structured_output.map(|json| json.to_string()).or(result.result);
        answer.reply = reply.filter(|_| !failed && !is_unusable).unwrap_or_default();
    }

    fn failure(&self, result: &ClaudeResult) -> Failure {
        let failure =
            classify::from_message(result.result.as_ref().unwrap_or(&result.errors.join("; ")));
        if let Some(limit) = &self.limit {
            let resets_at = limit.resets_at.or(failure.resets_at);
            return Failure { cause: Limit, resets_at, ..failure };
        }
        let cause = match self.error.as_str() {
            _ if result.terminal_reason == "prompt_too_long" => Overflow,
            // A monthly spending cap comes as a rate limit, or as a bad request.
            _ if failure.cause == Credit => Credit,
            _ if failure.cause == Login && self.error == "invalid_request" => Login,
            "authentication_failed" | "oauth_org_not_allowed" => Login,
            "billing_error" => Credit,
            "rate_limit" => Limit,
            "server_error" => Transient,
            "invalid_request" | "model_not_found" => Rejected,
            _ if failure.message.starts_with("Sandbox required") => Rejected,
            _ => result.api_error_status.map_or(failure.cause, |status| {
                classify::from_status(status, &failure.message, "", "").cause
            }),
        };
        Failure { cause, ..failure }
    }
}
