//! What code can say about a run, from its events alone. No I/O, and no model.

use donewhen_shared::ids::{DefinitionId, Stamp};
mod errors;
mod signs;
mod spending;
#[cfg(test)]
pub mod story;

use donewhen_shared::brief::Kind;
use donewhen_shared::record::LogEntry;
use donewhen_shared::record::{Outcome, Round, State, Status, Verdict};
use donewhen_shared::role::Role;
use serde::Serialize;

pub use errors::last_words;
pub use signs::{Sign, SignKind};
pub use spending::{Ledger, Spent};

#[derive(Debug, Clone, Serialize)]
pub struct Facts {
    pub stamp: Stamp,
    pub title: String,
    /// The branch cannot tell a run that died from one under way: both are `interrupted`.
    pub outcome: Outcome,
    pub rounds: usize,
    pub seconds: f64,
    pub agent_calls: usize,
    pub cost_usd: Option<f64>,
    pub checking_seconds: f64,
    pub waiting_seconds: f64,
    pub definitions: Vec<DefinitionFacts>,
    pub roles: Vec<RoleFacts>,
    pub signs: Vec<Sign>,
    /// Why the run is paused.
    pub pause: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct DefinitionFacts {
    pub id: DefinitionId,
    pub title: String,
    pub kind: Kind,
    pub state: donewhen_shared::record::DefinitionState,
    pub gap: Option<String>,
    pub guard: bool,
    /// By round, from the baseline; null where it was not checked.
    pub verdicts: Vec<Option<Status>>,
    #[serde(flatten)]
    pub spent: Spent,
    pub checking_seconds: f64,
}

#[derive(Debug, Clone, Serialize)]
pub struct RoleFacts {
    pub role: Role,
    #[serde(flatten)]
    pub spent: Spent,
}

impl Facts {
    pub fn of(entries: &[LogEntry], state: &State) -> Self {
        let (summary, ledger) = (state.summary(false), Ledger(state));
        let checked = &state.rounds[..=state.last_checked().number as usize];
        let mut definitions = Vec::new();
        for (info, result) in state.start.definitions.iter().zip(summary.definitions) {
            let id = info.id.as_str();
            let checks = checked.iter().flat_map(|round| every_verdict(round, id));
            definitions.push(DefinitionFacts {
                id: result.id,
                title: result.title,
                kind: info.kind,
                state: result.state,
                gap: result.gap,
                guard: state.is_guard(id),
                verdicts: checked.iter().map(|round| status(round, id)).collect(),
                spent: ledger.on(|_| true, &[id]),
                checking_seconds: spending::sum(checks.map(|it| it.took_ms as f64 / 1000.0)),
            });
        }
        let by_role = |role| RoleFacts { role, spent: ledger.on_calls(|call| call.role == role) };
        let waits = spending::waits(entries);
        Self {
            stamp: summary.stamp,
            title: summary.title,
            outcome: summary.outcome,
            rounds: summary.rounds,
            seconds: state.elapsed_ms as f64 / 1000.0,
            agent_calls: summary.agent_calls,
            cost_usd: summary.cost_usd,
            checking_seconds: spending::sum(definitions.iter().map(|it| it.checking_seconds)),
            waiting_seconds: spending::sum(waits.iter().map(|it| it.seconds)),
            definitions,
            roles: Role::all().map(by_role).filter(|it| it.spent.calls > 0).collect(),
            signs: signs::read(entries, state, &waits),
            pause: state.pause.as_ref().map(|(message, _)| message.clone()),
        }
    }

    pub fn passing(&self) -> impl Iterator<Item = &DefinitionFacts> {
        self.definitions
            .iter()
            .filter(|it| it.state == donewhen_shared::record::DefinitionState::Pass)
    }

    /// The larger of its shares of the run's money and of its time, from 0 to 1.
    pub fn share(&self, spent: &Spent) -> f64 {
        let money = spent.cost_usd.zip(self.cost_usd.filter(|it| *it > 0.0));
        // In whole minutes, since less than one is the machine's mood.
        let time = (spent.seconds / 60.0).floor() / (self.seconds / 60.0).max(1.0);
        let share = money.map_or(0.0, |(part, all)| part / all).max(time);
        (share.min(1.0) * 100.0).round() / 100.0
    }
}

pub fn status(round: &Round, id: &str) -> Option<Status> {
    round.verdict(id).map(|it| it.status).filter(|it| *it != Status::Pending)
}

/// The round's own verdict, then the gate's.
fn every_verdict<'a>(round: &'a Round, id: &'a str) -> impl Iterator<Item = &'a Verdict> {
    let surveys = round.checks.iter().chain(round.gate.as_ref().map(|gate| &gate.verdicts));
    surveys.filter_map(move |verdicts| verdicts.get(id))
}

/// `round 2`, `rounds 1-3, 7`, from numbers in order.
pub fn name_rounds(rounds: &[u32]) -> String {
    let span = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let spans: Vec<_> = rounds.chunk_by(|a, b| a + 1 == *b).map(span).collect();
    let noun = if rounds.len() == 1 { "round" } else { "rounds" };
    format!("{noun} {}", donewhen_shared::text::list(&spans, 8))
}
