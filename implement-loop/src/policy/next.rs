//! What a run does next.

use donewhen_shared::ids::DefinitionId;
use donewhen_shared::record::{
    Conclusion, Origin, Outcome, Polish, Progress, Round, RoundKind, SetAside, State, Status,
    Verdict,
};
use donewhen_shared::role::Role;

use super::attempts;
use super::gating::{gate_ruling, is_finished, is_proven, withheld};
use super::halting::halted_at_once;
use super::search::{self, Rank};
use super::step::{NewRound, Step};

const POLISHERS: [Role; 2] = [Role::Simplifier, Role::CodeReviewer];
const MOST_FOR_ONE_BUILDER: usize = 3;
const REPAIR_ROUNDS: usize = 2;
/// `auto` gives up after this many rounds with no new best.
const ROUNDS_WITHOUT_PROGRESS: usize = 8;

pub fn next(state: &State) -> Step {
    if state.conclusion.is_some() {
        return if state.landing_result.is_some() { Step::End } else { Step::Land };
    }
    if state.baseline().checks.is_none() {
        return Step::Check;
    }
    if state.all_pass(state.baseline()) {
        return conclude(Outcome::NothingToDo, state.baseline(), false, Polish::Skipped);
    }
    if let Some(step) = judge(state).or_else(|| finish_round(state)) {
        return step;
    }
    match state.current_rounds().find(|round| is_proven(state, round)) {
        Some(passed) => polish(state, passed),
        None => work_or_stop(state),
    }
}

/// For work that no run made, which goes through the gate and no further.
pub fn next_at_gate(state: &State) -> Option<Step> {
    judge(state).or_else(|| gate(state, state.latest()))
}

fn judge(state: &State) -> Option<Step> {
    let round = &state.rounds[state.focus];
    // A judge's failure goes back to a judge, unless the run is stopping.
    let waits =
        |it: &Verdict| it.status == Status::Pending || (it.needs_judge() && state.halt.is_none());
    let waiting = round.verdicts()?.values().any(waits);
    waiting.then_some(Step::Judge { round: round.number, at_gate: round.gate.is_some() })
}

fn finish_round(state: &State) -> Option<Step> {
    let round = state.latest();
    if round.most_attempts > 1 && round.gate.is_none() {
        return attempts::next(state, round);
    }
    if round.kind == RoundKind::Polish || round.checks.is_some() {
        return None;
    }
    if halted_at_once(state) && round.kind != RoundKind::Carried {
        return round.work().next().map(|_| Step::Check);
    }
    let tasks = |wanted: fn(&Progress) -> bool| -> Vec<usize> {
        (0..round.tasks.len()).filter(|task| wanted(&round.tasks[*task].1)).collect()
    };
    let waiting = tasks(|it| matches!(it, Progress::Waiting));
    // A task that conflicted is redone alone, so that it cannot conflict again.
    let redo = tasks(|it| matches!(it, Progress::Conflicted { .. })).first().copied();
    Some(match redo {
        _ if !waiting.is_empty() => Step::Build { tasks: waiting },
        Some(task) => Step::Build { tasks: vec![task] },
        None => Step::Check,
    })
}

/// The part of the gate that `round` has not been through yet.
fn gate(state: &State, round: &Round) -> Option<Step> {
    match round.gate {
        None => Some(Step::GateChecks { round: round.number }),
        Some(_) => gate_ruling(state, round).map(|by| Step::GateRuling { round: round.number, by }),
    }
}

/// A builder is told of a sealed check's failure only in an explainer's words, so those come first.
fn plan(state: &State, new: NewRound) -> Step {
    let parent = &state.rounds[new.parent as usize];
    let sealed = state.start.definitions.iter().filter(|it| it.sealed).map(|it| &it.id);
    let unexplained = |id: &&DefinitionId| {
        new.open.contains(id)
            && parent.verdict(id).is_some()
            && !parent.explanations.contains_key(*id)
    };
    match sealed.filter(unexplained).cloned().collect::<Vec<_>>() {
        ids if ids.is_empty() => Step::Plan(new),
        ids => Step::Explain { round: parent.number, ids },
    }
}

