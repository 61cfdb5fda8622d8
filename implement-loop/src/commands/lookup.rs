//! Finds the run that a command is about, and tells whether it is running, here or elsewhere.

use donewhen_shared::git::Repo;
use donewhen_shared::record::{self, Record, RunRef};
use donewhen_shared::{Error, Result, text};

use crate::cli::RunArg;
use crate::remote;
use crate::store::{QueueFiles, RunFiles};

/// The named run; or else the latest that is running; or else the latest.
pub fn named_or_running(repo: &Repo, run: &RunArg) -> Result<Record> {
    let runs = record::runs(repo)?;
    let running = runs.iter().find(|it| RunFiles::of(repo, &it.stamp).is_running());
    Record::find(repo, run.stamp.as_deref().or(running.map(|it| it.stamp.as_str())))
}

/// The queue that a command with no stamp is about: one that is running, unless the latest run that
/// is running is no part of it.
pub fn running_queue(repo: &Repo, run: &RunArg) -> Result<Option<QueueFiles>> {
    let queue = QueueFiles::all(repo).find(|it| it.process().is_running());
    let Some(queue) = queue.filter(|_| run.stamp.is_none()) else { return Ok(None) };
    let latest =
        record::runs(repo)?.into_iter().find(|it| RunFiles::of(repo, &it.stamp).is_running());
    let is_its_run =
        |run: RunRef| queue.state().slots.iter().any(|it| it.stamp.as_ref() == Some(&run.stamp));
    Ok(latest.is_none_or(is_its_run).then_some(queue))
}

/// Whether it runs on this machine or, as far as can be told, on another.
pub fn is_running(repo: &Repo, record: &Record) -> bool {
    RunFiles::of(repo, &record.state.start.stamp).is_running()
        || remote::running_elsewhere(repo, record).is_some()
}

pub fn refuse_if_elsewhere(repo: &Repo, record: &Record) -> Result<()> {
    let Some(silence) = remote::running_elsewhere(repo, record) else { return Ok(()) };
    let (stamp, ago) = (text::one_line(&record.state.start.stamp, 40), text::duration(silence));
    let why = format!("run {stamp} seems to be under way on another machine (a step {ago} ago)");
    let take_over = format!("`implement-loop resume {stamp}` takes it over");
    Err(Error::usage(why)
        .hint(format!("`git fetch` and `implement-loop status` follow it; {take_over}")))
}
