//! Which checks run, and when one runs again.

use donewhen_shared::brief::Kind;
use donewhen_shared::record::Round;

/// The baseline pays for no judge.
pub fn is_due(round: u32, kind: Kind) -> bool {
    round > 0 || kind == Kind::Hard
}

/// A check that passed in the `earlier` round and fails now gets a second try, in case it is flaky.
pub fn runs_again(earlier: Option<&Round>, id: &str, passed: bool) -> bool {
    !passed && earlier.is_some_and(|round| round.passes(id))
}
