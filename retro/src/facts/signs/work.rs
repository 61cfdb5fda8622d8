//! Finds signs in what the agents did, and in what delayed them.

use std::collections::BTreeSet;
use std::time::Duration;

use donewhen_shared::ids::DefinitionId;
use donewhen_shared::record::{CallRecord, Failure, FailureKind, Polish, Round, State, Status};
use donewhen_shared::role::Role;
use donewhen_shared::text;

use super::sign::WarningKind::{self, *};
use super::sign::WarningSign;
use crate::facts::spending::{self, RetryWait, Spending};
use crate::facts::{repeated_errors, rounds};

pub fn no_progress(state: &State) -> impl Iterator<Item = WarningSign> {
    let (mut same_files, mut same_verdicts) = (Vec::new(), Vec::new());
    for round in state.played() {
        let parent = state.parent_of(round);
        if round.tree == parent.tree {
            let newly_met = state.ids().any(|id| round.passes(id) && !parent.passes(id));
            same_files.extend((!newly_met).then_some(round.number));
        } else if !state.ids().any(|id| verdict_changed(parent, round, id)) {
            same_verdicts.push(round.number);
        }
    }
    [(same_files, "no file changed"), (same_verdicts, "files changed, but no verdict or gap did")]
        .into_iter()
        .filter_map(|(rounds, what)| {
            WarningSign::in_rounds(NoProgress, state, &[], rounds, |it| format!("In {it}, {what}"))
        })
}

/// For a judged definition only a better score counts as a change, as in the rule for `stuck`.
fn verdict_changed(before: &Round, after: &Round, id: &DefinitionId) -> bool {
    match (before.verdict(id), after.verdict(id)) {
        (Some(old), Some(new)) if old.status == new.status && !new.passes() => {
            old.fingerprint != new.fingerprint || new.score > old.score
        }
        (old, new) => old.map(|it| it.status) != new.map(|it| it.status),
    }
}

pub fn same_errors(state: &State) -> impl Iterator<Item = WarningSign> {
    repeated_errors::find(state).into_iter().filter_map(|error| {
        let mut rounds: Vec<_> = error.builders.iter().map(|(round, _)| *round).collect();
        rounds.dedup();
        let ids = Vec::from_iter(state.ids().filter(|id| error.definitions.contains(*id)).cloned());
        WarningSign::in_rounds(SameError, state, &ids, rounds, |when| {
            let (builders, names) = (error.builders.len(), text::list(&ids, 6));
            format!("{builders} builders, on {names} in {when}: {}", error.line)
        })
    })
}

pub fn put_back(state: &State) -> Option<WarningSign> {
    let affected =
        state.each_round().filter(|round| round.work().any(|it| !it.put_back.is_empty()));
    let paths = affected.clone().flat_map(Round::work).flat_map(|work| work.put_back.clone());
    let paths = Vec::from_iter(BTreeSet::from_iter(paths));
    WarningSign::in_rounds(PutBack, state, &[], affected.map(|it| it.number).collect(), |when| {
        format!("An agent changed {} in {when}, and that was put back", text::list(&paths, 5))
    })
}

pub fn called_impossible(state: &State, id: &DefinitionId) -> Option<WarningSign> {
    let claims = state.each_round().filter_map(|round| {
        Some((round.number, round.work().find_map(|work| work.impossible.get(id))?))
    });
    let (rounds, reasons): (Vec<_>, Vec<_>) = claims.unzip();
    let reason = reasons.last()?;
    let describe = |when| format!("{id}, in {when}: {reason}");
    WarningSign::in_rounds(CalledImpossible, state, std::slice::from_ref(id), rounds, describe)
}

pub fn reverted_polish(state: &State) -> Option<WarningSign> {
    let reverted = state.conclusion.is_some_and(|it| it.polish == Polish::Reverted);
    let polish = state.polish().filter(|_| reverted)?;
    let is_broken = |id: &_| rounds::status(polish, id).is_some_and(|it| it != Status::Pass);
    let broken: Vec<_> = state.ids().filter(|id| is_broken(id)).cloned().collect();
    let text = match broken[..] {
        [] => "The polish was undone before the gate could pass it".to_owned(),
        _ => format!("The polish broke {}, and was undone", text::list(&broken, 8)),
    };
    let is_polish = |call: &CallRecord| {
        call.round >= polish.number || matches!(call.role, Role::Simplifier | Role::CodeReviewer)
    };
    Some(WarningSign::new(RevertedPolish, &text, Spending::of(state, &[], is_polish)))
}

/// A steer is charged with all rounds before it, because the brief lacked its words until then.
pub fn steers(state: &State) -> impl Iterator<Item = WarningSign> {
    state.steers.iter().map(|(after, words)| {
        let spent = Spending::of(state, &[], |call| (1..=*after).contains(&call.round));
        let sign = WarningSign::new(Steered, &format!("After round {after}: {words}"), spent);
        WarningSign { rounds: (1..=*after).collect(), ..sign }
    })
}

/// `kind` is either `Limits` or `FailedCalls`.
pub fn lost_time(state: &State, waits: &[RetryWait], kind: WarningKind) -> Option<WarningSign> {
    let counts = |failure: &Failure| match failure.cause {
        FailureKind::Limit => kind == Limits,
        FailureKind::Cancelled => false,
        _ => kind == FailedCalls,
    };
    let waits: Vec<_> = waits.iter().filter(|it| counts(it.failure)).collect();
    let last = state.calls.iter().flat_map(|call| &call.failure).rfind(|it| counts(it));
    let last = last.or(waits.last().map(|it| it.failure))?;
    let mut spent = Spending::of(state, &[], |call| call.failure.as_ref().is_some_and(counts));
    let waited = spending::sum(waits.iter().map(|it| it.seconds));
    spent.seconds += waited;
    let text = format!(
        "{} {}, and the run waited {}: {}",
        text::count(spent.calls.max(waits.len()), "call"),
        if kind == Limits { "hit a limit" } else { "failed" },
        text::duration(Duration::from_secs_f64(waited)),
        last.message
    );
    Some(WarningSign::new(kind, &text, spent))
}
