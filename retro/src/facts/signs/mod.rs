//! Finds warning signs: patterns in a run's events that usually mean a wasted round.

mod sign;
mod verdicts;
mod work;

use donewhen_shared::record::{LogEntry, State};

use super::spending::RetryWait;
pub use sign::{WarningKind, WarningSign};

/// The signs are sorted by kind, with the costliest of each kind first.
pub fn find(entries: &[LogEntry], state: &State, waits: &[RetryWait]) -> Vec<WarningSign> {
    let mut signs = Vec::from_iter(verdicts::green_from_start(state));
    for id in state.ids() {
        signs.extend(verdicts::silent_check(state, id));
        signs.extend(verdicts::flipped_verdict(state, id));
        signs.extend(verdicts::gate_refusals(state, id));
        signs.extend(verdicts::judge_disagrees(state, id, entries));
        signs.extend(work::called_impossible(state, id));
    }
    signs.extend(work::no_progress(state));
    signs.extend(work::same_errors(state));
    signs.extend(work::put_back(state));
    signs.extend(work::reverted_polish(state));
    signs.extend(work::steers(state));
    signs.extend(work::lost_time(state, waits, WarningKind::Limits));
    signs.extend(work::lost_time(state, waits, WarningKind::FailedCalls));
    let cost = |it: &WarningSign| it.spent.cost_usd.unwrap_or(0.0);
    signs.sort_by(|a, b| {
        let costlier = cost(b).total_cmp(&cost(a)).then(b.rounds.len().cmp(&a.rounds.len()));
        a.kind.cmp(&b.kind).then(costlier)
    });
    signs
}
