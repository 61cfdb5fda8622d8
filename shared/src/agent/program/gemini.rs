//! Gemini CLI.

use std::path::Path;

use serde_json::Value;

use super::{Attempt, Heard, Make, Probe, flag};
use crate::agent::builtin::workspace::Workspace;
use crate::agent::call::Answer;
use crate::agent::call::Call;
use crate::agent::call::describe_tool;
use crate::agent::call::str_of;
use crate::agent::classify;
use crate::agent::prices::{Prices, Tokens};
use crate::process::Ending;
use crate::record::FailureKind;
use crate::role::Role;
use crate::{Context, Error, Result};

pub static MAKE: Make = Make {
    name: "gemini",
    package: "@google/gemini-cli",
    login: "gemini",
    keys: &["GEMINI_API_KEY"],
    models: Some(["flash", "flash", "pro"]),
    reports_cost: false,
    is_logged_in,
    shadowing_key: |_| None,
    attempt,
};

/// Its own name for a project's instructions, and the one that people most often set instead.
const ORDERS: [&str; 2] = ["GEMINI.md", "AGENTS.md"];
const NO_TOOLS: &str = "[[rule]]\ntoolName = \"*\"\ndecision = \"deny\"\npriority = 999\n";

/// It has no command for this, but will not start before a way to log in has been chosen.
fn is_logged_in(probe: &Probe) -> Option<bool> {
    let ways = ["GEMINI_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_GCA"];
    if ways.iter().any(|name| probe.env.get(name).is_some()) {
        return Some(true);
    }
    let home = probe.env.get("GEMINI_CLI_HOME").or(probe.env.get("HOME"))?;
    (!Path::new(home).join(".gemini").is_dir()).then_some(false)
}

fn attempt(attempt: &Attempt) -> Result<Answer> {
    let call = attempt.call;
    let mut job = (attempt.job())
        .args(["--output-format=stream-json", "--skip-trust"])
        .args(call.model.iter().map(|model| flag("model", model)));
    let (mut prompt, mut files) = (without_mentions(&call.task.prompt), call.task.folder.clone());
    if call.task.role == Role::Gate {
        files = attempt.scratch.join("project");
        copy_without_orders(call, &files)?;
        prompt += &format!("\n\nFiles named {} have `.txt` added here.", ORDERS.join(" or "));
    }
    if call.task.role.edits() {
        job = (job.args(["--approval-mode=yolo"]))
            .args(call.task.writable.iter().map(|folder| flag("include-directories", folder)));
    } else {
        // It reads the settings of the folder that it starts in.
        prompt += &attempt.stand_outside(&mut job, &files)?;
        job.env = job.env.without(&["GEMINI_CLI_TRUST_WORKSPACE"]);
        job = job.args(["--approval-mode=default"]).args([match call.task.role.has_tools() {
            true => flag("include-directories", &files),
            false => flag("policy", attempt.file("no-tools.toml", NO_TOOLS)?),
        }]);
    }
    for name in call.picture_names() {
        prompt += &format!("\nLook at {} with read_file.", files.join(name).display());
    }
    job.stdin = (prompt + &call.schema_in_words()).into();

    let (prices, model) = (&attempt.program.prices, call.model.as_deref());
    let (mut answer, ending) =
        attempt.follow(job, |event, heard| read(event, heard, prices, model))?;
    if let (Some(failure), Ending::Exited(code)) = (&mut answer.failure, ending) {
        // Past 128, these are HTTP statuses modulo 256.
        failure.cause = match (code, failure.cause) {
            (41 | 145 | 147, _) => FailureKind::Login,
            (173, _) => FailureKind::Limit,
            (42 | 52 | 55 | 144 | 148, FailureKind::Transient) => FailureKind::Rejected,
            (_, cause) => cause,
        };
    }
    Ok(answer)
}

/// It takes `@word` for a file to attach, also in quoted code and output, and rewrites it.
fn without_mentions(prompt: &str) -> String {
    let note =
        "\n\nAbove, one backslash was put before each at sign. Read it as if it were not there.";
    prompt.replace('@', "\\@") + if prompt.contains('@') { note } else { "" }
}

/// It obeys the GEMINI.md of any folder that it may read, so a builder could instruct the gate.
fn copy_without_orders(call: &Call, to: &Path) -> Result<()> {
    let workspace = Workspace::new(call).map_err(|failure| Error::failed(failure.message))?;
    crate::files::create_folder(to)?;
    for name in workspace.list(&call.task.folder).iter().chain(&call.task.attachments) {
        let mut copy = to.join(name);
        if ORDERS
            .iter()
            .any(|orders| copy.file_name().is_some_and(|it| it.eq_ignore_ascii_case(orders)))
        {
            copy.add_extension("txt");
        }
        (copy.parent().map_or(Ok(()), std::fs::create_dir_all))
            .and_then(|()| std::fs::copy(call.task.folder.join(name), &copy))
            .context(format_args!("copy {name} for the gate"))?;
    }
    Ok(())
}

fn read(event: &Value, heard: &mut Heard, prices: &Prices, asked_for: Option<&str>) {
    match str_of(&event["type"]) {
        "message" if event["role"] == "assistant" => {
            heard.answer.reply += str_of(&event["content"])
        }
        "tool_use" => {
            heard.answer.reply.clear();
            heard.doing = Some(describe_tool(str_of(&event["tool_name"]), &event["parameters"]));
        }
        "result" => {
            heard.finished = true;
            if event["status"] != "success" {
                heard.answer.failure =
                    Some(classify::from_words(str_of(&event["error"]["message"])));
            }
            let (mut all, mut cost) = (Tokens::default(), Some(0.0));
            for (model, counts) in event["stats"]["models"].as_object().into_iter().flatten() {
                let names = ["input_tokens", "output_tokens", "cached", "cache_write"];
                let tokens = Tokens::read(names.map(|name| &counts[name]))
                    .net_of_cache()
                    .with_total(&counts["total_tokens"]);
                let price = prices.get(asked_for).or(prices.get(Some(model)));
                cost = cost.zip(price).map(|(sum, price)| sum + price.of(tokens));
                all += tokens;
            }
            heard.answer.usage = all.usage(cost.filter(|_| all != Tokens::default()));
        }
        _ => {}
    }
}
