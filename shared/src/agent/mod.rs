//! Calls coding agents: other makers' CLIs, a user's command, or the built-in agent.

mod acp;
mod agents;
mod builtin;
mod call;
mod calls;
mod catalog;
mod classify;
mod command;
mod inline_image;
mod json;
mod ladder;
mod lenient;
mod prices;
mod program;
mod retry;
mod tool_log;
mod unrecorded;
mod workspace;

pub use agents::{Agents, Assignment};
pub use call::{Agent, AgentTask, Answer, Call};
pub use calls::{Answered, Asked, CallHost, ask, call};
pub use catalog::{Found, Readiness, needs, survey};
pub use json::{read_json, schema_of};
pub use unrecorded::{CallProgress, Caller};
