//! Agents: one trait over other people's programs, a user's command and our own client.

mod role;

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use role::Role;

use crate::env::Env;
use crate::process::{Cancel, Runner};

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
        Self { cause, message: crate::text::one_line(message, 500), resets_at: None, hint: None }
    }
}

/// The settings that choose and configure agents.
pub fn keys() -> Vec<crate::settings::Key> {
    Vec::new()
}
