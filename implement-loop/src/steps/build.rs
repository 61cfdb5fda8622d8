//! Building: a fresh builder for each task, each lane in a checkout of its own.

use std::sync::{Mutex, PoisonError};

use donewhen_shared::agent::AgentTask;
use donewhen_shared::checkout::Checkout;
use donewhen_shared::git::{Merge, Repo};
use donewhen_shared::ids::TreeId;
use donewhen_shared::record::{Event, Origin, Progress, State, Work};
use donewhen_shared::role::Role;
use donewhen_shared::{OrLog, Result, files};

use super::edit::edit;
use super::work_checkout::{Lane, WorkCheckout};
use super::{parallel, pictures, prompts};
use crate::run::{Recorder, RunAgents, RunContext};

pub fn build(
    context: &RunContext,
    recorder: &Recorder,
    agents: &RunAgents,
    lanes: &mut [Lane],
    tasks: &[usize],
) -> Result<()> {
    let (state, merging) = (recorder.state(), Mutex::new(()));
    let (round, jobs) = (state.latest(), lanes.len());
    parallel::for_each(lanes.iter_mut().enumerate().collect(), |(number, lane)| {
        // A task always gets the same lane, where `resume` finds its half-finished work.
        for &index in tasks.iter().filter(|index| *index % jobs == number) {
            let progress = &round.tasks[index].1;
            let redo = matches!(progress, Progress::Conflicted { .. });
            let job =
                format!("round {} task {index}{}", round.number, if redo { " again" } else { "" });
            let tree = recorder.state().latest().tree.clone();
            let salvaged = salvage(&context.repo, &tree, progress)?;
            let (checkout, resumed) = lane.work.for_job(context, &salvaged, &job)?;
            let from = if redo { tree } else { checkout.tree().clone() };
            let Some(work) = call_builder(
                context,
                recorder,
                agents,
                index,
                checkout,
                &mut lane.checks,
                resumed,
            )?
            else {
                return Ok(());
            };
            let _alone = merging.lock().unwrap_or_else(PoisonError::into_inner);
            let tree = work.tree.clone();
            std::thread::scope(|scope| {
                // The checks will need this commit, and it can be made while the record is written.
                scope.spawn(|| context.checkouts.commit_of(&tree).or_log("commit the work"));
                merge(&context.repo, recorder, index, from, work)
            })?;
        }
        Ok(())
    })
}

/// Builds these attempts at the latest round's one task. None is told of another.
pub fn attempt(
    context: &RunContext,
    recorder: &Recorder,
    agents: &RunAgents,
    lanes: &mut [Lane],
    attempts: &[usize],
) -> Result<()> {
    let (round, jobs) = (recorder.state().latest().number, lanes.len());
    recorder.add(Event::Picked { round, attempt: None })?;
    let from = recorder.state().latest().tree.clone();
    parallel::for_each(lanes.iter_mut().enumerate().collect(), |(number, lane)| {
        for &attempt in attempts.iter().filter(|attempt| *attempt % jobs == number) {
            let job = format!("round {round} attempt {attempt}");
            let (checkout, resumed) = lane.work.for_job(context, &from, &job)?;
            if let Some(work) =
                call_builder(context, recorder, agents, 0, checkout, &mut lane.checks, resumed)?
            {
                let size = context.repo.patch(&from, &work.tree)?.len();
                recorder.record(Event::Attempted { round, attempt, work, size })?;
            }
        }
        Ok(())
    })
}

/// `tree` with the files of a first attempt that did not conflict: a patch in a prompt cannot
/// carry a picture, or a long file.
fn salvage(repo: &Repo, tree: &TreeId, progress: &Progress) -> Result<TreeId> {
    let Progress::Conflicted { from, work } = progress else { return Ok(tree.to_owned()) };
    let clashes = match repo.merge_trees(from, tree, &work.tree)? {
        Merge::Clean(merged) => return Ok(merged),
        Merge::Conflicts(_, paths) => paths,
    };
    let changes = repo.changes(from, &work.tree)?.into_iter();
    let undone: Vec<_> =
        changes.filter(|it| clashes.contains(&it.name())).map(|it| (it.path, it.before)).collect();
    Ok(match repo.merge_trees(from, tree, &repo.edit_tree(&work.tree, &undone)?)? {
        Merge::Clean(merged) => merged,
        Merge::Conflicts(..) => tree.to_owned(),
    })
}

fn merge(repo: &Repo, recorder: &Recorder, task: usize, from: TreeId, work: Work) -> Result<()> {
    let state = recorder.state();
    let round = state.latest().number;
    recorder.record(match repo.merge_trees(&from, &state.latest().tree, &work.tree)? {
        Merge::Clean(tree) => Event::Built { round, task, work: Work { tree, ..work } },
        Merge::Conflicts(..) => Event::Conflicted { round, task, from, work },
    })
}

fn call_builder(
    context: &RunContext,
    recorder: &Recorder,
    agents: &RunAgents,
    index: usize,
    checkout: &mut Checkout,
    for_checks: &mut WorkCheckout,
    resumed: bool,
) -> Result<Option<Work>> {
    let state = recorder.state();
    let (round, standings) = (state.latest(), state.standings());
    let definitions = round.tasks[index].0.definitions.clone();
    let shown = context.definitions(&definitions).filter(|it| !it.hidden);
    let verdicts = shown.filter_map(|it| Some((it, state.parent_of(round).verdict(&it.id)?)));
    let attachments = pictures::lay(recorder, checkout, verdicts)?;
    let dropped = lay_dropped_work(context, &state, checkout)?;
    let prompt = prompts::builder(context, recorder, index, &attachments, dropped, resumed)?;
    let task = AgentTask {
        round: round.number,
        failures: definitions.iter().map(|id| standings[id].failures).max().unwrap_or(0),
        definitions,
        attachments,
        ..AgentTask::new(Role::Builder, checkout.path(), checkout.env(), prompt)
    };
    let work = edit(context, recorder, agents, checkout, for_checks, task)?;
    Ok(work.map(|work| Work { steers: state.steers.len(), ..work }))
}

/// Where `auto` has gone back, leaves what it dropped as a patch, and returns the path in the checkout.
fn lay_dropped_work(
    context: &RunContext,
    state: &State,
    checkout: &Checkout,
) -> Result<Option<String>> {
    let (round, path) = (state.latest(), checkout.own_path().join("dropped.patch"));
    let (from, to) = (&state.parent_of(round).tree, &state.rounds[round.number as usize - 1].tree);
    if !matches!(round.origin, Origin::NoProgress | Origin::BelowBest) || from == to {
        return files::remove(&path).map(|()| None);
    }
    checkout.own_folder()?;
    files::write(&path, context.repo.patch(from, to)?)?;
    Ok(Some(path.strip_prefix(checkout.path()).unwrap_or(&path).display().to_string()))
}
