//! Opening a round: the architect splits the open definitions into tasks.

use donewhen_shared::agent::Role;
use donewhen_shared::record::{Event, Task};
use donewhen_shared::{Context, Result, text};
use schemars::JsonSchema;
use serde::Deserialize;

use super::reply::text_or_null;
use super::{build, prompts};
use crate::run::{Asked, Errand, Run};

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

pub fn plan(run: &Run, open: Vec<String>, architect: bool) -> Result<()> {
    let round = run.journal().state.rounds.len() as u32;
    if !architect {
        // Nothing was paid for, so this can wait for the builder's commit.
        return run.add(Event::Planned { round, tasks: tasks_from(Vec::new(), &open) });
    }
    let state = run.state();
    let manner = match build::jobs(run) {
        1 => "Tasks are built one after another, each on the work of the last.".to_owned(),
        jobs => format!(
            "Up to {jobs} tasks are built at once, blind to each other: split only what is \
             independent."
        ),
    };
    let prompt = format!(
        "{}{}# Plan this round\n\nOpen: {}. {manner}\n\n{}",
        prompts::brief(run),
        prompts::memory(run, &state),
        open.join(", "),
        prompts::gaps(run, &state, &open),
    );
    let empty = tempfile::tempdir().context("make a temporary folder")?;
    let mut errand =
        Errand::new(Role::Architect, round, empty.path(), run.repo.env.clone(), prompt);
    errand.definitions = open.clone();
    let fault = |plan: &Plan| match plan.tasks.len() {
        0 => Some("it has no task".to_owned()),
        tasks => (tasks > 2 * open.len()).then(|| "it has too many tasks".to_owned()),
    };
    let planned = match run.ask(&errand, fault)? {
        Asked::Valid(plan) => plan.tasks,
        Asked::Unusable(_) => Vec::new(),
        Asked::Halted => return Ok(()),
    };
    run.record(Event::Planned { round, tasks: tasks_from(planned, &open) })
}

/// Keeps what concerns open definitions, and gives those that were forgotten one task.
fn tasks_from(planned: Vec<PlannedTask>, open: &[String]) -> Vec<Task> {
    let usable = |task: PlannedTask| {
        let named =
            |id: &&String| task.definitions.iter().any(|it| it.trim().eq_ignore_ascii_case(id));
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
