//! Calls to agents within a run: admitted against the budget, shown on the screen, and recorded.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use donewhen_shared::agent::{AgentTask, Agents, Answer, Assignment, Call, CallHost};
use donewhen_shared::cancel::Cancel;
use donewhen_shared::record::{Event, Failure, Halt, Outcome};
use donewhen_shared::role::Role;
use donewhen_shared::{Result, text};
use jiff::Timestamp;

use super::context::RunContext;
use super::recorder::Recorder;
use super::stop::StopControl;
use crate::policy::halting::{self, Admission, Phase};

pub struct RunAgents<'a> {
    context: &'a RunContext,
    recorder: &'a Recorder,
    stop: &'a StopControl,
    agents: &'a Agents,
    phase: Phase,
    under_way: AtomicUsize,
}

impl<'a> RunAgents<'a> {
    pub fn new(
        context: &'a RunContext,
        recorder: &'a Recorder,
        stop: &'a StopControl,
        agents: &'a Agents,
        phase: Phase,
    ) -> Self {
        Self { context, recorder, stop, agents, phase, under_way: AtomicUsize::new(0) }
    }

    /// Whether no call could start now, so that nothing need be prepared for one.
    pub fn is_barred(&self) -> Result<bool> {
        self.stop.poll(self.recorder)?;
        self.is_halted()
    }

    fn call_and_record(&self, call: &Call, to: &Assignment) -> Result<Answer> {
        let (AgentTask { role, definitions, .. }, effort) = (&call.task, to.effort);
        let (screen, secrets) = (&self.context.screen, &self.recorder.secrets);
        let label = if *role == Role::Builder { "building".into() } else { role.to_string() };
        let activity =
            screen.begin_as(Some(*role), definitions, &format!("{label}, effort {effort}"));
        let (with, ids) = (to.model.as_deref().unwrap_or(to.agent.name()), definitions.join(" "));
        screen.log(&[format!("calling the {role} ({with}, effort {effort}) on {ids}")]);
        let (answer, record) = to.make(call, &|detail| activity.detail(&secrets.mask(detail)));
        // The call is committed with the step's result, so that a crash never parts the two.
        self.recorder.with(|writer| writer.journal.add_call(record))?;
        if !answer.denied.is_empty() {
            self.notice(&format!("the {role} was denied {}", text::list(&answer.denied, 3)))?;
        }
        if call.dollars_left.is_some()
            && answer.failure.is_none()
            && answer.usage.cost_usd.is_none()
        {
            self.notice("a call reported no cost, so --budget cannot count it")?;
        }
        answer.notices.iter().try_for_each(|notice| self.notice(notice))?;
        self.context.check_interrupt().map(|()| answer)
    }
}

impl CallHost for RunAgents<'_> {
    fn agents(&self) -> &Agents {
        self.agents
    }

    fn cancel(&self) -> Cancel {
        self.stop.cancel_for_agent(self.phase)
    }

    fn call_once(
        &self,
        task: &AgentTask,
        to: &Assignment,
        cancel: &Cancel,
    ) -> Result<Option<Answer>> {
        loop {
            // Read before the state, so that the cost of a call that has just ended is in it.
            let under_way = self.under_way.load(SeqCst);
            self.context.check_interrupt()?;
            self.stop.poll(self.recorder)?;
            let join = || self.under_way.compare_exchange(under_way, under_way + 1, SeqCst, SeqCst);
            match halting::admit(&self.recorder.state(), self.phase, under_way) {
                Admission::Halted => return Ok(None),
                Admission::Start { dollars_left } if join().is_ok() => {
                    let call = Call { dollars_left, ..self.agents.prepare(task, to, cancel) };
                    let answer = self.call_and_record(&call, to);
                    self.under_way.fetch_sub(1, SeqCst);
                    return answer.map(Some);
                }
                _ => std::thread::sleep(Duration::from_millis(25)),
            }
        }
    }

    fn any_call_succeeded(&self) -> bool {
        self.recorder.state().calls.iter().any(|call| call.failure.is_none())
    }

    fn is_halted(&self) -> Result<bool> {
        self.context
            .check_interrupt()
            .map(|()| halting::bars_calls(&self.recorder.state(), self.phase))
    }

    fn notice(&self, text: &str) -> Result<()> {
        self.recorder.notice(text)
    }

    fn wait(
        &self,
        task: &AgentTask,
        after: &Failure,
        time: Duration,
        cancel: &Cancel,
    ) -> Result<bool> {
        // The wall clock goes on while a laptop sleeps.
        let started = Timestamp::now();
        let left = || time.checked_sub(Timestamp::now().duration_since(started).unsigned_abs());
        self.recorder
            .record(Event::Waited { ms: time.as_millis() as u64, failure: after.clone() })?;
        let activity = self.context.screen.begin(&task.definitions, "waiting");
        while let Some(left) = left().filter(|_| !cancel.is_set()) {
            self.stop.poll(self.recorder)?;
            if halting::gives_up_waiting(&self.recorder.state(), self.phase, time) {
                let halt = Halt { outcome: Outcome::Stopped, at_once: true };
                return self.stop.halt(self.recorder, halt).map(|()| false);
            }
            activity.detail(&format!("{} more, after: {}", text::duration(left), after.message));
            cancel.sleep(left.min(Duration::from_millis(250)));
        }
        Ok(true)
    }
}
