//! `resume`: continues an existing run, with higher limits or a merge if it is given any.

use donewhen_shared::agent::Agents;
use donewhen_shared::record::Event;
use donewhen_shared::{Context, Error, Result, files};

use super::context::{CommandContext, settings_to_run_with};
use super::locked_run::LockedRun;
use super::{drive, land, lookup};
use crate::cli::ResumeArgs;
use crate::driver::revise;
use crate::policy::resuming::{self, Purpose, Resumption};
use crate::store::{Request, RunFiles, remove_checkouts};
use crate::view::{self, Format};

pub fn resume(context: &CommandContext, args: &ResumeArgs) -> Result<u8> {
    if args.detached {
        rustix::process::setsid().context("leave the terminal")?;
    }
    let purpose = if args.merge { Purpose::Merge } else { Purpose::GoOn };
    go_on(context, LockedRun::take(context, &args.run)?, args, purpose)
}

pub fn go_on(
    context: &CommandContext,
    mut locked: LockedRun,
    args: &ResumeArgs,
    mut purpose: Purpose,
) -> Result<u8> {
    let LockedRun { repo, record, settings, .. } = &locked;
    let (state, run_files) = (&record.state, RunFiles::of(repo, &record.state.start.stamp));
    let elapsed_ms = run_files.live().elapsed_ms.max(state.elapsed_ms);
    if purpose == Purpose::Merge && !resuming::can_be_merged(state) {
        return Err(Error::usage(format!(
            "run {} has no finished work that waits to land",
            state.start.stamp
        ))
        .hint("leave out --merge"));
    } else if purpose == Purpose::GoOn && run_files.has_news() {
        purpose = Purpose::TakeNews;
    }
    let (limits, extended) = match resuming::resume(state, elapsed_ms, settings, purpose) {
        Resumption::Continue { limits, extended } => (limits, extended),
        Resumption::ShowResult => return show_ended(&locked, args.drive.format),
        Resumption::UsedUp(name) => {
            return Err(Error::usage(format!("the run has used up its {name}"))
                .hint(format!("give it more with --{name} as well")));
        }
    };
    locked.settings = settings_to_run_with(settings.clone())?;
    let LockedRun { repo, record, settings, .. } = &locked;
    let (state, agents) = (&record.state, context.agents(settings));
    if resuming::needs_agents(state, extended) {
        agents.as_ref().map_err(Clone::clone)?;
    }
    locked.check_remote()?;
    if let Err(refusal) = lookup::refuse_if_elsewhere(repo, record) {
        // The latest run may be a colleague's, so only a run that was named is taken over.
        if args.run.stamp.is_none() || args.leave_others {
            return Err(refusal);
        }
        view::tell(&format!("! {refusal}; with --push, it stops there at its next step"));
    }
    let run = locked.reopen()?;
    if let Err(missing) = record.require_local_files() {
        return drive::pause(args.drive.format, &run, missing);
    }
    // The record holds every gap so far, which is too much memory to keep for a long run.
    drop(locked.record);
    // The process that was given `--detach` has done this already.
    if !args.detached {
        for (file, request) in run_files.inbox() {
            if !matches!(request, Request::Steer(_)) {
                files::remove(&file)?;
            }
        }
        run_files.set_settings(&run.context.settings.freeze())?;
        agents.iter().flat_map(Agents::warnings).try_for_each(|it| run.recorder.notice(&it))?;
        if purpose == Purpose::Merge {
            revise::merge(&run.context, &run.recorder)?;
        }
        run.recorder.record(Event::Resumed { limits, extended })?;
    }
    drive::drive(args.drive, run, &agents, locked.lock)
}

/// Shows the closing card of a run that has ended, after pushing what the remote still lacks.
fn show_ended(locked: &LockedRun, format: Format) -> Result<u8> {
    let state = &locked.record.state;
    if resuming::can_be_steered(state) {
        view::tell(
            "Nothing was resumed: first give the run a higher limit, a `steer`, or `amend` it.",
        );
    }
    remove_checkouts(&locked.repo, &locked.settings, &state.start.stamp)?;
    if !crate::policy::landing::uses_remote(state, &locked.settings.run) {
        return Ok(drive::show_result(format, state));
    }
    let (run, sent) = land::push_missing(locked)?;
    Ok(sent.tell(drive::show_result(format, &run.recorder.masked_state())))
}
