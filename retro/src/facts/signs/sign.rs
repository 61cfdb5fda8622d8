//! A warning sign, and the kinds that there are.

use donewhen_shared::ids::DefinitionId;
use donewhen_shared::record::State;
use donewhen_shared::text;
use serde::Serialize;

use crate::facts::rounds::name_rounds;
use crate::facts::spending::Spending;

/// JSON has the variant's name, and `Display` gives its title.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum WarningKind {
    #[strum(to_string = "Rounds that moved nothing")]
    NoProgress,
    #[strum(to_string = "The same error, met by several builders")]
    SameError,
    #[strum(to_string = "A check that fails without a word")]
    SilentCheck,
    #[strum(to_string = "A verdict that flipped with nothing changed")]
    FlippedVerdict,
    #[strum(to_string = "A check that was green from the start")]
    GreenFromStart,
    #[strum(to_string = "A check that passed while the gate refused")]
    GateRefused,
    #[strum(to_string = "Protected files that were put back")]
    PutBack,
    #[strum(to_string = "A check that the new tests alone made pass")]
    FailedControl,
    #[strum(to_string = "A judge that disagrees with itself")]
    JudgeDisagrees,
    #[strum(to_string = "A reverted polish")]
    RevertedPolish,
    #[strum(to_string = "A definition that a builder called impossible")]
    CalledImpossible,
    #[strum(to_string = "Things that you had to say during the run")]
    Steered,
    #[strum(to_string = "Time lost to limits")]
    Limits,
    #[strum(to_string = "Time lost to failed calls")]
    FailedCalls,
}

#[derive(Debug, Serialize)]
pub struct WarningSign {
    pub kind: WarningKind,
    pub text: String,
    pub definitions: Vec<DefinitionId>,
    pub rounds: Vec<u32>,
    #[serde(flatten)]
    pub spent: Spending,
}

impl WarningSign {
    pub(super) fn new(kind: WarningKind, text: &str, spent: Spending) -> Self {
        let text = text::one_line(text, 600);
        Self { kind, text, definitions: Vec::new(), rounds: Vec::new(), spent }
    }

    /// A sign that costs what `ids` cost in the sorted `rounds`, or `None` if there is no round.
    /// `describe` is given the rounds in words.
    pub(super) fn in_rounds(
        kind: WarningKind,
        state: &State,
        ids: &[DefinitionId],
        rounds: Vec<u32>,
        describe: impl FnOnce(String) -> String,
    ) -> Option<Self> {
        let text = (!rounds.is_empty()).then(|| describe(name_rounds(&rounds)))?;
        let spent = Spending::of(state, ids, |call| rounds.binary_search(&call.round).is_ok());
        Some(Self { definitions: ids.into(), rounds, ..Self::new(kind, &text, spent) })
    }
}
