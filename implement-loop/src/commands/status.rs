//! Looking at runs: `status`, `history`, `watch` and `report`. None of them changes anything.

use std::time::Duration;

use donewhen_shared::git::Repo;
use donewhen_shared::record::{self, Record, State, Summary};
use donewhen_shared::{Result, files, text};

use super::{Invocation, finish};
use crate::remote;
use crate::store::RunFiles;
use crate::view::LiveStatus;
use crate::view::{self, Screen, narrate, table};

const FRAME: Duration = Duration::from_millis(100);
const FRAMES_PER_READ: u64 = 5;

/// The latest or named run, and beside the latest every other that has not ended.
pub fn status(call: &Invocation) -> Result<u8> {
    let repo = call.repo()?;
    let runs = record::runs(&repo)?;
    if runs.is_empty() && call.text("stamp").is_none() {
        return history(call);
    }
    let record = call.record(&repo)?;
    let (running, first) = (is_running(&repo, &record), &record.state);
    let files = RunFiles::of(&repo, &first.start.stamp);
    // A run that has ended has no checkouts, so its record need not be read.
    let unfinished = |run: &&record::RunRef| {
        crate::store::checkouts_folder(&repo, &run.stamp).is_ok_and(|it| it.exists())
            || RunFiles::of(&repo, &run.stamp).is_running()
    };
    let others = runs.iter().skip(1).filter(|_| call.text("stamp").is_none());
    if call.flag("json") {
        let all = [vec![first.summary(running)], summaries(&repo, others)].concat();
        view::print_json(&all);
        return Ok(0);
    }
    let elsewhere = LiveStatus { elapsed_ms: first.elapsed_ms, activities: Vec::new() };
    let live = if files.is_running() { files.live() } else { elsewhere };
    finish::print_card(first, running.then_some(&live));
    if let Some(silence) = remote::running_elsewhere(&repo, &record) {
        let ago = text::duration(silence);
        view::print(&format!(
            "\nIt runs on another machine. The last step known here was {ago} ago; \
             `git fetch` brings later ones."
        ));
    }
    let others = summaries(&repo, others.filter(unfinished));
    if !others.is_empty() {
        view::print(&format!("\nOther runs that have not ended:\n{}", listing(&others)));
    }
    Ok(0)
}

pub fn history(call: &Invocation) -> Result<u8> {
    let repo = call.repo()?;
    let summaries = summaries(&repo, &record::runs(&repo)?);
    if call.flag("json") {
        view::print_json(&summaries);
    } else if summaries.is_empty() {
        view::print("No runs yet. `implement-loop` starts one.");
    } else {
        view::print(&listing(&summaries));
    }
    Ok(0)
}

pub fn report(call: &Invocation) -> Result<u8> {
    let repo = call.repo()?;
    let record = call.record(&repo)?;
    let running = is_running(&repo, &record);
    match call.text("html") {
        None => view::print(view::report::markdown(&record.state, running).trim_end()),
        Some("-") => view::print(&view::page::render(&repo, &record, running)?),
        Some(file) => {
            files::write(&call.folder.join(file), view::page::render(&repo, &record, running)?)?;
            view::tell(&format!("Wrote {}.", text::printable(file)));
        }
    }
    Ok(0)
}

/// Exits as the run does. Ctrl-C ends only the watching.
pub fn watch(call: &Invocation) -> Result<u8> {
    let repo = call.repo()?;
    let mut record = super::control::running_or_latest(call, &repo)?;
    super::other_machine::refuse_if_elsewhere(&repo, &record)?;
    let stamp = record.state.start.stamp.clone();
    let (files, screen) = (RunFiles::of(&repo, &stamp), Screen::on_stderr(&call.env));
    let (mut told, mut so_far) = (0, State::fold([]));
    for frame in 0.. {
        let running = files.is_running();
        if !running || frame % FRAMES_PER_READ == 0 {
            let tip = repo.branch_tip(&record::branch(&stamp))?;
            if tip.is_some_and(|tip| tip != record.commit) {
                record = Record::find(&repo, Some(&stamp))?;
            }
        }
        for entry in record.entries.iter().skip(told) {
            so_far.apply(entry);
            screen.log_at(entry.at, &narrate(&entry.event, &so_far));
        }
        told = record.entries.len();
        if !running {
            break;
        }
        if screen.is_live() {
            let mut live = files.live();
            // The live comes once a second; this keeps the spinner turning in between.
            live.elapsed_ms = live.elapsed_ms / 1000 * 1000 + frame % 10 * 100;
            screen.draw(&table::live(&record.state, &live, screen.size()));
        }
        std::thread::sleep(FRAME);
    }
    screen.clear();
    Ok(finish::show(call, &record.state))
}

/// Here, or as far as can be told, on another machine.
fn is_running(repo: &Repo, record: &Record) -> bool {
    RunFiles::of(repo, &record.state.start.stamp).is_running()
        || remote::running_elsewhere(repo, record).is_some()
}

/// One unreadable record does not hide the others.
fn summaries<'a>(repo: &Repo, runs: impl IntoIterator<Item = &'a record::RunRef>) -> Vec<Summary> {
    let summary = |run: &record::RunRef| {
        let running = RunFiles::of(repo, &run.stamp).is_running();
        let record = Record::open(repo, run).inspect_err(|error| view::tell(&error.render()));
        let record = record.ok()?;
        Some(record.state.summary(running || is_running(repo, &record)))
    };
    runs.into_iter().filter_map(summary).collect()
}

pub fn listing(summaries: &[Summary]) -> String {
    let line = |it: &Summary| {
        let passing = it
            .definitions
            .iter()
            .filter(|definition| definition.state == record::DefinitionState::Pass)
            .count();
        format!(
            "{:18} {:13} {:>5} {:>6} {:>7}  {}",
            text::one_line(&it.stamp, 24),
            it.outcome.to_string(),
            format!("{passing}/{}", it.definitions.len()),
            text::duration(Duration::from_secs(it.seconds)),
            it.cost_usd.map_or("-".into(), view::dollars),
            text::one_line(&it.title, 60),
        )
    };
    summaries.iter().map(line).collect::<Vec<_>>().join("\n")
}
