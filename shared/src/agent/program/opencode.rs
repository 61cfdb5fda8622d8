//! Runs OpenCode, and reads its events.

use std::path::Path;

use serde_json::{Value, json};

use super::attempt::{Attempt, StreamState, flag};
use super::spec::ProgramSpec;
use crate::agent::call::{AWAITING_MODEL, Answer, Call};
use crate::agent::classify;
use crate::agent::lenient::{lenient_enum, lenient_structs};
use crate::agent::prices::Tokens;
use crate::record::{Failure, FailureKind};
use crate::{Error, OrLog, Result};

pub static SPEC: ProgramSpec = ProgramSpec {
    name: "opencode",
    package: "opencode-ai",
    login: "opencode auth login",
    keys: &["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENROUTER_API_KEY"],
    models: None,
    // It does for the models that it knows, but which those are shows only after a call.
    reports_cost: false,
    is_logged_in: |_| None,
    shadowing_key: |_| None,
    run,
};

const CONFIG: &str = "OPENCODE_CONFIG_CONTENT";
const READER: &str = "donewhen-reader";

fn run(attempt: &Attempt) -> Result<Answer> {
    let call = attempt.call;
    let mut job = (attempt.job())
        .args(["run", "--format=json", "--title=donewhen"])
        .args(call.model.iter().map(|model| flag("model", model)))
        .args([flag("variant", call.effort.to_string())])
        .args(call.image_names().map(|name| flag("file", call.task.folder.join(name))));
    let mut prompt = call.task.prompt.clone();
    job.env = job.env.with("OPENCODE_DB", ":memory:").with(CONFIG, config(call)?);
    if call.task.role.edits() {
        job = job.args(["--auto"]);
    } else {
        // It runs the plugins of the folder that it starts in, whatever it is told.
        prompt += &attempt.start_in_empty_folder(&mut job, &call.task.folder)?;
        job = job.args([flag("agent", READER)]);
        for source in ["PROJECT_CONFIG", "CLAUDE_CODE", "EXTERNAL_SKILLS"] {
            job.env = job.env.with(&format!("OPENCODE_DISABLE_{source}"), "1");
        }
    }
    job.stdin = (prompt + &call.schema_instruction()).into();

    let files = ["opencode.json", "opencode.jsonc"].map(|name| call.task.folder.join(name));
    let before = files.each_ref().map(|path| std::fs::read_to_string(path).ok());
    let mut reader = OpenCodeReader::default();
    let (mut answer, _) = attempt.stream(job, |event, state| reader.read(event, state))?;
    for (path, before) in files.iter().zip(before) {
        before.inspect(|before| undo_schema_line(path, before));
    }
    // It gives 0 for a model whose price it does not know.
    let price = attempt.config.prices.get(call.model.as_deref());
    let reported = (reader.cost > 0.0).then_some(reader.cost);
    answer.usage = reader.tokens.usage(reported.or(price.map(|it| it.of(reader.tokens))));
    Ok(answer)
}

/// The user's own inline configuration, with our settings added.
fn config(call: &Call) -> Result<String> {
    let mut config = serde_json::from_str(call.task.env.get(CONFIG).unwrap_or("{}"))
        .ok()
        .filter(|it: &Value| it.is_object() && (it["agent"].is_object() || it["agent"].is_null()))
        .ok_or_else(|| {
            Error::failed(format!("{CONFIG} is not a plain JSON object")).hint("fix or unset it")
        })?;
    let mut permission = json!({"*": "deny"});
    if call.task.role.has_tools() {
        for tool in ["read", "grep", "glob"] {
            permission[tool] = "allow".into();
        }
        let inside = call.task.folder.join("*").to_string_lossy().into_owned();
        permission["external_directory"] = json!({"*": "deny", inside: "allow"});
    }
    if call.task.role.runs_commands() {
        permission["bash"] = "allow".into();
    }
    config["agent"][READER] = json!({"mode": "primary", "permission": permission});
    config["snapshot"] = false.into();
    config["share"] = "disabled".into();
    Ok(config.to_string())
}

