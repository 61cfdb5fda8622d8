//! A run's result as `--json` prints it. Other programs rely on these names.

use serde::Serialize;

use super::concern::Concern;
use super::cost::Cost;
use super::event::{GateKind, Outcome, Polish, Source, Status, branch};
use super::standing::SetAside;
use super::state::State;
use crate::ids::{CommitId, DefinitionId, Stamp};

#[derive(Debug, Clone, Serialize)]
pub struct Summary {
    pub stamp: Stamp,
    pub branch: String,
    pub title: String,
    pub outcome: Outcome,
    pub rounds: usize,
    pub commit: Option<CommitId>,
    pub gate: GateKind,
    pub polish: Polish,
    pub agent_calls: usize,
    pub cost_usd: Option<f64>,
    #[serde(skip)]
    pub cost: Cost,
    pub definitions: Vec<DefinitionSummary>,
    pub concerns: Vec<Concern>,
    pub start_branch: String,
    pub seconds: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct DefinitionSummary {
    pub id: DefinitionId,
    pub state: DefinitionState,
    pub gap: Option<String>,
    pub title: String,
    /// Who decided, if it is not met.
    #[serde(skip)]
    pub source: Option<Source>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum DefinitionState {
    Pass,
    Fail,
    Stuck,
    Impossible,
    Unverified,
}

impl State {
    /// `running` is whether a process is driving the run, which the events cannot tell.
    pub fn outcome(&self, running: bool) -> Outcome {
        match self.conclusion.filter(|_| self.landing_result.is_some()) {
            Some(conclusion) => conclusion.outcome,
            None if self.pause.is_some() => Outcome::Paused,
            None if running => Outcome::Running,
            None => Outcome::Interrupted,
        }
    }

    pub fn summary(&self, running: bool) -> Summary {
        let (result, standings) = (self.result(), self.standings());
        let definitions = self.start.definitions.iter().map(|definition| {
            let (verdict, standing) = (result.verdict(&definition.id), &standings[&definition.id]);
            let state = match (verdict.map(|it| it.status), standing.aside) {
                (Some(Status::Pass), _) => DefinitionState::Pass,
                (_, Some(SetAside::Stuck)) => DefinitionState::Stuck,
                (_, Some(SetAside::Impossible)) => DefinitionState::Impossible,
                (_, Some(SetAside::Unverified)) | (Some(Status::Unverified), _) => {
                    DefinitionState::Unverified
                }
                _ => DefinitionState::Fail,
            };
            let unmet = verdict.filter(|it| !it.passes());
            let reason = standing.reason.clone().filter(|_| state == DefinitionState::Impossible);
            DefinitionSummary {
                id: definition.id.clone(),
                gap: reason.or(unmet.map(|it| it.gap.clone())),
                state,
                title: definition.title.clone(),
                source: unmet.map(|it| it.source),
            }
        });
        let ungated = if self.conclusion.is_some() { GateKind::Checks } else { self.limits.gate };
        Summary {
            stamp: self.start.stamp.clone(),
            branch: branch(&self.start.stamp),
            title: self.start.title.clone(),
            outcome: self.outcome(running),
            rounds: self.played().count(),
            commit: self.landings.last().map(|landing| landing.commit.clone()),
            gate: result.ruled_by().unwrap_or(ungated),
            polish: self.conclusion.map_or(Polish::Skipped, |it| it.polish),
            agent_calls: self.calls.len(),
            cost_usd: self.cost_usd(),
            cost: self.cost(),
            definitions: definitions.collect(),
            concerns: self.concerns(),
            start_branch: self.start.start_branch.clone(),
            seconds: self.elapsed_ms / 1000,
            pull_request: self.proposal.as_ref().and_then(|proposal| proposal.url.clone()),
        }
    }
}
