//! `--detach`: going on in the background.

use std::fs::File;
use std::process::{Command, Stdio};
use std::time::Duration;

use donewhen_shared::{Context, Result, files, text};

use super::Invocation;
use crate::driver::Run;
use crate::view;

/// Hands the run to a process that has no terminal, and returns once that has locked it.
pub fn detach(call: &Invocation, run: &Run, lock: File) -> Result<u8> {
    let (stamp, log) = (&run.context.start.stamp, files::lock_file(&run.context.files.log())?);
    run.recorder.commit("detached")?;
    drop(lock);
    // The one process that is meant to outlive us, and so does not go through the runner.
    let spawn = || {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["resume", "--detached", stamp]).current_dir(&run.context.repo.root);
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?).spawn()
    };
    let mut child = spawn().context("start the run in the background")?;
    while !run.context.files.is_running() && child.try_wait().context("watch the run")?.is_none() {
        std::thread::sleep(Duration::from_millis(10));
    }
    let advice = format!(
        "Running in the background; its output goes to {}\n\n  \
         implement-loop watch {stamp}   # follow it\n  implement-loop stop {stamp}    # end it",
        text::printable(&run.context.files.log().display().to_string())
    );
    if call.flag("json") {
        view::tell(&advice);
        view::print_json(&run.recorder.state().summary(true));
    } else {
        view::print(&advice);
    }
    Ok(0)
}
