//! An amendment or a merge changes what a run is held to. The rounds before it are then history: their
//! work goes on in one new round, and none of their verdicts can land a tree.

use super::event::Start;
use crate::ids::{CommitId, DefinitionId};
use crate::text;

#[derive(Debug, Clone, Default)]
pub struct Revision {
    /// The number of the first round after it.
    pub round: u32,
    pub sentence: String,
    /// For a merge, the files that git could not merge.
    pub conflicts: Option<Vec<String>>,
}

impl Revision {
    pub(super) fn amendment(
        old: &Start,
        new: &Start,
        changed: &[DefinitionId],
        played: usize,
    ) -> Self {
        let has =
            |start: &Start, id: &DefinitionId| start.definitions.iter().any(|it| it.id == *id);
        let describe = |(how, wanted)| {
            let ids = changed.iter().filter(|id| (has(old, id), has(new, id)) == wanted);
            Some(format!(
                "{how} {}",
                ids.map(|id| id.to_string()).reduce(|all, id| all + ", " + &id)?
            ))
        };
        let kinds =
            [("changed", (true, true)), ("added", (false, true)), ("removed", (true, false))];
        let parts = Vec::from_iter(kinds.into_iter().filter_map(describe)).join("; ");
        let (rounds, colon) =
            (text::count(played, "round"), if parts.is_empty() { "" } else { ": " });
        Self {
            sentence: format!("The brief was amended after {rounds}{colon}{parts}."),
            ..Self::default()
        }
    }

    pub(super) fn merge(commit: &CommitId, conflicts: Vec<String>) -> Self {
        let sentence = match conflicts[..] {
            [] => format!("The work was merged with {commit:.7}."),
            _ => format!(
                "The work was merged with {commit:.7}, with conflicts in {}.",
                text::list(&conflicts, 8)
            ),
        };
        Self { sentence, conflicts: Some(conflicts), ..Self::default() }
    }
}
