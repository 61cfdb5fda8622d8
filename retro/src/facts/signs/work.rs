//! Signs in what the agents did, and in what held them up.

use std::collections::BTreeSet;
use std::time::Duration;

use donewhen_shared::record::FailureKind;
use donewhen_shared::record::{CallRecord, Polish, Round, Status};
use donewhen_shared::role::Role;
use donewhen_shared::text;

use super::{Reader, SignKind};
use crate::facts::spending::{self, Ledger, Wait};
use crate::facts::{errors, name_rounds, status};

const NO_DEFINITIONS: &[&str] = &[];

impl Reader<'_> {
    pub(super) fn idle_rounds(&mut self) {
        let (state, mut untouched, mut fruitless) = (self.state, Vec::new(), Vec::new());
        for round in state.played() {
            let before = &state.rounds[round.number as usize - 1];
            if round.tree == before.tree {
                let newly_met = state.ids().any(|id| round.passes(id) && !before.passes(id));
                untouched.extend((!newly_met).then_some(round.number));
            } else if !state.ids().any(|id| moved(before, round, id)) {
                fruitless.push(round.number);
            }
        }
        for (rounds, what) in [
            (untouched, "no file changed"),
            (fruitless, "files changed, but no verdict or gap did"),
        ] {
            if !rounds.is_empty() {
                let text = format!("In {}, {what}", name_rounds(&rounds));
                self.note(SignKind::NoProgress, NO_DEFINITIONS, &rounds, &text);
            }
        }
    }

    pub(super) fn same_errors(&mut self) {
        for errors::Encounter { line, builders, definitions } in
            errors::shared_by_builders(self.state)
        {
            let mut rounds: Vec<_> = builders.iter().map(|(round, _)| *round).collect();
            rounds.dedup();
            let ids = self.state.ids().filter(|id| definitions.contains(*id));
            let ids: Vec<_> = ids.cloned().collect();
            let (on, when) = (text::list(&ids, 6), name_rounds(&rounds));
            let text = format!("{} builders, on {on} in {when}: {line}", builders.len());
            self.note(SignKind::SameError, &ids, &rounds, &text);
        }
    }

    pub(super) fn put_back(&mut self) {
        let paths = |round: &Round| round.work().flat_map(|it| it.put_back.clone()).collect();
        let all = self.state.each_round().map(|round| (round.number, paths(round)));
        let (rounds, paths): (Vec<u32>, Vec<Vec<_>>) =
            all.filter(|(_, paths): &(_, Vec<_>)| !paths.is_empty()).unzip();
        if !rounds.is_empty() {
            let paths = Vec::from_iter(BTreeSet::from_iter(paths.concat()));
            let (paths, when) = (text::list(&paths, 5), name_rounds(&rounds));
            let text = format!("An agent changed {paths} in {when}, and that was put back");
            self.note(SignKind::PutBack, NO_DEFINITIONS, &rounds, &text);
        }
    }

    pub(super) fn impossible(&mut self, id: &str) {
        let rounds = self.state.each_round();
        let claims = rounds.filter_map(|round| {
            Some((round.number, round.work().find_map(|work| work.impossible.get(id))?))
        });
        let (rounds, reasons): (Vec<_>, Vec<_>) = claims.unzip();
        if let Some(reason) = reasons.last() {
            let text = format!("{id}, in {}: {reason}", name_rounds(&rounds));
            self.note(SignKind::CalledImpossible, &[id], &rounds, &text);
        }
    }

    pub(super) fn reverted_polish(&mut self) {
        let state = self.state;
        let reverted = state.conclusion.is_some_and(|it| it.polish == Polish::Reverted);
        let Some(polish) = state.polish().filter(|_| reverted) else { return };
        let broken =
            state.ids().filter(|id| status(polish, id).is_some_and(|it| it != Status::Pass));
        let broken: Vec<_> = broken.cloned().collect();
        let text = match broken[..] {
            [] => "The polish was undone before the gate could pass it".to_owned(),
            _ => format!("The polish broke {}, and was undone", text::list(&broken, 8)),
        };
        let is_polish = |call: &CallRecord| {
            call.round >= polish.number
                || matches!(call.role, Role::Simplifier | Role::CodeReviewer)
        };
        self.note_spent(SignKind::RevertedPolish, Ledger(state).on_calls(is_polish), &text);
    }

    /// What the user said halfway is what the brief lacked until then.
    pub(super) fn steers(&mut self) {
        for (after, words) in &self.state.steers {
            let text = format!("After round {after}: {words}");
            self.note(SignKind::Steered, NO_DEFINITIONS, &Vec::from_iter(1..=*after), &text);
        }
    }

    pub(super) fn waits(&mut self, waits: &[Wait]) {
        let kind_of = |cause| match cause {
            FailureKind::Limit => Some(SignKind::Limits),
            FailureKind::Cancelled => None,
            _ => Some(SignKind::FailedCalls),
        };
        for kind in [SignKind::Limits, SignKind::FailedCalls] {
            let failure = |call: &'_ CallRecord| {
                call.failure.clone().filter(|it| kind_of(it.cause) == Some(kind))
            };
            let waits = || waits.iter().filter(|it| kind_of(it.failure.cause) == Some(kind));
            let last = self.state.calls.iter().rev().find_map(|call| failure(call));
            let Some(last) = last.or(waits().next_back().map(|it| it.failure.clone())) else {
                continue;
            };
            let mut spent = Ledger(self.state).on_calls(|call| failure(call).is_some());
            let waited = spending::sum(waits().map(|it| it.seconds));
            spent.seconds += waited;
            let text = format!(
                "{} {}, and the run waited {}: {}",
                text::count(spent.calls.max(waits().count()), "call"),
                if kind == SignKind::Limits { "hit a limit" } else { "failed" },
                text::duration(Duration::from_secs_f64(waited)),
                last.message
            );
            self.note_spent(kind, spent, &text);
        }
    }
}

/// For a judged definition only a better score is movement, as in the rule for `stuck`.
fn moved(before: &Round, after: &Round, id: &str) -> bool {
    match (before.verdict(id), after.verdict(id)) {
        (Some(old), Some(new)) if old.status == new.status && !new.passes() => {
            old.fingerprint != new.fingerprint || new.score > old.score
        }
        (old, new) => old.map(|it| it.status) != new.map(|it| it.status),
    }
}
