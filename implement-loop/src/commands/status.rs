//! `status` and `history`: how the project's runs stand. Neither changes anything.

use donewhen_shared::git::Repo;
use donewhen_shared::record::{self, Record, RunRef, Summary};
use donewhen_shared::{Result, text};

use super::context::CommandContext;
use super::lookup::is_running;
use crate::cli::RunQuery;
use crate::remote;
use crate::store::{RunFiles, checkouts_folder};
use crate::view::{self, Format, card, run_list};

/// Shows the named run; or else the latest, and every other that has not ended.
pub fn status(context: &CommandContext, RunQuery { run, format }: &RunQuery) -> Result<u8> {
    let repo = context.repo()?;
    let runs = record::runs(&repo)?;
    if runs.is_empty() && run.stamp.is_none() {
        return history(context, *format);
    }
    let record = Record::find(&repo, run.stamp.as_deref())?;
    let summary = record.state.summary(is_running(&repo, &record));
    let others = runs.iter().skip(1).filter(|_| run.stamp.is_none());
    if format.json {
        view::print_json(&[vec![summary], summaries(&repo, others)].concat());
        return Ok(0);
    }
    let files = RunFiles::of(&repo, &summary.stamp);
    card::print(*format, &record.state, &summary, files.is_running().then(|| files.live()));
    if let Some(ago) = remote::running_elsewhere(&repo, &record).map(text::duration) {
        view::print(&format!(
            "\nIt runs on another machine. The last step known here was {ago} ago; \
             `git fetch` brings later ones."
        ));
    }
    // A run that has ended has no checkouts, so its record need not be read.
    let is_unfinished = |other: &&RunRef| {
        checkouts_folder(&repo, &other.stamp).is_ok_and(|it| it.exists())
            || RunFiles::of(&repo, &other.stamp).is_running()
    };
    let others = summaries(&repo, others.filter(is_unfinished));
    if !others.is_empty() {
        view::print(&format!("\nOther runs that have not ended:\n{}", run_list(&others, "")));
    }
    Ok(0)
}

pub fn history(context: &CommandContext, format: Format) -> Result<u8> {
    let repo = context.repo()?;
    let runs = summaries(&repo, &record::runs(&repo)?);
    format.print(&runs, &run_list(&runs, "No runs yet. `implement-loop` starts one."));
    Ok(0)
}

/// A record that cannot be read is reported, and the others are still listed.
fn summaries<'a>(repo: &Repo, runs: impl IntoIterator<Item = &'a RunRef>) -> Vec<Summary> {
    let summary = |run: &RunRef| {
        // The lock is looked at first, so that a run which ends meanwhile is not "interrupted".
        let running = RunFiles::of(repo, &run.stamp).is_running();
        let record = Record::open(repo, run).inspect_err(|it| view::tell(&it.render())).ok()?;
        Some((record.state.started_at, record.state.summary(running || is_running(repo, &record))))
    };
    let mut summaries: Vec<_> = runs.into_iter().filter_map(summary).collect();
    summaries.sort_by_key(|(started_at, _)| std::cmp::Reverse(*started_at));
    summaries.into_iter().map(|(_, summary)| summary).collect()
}
