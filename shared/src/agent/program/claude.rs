//! Claude Code.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Attempt, Heard, Make, Probe, flag};
use crate::Result;
use crate::agent::call::Answer;
use crate::agent::call::Call;
use crate::agent::call::describe_tool;
use crate::agent::call::items_of;
use crate::agent::call::str_of;
use crate::agent::classify;
use crate::agent::prices::Tokens;
use crate::process::Job;
use crate::record::Failure;
use crate::record::FailureKind;
use crate::role::Role;

pub static MAKE: Make = Make {
    name: "claude",
    package: "@anthropic-ai/claude-code",
    login: "claude auth login",
    keys: &[KEY, "CLAUDE_CODE_OAUTH_TOKEN"],
    models: Some(["haiku", "sonnet", "opus"]),
    reports_cost: true,
    is_logged_in: |probe| status(probe, &[])?["loggedIn"].as_bool(),
    shadowing_key,
    attempt,
};

const KEY: &str = "ANTHROPIC_API_KEY";

fn status(probe: &Probe, without: &[&str]) -> Option<Value> {
    serde_json::from_str(&probe.ask(&["auth", "status"], without)?.stdout.text()).ok()
}

fn shadowing_key(probe: &Probe) -> Option<&'static str> {
    probe.env.get(KEY)?;
    let status = status(probe, &[KEY])?;
    matches!(str_of(&status["authMethod"]), "claude.ai" | "oauth_token").then_some(KEY)
}

fn attempt(attempt: &Attempt) -> Result<Answer> {
    let call = attempt.call;
    let polisher = match (call.task.role, &call.task.range) {
        (Role::Simplifier, Some(range)) => Some(("simplify", range.clone())),
        (Role::CodeReviewer, Some(range)) => Some(("code-review", format!("high --fix {range}"))),
        _ => None,
    };
    let mut spent = None;
    if let Some((command, arguments)) = polisher {
        let orders = attempt.file("orders.md", &call.task.prompt)?;
        let job = job(attempt, format!("/{command} {arguments}").into())?;
        // `/code-review` runs as a subagent, which is not given the main system prompt.
        let to = if call.task.role == Role::CodeReviewer { "subagent-system" } else { "system" };
        let job = job.args([flag(&format!("append-{to}-prompt-file"), orders)]);
        let mut reader = Reader { command: Some(command), ..Reader::default() };
        (attempt.activity)(&format!("/{command}"));
        let (answer, _) = attempt.follow(job, |event, heard| reader.read(event, heard))?;
        let is_too_old = |failure: &Failure| failure.message.contains("unknown option");
        if !reader.lacks_command && !answer.failure.as_ref().is_some_and(is_too_old) {
            return Ok(answer);
        }
        spent = answer.usage.cost_usd;
    }
    let mut reader = Reader::default();
    let job = job(attempt, content(call))?;
    let (mut answer, _) = attempt.follow(job, |event, heard| reader.read(event, heard))?;
    answer.usage.cost_usd = answer.usage.cost_usd.into_iter().chain(spent).reduce(|a, b| a + b);
    Ok(answer)
}

/// Only the last block is searched for `@path` and `/command`, so the prompt, which quotes what
/// checks printed, is never the last.
fn content(call: &Call) -> Value {
    let text = |text: &str| json!({"type": "text", "text": text});
    let mut blocks = vec![text(&call.task.prompt)];
    for (name, picture) in call.pictures() {
        blocks.extend([text(&format!("{name}:")), picture.block()]);
    }
    blocks.push(text("Go ahead."));
    blocks.into()
}

fn job(attempt: &Attempt, content: Value) -> Result<Job> {
    let call = attempt.call;
    let mut job = (attempt.job())
        .args(["-p", "--input-format=stream-json", "--output-format=stream-json", "--verbose"])
        .args(["--no-session-persistence", "--permission-prompts=none"])
        .args(call.model.iter().map(|model| flag("model", model)))
        .args([flag("effort", call.effort.to_string())])
        .args(call.task.schema.iter().map(|schema| flag("json-schema", schema.to_string())))
        .args(
            call.dollars_left.map(|left| flag("max-budget-usd", format!("{:.4}", left.max(1e-4)))),
        );
    let message = json!({"type": "user", "message": {"role": "user", "content": content}});
    job.stdin = format!("{message}\n").into();
    // The waiting is ours to do, where the user can see it.
    let retries = call.task.env.get("CLAUDE_CODE_MAX_RETRIES").unwrap_or("5");
    job.env = (job.env.without(&["CLAUDECODE", "CLAUDE_CODE_RETRY_WATCHDOG"]))
        .with("CLAUDE_CODE_MAX_RETRIES", retries)
        .with("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1")
        // Its memory would carry one agent's words to the next.
        .with("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1");
    if call.task.role.edits() {
        return Ok(job
            .args(["--permission-mode=acceptEdits", "--allowedTools=Bash", "--max-turns=200"])
            .args(call.task.writable.iter().map(|folder| flag("add-dir", folder))));
    }
    let login = login_settings(call).map(|it| attempt.file("login.json", &it)).transpose()?;
    Ok(job
        .args(["--safe-mode", "--restricted", "--strict-mcp-config", "--permission-mode=dontAsk"])
        .args([flag("tools", if call.task.role.has_tools() { "Read,Glob,Grep" } else { "" })])
        .args(login.map(|path| flag("settings", path))))
}

