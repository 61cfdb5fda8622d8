//! After `resume --merge`, no tree passes until a builder has settled what git could not.

use donewhen_shared::ids::TreeId;
use donewhen_shared::record::{Round, State};
use donewhen_shared::{Result, text};

use crate::run::RunContext;

/// What is wrong with the latest tree, if it is not fully merged.
pub fn gap(context: &RunContext, state: &State) -> Result<Option<String>> {
    let Some(merge) = state.last_merge() else { return Ok(None) };
    let markers = |tree: &TreeId, path: &str| -> Result<usize> {
        let bytes = context.repo.read(tree, path)?.unwrap_or_default();
        let is_marker =
            |line: &&[u8]| line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> ");
        Ok(bytes.split(|byte| *byte == b'\n').filter(is_marker).count())
    };
    // A file that one side deleted, or that is not text, has no markers.
    let is_built =
        |round: &&Round| round.number > merge.round && round.work().any(|it| !it.cut_short);
    let is_seen = state.lineage(state.latest()).iter().any(is_built);
    let mut open = Vec::new();
    for path in merge.conflicts.iter().flatten() {
        if !is_seen || markers(&state.latest().tree, path)? > markers(&state.start.base, path)? {
            open.push(path.as_str());
        }
    }
    Ok((!open.is_empty()).then(|| {
        format!(
            "Others have changed the project since this job began, and git could not merge {}. Between \
             its markers, the first part is theirs and the second is this job's. `git diff HEAD~` shows \
             every difference from their version. Settle each file so that both changes hold.",
            text::list(&open, 50)
        )
    }))
}
