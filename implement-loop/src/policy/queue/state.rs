//! A queue's plan, its events, and the state that they add up to. The first two are stored formats.

use std::sync::Arc;

use donewhen_deliverable::Wishes;
use donewhen_shared::ids::{CommitId, Stamp};
use donewhen_shared::record::{Cost, Outcome, State};
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct QueuePlan {
    pub id: Stamp,
    /// Every run starts from it and lands on it, wherever the user has gone since.
    pub branch: String,
    pub entries: Vec<Entry>,
    /// What it cost to plan.
    pub cost: Cost,
    /// Whether `--rounds` holds for the briefs that are drafted too.
    pub limits_rounds: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    /// As the user knows it: a path, or an issue's number.
    pub name: String,
    pub title: String,
    /// The entries that must have landed done before it starts.
    pub after: Vec<usize>,
    /// Those of them whose promises it keeps, and the runs of other days whose promises it keeps.
    pub keeps: Vec<usize>,
    pub kept_runs: Vec<Stamp>,
    /// For an entry whose brief is drafted when its turn comes.
    pub goal: Option<Goal>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Goal {
    pub wishes: Wishes,
    pub closes: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct QueueLimits {
    pub jobs: usize,
    pub time_ms: Option<u64>,
    pub budget_usd: Option<f64>,
}

/// What an entry's process may use.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Turn {
    /// The most that the entry may have cost by its end, over all its turns.
    pub budget_usd: Option<f64>,
    pub time_ms: Option<u64>,
    /// Its run was stopped by the queue, and not by anything of its own.
    pub goes_on: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunResult {
    pub outcome: Outcome,
    pub code: u8,
    pub commit: Option<CommitId>,
    /// The queue's branch has all that the brief asks for.
    pub is_on_branch: bool,
    pub has_conflict: bool,
    pub cost: Cost,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum QueueEvent {
    /// A process takes over the queue, for the first time or after another.
    Opened(QueueLimits),
    Started {
        entry: usize,
        turn: Turn,
    },
    /// Comes before the run's branch is made, so that no brief is ever run twice.
    Named {
        entry: usize,
        stamp: Stamp,
    },
    /// The turn left no run, or left it as it was. `cost` is of drafting that came to nothing.
    Failed {
        entry: usize,
        why: String,
        cost: Cost,
    },
    Ended {
        entry: usize,
        result: Option<RunResult>,
    },
    Stopped {
        at_once: bool,
    },
}

#[derive(Debug, Clone, Default)]
pub struct QueueState {
    pub plan: Arc<QueuePlan>,
    pub limits: QueueLimits,
    /// One for each entry.
    pub slots: Vec<Slot>,
    /// Whether the user has stopped it at once, if they have stopped it.
    pub stop: Option<bool>,
}

#[derive(Debug, Clone, Default)]
pub struct Slot {
    pub phase: Phase,
    pub stamp: Option<Stamp>,
    pub turn: Turn,
    pub result: Option<RunResult>,
    pub failure: Option<String>,
    pub wasted: Cost,
    /// Since the queue was last opened.
    pub(super) turns: u32,
    /// Whether its last turn cost anything.
    pub(super) has_spent: bool,
    pub(super) was_stopped: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Phase {
    #[default]
    Waiting,
    Running,
    /// It was running when the queue's process ended.
    Interrupted,
    Ended,
}

impl RunResult {
    pub fn of(state: &State, code: u8) -> Self {
        let outcome = state.outcome(false);
        let has_landed = state.is_on_its_branch && state.proposal.is_none();
        Self {
            is_on_branch: outcome == Outcome::NothingToDo
                || (outcome == Outcome::Done && has_landed),
            commit: state.landings.last().map(|it| it.commit.clone()),
            has_conflict: state.conflict.is_some(),
            cost: state.cost(),
            outcome,
            code,
        }
    }
}

impl Slot {
    pub fn cost(&self) -> Cost {
        self.wasted + self.result.as_ref().map(|it| it.cost).unwrap_or_default()
    }

    pub fn is_done(&self) -> bool {
        self.result.as_ref().is_some_and(|it| it.code == 0 && it.outcome.is_success())
    }

    pub fn is_on_branch(&self) -> bool {
        self.result.as_ref().is_some_and(|it| it.is_on_branch)
    }
}

impl QueueState {
    pub fn fold(plan: Arc<QueuePlan>, events: impl IntoIterator<Item = QueueEvent>) -> Self {
        let slots = vec![Slot::default(); plan.entries.len()];
        let mut state = Self { plan, slots, ..Self::default() };
        events.into_iter().for_each(|event| state.apply(event));
        state
    }

    pub fn apply(&mut self, event: QueueEvent) {
        let is_stopped = self.stop.is_some();
        match event {
            QueueEvent::Opened(limits) => self.open(limits),
            QueueEvent::Stopped { at_once } => self.stop = self.stop.max(Some(at_once)),
            QueueEvent::Started { entry, turn } => self.change(entry, |slot| {
                (slot.phase, slot.turn, slot.failure) = (Phase::Running, turn, None);
                slot.turns += 1;
            }),
            QueueEvent::Named { entry, stamp } => {
                // A run that is refused gives up its stamp, and the next one may get it.
                self.slots.iter_mut().for_each(|it| drop(it.stamp.take_if(|it| *it == stamp)));
                self.change(entry, |slot| slot.stamp = Some(stamp))
            }
            QueueEvent::Failed { entry, why, cost } => self.change(entry, |slot| {
                (slot.failure, slot.wasted) = (Some(why), slot.wasted + cost);
            }),
            QueueEvent::Ended { entry, result } => self.change(entry, |slot| {
                let before = slot.cost().known();
                (slot.phase, slot.result, slot.was_stopped) = (Phase::Ended, result, is_stopped);
                slot.has_spent = slot.cost().known() > before;
            }),
        }
    }

    pub fn cost(&self) -> Cost {
        self.plan.cost + self.slots.iter().map(Slot::cost).sum()
    }

    pub fn is_done(&self) -> bool {
        self.slots.iter().all(Slot::is_done)
    }

    /// The entries that have no run yet, or one that has not ended its turn.
    pub fn left_to_run(&self) -> impl Iterator<Item = &Slot> {
        self.slots.iter().filter(|it| {
            it.result.is_none() || matches!(it.phase, Phase::Running | Phase::Interrupted)
        })
    }

    fn open(&mut self, limits: QueueLimits) {
        (self.limits, self.stop) = (limits, None);
        for slot in &mut self.slots {
            slot.turns = 0;
            slot.phase = match slot.phase {
                Phase::Running | Phase::Interrupted => Phase::Interrupted,
                Phase::Ended if slot.is_done() && slot.is_on_branch() => Phase::Ended,
                // The user may have seen to it since. If not, its turn only reads its record.
                _ => Phase::Waiting,
            };
        }
    }

    fn change(&mut self, entry: usize, change: impl FnOnce(&mut Slot)) {
        self.slots.get_mut(entry).map(change);
    }
}
