//! OpenCode.

use std::path::Path;

use serde_json::{Value, json};

use super::{Attempt, Heard, Make, flag};
use crate::agent::call::Answer;
use crate::agent::call::Call;
use crate::agent::call::describe_tool;
use crate::agent::call::str_of;
use crate::agent::classify;
use crate::agent::prices::Tokens;
use crate::record::Failure;
use crate::record::FailureKind;
use crate::{Error, Result};

pub static MAKE: Make = Make {
    name: "opencode",
    package: "opencode-ai",
    login: "opencode auth login",
    keys: &["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENROUTER_API_KEY"],
    models: None,
    // It does for the models that it knows, but which those are shows only after a call.
    reports_cost: false,
    is_logged_in: |_| None,
    shadowing_key: |_| None,
    attempt,
};

const CONFIG: &str = "OPENCODE_CONFIG_CONTENT";
const READER: &str = "donewhen-reader";

fn attempt(attempt: &Attempt) -> Result<Answer> {
    let call = attempt.call;
    let mut job = (attempt.job())
        .args(["run", "--format=json", "--title=donewhen"])
        .args(call.model.iter().map(|model| flag("model", model)))
        .args([flag("variant", call.effort.to_string())])
        .args(call.picture_names().map(|name| flag("file", call.task.folder.join(name))));
    let mut prompt = call.task.prompt.clone();
    job.env = job.env.with("OPENCODE_DB", ":memory:").with(CONFIG, config(call)?);
    if call.task.role.edits() {
        job = job.args(["--auto"]);
    } else {
        // It runs the plugins of the folder that it starts in, whatever it is told.
        prompt += &attempt.stand_outside(&mut job, &call.task.folder)?;
        job = job.args([flag("agent", READER)]);
        for source in ["PROJECT_CONFIG", "CLAUDE_CODE", "EXTERNAL_SKILLS"] {
            job.env = job.env.with(&format!("OPENCODE_DISABLE_{source}"), "1");
        }
    }
    job.stdin = (prompt + &call.schema_in_words()).into();

    let files = ["opencode.json", "opencode.jsonc"].map(|name| call.task.folder.join(name));
    let before = files.each_ref().map(|path| std::fs::read_to_string(path).ok());
    let mut reader = Reader::default();
    let (mut answer, _) = attempt.follow(job, |event, heard| reader.read(event, heard))?;
    for (path, before) in files.iter().zip(before) {
        before.inspect(|before| undo_schema_line(path, before));
    }
    // It gives 0 for a model whose price it does not know.
    let price = attempt.program.prices.get(call.model.as_deref());
    let reported = (reader.cost > 0.0).then_some(reader.cost);
    answer.usage = reader.tokens.usage(reported.or(price.map(|it| it.of(reader.tokens))));
    Ok(answer)
}

/// The user's own inline configuration, with ours over it.
fn config(call: &Call) -> Result<String> {
    let mut config = serde_json::from_str(call.task.env.get(CONFIG).unwrap_or("{}"))
        .ok()
        .filter(|it: &Value| it.is_object() && (it["agent"].is_object() || it["agent"].is_null()))
        .ok_or_else(|| {
            Error::failed(format!("{CONFIG} is not a plain JSON object")).hint("mend or unset it")
        })?;
    let mut permission = json!({"*": "deny"});
    if call.task.role.has_tools() {
        for tool in ["read", "grep", "glob"] {
            permission[tool] = "allow".into();
        }
        let inside = call.task.folder.join("*").to_string_lossy().into_owned();
        permission["external_directory"] = json!({"*": "deny", inside: "allow"});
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
        // At worst the line stays.
        let _ = std::fs::write(path, before);
    }
}

#[derive(Default)]
struct Reader {
    tokens: Tokens,
    cost: f64,
}

impl Reader {
    fn read(&mut self, event: &Value, heard: &mut Heard) {
        let part = &event["part"];
        match str_of(&event["type"]) {
            "step_start" => {
                heard.answer.reply.clear();
                (heard.finished, heard.answer.failure) = (false, None);
            }
            "text" => {
                heard.answer.reply = str_of(&part["text"]).into();
                heard.doing = Some(heard.answer.reply.clone());
            }
            "tool_use" => {
                let tool = describe_tool(str_of(&part["tool"]), &part["state"]["input"]);
                if str_of(&part["state"]["error"]).contains("rejected permission") {
                    // It stops there, with exit 0.
                    let message = format!("stopped when it was refused {tool}");
                    heard.answer.failure = Some(Failure::new(FailureKind::Rejected, &message));
                    heard.answer.denied.push(tool.clone());
                }
                heard.doing = Some(tool);
            }
            "step_finish" => {
                let (counts, cache) = (&part["tokens"], &part["tokens"]["cache"]);
                let none = &Value::Null;
                self.tokens += Tokens::read([
                    &counts["input"],
                    &counts["output"],
                    &cache["read"],
                    &cache["write"],
                ]);
                self.tokens += Tokens::read([none, &counts["reasoning"], none, none]);
                self.cost += part["cost"].as_f64().unwrap_or(0.0);
                // There is no final event but this.
                heard.finished = part["reason"] == "stop";
            }
            "error" => heard.answer.failure = Some(failure(&event["error"])),
            _ => {}
        }
    }
}

fn failure(error: &Value) -> Failure {
    let data = &error["data"];
    let message = data["message"].as_str().unwrap_or(str_of(&error["name"]));
    let status = data["statusCode"].as_u64().and_then(|it| it.try_into().ok());
    match (str_of(&error["name"]), status) {
        ("ContextOverflowError", _) => Failure::new(FailureKind::Overflow, message),
        ("ProviderAuthError", _) => Failure::new(FailureKind::Login, message),
        (_, Some(status)) => {
            let retry_after = str_of(&data["responseHeaders"]["retry-after"]);
            classify::from_status(status, message, str_of(&data["responseBody"]), retry_after)
        }
        // All that it says of a provider that is not set up, and of any crash.
        ("UnknownError", _) => classify::from_words(message)
            .hint("is the model's provider set up? `opencode auth login` does that"),
        _ => classify::from_words(message),
    }
}
