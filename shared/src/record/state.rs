//! A run's state: a fold over its events, with no I/O.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::call::CallRecord;
use super::concern::{Concern, ConcernKind};
use super::cost::Cost;
use super::event::*;
use super::revision::Revision;
use super::round::{Attempt, Gate, Progress, Round, RoundKind};
use crate::ids::{CommitId, DefinitionId, TreeId};
use crate::role::Role;

/// Each step takes a clone, which therefore shares all that is large.
#[derive(Debug, Clone, Default)]
pub struct State {
    pub start: Arc<Start>,
    pub started_at: Timestamp,
    pub elapsed_ms: u64,
    pub limits: Limits,
    /// By number. The first is the baseline.
    pub rounds: Vec<Arc<Round>>,
    /// The round that was last checked or gated.
    pub focus: usize,
    /// Whether a round before the latest has been to the gate since the latest was checked.
    pub looked_back: bool,
    /// The first round since the run was last extended.
    pub fresh_from: usize,
    /// A polish before this round is over and done with.
    polish_from: usize,
    pub revisions: Vec<Revision>,
    /// By capture.
    pub judgements: BTreeMap<String, Arc<Judgement>>,
    pub calls: Vec<Arc<CallRecord>>,
    /// Each with the round that was under way.
    pub notices: Vec<(u32, String)>,
    /// Each with the last round that had been checked.
    pub steers: Vec<(u32, String)>,
    /// Each with the number of steers before it.
    pub questions: Vec<(usize, Concern)>,
    pub general_concerns: Vec<Concern>,
    pub halt: Option<Halt>,
    pub pause: Option<(String, Option<String>)>,
    pub conclusion: Option<Conclusion>,
    pub landings: Vec<Landing>,
    pub proposal: Option<Proposal>,
    /// How the conclusion's landing went, once it has been tried.
    pub landing_result: Option<LandingResult>,
    /// Whether the branch that it lands on has the result, by that landing or from before it.
    pub is_on_its_branch: bool,
    /// The commit that kept it from landing, if one did.
    pub conflict: Option<CommitId>,
}

#[derive(Debug, Clone)]
pub struct Landing {
    pub commit: CommitId,
    pub previous: Option<CommitId>,
    pub round: u32,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum LandingResult {
    Landed,
    Skipped(String),
    Refused(String),
}

impl State {
    pub fn fold<'a>(entries: impl IntoIterator<Item = &'a LogEntry>) -> Self {
        let mut state = Self { rounds: vec![Arc::default()], ..Self::default() };
        entries.into_iter().for_each(|entry| state.apply(entry));
        state
    }

