//! Reaching a run from another terminal, through its inbox. No process is ever signalled.

use std::time::Duration;

use donewhen_shared::git::Repo;
use donewhen_shared::record::{self, Record};
use donewhen_shared::{Error, Result, text};

use super::Invocation;
use crate::store::Request;
use crate::store::RunFiles;
use crate::view;

const LONGEST_STEER: usize = 4000;

pub fn steer(call: &Invocation) -> Result<u8> {
    let (mut note, mut stamp) = (call.text("text").unwrap_or_default(), call.text("stamp"));
    let repo = call.repo()?;
    // `steer STAMP TEXT` is as natural as `steer TEXT STAMP`.
    if let Some(second) = stamp.filter(|_| Record::find(&repo, Some(note)).is_ok()) {
        (note, stamp) = (second, Some(note));
    }
    let note = text::one_line(note, usize::MAX);
    if note.is_empty() || note.len() > LONGEST_STEER {
        return Err(Error::usage("a note must have from 1 to 4,000 bytes")
            .hint("put it in quotes, and keep it short"));
    }
    let state = choose(&repo, stamp)?.state;
    let (stamp, files) = (&state.start.stamp, RunFiles::of(&repo, &state.start.stamp));
    if state.conclusion.is_some_and(|it| it.outcome.is_success()) {
        return Err(Error::usage(format!("run {stamp} is done, so no builder would read that"))
            .hint("write a new brief for more work"));
    }
    deliver(&files, &Request::Steer(note))?;
    let when = if files.is_running() { "" } else { ", once the run is resumed" };
    view::print(&format!("The next builder of {stamp} gets your note{when}."));
    Ok(0)
}

pub fn skip(call: &Invocation) -> Result<u8> {
    ask(call, &Request::Skip, "ends the agent that is at work, and goes on")
}

pub fn stop(call: &Invocation) -> Result<u8> {
    if call.flag("now") {
        ask(call, &Request::StopNow, "is stopping now; it checks what there is, and hands off")
    } else {
        ask(call, &Request::Stop, "stops after its current round")
    }
}

fn ask(call: &Invocation, request: &Request, effect: &str) -> Result<u8> {
    let repo = call.repo()?;
    let record = running_or_latest(call, &repo)?;
    super::other_machine::refuse_if_elsewhere(&repo, &record)?;
    let state = record.state;
    let (stamp, files) = (&state.start.stamp, RunFiles::of(&repo, &state.start.stamp));
    if !files.is_running() {
        let outcome = state.outcome(false).to_string();
        view::print(&format!("Run {stamp} is not running ({outcome}), so there is nothing to do."));
        return Ok(0);
    }
    deliver(&files, request)?;
    view::print(&format!("Run {stamp} {effect}."));
    Ok(0)
}

/// Returns once a running run has read it, or after a moment.
pub fn deliver(files: &RunFiles, request: &Request) -> Result<()> {
    files.send(request)?;
    for _ in 0..100 {
        if !files.is_running() || files.inbox().is_empty() {
            break;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}

pub fn running_or_latest(call: &Invocation, repo: &Repo) -> Result<Record> {
    choose(repo, call.text("stamp"))
}

/// The named run; or else the latest that is running; or else the latest.
fn choose(repo: &Repo, stamp: Option<&str>) -> Result<Record> {
    let runs = record::runs(repo)?;
    let running = runs.iter().find(|run| RunFiles::of(repo, &run.stamp).is_running());
    Record::find(repo, stamp.or(running.map(|run| run.stamp.as_str())))
}
