//! What code can tell about a run from its events alone, with no I/O and no agent.

pub mod commands;
mod gap_migration;
mod repeated_errors;
mod rounds;
mod signs;
mod spending;
#[cfg(test)]
mod test_log;
#[cfg(test)]
mod tests;

use donewhen_shared::brief::Kind;
use donewhen_shared::ids::{DefinitionId, Stamp};
use donewhen_shared::record::{
    Cost, DefinitionState, LogEntry, Origin, Outcome, Round, State, Status,
};
use donewhen_shared::role::Role;
use donewhen_shared::text;
use serde::Serialize;

pub use commands::CommandFacts;
pub use rounds::name_rounds;
pub use signs::{WarningKind, WarningSign};
pub use spending::{Spending, format_seconds};

#[derive(Debug, Serialize)]
pub struct Facts {
    pub stamp: Stamp,
    pub title: String,
    /// A run that died and one that is still going look the same: both are `interrupted`.
    pub outcome: Outcome,
    pub rounds: usize,
    /// Where each round started and why, unless each simply went on from the one before.
    pub starts: Vec<String>,
    pub seconds: f64,
    pub agent_calls: usize,
    pub cost_usd: Option<f64>,
    #[serde(skip)]
    cost: Cost,
    pub checking_seconds: f64,
    pub waiting_seconds: f64,
    pub definitions: Vec<DefinitionFacts>,
    pub roles: Vec<RoleFacts>,
    pub signs: Vec<WarningSign>,
    /// Those that agents repeated, or that failed.
    pub commands: Vec<CommandFacts>,
    /// Why the run is paused.
    pub pause: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct DefinitionFacts {
    pub id: DefinitionId,
    pub title: String,
    pub kind: Kind,
    pub state: DefinitionState,
    pub gap: Option<String>,
    pub guard: bool,
    /// One for each round from the baseline on. `None` means that it was not checked.
    pub verdicts: Vec<Option<Status>>,
    #[serde(flatten)]
    pub spent: Spending,
    pub checking_seconds: f64,
}

#[derive(Debug, Serialize)]
pub struct RoleFacts {
    pub role: Role,
    #[serde(flatten)]
    pub spent: Spending,
}

impl Facts {
    pub fn of(entries: &[LogEntry], state: &State) -> Self {
        let summary = state.summary(false);
        let checked = &state.rounds[..=state.last_checked().number as usize];
        let mut definitions = Vec::new();
        for (info, result) in state.start.definitions.iter().zip(summary.definitions) {
            let verdicts = checked.iter().flat_map(|round| rounds::all_verdicts(round, &info.id));
            definitions.push(DefinitionFacts {
                id: result.id,
                title: result.title,
                kind: info.kind,
                state: result.state,
                gap: result.gap,
                guard: state.is_guard(&info.id),
                verdicts: checked.iter().map(|round| rounds::status(round, &info.id)).collect(),
                spent: Spending::of(state, std::slice::from_ref(&info.id), |_| true),
                checking_seconds: spending::sum(verdicts.map(|it| it.took_ms as f64 / 1000.0)),
            });
        }
        let by_role =
            |role| RoleFacts { role, spent: Spending::of(state, &[], |it| it.role == role) };
        let waits = spending::waits(entries);
        let has_searched =
            state.played().any(|it| it.origin != Origin::Last || it.picked.is_some());
        Self {
            stamp: summary.stamp,
            title: summary.title,
            outcome: summary.outcome,
            rounds: summary.rounds,
            starts: state.played().filter(|_| has_searched).filter_map(Round::describe).collect(),
            seconds: state.elapsed_ms as f64 / 1000.0,
            agent_calls: summary.agent_calls,
            cost_usd: summary.cost_usd,
            cost: state.cost(),
            checking_seconds: spending::sum(definitions.iter().map(|it| it.checking_seconds)),
            waiting_seconds: spending::sum(waits.iter().map(|it| it.seconds)),
            definitions,
            roles: Role::all().map(by_role).filter(|it| it.spent.calls > 0).collect(),
            signs: signs::find(entries, state, &waits),
            commands: commands::ranked(commands::of(state), |it| it.times > 1 || it.failed > 0),
            pause: state.pause.as_ref().map(|(message, _)| message.clone()),
        }
    }

    pub fn passing(&self) -> impl Iterator<Item = &DefinitionFacts> {
        self.definitions.iter().filter(|it| it.passes())
    }

    /// The share of the run's money or of its time that `spent` is, whichever is larger, from 0 to 1.
    pub fn share(&self, spent: &Spending) -> f64 {
        let money = spent.cost_usd.zip(self.cost_usd.filter(|it| *it > 0.0));
        // Only whole minutes count, because smaller differences depend on the machine's load.
        let time = (spent.seconds / 60.0).floor() / (self.seconds / 60.0).max(1.0);
        let share = money.map_or(0.0, |(part, total)| part / total).max(time);
        (share.min(1.0) * 100.0).round() / 100.0
    }

    /// The outcome and the totals, for both the user and the agent.
    pub fn headline(&self) -> String {
        let outcome = match self.outcome {
            Outcome::Interrupted => "unfinished (interrupted, or still running)".into(),
            outcome => outcome.to_string(),
        };
        format!(
            "Outcome: {outcome}. {} of {} met after {}, in {} and {}{}.",
            self.passing().count(),
            text::count(self.definitions.len(), "definition"),
            text::count(self.rounds, "round"),
            format_seconds(self.seconds),
            text::count(self.agent_calls, "agent call"),
            self.cost_usd.map(|_| format!(", for {}", self.cost)).unwrap_or_default(),
        )
    }
}

impl DefinitionFacts {
    pub fn passes(&self) -> bool {
        self.state == DefinitionState::Pass
    }

    /// The verdicts in words, such as `fail in rounds 0-2, pass in round 3`.
    pub fn history(&self) -> String {
        let verdicts: Vec<_> = (0..).zip(&self.verdicts).collect();
        let streaks = verdicts.chunk_by(|a, b| a.1 == b.1).filter_map(|streak| {
            let rounds: Vec<_> = streak.iter().map(|(round, _)| *round).collect();
            Some(format!("{} in {}", (*streak[0].1)?, name_rounds(&rounds)))
        });
        let mut streaks: Vec<_> = streaks.collect();
        if streaks.len() > 6 {
            streaks.splice(2..streaks.len() - 3, ["…".into()]);
        }
        if streaks.is_empty() { "never checked".into() } else { streaks.join(", ") }
    }
}