/// `--restricted` ignores the user's settings with the project's. These say how they log in.
fn login_settings(call: &Call) -> Option<String> {
    let home = || Some(PathBuf::from(call.task.env.get("HOME")?).join(".claude"));
    let folder = call.task.env.get("CLAUDE_CONFIG_DIR").map(PathBuf::from).or_else(home)?;
    let source = crate::text::decode(&std::fs::read(folder.join("settings.json")).ok()?).ok()?;
    let mut settings: serde_json::Map<String, Value> = serde_json::from_str(&source).ok()?;
    let wanted = ["apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "env"];
    settings.retain(|name, _| wanted.contains(&name.as_str()));
    (!settings.is_empty()).then(|| Value::from(settings).to_string())
}

#[derive(Default)]
struct Reader {
    command: Option<&'static str>,
    lacks_command: bool,
    /// The `error` of the latest message.
    error: String,
    /// `/code-review` is a task, and says no more than this when it fails.
    task_failed: bool,
    limit: Option<Failure>,
}

impl Reader {
    fn read(&mut self, event: &Value, heard: &mut Heard) {
        match (str_of(&event["type"]), str_of(&event["subtype"])) {
            ("system", "init") => {
                let known = event["slash_commands"].as_array();
                let lacks = |command| known.is_some_and(|all| !all.iter().any(|it| it == command));
                self.lacks_command = self.command.is_some_and(lacks);
                (heard.abandoned, heard.finished) = (self.lacks_command, false);
            }
            ("system", "api_retry") => {
                heard.doing = Some(format!("retrying: {}", str_of(&event["error"])));
            }
            ("system", "task_notification") => self.task_failed = event["status"] == "failed",
            ("rate_limit_event", _) => {
                let info = &event["rate_limit_info"];
                let rejected = info["status"] == "rejected" && info["isUsingOverage"] != true;
                let reset = info["resetsAt"].as_i64().map(jiff::Timestamp::from_second);
                self.limit = rejected.then(|| Failure {
                    resets_at: reset.and_then(|it| it.ok()),
                    ..Failure::new(FailureKind::Limit, "the usage limit is reached")
                });
                heard.answer.failure = self.limit.clone();
            }
            ("assistant", _) => {
                if event["parent_tool_use_id"].is_null() {
                    self.error = str_of(&event["error"]).into();
                }
                for block in items_of(&event["message"]["content"]) {
                    heard.doing = Some(match block["name"].as_str() {
                        Some(tool) => describe_tool(tool, &block["input"]),
                        None => str_of(&block["text"]).into(),
                    });
                }
            }
            ("result", _) => self.finish(event, heard),
            _ => {}
        }
    }

    fn finish(&self, result: &Value, heard: &mut Heard) {
        heard.finished = true;
        let answer = &mut heard.answer;
        // Unlike `usage`, these cover subagents and earlier results.
        let mut tokens = Tokens::default();
        for model in result["modelUsage"].as_object().into_iter().flat_map(|all| all.values()) {
            let names =
                ["inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"];
            tokens += Tokens::read(names.map(|name| &model[name]));
        }
        answer.usage = tokens.usage(result["total_cost_usd"].as_f64());
        let denial = |it: &Value| describe_tool(str_of(&it["tool_name"]), &it["tool_input"]);
        answer.denied.extend(items_of(&result["permission_denials"]).iter().map(denial));

        // Where the model itself took a turn, it has seen the failed task and dealt with it.
        let review_failed = self.task_failed && result["num_turns"] == 0;
        (answer.reply, answer.failure) = match &result["structured_output"] {
            // An unusable reply, which the caller asks for again; the service is fine.
            _ if result["subtype"] == "error_max_structured_output_retries" => {
                (String::new(), None)
            }
            _ if result["is_error"] == true || review_failed => {
                (String::new(), Some(self.failure(result)))
            }
            Value::Null => (str_of(&result["result"]).into(), None),
            json => (json.to_string(), None),
        };
    }

    fn failure(&self, result: &Value) -> Failure {
        let errors: Vec<_> = items_of(&result["errors"]).iter().map(str_of).collect();
        let worded = classify::from_words(result["result"].as_str().unwrap_or(&errors.join("; ")));
        if let Some(limit) = &self.limit {
            let resets_at = limit.resets_at.or(worded.resets_at);
            return Failure { cause: FailureKind::Limit, resets_at, ..worded };
        }
        let cause = match self.error.as_str() {
            _ if result["terminal_reason"] == "prompt_too_long" => FailureKind::Overflow,
            // A monthly spending cap comes as a rate limit, or as a bad request.
            _ if worded.cause == FailureKind::Credit => FailureKind::Credit,
            "authentication_failed" => FailureKind::Login,
            "billing_error" => FailureKind::Credit,
            "rate_limit" => FailureKind::Limit,
            "server_error" => FailureKind::Transient,
            "invalid_request" | "model_not_found" => FailureKind::Rejected,
            _ if worded.message.starts_with("Sandbox required") => FailureKind::Rejected,
            _ => worded.cause,
        };
        Failure { cause, ..worded }
    }
}
