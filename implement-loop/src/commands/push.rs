//! `push`: sending what a run still owes its remote.

use donewhen_shared::git::Repo;
use donewhen_shared::record::Record;
use donewhen_shared::settings::{Name, Settings};
use donewhen_shared::{Result, text};

use super::{Invocation, finish, resume};
use crate::driver::Run;
use crate::driver::{self, Sent};
use crate::remote;
use crate::view;

/// Exits 0 only if the remote now has everything.
pub fn push(call: &Invocation) -> Result<u8> {
    let repo = call.repo()?;
    let (record, mut settings, _lock) = resume::take(call, &repo)?;
    // Whoever asked for a pull request alone did not ask to publish the prompts and replies.
    if record.state.proposal.is_none() {
        let mut frozen = settings.freeze();
        frozen.insert(Name::Push.to_string(), "true".into());
        settings = settings.thaw(&frozen)?;
    }
    remote::preflight(&repo, &settings, &record.state.start.start_branch)?;
    let (run, sent) = send(repo, &record, settings)?;
    if let Some(url) = run.recorder.state().summary(false).pull_request {
        view::print(&text::printable(&url));
    }
    let code = sent.tell(sent.owed.into());
    Ok(run.context.interrupt.exit_code().unwrap_or(code))
}

/// The closing card of a run that has ended, after any push that it still owes.
pub fn show_ended(call: &Invocation, repo: Repo, record: &Record, with: Settings) -> Result<u8> {
    if !with.run.push && record.state.proposal.is_none() {
        return Ok(finish::show(call, &record.state));
    }
    let (run, sent) = send(repo, record, with)?;
    Ok(sent.tell(finish::show(call, &run.recorder.state())))
}

fn send(repo: Repo, record: &Record, settings: Settings) -> Result<(Run, Sent)> {
    let run = Run::reopen(repo, record, settings)?;
    let sent = driver::send(&run);
    if record.state.landing_result.is_some() {
        run.context.remove_checkouts();
    }
    Ok((run, sent))
}
