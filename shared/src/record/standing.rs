//! Where a definition stands after the rounds so far, and whether it is set aside.

use std::collections::BTreeMap;

use super::event::{DefinitionInfo, MOST_FAILED_JUDGES, Status, Verdict};
use super::round::{Progress, Round};
use super::state::State;
use crate::ids::DefinitionId;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Standing {
    pub aside: Option<SetAside>,
    /// Rounds in a row that ended on the present gap.
    pub same_gap: u32,
    /// Rounds in which it had a builder and did not pass.
    pub failures: u32,
    /// Why the last builder called it impossible.
    pub reason: Option<String>,
    /// Rounds in a row that count towards `stuck`, whatever their gap.
    pub unmet: u32,
    claims: u32,
    unverified: u32,
    best_score: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum SetAside {
    Stuck,
    Impossible,
    Unverified,
}

impl State {
    /// The standing of each definition.
    pub fn standings(&self) -> BTreeMap<&DefinitionId, Standing> {
        let first_pass = |id: &DefinitionId| {
            self.each_round().find(|round| round.passes(id)).map(|it| it.number)
        };
        let breakthroughs: Vec<u32> = self.ids().filter_map(first_pass).collect();
        let definitions = self.start.definitions.iter();
        definitions.map(|it| (&it.id, self.standing(it, &breakthroughs))).collect()
    }

    fn standing(&self, definition: &DefinitionInfo, breakthroughs: &[u32]) -> Standing {
        let id = &definition.id;
        let (mut standing, mut previous) = (Standing::default(), self.baseline().verdict(id));
        for round in self.candidates() {
            let Some(verdict) = round.verdict(id).filter(|it| it.status != Status::Pending) else {
                continue;
            };
            let counts = !breakthroughs.contains(&round.number);
            standing.advance(definition, round, verdict, previous, counts);
            previous = Some(verdict);
            // `auto` gives a stuck definition a new approach instead.
            standing.aside.take_if(|aside| *aside == SetAside::Stuck && self.start.goal.is_some());
            if round.number as usize + 1 == self.fresh_from {
                standing.start_over();
            }
        }
        standing
    }
}

impl Standing {
    fn start_over(&mut self) {
        *self = Self { failures: self.failures, ..Self::default() };
    }

    fn advance(
        &mut self,
        definition: &DefinitionInfo,
        round: &Round,
        verdict: &Verdict,
        previous: Option<&Verdict>,
        counts: bool,
    ) {
        if verdict.passes() {
            return self.start_over();
        }
        let changed = match verdict.score {
            Some(score) => self.best_score.is_none_or(|best| score > best),
            None if verdict.repeats.is_some_and(|rounds| rounds > 0) => false,
            None => previous.is_none_or(|it| it.fingerprint != verdict.fingerprint),
        };
        match self.aside {
            Some(_) if changed => self.start_over(),
            Some(_) => return,
            None if changed => self.same_gap = 0,
            None => {}
        }
        self.best_score = verdict.score.filter(|_| changed).or(self.best_score);
        self.unmet += u32::from(counts);
        self.same_gap += u32::from(counts);
        // Rounds that seemed to differ may have been measured since, and found to be the same.
        self.same_gap = self.same_gap.max(verdict.repeats.map_or(0, |it| self.unmet.min(it + 1)));
        self.unverified += u32::from(verdict.status == Status::Unverified);
        let mut built = false;
        for (task, progress) in &round.tasks {
            if let Progress::Built(work) = progress
                && task.definitions.contains(&definition.id)
            {
                built = true;
                self.reason = work.impossible.get(&definition.id).cloned();
                self.claims = if self.reason.is_some() { self.claims + 1 } else { 0 };
            }
        }
        self.failures += u32::from(built);
        self.aside = if self.claims >= 2 {
            Some(SetAside::Impossible)
        } else if self.unverified >= 2 || verdict.failed_judges >= MOST_FAILED_JUDGES {
            Some(SetAside::Unverified)
        } else {
            (self.same_gap >= definition.patience).then_some(SetAside::Stuck)
        };
    }
}
