//! Runs Gemini CLI, and reads its events.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use super::attempt::{Attempt, StreamState, flag};
use super::spec::{Probe, ProgramSpec};
use crate::agent::call::{Answer, Call};
use crate::agent::classify;
use crate::agent::lenient::{lenient_enum, lenient_structs};
use crate::agent::prices::{Prices, Tokens};
use crate::agent::workspace::Workspace;
use crate::process::Ending;
use crate::record::FailureKind;
use crate::role::Role;
use crate::test_results::files::file_name;
use crate::{Context, Error, Result};

pub static SPEC: ProgramSpec = ProgramSpec {
    name: "gemini",
    package: "@google/gemini-cli",
    login: "export GEMINI_API_KEY=KEY",
    keys: &["GEMINI_API_KEY"],
    models: Some(["flash", "flash", "pro"]),
    reports_cost: false,
    is_logged_in,
    shadowing_key: |_| None,
    run,
};

/// Its own name for a project's instructions, and the one that people most often set instead.
const CONTEXT_FILES: [&str; 2] = ["GEMINI.md", "AGENTS.md"];
const LOGIN_HINT: &str = "export GEMINI_API_KEY, and choose the key with /auth in `gemini`: \
    a personal Google account can no longer sign in";
const NO_TOOLS: &str = "[[rule]]\ntoolName = \"*\"\ndecision = \"deny\"\npriority = 999\n";
const ALLOW_SHELL: &str = "[[rule]]\ntoolName = \"run_shell_command\"\ndecision = \"allow\"\npriority = 999\nallowRedirection = true\n";

/// Gemini CLI has no command for this, but will not start before a way to log in has been chosen.
fn is_logged_in(probe: &Probe) -> Option<bool> {
    let variables = ["GEMINI_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_GCA"];
    if variables.iter().any(|name| probe.env.get(name).is_some()) {
        return Some(true);
    }
    let home = probe.env.get("GEMINI_CLI_HOME").or(probe.env.get("HOME"))?;
    (!Path::new(home).join(".gemini").is_dir()).then_some(false)
}

fn run(attempt: &Attempt) -> Result<Answer> {
    let call = attempt.call;
    let mut job = (attempt.job())
        .args(["--output-format=stream-json", "--skip-trust"])
        .args(call.model.iter().map(|model| flag("model", model)));
    let (mut prompt, mut files) = (without_mentions(&call.task.prompt), call.task.folder.clone());
    if call.task.role == Role::Gate {
        files = attempt.scratch.join("project");
        copy_without_context_files(call, &files)?;
        prompt +=
            &format!("\n\nFiles named {} have `.txt` added here.", CONTEXT_FILES.join(" or "));
    }
    if call.task.role.edits() {
        job = (job.args(["--approval-mode=yolo"]))
            .args(call.task.writable.iter().map(|folder| flag("include-directories", folder)));
    } else {
        // It reads the settings of the folder that it starts in.
        prompt += &attempt.start_in_empty_folder(&mut job, &files)?;
        job.env = job.env.without(&["GEMINI_CLI_TRUST_WORKSPACE"]);
        job = job.args(["--approval-mode=default"]).args([match call.task.role.has_tools() {
            true => flag("include-directories", &files),
            false => flag("policy", attempt.file("no-tools.toml", NO_TOOLS)?),
        }]);
        if call.task.role.runs_commands() {
            job = job.args([flag("policy", attempt.file("shell.toml", ALLOW_SHELL)?)]);
        }
    }
    for name in call.image_names() {
        prompt += &format!("\nLook at {} with read_file.", files.join(name).display());
    }
    job.stdin = (prompt + &call.schema_instruction()).into();

    let (prices, model) = (&attempt.config.prices, call.model.as_deref());
    let (mut answer, ending) =
        attempt.stream(job, |event, state| read(event, state, prices, model))?;
    if let (Some(failure), Ending::Exited(code)) = (&mut answer.failure, ending) {
        // Past 128, these are HTTP statuses modulo 256.
        failure.cause = match (code, failure.cause) {
            (41 | 145 | 147, _) => FailureKind::Login,
            (_, FailureKind::Credit) if failure.hint.is_some() => FailureKind::Credit,
            (173, _) => FailureKind::Limit,
            (42 | 52 | 55 | 144 | 148, FailureKind::Transient) => FailureKind::Rejected,
            (_, cause) => cause,
        };
        if failure.cause == FailureKind::Login {
            failure.hint = Some(LOGIN_HINT.into());
        }
    }
    Ok(answer)
}

