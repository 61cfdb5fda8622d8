//! What goes on beside the steps: the clock, the budget, the inbox and the live view.

use std::time::{Duration, Instant};

use donewhen_shared::process::Cancel;
use donewhen_shared::record::{Event, Halt, Outcome};
use donewhen_shared::{Result, files};

use super::home::{Pulse, Request};
use super::{Run, held};
use crate::view::table;

const TICK: Duration = Duration::from_millis(100);
const PULSE_EVERY: Duration = Duration::from_secs(1);

impl Run {
    pub(super) fn monitor(&self, over: &Cancel) {
        let (mut shown, mut pulsed) = (Vec::new(), Instant::now());
        while !over.is_set() {
            // What fails here fails again, and is reported, before the next step.
            let _ = self.attend();
            let elapsed_ms = self.journal().elapsed_ms();
            let pulse = Pulse { elapsed_ms, activities: self.screen.activities() };
            if self.screen.is_live() {
                let lines = table::live(&self.journal().state, &pulse, self.screen.size());
                self.screen.draw(&lines);
            }
            if pulse.activities != shown || pulsed.elapsed() >= PULSE_EVERY {
                let _ = self.home.set_pulse(&pulse);
                (shown, pulsed) = (pulse.activities, Instant::now());
            }
            over.sleep(TICK);
        }
    }

    /// Acts on requests from other terminals, and on a limit that has been reached.
    pub(super) fn attend(&self) -> Result<()> {
        let _alone = held(&self.reading_inbox);
        for (file, request) in self.home.inbox() {
            match request {
                Request::Steer(text) => self.record(Event::Steered { text })?,
                Request::Skip => self.end_agents(),
                Request::Stop => self.halt(Outcome::Stopped, false)?,
                Request::StopNow => self.halt(Outcome::Stopped, true)?,
            }
            files::remove(&file)?;
        }
        let (limits, elapsed_ms, spent) = {
            let journal = self.journal();
            (journal.state.limits, journal.elapsed_ms(), journal.state.cost_usd())
        };
        if limits.time_ms.is_some_and(|most| elapsed_ms >= most) {
            self.halt(Outcome::TimeLimit, true)?;
        }
        if limits.budget_usd.zip(spent).is_some_and(|(budget, spent)| spent >= budget) {
            self.halt(Outcome::CostLimit, true)?;
        }
        Ok(())
    }

    pub(super) fn halt(&self, outcome: Outcome, at_once: bool) -> Result<()> {
        let (earlier, concluded) = {
            let state = &self.journal().state;
            (state.halt, state.conclusion.is_some())
        };
        if !concluded && earlier.is_none_or(|earlier| at_once && !earlier.at_once) {
            self.add(Event::Halted(Halt { outcome, at_once }))?;
            // Calls that the budget let start are paid for, so they may finish.
            if at_once && outcome != Outcome::CostLimit {
                self.end_agents();
            }
            // A builder's call is committed with its work, so this waits for that commit.
            if outcome != Outcome::CostLimit {
                self.journal().commit("halt", None)?;
            }
        }
        Ok(())
    }

    fn end_agents(&self) {
        std::mem::replace(&mut *held(&self.agents), self.interrupt.cancel.child()).set();
    }
}
