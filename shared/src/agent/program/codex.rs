//! Runs Codex, and reads its events.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::attempt::{Attempt, StreamState, flag};
use super::spec::{Probe, ProgramSpec};
use crate::agent::call::Answer;
use crate::agent::classify;
use crate::agent::lenient::{lenient_enum, lenient_structs};
use crate::agent::prices::{Price, Tokens};
use crate::env::Env;
use crate::process::{Confinement, Job, Mechanism};
use crate::record::{Failure, FailureKind};
use crate::{Result, files};

pub static SPEC: ProgramSpec = ProgramSpec {
    name: "codex",
    package: "@openai/codex",
    login: "codex login",
    keys: &[KEY],
    // It has no aliases, and which models there are depends on the account and the provider.
    models: None,
    reports_cost: false,
    is_logged_in,
    shadowing_key,
    run,
};

const KEY: &str = "CODEX_API_KEY";
const BYPASS_FLAGS: [&str; 2] = ["--yolo", "--dangerously-bypass-approvals-and-sandbox"];

fn is_logged_in(probe: &Probe) -> Option<bool> {
    if probe.env.get(KEY).is_some() || probe.run(&["login", "status"], &[])?.success() {
        return Some(true);
    }
    // A provider of the user's own needs no login.
    let config =
        own_folder(probe.env).and_then(|it| std::fs::read_to_string(it.join("config.toml")).ok());
    let table = config.and_then(|it| it.parse::<toml::Table>().ok()).unwrap_or_default();
    (!table.contains_key("model_provider")).then_some(false)
}

fn own_folder(env: &Env) -> Option<PathBuf> {
    let usual = || Some(PathBuf::from(env.get("HOME")?).join(".codex"));
    env.get("CODEX_HOME").map(PathBuf::from).or_else(usual)
}

fn shadowing_key(probe: &Probe) -> Option<&'static str> {
    probe.env.get(KEY)?;
    let status = probe.run(&["login", "status"], &[KEY])?;
    (status.success() && status.stderr.text().contains("ChatGPT")).then_some(KEY)
}

fn run(attempt: &Attempt) -> Result<Answer> {
    let call = attempt.call;
    let quoted = |text: &str| Value::from(text).to_string();
    let schema = call.task.schema.as_ref().map(|it| attempt.file("schema.json", &it.to_string()));
    let mut job = (attempt.job())
        .args(["exec", "--json", "--ephemeral", "--skip-git-repo-check"])
        .args(["--disable", "unbounded_connection_retries", "-c", "approval_policy=never"])
        .args(["-c", &format!("model_reasoning_effort={}", quoted(call.effort.into()))])
        .args(call.model.iter().map(|model| flag("model", model)))
        .args(schema.transpose()?.map(|path| flag("output-schema", path)))
        // A comma would split the name in two. It can still open such an image itself.
        .args(call.image_names().filter(|it| !it.contains(',')).map(|it| flag("image", it)));
    job.stdin = call.task.prompt.clone().into();
    job = confine(job, attempt)?;
    if call.task.role.runs_commands() {
        let usual = call.runner.sandbox.usual_writable(&call.task.env);
        let writable = call.task.writable.iter().chain(&usual);
        job = (job.args(["-c", "sandbox_workspace_write.network_access=true"]))
            .args(writable.filter(|it| it.is_dir()).map(|folder| flag("add-dir", folder)));
    }
    if !call.task.role.edits() {
        let folder = call.task.folder.canonicalize().unwrap_or(call.task.folder.clone());
        let project = quoted(&folder.to_string_lossy());
        job = (job.args(["--ignore-rules", "--disable", "hooks", "-c", "project_doc_max_bytes=0"]))
            .args(["-c", "skills.include_instructions=false"])
            .args(["-c", &format!("projects={{{project}={{trust_level=\"untrusted\"}}}}")]);
    }
    if !call.task.role.has_tools() {
        job = job.args(["--disable", "shell_tool"]);
    }
    let price = attempt.config.prices.get(call.model.as_deref());
    Ok(attempt.stream(job, |event, state| read(event, state, price))?.0)
}

