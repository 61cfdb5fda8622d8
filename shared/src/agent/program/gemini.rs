//! Gemini CLI.

use std::path::Path;

use serde_json::Value;

use super::{Attempt, Heard, Make, Probe, flag};
use crate::Result;
use crate::agent::prices::{Prices, Tokens};
use crate::agent::{Answer, Cause, cause, describe_tool, str_of};
use crate::process::Ending;

pub static MAKE: Make = Make {
    name: "gemini",
    package: "@google/gemini-cli",
    login: "gemini",
    models: Some(["flash", "flash", "pro"]),
    reports_cost: false,
    is_logged_in,
    shadowing_key: |_| None,
    attempt,
};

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
    let mut prompt = call.prompt.clone();
    if call.role.edits() {
        job = (job.args(["--approval-mode=yolo"]))
            .args(call.writable.iter().map(|folder| flag("include-directories", folder)));
    } else {
        // It reads the GEMINI.md of the folder that it starts in, whatever it is told.
        prompt += &attempt.stand_outside(&mut job)?;
        job.env = job.env.without(&["GEMINI_CLI_TRUST_WORKSPACE"]);
        job = job.args(["--approval-mode=default"]).args([match call.role.has_tools() {
            true => flag("include-directories", &call.folder),
            false => flag("policy", attempt.file("no-tools.toml", NO_TOOLS)?),
        }]);
    }
    for name in call.picture_names() {
        prompt += &format!("\nLook at {} with read_file.", call.folder.join(name).display());
    }
    job.stdin = (prompt + &call.schema_in_words()).into();

    let (prices, model) = (&attempt.program.prices, call.model.as_deref());
    let (mut answer, ending) =
        attempt.follow(job, |event, heard| read(event, heard, prices, model))?;
    if let (Some(failure), Ending::Exited(code)) = (&mut answer.failure, ending) {
        // Past 128, these are HTTP statuses modulo 256.
        failure.cause = match (code, failure.cause) {
            (41 | 145 | 147, _) => Cause::Login,
            (173, _) => Cause::Limit,
            (42 | 52 | 55 | 144 | 148, Cause::Passing) => Cause::Rejected,
            (_, cause) => cause,
        };
    }
    Ok(answer)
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
                heard.answer.failure = Some(cause::from_words(str_of(&event["error"]["message"])));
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
