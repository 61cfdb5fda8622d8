//! The last push of a process: the run branch, what has landed, and its pull request.

use std::time::Duration;

use donewhen_shared::cancel::Cancel;
use donewhen_shared::{Context, Error, OrLog, Result, files, record, text};
use serde::{Deserialize, Serialize};

use super::run::Run;
use crate::remote::{Remote, pull_request, set_aside};
use crate::steps::land::{self, Published};
use crate::store::RunFiles;
use crate::view;

const ATTEMPTS: u32 = 3;
/// Whoever sent the signal is waiting.
const TIMEOUT_AFTER_A_SIGNAL: Duration = Duration::from_secs(60);
/// In the run's folder, how its last push went, for `watch`.
const LAST_PUSH: &str = "sent.json";

/// How it went, to be told after the closing card.
#[derive(Default, Serialize, Deserialize)]
pub struct Sent {
    lines: Vec<String>,
    /// Something is still to be pushed.
    pub owed: bool,
    /// The exit code, if the run's own would mislead.
    code: Option<u8>,
}

impl Sent {
    pub fn last(files: &RunFiles) -> Self {
        let json = std::fs::read(files.folder.join(LAST_PUSH)).unwrap_or_default();
        serde_json::from_slice(&json).unwrap_or_default()
    }

    /// Returns the exit code. A run that has ended, and is not all pushed, gets 4.
    pub fn tell(&self, code: u8) -> u8 {
        if !self.lines.is_empty() {
            view::tell(&text::printable(&format!("\n{}", self.lines.join("\n"))));
        }
        self.code.unwrap_or(if self.owed && matches!(code, 0 | 3) { 4 } else { code })
    }
}

/// Sends all that the remote should have and lacks. It may be called any number of times.
pub fn send(run: &Run) -> Sent {
    let sent = send_with_retries(run);
    (serde_json::to_vec(&sent).context("write JSON"))
        .and_then(|json| files::replace(&run.context.files.folder.join(LAST_PUSH), json))
        .or_log("note how the push went");
    sent
}

fn send_with_retries(run: &Run) -> Sent {
    let stamp = &run.context.start.stamp;
    let mut sent = Sent::default();
    if !crate::policy::landing::uses_remote(&run.recorder.state(), &run.context.settings.run) {
        return sent;
    }
    let mut result = Ok(());
    for attempt in 0..ATTEMPTS {
        let wait = run.context.settings.agents.retry_delay * attempt;
        if let Err(error) = &result {
            run.context.screen.say(&format!("! trying again in {}; {error}", text::duration(wait)));
            run.context.interrupt.cancel.sleep(wait);
        }
        sent = Sent::default();
        result = run.mirror.loss().map_or_else(|| attempt_to_send(run, &mut sent), Err);
        if result.is_ok() || run.context.check_interrupt().is_err() {
            break;
        }
    }
    let Err(error) = result else { return sent };
    sent.owed = true;
    if run.mirror.loss().is_some() {
        let aside = set_aside(&run.context.repo, &run.context.settings, stamp);
        sent.lines.push(aside.unwrap_or_else(|error| error.render()));
        sent.code = Some(1);
    } else {
        sent.lines.push(format!("! Not everything is pushed: {error}"));
        sent.lines.push(format!("  implement-loop push {stamp}   # try again"));
        let unopened = run.recorder.state().proposal.as_ref().is_some_and(|it| it.url.is_none());
        sent.code = sent.code.or(unopened.then_some(4));
    }
    sent
}

/// An error is a failure that may pass by itself.
fn attempt_to_send(run: &Run, sent: &mut Sent) -> Result<()> {
    let (remote, state) = (Remote::of(&run.context)?, run.recorder.state());
    let signalled = run.context.check_interrupt().is_err();
    let remote = match signalled {
        true => remote.within(TIMEOUT_AFTER_A_SIGNAL, &Cancel::default()),
        false => remote,
    };
    // First, so that a machine that has lost the run publishes nothing.
    let mirrored = run.mirror.push(&run.context, &run.recorder, &remote);
    run.mirror.loss().map_or(Ok(()), Err)?;
    let mut branches = Vec::new();
    let opened = state.proposal.as_ref().is_some_and(|it| it.url.is_some());
    if !opened && state.landing_result.is_some() && !state.landings.is_empty() {
        run.context.check_interrupt()?;
        let published = match &run.committer {
            Ok(committer) => land::publish(&run.context, &run.recorder, committer)?,
            Err(error) => Published::Refused(error.clone()),
        };
        let published = match published {
            Published::There => pull_request::open(&run.context, &run.recorder, &remote),
            Published::Refused(error) => Err(error),
        };
        match published {
            Ok(()) => branches.push(state.landing_branch().to_owned()),
            Err(error) => refused(run, sent, &error),
        }
    }
    mirrored.and_then(|()| run.mirror.push(&run.context, &run.recorder, &remote))?;
    branches
        .extend(run.context.settings.run.push.then(|| record::branch(&run.context.start.stamp)));
    if !branches.is_empty() {
        sent.lines.insert(0, format!("Pushed to {}: {}.", remote.name, branches.join(" and ")));
    }
    Ok(())
}

fn refused(run: &Run, sent: &mut Sent, error: &Error) {
    sent.lines.push(error.render());
    sent.lines.push(format!("  implement-loop push {}   # try again", run.context.start.stamp));
    (sent.owed, sent.code) = (true, Some(4));
}
