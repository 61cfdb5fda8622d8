//! Finds signs that a check, a judge or the gate is unreliable.

use std::collections::{BTreeMap, BTreeSet};
use std::slice::from_ref;

use donewhen_shared::ids::DefinitionId;
use donewhen_shared::record::{Event, LogEntry, Round, Source, State, Status, Verdict};
use donewhen_shared::text;

use super::sign::WarningKind::*;
use super::sign::WarningSign;
use crate::facts::gap_migration::{is_silent, last_output_line};
use crate::facts::rounds::all_verdicts;

/// Two scores out of ten that differ by less than this are normal variation for a judge.
const LEAST_DISAGREEMENT: f64 = 2.0;

pub fn green_from_start(state: &State) -> Option<WarningSign> {
    let guards: Vec<_> = state.ids().filter(|id| state.is_guard(id)).cloned().collect();
    let names = (!guards.is_empty()).then(|| text::list(&guards, 12))?;
    WarningSign::in_rounds(GreenFromStart, state, &guards, vec![0], |_| {
        format!("{names} passed before any work: right for a guard, but no proof of anything new")
    })
}

pub fn silent_check(state: &State, id: &DefinitionId) -> Option<WarningSign> {
    let was_silent = |round: &&Round| round.verdict(id).is_some_and(is_silent);
    let rounds = state.played().filter(was_silent).map(|it| it.number).collect();
    WarningSign::in_rounds(SilentCheck, state, from_ref(id), rounds, |when| {
        format!("{id} failed in {when} and printed nothing for a builder to go on")
    })
}

/// A round's check is compared only with other rounds' checks, and the gate only with the gate.
pub fn flipped_verdict(state: &State, id: &DefinitionId) -> Option<WarningSign> {
    let (mut earlier, mut rounds) = (BTreeMap::new(), Vec::new());
    for round in state.each_round() {
        let check = round.checks.as_ref().and_then(|it| it.get(id));
        let ruling = round.gate.as_ref().and_then(|gate| gate.rulings.get(id));
        let statuses = [
            check.map(|it| (("check", round.tree.as_str()), it.status)),
            ruling.map(|it| (("gate", round.tree.as_str()), it.status)),
            check.and_then(|it| Some((("capture", it.capture.as_deref()?), it.status))),
        ];
        let mut flipped = all_verdicts(round, id).any(|it| it.flaky);
        for (subject, status) in statuses.into_iter().flatten() {
            if matches!(status, Status::Pass | Status::Fail) {
                flipped |= earlier.insert(subject, status).is_some_and(|it| it != status);
            }
        }
        rounds.extend(flipped.then_some(round.number));
    }
    WarningSign::in_rounds(FlippedVerdict, state, from_ref(id), rounds, |when| {
        format!("{id} both passed and failed on the same tree or capture, in {when}")
    })
}

pub fn gate_refusals(state: &State, id: &DefinitionId) -> impl Iterator<Item = WarningSign> {
    let mut refusals: BTreeMap<_, (Vec<u32>, &Verdict)> = BTreeMap::new();
    for round in state.each_round() {
        let Some(gated) = round.gate.as_ref().and_then(|it| it.verdicts.get(id)) else { continue };
        // A polish goes straight to the gate, so its round has no check of its own.
        let passed = round.checks.as_ref().and_then(|it| it.get(id)).is_some_and(Verdict::passes);
        let refusal = match (gated.source, gated.status) {
            (Source::Control, _) => (FailedControl, "passed through changes to tests alone"),
            (Source::Gate, _) => (GateRefused, "passed its check, but not the gate"),
            (Source::Check | Source::Setup, Status::Fail) if passed => {
                (GateRefused, "passed, but failed on the gate's clean checkout")
            }
            _ => continue,
        };
        refusals.entry(refusal).or_insert((Vec::new(), gated)).0.push(round.number);
    }
    refusals.into_iter().filter_map(move |((kind, what), (rounds, first))| {
        let why = match first.source {
            Source::Control => String::new(),
            Source::Gate => format!(": {}", text::one_line(&first.gap, 200)),
            _ => format!(": {}", text::one_line(last_output_line(first), 200)),
        };
        let describe = |when| format!("{id} {what}, in {when}{why}");
        WarningSign::in_rounds(kind, state, from_ref(id), rounds, describe)
    })
}

pub fn judge_disagrees(state: &State, id: &DefinitionId, log: &[LogEntry]) -> Option<WarningSign> {
    let (mut round, mut tree) = (0, None);
    let (mut scores, mut rounds, mut example) = (BTreeMap::new(), BTreeSet::new(), None);
    for entry in log {
        match &entry.event {
            Event::Checked { round: number, tree: checked, .. }
            | Event::GateChecked { round: number, tree: checked, .. } => {
                (round, tree) = (*number, Some(checked));
            }
            Event::Judged { id: judged, judgement, .. } if judged == id => {
                let mut pairs = Vec::new();
                if let [first, second] = judgement.orders[..] {
                    pairs.push(("the build", first.0, second.0, "in the two orders"));
                    pairs.push(("the reference", first.1, second.1, "in the two orders"));
                }
                if let Some(score) = judgement.score {
                    let earlier = scores.insert(tree, score);
                    pairs.extend(earlier.map(|it| ("the build", it, score, "on the same tree")));
                }
                for pair in pairs.into_iter().filter(|it| (it.1 - it.2).abs() >= LEAST_DISAGREEMENT)
                {
                    example.get_or_insert(pair);
                    rounds.insert(round);
                }
            }
            _ => {}
        }
    }
    let (what, first, second, how) = example?;
    WarningSign::in_rounds(JudgeDisagrees, state, from_ref(id), Vec::from_iter(rounds), |when| {
        format!("{id}'s judge scored {what} {first} and {second} {how}, in {when}")
    })
}
