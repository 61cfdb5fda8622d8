//! Seeing a run through, here or in the background, and telling the user how it ended.

use std::fs::File;
use std::process::{Command, Stdio};
use std::time::Duration;

use console::Term;
use donewhen_shared::process::Job;
use donewhen_shared::record::{Handoff, State, word};
use donewhen_shared::{Context, Result, files, text};

use super::Invocation;
use crate::run::Run;
use crate::run::home::Pulse;
use crate::view;

const NOTIFY_TIMEOUT: Duration = Duration::from_secs(60);

pub fn see_through(call: &Invocation, run: Run, lock: File) -> Result<u8> {
    if call.flag("detach") {
        return detach(call, &run, lock);
    }
    let driven = run.drive();
    let sent = crate::remote::send(&run);
    let state = run.state();
    let interrupted = run.interrupt.exit_code().filter(|_| driven.is_err());
    let code = sent.tell(show(call, &state));
    if interrupted.is_none() {
        run.screen.bell();
        notify(&run, &state);
    }
    Ok(interrupted.unwrap_or(if driven.is_err() { 1 } else { code }))
}

/// Prints the closing card, or the JSON, and returns the exit code that goes with it.
pub fn show(call: &Invocation, state: &State) -> u8 {
    if call.flag("json") {
        view::tell(&format!(
            "\n{}",
            card(state, None, &Term::stderr(), console::colors_enabled_stderr())
        ));
        view::print_json(&state.summary(false));
    } else {
        view::tell("");
        print_card(state, None);
    }
    match (&state.handoff, state.outcome(false)) {
        (None, _) => 1,
        (Some(Handoff::Refused(_)), _) => 4,
        (_, outcome) if outcome.is_success() => 0,
        _ => 3,
    }
}

pub fn print_card(state: &State, pulse: Option<&Pulse>) {
    view::print(&card(state, pulse, &Term::stdout(), console::colors_enabled()));
}

fn card(state: &State, pulse: Option<&Pulse>, terminal: &Term, colour: bool) -> String {
    let columns = terminal.size_checked().map_or(120, |(_, columns)| columns.into());
    view::card::render(state, pulse, columns, colour)
}

/// Hands the run to a process that has no terminal, and returns once that has it in hand.
fn detach(call: &Invocation, run: &Run, lock: File) -> Result<u8> {
    let (stamp, log) = (&run.start.stamp, files::lock_file(&run.home.log())?);
    run.journal().commit("detached", None)?;
    drop(lock);
    // The one process that is meant to outlive us, and so does not go through the runner.
    let spawn = || {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["resume", "--detached", stamp]).current_dir(&run.repo.root);
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?).spawn()
    };
    let mut child = spawn().context("start the run in the background")?;
    while !run.home.is_running() && child.try_wait().context("watch the run")?.is_none() {
        std::thread::sleep(Duration::from_millis(10));
    }
    let advice = format!(
        "Running in the background; its output goes to {}\n\n  \
         implement-loop watch {stamp}   # follow it\n  implement-loop stop {stamp}    # end it",
        text::printable(&run.home.log().display().to_string())
    );
    if call.flag("json") {
        view::tell(&advice);
        view::print_json(&run.state().summary(true));
    } else {
        view::print(&advice);
    }
    Ok(0)
}

/// What a brief or a model wrote reaches the command as variables and stdin, never as shell.
fn notify(run: &Run, state: &State) {
    let Some(command) = run.settings.text("notify") else { return };
    let summary = state.summary(false);
    let story = [vec![view::headline(state, summary.outcome)], view::card::story(state, &summary)];
    let env = (run.repo.env.clone().with("LOOP_OUTCOME", word(summary.outcome)))
        .with("LOOP_STAMP", &summary.stamp)
        .with("LOOP_TITLE", text::one_line(&summary.title, 200))
        .with("LOOP_MESSAGE", text::one_line(&story.concat().join(" "), 500));
    let mut job = Job::new("sh", &run.repo.root, env, NOTIFY_TIMEOUT).args(["-c", command]);
    job.stdin = serde_json::to_vec(&summary).unwrap_or_default();
    let failure = match run.repo.runner.run(job) {
        Ok(output) => (!output.success()).then(|| output.stderr.text()),
        Err(error) => Some(error.message),
    };
    if let Some(why) = failure {
        view::tell(&format!("! the notify command failed. {}", text::one_line(&why, 300)));
    }
}
