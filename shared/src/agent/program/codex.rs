//! Codex.

use std::path::PathBuf;

use serde_json::Value;

use super::{Attempt, Heard, Make, Probe, flag};
use crate::Result;
use crate::agent::call::Answer;
use crate::agent::call::items_of;
use crate::agent::call::str_of;
use crate::agent::classify;
use crate::agent::prices::{Price, Tokens};

pub static MAKE: Make = Make {
    name: "codex",
    package: "@openai/codex",
    login: "codex login",
    keys: &[KEY],
    // It has no aliases, and which models there are depends on the account and the provider.
    models: None,
    reports_cost: false,
    is_logged_in,
    shadowing_key,
    attempt,
};

const KEY: &str = "CODEX_API_KEY";

fn is_logged_in(probe: &Probe) -> Option<bool> {
    if probe.env.get(KEY).is_some() || probe.ask(&["login", "status"], &[])?.success() {
        return Some(true);
    }
    // A provider of the user's own needs no login.
    let home = || Some(PathBuf::from(probe.env.get("HOME")?).join(".codex"));
    let folder = probe.env.get("CODEX_HOME").map(PathBuf::from).or_else(home);
    let config = folder.and_then(|it| std::fs::read_to_string(it.join("config.toml")).ok());
    let table = config.and_then(|it| it.parse::<toml::Table>().ok()).unwrap_or_default();
    (!table.contains_key("model_provider")).then_some(false)
}

fn shadowing_key(probe: &Probe) -> Option<&'static str> {
    probe.env.get(KEY)?;
    let status = probe.ask(&["login", "status"], &[KEY])?;
    (status.success() && status.stderr.text().contains("ChatGPT")).then_some(KEY)
}

fn attempt(attempt: &Attempt) -> Result<Answer> {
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
        .args(call.picture_names().filter(|it| !it.contains(',')).map(|it| flag("image", it)));
    job.stdin = call.task.prompt.clone().into();
    // Codex refuses a second choice of sandbox, so the user's own must stand alone.
    let sets_sandbox = |arg: &String| {
        ["-s", "--yolo", "--dangerously-bypass-approvals-and-sandbox"].contains(&arg.as_str())
            || arg.starts_with("--sandbox")
    };
    let sandbox = if call.task.role.edits() { "workspace-write" } else { "read-only" };
    if !attempt.program.args.iter().any(sets_sandbox) {
        job = job.args([flag("sandbox", sandbox)]);
    }
    if call.task.role.edits() {
        let writable = call.task.writable.iter().chain(&attempt.program.writable);
        job = (job.args(["-c", "sandbox_workspace_write.network_access=true"]))
            .args(writable.filter(|it| it.is_dir()).map(|folder| flag("add-dir", folder)));
    } else {
        let folder = call.task.folder.canonicalize().unwrap_or(call.task.folder.clone());
        let project = quoted(&folder.to_string_lossy());
        job = (job.args(["--ignore-rules", "--disable", "hooks", "-c", "project_doc_max_bytes=0"]))
            .args(["-c", "skills.include_instructions=false"])
            .args(["-c", &format!("projects={{{project}={{trust_level=\"untrusted\"}}}}")]);
    }
    if !call.task.role.has_tools() {
        job = job.args(["--disable", "shell_tool"]);
    }
    let price = attempt.program.prices.get(call.model.as_deref());
    Ok(attempt.follow(job, |event, heard| read(event, heard, price))?.0)
}

fn read(event: &Value, heard: &mut Heard, price: Option<Price>) {
    let item = &event["item"];
    match (str_of(&event["type"]), str_of(&item["type"])) {
        ("item.completed", "agent_message") => {
            heard.answer.reply = str_of(&item["text"]).into();
            heard.doing = Some(heard.answer.reply.clone());
        }
        ("item.started", "command_execution") => {
            let command = str_of(&item["command"]);
            let inner = shlex::split(command).filter(|words| words.len() == 3 && words[1] == "-lc");
            heard.doing = Some(inner.map_or(command.into(), |words| words[2].clone()));
        }
        ("item.completed", "command_execution") if item["status"] == "declined" => {
            heard.answer.denied.push(crate::agent::call::describe_tool("shell", item));
        }
        ("item.started", "file_change") => {
            let paths = items_of(&item["changes"]).iter().map(|it| str_of(&it["path"]));
            heard.doing = Some(format!("edit ({})", paths.collect::<Vec<_>>().join(", ")));
        }
        // A retry that goes on to succeed says this too.
        ("error", _) => heard.doing = Some(str_of(&event["message"]).into()),
        ("turn.failed", _) => {
            heard.answer.failure = Some(classify::from_words(str_of(&event["error"]["message"])));
            heard.finished = true;
        }
        ("turn.completed", _) => {
            let names = [
                "input_tokens",
                "output_tokens",
                "cached_input_tokens",
                "cache_write_input_tokens",
            ];
            let tokens = Tokens::read(names.map(|name| &event["usage"][name])).net_of_cache();
            heard.answer.usage = tokens.usage(price.map(|price| price.of(tokens)));
            heard.finished = true;
        }
        _ => {}
    }
}
