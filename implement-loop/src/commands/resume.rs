//! Going on with an existing run: `resume` and `land`.

use std::fs::File;

use donewhen_shared::agent::Agents;
use donewhen_shared::git::Repo;
use donewhen_shared::record::{Event, LandingResult, Record, State};
use donewhen_shared::settings::{LandMode, Settings};
use donewhen_shared::{Context, Error, Result, files};

use super::{Invocation, finish, other_machine, push};
use crate::driver::{self, Run};
use crate::policy::landing::LandCommand;
use crate::policy::resuming::Resumption;
use crate::store::{Request, RunFiles, remove_checkouts};
use crate::{policy, remote};

pub fn resume(call: &Invocation) -> Result<u8> {
    if call.flag("detached") {
        rustix::process::setsid().context("leave the terminal")?;
    }
    let repo = call.repo()?;
    let (record, settings, lock) = take(call, &repo)?;
    let state = &record.state;
    let elapsed_ms =
        RunFiles::of(&repo, &state.start.stamp).live().elapsed_ms.max(state.elapsed_ms);
    let (limits, extended) = match policy::resuming::resume(state, elapsed_ms, &settings) {
        Resumption::Continue { limits, extended } => (limits, extended),
        Resumption::ShowResult => {
            remove_checkouts(&repo, &settings, &state.start.stamp)?;
            return push::show_ended(call, repo, &record, settings);
        }
        Resumption::UsedUp(name) => {
            return Err(Error::usage(format!("the run has used up its {name}"))
                .hint(format!("give it more with --{name} as well")));
        }
    };
    let agents = Agents::new(&settings, &call.env, &call.runner);
    if extended || state.conclusion.is_none() {
        agents.as_ref().map_err(Clone::clone)?;
    }
    remote::preflight(&repo, &settings, &state.start.start_branch)?;
    other_machine::take_over(call, &repo, &record)?;
    let warnings = agents.as_ref().map(Agents::warnings).unwrap_or_default();
    let run = Run::reopen(repo, &record, settings)?;
    // It holds every gap so far, and the run may last all night.
    drop(record);
    // `--detach` has done all this before it handed over.
    if !call.flag("detached") {
        for (file, request) in run.context.files.inbox() {
            if !matches!(request, Request::Steer(_)) {
                files::remove(&file)?;
            }
        }
        run.context.files.set_settings(&run.context.settings.freeze())?;
        warnings.iter().try_for_each(|warning| run.recorder.notice(warning))?;
        run.recorder.record(Event::Resumed { limits, extended })?;
    }
    finish::drive(call, run, &agents, lock)
}

pub fn land(call: &Invocation) -> Result<u8> {
    let repo = call.repo()?;
    let (record, settings, _lock) = take(call, &repo)?;
    let (state, stamp) = (&record.state, &record.state.start.stamp);
    let exit_code = |state: &State| match finish::show(call, state) {
        _ if state.landing_result == Some(LandingResult::Landed) => 0,
        code => code,
    };
    match policy::landing::on_land_command(state) {
        LandCommand::Land => {}
        LandCommand::ShowResult => return Ok(exit_code(state)),
        LandCommand::RefuseUnfinished => {
            return Err(Error::usage(format!(
                "run {stamp} has not finished, so no tree is verified"
            ))
            .hint(format!(
                "go on with `implement-loop resume {stamp}`; add `--time 1ms` to land what it has, \
                     with no further call"
            )));
        }
    }
    remote::preflight(&repo, &settings, &state.start.start_branch)?;
    let run = Run::reopen(repo, &record, settings)?;
    let landed = run.land(LandMode::Best);
    let sent = driver::send(&run);
    run.context.remove_checkouts();
    if let Some(code) = run.context.interrupt.exit_code().filter(|_| landed.is_err()) {
        return Ok(code);
    }
    let state = landed
        .map(|()| run.recorder.state())
        .map_err(|error| run.mirror.loss().unwrap_or(error))?;
    Ok(sent.tell(exit_code(&state)))
}

/// Locks the run, and only then reads it, since until then it may still have been moving.
pub fn take(call: &Invocation, repo: &Repo) -> Result<(Record, Settings, File)> {
    let stamp = other_machine::find_or_fetch(call, repo)?.state.start.stamp.clone();
    let files = RunFiles::of(repo, &stamp);
    let lock = files.lock()?;
    let record = Record::find(repo, Some(&stamp))?;
    // The project's own file was frozen with the rest, and may have changed since.
    let settings = Settings::load(&call.args, &call.env, None)?;
    let settings =
        settings.thaw(&files.settings().unwrap_or(record.state.start.settings.clone()))?;
    Ok((remote::catch_up(repo, &settings, record)?, settings, lock))
}
