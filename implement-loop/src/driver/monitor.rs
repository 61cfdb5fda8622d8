//! The thread beside the steps: it watches the clock and the inbox, and keeps the live view fresh.

use std::time::{Duration, Instant};

use donewhen_shared::OrLog;
use donewhen_shared::cancel::Cancel;

use crate::run::{Recorder, RunContext, StopControl};
use crate::view::{LiveStatus, table};

const TICK: Duration = Duration::from_millis(100);
const SAVE_EVERY: Duration = Duration::from_secs(1);

pub fn watch(context: &RunContext, recorder: &Recorder, stop: &StopControl, over: &Cancel) {
    let (screen, mut saved, mut saved_at) = (&context.screen, Vec::new(), Instant::now());
    while !over.is_set() {
        // What fails here fails again, and is reported, before the next step.
        stop.poll(recorder).or_log("act on the inbox");
        let live = LiveStatus::of(&recorder.state(), recorder.elapsed_ms(), screen.activities());
        if screen.is_live() {
            screen.draw(&table::live(&recorder.masked_state(), &live, screen.size()));
        }
        if live.activities != saved || saved_at.elapsed() >= SAVE_EVERY {
            context.files.set_live(&live).or_log("save the live status");
            (saved, saved_at) = (live.activities, Instant::now());
        }
        over.sleep(TICK);
    }
}
