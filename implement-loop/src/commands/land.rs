//! `land` and `push`: deliver a run's result to the start branch and to the remote.

use donewhen_shared::record::State;
use donewhen_shared::settings::Name;
use donewhen_shared::{Error, Result, text};

use super::context::CommandContext;
use super::drive::show_result;
use super::locked_run::LockedRun;
use crate::cli::{RunArg, RunQuery};
use crate::driver::{self, Run, Sent};
use crate::policy::landing::{self, LandCommand};
use crate::view;

pub fn land(context: &CommandContext, query: &RunQuery) -> Result<u8> {
    let locked = LockedRun::take(context, &query.run)?;
    let (state, stamp) = (&locked.record.state, &locked.record.state.start.stamp);
    let show = |state: &State| {
        show_result(query.format, state);
        landing::exit_code_of_land(state)
    };
    match landing::on_land_command(state) {
        LandCommand::Land => locked.record.require_local_files().and(locked.check_remote())?,
        LandCommand::ShowResult if landing::uses_remote(state, &locked.settings.run) => {
            let (run, sent) = push_missing(&locked)?;
            return Ok(sent.tell(show(&run.recorder.masked_state())));
        }
        LandCommand::ShowResult => return Ok(show(state)),
        LandCommand::RefuseUnfinished => {
            let why = format!("run {stamp} has not finished, so no tree is verified");
            return Err(Error::usage(why).hint(format!(
                "go on with `implement-loop resume {stamp}`; add `--time 1ms` to gate and land what \
                 it has"
            )));
        }
    }
    let run = locked.reopen()?;
    let landed = run.land(None);
    let sent = driver::send(&run);
    run.context.remove_checkouts();
    match landed {
        Ok(()) => Ok(sent.tell(show(&run.recorder.masked_state()))),
        Err(error) => run.context.interrupt.exit_code().ok_or(run.mirror.loss().unwrap_or(error)),
    }
}

/// Exits with 0 only if the remote now has everything.
pub fn push(context: &CommandContext, run: &RunArg) -> Result<u8> {
    let mut locked = LockedRun::take(context, run)?;
    // A user who asked only for a pull request did not ask to publish the prompts and replies.
    if locked.record.state.proposal.is_none() {
        let mut frozen = locked.settings.freeze();
        frozen.insert(Name::Push.to_string(), "true".into());
        locked.settings = locked.settings.thaw(&frozen)?;
    }
    locked.check_remote()?;
    let (run, sent) = push_missing(&locked)?;
    if let Some(url) = run.recorder.masked_state().summary(false).pull_request {
        view::print(&text::printable(&url));
    }
    let code = sent.tell(sent.owed.into());
    Ok(run.context.interrupt.exit_code().unwrap_or(code))
}

pub fn push_missing(locked: &LockedRun) -> Result<(Run, Sent)> {
    let run = locked.reopen()?;
    let sent = driver::send(&run);
    if locked.record.state.landing_result.is_some() {
        run.context.remove_checkouts();
    }
    Ok((run, sent))
}
