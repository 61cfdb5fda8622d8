//! Looks up a definition's verdicts in a round, and names lists of rounds.

use donewhen_shared::ids::DefinitionId;
use donewhen_shared::record::{Round, Status, Verdict};
use donewhen_shared::text;

pub fn status(round: &Round, id: &DefinitionId) -> Option<Status> {
    round.verdict(id).map(|it| it.status).filter(|it| *it != Status::Pending)
}

/// The verdict of the round's own check, and then that of the gate.
pub fn all_verdicts<'a>(round: &'a Round, id: &DefinitionId) -> impl Iterator<Item = &'a Verdict> {
    let passes = round.checks.iter().chain(round.gate.as_ref().map(|gate| &gate.verdicts));
    passes.filter_map(move |verdicts| verdicts.get(id))
}

/// Turns sorted numbers into `round 2` or `rounds 1-3, 7`.
pub fn name_rounds(rounds: &[u32]) -> String {
    let span = |numbers: &[u32]| match numbers {
        [first, .., last] => format!("{first}-{last}"),
        _ => numbers[0].to_string(),
    };
    let spans: Vec<_> = rounds.chunk_by(|a, b| a + 1 == *b).map(span).collect();
    let noun = if rounds.len() == 1 { "round" } else { "rounds" };
    format!("{noun} {}", text::list(&spans, 8))
}