/// OpenCode adds `$schema` to a project's configuration, which is no part of the work.
fn undo_schema_line(path: &Path, before: &str) {
    let added = r#""$schema":"https://opencode.ai/config.json","#;
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    let after = std::fs::read_to_string(path).unwrap_or_default();
    if after != before && squeezed(&after).replacen(added, "", 1) == squeezed(before) {
        std::fs::write(path, before).or_log("restore OpenCode's configuration");
    }
}

lenient_enum! {
    #[serde(tag = "type", rename_all = "snake_case")]
    enum OpenCodeEvent {
        StepStart,
        Text { part: TextPart },
        ToolUse { part: ToolPart },
        StepFinish { part: StepPart },
        Error { error: OpenCodeError },
    }
}

lenient_structs! {
    struct TextPart { text: String }
    struct ToolPart { tool: String, state: ToolState }
    struct ToolState { input: Value, error: String, metadata: ToolMetadata }
    struct ToolMetadata { exit: i64 }
    struct StepPart { reason: String, cost: f64, tokens: StepTokens }
    struct StepTokens { input: u32, output: u32, reasoning: u32, cache: StepCache }
    struct StepCache { read: u32, write: u32 }
    struct OpenCodeError { name: String, data: ErrorData }
    #[serde(rename_all = "camelCase")]
    struct ErrorData {
        message: Option<String>, status_code: Option<u16>,
        response_body: String, response_headers: ErrorHeaders,
    }
    #[serde(rename_all = "kebab-case")]
    struct ErrorHeaders { retry_after: String }
}

#[derive(Default)]
struct OpenCodeReader {
    tokens: Tokens,
    cost: f64,
}

impl OpenCodeReader {
    fn read(&mut self, event: OpenCodeEvent, state: &mut StreamState) {
        match event {
            OpenCodeEvent::StepStart => {
                state.answer.reply.clear();
                state.activity = Some("thinking".into());
                (state.finished, state.answer.failure) = (false, None);
            }
            OpenCodeEvent::Text { part } => {
                (state.activity, state.answer.reply) = (Some(part.text.clone()), part.text);
            }
            OpenCodeEvent::ToolUse { part } => {
                let has_failed = !part.state.error.is_empty() || part.state.metadata.exit != 0;
                let tool = state.answer.tools.add(&part.tool, &part.state.input, has_failed);
                // OpenCode stops at a refused tool, with exit 0.
                if part.state.error.contains("rejected permission") {
                    let message = format!("stopped when it was refused {tool}");
                    state.answer.failure = Some(Failure::new(FailureKind::Rejected, &message));
                    state.answer.denied.push(tool.clone());
                }
                state.activity = Some(tool);
            }
            OpenCodeEvent::StepFinish { part } => {
                let StepTokens { input, output, reasoning, cache } = part.tokens;
                self.tokens += Tokens::new(input, output, cache.read, cache.write);
                self.tokens.output += u64::from(reasoning);
                self.cost += part.cost;
                // OpenCode has no other final event.
                state.finished = part.reason == "stop";
                state.activity = (!state.finished).then(|| AWAITING_MODEL.into());
            }
            OpenCodeEvent::Error { error } => state.answer.failure = Some(failure(error)),
        }
    }
}

fn failure(OpenCodeError { name, data }: OpenCodeError) -> Failure {
    let message = data.message.as_ref().unwrap_or(&name);
    let (body, retry_after) = (&data.response_body, &data.response_headers.retry_after);
    match (name.as_str(), data.status_code) {
        ("ContextOverflowError", _) => Failure::new(FailureKind::Overflow, message),
        ("ProviderAuthError", _) => Failure::new(FailureKind::Login, message),
        (_, Some(status)) => classify::from_status(status, message, body, retry_after),
        // OpenCode reports a provider that is not set up in the same way as a crash.
        ("UnknownError", _) => classify::from_message(message)
            .hint("is the model's provider set up? `opencode auth login` does that"),
        _ => classify::from_message(message),
    }
}
