//! `steer`, `skip` and `stop`: leave a request in a run's inbox. No process is ever signalled.

use std::path::Path;
use std::time::Duration;

use donewhen_shared::git::Repo;
use donewhen_shared::ids::Stamp;
use donewhen_shared::record::Record;
use donewhen_shared::{Error, Result, files, text};

use super::context::CommandContext;
use super::lookup;
use crate::cli::RunArg;
use crate::policy::queue::QueueEvent;
use crate::store::{QueueFiles, Request, RunFiles};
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
    let stamp = lookup::named_or_running(&repo, &run)?.state.start.stamp.clone();
    let files = RunFiles::of(&repo, &stamp);
    let when = confirm_news(&repo, &stamp, &files.send(&Request::Steer(note))?)?;
    view::print(&format!("A builder of {stamp} gets your note{when}"));
    Ok(0)
}

/// Takes back a steer or an amendment that came too late. Returns words on when the run takes it.
pub fn confirm_news(repo: &Repo, stamp: &Stamp, waiting: &Path) -> Result<String> {
    let run_files = RunFiles::of(repo, stamp);
    if run_files.is_running() {
        deliver(&run_files, &Request::Ping)?;
    }
    let state = Record::find(repo, Some(stamp))?.state;
    if !waiting.exists() || (run_files.is_running() && state.conclusion.is_none()) {
        return Ok(".".into());
    } else if crate::policy::resuming::can_be_steered(&state) {
        return Ok(format!(", once the run is resumed: implement-loop resume {stamp}"));
    }
    files::remove(waiting)?;
    Err(Error::usage(format!("run {stamp} is done, so no builder would read that"))
        .hint("write a new brief for more work"))
}

/// Sends `skip` or `stop`, which only a running run can act on.
pub fn send(context: &CommandContext, run: &RunArg, request: Request) -> Result<u8> {
    let repo = context.repo()?;
    if let Some(queue) =
        lookup::running_queue(&repo, run)?.filter(|_| !matches!(request, Request::Skip))
    {
        return stop_queue(&queue, matches!(request, Request::StopNow)).map(|()| 0);
    }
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

pub fn stop_queue(queue: &QueueFiles, at_once: bool) -> Result<()> {
    queue.record(&QueueEvent::Stopped { at_once })?;
    let when = if at_once { "now" } else { "after their current rounds" };
    view::print(&format!("Queue {} starts nothing more, and its runs stop {when}.", queue.plan.id));
    Ok(())
}

/// Waits up to half a minute for a running run to read the request.
pub fn deliver(files: &RunFiles, request: &Request) -> Result<()> {
    let file = files.send(request)?;
    for _ in (0..1500).take_while(|_| files.is_running() && file.exists()) {
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}
