//! When a run takes a new brief, what that changes, and which work goes on.

use donewhen_shared::brief::{Bundle, Definition};
use donewhen_shared::ids::DefinitionId;
use donewhen_shared::record::{Round, State};

use super::search::{self, Rank};
use super::step::Step;

/// A round's builders finish first, since their checkouts may hold work that no commit has.
pub fn may_amend(state: &State, due: &Step) -> bool {
    let round = state.latest();
    match due {
        Step::Build { .. } | Step::Attempt { .. } | Step::Pick { .. } | Step::Land | Step::End => {
            false
        }
        Step::Check => round.most_attempts <= 1,
        _ => true,
    }
}

/// The last work, unless it is known to be worse than earlier work.
pub fn round_to_carry(state: &State) -> &Round {
    let (last, best) = (state.latest(), search::best(state));
    let rank = |round: &Round| Rank::of(state, round.verdicts());
    if last.verdicts().is_some() && rank(last).is_below(rank(best)) { best } else { last }
}

/// The definitions that are new, different or gone.
pub fn changed_definitions(old: &Bundle, new: &Bundle) -> Vec<DefinitionId> {
    let as_checked = |bundle: &Bundle, id: &DefinitionId| {
        let definition = bundle.brief.definitions.iter().find(|it| it.id == *id)?;
        let input = definition.check.compared_with().and_then(|path| bundle.inputs.get(path));
        Some((Definition { line: 0, ..definition.clone() }, input.cloned()))
    };
    let uses_assets = |it: &Definition| it.check.script().is_some_and(|it| it.contains("ASSETS"));
    let differs = |it: &&Definition| {
        as_checked(old, &it.id) != as_checked(new, &it.id)
            || (uses_assets(it) && old.assets != new.assets)
    };
    let gone = old.brief.definitions.iter().filter(|it| as_checked(new, &it.id).is_none());
    new.brief.definitions.iter().filter(differs).chain(gone).map(|it| it.id.clone()).collect()
}

/// People give one file name to many briefs, so the file may by now be about something else.
pub fn is_another_job(old: &Bundle, new: &Bundle) -> bool {
    let is_known = |it: &Definition| old.brief.definitions.iter().any(|old| old.title == it.title);
    old.brief.title != new.brief.title && !new.brief.definitions.iter().any(is_known)
}

pub fn is_same(old: &Bundle, new: &Bundle) -> bool {
    (&old.source, &old.assets, &old.inputs) == (&new.source, &new.assets, &new.inputs)
}
