//! One round of a run: where it started, what was built in it, and how that was judged.

use std::collections::BTreeMap;

use super::concern::Concern;
use super::event::*;
use crate::ids::{DefinitionId, TreeId};
use crate::role::Role;

#[derive(Debug, Clone, Default)]
pub struct Round {
    pub number: u32,
    pub kind: RoundKind,
    /// The round whose tree this one started from. The baseline is its own.
    pub parent: u32,
    pub origin: Origin,
    pub tree: TreeId,
    pub tasks: Vec<(Task, Progress)>,
    pub most_attempts: usize,
    /// Those that are built, where it may have several.
    pub attempts: BTreeMap<usize, Attempt>,
    /// The attempt that its tree, its work and its checks are those of.
    pub picked: Option<usize>,
    pub polishers: Vec<(Role, Work)>,
    pub checks: Option<Verdicts>,
    pub gate: Option<Gate>,
    /// What builders are told of its sealed checks that fail.
    pub explanations: BTreeMap<DefinitionId, String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum RoundKind {
    #[default]
    Baseline,
    Build,
    Polish,
    Repair,
    /// The work so far, after an amendment or a merge.
    Carried,
}

#[derive(Debug, Clone)]
pub enum Progress {
    Waiting,
    Conflicted { from: TreeId, work: Work },
    Built(Work),
}

#[derive(Debug, Clone)]
pub struct Attempt {
    pub work: Work,
    pub size: usize,
    /// While it is picked, the round holds them.
    pub(super) checks: Option<Verdicts>,
}

#[derive(Debug, Clone, Default)]
pub struct Gate {
    pub verdicts: Verdicts,
    /// Lines such as `edited tests/a.py`.
    pub test_files: Vec<String>,
    pub concerns: Vec<Concern>,
    pub ruled_by: Option<GateKind>,
    pub rulings: BTreeMap<DefinitionId, Ruling>,
    pub notes: Vec<String>,
    pub harm: Option<String>,
}

impl Round {
    /// The gate's verdicts if it has been there, or else its own.
    pub fn verdicts(&self) -> Option<&Verdicts> {
        self.gate.as_ref().map(|gate| &gate.verdicts).or(self.checks.as_ref())
    }

    pub(super) fn verdicts_mut(&mut self) -> impl Iterator<Item = (&DefinitionId, &mut Verdict)> {
        self.gate.as_mut().map(|it| &mut it.verdicts).or(self.checks.as_mut()).into_iter().flatten()
    }

    pub(super) fn forget(&mut self, ids: &[DefinitionId]) {
        let gate = self.gate.as_mut().map(|gate| {
            gate.rulings.retain(|id, _| !ids.contains(id));
            &mut gate.verdicts
        });
        gate.into_iter()
            .chain(&mut self.checks)
            .for_each(|it| it.retain(|id, _| !ids.contains(id)));
    }

    pub fn verdict(&self, id: &str) -> Option<&Verdict> {
        self.verdicts()?.get(id)
    }

    pub fn passes(&self, id: &str) -> bool {
        self.verdict(id).is_some_and(Verdict::passes)
    }

    pub fn ruled_by(&self) -> Option<GateKind> {
        self.gate.as_ref()?.ruled_by
    }

    /// What its builders or polishers left.
    pub fn work(&self) -> impl Iterator<Item = &Work> {
        let built = self.tasks.iter().filter_map(|(_, progress)| match progress {
            Progress::Built(work) => Some(work),
            _ => None,
        });
        built.chain(self.polishers.iter().map(|(_, work)| work))
    }

    pub fn checks_of(&self, attempt: usize) -> Option<&Verdicts> {
        if self.picked == Some(attempt) {
            self.checks.as_ref()
        } else {
            self.attempts.get(&attempt)?.checks.as_ref()
        }
    }