    /// An event that does not fit the state, such as a verdict on another tree, changes nothing.
    pub fn apply(&mut self, entry: &LogEntry) {
        self.elapsed_ms = self.elapsed_ms.max(entry.elapsed_ms);
        match entry.event.clone() {
            Event::Started(start) => {
                self.rounds = vec![Round { tree: start.base.clone(), ..Round::default() }.into()];
                (self.started_at, self.limits) = (entry.at, start.limits);
                self.start = start.into();
            }
            Event::Resumed { limits, extended } => self.resume(limits, extended),
            Event::Amended { start, changed, parent, tree } => {
                let revision =
                    Revision::amendment(&self.start, &start, &changed, self.played().count());
                // A verdict or a veto was about the old words.
                self.rounds.iter_mut().for_each(|round| Arc::make_mut(round).forget(&changed));
                self.judgements.clear();
                self.start = start.into();
                self.revise(revision, parent, tree);
            }
            Event::Merged { commit, base, tree, conflicts } => {
                let (revision, start) =
                    (Revision::merge(&commit, conflicts), Arc::make_mut(&mut self.start));
                (start.merged_commit, start.base) = (Some(commit), base);
                start.revision += 1;
                self.revise(revision, self.result().number, tree);
            }
            Event::Planned { parent, origin, tasks, attempts, ends_polish, .. } => {
                if ends_polish {
                    self.polish_from = self.rounds.len();
                }
                let polishing = self.polish().is_some();
                let kind = if polishing { RoundKind::Repair } else { RoundKind::Build };
                let round = self.open_round(kind, parent);
                round.tasks = tasks.into_iter().map(|task| (task, Progress::Waiting)).collect();
                (round.origin, round.most_attempts) = (origin, attempts);
            }
            Event::Attempted { round, attempt, work, size } => {
                if let Some(round) = self.round_mut(round as usize) {
                    round.attempts.entry(attempt).or_insert(Attempt { work, size, checks: None });
                }
            }
            Event::Picked { round, attempt } => {
                let start = self.round(round).map(|it| self.parent_of(it).tree.clone());
                let is_open = |it: &&mut Round| it.gate.is_none() && it.tasks.len() == 1;
                if let Some((round, start)) =
                    self.round_mut(round as usize).filter(is_open).zip(start)
                {
                    round.pick(attempt, start);
                }
            }
            Event::Built { round, task, work } => {
                let unchecked = |it: &&mut Round| it.verdicts().is_none() && task < it.tasks.len();
                if let Some(round) = self.round_mut(round as usize).filter(unchecked) {
                    round.tree = work.tree.clone();
                    round.tasks[task].1 = Progress::Built(work);
                }
            }
            Event::Conflicted { round, task, from, work } => {
                let round = self.round_mut(round as usize);
                if let Some((_, progress)) = round.and_then(|it| it.tasks.get_mut(task)) {
                    *progress = Progress::Conflicted { from, work };
                }
            }
            Event::Checked { round, tree, verdicts } => {
                let verdicts = self.reuse_judgements(verdicts);
                self.looked_back = false;
                if let Some(round) = self.focus_on(round, &tree) {
                    round.checks = Some(verdicts);
                }
            }
            Event::GateChecked { round, tree, verdicts, tests, mut concerns } => {
                let migrate = |text| Concern::new(None, ConcernKind::ChangedTest, text);
                concerns.extend(tests.concerns.into_iter().map(migrate));
                let verdicts = self.reuse_judgements(verdicts);
                if let Some(round) = self.focus_on(round, &tree) {
                    round.gate = Some(Gate {
                        verdicts,
                        test_files: tests.files,
                        concerns,
                        ..Gate::default()
                    });
                    round.explanations.clear();
                }
            }
            Event::Judged { id, capture, judgement } => self.judge(&id, capture, judgement),
            Event::GateRuled { round, tree, by, rulings, review } => {
                if let Some(gate) = self.focus_on(round, &tree).and_then(|it| it.gate.as_mut()) {
                    gate.rule(by, rulings, review);
                }
            }
            Event::Explained { round, id, gap } => {
                self.round_mut(round as usize).map(|round| round.explanations.insert(id, gap));
            }
            Event::Concerned(concern) => self.general_concerns.push(concern),
            Event::Polished { role, work } => self.add_polish(role, work),
            Event::Called(call) => self.calls.push(call.into()),
            Event::Steered { text } => self.steers.push((self.last_checked().number, text)),
            Event::Asked { definition, text } => {
                let question = Concern::new(definition.as_ref(), ConcernKind::Question, text);
                let asked = (self.steers.len(), question);
                if !self.questions.iter().any(|it| (it.0, &it.1.text) == (asked.0, &asked.1.text)) {
                    self.questions.push(asked);
                }
            }
            Event::Halted(halt) => self.halt = Some(halt),
            Event::Noticed { text } => self.notices.push((self.latest().number, text)),
            Event::Paused { message, hint } => self.pause = Some((message, hint)),
            Event::Concluded(conclusion) => {
                let known = (conclusion.round as usize) < self.rounds.len();
                self.conclusion = known.then_some(conclusion);
            }
            Event::Proposed(proposal) => self.proposal = Some(proposal),
            Event::Landed { commit, previous } => {
                self.landings.push(Landing { commit, previous, round: self.result().number });
                (self.conflict, self.is_on_its_branch) = (None, true);
                self.landing_result = Some(LandingResult::Landed);
            }
            Event::NotLanded { reason, refused: true, conflict, .. } => {
                (self.landing_result, self.conflict) =
                    (Some(LandingResult::Refused(reason)), conflict);
            }
            Event::NotLanded { reason, needless, .. } => {
                (self.conflict, self.is_on_its_branch) = (None, needless);
                self.landing_result = Some(LandingResult::Skipped(reason));
            }
            Event::Waited { .. } | Event::Interrupted { .. } | Event::Unknown => {}
        }
    }

