//! Calls an agent outside a run, where no record is kept and someone may be waiting.

use std::cell::RefCell;
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::agents::{Agents, Assignment};
use super::call::{AgentTask, Answer, Call};
use super::calls::{self, Answered, Asked, CallHost};
use crate::cancel::Cancel;
use crate::record::{CallRecord, Cost, Failure};
use crate::{Error, ErrorKind, Result, text};

/// What there is to show while a call lasts.
#[derive(Debug, Clone, Copy)]
pub enum CallProgress<'a> {
    /// What the agent is doing now, for a spinner.
    Activity(&'a str),
    /// Worth a line of its own, such as a wait after a failure.
    Notice(&'a str),
}

pub struct Caller {
    agents: Agents,
    cancel: Cancel,
    /// No call starts once this much is spent.
    pub budget_usd: Option<f64>,
    log: RefCell<Vec<CallRecord>>,
}

struct UnrecordedHost<'a> {
    caller: &'a Caller,
    show: &'a dyn Fn(CallProgress),
}

impl Caller {
    pub fn new(agents: Agents, cancel: &Cancel) -> Self {
        Self { agents, cancel: cancel.clone(), budget_usd: None, log: RefCell::default() }
    }

    /// Each call, with its prompt and reply in full where a run's record has their paths.
    pub fn calls(&self) -> Vec<CallRecord> {
        self.log.borrow().clone()
    }

    /// Of all calls so far, the failed ones too.
    pub fn cost(&self) -> Cost {
        Cost::of(self.log.borrow().iter())
    }

    /// Calls until there is a reply. Being cancelled is an error too.
    pub fn call(&self, task: &AgentTask, show: &dyn Fn(CallProgress)) -> Result<String> {
        match calls::call(&UnrecordedHost { caller: self, show }, task, &mut || Ok(false))? {
            Answered::Reply(reply) => Ok(reply),
            Answered::CutShort(why) if !self.cancel.is_set() => Err(Error::failed(why)),
            Answered::CutShort(_) | Answered::Halted => Err(interrupted(task)),
        }
    }

    /// Asks for JSON that has no `fault`. The inner error says why no reply could be used.
    pub fn ask<T: DeserializeOwned + JsonSchema>(
        &self,
        task: &AgentTask,
        fault: impl Fn(&T) -> Option<String>,
        show: &dyn Fn(CallProgress),
    ) -> Result<std::result::Result<T, String>> {
        match calls::ask(&UnrecordedHost { caller: self, show }, task, fault)? {
            Asked::Valid(value) => Ok(Ok(value)),
            Asked::Unusable { why, .. } => Ok(Err(why)),
            Asked::Halted => Err(interrupted(task)),
        }
    }
}

fn interrupted(task: &AgentTask) -> Error {
    Error::failed(format!("the {} was interrupted", task.role))
}

impl CallHost for UnrecordedHost<'_> {
    fn agents(&self) -> &Agents {
        &self.caller.agents
    }

    fn cancel(&self) -> Cancel {
        self.caller.cancel.clone()
    }

    fn call_once(
        &self,
        task: &AgentTask,
        to: &Assignment,
        cancel: &Cancel,
    ) -> Result<Option<Answer>> {
        let caller = self.caller;
        let dollars_left = caller.budget_usd.map(|it| it - caller.cost().known());
        if cancel.is_set() {
            return Ok(None);
        } else if dollars_left.is_some_and(|left| left <= 0.0) {
            let error = Error::failed("the budget is spent").with_kind(ErrorKind::OutOfBudget);
            return Err(error.hint("raise --budget"));
        }
        let call = Call { dollars_left, ..caller.agents.prepare(task, to, cancel) };
        let (answer, record) = to.make(&call, &|it| (self.show)(CallProgress::Activity(it)));
        caller.log.borrow_mut().push(record);
        answer.notices.iter().try_for_each(|notice| self.notice(notice))?;
        Ok(Some(answer))
    }

    fn any_call_succeeded(&self) -> bool {
        self.caller.log.borrow().iter().any(|call| call.failure.is_none())
    }

    fn is_halted(&self) -> Result<bool> {
        Ok(self.caller.cancel.is_set())
    }

    fn notice(&self, text: &str) -> Result<()> {
        (self.show)(CallProgress::Notice(text));
        Ok(())
    }

    fn wait(
        &self,
        task: &AgentTask,
        after: &Failure,
        time: Duration,
        cancel: &Cancel,
    ) -> Result<bool> {
        let (role, wait) = (task.role, text::duration(time));
        self.notice(&format!("the {role} failed: {}; trying again in {wait}", after.message))?;
        cancel.sleep(time);
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use super::*;
    use crate::agent::call::Agent;
    use crate::env::Env;
    use crate::record::{FailureKind, Usage};
    use crate::role::Role;
    use crate::settings::Settings;

    /// Gives its replies in turn, at half a dollar each. An empty one is a failed call.
    struct ScriptedAgent(Vec<&'static str>, Mutex<Vec<String>>);

    impl Agent for ScriptedAgent {
        fn name(&self) -> &str {
            "scripted"
        }

        fn call(&self, call: &Call, _: &dyn Fn(&str)) -> Answer {
            let mut prompts = self.1.lock().unwrap();
            let reply = self.0[prompts.len()].to_owned();
            prompts.push(call.task.prompt.clone());
            let failure =
                reply.is_empty().then(|| Failure::new(FailureKind::Transient, "overloaded"));
            let usage = Usage { cost_usd: Some(0.5), ..Usage::default() };
            Answer { reply, failure, usage, ..Answer::default() }
        }
    }

    fn caller(replies: &[&'static str]) -> (Caller, AgentTask, Arc<ScriptedAgent>) {
        let agent = Arc::new(ScriptedAgent(replies.into(), Mutex::default()));
        let settings = Settings::from_pairs(&[("retry-delay", "0")]).unwrap();
        let agents = Agents::single(agent.clone(), &settings);
        let request = AgentTask::new(Role::Retro, ".".as_ref(), Env::default(), "Count.".into());
        (Caller::new(agents, &Cancel::default()), request, agent)
    }

    #[derive(Debug, PartialEq, serde::Deserialize, JsonSchema)]
    struct CountReply {
        n: u8,
    }

    #[test]
    fn a_failure_is_retried_and_a_faulty_reply_is_asked_for_once_more() {
        let (caller, request, agent) = caller(&["", r#"{"n":0}"#, r#"{"n":1}"#]);
        let fault = |it: &CountReply| (it.n == 0).then(|| "n is zero".to_owned());
        assert_eq!(caller.ask(&request, fault, &|_| {}).unwrap(), Ok(CountReply { n: 1 }));
        assert!(agent.1.lock().unwrap()[2].contains("could not be used: n is zero"));
        assert_eq!((caller.calls().len(), caller.cost().usd), (3, Some(1.5)));
    }

    #[test]
    fn an_agent_that_never_worked_and_a_spent_budget_are_errors() {
        let (mut caller, request, _) = caller(&["", ""]);
        let error = caller.call(&request, &|_| {}).unwrap_err();
        assert_eq!(error.message, "the retro failed: overloaded");
        caller.budget_usd = Some(1.0);
        assert_eq!(caller.call(&request, &|_| {}).unwrap_err().kind, ErrorKind::OutOfBudget);
    }
}
