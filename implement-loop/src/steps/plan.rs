//! Opening a round: the architect splits the open definitions into tasks.

use donewhen_shared::record::{Event, Task};
use donewhen_shared::role::Role;
use donewhen_shared::{Result, files, text};
use schemars::JsonSchema;
use serde::Deserialize;

use super::prompts;
use super::reply::text_or_null;
use crate::policy::NewRound;
use crate::run::{Recorder, RunAgents, RunContext};
use donewhen_shared::agent::{self, AgentTask, Asked};
use donewhen_shared::ids::DefinitionId;

#[derive(Deserialize, JsonSchema)]
struct Plan {
    tasks: Vec<PlannedTask>,
}

#[derive(Deserialize, JsonSchema)]
struct PlannedTask {
    definitions: Vec<String>,
    #[serde(default, deserialize_with = "text_or_null")]
    order: String,
}

/// With no architect, all that is open is one task.
pub fn plan(
    context: &RunContext,
    recorder: &Recorder,
    agents: &RunAgents,
    new: &NewRound,
) -> Result<()> {
    let NewRound { parent, origin, ref open, architect, attempts, ends_polish } = *new;
    let round = recorder.state().rounds.len() as u32;
    let event = |planned| {
        let mut tasks = tasks_from(planned, open);
        if attempts > 1 {
            let order = Vec::from_iter(tasks.iter().map(|it| it.order.as_str())).join("\n\n");
            tasks = vec![Task { definitions: open.clone(), order: order.trim().into() }];
        }
        Event::Planned { round, parent: Some(parent), origin, tasks, attempts, ends_polish }
    };
    // Nothing was paid for, so the event can wait for the builder's commit.
    if !architect {
        return recorder.add(event(Vec::new()));
    }
    let prompt = prompts::architect(context, recorder, parent, open)?;
    let empty = files::temporary_folder()?;
    let task = AgentTask {
        round,
        definitions: open.to_vec(),
        ..AgentTask::new(Role::Architect, empty.path(), context.repo.env.clone(), prompt)
    };
    let fault = |plan: &Plan| match plan.tasks.len() {
        0 => Some("it has no task".to_owned()),
        tasks => (tasks > 2 * open.len()).then(|| "it has too many tasks".to_owned()),
    };
    let planned = match agent::ask(agents, &task, fault)? {
        Asked::Valid(plan) => plan.tasks,
        Asked::Unusable { .. } => Vec::new(),
        Asked::Halted => return Ok(()),
    };
    recorder.record(event(planned))
}

/// Keeps what concerns open definitions, and gives those that were forgotten one task.
fn tasks_from(planned: Vec<PlannedTask>, open: &[DefinitionId]) -> Vec<Task> {
    let usable = |task: PlannedTask| {
        let named = |id: &&DefinitionId| {
            task.definitions.iter().any(|it| it.trim().eq_ignore_ascii_case(id))
        };
        let definitions: Vec<_> = open.iter().filter(named).cloned().collect();
        let order = text::clip(&text::printable(&task.order), 4000);
        (!definitions.is_empty()).then_some(Task { definitions, order })
    };
    let mut tasks: Vec<_> = planned.into_iter().filter_map(usable).collect();
    let forgotten = open.iter().filter(|id| !tasks.iter().any(|it| it.definitions.contains(id)));
    let definitions: Vec<_> = forgotten.cloned().collect();
    if !definitions.is_empty() {
        tasks.push(Task { definitions, order: String::new() });
    }
    tasks
}
