//! `resume --all` and `stop --all`: the user's runs in every project on this machine.

use std::time::Duration;

use donewhen_shared::git::{Repo, path_from};
use donewhen_shared::ids::Stamp;
use donewhen_shared::process::Interrupt;
use donewhen_shared::process::{Ending, Flow, Job, Lines, Stream};
use donewhen_shared::record::Record;
use donewhen_shared::{Context, Result, files};

use super::{Invocation, control, status};
use crate::store::PROJECT_POINTER;
use crate::store::Request;
use crate::store::RunFiles;
use crate::view;

/// Each run that has checkouts, and so has not ended, with its project.
fn unfinished(call: &Invocation) -> Result<Vec<(Repo, Stamp)>> {
    let projects = files::children(&call.env.state_folder()?.join("projects"));
    let find = |folder: std::path::PathBuf| {
        let root = path_from(&std::fs::read(folder.join(PROJECT_POINTER)).ok()?);
        let repo = Repo::discover(&root, &call.env, &call.runner).ok()?;
        Some((repo, Stamp::parse(folder.file_name()?.to_str()?)?))
    };
    Ok(projects.iter().flat_map(|project| files::children(project)).filter_map(find).collect())
}

pub fn stop(call: &Invocation) -> Result<u8> {
    let mut running = unfinished(call)?;
    running.retain(|(repo, stamp)| RunFiles::of(repo, stamp).is_running());
    for (repo, stamp) in &running {
        control::deliver(&RunFiles::of(repo, stamp), &Request::StopNow)?;
        view::print(&format!("Run {stamp} in {} is stopping now.", repo.root.display()));
    }
    if running.is_empty() {
        view::print("No run is running.");
    }
    Ok(0)
}

/// Resumes them in parallel, each in a process of its own. Exits as the worst of them does.
pub fn resume(call: &Invocation) -> Result<u8> {
    let mut idle = unfinished(call)?;
    idle.retain(|(repo, stamp)| {
        let unended =
            Record::find(repo, Some(stamp)).is_ok_and(|it| it.state.landing_result.is_none());
        unended && !RunFiles::of(repo, stamp).is_running()
    });
    let interrupt = Interrupt::listen()?;
    let codes = std::thread::scope(|scope| {
        let interrupt = &interrupt;
        let start = |run| scope.spawn(move || resume_one(call, run, interrupt));
        let threads: Vec<_> = idle.iter().map(start).collect();
        threads.into_iter().map(|it| it.join().unwrap_or(Ok(1))).collect::<Result<Vec<u8>>>()
    })?;
    let summary = |(repo, stamp): &(Repo, Stamp)| {
        Ok(Record::find(repo, Some(stamp))?.state.summary(RunFiles::of(repo, stamp).is_running()))
    };
    let summaries = idle.iter().rev().map(summary).collect::<Result<Vec<_>>>()?;
    if call.flag("json") {
        view::print_json(&summaries);
    } else if summaries.is_empty() {
        view::print("No run is waiting to be resumed.");
    } else {
        view::print(&status::listing(&summaries));
    }
    Ok(interrupt.exit_code().or(codes.into_iter().max()).unwrap_or(0))
}

fn resume_one(
    call: &Invocation,
    (repo, stamp): &(Repo, Stamp),
    interrupt: &Interrupt,
) -> Result<u8> {
    let program = std::env::current_exe().context("find this program")?;
    let own_args = std::env::args_os().skip(1).filter(|arg| arg != "--all" && arg != "--json");
    let own_args = own_args.chain(["--leave-others".into()]);
    let mut job =
        Job::new(program, &repo.root, call.env.clone(), Duration::MAX).args(own_args).args([stamp]);
    job.cancel = interrupt.cancel.clone();
    if call.flag("detach") {
        // A watchdog would end the very process that is meant to stay.
        job.supervision = donewhen_shared::process::Supervision::Group;
    }
    let mut lines = Lines::new(2000);
    let output = call.runner.stream(job, &mut |stream, bytes| {
        if stream == Stream::Stderr {
            lines.push(bytes, |line| view::tell(&format!("[{stamp}] {line}")));
        }
        Flow::Continue
    })?;
    view::tell(&output.stdout.text());
    Ok(if let Ending::Exited(code) = output.ending { code as u8 } else { 1 })
}