fn confine(mut job: Job, attempt: &Attempt) -> Result<Job> {
    let (call, args) = (attempt.call, &attempt.config.args);
    let is_bypass = |arg: &String| BYPASS_FLAGS.contains(&arg.as_str());
    if !args.iter().any(|arg| is_bypass(arg) || arg.ends_with("danger-full-access")) {
        job.confinement = Confinement::OwnSandbox;
    }
    // Codex refuses a second choice of sandbox, so the user's own must stand alone.
    if args.iter().any(|arg| is_bypass(arg) || arg == "-s" || arg.starts_with("--sandbox")) {
        return Ok(job);
    }
    let writes = call.task.role.runs_commands();
    let sandbox = match (call.runner.mechanism()?, writes) {
        // Ours takes the place of Codex's, which cannot start without user namespaces, and on
        // macOS stops Chromium.
        (Mechanism::Landlock, _) | (Mechanism::SandboxExec, true) => {
            job.confinement = Confinement::WritableOnly;
            if let Some(folder) = own_folder(&job.env) {
                files::create_folder(&folder)?;
                job.writable.push(folder);
            }
            if writes { &mut job.writable } else { &mut job.read_only }.push(job.folder.clone());
            "danger-full-access"
        }
        (_, true) => "workspace-write",
        (_, false) => "read-only",
    };
    Ok(job.args([flag("sandbox", sandbox)]))
}

lenient_enum! {
    #[serde(tag = "type")]
    enum CodexEvent {
        #[serde(rename = "turn.started")] TurnStarted,
        #[serde(rename = "item.started")] Started { item: Option<CodexItem> },
        #[serde(rename = "item.completed")] Completed { item: Option<CodexItem> },
        #[serde(rename = "error")] Error { message: String },
        #[serde(rename = "turn.failed")] TurnFailed { error: CodexError },
        #[serde(rename = "turn.completed")] TurnCompleted { usage: CodexUsage },
    }
}

lenient_enum! {
    #[serde(tag = "type", rename_all = "snake_case")]
    enum CodexItem {
        AgentMessage { text: String },
        CommandExecution { command: String, status: String, exit_code: i64, aggregated_output: String },
        FileChange { changes: Vec<CodexChange>, status: String },
    }
}

lenient_structs! {
    struct CodexChange { path: String }
    struct CodexError { message: String }
    struct CodexUsage {
        input_tokens: u32, output_tokens: u32,
        cached_input_tokens: u32, cache_write_input_tokens: u32,
    }
}

fn read(event: CodexEvent, state: &mut StreamState, price: Option<Price>) {
    use {CodexEvent::*, CodexItem::*};
    match event {
        TurnStarted => state.activity = Some("thinking".into()),
        Started { item: Some(CommandExecution { command, .. }) } => {
            state.activity = Some(without_shell(command));
        }
        Started { item: Some(FileChange { changes, .. }) } => {
            state.activity = Some(format!("edit ({})", paths(changes)));
        }
        Completed { item: Some(AgentMessage { text }) } => {
            (state.activity, state.answer.reply) = (Some(text.clone()), text);
        }
        // A later such error is that of a bubblewrap which the model ran itself.
        Completed {
            item: Some(CommandExecution { command, aggregated_output, exit_code: 1.., .. }),
        } if aggregated_output.starts_with("bwrap: ")
            && !command.contains("bwrap")
            && state.answer.tools.in_brief().is_empty() =>
        {
            let message = format!("its sandbox cannot start: {aggregated_output}");
            let hint = "allow user namespaces, or in a container pass --agent-args=--yolo";
            state.answer.failure = Some(Failure::new(FailureKind::Rejected, &message).hint(hint));
            state.abandoned = true;
        }
        Completed { item: Some(CommandExecution { command, status, exit_code, .. }) } => {
            let input = json!({"command": without_shell(command)});
            let tool =
                state.answer.tools.add("shell", &input, exit_code != 0 || status != "completed");
            state.answer.denied.extend((status == "declined").then_some(tool));
        }
        Completed { item: Some(FileChange { changes, status }) } => {
            state.answer.tools.add("edit", &json!({"path": paths(changes)}), status == "failed");
        }
        Started { .. } | Completed { .. } => {}
        // This is not yet a failure: Codex also reports a request that it goes on to retry.
        Error { message } => state.activity = Some(message),
        TurnFailed { error } => {
            state.answer.failure = Some(classify::from_message(&error.message));
            state.finished = true;
        }
        TurnCompleted { usage } => {
            let (read, written) = (usage.cached_input_tokens, usage.cache_write_input_tokens);
            let tokens =
                Tokens::new(usage.input_tokens, usage.output_tokens, read, written).net_of_cache();
            state.answer.usage = tokens.usage(price.map(|price| price.of(tokens)));
            state.finished = true;
        }
    }
}

fn without_shell(command: String) -> String {
    let words = shlex::split(&command).filter(|it| it.len() == 3 && it[1] == "-lc");
    words.map_or(command, |words| words[2].clone())
}

fn paths(changes: Vec<CodexChange>) -> String {
    Vec::from_iter(changes.into_iter().map(|change| change.path)).join(", ")
}
