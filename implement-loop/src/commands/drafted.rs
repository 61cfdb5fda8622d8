//! A run whose brief is drafted for it, by `auto` or by a queue, and held by its branch alone.

use std::fs::File;
use std::time::{Duration, Instant};

use donewhen_deliverable::{Drafted, Plan, Unattended, Wishes};
use donewhen_shared::cancel::Cancel;
use donewhen_shared::git::Repo;
use donewhen_shared::ids::Stamp;
use donewhen_shared::record::CallRecord;
use donewhen_shared::{Error, ErrorKind, Result};

use crate::driver::freeze::DEFAULT_BRIEF;
use crate::driver::{NewRun, Run};
use crate::store::saved_brief::BriefOrigin;

pub fn draft_in_time(drafter: &Unattended, wishes: &Wishes, cancel: &Cancel) -> Drafted<Plan> {
    let (time, stop) = (drafter.settings.run.time.unwrap_or(Duration::MAX), cancel.child());
    let (timer, started) = (stop.clone(), Instant::now());
    std::thread::spawn(move || {
        timer.sleep(time);
        timer.set();
    });
    let mut drafted = drafter.draft(wishes, &stop);
    stop.set();
    if drafted.made.is_err() && started.elapsed() >= time && !cancel.is_set() {
        drafted.made = Err(Error::failed("out of time").with_kind(ErrorKind::OutOfTime));
    }
    drafted
}

pub fn origin(repo: &Repo) -> BriefOrigin {
    let path = repo.private_folder().join(DEFAULT_BRIEF);
    BriefOrigin { path, in_project: None, commit: None, commit_assets: false }
}

/// Opens the run, and moves `calls` into its record. They and the time that they took then count
/// against its limits.
pub fn open(
    new_run: NewRun,
    calls: &mut Vec<CallRecord>,
    took: Duration,
    named: &dyn Fn(&Stamp) -> Result<()>,
) -> Result<(Run, File)> {
    let ((run, lock), calls) = (new_run.open(named)?, std::mem::take(calls));
    run.recorder.with(move |writer| {
        writer.journal.clock.before += took;
        calls.into_iter().try_for_each(|call| writer.journal.add_call(call))?;
        writer.journal.commit("the calls that drafted the brief", None)
    })?;
    Ok((run, lock))
}
