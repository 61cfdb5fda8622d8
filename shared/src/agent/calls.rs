//! The one loop that calls an agent until it answers: waits, the fallback agent, and asking again
//! for JSON that could not be used.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::agents::{Agents, Assignment};
use super::call::{AgentTask, Answer};
use super::json::{read_json, schema_of};
use super::retry::{self, Retry, RetryContext, Streak};
use crate::cancel::Cancel;
use crate::record::{Failure, FailureKind};
use crate::{Error, Result};

/// What differs between a run, which keeps a record, and a program that someone is waiting at.
pub trait CallHost {
    fn agents(&self) -> &Agents;
    /// Ends the next call, and the wait after it.
    fn cancel(&self) -> Cancel;
    /// Makes one call and counts it. `None` if no call may start.
    fn call_once(
        &self,
        task: &AgentTask,
        to: &Assignment,
        cancel: &Cancel,
    ) -> Result<Option<Answer>>;
    fn any_call_succeeded(&self) -> bool;
    /// Whether to give up on the task, since the run is stopping. A signal is an error.
    fn is_halted(&self) -> Result<bool>;
    fn notice(&self, text: &str) -> Result<()>;
    /// False if the task is given up instead.
    fn wait(
        &self,
        task: &AgentTask,
        after: &Failure,
        time: Duration,
        cancel: &Cancel,
    ) -> Result<bool>;
}

pub enum Answered {
    Reply(String),
    /// It was skipped, left out, or failed after it had changed files. With why.
    CutShort(String),
    /// The run is stopping, and the agent did nothing.
    Halted,
}

pub enum Asked<T> {
    Valid(T),
    Unusable {
        why: String,
        /// The last reply that could be read at all.
        readable: Option<T>,
    },
    Halted,
}

/// Asks for JSON, and once more, with the reason, if it is invalid or has a `fault`.
pub fn ask<T: DeserializeOwned + JsonSchema>(
    host: &impl CallHost,
    task: &AgentTask,
    fault: impl Fn(&T) -> Option<String>,
) -> Result<Asked<T>> {
    let mut task = AgentTask { schema: Some(schema_of::<T>()), ..task.clone() };
    let (mut why, mut readable) = (String::new(), None);
    for _ in 0..2 {
        let reply = match call(host, &task, &mut || Ok(false))? {
            Answered::Reply(reply) => reply,
            Answered::CutShort(why) => return Ok(Asked::Unusable { why, readable }),
            Answered::Halted => return Ok(Asked::Halted),
        };
        match read_json::<T>(&reply).map(|value| (fault(&value), value)) {
            Ok((None, value)) => return Ok(Asked::Valid(value)),
            Ok((Some(fault), value)) => (why, readable) = (fault, Some(value)),
            Err(error) => why = error,
        }
        task.prompt += &format!(
            "\nAn earlier reply to this could not be used: {why}\nReply with the JSON alone.\n"
        );
    }
    Ok(Asked::Unusable { why, readable })
}

/// Calls until there is an answer. `changed_files` tells whether a failed call left work. An error
/// is a failure that waiting will not fix.
pub fn call(
    host: &impl CallHost,
    task: &AgentTask,
    changed_files: &mut dyn FnMut() -> Result<bool>,
) -> Result<Answered> {
    let (agents, role) = (host.agents(), task.role);
    let mut streak = Streak::default();
    // While the main agent is out: the fallback agent, and the main agent's failure.
    let mut fallback = agents.fallback(role, task.failures).zip(agents.silence(role));
    loop {
        let (to, limit) = fallback.take().unzip();
        let to = to.unwrap_or_else(|| agents.assign(role, task.failures));
        let (cancel, started) = (host.cancel(), Instant::now());
        let Some(answer) = host.call_once(task, &to, &cancel)? else { return Ok(Answered::Halted) };
        if limit.is_none() {
            agents.note_ending(role, answer.failure.as_ref());
        }
        let Some(failure) = answer.failure.clone().or_else(|| retry::denial(role, &answer)) else {
            return Ok(Answered::Reply(answer.reply));
        };
        if changed_files()? {
            let cut_short = answer.failure.map(|failure| Answered::CutShort(failure.message));
            return Ok(cut_short.unwrap_or(Answered::Reply(answer.reply)));
        }
        let mut wait_out = |failure: &Failure| {
            let at = RetryContext {
                first_delay: agents.settings().retry_delay,
                any_call_succeeded: host.any_call_succeeded(),
                took: started.elapsed(),
                now: Timestamp::now(),
            };
            match streak.after(failure, &at) {
                Retry::After(time) => host.wait(task, failure, time, &cancel),
                Retry::Pause(hint) => {
                    let error = Error::failed(format!("the {role} failed: {}", failure.message));
                    Err(error.hint(failure.hint.as_deref().unwrap_or(hint)))
                }
            }
        };
        let tries_again = match (limit, agents.fallback(role, task.failures)) {
            _ if cancel.is_set() => true,
            (Some(limit), _) => {
                host.notice(&format!("the fallback agent failed too: {}", failure.message))?;
                wait_out(&retry::after_fallback(limit, failure.clone()))?
            }
            (None, Some(other)) if failure.cause == FailureKind::Limit || failure.silent => {
                let name = to.agent.name();
                let why = if failure.silent { &failure.message } else { "is at its usage limit" };
                host.notice(&format!("{name} {why}, so the fallback agent takes over"))?;
                fallback = Some((other, failure.clone()));
                true
            }
            (None, _) => wait_out(&failure)?,
        };
        if host.is_halted()? || !tries_again {
            return Ok(Answered::Halted);
        } else if cancel.is_set() && failure.cause == FailureKind::Cancelled {
            return Ok(Answered::CutShort("skipped by the user".into()));
        } else if streak.leaves_out(role) {
            host.notice(&format!("the {role} was left out: {}", failure.message))?;
            return Ok(Answered::CutShort(failure.message));
        }
    }
}
