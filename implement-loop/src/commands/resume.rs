//! Taking an existing run in hand: `resume` and `land`.

use std::fs::File;

use donewhen_shared::agent::Crew;
use donewhen_shared::git::Repo;
use donewhen_shared::process::Interrupt;
use donewhen_shared::record::{self, Event, Handoff, Limits, Record, State};
use donewhen_shared::settings::{Origin, Settings};
use donewhen_shared::{Context, Error, Result, files};

use super::{Invocation, commission, elsewhere, finish, push};
use crate::run::home::{Home, Request};
use crate::run::journal::Journal;
use crate::run::{Parts, Run, remove_checkouts};
use crate::{remote, steps};

const EXTENSIONS: [&str; 3] = ["rounds", "time", "budget"];

pub fn resume(call: &Invocation) -> Result<u8> {
    if call.flag("detached") {
        rustix::process::setsid().context("leave the terminal")?;
    }
    let repo = call.repo()?;
    let (record, settings, lock) = take(call, &repo)?;
    let state = &record.state;
    let more = EXTENSIONS.iter().any(|name| settings.origin(name) == Some(&Origin::Flag));
    let succeeded = state.conclusion.is_some_and(|it| it.outcome.is_success());
    let extended = more && !succeeded && (state.conclusion.is_some() || state.halt.is_some());
    if !extended && matches!(state.handoff, Some(Handoff::Landed | Handoff::Skipped(_))) {
        remove_checkouts(&repo, &settings, &state.start.stamp)?;
        return push::show_ended(call, repo, &record, settings);
    }
    let crew = Crew::new(&settings, &call.env, &call.runner);
    if extended || state.conclusion.is_none() {
        crew.as_ref().map_err(Clone::clone)?;
    }
    let elapsed_ms = Home::of(&repo, &state.start.stamp).pulse().elapsed_ms.max(state.elapsed_ms);
    let limits = new_limits(state, elapsed_ms, &settings);
    if extended {
        refuse_if_spent(state, elapsed_ms, limits)?;
    }
    remote::preflight(&repo, &settings, &state.start.start_branch)?;
    elsewhere::take_over(call, &repo, &record)?;
    let warnings = crew.as_ref().map(Crew::warnings).unwrap_or_default();
    let run = reopen(repo, &record, settings, crew)?;
    // It holds every gap so far, and the run may last all night.
    drop(record);
    // `--detach` has done all this before it handed over.
    if !call.flag("detached") {
        for (file, request) in run.home.inbox() {
            if !matches!(request, Request::Steer(_)) {
                files::remove(&file)?;
            }
        }
        run.home.set_settings(&run.settings.freeze())?;
        warnings.iter().try_for_each(|warning| run.notice(warning))?;
        run.record(Event::Resumed { limits, extended })?;
    }
    finish::see_through(call, run, lock)
}

pub fn land(call: &Invocation) -> Result<u8> {
    let repo = call.repo()?;
    let (record, settings, _lock) = take(call, &repo)?;
    let (state, stamp) = (&record.state, &record.state.start.stamp);
    let Some(conclusion) = state.conclusion else {
        return Err(Error::usage(format!("run {stamp} has not finished, so no tree is verified"))
            .hint(format!(
                "go on with `implement-loop resume {stamp}`; add `--time 1ms` to land what it has, \
                 with no further call"
            )));
    };
    if state.handoff == Some(Handoff::Landed) {
        finish::show(call, state);
        return Ok(0);
    }
    if !conclusion.worth_landing && state.handoff.is_some() {
        return Ok(finish::show(call, state));
    }
    remote::preflight(&repo, &settings, &state.start.start_branch)?;
    let run = reopen(repo, &record, settings, Err(Error::failed("landing calls no agent")))?;
    let landed = steps::land::mention_strays(&run).and_then(|()| steps::land::land(&run));
    let sent = remote::send(&run);
    run.tidy();
    if let Some(code) = run.interrupt.exit_code().filter(|_| landed.is_err()) {
        return Ok(code);
    }
    let state = landed.map(|()| run.state()).map_err(|error| run.mirror.loss().unwrap_or(error))?;
    let code = finish::show(call, &state);
    Ok(sent.tell(if state.handoff == Some(Handoff::Landed) { 0 } else { code }))
}

/// Locks the run, and only then reads it, since until then it may still have been moving.
pub fn take(call: &Invocation, repo: &Repo) -> Result<(Record, Settings, File)> {
    let stamp = elsewhere::find_or_fetch(call, repo)?.state.start.stamp.clone();
    let home = Home::of(repo, &stamp);
    let lock = home.take()?;
    let record = Record::find(repo, Some(&stamp))?;
    // The project's own file was frozen with the rest, and may have changed since.
    let settings = Settings::load(&call.args, &call.env, None)?;
    let settings =
        settings.thaw(&home.settings().unwrap_or(record.state.start.settings.clone()))?;
    Ok((remote::catch_up(repo, &settings, record)?, settings, lock))
}

pub fn reopen(repo: Repo, record: &Record, settings: Settings, crew: Result<Crew>) -> Result<Run> {
    let start = record.state.start.clone();
    let branch = record::branch(&start.stamp);
    if repo.checkout_of(&branch)?.is_some() {
        return Err(Error::usage(format!("{branch} is checked out, and the run must write to it"))
            .hint(format!("run `git switch {}` first", start.start_branch)));
    }
    // A power cut can leave this behind, and nobody else writes this branch.
    files::remove(&repo.common.join(format!("refs/heads/{branch}.lock")))?;
    record.restore_trees()?;
    let elapsed_ms = Home::of(&repo, &start.stamp).pulse().elapsed_ms;
    let parts =
        Parts { repo, settings, bundle: record.bundle()?, crew, interrupt: Interrupt::listen()? };
    Run::new(parts, start, |repo, secrets| Journal::open(repo, secrets, record, elapsed_ms))
}

/// A limit given to `resume` is how much more the run may use.
fn new_limits(state: &State, elapsed_ms: u64, settings: &Settings) -> Limits {
    let (asked, old) = (commission::limits(settings), state.limits);
    let given = |name| settings.origin(name) == Some(&Origin::Flag);
    let (played, spent) = (state.played().count() as u32, state.cost_usd().unwrap_or(0.0));
    let mut limits = Limits { gate: asked.gate, polish: asked.polish, ..old };
    if given("rounds") {
        limits.rounds = asked.rounds.map(|more| played + more);
    }
    if given("time") {
        limits.time_ms = asked.time_ms.map(|more| elapsed_ms + more);
    }
    if given("budget") {
        limits.budget_usd = asked.budget_usd.map(|more| spent + more);
    }
    limits
}

/// More of one thing is no use to a run that has also used up another.
fn refuse_if_spent(state: &State, elapsed_ms: u64, limits: Limits) -> Result<()> {
    let spent = [
        limits.rounds.is_some_and(|most| state.played().count() >= most as usize),
        limits.time_ms.is_some_and(|most| elapsed_ms >= most),
        limits.budget_usd.zip(state.cost_usd()).is_some_and(|(budget, cost)| cost >= budget),
    ];
    match EXTENSIONS.iter().zip(spent).find(|(_, spent)| *spent) {
        Some((name, _)) => Err(Error::usage(format!("the run has used up its {name}"))
            .hint(format!("give it more with --{name} as well"))),
        None => Ok(()),
    }
}
