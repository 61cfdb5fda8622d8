//! Gathers what waits for the user, and reads no run that is known to need nothing.

use donewhen_shared::OrLog;
use donewhen_shared::git::Repo;
use donewhen_shared::ids::CommitId;
use donewhen_shared::record::{Record, RunRef, State, Summary};

use crate::driver::Sent;
use crate::policy::needs::{self, LocalFacts, Need};
use crate::store::{QueueFiles, RunFiles};
use crate::view;
use crate::view::inbox::InboxItem;

const MOST_ITEMS: usize = 20;

#[derive(Default)]
pub struct Inbox {
    pub items: Vec<InboxItem>,
    /// Those that belong to no queue.
    pub running: Vec<Summary>,
    /// How many older runs were not looked at, for lack of room.
    pub unread: usize,
}

/// The first of `runs` has its card shown, which tells most of what it needs.
pub fn gather(repo: &Repo, runs: &[RunRef]) -> Inbox {
    let (mut inbox, mut queued) = (Inbox::default(), Vec::new());
    for queue in QueueFiles::all(repo) {
        let state = queue.state();
        queued.extend(state.left_to_run().filter_map(|slot| slot.stamp.clone()));
        inbox.items.extend(InboxItem::of_queue(&state).filter(|_| !queue.process().is_running()));
    }
    for (place, run) in runs.iter().enumerate() {
        let files = RunFiles::of(repo, &run.stamp);
        if files.is_settled(&run.commit) {
            continue;
        } else if inbox.items.len() >= MOST_ITEMS {
            inbox.unread += 1;
            continue;
        }
        // The lock is looked at first, so that a run which ends meanwhile is not "interrupted".
        let is_running = files.is_running();
        let Ok(record) = Record::open(repo, run).inspect_err(|it| view::tell(&it.render())) else {
            continue;
        };
        let is_queued = queued.contains(&run.stamp);
        let is_told = |need: &Need| match need {
            Need::Question(_) | Need::Unread | Need::Stopping | Need::Unpushed => false,
            Need::Interrupted if is_queued => true,
            _ => place == 0,
        };
        let needs = needs(&files, &record.state, &run.commit, is_running);
        inbox.items.extend(
            needs.iter().filter(|it| !is_told(it)).map(|it| InboxItem::of_run(&record.state, it)),
        );
        inbox
            .running
            .extend((is_running && place > 0 && !is_queued).then(|| record.state.summary(true)));
    }
    inbox
}

/// Also notes that there are none, if that is so.
pub fn needs(files: &RunFiles, state: &State, tip: &CommitId, is_running: bool) -> Vec<Need> {
    let local =
        LocalFacts { is_running, has_news: files.has_news(), owes_push: Sent::last(files).owed };
    let needs = needs::needs(state, local);
    if needs.is_empty() && !is_running {
        files.settle(tip).or_log("note that the run needs nothing");
    }
    needs
}
