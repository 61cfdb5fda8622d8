//! `status` and `history`: how the project's runs stand.

use donewhen_shared::git::Repo;
use donewhen_shared::record::{self, Cost, Record, RunRef, Summary};
use donewhen_shared::{Result, text};

use super::context::CommandContext;
use super::inbox::{self, Inbox};
use super::lookup::is_running;
use crate::cli::RunQuery;
use crate::store::{QueueFiles, RunFiles};
use crate::view::{self, Format, card, run_list};
use crate::{driver, remote};

const NO_RUNS: &str = "No runs yet. `implement-loop` starts one.";

/// Shows the named run; or else the latest, and all that waits for the user.
pub fn status(context: &CommandContext, RunQuery { run, format }: &RunQuery) -> Result<u8> {
    let repo = context.repo()?;
    let runs = if run.stamp.is_none() { record::runs(&repo)? } else { Vec::new() };
    let record = match (&run.stamp, runs.first()) {
        (Some(stamp), _) => Some(Record::find(&repo, Some(stamp))?),
        (None, latest) => latest.map(|it| Record::open(&repo, it)).transpose()?,
    };
    let summary = record.as_ref().map(|it| it.state.summary(is_running(&repo, it)));
    if format.json {
        view::print_json(
            &[Vec::from_iter(summary), summaries(&repo, runs.iter().skip(1))].concat(),
        );
        return Ok(0);
    }
    match record.zip(summary) {
        Some((record, summary)) => show_run(&repo, &record, &summary, *format),
        None => view::print(NO_RUNS),
    }
    if run.stamp.is_none() {
        show_the_rest(&repo, &runs, *format);
    }
    Ok(0)
}

pub fn history(context: &CommandContext, format: Format) -> Result<u8> {
    let repo = context.repo()?;
    let (runs, drafting) = (summaries(&repo, &record::runs(&repo)?), Cost::of_drafting(&repo));
    let mut text = run_list(&runs, NO_RUNS);
    let (landed, total) = (
        runs.iter().filter(|it| it.commit.is_some()).count(),
        drafting + runs.iter().map(|it| it.cost).sum(),
    );
    if !runs.is_empty() {
        text += &format!("\n\n{landed} of {} landed.", text::count(runs.len(), "run"));
    }
    if total.usd.is_some() {
        let part = drafting.usd.map(|_| format!(", of which {drafting} went on drafting briefs"));
        text += &format!(" The cost is {total}{}.", part.unwrap_or_default());
    }
    format.print(&runs, &text);
    Ok(0)
}

fn show_run(repo: &Repo, record: &Record, summary: &Summary, format: Format) {
    let files = RunFiles::of(repo, &summary.stamp);
    card::print(format, &record.state, summary, files.is_running().then(|| files.live()));
    if let Some(ago) = remote::running_elsewhere(repo, record).map(text::duration) {
        view::print(&format!(
            "\nIt runs on another machine. The last step known here was {ago} ago; \
             `git fetch` brings later ones."
        ));
    }
}

fn show_the_rest(repo: &Repo, runs: &[RunRef], format: Format) {
    let (width, coloured) = format.terminal();
    for queue in QueueFiles::all(repo).filter(|it| it.process().is_running()) {
        let card =
            driver::queue::view(repo, &queue, &queue.state(), queue.elapsed_ms()).card(width);
        view::print(&format!("\n{}", view::table::strip_unless(coloured, &card)));
    }
    let Inbox { items, running, unread } = inbox::gather(repo, runs);
    if !running.is_empty() {
        view::print(&format!("\nOther runs that are running:\n{}", run_list(&running, "")));
    }
    if !items.is_empty() {
        view::print(&format!("\n{}", view::inbox::render(&items)));
    }
    if unread > 0 {
        view::print(&format!(
            "{} may wait too; `implement-loop history` lists every run.",
            text::count(unread, "older run")
        ));
    }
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
