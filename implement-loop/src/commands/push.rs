//! `push`, and what `resume` does about runs that other machines have had.

use donewhen_shared::git::Repo;
use donewhen_shared::record::Record;
use donewhen_shared::settings::Settings;
use donewhen_shared::{Error, Result, text};

use super::{Invocation, finish, resume};
use crate::remote::{self, Remote, Sent};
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

/// The run that was asked for. With `--push`, one that this clone lacks is looked for on the remote.
pub fn find_or_fetch(call: &Invocation, repo: &Repo) -> Result<Record> {
    call.record(repo).or_else(|unknown| {
        let settings = Settings::load(&call.args, &call.env, None)?;
        if !settings.is_on("push") {
            return Err(unknown);
        }
        Remote::find(repo, &settings, &repo.current_branch()?.unwrap_or_default())?.fetch_runs()?;
        call.record(repo)
    })
}

/// The latest run may be a colleague's, so one that is under way elsewhere must be named.
pub fn take_over(call: &Invocation, repo: &Repo, record: &Record) -> Result<()> {
    let refusal = refuse_if_elsewhere(repo, record);
    match refusal {
        Err(seems) if call.text("stamp").is_some() && !call.flag("leave-others") => {
            view::tell(&format!("! {seems}; with --push, it stops there at its next step"));
            Ok(())
        }
        _ => refusal,
    }
}

pub fn refuse_if_elsewhere(repo: &Repo, record: &Record) -> Result<()> {
    let Some(silence) = remote::elsewhere(repo, record) else { return Ok(()) };
    let (stamp, ago) = (text::one_line(&record.state.start.stamp, 40), text::duration(silence));
    let seems = format!("run {stamp} seems to be under way on another machine (a step {ago} ago)");
    Err(Error::usage(seems).hint(format!(
        "`git fetch` and `implement-loop status` follow it; `implement-loop resume {stamp}` takes \
         it over"
    )))
}
