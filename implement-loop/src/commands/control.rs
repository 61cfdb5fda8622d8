//! `steer`, `skip` and `stop`: leave a request in a run's inbox. No process is ever signalled.

use std::time::Duration;

use donewhen_shared::record::Record;
use donewhen_shared::{Error, Result, text};

use super::context::CommandContext;
use super::lookup;
use crate::cli::RunArg;
use crate::store::{Request, RunFiles};
use crate::view;

const LONGEST_STEER: usize = 4000;

pub fn steer(context: &CommandContext, mut note: String, mut run: RunArg) -> Result<u8> {
    let repo = context.repo()?;
    // People type `steer STAMP TEXT` as well as `steer TEXT STAMP`.
    if let Some(second) = run.stamp.as_mut().filter(|_| Record::find(&repo, Some(&note)).is_ok()) {
        std::mem::swap(&mut note, second);
    }
    let note = text::one_line(&note, usize::MAX);
    if note.is_empty() || note.len() > LONGEST_STEER {
        return Err(Error::usage("a note must have from 1 to 4,000 bytes")
            .hint("put it in quotes, and keep it short"));
    }
    let state = lookup::named_or_running(&repo, &run)?.state;
    let (stamp, files) = (&state.start.stamp, RunFiles::of(&repo, &state.start.stamp));
    if !crate::policy::resuming::can_be_steered(&state) {
        return Err(Error::usage(format!("run {stamp} is done, so no builder would read that"))
            .hint("write a new brief for more work"));
    }
    deliver(&files, &Request::Steer(note))?;
    let when = if files.is_running() { "" } else { ", once the run is resumed" };
    view::print(&format!("The next builder of {stamp} gets your note{when}."));
    Ok(0)
}

/// Sends `skip` or `stop`, which only a running run can act on.
pub fn send(context: &CommandContext, run: &RunArg, request: Request) -> Result<u8> {
    let repo = context.repo()?;
    let record = lookup::named_or_running(&repo, run)?;
    lookup::refuse_if_elsewhere(&repo, &record)?;
    let (stamp, outcome) = (&record.state.start.stamp, record.state.outcome(false));
    let files = RunFiles::of(&repo, stamp);
    if !files.is_running() {
        view::print(&format!("Run {stamp} is not running ({outcome}), so there is nothing to do."));
        return Ok(0);
    }
    deliver(&files, &request)?;
    let effect = match request {
        Request::Skip => "ends the agent that is at work, and goes on",
        Request::StopNow => "is stopping now; it checks the work so far, and then ends",
        _ => "stops after its current round",
    };
    view::print(&format!("Run {stamp} {effect}."));
    Ok(0)
}

/// Waits up to two seconds for a running run to read the request.
pub fn deliver(files: &RunFiles, request: &Request) -> Result<()> {
    files.send(request)?;
    for _ in (0..100).take_while(|_| files.is_running() && !files.inbox().is_empty()) {
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}
