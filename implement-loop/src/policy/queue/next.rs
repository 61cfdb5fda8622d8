//! Which of a queue's entries starts next, and with how much of the budget.

use donewhen_shared::record::Outcome;

use super::state::{Entry, Phase, QueueState, Slot, Turn};

/// For an entry that keeps conflicting, or whose process keeps dying.
const MOST_TURNS: u32 = 4;
/// Less than this buys no call.
const SMALLEST_BUDGET: f64 = 0.001;

#[derive(Debug, PartialEq)]
pub enum QueueStep {
    Start { entry: usize, turn: Turn },
    Wait,
    End,
}

pub fn next(state: &QueueState, elapsed_ms: u64) -> QueueStep {
    let in_phase = |phase| (0..state.slots.len()).filter(move |it| state.slots[*it].phase == phase);
    let running = in_phase(Phase::Running).count();
    let idle = if running > 0 { QueueStep::Wait } else { QueueStep::End };
    let free_jobs = state.limits.jobs.max(1).saturating_sub(running);
    if state.stop.is_some() || free_jobs == 0 {
        return idle;
    }
    let time_ms = state.limits.time_ms.map(|most| most.saturating_sub(elapsed_ms).max(1));
    // It goes on even with nothing left, since its work is still to be checked and landed.
    if let Some(entry) = in_phase(Phase::Interrupted).next() {
        return QueueStep::Start { entry, turn: Turn { time_ms, ..state.slots[entry].turn } };
    }
    let due: Vec<_> = (0..state.slots.len()).filter(|entry| is_due(state, *entry)).collect();
    let Some(&entry) = due.first().filter(|_| used_up(state, elapsed_ms).is_none()) else {
        return idle;
    };
    let slot = &state.slots[entry];
    // Runs that go side by side each get a share, so that together they cannot overspend.
    let share = |free| slot.cost().known() + free / free_jobs.min(due.len()) as f64;
    let is_at_limit = |outcome| matches!(outcome, Outcome::CostLimit | Outcome::TimeLimit);
    let goes_on =
        slot.result.as_ref().is_some_and(|it| slot.was_stopped || is_at_limit(it.outcome));
    QueueStep::Start {
        entry,
        turn: Turn { budget_usd: free_dollars(state).map(share), time_ms, goes_on },
    }
}

/// Whether a queue that is not running had more to do when its process ended.
pub fn is_interrupted(state: &QueueState, elapsed_ms: u64) -> bool {
    next(state, elapsed_ms) != QueueStep::End
}

/// Whether a goal has no run yet. Unlike a brief, a milestone is written down nowhere else.
pub fn has_goals_left(state: &QueueState) -> bool {
    let mut entries = state.plan.entries.iter().zip(&state.slots);
    entries.any(|(entry, slot)| entry.goal.is_some() && slot.result.is_none())
}

/// Why an entry that has not started cannot start now, if there is more to it than its turn.
pub fn reason_to_wait(state: &QueueState, entry: usize, elapsed_ms: u64) -> Option<String> {
    let missing =
        state.plan.entries[entry].after.iter().find(|it| !state.slots[**it].is_on_branch());
    let missing = missing.map(|it| (&state.plan.entries[*it].name, &state.plan.branch));
    (missing.map(|(name, branch)| format!("{name} has not landed done on {branch}")))
        .or(state.stop.map(|_| "you stopped the queue".into()))
        .or(used_up(state, elapsed_ms).map(|limit| format!("no {limit} is left")))
}

/// The entries that wait for each other, and so could never start.
pub fn in_circles(entries: &[Entry]) -> Vec<usize> {
    let mut left: Vec<_> = (0..entries.len()).collect();
    loop {
        let waits_for = |entry: &usize, other: &usize| entries[*entry].after.contains(other);
        let is_linked = |it: &usize| {
            left.iter().any(|other| waits_for(it, other))
                && left.iter().any(|other| waits_for(other, it))
        };
        let linked: Vec<_> = left.iter().copied().filter(is_linked).collect();
        if linked == left {
            return left;
        }
        left = linked;
    }
}

fn is_due(state: &QueueState, entry: usize) -> bool {
    let slot = &state.slots[entry];
    match (slot.phase, &slot.result) {
        (Phase::Waiting, _) => {
            state.plan.entries[entry].after.iter().all(|it| state.slots[*it].is_on_branch())
        }
        (Phase::Ended, Some(_)) if slot.failure.is_some() => false,
        // It has used its share, and others may have left some of theirs.
        (Phase::Ended, Some(result)) if result.outcome == Outcome::CostLimit => slot.has_spent,
        (Phase::Ended, Some(result)) => {
            slot.turns < MOST_TURNS
                && (result.has_conflict || result.outcome == Outcome::Interrupted)
        }
        _ => false,
    }
}

fn used_up(state: &QueueState, elapsed_ms: u64) -> Option<&'static str> {
    let has_no_money = free_dollars(state).is_some_and(|free| free < SMALLEST_BUDGET);
    let has_no_time = state.limits.time_ms.is_some_and(|most| elapsed_ms >= most);
    has_no_money.then_some("budget").or(has_no_time.then_some("time"))
}

/// What is neither spent nor promised to an entry that is under way.
fn free_dollars(state: &QueueState) -> Option<f64> {
    let taken = |slot: &Slot| match slot.phase {
        Phase::Running | Phase::Interrupted => slot.turn.budget_usd.unwrap_or(0.0),
        Phase::Waiting | Phase::Ended => slot.cost().known(),
    };
    Some(
        state.limits.budget_usd?
            - state.plan.cost.known()
            - state.slots.iter().map(taken).sum::<f64>(),
    )
}