fn work_or_stop(state: &State) -> Step {
    let (last, standings) = (state.last_checked(), state.standings());
    if let Some(step) = gate(state, last).filter(|_| is_finished(state, last)) {
        return step;
    }
    let (round, origin) = search::start(state);
    let unmet = || state.start.definitions.iter().filter(|it| !round.passes(&it.id));
    let open: Vec<_> = unmet().filter(|it| standings[&it.id].aside.is_none()).collect();
    let is_out_of_rounds =
        state.limits.rounds.is_some_and(|most| state.played().count() >= most as usize);
    let ends_polish = state.polish().is_some();
    let outcome = if let Some(halt) = state.halt {
        halt.outcome
    } else if state.has_unread_steer() && (open.is_empty() || is_out_of_rounds) {
        // The user has asked for this round, so no other rule stops it.
        let open = if state.all_pass(round) {
            state.ids().collect()
        } else {
            Vec::from_iter(unmet().map(|it| &it.id))
        };
        let open = open.into_iter().cloned().collect();
        return plan(
            state,
            NewRound {
                parent: round.number,
                origin,
                open,
                architect: false,
                attempts: 1,
                ends_polish,
            },
        );
    } else if open.is_empty() {
        match unmet().filter_map(|it| standings[&it.id].aside).min() {
            Some(SetAside::Impossible) => Outcome::Impossible,
            Some(SetAside::Unverified) => Outcome::Unverified,
            _ => Outcome::Stuck,
        }
    } else if is_out_of_rounds {
        Outcome::RoundLimit
    } else if state.start.goal.is_some()
        && !state.has_unread_steer()
        && rounds_since_best(state) >= ROUNDS_WITHOUT_PROGRESS
    {
        Outcome::Stuck
    } else {
        let needs_new_approach = open.iter().any(|it| standings[&it.id].same_gap >= it.patience);
        // Nothing can land on top of a broken guard, so one that is set aside is worked on too.
        let open = unmet().filter(|it| open.contains(it) || state.is_guard(&it.id));
        let open: Vec<_> = open.map(|it| it.id.clone()).collect();
        let attempts = state.limits.attempts.max(1);
        // With no history to learn from and nothing to run beside, it would only repeat a short brief.
        let is_plain = state.played().next().is_none() && state.limits.jobs <= 1;
        let too_few = if is_plain { MOST_FOR_ONE_BUILDER } else { 1 };
        let architect = (open.len() > too_few && attempts == 1) || needs_new_approach;
        return plan(
            state,
            NewRound { parent: round.number, origin, open, architect, attempts, ends_polish },
        );
    };
    stop_short(state, outcome)
}

fn stop_short(state: &State, outcome: Outcome) -> Step {
    let landed = state.landed_round();
    let to_beat = state.passing(landed.unwrap_or(state.baseline()));
    // A gate may lower the best tree below one that it has not seen. That one gets a look too,
    // but no third: each costs a call to the strongest model.
    let is_candidate = |round: &Round| {
        let seen = |other: &Round| other.tree == round.tree && other.ruled_by().is_some();
        let unseen = !state.looked_back && !state.candidates().any(seen);
        round.ruled_by().is_some() || round.number as usize == state.focus || unseen
    };
    let may_land = |round: &Round| gate(state, round).is_some() || withheld(state, round).is_none();
    let best = (state.candidates())
        .filter(|round| score(state, round) > to_beat && is_candidate(round))
        .max_by_key(|round| (may_land(round), Rank::of(state, round.verdicts())));
    match best {
        Some(best) => gate(state, best).unwrap_or(Step::Conclude(Conclusion {
            outcome,
            round: best.number,
            worth_landing: true,
            polish: Polish::Skipped,
            withheld: withheld(state, best),
        })),
        None => {
            let shown =
                landed.filter(|it| state.current_rounds().any(|round| round.number == it.number));
            conclude(outcome, shown.unwrap_or(state.last_checked()), false, Polish::Skipped)
        }
    }
}

/// How many definitions a round's tree meets; none, if it breaks a guard.
fn score(state: &State, round: &Round) -> usize {
    let keeps_guards = state.ids().all(|id| round.passes(id) || !state.is_guard(id));
    if keeps_guards { state.passing(round) } else { 0 }
}

fn rounds_since_best(state: &State) -> usize {
    let (mut best, mut since) = (state.passing(state.baseline()), 0);
    for round in state.candidates() {
        since = if score(state, round) > best { 0 } else { since + 1 };
        best = best.max(score(state, round));
        if round.number as usize + 1 == state.fresh_from {
            since = 0;
        }
    }
    since
}

/// `passed` is the tree to go back to if polish does not survive the gate.
fn polish(state: &State, passed: &Round) -> Step {
    let done = |round, polish| conclude(Outcome::Done, round, true, polish);
    let finished = state.polish().map_or(0, |round| round.polishers.len());
    // Work that was merged has been polished already.
    let is_wanted = state.limits.polish && state.halt.is_none() && state.last_merge().is_none();
    if let Some(role) = POLISHERS.get(finished).filter(|_| is_wanted) {
        return Step::Polish(*role);
    }
    let Some(polished) = state.polish() else { return done(passed, Polish::Skipped) };
    let last = state.latest();
    if polished.tree == passed.tree {
        return done(passed, Polish::Unchanged);
    }
    if is_proven(state, last) {
        let kept = last.kind == RoundKind::Polish;
        return done(last, if kept { Polish::Kept } else { Polish::Repaired });
    }
    if state.halt.is_some() {
        return done(passed, Polish::Reverted);
    }
    if let Some(step) =
        gate(state, last).filter(|_| last.verdicts().is_none() || state.all_pass(last))
    {
        return step;
    }
    if (last.number - polished.number) as usize >= REPAIR_ROUNDS {
        return done(passed, Polish::Reverted);
    }
    let open = state.ids().filter(|id| !last.passes(id)).cloned().collect();
    plan(
        state,
        NewRound {
            parent: last.number,
            origin: Origin::Last,
            open,
            architect: false,
            attempts: 1,
            ends_polish: false,
        },
    )
}

fn conclude(outcome: Outcome, round: &Round, worth_landing: bool, polish: Polish) -> Step {
    Step::Conclude(Conclusion {
        outcome,
        round: round.number,
        worth_landing,
        polish,
        withheld: None,
    })
}