    pub fn each_round(&self) -> impl DoubleEndedIterator<Item = &Round> + Clone {
        self.rounds.iter().map(Arc::as_ref)
    }

    pub fn round(&self, number: u32) -> Option<&Round> {
        self.rounds.get(number as usize).map(Arc::as_ref)
    }

    pub fn parent_of(&self, round: &Round) -> &Round {
        &self.rounds[round.parent as usize]
    }

    pub fn baseline(&self) -> &Round {
        &self.rounds[0]
    }

    pub fn latest(&self) -> &Round {
        &self.rounds[self.rounds.len() - 1]
    }

    /// The round whose checks are to run next.
    pub fn unchecked(&self) -> &Round {
        if self.baseline().checks.is_none() { self.baseline() } else { self.latest() }
    }

    /// The latest round that has verdicts.
    pub fn last_checked(&self) -> &Round {
        self.each_round().rfind(|it| it.verdicts().is_some()).unwrap_or(self.baseline())
    }

    /// The round that the run concluded on, or else the last one checked.
    pub fn result(&self) -> &Round {
        self.conclusion.map_or(self.last_checked(), |it| &self.rounds[it.round as usize])
    }

    /// The branch that has the run's commits, or is to have them.
    pub fn landing_branch(&self) -> &str {
        self.proposal.as_ref().map_or(&self.start.start_branch, |proposal| &proposal.branch)
    }

    pub fn polish(&self) -> Option<&Round> {
        self.each_round().skip(self.polish_from).find(|round| round.kind == RoundKind::Polish)
    }

    /// The rounds that count toward `--rounds`.
    pub fn played(&self) -> impl Iterator<Item = &Round> + Clone {
        self.each_round().filter(|it| it.kind == RoundKind::Build && it.checks.is_some())
    }

    /// The rounds since the last revision.
    pub fn current_rounds(&self) -> impl DoubleEndedIterator<Item = &Round> + Clone {
        let first = self.revisions.last().map_or(1, |it| it.round as usize);
        self.rounds[first..].iter().map(Arc::as_ref)
    }

    /// Those of them that hold builders' work, and have been checked.
    pub fn candidates(&self) -> impl Iterator<Item = &Round> + Clone {
        let is_built = |it: &Round| matches!(it.kind, RoundKind::Build | RoundKind::Carried);
        self.current_rounds().filter(move |it| is_built(it) && it.checks.is_some())
    }

    pub fn last_merge(&self) -> Option<&Revision> {
        self.revisions.iter().rfind(|it| it.conflicts.is_some())
    }

    /// The round that landed last, unless a merge has since made it part of the base.
    pub fn landed_round(&self) -> Option<&Round> {
        let is_merged = |round| self.last_merge().is_some_and(|merge| round < merge.round);
        self.round(self.landings.last().filter(|it| !is_merged(it.round))?.round)
    }

    pub fn ids(&self) -> impl Iterator<Item = &DefinitionId> + Clone {
        self.start.definitions.iter().map(|definition| &definition.id)
    }

    pub fn passing(&self, round: &Round) -> usize {
        self.ids().filter(|id| round.passes(id)).count()
    }

    pub fn all_pass(&self, round: &Round) -> bool {
        self.ids().all(|id| round.passes(id))
    }

