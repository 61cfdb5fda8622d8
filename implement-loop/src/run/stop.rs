//! Acts on `stop`, `skip` and `steer` from other terminals, and on `--time` and `--budget`.

use std::sync::{Arc, Mutex, PoisonError};

use donewhen_shared::cancel::Cancel;
use donewhen_shared::record::{Conclusion, Event, Halt, Outcome};
use donewhen_shared::{Result, files};

use super::context::RunContext;
use super::recorder::{Recorder, Writer};
use crate::policy::halting::{self, Phase};
use crate::policy::{self, Step};
use crate::store::{Request, RunFiles};

#[derive(Clone)]
pub struct StopControl {
    files: RunFiles,
    interrupt: Cancel,
    /// For each phase, what ends its agents. Once it is set, a new one takes its place.
    agents: Arc<Mutex<[Cancel; 2]>>,
}

impl StopControl {
    pub fn new(context: &RunContext) -> Self {
        let interrupt = context.interrupt.cancel.clone();
        Self {
            files: context.files.clone(),
            agents: Arc::new([interrupt.child(), interrupt.child()].into()),
            interrupt,
        }
    }

    /// What ends a call that starts now.
    pub fn cancel_for_agent(&self, phase: Phase) -> Cancel {
        self.agents.lock().unwrap_or_else(PoisonError::into_inner)[phase as usize].clone()
    }

    /// Acts on the requests that are waiting, and on a limit that has been reached.
    pub fn poll(&self, recorder: &Recorder) -> Result<()> {
        if !self.files.inbox().is_empty() {
            // Several threads poll, and the recorder lets only one of them have each request.
            let control = self.clone();
            recorder.with(move |writer| control.empty_inbox(writer))?;
        }
        let halt = halting::limit_reached(&recorder.state(), recorder.elapsed_ms());
        halt.map_or(Ok(()), |halt| self.halt(recorder, halt))
    }

    pub fn halt(&self, recorder: &Recorder, halt: Halt) -> Result<()> {
        let control = self.clone();
        recorder.with(move |writer| control.apply(writer, halt))
    }

    /// Records the conclusion, unless the user has just said something that changes it.
    pub fn conclude(&self, recorder: &Recorder, conclusion: Conclusion) -> Result<()> {
        let control = self.clone();
        recorder.with(move |writer| {
            control.empty_inbox(writer)?;
            let stands = policy::next(&writer.journal.state) == Step::Conclude(conclusion)
                && control.files.amendments().is_empty();
            if stands { writer.record(Event::Concluded(conclusion)) } else { Ok(()) }
        })
    }

    fn empty_inbox(&self, writer: &mut Writer) -> Result<()> {
        let stop = |at_once| Halt { outcome: Outcome::Stopped, at_once };
        for (file, request) in self.files.inbox() {
            match request {
                // No builder is to come, so it stays for a `resume`.
                Request::Steer(_) if writer.journal.state.conclusion.is_some() => continue,
                Request::Steer(text) => writer.record(Event::Steered { text })?,
                Request::Ping => {}
                Request::Skip => {
                    [Phase::Work, Phase::Gate].into_iter().for_each(|it| self.end_agents(it))
                }
                Request::Stop => self.apply(writer, stop(false))?,
                Request::StopNow => self.apply(writer, stop(true))?,
            }
            files::remove(&file)?;
        }
        Ok(())
    }

    fn apply(&self, writer: &mut Writer, halt: Halt) -> Result<()> {
        let Some(effects) = halting::effects(&writer.journal.state, halt) else { return Ok(()) };
        writer.add(Event::Halted(halt))?;
        if effects.end_agents {
            self.end_agents(Phase::Work);
        }
        if effects.commit { writer.journal.commit("halt", None) } else { Ok(()) }
    }

    fn end_agents(&self, phase: Phase) {
        let mut agents = self.agents.lock().unwrap_or_else(PoisonError::into_inner);
        std::mem::replace(&mut agents[phase as usize], self.interrupt.child()).set();
    }
}