/// Gemini CLI takes `@word` for a file to attach, also in quoted code and output, and rewrites it.
fn without_mentions(prompt: &str) -> String {
    let note =
        "\n\nAbove, one backslash was put before each at sign. Read it as if it were not there.";
    prompt.replace('@', "\\@") + if prompt.contains('@') { note } else { "" }
}

/// Gemini CLI obeys the GEMINI.md of any readable folder, so a builder could instruct the gate.
fn copy_without_context_files(call: &Call, to: &Path) -> Result<()> {
    let workspace = Workspace::new(call).map_err(|failure| Error::failed(failure.message))?;
    crate::files::create_folder(to)?;
    for name in workspace.list(&call.task.folder).iter().chain(&call.task.attachments) {
        let mut copy = to.join(name);
        if CONTEXT_FILES.iter().any(|it| file_name(name).eq_ignore_ascii_case(it)) {
            copy.add_extension("txt");
        }
        (copy.parent().map_or(Ok(()), std::fs::create_dir_all))
            .and_then(|()| std::fs::copy(call.task.folder.join(name), &copy))
            .context(format_args!("copy {name} for the gate"))?;
    }
    Ok(())
}

lenient_enum! {
    #[serde(tag = "type", rename_all = "snake_case")]
    enum GeminiEvent {
        Init,
        Message { role: String, content: String },
        ToolUse { tool_id: String, tool_name: String, parameters: Value },
        ToolResult { tool_id: String, status: String },
        Result { status: String, error: GeminiError, stats: GeminiStats },
    }
}

lenient_structs! {
    struct GeminiError { message: String }
    struct GeminiStats { models: BTreeMap<String, GeminiUsage> }
    struct GeminiUsage {
        input_tokens: u32, output_tokens: u32, cached: u32, cache_write: u32, total_tokens: u32,
    }
}

fn read(event: GeminiEvent, state: &mut StreamState, prices: &Prices, requested: Option<&str>) {
    let answer = &mut state.answer;
    match event {
        GeminiEvent::Init => state.activity = Some("thinking".into()),
        GeminiEvent::Message { role, content } if role == "assistant" => answer.reply += &content,
        GeminiEvent::Message { .. } => {}
        GeminiEvent::ToolUse { tool_id, tool_name, parameters } => {
            answer.reply.clear();
            state.activity = Some(answer.tools.begin(&tool_id, &tool_name, &parameters));
        }
        // A command is a success here, whatever its exit code.
        GeminiEvent::ToolResult { tool_id, status } => {
            answer.tools.end(&tool_id, status == "error")
        }
        GeminiEvent::Result { status, error, stats } => {
            state.finished = true;
            if status != "success" {
                answer.failure = Some(classify::from_message(&error.message));
            }
            let (mut all, mut cost) = (Tokens::default(), Some(0.0));
            for (model, usage) in stats.models {
                let GeminiUsage { input_tokens, output_tokens, cached, cache_write, .. } = usage;
                let tokens = Tokens::new(input_tokens, output_tokens, cached, cache_write);
                let tokens = tokens.net_of_cache().with_total(usage.total_tokens);
                let price = prices.get(requested).or(prices.get(Some(&model)));
                cost = cost.zip(price).map(|(sum, price)| sum + price.of(tokens));
                all += tokens;
            }
            answer.usage = all.usage(cost.filter(|_| all != Tokens::default()));
        }
    }
}