    pub fn is_guard(&self, id: &str) -> bool {
        self.baseline().passes(id)
    }

    pub fn cost(&self) -> Cost {
        Cost::of(self.calls.iter().map(Arc::as_ref))
    }

    /// The sum of the costs that agents reported; `None` if none did.
    pub fn cost_usd(&self) -> Option<f64> {
        self.cost().usd.map(|sum| (sum * 1e6).round() / 1e6)
    }

    fn resume(&mut self, limits: Limits, extended: bool) {
        (self.limits, self.pause, self.conflict) = (limits, None, None);
        self.landing_result
            .take_if(|landing_result| matches!(landing_result, LandingResult::Refused(_)));
        if extended {
            (self.conclusion, self.landing_result, self.halt) = (None, None, None);
            self.is_on_its_branch = false;
            self.fresh_from = self.last_checked().number as usize + 1;
            // Judges that failed get their tries again, before any builder is called.
            for (_, verdict) in Arc::make_mut(&mut self.rounds[self.focus]).verdicts_mut() {
                verdict.failed_judges = verdict.failed_judges.min(1);
            }
        }
    }

    fn round_mut(&mut self, number: usize) -> Option<&mut Round> {
        self.rounds.get_mut(number).map(Arc::make_mut)
    }

    fn revise(&mut self, revision: Revision, parent: u32, tree: TreeId) {
        self.revisions.push(Revision { round: self.rounds.len() as u32, ..revision });
        if self.rounds.len() > 1 {
            self.open_round(RoundKind::Carried, Some(parent)).tree = tree;
        }
        self.rounds[0] = Round { tree: self.start.base.clone(), ..Round::default() }.into();
        (self.focus, self.polish_from) = (0, self.rounds.len());
    }

    fn open_round(&mut self, kind: RoundKind, parent: Option<u32>) -> &mut Round {
        let from = parent.and_then(|number| self.round(number)).unwrap_or(self.latest());
        let (number, parent, tree) = (self.rounds.len() as u32, from.number, from.tree.clone());
        self.rounds.push(Round { number, kind, parent, tree, ..Round::default() }.into());
        Arc::make_mut(&mut self.rounds[number as usize])
    }

    fn add_polish(&mut self, role: Role, work: Work) {
        if self.polish().is_none() {
            self.open_round(RoundKind::Polish, None);
        }
        if let Some(round) =
            self.round_mut(self.rounds.len() - 1).filter(|it| it.verdicts().is_none())
        {
            round.tree = work.tree.clone();
            round.polishers.push((role, work));
        }
    }

    fn focus_on(&mut self, number: u32, tree: &TreeId) -> Option<&mut Round> {
        let look_back = number < self.last_checked().number;
        self.round(number).filter(|round| round.tree == *tree)?;
        self.focus = number as usize;
        self.looked_back |= look_back;
        self.round_mut(self.focus)
    }

    /// A capture identical to an earlier one keeps its verdict.
    fn reuse_judgements(&self, mut verdicts: Verdicts) -> Verdicts {
        for verdict in verdicts.values_mut().filter(|it| it.status == Status::Pending) {
            if let Some(judgement) = verdict.capture.as_ref().and_then(|it| self.judgements.get(it))
            {
                verdict.apply_judgement(judgement);
                verdict.reused = true;
            }
        }
        verdicts
    }

    fn judge(&mut self, id: &str, capture: String, judgement: Judgement) {
        let round = Arc::make_mut(&mut self.rounds[self.focus]);
        let waits = |it: &Verdict| it.needs_judge() && it.capture.as_ref() == Some(&capture);
        if let Some((_, verdict)) =
            round.verdicts_mut().find(|it| it.0.as_str() == id && waits(it.1))
        {
            verdict.apply_judgement(&judgement);
        }
        if judgement.answered {
            self.judgements.insert(capture, judgement.into());
        }
    }
}
