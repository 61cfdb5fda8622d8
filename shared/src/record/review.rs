//! What gates, builders and the user have said of a round's tree and of the trees that it grew from.

use std::collections::BTreeMap;

use super::concern::{Concern, ConcernKind};
use super::event::{Source, Status};
use super::round::Round;
use super::state::State;
use crate::ids::DefinitionId;
use crate::text;

/// So many builders must call a gate's check impossible before it becomes a concern.
const CLAIMS_TO_WAIVE: usize = 2;

/// Shell that a gate added to a veto, and that the definition must pass too.
pub struct GateCheck<'a> {
    pub definition: &'a DefinitionId,
    pub script: &'a str,
    /// The builders' reasons for calling it impossible.
    claims: Vec<&'a str>,
}

impl GateCheck<'_> {
    pub fn is_waived(&self) -> bool {
        self.claims.len() >= CLAIMS_TO_WAIVE
    }
}

impl State {
    /// The round and those that it grew from, oldest first.
    pub fn lineage<'a>(&'a self, round: &'a Round) -> Vec<&'a Round> {
        let parent = |it: &&Round| (it.number > 0).then(|| self.parent_of(it));
        let mut lineage: Vec<_> = std::iter::successors(Some(round), parent).collect();
        lineage.reverse();
        lineage
    }

    /// The gaps of the vetoes that no later gate has lifted by passing the definition.
    pub fn vetoes<'a>(&'a self, round: &'a Round) -> BTreeMap<&'a DefinitionId, &'a str> {
        let mut vetoes = BTreeMap::new();
        // A builder may bring back the work of a round that was dropped, so those count too.
        for gate in self.rounds[..=round.number as usize].iter().filter_map(|it| it.gate.as_ref()) {
            for (id, ruling) in &gate.rulings {
                let overruled_a_pass =
                    gate.verdicts.get(id).is_some_and(|it| it.source == Source::Gate);
                match ruling.status {
                    Status::Pass => vetoes.remove(id),
                    Status::Fail if overruled_a_pass => vetoes.insert(id, ruling.gap.as_str()),
                    _ => None,
                };
            }
        }
        vetoes
    }

    /// The checks that gates have added so far.
    pub fn gate_checks(&self) -> Vec<GateCheck<'_>> {
        let mut checks: Vec<GateCheck> = Vec::new();
        for round in self.each_round() {
            for (id, reason) in round.work().flat_map(|work| &work.impossible) {
                let failed_by = self.parent_of(round).verdict(id).map(|verdict| verdict.source);
                let open = checks.iter_mut().filter(|it| it.definition == id && !it.is_waived());
                open.filter(|_| matches!(failed_by, Some(Source::Gate | Source::GateCheck)))
                    .for_each(|check| check.claims.push(reason));
            }
            for (definition, ruling) in round.gate.iter().flat_map(|gate| &gate.rulings) {
                let script = ruling.check.as_deref();
                checks.extend(script.map(|script| GateCheck {
                    definition,
                    script,
                    claims: Vec::new(),
                }));
            }
        }
        checks
    }

    /// Whether a builder of this round, or of one that it grew from, had every steer.
    pub fn follows_steers(&self, round: &Round) -> bool {
        let mut work = self.lineage(round).into_iter().flat_map(Round::work);
        self.steers.is_empty() || work.any(|it| it.steers >= self.steers.len())
    }

    /// Whether there is a steer that no builder has had.
    pub fn has_unread_steer(&self) -> bool {
        let read = self.each_round().flat_map(Round::work).map(|it| it.steers).max();
        read.unwrap_or(0) < self.steers.len()
    }

    /// The builders' questions that no steer has followed.
    pub fn open_questions(&self) -> impl Iterator<Item = Concern> {
        let open = self.questions.iter().filter(|(steers, _)| *steers == self.steers.len());
        open.map(|(_, question)| question.clone())
    }

    /// All that the user should know about the result, each thing once.
    pub fn concerns(&self) -> Vec<Concern> {
        let gates = self.lineage(self.result()).into_iter().filter_map(|it| it.gate.as_ref());
        let gates: Vec<_> = gates.collect();
        // Code finds its concerns again at each gate, but an agent may not repeat its notes.
        let found = gates.last().into_iter().flat_map(|gate| gate.concerns.clone());
        let notes = gates.iter().flat_map(|gate| &gate.notes).map(Concern::note);
        let waived = self.gate_checks().into_iter().filter(GateCheck::is_waived).map(|check| {
            let (script, reason) = (text::one_line(check.script, 300), check.claims[1]);
            let text = format!("the gate's check `{script}` was dropped, since two builders called it impossible: {reason}");
            Concern::new(Some(check.definition), ConcernKind::Note, text)
        });
        let mut concerns = Vec::new();
        let assumed =
            self.start.assumptions.iter().map(|it| Concern::new(None, ConcernKind::Assumption, it));
        for concern in found
            .chain(notes)
            .chain(waived)
            .chain(assumed)
            .chain(self.open_questions())
            .chain(self.general_concerns.clone())
        {
            if !concerns.contains(&concern) {
                concerns.push(concern);
            }
        }
        concerns
    }
}
