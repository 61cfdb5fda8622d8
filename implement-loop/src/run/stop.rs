//! Acts on `stop`, `skip` and `steer` from other terminals, and on `--time` and `--budget`.

use std::sync::{Arc, Mutex, PoisonError};

use donewhen_shared::cancel::Cancel;
use donewhen_shared::record::{Event, Halt, Outcome};
use donewhen_shared::{Result, files};

use super::context::RunContext;
use super::recorder::{Recorder, Writer};
use crate::policy::halting;
use crate::store::{Request, RunFiles};

#[derive(Clone)]
pub struct StopControl {
    files: RunFiles,
    interrupt: Cancel,
    /// Ends the agents at work now. `skip` sets it and puts a new one in its place.
    agents: Arc<Mutex<Cancel>>,
}

impl StopControl {
    pub fn new(context: &RunContext) -> Self {
        let interrupt = context.interrupt.cancel.clone();
        Self { files: context.files.clone(), agents: Arc::new(interrupt.child().into()), interrupt }
    }

    /// What ends a call that starts now.
    pub fn cancel_for_agent(&self) -> Cancel {
        self.agents.lock().unwrap_or_else(PoisonError::into_inner).clone()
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

    fn empty_inbox(&self, writer: &mut Writer) -> Result<()> {
        let stop = |at_once| Halt { outcome: Outcome::Stopped, at_once };
        for (file, request) in self.files.inbox() {
            match request {
                Request::Steer(text) => writer.record(Event::Steered { text })?,
                Request::Skip => self.end_agents(),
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
            self.end_agents();
        }
        if effects.commit { writer.journal.commit("halt", None) } else { Ok(()) }
    }

    fn end_agents(&self) {
        let mut agents = self.agents.lock().unwrap_or_else(PoisonError::into_inner);
        std::mem::replace(&mut *agents, self.interrupt.child()).set();
    }
}
