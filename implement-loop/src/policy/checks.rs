//! Which checks run, and when one runs again.

use donewhen_shared::brief::Kind;
use donewhen_shared::ids::DefinitionId;
use donewhen_shared::record::{Round, Source, State, Status, Verdict};

/// Two executions can print the same timing by chance, so it takes this many to trust a check.
const MEASUREMENTS_WITHOUT_NOISE: usize = 2;

/// The baseline pays for no judge.
pub fn is_due(round: u32, kind: Kind) -> bool {
    round > 0 || kind == Kind::Hard
}

/// A check that passed in the `earlier` round and fails now gets a second try, in case it is flaky.
pub fn runs_again(earlier: Option<&Round>, id: &str, passed: bool) -> bool {
    !passed && earlier.is_some_and(|round| round.passes(id))
}

/// The earlier verdicts to hold this failure against, newest first, if a verdict of `stuck` depends
/// on whether they differ from it only by noise. Measuring that costs one more execution.
pub fn needs_noise<'a>(
    state: &'a State,
    id: &DefinitionId,
    now: &Verdict,
) -> Option<Vec<&'a Verdict>> {
    let patience = state.start.definitions.iter().find(|it| it.id == *id)?.patience;
    let is_comparable = |it: &Verdict| {
        it.status == Status::Fail
            && it.source == Source::Check
            && it.failing_tests == now.failing_tests
    };
    let earlier = state
        .each_round()
        .rev()
        .skip(1)
        .map_while(|round| round.verdict(id).filter(|it| is_comparable(it)));
    let mut earlier: Vec<_> = earlier.collect();
    let is_noiseless =
        earlier.iter().filter(|it| it.noiseless).count() >= MEASUREMENTS_WITHOUT_NOISE;
    earlier.truncate(patience as usize - 1);
    let has_progressed = earlier.iter().rev().skip(1).any(|it| it.repeats == Some(0));
    let is_long_enough =
        state.standings()[id].unmet + 1 >= patience && earlier.len() + 1 == patience as usize;
    let seem_to_differ = earlier.iter().any(|it| it.fingerprint != now.fingerprint);
    (is_comparable(now) && is_long_enough && seem_to_differ && !has_progressed && !is_noiseless)
        .then_some(earlier)
}
