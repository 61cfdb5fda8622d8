//! Runs that another machine has, or has had.

use donewhen_shared::git::Repo;
use donewhen_shared::record::Record;
use donewhen_shared::settings::Settings;
use donewhen_shared::{Error, Result, text};

use super::Invocation;
use crate::remote::{self, Remote};
use crate::view;

/// The run that was asked for. With `--push`, one that this clone lacks is looked for on the remote.
pub fn find_or_fetch(call: &Invocation, repo: &Repo) -> Result<Record> {
    call.record(repo).or_else(|unknown| {
        let settings = Settings::load(&call.args, &call.env, None)?;
        if !settings.run.push {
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
    let Some(silence) = remote::running_elsewhere(repo, record) else { return Ok(()) };
    let (stamp, ago) = (text::one_line(&record.state.start.stamp, 40), text::duration(silence));
    let seems = format!("run {stamp} seems to be under way on another machine (a step {ago} ago)");
    Err(Error::usage(seems).hint(format!(
        "`git fetch` and `implement-loop status` follow it; `implement-loop resume {stamp}` takes \
         it over"
    )))
}
