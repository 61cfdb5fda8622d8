//! `watch`: follows a run from another terminal, and exits as the run does.

use std::time::Duration;

use donewhen_shared::Result;
use donewhen_shared::record::{self, Record, State};

use super::context::CommandContext;
use super::{drive, lookup, queue};
use crate::cli::RunArg;
use crate::driver::Sent;
use crate::store::RunFiles;
use crate::view::{Format, Screen, narrate, table};

const FRAME: Duration = Duration::from_millis(100);
const FRAMES_PER_READ: u64 = 5;

pub fn watch(context: &CommandContext, run: &RunArg) -> Result<u8> {
    let repo = context.repo()?;
    if let Some(queue) = lookup::running_queue(&repo, run)? {
        return queue::watch(&repo, &queue);
    }
    let mut record = lookup::named_or_running(&repo, run)?;
    lookup::refuse_if_elsewhere(&repo, &record)?;
    let stamp = record.state.start.stamp.clone();
    let (files, screen) = (RunFiles::of(&repo, &stamp), Screen::on_stderr(&context.env));
    let (mut logged_count, mut logged_state) = (0, State::fold([]));
    for frame in 0.. {
        let running = files.is_running();
        if (!running || frame % FRAMES_PER_READ == 0)
            && record::local_tip(&repo, &stamp)?.is_some_and(|tip| tip != record.commit)
        {
            record = Record::find(&repo, Some(&stamp))?;
        }
        for entry in record.entries.iter().skip(logged_count) {
            logged_state.apply(entry);
            screen.log_at(entry.at, &narrate(&entry.event, &logged_state));
        }
        logged_count = record.entries.len();
        if !running {
            break;
        }
        if screen.is_live() {
            let mut live = files.live();
            // The run saves its status once a second; this keeps the spinner turning in between.
            live.elapsed_ms = live.elapsed_ms / 1000 * 1000 + frame % 10 * 100;
            screen.draw(&table::live(&record.state, &live, screen.size()));
        }
        std::thread::sleep(FRAME);
    }
    screen.clear();
    Ok(Sent::last(&files).tell(drive::show_result(Format { json: false }, &record.state)))
}
