//! Which tree is the best, and which one the next round starts from.

use donewhen_shared::record::{Origin, Retry, Round, RoundKind, Source, State, Verdict, Verdicts};

/// How good a tree is. The fields count in their order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    keeps_guards: bool,
    definitions: usize,
    tests: u64,
    /// It only breaks ties, so that a page which a judge scored 7 is not dropped for an empty one.
    closeness: u64,
}

impl Rank {
    pub fn of(state: &State, verdicts: Option<&Verdicts>) -> Self {
        let all = || verdicts.into_iter().flat_map(Verdicts::values);
        let passes = |id| verdicts.and_then(|it| it.get(id)).is_some_and(Verdict::passes);
        let closeness = |it: &Verdict| match it.source {
            _ if it.passes() => 1.0,
            // It passed its check, and its gap says what the gate wants instead.
            Source::Gate | Source::GateCheck => 1.0,
            _ => it.score.map(|score| score / 10.0).or(it.likeness).unwrap_or(0.0),
        };
        Self {
            keeps_guards: state.ids().all(|id| passes(id) || !state.is_guard(id)),
            definitions: all().filter(|it| it.passes()).count(),
            tests: all().filter_map(|it| it.passed_tests).sum(),
            closeness: (all().map(closeness).sum::<f64>() * 1e6) as u64,
        }
    }

    pub fn is_below(self, other: Self) -> bool {
        Self { closeness: other.closeness, ..self } < other
    }
}

/// Among equals, the earliest. The baseline breaks no guard, so this one never does.
pub fn best(state: &State) -> &Round {
    let rank = |round: &Round| Rank::of(state, round.verdicts());
    let better = |best, round| if rank(round) > rank(best) { round } else { best };
    state.candidates().fold(state.baseline(), better)
}

/// The round whose tree the next builders start from, and why.
pub fn start(state: &State) -> (&Round, Origin) {
    let (last, best) = (state.last_checked(), best(state));
    let parent = state.parent_of(last);
    let was_repair = last.kind == RoundKind::Build && last.parent > 0 && !last.goes_back();
    let is_below = |round: &Round| {
        Rank::of(state, round.verdicts()).is_below(Rank::of(state, best.verdicts()))
    };
    match state.limits.retry {
        Retry::Repair => (last, Origin::Last),
        _ if best.number == last.number || last.kind == RoundKind::Carried => (last, Origin::Last),
        // The best tree is done but for a steer, and only the last one can say what is still wrong.
        _ if state.all_pass(best) => (last, Origin::Last),
        // Going back to the baseline would drop the finished work that is being merged.
        _ if best.number == 0 && state.last_merge().is_some() => (last, Origin::Last),
        Retry::Fresh => (best, Origin::Fresh),
        Retry::Auto if last.work().any(|work| work.cut_short) => (last, Origin::CutShort),
        Retry::Auto if was_repair && !has_moved(state, parent, last) => (best, Origin::NoProgress),
        Retry::Auto if was_repair && is_below(parent) && is_below(last) => {
            (best, Origin::BelowBest)
        }
        Retry::Auto => (last, Origin::Last),
    }
}

fn has_moved(state: &State, from: &Round, to: &Round) -> bool {
    state.ids().any(|id| match (from.verdict(id), to.verdict(id)) {
        (Some(before), Some(now)) if before.passes() || now.passes() => before.status != now.status,
        (Some(before), Some(now)) if now.score.is_some() => now.score > before.score,
        (Some(before), Some(now)) => {
            before.fingerprint != now.fingerprint && now.repeats.unwrap_or(0) == 0
        }
        _ => true,
    })
}
