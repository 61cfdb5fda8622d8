//! Signs that a check, a judge or the gate cannot be relied on.

use std::collections::BTreeMap;

use donewhen_shared::record::LogEntry;
use donewhen_shared::record::{Event, Round, Source, Status, Verdict};
use donewhen_shared::text;

use super::{Reader, SignKind};
use crate::facts::{errors, every_verdict, name_rounds};

/// Points of ten. Less than this between two scores of the same thing is any judge's noise.
const WIDE: f64 = 2.0;

impl Reader<'_> {
    pub(super) fn green_from_start(&mut self) {
        let guards = self.state.ids().filter(|id| self.state.is_guard(id));
        let guards: Vec<_> = guards.cloned().collect();
        if !guards.is_empty() {
            let text = format!(
                "{} passed before any work: right for a guard, but no proof of anything new",
                text::list(&guards, 12)
            );
            self.note(SignKind::GreenFromStart, &guards, &[0], &text);
        }
    }

    pub(super) fn silent_check(&mut self, id: &str) {
        let silent = |round: &&Round| round.verdict(id).is_some_and(errors::is_silent);
        let rounds: Vec<_> = self.state.played().filter(silent).map(|it| it.number).collect();
        if !rounds.is_empty() {
            let when = name_rounds(&rounds);
            let text = format!("{id} failed in {when} and printed nothing for a builder to go on");
            self.note(SignKind::SilentCheck, &[id], &rounds, &text);
        }
    }

    /// Like is held against like: a round's check against a round's, and a gate against a gate.
    pub(super) fn flips(&mut self, id: &str) {
        let (mut seen, mut rounds) = (BTreeMap::new(), Vec::new());
        for round in self.state.each_round() {
            let own = round.checks.as_ref().and_then(|it| it.get(id));
            let ruling = round.gate.as_ref().and_then(|gate| gate.rulings.get(id));
            let capture = own.and_then(|it| Some(("capture", it.capture.as_deref()?, it.status)));
            let looks = [
                own.map(|it| ("tree", &*round.tree, it.status)),
                ruling.map(|it| ("gate", &*round.tree, it.status)),
                capture,
            ];
            let mut flipped = every_verdict(round, id).any(|it| it.flaky);
            for (what, which, status) in looks.into_iter().flatten() {
                if matches!(status, Status::Pass | Status::Fail) {
                    flipped |= seen.insert((what, which), status).is_some_and(|it| it != status);
                }
            }
            rounds.extend(flipped.then_some(round.number));
        }
        if !rounds.is_empty() {
            let when = name_rounds(&rounds);
            let text =
                format!("{id} both passed and failed on the same tree or capture, in {when}");
            self.note(SignKind::FlippedVerdict, &[id], &rounds, &text);
        }
    }

    pub(super) fn refusals(&mut self, id: &str) {
        let mut refusals: BTreeMap<_, (Vec<u32>, &Verdict)> = BTreeMap::new();
        for round in self.state.each_round() {
            let Some(gated) = round.gate.as_ref().and_then(|it| it.verdicts.get(id)) else {
                continue;
            };
            // A polish goes to the gate with no check of its own.
            let passed =
                round.checks.as_ref().and_then(|it| it.get(id)).is_some_and(Verdict::passes);
            let (kind, what) = match (gated.source, gated.status) {
                (Source::Control, _) => {
                    (SignKind::FailedControl, "passed through changes to tests alone")
                }
                (Source::Gate, _) => (SignKind::GateRefused, "passed its check, but not the gate"),
                (Source::Check | Source::Setup, Status::Fail) if passed => {
                    (SignKind::GateRefused, "passed, but failed on the gate's clean checkout")
                }
                _ => continue,
            };
            refusals.entry((kind, what)).or_insert((Vec::new(), gated)).0.push(round.number);
        }
        for ((kind, what), (rounds, first)) in refusals {
            let why = match first.source {
                Source::Control => String::new(),
                Source::Gate => format!(": {}", text::one_line(&first.gap, 200)),
                _ => format!(": {}", text::one_line(errors::last_words(&first.gap), 200)),
            };
            self.note(
                kind,
                &[id],
                &rounds,
                &format!("{id} {what}, in {}{why}", name_rounds(&rounds)),
            );
        }
    }

    pub(super) fn wavering_judge(&mut self, id: &str, entries: &[LogEntry]) {
        let (mut round, mut tree) = (0, "");
        let (mut scores, mut rounds, mut example) = (BTreeMap::new(), Vec::new(), None);
        for entry in entries {
            match &entry.event {
                Event::Checked { round: number, tree: checked, .. }
                | Event::GateChecked { round: number, tree: checked, .. } => {
                    (round, tree) = (*number, checked);
                }
                Event::Judged { id: judged, judgement, .. } if **judged == *id => {
                    let mut pairs = Vec::new();
                    if let [first, second] = judgement.orders[..] {
                        pairs.push(("the build", first.0, second.0, "in the two orders"));
                        pairs.push(("the reference", first.1, second.1, "in the two orders"));
                    }
                    if let Some(score) = judgement.score {
                        let earlier = scores.insert(tree, score);
                        pairs
                            .extend(earlier.map(|it| ("the build", it, score, "on the same tree")));
                    }
                    if let Some(wide) = pairs.into_iter().find(|it| (it.1 - it.2).abs() >= WIDE) {
                        example.get_or_insert(wide);
                        rounds.push(round);
                    }
                }
                _ => {}
            }
        }
        rounds.sort_unstable();
        rounds.dedup();
        if let Some((what, first, second, how)) = example {
            let when = name_rounds(&rounds);
            let text = format!("{id}'s judge scored {what} {first} and {second} {how}, in {when}");
            self.note(SignKind::JudgeDisagrees, &[id], &rounds, &text);
        }
    }
}
