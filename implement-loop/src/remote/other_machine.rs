//! A run that another machine has, or has had.

use std::time::Duration;

use donewhen_shared::Result;
use donewhen_shared::cancel::Cancel;
use donewhen_shared::git::Repo;
use donewhen_shared::ids::Stamp;
use donewhen_shared::record::{self, Event, Record};
use donewhen_shared::settings::Settings;

use super::git::{CLAIM_TIMEOUT, Remote};
use crate::store::{remove_checkouts, remove_pending};
use crate::view;

/// A run that has pushed nothing for this long is taken for dead.
const LONGEST_SILENCE: Duration = Duration::from_secs(6 * 3600);

/// Learns how far other machines have taken a run, before it is resumed here.
pub fn catch_up(repo: &Repo, settings: &Settings, record: Record) -> Result<Record> {
    if !settings.run.push {
        return Ok(record);
    }
    let start = &record.state.start;
    let remote = Remote::find(repo, settings, &start.start_branch)?;
    let branch = record::branch(&start.stamp);
    let fetched = remote.within(CLAIM_TIMEOUT, &Cancel::default()).fetch(&branch);
    let ours = record::local_tip(repo, &start.stamp)?;
    if let (Ok(Some(theirs)), Some(ours)) = (fetched, ours)
        && !repo.is_ancestor(&theirs, &ours)?
        && !repo.is_ancestor(&ours, &theirs)?
    {
        view::tell(&set_aside(repo, settings, &start.stamp)?);
    }
    Record::find(repo, Some(&start.stamp))
}

/// Makes way for the run as another machine has it, and says where this machine's steps are.
pub fn set_aside(repo: &Repo, settings: &Settings, stamp: &Stamp) -> Result<String> {
    let branch = record::branch(stamp);
    let tip = repo.branch_tip(&branch)?.unwrap_or_default();
    let last = record::local_tip(repo, stamp)?.unwrap_or_default();
    let [renamed, aside] = [&tip, &last].map(|it| format!("implement-loop-lost/{stamp}-{it:.7}"));
    // The branch may be checked out, so steps that it lacks get a branch of their own.
    if last != tip {
        repo.git(&["branch", "--force", &aside, &last]).run()?;
    }
    repo.git(&["branch", "--move", &branch, &renamed]).run()?;
    remove_pending(repo, stamp)?;
    remove_checkouts(repo, settings, stamp)?;
    Ok(format!("The run went on elsewhere. The steps made only here are kept on {aside}."))
}

/// How long ago the last step was, if the run seems to be under way on another machine: its
/// furthest commit was not made here, and does not say that it ended.
pub fn running_elsewhere(repo: &Repo, record: &Record) -> Option<Duration> {
    let last = record.entries.iter().rfind(|it| !matches!(it.event, Event::Noticed { .. }))?;
    let allowed = match last.event {
        Event::Interrupted { .. } | Event::Paused { .. } => return None,
        _ if record.state.landing_result.is_some() => return None,
        Event::Waited { ms, .. } => LONGEST_SILENCE + Duration::from_millis(ms),
        _ => LONGEST_SILENCE,
    };
    // A run on this machine may have taken another step since its record was read.
    let ours = record::local_tip(repo, &record.state.start.stamp).ok()?;
    let is_ours = ours.is_some_and(|tip| {
        tip == record.commit || repo.is_ancestor(&record.commit, &tip).unwrap_or(false)
    });
    let silence = jiff::Timestamp::now().as_second() - last.at.as_second();
    let silence = Duration::from_secs(silence.max(0).unsigned_abs());
    (!is_ours && silence < allowed).then_some(silence)
}
