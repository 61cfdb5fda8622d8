//! Keeping the run branch pushed. Each commit has the one before as its parent, so of two machines
//! that go on from the same commit only one can push: the other has lost the run.

use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use donewhen_shared::git::Repo;
use donewhen_shared::process::Cancel;
use donewhen_shared::record::{self, Event, Record};
use donewhen_shared::settings::Settings;
use donewhen_shared::{Error, Result, files};

use super::{PATIENCE, Pushed, Remote};
use crate::run::{Run, held, remove_checkouts, workshop_folder};
use crate::view;

const TICK: Duration = Duration::from_millis(100);
/// How long a silent remote may hold up a start. After that it is tried beside the steps.
const CLAIM_PATIENCE: Duration = Duration::from_secs(20);
const LONGEST_WAIT: Duration = Duration::from_secs(5 * 60);
/// A run that has pushed nothing for this long is taken for dead.
const LONGEST_SILENCE: Duration = Duration::from_secs(6 * 3600);

#[derive(Default)]
pub struct Mirror {
    /// The last commit that the remote took. It is held during a push, so that pushes keep order.
    pushed: Mutex<Option<String>>,
    loss: OnceLock<Error>,
}

impl Mirror {
    /// Why the run must stop, if another machine has it.
    pub fn loss(&self) -> Option<Error> {
        self.loss.get().cloned()
    }

    /// Pushes what the run has committed, if it pushes at all. To lose ends its steps.
    pub fn push(run: &Run, remote: &Remote) -> Result<()> {
        let mut pushed = held(&run.mirror.pushed);
        let tip = run.settings.is_on("push").then(|| run.journal().tip()).flatten();
        let Some(tip) = tip.filter(|tip| pushed.as_ref() != Some(tip)) else { return Ok(()) };
        let (branch, name) = (record::branch(&run.start.stamp), &remote.name);
        match remote.push(&tip, &branch)? {
            Pushed::Taken => {
                *pushed = Some(tip);
                Ok(())
            }
            Pushed::Refused(why) => Err(Error::failed(format!("the push was refused:\n{why}"))),
            Pushed::Behind => {
                let loss = Error::failed(format!(
                    "another machine has pushed this run to {name}, so it stops here"
                ));
                let loss = loss.hint("`status` shows how it stands there; `resume` takes it back");
                let loss = run.mirror.loss.get_or_init(|| loss).clone();
                run.interrupt.cancel.set();
                Err(loss)
            }
        }
    }
}

/// Pushes before the first step, so that of two machines only one spends anything.
pub fn claim(run: &Run) -> Result<()> {
    if run.settings.is_on("push") {
        let _doing = run.screen.begin(&[], "pushing the run branch");
        // Any other failure comes again in `keep_pushed`, which tells the user.
        let _ = Mirror::push(run, &Remote::of(run)?.within(CLAIM_PATIENCE, &run.interrupt.cancel));
    }
    run.mirror.loss().map_or(Ok(()), Err)
}

/// False, with the new run undone, if one on another machine began in the same second.
pub fn claim_stamp(run: &Run) -> Result<bool> {
    let Some(tip) = run.journal().tip().filter(|_| run.settings.is_on("push")) else {
        return Ok(true);
    };
    let (stamp, branch) = (&run.start.stamp, record::branch(&run.start.stamp));
    let remote = Remote::of(run)?.within(CLAIM_PATIENCE, &run.interrupt.cancel);
    match remote.push(&tip, &branch) {
        Ok(Pushed::Behind) => {}
        Ok(Pushed::Taken) => {
            *held(&run.mirror.pushed) = Some(tip);
            return Ok(true);
        }
        Ok(Pushed::Refused(_)) | Err(_) => return Ok(true),
    }
    run.screen.say(&format!("Another run on {} is called {stamp}; starting again.", remote.name));
    run.repo.git(&["update-ref", "-d", &format!("refs/heads/{branch}"), &tip]).run()?;
    files::remove(&workshop_folder(&run.repo, stamp)?)?;
    files::remove(&run.home.folder).map(|()| false)
}

/// Pushes each commit beside the steps, until `over`. What is left then is for [`super::send`].
pub fn keep_pushed(run: &Run, over: &Cancel) {
    let Some(Ok(remote)) = run.settings.is_on("push").then(|| Remote::of(run)) else { return };
    let remote = remote.within(PATIENCE, over);
    let first_wait = run.settings.duration("retry-delay").unwrap_or_default().max(TICK);
    let mut wait = None;
    while !over.is_set() {
        match (Mirror::push(run, &remote), wait) {
            _ if over.is_set() || run.mirror.loss().is_some() => return,
            (Ok(()), None) => {}
            (Ok(()), Some(_)) => {
                run.screen.say(&format!("The run branch is on {} again.", remote.name));
                wait = None;
            }
            (Err(error), None) => {
                run.screen.say(&format!("! the run goes on, and is pushed later; {error}"));
                wait = Some(first_wait);
            }
            (Err(_), Some(last)) => wait = Some(LONGEST_WAIT.min(last * 2)),
        }
        over.sleep(wait.unwrap_or(TICK));
    }
}

/// Learns how far other machines have taken a run, before it is taken in hand here.
pub fn catch_up(repo: &Repo, settings: &Settings, record: Record) -> Result<Record> {
    if !settings.is_on("push") {
        return Ok(record);
    }
    let start = &record.state.start;
    let remote = Remote::find(repo, settings, &start.start_branch)?;
    let branch = record::branch(&start.stamp);
    let fetched = remote.within(CLAIM_PATIENCE, &Cancel::default()).fetch(&branch);
    let ours = repo.resolve(&format!("refs/heads/{branch}"))?;
    if let (Ok(Some(theirs)), Some(ours)) = (fetched, ours)
        && !repo.is_ancestor(&theirs, &ours)?
        && !repo.is_ancestor(&ours, &theirs)?
    {
        view::tell(&set_aside(repo, settings, &start.stamp)?);
    }
    Record::find(repo, Some(&start.stamp))
}

/// Makes way for the run as another machine has it, and says where this machine's steps are.
pub(super) fn set_aside(repo: &Repo, settings: &Settings, stamp: &str) -> Result<String> {
    let branch = record::branch(stamp);
    let tip = repo.resolve(&format!("refs/heads/{branch}"))?.unwrap_or_default();
    let aside = format!("implement-loop-lost/{stamp}-{tip:.7}");
    repo.git(&["branch", "--move", &branch, &aside]).run()?;
    remove_checkouts(repo, settings, stamp)?;
    Ok(format!("The run went on elsewhere. The steps made only here are kept on {aside}."))
}

/// How long ago the last step was, if the run seems to be under way on another machine: its
/// furthest commit was not made here, and does not say that it ended.
pub fn elsewhere(repo: &Repo, record: &Record) -> Option<Duration> {
    let last = record.entries.iter().rfind(|it| !matches!(it.event, Event::Noticed { .. }))?;
    let allowed = match last.event {
        Event::Interrupted { .. } | Event::Paused { .. } => return None,
        _ if record.state.handoff.is_some() => return None,
        Event::Waited { ms, .. } => LONGEST_SILENCE + Duration::from_millis(ms),
        _ => LONGEST_SILENCE,
    };
    let ours = repo.resolve(&format!("refs/heads/{}", record::branch(&record.state.start.stamp)));
    let silence = jiff::Timestamp::now().as_second() - last.at.as_second();
    let silence = Duration::from_secs(silence.max(0).unsigned_abs());
    (ours.ok()?.as_ref() != Some(&record.commit) && silence < allowed).then_some(silence)
}
