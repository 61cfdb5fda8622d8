//! Agents: one trait over other people's programs, a user's command and our own client.

mod agents;
mod builtin;
mod call;
mod calls;
mod catalog;
mod classify;
mod command;
mod json;
mod ladder;
mod picture;
mod prices;
mod program;
mod retry;
mod sandbox;
mod unrecorded;

pub use agents::{Agents, Assignment};
pub use call::{Agent, AgentTask, Answer, Call};
pub use calls::{Answered, Asked, CallHost, ask, call};
pub use catalog::{Found, Readiness, needs, survey};
pub use json::{read_json, schema_of};
pub use sandbox::is_available as has_sandbox;
pub use unrecorded::{CallProgress, Caller};
