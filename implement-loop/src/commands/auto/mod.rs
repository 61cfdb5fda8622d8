//! `auto`: from one sentence to a run, or to a queue of milestones.

mod goals;
mod request;

use std::time::Instant;

use clap::{ArgMatches, CommandFactory};
use donewhen_deliverable::{Plan, Unattended, Wishes};
use donewhen_shared::agent::Agents;
use donewhen_shared::git::Repo;
use donewhen_shared::process::Interrupt;
use donewhen_shared::record::{CallRecord, Cost};
use donewhen_shared::settings::{Name, Settings};
use donewhen_shared::{Error, ErrorKind, Result, text};

use super::context::{CommandContext, settings_to_run_with};
use super::{drafted, drive, queue, start};
use crate::cli::{AutoArgs, LoopCli};
use crate::driver::NewRun;
use crate::policy::queue::QueuePlan;
use crate::view;
use goals::GoalHistory;
use request::AutoRequest;

/// The command line that the words stand for, if they name a command: `auto status` is `status`.
pub fn as_other_command(args: &AutoArgs) -> Result<Option<ArgMatches>> {
    let (_, AutoRequest::Command(mut words)) = request::read(&args.words)? else { return Ok(None) };
    let flags = [("--json", args.drive.format.json), ("--now", args.now), ("--all", args.all)];
    words.extend(flags.iter().filter(|(_, given)| *given).map(|(flag, _)| flag.to_string()));
    Ok(Some(LoopCli::command().no_binary_name(true).get_matches_from(words)))
}

pub fn auto(context: &CommandContext, args: &AutoArgs) -> Result<u8> {
    let (repo, (time, request)) = (context.repo()?, request::read(&args.words)?);
    let goals = GoalHistory::of(&repo);
    let (mut wishes, earlier_time) = match request {
        AutoRequest::Goal(goal) => (Wishes::default().with_goal(&goal), None),
        AutoRequest::Repeat(number) => goals.find(number).map(|it| (it.wishes(), it.time))?,
        // `as_other_command` has dealt with commands, so only `auto history` is left.
        _ => return goals.print(&repo, args.drive.format).map(|()| 0),
    };
    if args.now || args.all {
        return Err(Error::usage("--now and --all go with `auto stop`"));
    }
    if let Some(path) = &args.from {
        wishes = wishes.with_spec(&repo, path, args.commit_assets)?;
    }
    let mut settings = settings_to_run_with(context.settings(Some(&repo))?)?;
    let time = time.or(earlier_time.filter(|_| !settings.is_flag(Name::Time)));
    if let Some(time) = &time {
        if settings.is_flag(Name::Time) {
            return Err(Error::usage("the time is given twice").hint("leave out --time"));
        }
        settings = settings.with(Name::Time, time)?;
    }
    let branch = start::check_ready(&repo, &settings)?;
    let (mut agents, interrupt) = (context.agents(&settings)?, Interrupt::listen()?);
    agents.take_warnings().iter().for_each(|it| view::tell(&text::printable(&format!("! {it}"))));
    let mut auto =
        Auto { context, args, repo, branch, settings, agents, interrupt, calls: Vec::new() };
    let result = auto.draft_and_run(wishes, time);
    // A run has taken its calls, so these are in no record.
    Cost::of(&auto.calls).add_to_drafting(&auto.repo)?;
    result.or_else(|error| match (auto.interrupt.exit_code(), error.kind) {
        (Some(code), _) => {
            view::tell("\nInterrupted before the run began.");
            Ok(code)
        }
        (_, ErrorKind::OutOfTime | ErrorKind::OutOfBudget) => {
            view::tell(&format!(
                "Stopped short, {error}: the brief was not ready, so no run began."
            ));
            Ok(3)
        }
        _ => Err(error),
    })
}

struct Auto<'a> {
    context: &'a CommandContext,
    args: &'a AutoArgs,
    repo: Repo,
    branch: String,
    settings: Settings,
    agents: Agents,
    interrupt: Interrupt,
    calls: Vec<CallRecord>,
}

impl Auto<'_> {
    fn draft_and_run(&mut self, mut wishes: Wishes, time: Option<String>) -> Result<u8> {
        let Self { context, args, repo, branch, settings, agents, interrupt, calls } = self;
        let (goals, revision) = (GoalHistory::of(repo), &format!("refs/heads/{branch}"));
        let drafter = Unattended { repo, revision, settings, agents, folder: &context.folder };
        if !wishes.has_goal() {
            let asked = drafter.ask_for_goal(&interrupt.cancel);
            calls.extend(asked.calls);
            let goal =
                asked.made.map_err(|it| it.hint("give the goal: implement-loop auto \"GOAL\""))?;
            wishes = wishes.with_goal(&goal);
        }
        let (number, goal, started) = (goals.add(&wishes, time)?, wishes.goal(), Instant::now());
        view::tell(&format!("Goal #{number}: {}", text::one_line(&goal, 300)));
        let drafted = drafted::draft_in_time(
            &drafter,
            &wishes.split_if_large(!args.no_split),
            &interrupt.cancel,
        );
        calls.extend(drafted.calls);
        let plan = drafted.made.map_err(|mut error| {
            error.hint.get_or_insert("`implement-loop auto last` tries again".into());
            error
        });
        let bundle = match plan? {
            Plan::Brief(bundle) => *bundle,
            Plan::Milestones(milestones) => {
                let entries = queue::of_milestones(milestones);
                let plan = QueuePlan {
                    branch: branch.clone(),
                    entries,
                    cost: Cost::of(&*calls),
                    ..<_>::default()
                };
                Cost::of(&std::mem::take(calls)).add_to_drafting(repo)?;
                let queue = queue::create(repo, settings, plan, |it| {
                    it.set_elapsed_ms(started.elapsed().as_millis() as u64)
                })?;
                goals.set_queue(number, &queue.plan.id)?;
                return queue::start(repo, &queue, args.drive, interrupt);
            }
        };
        let new_run = NewRun {
            repo: repo.clone(),
            branch: branch.clone(),
            settings: settings.clone(),
            agents: agents.clone(),
            bundle,
            origin: drafted::origin(repo),
            keeps: Vec::new(),
            goal: Some(goal),
            interrupt: interrupt.clone(),
        };
        let (run, lock) =
            drafted::open(new_run, calls, started.elapsed(), &|it| goals.set_run(number, it))?;
        drive::drive(args.drive, run, &Ok(agents.clone()), lock)
    }
}
