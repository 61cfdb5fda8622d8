//! `resume --all` and `stop --all`: the user's runs in every project on this machine.

use std::path::PathBuf;
use std::time::Duration;

use donewhen_shared::git::{Repo, path_from};
use donewhen_shared::ids::Stamp;
use donewhen_shared::process::{Ending, Flow, Interrupt, Job, Lines, Stream, Supervision};
use donewhen_shared::record::Record;
use donewhen_shared::{Context, Result, files};

use super::context::CommandContext;
use super::control;
use crate::cli::DriveArgs;
use crate::store::{PROJECT_POINTER, Request, RunFiles};
use crate::view;

pub fn stop(context: &CommandContext) -> Result<u8> {
    let mut running = unfinished_runs(context)?;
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

/// Resumes the runs in parallel, each in a process of its own. Returns the highest exit code.
pub fn resume(context: &CommandContext, args: DriveArgs) -> Result<u8> {
    let mut idle = unfinished_runs(context)?;
    idle.retain(|(repo, stamp)| {
        Record::find(repo, Some(stamp)).is_ok_and(|it| it.state.landing_result.is_none())
            && !RunFiles::of(repo, stamp).is_running()
    });
    let interrupt = Interrupt::listen()?;
    let program = std::env::current_exe().context("find this program")?;
    let resume_one = |(repo, stamp): &(Repo, Stamp)| {
        // This is our own program, which confines what it starts.
        let mut job =
            Job::new(&program, &repo.root, context.env.clone(), Duration::MAX).unconfined();
        job.cancel = interrupt.cancel.clone();
        if args.detach {
            // A watchdog would also end the detached process.
            job.supervision = Supervision::Group;
        }
        let flags = std::env::args_os().skip(1).filter(|arg| arg != "--all" && arg != "--json");
        run_and_relay(context, job.args(flags).args(["--leave-others", stamp]), stamp)
    };
    let codes = std::thread::scope(|scope| {
        let threads: Vec<_> = idle.iter().map(|run| scope.spawn(|| resume_one(run))).collect();
        threads.into_iter().map(|it| it.join().unwrap_or(Ok(1))).collect::<Result<Vec<u8>>>()
    })?;
    let summary = |(repo, stamp): &(Repo, Stamp)| {
        Ok(Record::find(repo, Some(stamp))?.state.summary(RunFiles::of(repo, stamp).is_running()))
    };
    let summaries = idle.iter().rev().map(summary).collect::<Result<Vec<_>>>()?;
    args.format.print(&summaries, &view::run_list(&summaries, "No run is waiting to be resumed."));
    Ok(interrupt.exit_code().or(codes.into_iter().max()).unwrap_or(0))
}

/// Each run that still has checkouts, with its project.
fn unfinished_runs(context: &CommandContext) -> Result<Vec<(Repo, Stamp)>> {
    let projects = files::children(&context.env.state_folder()?.join("projects"));
    let find = |folder: PathBuf| {
        let root = path_from(&std::fs::read(folder.join(PROJECT_POINTER)).ok()?);
        let repo = Repo::discover(&root, &context.env, &context.runner).ok()?;
        Some((repo, Stamp::parse(folder.file_name()?.to_str()?)?))
    };
    Ok(projects.iter().flat_map(|project| files::children(project)).filter_map(find).collect())
}

/// Shows the job's progress with `stamp` before each line, and returns its exit code.
fn run_and_relay(context: &CommandContext, job: Job, stamp: &Stamp) -> Result<u8> {
    let mut lines = Lines::new(2000);
    let output = context.runner.stream(job, &mut |stream, bytes| {
        if stream == Stream::Stderr {
            lines.push(bytes, |line| view::tell(&format!("[{stamp}] {line}")));
        }
        Flow::Continue
    })?;
    view::tell(&output.stdout.text());
    Ok(if let Ending::Exited(code) = output.ending { code as u8 } else { 1 })
}
