//! How a call to an agent is stored: who made it, what it cost, and how it failed.

use serde::{Deserialize, Serialize};

use crate::ids::DefinitionId;
use crate::role::{Effort, Role};
use crate::text;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CallRecord {
    pub role: Role,
    pub round: u32,
    pub definitions: Vec<DefinitionId>,
    pub agent: String,
    pub model: Option<String>,
    pub effort: Effort,
    pub reason: String,
    pub took_ms: u64,
    pub usage: Usage,
    pub failure: Option<Failure>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<ToolUse>,
    /// The record's files.
    pub prompt: String,
    pub reply: String,
}

/// One use of a tool, with its repeats in the same call.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolUse {
    /// A command line, or a tool with its main argument.
    pub what: String,
    pub is_command: bool,
    pub times: u32,
    /// How many of those times are known to have failed.
    pub failed: u32,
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
    pub cause: FailureKind,
    /// From the error channel, on one line.
    pub message: String,
    /// When a limit ends, if the agent said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resets_at: Option<jiff::Timestamp>,
    /// What the user can do, if a pause follows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    /// The agent was ended for saying nothing, which is how some wait out a limit.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub silent: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FailureKind {
    /// May go away by itself: an overloaded server, a crash, a deadline.
    #[serde(rename = "passing")]
    Transient,
    Limit,
    Login,
    Credit,
    Overflow,
    /// The same call would fail again: an unknown model, a refusal, a denied tool.
    Rejected,
    Cancelled,
}

impl Failure {
    pub fn new(cause: FailureKind, message: &str) -> Self {
        let message = text::one_line(message, 500);
        Self { cause, message, resets_at: None, hint: None, silent: false }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn silence(time: std::time::Duration) -> Self {
        let message = format!("was silent for {}", text::duration(time));
        Self { silent: true, ..Self::new(FailureKind::Transient, &message) }
            .hint("--idle-timeout gives it longer")
    }

    pub fn cancelled() -> Self {
        Self::new(FailureKind::Cancelled, "the call was cancelled")
    }
}

impl From<crate::Error> for Failure {
    fn from(error: crate::Error) -> Self {
        Self { hint: error.hint, ..Self::new(FailureKind::Transient, &error.message) }
    }
}
