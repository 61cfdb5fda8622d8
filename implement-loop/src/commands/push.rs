//! `push`: sending what a run still owes its remote.

use donewhen_shared::git::Repo;
use donewhen_shared::record::Record;
use donewhen_shared::settings::Settings;
use donewhen_shared::{Error, Result, text};

use super::{Invocation, finish, resume};
use crate::remote::{self, Sent};
use crate::run::Run;
use crate::view;

/// Exits 0 only if the remote now has everything.
pub fn push(call: &Invocation) -> Result<u8> {
    let repo = call.repo()?;
    let (record, mut settings, _lock) = resume::take(call, &repo)?;
    // Whoever asked for a pull request alone did not ask to publish the prompts and replies.
    if record.state.proposal.is_none() {
        let mut frozen = settings.freeze();
        frozen.insert("push".into(), "true".into());
        settings = settings.thaw(&frozen)?;
    }
    remote::preflight(&repo, &settings, &record.state.start.start_branch)?;
    let (run, sent) = send(repo, &record, settings)?;
    if let Some(url) = run.state().summary(false).pull_request {
        view::print(&text::printable(&url));
    }
    let code = sent.tell(sent.owed.into());
    Ok(run.interrupt.exit_code().unwrap_or(code))
}

/// The closing card of a run that has ended, after any push that it still owes.
pub fn show_ended(call: &Invocation, repo: Repo, record: &Record, with: Settings) -> Result<u8> {
    if !with.is_on("push") && record.state.proposal.is_none() {
        return Ok(finish::show(call, &record.state));
    }
    let (run, sent) = send(repo, record, with)?;
    Ok(sent.tell(finish::show(call, &run.state())))
}

fn send(repo: Repo, record: &Record, settings: Settings) -> Result<(Run, Sent)> {
    let run = resume::reopen(repo, record, settings, Err(Error::failed("a push calls no agent")))?;
    let sent = remote::send(&run);
    if record.state.handoff.is_some() {
        run.tidy();
    }
    Ok((run, sent))
}
