//! The tell-tale signs: patterns in the events that usually mean a wasted round.

use donewhen_shared::ids::DefinitionId;
#[cfg(test)]
mod tests;
mod verdicts;
mod work;

use donewhen_shared::record::LogEntry;
use donewhen_shared::record::State;
use donewhen_shared::text;
use serde::Serialize;

use super::spending::{Ledger, Spent, Wait};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum SignKind {
    NoProgress,
    SameError,
    SilentCheck,
    FlippedVerdict,
    GreenFromStart,
    GateRefused,
    PutBack,
    FailedControl,
    JudgeDisagrees,
    RevertedPolish,
    CalledImpossible,
    Steered,
    Limits,
    FailedCalls,
}

#[derive(Debug, Clone, Serialize)]
pub struct Sign {
    pub kind: SignKind,
    pub text: String,
    pub definitions: Vec<DefinitionId>,
    pub rounds: Vec<u32>,
    /// On its definitions in its rounds.
    #[serde(flatten)]
    pub spent: Spent,
}

impl SignKind {
    pub fn title(self) -> &'static str {
        match self {
            Self::NoProgress => "Rounds that moved nothing",
            Self::SameError => "The same error, met by several builders",
            Self::SilentCheck => "A check that fails without a word",
            Self::FlippedVerdict => "A verdict that flipped with nothing changed",
            Self::GreenFromStart => "A check that was green from the start",
            Self::GateRefused => "A check that passed while the gate refused",
            Self::PutBack => "Protected files that were put back",
            Self::FailedControl => "A failed control",
            Self::JudgeDisagrees => "A judge that disagrees with itself",
            Self::RevertedPolish => "A reverted polish",
            Self::CalledImpossible => "A definition that a builder called impossible",
            Self::Steered => "Things that you had to say during the run",
            Self::Limits => "Time lost to limits",
            Self::FailedCalls => "Time lost to failed calls",
        }
    }
}

struct Reader<'a> {
    state: &'a State,
    signs: Vec<Sign>,
}

/// By kind, and the costliest of each kind first.
pub fn read(entries: &[LogEntry], state: &State, waits: &[Wait]) -> Vec<Sign> {
    let mut reader = Reader { state, signs: Vec::new() };
    reader.green_from_start();
    for id in state.ids() {
        reader.silent_check(id);
        reader.flips(id);
        reader.refusals(id);
        reader.wavering_judge(id, entries);
        reader.impossible(id);
    }
    reader.idle_rounds();
    reader.same_errors();
    reader.put_back();
    reader.reverted_polish();
    reader.steers();
    reader.waits(waits);
    let cost = |it: &Sign| (it.spent.cost_usd.unwrap_or(0.0), it.rounds.len());
    reader.signs.sort_by(|a, b| {
        a.kind.cmp(&b.kind).then(cost(b).partial_cmp(&cost(a)).unwrap_or(std::cmp::Ordering::Equal))
    });
    reader.signs
}

impl Reader<'_> {
    /// `rounds` are in order.
    fn note(
        &mut self,
        kind: SignKind,
        ids: &[impl std::borrow::Borrow<str>],
        rounds: &[u32],
        text: &str,
    ) {
        let spent = Ledger(self.state).on(|call| rounds.binary_search(&call.round).is_ok(), ids);
        let definitions = ids.iter().map(|id| DefinitionId::new(id.borrow())).collect();
        let text = text::one_line(text, 600);
        self.signs.push(Sign { kind, text, definitions, rounds: rounds.into(), spent });
    }

    /// For a sign whose cost is not that of some rounds.
    fn note_spent(&mut self, kind: SignKind, spent: Spent, text: &str) {
        let text = text::one_line(text, 600);
        self.signs.push(Sign { kind, text, definitions: Vec::new(), rounds: Vec::new(), spent });
    }
}
