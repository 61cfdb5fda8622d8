//! `auto`: from one sentence to a run, with a brief that only the run branch holds.

mod goals;
mod order;

use std::time::{Duration, Instant};

use donewhen_deliverable::{Drafted, Unattended};
use donewhen_shared::agent::Crew;
use donewhen_shared::agent::ask::BUDGET_SPENT;
use donewhen_shared::brief::Bundle;
use donewhen_shared::process::{Cancel, Interrupt};
use donewhen_shared::record::CallRecord;
use donewhen_shared::settings::Origin;
use donewhen_shared::{Error, Result, text};

use super::commission::Commission;
use super::{Invocation, finish, start};
use crate::run::Run;
use crate::view;
use goals::Goals;
use order::Order;

const OUT_OF_TIME: &str = "out of time";

pub fn auto(call: &Invocation) -> Result<u8> {
    let words = call.args.get_many::<String>("words").into_iter().flatten();
    let (time, order) = order::read(&words.cloned().collect::<Vec<_>>())?;
    let (goal, time) = match order {
        Order::Command(words) => return hand_over(call, words),
        Order::History => return Goals::of(&call.repo()?).print(call),
        Order::Goal(goal) => (goal, time),
        Order::Repeat(number) => {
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
        if settings.origin("time") == Some(&Origin::Flag) {
            return Err(Error::usage("the time is given twice").hint("leave out --time"));
        }
        settings.put("time", time)?;
    }
    start::check_ready(&repo, &settings)?;
    let mut crew = Crew::new(&settings, &call.env, &call.runner)?;
    let interrupt = Interrupt::listen()?;
    crew.take_warnings()
        .iter()
        .for_each(|warning| view::tell(&text::printable(&format!("! {warning}"))));
    let drafter =
        Unattended { repo: &repo, settings: &settings, crew: &crew, folder: &call.folder };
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
        Err(error) if [OUT_OF_TIME, BUDGET_SPENT].contains(&&*error.message) => {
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
    let brief_path = repo.private_folder().join(start::DEFAULT_BRIEF);
    let (run, lock) =
        Commission { repo, settings, crew, bundle, brief_path, goal, interrupt }.open()?;
    charge(&run, calls, started.elapsed())?;
    goals.link(number, &run.start.stamp)?;
    finish::see_through(call, run, lock)
}

fn draft_in_time(drafter: &Unattended, goal: &str, cancel: &Cancel) -> Result<Drafted<Bundle>> {
    let (time, over) = (drafter.settings.duration("time").unwrap_or(Duration::MAX), cancel.child());
    let (alarm, started) = (over.clone(), Instant::now());
    std::thread::spawn(move || {
        alarm.sleep(time);
        alarm.set();
    });
    let drafted = drafter.draft(goal, &over);
    over.set();
    match drafted {
        Err(_) if started.elapsed() >= time && !cancel.is_set() => Err(Error::failed(OUT_OF_TIME)),
        other => other,
    }
}

/// Drafting is part of what the user allowed, in time and in money, and of the run's record.
fn charge(run: &Run, calls: Vec<CallRecord>, took: Duration) -> Result<()> {
    let mut journal = run.journal();
    journal.backdate(took);
    calls.into_iter().try_for_each(|call| journal.add_call(call))?;
    journal.commit("the calls that drafted the brief", None)
}
