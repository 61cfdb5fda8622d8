//! Drives a run, in this process or in the background, and tells the user how it ended.

use std::fs::File;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use donewhen_shared::agent::Agents;
use donewhen_shared::record::{Event, State};
use donewhen_shared::{Context, Error, Result, files, text};

use super::inbox;
use crate::cli::DriveArgs;
use crate::driver::{self, Run};
use crate::policy;
use crate::run::RunContext;
use crate::store::ProcessLock;
use crate::view::{self, Format, card};

pub fn drive(args: DriveArgs, mut run: Run, agents: &Result<Agents>, lock: File) -> Result<u8> {
    if args.detach {
        return detach(args.format, &run, lock);
    }
    let mut driven = run.drive(agents);
    while driven.is_ok() && run.is_out_of_date() {
        run = run.brought_up_to_date()?;
        driven = run.drive(agents);
    }
    if let Err(error) = &driven
        && run.discard_if_refused(error)?
    {
        return Err(error.clone());
    }
    let sent = driver::send(&run);
    let state = run.recorder.masked_state();
    let interrupted = run.context.interrupt.exit_code().filter(|_| driven.is_err());
    let code = sent.tell(show_result(args.format, &state));
    if let Some(tip) = run.recorder.tip() {
        inbox::needs(&run.context.files, &state, &tip, false);
    }
    if interrupted.is_none() {
        run.context.screen.bell();
        driver::notify(&run.context, &state);
    }
    Ok(interrupted.unwrap_or(if driven.is_err() { 1 } else { code }))
}

/// Pauses a run that cannot take a step here. Nothing is pushed, so another machine may go on.
pub fn pause(format: Format, run: &Run, error: Error) -> Result<u8> {
    if run.recorder.state().conclusion.is_some() {
        return Err(error);
    }
    run.recorder.record(Event::Paused { message: error.message, hint: error.hint })?;
    show_result(format, &run.recorder.masked_state());
    Ok(1)
}

/// Prints the closing card, and returns the exit code that goes with it.
pub fn show_result(format: Format, state: &State) -> u8 {
    view::tell("");
    card::print(format, state, &state.summary(false), None);
    policy::landing::exit_code(state)
}

fn detach(format: Format, run: &Run, lock: File) -> Result<u8> {
    let RunContext { repo, start, files, .. } = &run.context;
    let stamp = &start.stamp;
    run.recorder.commit("detached")?;
    let place = hand_over(&["resume", "--detached", stamp], &repo.root, files.process(), lock)?;
    let advice = format!(
        "{place}\n\n  implement-loop watch {stamp}   # follow it\n  implement-loop stop {stamp}    # end it"
    );
    format.print_both(&run.recorder.masked_state().summary(true), &advice);
    Ok(0)
}

/// Starts this program with no terminal, and waits until that has the lock. Returns a line that says so.
pub fn hand_over(args: &[&str], folder: &Path, process: ProcessLock, lock: File) -> Result<String> {
    let log = files::lock_file(&process.log())?;
    drop(lock);
    // This process must outlive ours, so it does not go through the runner, which would end it.
    let spawn = || {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(args).current_dir(folder);
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?).spawn()
    };
    let mut child = spawn().context("start a process in the background")?;
    while !process.is_running() && child.try_wait().context("watch that process")?.is_none() {
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(text::printable(&format!(
        "Running in the background; its output goes to {}",
        process.log().display()
    )))
}