    /// `start` is the parent's tree.
    pub(super) fn pick(&mut self, attempt: Option<usize>, start: TreeId) {
        if let Some(last) = self.picked.and_then(|it| self.attempts.get_mut(&it)) {
            last.checks = self.checks.take();
        }
        let picked = attempt.and_then(|it| self.attempts.get_mut(&it));
        (self.tree, self.checks, self.tasks[0].1) = match picked {
            Some(it) => (it.work.tree.clone(), it.checks.take(), Progress::Built(it.work.clone())),
            None => (start, None, Progress::Waiting),
        };
        self.picked = attempt;
    }

    /// Whether it starts from the best tree and not from the last.
    pub fn goes_back(&self) -> bool {
        self.kind == RoundKind::Build && self.parent + 1 < self.number
    }

    /// Where it started and why, as `from round 2, the last tree`.
    pub fn describe_start(&self) -> String {
        let why = match self.origin {
            Origin::Last if self.parent == 0 => String::new(),
            Origin::Last | Origin::CutShort => format!(", {}", self.origin.reason()),
            _ => format!(", the best tree: {}", self.origin.reason()),
        };
        match self.parent {
            0 => format!("from the baseline{why}"),
            parent => format!("from round {parent}{why}"),
        }
    }

    /// Where a builders' round started, and which attempt it kept.
    pub fn describe(&self) -> Option<String> {
        let kept = self.picked.map(|index| match self.attempts.len() {
            1 => " It kept its first attempt.".into(),
            all => format!(" Of {all} attempts, it kept number {}.", index + 1),
        });
        let (number, start, kept) = (self.number, self.describe_start(), kept.unwrap_or_default());
        (self.kind == RoundKind::Build).then(|| format!("Round {number} started {start}.{kept}"))
    }

    /// `round 3`, `polish`.
    pub fn name(&self) -> String {
        match self.kind {
            RoundKind::Baseline => "baseline".into(),
            RoundKind::Build => format!("round {}", self.number),
            RoundKind::Polish => "polish".into(),
            RoundKind::Carried => format!("round {} (the work so far)", self.number),
            RoundKind::Repair => format!("round {} (repair)", self.number),
        }
    }
}

impl Verdict {
    /// Until now the gap held what code measured, which the builder should still get.
    pub(super) fn apply_judgement(&mut self, judgement: &Judgement) {
        let gap = format!("{}\n\n{}", judgement.gap, self.measured()).trim().to_owned();
        (self.status, self.source, self.score) = (judgement.status, Source::Judge, judgement.score);
        self.failed_judges = if judgement.answered { 0 } else { self.failed_judges + 1 };
        self.fingerprint = self.status.to_string();
        self.gap = if self.passes() { String::new() } else { gap };
    }
}

impl Gate {
    /// A ruling can only take a pass away. A definition with no ruling does not pass.
    pub(super) fn rule(
        &mut self,
        by: GateKind,
        rulings: BTreeMap<DefinitionId, Ruling>,
        review: Review,
    ) {
        let gap = "The gate gave no usable verdict on this.".to_owned();
        let silence = Ruling { status: Status::Unverified, gap, ..Ruling::default() };
        for (id, verdict) in self.verdicts.iter_mut().filter(|(_, it)| it.passes()) {
            let ruling = rulings.get(id).unwrap_or(&silence);
            if by == GateKind::Agent && ruling.status != Status::Pass {
                (verdict.status, verdict.source) = (ruling.status, Source::Gate);
                (verdict.gap, verdict.score) = (ruling.gap.clone(), None);
                // A model's words differ each time, so they cannot tell one veto from the next.
                verdict.fingerprint = format!("gate {}", ruling.status);
            }
        }
        for (concern, ruling) in self.concerns.iter_mut().zip(review.on_concerns) {
            concern.ruling = ruling;
        }
        (self.notes, self.harm) = (review.notes, review.harm);
        (self.ruled_by, self.rulings) = (Some(by), rulings);
    }
}

impl Origin {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Last => "the last tree",
            Self::CutShort => "whose builder was cut short",
            Self::Fresh => "each attempt starts afresh",
            Self::NoProgress => "a repair moved nothing",
            Self::BelowBest => "two rounds stayed below the best",
        }
    }
}
