//! The process that a queue starts for one turn of an entry. It starts the entry's run, or goes on with it.

use std::time::Instant;

use donewhen_deliverable::{Plan, Unattended};
use donewhen_shared::git::Repo;
use donewhen_shared::ids::Stamp;
use donewhen_shared::process::Interrupt;
use donewhen_shared::record::{CallRecord, Cost};
use donewhen_shared::settings::{Name, Settings};
use donewhen_shared::{Error, ErrorKind, Result, record, text};

use crate::cli::{DriveArgs, ResumeArgs, RunArg};
use crate::commands::context::CommandContext;
use crate::commands::locked_run::LockedRun;
use crate::commands::{drafted, drive, resume, start};
use crate::driver::NewRun;
use crate::policy::queue::{Goal, QueueEvent, QueueState, Slot};
use crate::policy::resuming::{self, Purpose};
use crate::store::{QueueFiles, saved_brief};

pub fn take_turn(context: &CommandContext, id: &str, entry: usize) -> Result<u8> {
    let repo = context.repo()?;
    let queue = QueueFiles::named(&repo, id)?;
    let (state, mut calls) = (queue.state(), Vec::new());
    let slot = state.slots.get(entry).ok_or_else(|| Error::usage("the queue has no such entry"))?;
    let result =
        context.settings(None).and_then(|it| it.thaw(&queue.settings()?)).and_then(|settings| {
            match slot.stamp.as_ref().filter(|it| !matches!(record::local_tip(&repo, it), Ok(None)))
            {
                Some(stamp) => go_on(context, settings, slot, stamp),
                None => begin(
                    context,
                    &repo,
                    with_limits(settings, slot, 0.0)?,
                    (&queue, &state, entry),
                    &mut calls,
                ),
            }
        });
    if let Err(error) = &result {
        let (why, cost) = (text::clip(&error.and_hint("\nhint: "), 2000), Cost::of(&calls));
        queue.record(&QueueEvent::Failed { entry, why, cost }).and(cost.add_to_drafting(&repo))?;
    }
    result
}

/// `calls` holds those of drafting, until a run's record takes them.
fn begin(
    context: &CommandContext,
    repo: &Repo,
    mut settings: Settings,
    (queue, state, number): (&QueueFiles, &QueueState, usize),
    calls: &mut Vec<CallRecord>,
) -> Result<u8> {
    let (entry, branch) = (&queue.plan.entries[number], queue.plan.branch.clone());
    if state.slots[number].turn.budget_usd.is_some() && settings.run.budget.is_none() {
        return Err(Error::failed("drafting its brief used up its share of the budget")
            .with_kind(ErrorKind::OutOfBudget)
            .hint("go on with `implement-loop queue --resume --budget 10`"));
    }
    if queue.plan.limits_rounds {
        settings = settings.clone().with(Name::Rounds, &settings.run.rounds.to_string())?;
    }
    let (agents, interrupt) = (context.agents(&settings)?, Interrupt::listen()?);
    let kept = entry.keeps.iter().filter_map(|it| state.slots[*it].stamp.clone());
    let keeps = kept.chain(entry.kept_runs.clone()).collect();
    let named =
        |stamp: &Stamp| queue.record(&QueueEvent::Named { entry: number, stamp: stamp.clone() });
    let Some(Goal { wishes, closes }) = &entry.goal else {
        let ((bundle, origin), repo) = (saved_brief::load(&queue.brief(number))?, repo.clone());
        let new_run =
            NewRun { repo, branch, settings, agents, bundle, origin, keeps, goal: None, interrupt };
        return start::launch(DriveArgs::default(), new_run, &named);
    };
    let (revision, started) = (&format!("refs/heads/{branch}"), Instant::now());
    let drafter =
        Unattended { repo, revision, settings: &settings, agents: &agents, folder: &repo.root };
    let drafted = drafted::draft_in_time(&drafter, wishes, &interrupt.cancel);
    *calls = drafted.calls;
    let Plan::Brief(mut bundle) = drafted.made? else {
        return Err(Error::failed("the goal was split again"));
    };
    // An issue's text must not get another issue closed.
    bundle.brief.links.closes = Vec::from_iter(closes.clone());
    let (repo, origin, goal, for_run) =
        (repo.clone(), drafted::origin(repo), Some(wishes.goal()), Ok(agents.clone()));
    let new_run =
        NewRun { repo, branch, settings, agents, bundle: *bundle, origin, keeps, goal, interrupt };
    let (run, lock) = drafted::open(new_run, calls, started.elapsed(), &named)?;
    drive::drive(DriveArgs::default(), run, &for_run, lock)
}

fn go_on(context: &CommandContext, settings: Settings, slot: &Slot, stamp: &Stamp) -> Result<u8> {
    let args =
        ResumeArgs { run: RunArg { stamp: Some(stamp.to_string()) }, ..ResumeArgs::default() };
    let mut locked = LockedRun::take(context, &args.run)?;
    let (purpose, spent) =
        (resuming::in_a_queue(&locked.record.state, slot.turn.goes_on), locked.record.state.cost());
    locked.settings =
        if purpose.is_some() { with_limits(settings, slot, spent.known())? } else { settings };
    resume::go_on(context, locked, &args, purpose.unwrap_or(Purpose::GoOn))
}

/// Gives the run what is left of its turn, as flags would.
fn with_limits(mut settings: Settings, slot: &Slot, spent: f64) -> Result<Settings> {
    if let Some(most) = slot.turn.budget_usd {
        let left = most - slot.wasted.known() - spent;
        // A run that has used up its share has a limit that says so.
        if left >= 1e-6 {
            settings = settings.with(Name::Budget, &format!("{left:.6}"))?;
        }
    }
    slot.turn
        .time_ms
        .into_iter()
        .try_fold(settings, |settings, ms| settings.with(Name::Time, &format!("{ms}ms")))
}
