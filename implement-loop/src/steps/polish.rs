//! Polish: a simplifier, then a code reviewer, each on the run's whole diff.

use donewhen_shared::Result;
use donewhen_shared::agent::AgentTask;
use donewhen_shared::record::Event;
use donewhen_shared::role::Role;

use super::edit::edit;
use super::prompts;
use super::work_checkout::Lane;
use crate::run::{Recorder, RunAgents, RunContext};

pub fn polish(
    context: &RunContext,
    recorder: &Recorder,
    agents: &RunAgents,
    lane: &mut Lane,
    role: Role,
) -> Result<()> {
    let state = recorder.state();
    let tree = &state.latest().tree;
    let (checkout, _) = lane.work.for_job(context, tree, role.name())?;
    let range = format!("{}..HEAD", checkout.base_commit());
    let prompt = prompts::polisher(context, recorder, role, &range, tree)?;
    let task = AgentTask {
        round: state.polish().map_or(state.rounds.len() as u32, |round| round.number),
        definitions: state.ids().cloned().collect(),
        range: Some(range),
        ..AgentTask::new(role, checkout.path(), checkout.env(), prompt)
    };
    match edit(context, recorder, agents, checkout, &mut lane.checks, task)? {
        Some(work) => recorder.record(Event::Polished { role, work }),
        None => Ok(()),
    }
}
