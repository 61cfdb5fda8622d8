//! A round with several attempts: when to build more, which to check, and which one wins.

use std::cmp::Reverse;

use donewhen_shared::record::{Round, State, Verdict};

use super::halting::halted_at_once;
use super::search::Rank;
use super::step::Step;

/// `None` once the round holds its winner, or has none and may build none.
pub fn next(state: &State, round: &Round) -> Option<Step> {
    let (built, jobs) = (|| round.attempts.keys().copied(), state.limits.jobs.max(1));
    let is_missing = |attempt: &usize| !round.attempts.contains_key(attempt);
    // Attempts are built `jobs` at a time, and then checked, which takes the first one's checkout.
    let first = (0..round.most_attempts)
        .find(is_missing)
        .map_or(round.most_attempts, |it| it / jobs * jobs);
    let batch = first..(first + jobs).min(round.most_attempts);
    let is_begun = first == 0 || batch.clone().any(|it| !is_missing(&it));
    let unchecked = built().find(|it| round.checks_of(*it).is_none());
    let passes =
        |attempt| round.checks_of(attempt).is_some_and(|it| it.values().all(Verdict::passes));
    let may_build =
        if is_begun { !halted_at_once(state) } else { state.halt.is_none() && unchecked.is_none() };
    if may_build && !batch.is_empty() && !built().any(passes) {
        return Some(Step::Attempt { attempts: batch.filter(is_missing).collect() });
    }
    let merit = |attempt: &usize| {
        let size = round.attempts[attempt].size;
        // No change at all is the smallest, and gives the next builder nothing to go on.
        (Rank::of(state, round.checks_of(*attempt)), size > 0, Reverse((size, *attempt)))
    };
    match unchecked.or_else(|| built().max_by_key(merit))? {
        attempt if round.picked != Some(attempt) => Some(Step::Pick { attempt }),
        _ => unchecked.map(|_| Step::Check),
    }
}
