//! `auto`: from one sentence to a run, with a brief that only the run branch holds.

mod goals;
mod request;

use std::time::{Duration, Instant};

use donewhen_deliverable::{Drafted, Unattended};
use donewhen_shared::agent::Agents;
use donewhen_shared::brief::Bundle;
use donewhen_shared::cancel::Cancel;
use donewhen_shared::process::Interrupt;
use donewhen_shared::record::CallRecord;
use donewhen_shared::settings::Name;
use donewhen_shared::{Error, ErrorKind, Result, text};

use super::{Invocation, finish, start};
use crate::driver::NewRun;
use crate::driver::Run;
use crate::view;
use goals::Goals;
use request::AutoRequest;

pub fn auto(call: &Invocation) -> Result<u8> {
    let words = call.args.get_many::<String>("words").into_iter().flatten();
    let (time, order) = request::read(&words.cloned().collect::<Vec<_>>())?;
    let (goal, time) = match order {
        AutoRequest::Command(words) => return hand_over(call, words),
        AutoRequest::History => return Goals::of(&call.repo()?).print(call),
        AutoRequest::Goal(goal) => (goal, time),
        AutoRequest::Repeat(number) => {
            let earlier = Goals::of(&call.repo()?).find(number)?;
            (earlier.goal, time.or(earlier.time.filter(|_| call.text("time").is_none())))
        }
    };
    if call.flag("now") || call.flag("all") {
        return Err(Error::usage("--now and --all go with `auto stop`"));
    }
    pursue(call, goal, time)
}

/// `auto status` is `status`.
fn hand_over(call: &Invocation, words: Vec<String>) -> Result<u8> {
    let flags = ["json", "now", "all"].into_iter().filter(|it| call.flag(it));
    let line = words.into_iter().chain(flags.map(|flag| format!("--{flag}")));
    super::dispatch(crate::cli::command().no_binary_name(true).get_matches_from(line))
}

fn pursue(call: &Invocation, mut goal: String, time: Option<String>) -> Result<u8> {
    let repo = call.repo()?;
    let mut settings = call.settings(&repo)?;
    if let Some(time) = &time {
        if settings.is_flag(Name::Time) {
            return Err(Error::usage("the time is given twice").hint("leave out --time"));
        }
        settings = settings.with(Name::Time, time)?;
    }
    start::check_ready(&repo, &settings)?;
    let mut agents = Agents::new(&settings, &call.env, &call.runner)?;
    let interrupt = Interrupt::listen()?;
    agents
        .take_warnings()
        .iter()
        .for_each(|warning| view::tell(&text::printable(&format!("! {warning}"))));
    let drafter =
        Unattended { repo: &repo, settings: &settings, agents: &agents, folder: &call.folder };
    let interrupted = |error| {
        let code = interrupt.exit_code().ok_or(error)?;
        view::tell("\nInterrupted before the run began.");
        Ok(code)
    };

    let mut calls = Vec::new();
    if goal.is_empty() {
        match drafter.ask_for_goal(&interrupt.cancel) {
            Ok(asked) => (goal, calls) = (asked.made, asked.calls),
            Err(error) if interrupt.signal().is_some() => return interrupted(error),
            Err(error) => return Err(error.hint("give the goal: implement-loop auto \"GOAL\"")),
        }
    }
    let goals = Goals::of(&repo);
    let number = goals.add(&goal, time)?;
    view::tell(&format!("Goal #{number}: {}", text::one_line(&goal, 300)));
    let started = Instant::now();
    let drafted = match draft_in_time(&drafter, &goal, &interrupt.cancel) {
        Ok(drafted) => drafted,
        Err(error) if matches!(error.kind, ErrorKind::OutOfTime | ErrorKind::OutOfBudget) => {
            view::tell(&format!(
                "Stopped short, {error}: the brief was not ready, so no run began."
            ));
            return Ok(3);
        }
        Err(mut error) => {
            error.hint.get_or_insert("`implement-loop auto last` tries again".into());
            return interrupted(error);
        }
    };
    calls.extend(drafted.calls);

    let (bundle, goal) = (drafted.made, Some(goal));
    // A path that is not in the project keeps the brief on the run branch alone.
    let brief_path = repo.private_folder().join(crate::driver::new_run::DEFAULT_BRIEF);
    let (run, lock) =
        NewRun { repo, settings, agents: agents.clone(), bundle, brief_path, goal, interrupt }
            .open()?;
    charge(&run, calls, started.elapsed())?;
    goals.link(number, &run.context.start.stamp)?;
    finish::drive(call, run, &Ok(agents), lock)
}

fn draft_in_time(drafter: &Unattended, goal: &str, cancel: &Cancel) -> Result<Drafted<Bundle>> {
    let (time, over) = (drafter.settings.run.time.unwrap_or(Duration::MAX), cancel.child());
    let (alarm, started) = (over.clone(), Instant::now());
    std::thread::spawn(move || {
        alarm.sleep(time);
        alarm.set();
    });
    let drafted = drafter.draft(goal, &over);
    over.set();
    match drafted {
        Err(_) if started.elapsed() >= time && !cancel.is_set() => {
            Err(Error::failed("out of time").with_kind(ErrorKind::OutOfTime))
        }
        other => other,
    }
}

/// Drafting is part of what the user allowed, in time and in money, and of the run's record.
fn charge(run: &Run, calls: Vec<CallRecord>, took: Duration) -> Result<()> {
    run.recorder.with(move |writer| {
        writer.journal.clock.before += took;
        calls.into_iter().try_for_each(|call| writer.journal.add_call(call))?;
        writer.journal.commit("the calls that drafted the brief", None)
    })
}
