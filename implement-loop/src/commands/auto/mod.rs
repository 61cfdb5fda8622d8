//! `auto`: from one sentence to a run, with a brief that only the run branch holds.

mod goals;
mod request;

use std::time::{Duration, Instant};

use clap::{ArgMatches, CommandFactory};
use donewhen_deliverable::{Drafted, Unattended};
use donewhen_shared::brief::Bundle;
use donewhen_shared::cancel::Cancel;
use donewhen_shared::process::Interrupt;
use donewhen_shared::record::CallRecord;
use donewhen_shared::settings::Name;
use donewhen_shared::{Error, ErrorKind, Result, text};

use super::context::{CommandContext, settings_to_run_with};
use super::{drive, start};
use crate::cli::{AutoArgs, LoopCli};
use crate::driver::{NewRun, Run, new_run::DEFAULT_BRIEF};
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
    let (mut goal, earlier_time) = match request {
        AutoRequest::Goal(goal) => (goal, None),
        AutoRequest::Repeat(number) => goals.find(number).map(|it| (it.goal, it.time))?,
        // `as_other_command` has dealt with commands, so only `auto history` is left.
        _ => return goals.print(&repo, args.drive.format).map(|()| 0),
    };
    if args.now || args.all {
        return Err(Error::usage("--now and --all go with `auto stop`"));
    }
    let mut settings = settings_to_run_with(context.settings(Some(&repo))?)?;
    let time = time.or(earlier_time.filter(|_| !settings.is_flag(Name::Time)));
    if let Some(time) = &time {
        if settings.is_flag(Name::Time) {
            return Err(Error::usage("the time is given twice").hint("leave out --time"));
        }
        settings = settings.with(Name::Time, time)?;
    }
    start::check_ready(&repo, &settings)?;
    let (mut agents, interrupt) = (context.agents(&settings)?, Interrupt::listen()?);
    agents.take_warnings().iter().for_each(|it| view::tell(&text::printable(&format!("! {it}"))));
    let drafter =
        Unattended { repo: &repo, settings: &settings, agents: &agents, folder: &context.folder };
    let fail = |error| {
        let code = interrupt.exit_code().ok_or(error)?;
        view::tell("\nInterrupted before the run began.");
        Ok(code)
    };

    let mut calls = Vec::new();
    if goal.is_empty() {
        match drafter.ask_for_goal(&interrupt.cancel) {
            Ok(asked) => (goal, calls) = (asked.made, asked.calls),
            Err(error) => return fail(error.hint("give the goal: implement-loop auto \"GOAL\"")),
        }
    }
    let number = goals.add(&goal, time)?;
    view::tell(&format!("Goal #{number}: {}", text::one_line(&goal, 300)));
    let started = Instant::now();
    let drafted = match draft_in_time(&drafter, &goal, &interrupt.cancel) {
        Ok(drafted) => drafted,
        Err(why) if matches!(why.kind, ErrorKind::OutOfTime | ErrorKind::OutOfBudget) => {
            view::tell(&format!("Stopped short, {why}: the brief was not ready, so no run began."));
            return Ok(3);
        }
        Err(mut error) => {
            error.hint.get_or_insert("`implement-loop auto last` tries again".into());
            return fail(error);
        }
    };
    calls.extend(drafted.calls);

    // A path outside the project keeps the brief on the run branch alone.
    let brief_path = repo.private_folder().join(DEFAULT_BRIEF);
    let (bundle, goal, run_agents) = (drafted.made, Some(goal), Ok(agents.clone()));
    let (run, lock) = NewRun {
        repo,
        settings,
        agents,
        bundle,
        brief_path,
        goal,
        commit_assets: false,
        interrupt,
    }
    .open()?;
    record_drafting(&run, calls, started.elapsed())?;
    goals.set_run(number, &run.context.start.stamp)?;
    drive::drive(args.drive, run, &run_agents, lock)
}

fn draft_in_time(drafter: &Unattended, goal: &str, cancel: &Cancel) -> Result<Drafted<Bundle>> {
    let (time, stop) = (drafter.settings.run.time.unwrap_or(Duration::MAX), cancel.child());
    let (timer, started) = (stop.clone(), Instant::now());
    std::thread::spawn(move || {
        timer.sleep(time);
        timer.set();
    });
    let drafted = drafter.draft(goal, &stop);
    stop.set();
    if drafted.is_err() && started.elapsed() >= time && !cancel.is_set() {
        return Err(Error::failed("out of time").with_kind(ErrorKind::OutOfTime));
    }
    drafted
}

/// Makes the time and the cost of drafting count against the run's limits.
fn record_drafting(run: &Run, calls: Vec<CallRecord>, took: Duration) -> Result<()> {
    run.recorder.with(move |writer| {
        writer.journal.clock.before += took;
        calls.into_iter().try_for_each(|call| writer.journal.add_call(call))?;
        writer.journal.commit("the calls that drafted the brief", None)
    })
}
