//! Calling an agent outside a run, where no record is kept and someone may be waiting.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::retry::{Circumstances, Retry, Streak, after_fallback};
use super::{Answer, Assignment, Call, Cause, Crew, Failure, Role, Usage, read_json, schema_of};
use crate::env::Env;
use crate::process::{Cancel, Runner};
use crate::record::CallRecord;
use crate::settings::Settings;
use crate::{Error, Result, text};

/// The message of the error that [`Caller::budget_usd`] causes.
pub const BUDGET_SPENT: &str = "the budget is spent";

#[derive(Debug, Clone)]
pub struct Request {
    pub role: Role,
    /// With the role's skill at its start.
    pub prompt: String,
    pub folder: PathBuf,
    pub env: Env,
    pub attachments: Vec<String>,
    pub writable: Vec<PathBuf>,
}

impl Request {
    pub fn new(role: Role, folder: &Path, env: Env, prompt: String) -> Self {
        let folder = folder.to_owned();
        Self { role, prompt, folder, env, attachments: Vec::new(), writable: Vec::new() }
    }
}

/// What there is to show while a call lasts.
#[derive(Debug, Clone, Copy)]
pub enum News<'a> {
    /// Soon out of date: for a spinner.
    Activity(&'a str),
    /// Worth a line of its own, such as a wait after a failure.
    Notice(&'a str),
}

pub struct Caller {
    crew: Crew,
    settings: Settings,
    runner: Runner,
    cancel: Cancel,
    any_call_succeeded: bool,
    /// No call starts once this much is spent.
    pub budget_usd: Option<f64>,
    /// Of all calls so far, the failed ones too.
    pub usage: Usage,
    /// Each call, with its prompt and reply in full where a run's record has their paths.
    pub log: Vec<CallRecord>,
}

impl Caller {
    pub fn new(crew: Crew, settings: &Settings, runner: &Runner, cancel: &Cancel) -> Self {
        Self {
            crew,
            settings: settings.clone(),
            runner: runner.clone(),
            cancel: cancel.clone(),
            any_call_succeeded: false,
            budget_usd: None,
            usage: Usage::default(),
            log: Vec::new(),
        }
    }

    /// Calls until there is a reply. Being cancelled is an error too.
    pub fn call(&mut self, request: &Request, hear: &dyn Fn(News)) -> Result<String> {
        self.call_with(request, None, hear)
    }

    /// Asks for JSON, and once more, with the reason, if it is invalid or has a `fault`. The inner
    /// error says why the second reply could not be used either.
    pub fn ask<T: DeserializeOwned + JsonSchema>(
        &mut self,
        request: &Request,
        fault: impl Fn(&T) -> Option<String>,
        hear: &dyn Fn(News),
    ) -> Result<std::result::Result<T, String>> {
        let read = |reply: String| read_json(&reply).and_then(|it| fault(&it).map_or(Ok(it), Err));
        let schema = schema_of::<T>();
        match read(self.call_with(request, Some(&schema), hear)?) {
            Ok(value) => Ok(Ok(value)),
            Err(why) => {
                let prompt = format!("{}{}", request.prompt, once_more(&why));
                self.call_with(&Request { prompt, ..request.clone() }, Some(&schema), hear)
                    .map(read)
            }
        }
    }

    fn call_with(
        &mut self,
        request: &Request,
        schema: Option<&serde_json::Value>,
        hear: &dyn Fn(News),
    ) -> Result<String> {
        let (mut streak, mut stand_in) = (Streak::default(), None);
        while !self.cancel.is_set() {
            let (to, limit) = stand_in.take().unzip();
            let to = to.unwrap_or_else(|| self.crew.assign(request.role, 0));
            let started = Instant::now();
            let answer = self.call_once(request, schema, &to, hear)?;
            let Some(failure) = answer.failure else {
                self.any_call_succeeded = true;
                return Ok(answer.reply);
            };
            if self.cancel.is_set() {
                break;
            }
            let failure = match (limit, self.crew.fallback(request.role, 0)) {
                (Some(limit), _) => {
                    hear(News::Notice(&fallback_failed(&failure)));
                    after_fallback(limit, failure)
                }
                (None, Some(other)) if failure.cause == Cause::Limit => {
                    hear(News::Notice(&taking_over(&to)));
                    stand_in = Some((other, failure));
                    continue;
                }
                _ => failure,
            };
            self.back_off(request.role, &mut streak, &failure, started.elapsed(), hear)?;
        }
        Err(Error::failed(format!("the {} was interrupted", request.role)))
    }

    fn call_once(
        &mut self,
        request: &Request,
        schema: Option<&serde_json::Value>,
        to: &Assignment,
        hear: &dyn Fn(News),
    ) -> Result<Answer> {
        let dollars_left = self.budget_usd.map(|it| it - self.usage.cost_usd.unwrap_or(0.0));
        if dollars_left.is_some_and(|left| left <= 0.0) {
            return Err(Error::failed(BUDGET_SPENT).hint("raise --budget"));
        }
        let setting = |name| self.settings.duration(name).unwrap_or(Duration::MAX);
        let call = Call {
            gist: None,
            role: request.role,
            round: 0,
            definitions: Vec::new(),
            prompt: request.prompt.clone(),
            folder: request.folder.clone(),
            attachments: request.attachments.clone(),
            writable: request.writable.clone(),
            schema: schema.cloned(),
            range: None,
            model: to.model.clone(),
            effort: to.effort.clone(),
            env: request.env.clone(),
            timeout: setting("call-timeout"),
            idle_timeout: setting("idle-timeout"),
            dollars_left,
            cancel: self.cancel.clone(),
            runner: self.runner.clone(),
        };
        let started = Instant::now();
        let answer = to.agent.call(&call, &|activity| hear(News::Activity(activity)));
        self.log.push(to.record(&call, &answer, started.elapsed()));
        add(&mut self.usage.cost_usd, answer.usage.cost_usd);
        add(&mut self.usage.input_tokens, answer.usage.input_tokens);
        add(&mut self.usage.output_tokens, answer.usage.output_tokens);
        answer.notices.iter().for_each(|notice| hear(News::Notice(notice)));
        Ok(answer)
    }

    fn back_off(
        &self,
        role: Role,
        streak: &mut Streak,
        failure: &Failure,
        took: Duration,
        hear: &dyn Fn(News),
    ) -> Result<()> {
        let at = Circumstances {
            first_delay: self.settings.duration("retry-delay").unwrap_or_default(),
            any_call_succeeded: self.any_call_succeeded,
            took,
            now: Timestamp::now(),
        };
        let failed = format!("the {role} failed: {}", failure.message);
        match streak.after(failure, &at) {
            Retry::Pause(hint) => {
                Err(Error::failed(failed).hint(failure.hint.as_deref().unwrap_or(hint)))
            }
            Retry::After(wait) => {
                hear(News::Notice(&format!("{failed}; trying again in {}", text::duration(wait))));
                self.cancel.sleep(wait);
                Ok(())
            }
        }
    }
}

/// What follows the prompt when JSON is asked for a second time.
pub fn once_more(why: &str) -> String {
    format!("\nAn earlier reply to this could not be used: {why}\nReply with the JSON alone.\n")
}

pub fn taking_over(from: &Assignment) -> String {
    format!("{} is at its usage limit, so the fallback agent takes over", from.agent.name())
}

pub fn fallback_failed(failure: &Failure) -> String {
    format!("the fallback agent failed too: {}", failure.message)
}

/// A sum stays unknown until some part of it is known.
fn add<N: Default + std::ops::AddAssign>(sum: &mut Option<N>, part: Option<N>) {
    if let Some(part) = part {
        *sum.get_or_insert_default() += part;
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use super::*;
    use crate::agent::Agent;

    /// Gives its replies in turn, at half a dollar each. An empty one is a failed call.
    struct Scripted(Vec<&'static str>, Mutex<Vec<String>>);

    impl Agent for Scripted {
        fn name(&self) -> &str {
            "scripted"
        }

        fn call(&self, call: &Call, _: &dyn Fn(&str)) -> Answer {
            let mut prompts = self.1.lock().unwrap();
            let reply = self.0[prompts.len()].to_owned();
            prompts.push(call.prompt.clone());
            let failure = reply.is_empty().then(|| Failure::new(Cause::Passing, "overloaded"));
            let usage = Usage { cost_usd: Some(0.5), ..Usage::default() };
            Answer { reply, failure, usage, ..Answer::default() }
        }
    }

    fn caller(replies: &[&'static str]) -> (Caller, Request, Arc<Scripted>) {
        let agent = Arc::new(Scripted(replies.into(), Mutex::default()));
        let settings = Settings::from_pairs(&[("retry-delay", "0")]).unwrap();
        let crew = Crew::single(agent.clone());
        let request = Request::new(Role::Retro, Path::new("."), Env::default(), "Count.".into());
        (Caller::new(crew, &settings, &Runner::default(), &Cancel::default()), request, agent)
    }

    #[derive(Debug, PartialEq, serde::Deserialize, JsonSchema)]
    struct Count {
        n: u8,
    }

    #[test]
    fn a_failure_is_retried_and_a_faulty_reply_is_asked_for_once_more() {
        let (mut caller, request, agent) = caller(&["", r#"{"n":0}"#, r#"{"n":1}"#]);
        let fault = |it: &Count| (it.n == 0).then(|| "n is zero".to_owned());
        assert_eq!(caller.ask(&request, fault, &|_| {}).unwrap(), Ok(Count { n: 1 }));
        assert!(agent.1.lock().unwrap()[2].contains("could not be used: n is zero"));
        assert_eq!((caller.log.len(), caller.usage.cost_usd), (3, Some(1.5)));
    }

    #[test]
    fn an_agent_that_never_worked_and_a_spent_budget_are_errors() {
        let (mut caller, request, _) = caller(&["", ""]);
        let error = caller.call(&request, &|_| {}).unwrap_err();
        assert_eq!(error.message, "the retro failed: overloaded");
        caller.budget_usd = Some(1.0);
        assert_eq!(caller.call(&request, &|_| {}).unwrap_err().message, "the budget is spent");
    }
}
