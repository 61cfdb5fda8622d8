//! Agents: one trait over other people's programs, a user's command and our own client.

pub mod ask;
mod builtin;
mod catalog;
mod cause;
mod command;
mod crew;
mod json;
mod picture;
mod prices;
mod program;
pub mod retry;
mod role;
mod sandbox;
mod ventilation;

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use catalog::{Found, Readiness, needs, survey};
pub use crew::{Assignment, Crew};
pub use json::{read_json, schema_of};
pub use role::Role;
pub use sandbox::is_available as has_sandbox;

use crate::env::Env;
use crate::process::{Cancel, Ending, Job, Runner};
use crate::text;

pub trait Agent: Send + Sync {
    /// As `--agent` takes it; `command` for `--agent-command`.
    fn name(&self) -> &str;

    /// One call with a fresh context. `activity` hears what the agent is doing now.
    fn call(&self, call: &Call, activity: &dyn Fn(&str)) -> Answer;
}

#[derive(Debug, Clone)]
pub struct Call {
    pub role: Role,
    pub round: u32,
    pub definitions: Vec<String>,
    pub prompt: String,
    /// The task alone, for a model so small that the whole prompt would bury it.
    pub gist: Option<String>,
    pub folder: PathBuf,
    /// Evidence in `folder`, by relative path. Images must reach the model as images.
    pub attachments: Vec<String>,
    /// Folders outside `folder` that the role must write to, such as `$CAPTURES`.
    pub writable: Vec<PathBuf>,
    /// Set when the reply must be JSON.
    pub schema: Option<serde_json::Value>,
    /// For a polisher, the run's commits: `BASE..HEAD`.
    pub range: Option<String>,
    pub model: Option<String>,
    pub effort: String,
    /// The whole environment, with `$ASSETS`, `$PORT` and their like already in it.
    pub env: Env,
    pub timeout: Duration,
    pub idle_timeout: Duration,
    pub dollars_left: Option<f64>,
    pub cancel: Cancel,
    pub runner: Runner,
}

/// How a call went. One that failed may still have said something, and cost something.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Answer {
    pub reply: String,
    pub failure: Option<Failure>,
    pub usage: Usage,
    /// Tools that the agent was refused, such as `Bash (touch b.txt)`.
    pub denied: Vec<String>,
    /// What the user should hear once, such as a fall-back to another protocol.
    pub notices: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// `None` is unknown, which is not zero.
    pub cost_usd: Option<f64>,
    /// With the cached ones.
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub cause: Cause,
    /// From the error channel, on one line.
    pub message: String,
    /// When a limit ends, if the agent said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resets_at: Option<jiff::Timestamp>,
    /// What the user can do, if a pause follows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// May go away by itself: an overloaded server, a crash, a deadline.
    Passing,
    Limit,
    Login,
    Credit,
    Overflow,
    /// The same call would fail again: an unknown model, a refusal, a denied tool.
    Rejected,
    Cancelled,
}

impl Failure {
    pub fn new(cause: Cause, message: &str) -> Self {
        Self { cause, message: text::one_line(message, 500), resets_at: None, hint: None }
    }

    fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    fn cancelled() -> Self {
        Self::new(Cause::Cancelled, "the call was cancelled")
    }
}

impl From<crate::Error> for Failure {
    fn from(error: crate::Error) -> Self {
        Self { hint: error.hint, ..Self::new(Cause::Passing, &error.message) }
    }
}

impl From<Failure> for Answer {
    fn from(failure: Failure) -> Self {
        Self { failure: Some(failure), ..Self::default() }
    }
}

impl Call {
    /// A process in the call's folder, under its deadlines.
    fn job(&self, program: impl Into<PathBuf>) -> Job {
        let job = Job::new(program, &self.folder, self.env.clone(), self.timeout);
        Job { idle_timeout: Some(self.idle_timeout), cancel: self.cancel.clone(), ..job }
    }

    /// The failure, if it was we who ended the agent.
    fn cut_short(&self, ending: Ending) -> Option<Failure> {
        match ending {
            Ending::Cancelled => Some(Failure::cancelled()),
            Ending::TimedOut => Some(self.timed_out()),
            Ending::Idle => Some(self.fell_silent()),
            Ending::Exited(_) | Ending::Lingered => None,
        }
    }

    fn timed_out(&self) -> Failure {
        let message = format!("timed out after {}", text::duration(self.timeout));
        Failure::new(Cause::Passing, &message).hint("--call-timeout gives it longer")
    }

    fn fell_silent(&self) -> Failure {
        let message = format!("was silent for {}", text::duration(self.idle_timeout));
        Failure::new(Cause::Passing, &message).hint("--idle-timeout gives it longer")
    }

    /// For an agent that cannot be handed the schema any other way.
    fn schema_in_words(&self) -> String {
        let words = |it| format!("\n\nReply with one JSON object that fits this schema:\n{it}\n");
        self.schema.as_ref().map(words).unwrap_or_default()
    }

    /// A private folder outside the call's own, for the files that configure the agent.
    fn scratch(&self) -> crate::Result<tempfile::TempDir> {
        use crate::Context;
        tempfile::Builder::new().prefix("donewhen-").tempdir().context("make a temporary folder")
    }
}

/// A string in an event, or nothing: streams gain and lose fields between versions.
fn str_of(value: &serde_json::Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The items of a list in an event, or none.
fn items_of(value: &serde_json::Value) -> &[serde_json::Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// `Bash (npm test)`: a tool, and what it is aimed at.
fn describe_tool(name: &str, input: &serde_json::Value) -> String {
    let aims = ["command", "pattern", "file_path", "filePath", "path", "url", "description"];
    match aims.iter().find_map(|key| input[key].as_str()) {
        Some(aim) => format!("{name} ({})", text::one_line(aim, 200)),
        None => text::one_line(name, 200),
    }
}
