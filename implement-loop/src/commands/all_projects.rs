//! `resume --all` and `stop --all`: the user's runs and queues in every project on this machine.

use std::path::{Path, PathBuf};
use std::time::Duration;

use donewhen_shared::git::{Repo, path_from};
use donewhen_shared::ids::Stamp;
use donewhen_shared::process::{Interrupt, Job, Supervision};
use donewhen_shared::record::Record;
use donewhen_shared::{Context, Result, files};

use super::context::CommandContext;
use super::control;
use crate::cli::DriveArgs;
use crate::driver::queue::{POINTER_FOLDER, run_and_relay};
use crate::policy::queue;
use crate::store::{PROJECT_POINTER, QueueFiles, Request, RunFiles};
use crate::view::{self, Screen};

pub fn stop(context: &CommandContext) -> Result<u8> {
    let mut queues = queues(context)?;
    queues.retain(|(_, queue)| queue.process().is_running());
    queues.iter().try_for_each(|(_, queue)| control::stop_queue(queue, true))?;
    let mut running = unfinished_runs(context)?;
    running.retain(|(repo, stamp)| RunFiles::of(repo, stamp).is_running());
    for (repo, stamp) in &running {
        control::deliver(&RunFiles::of(repo, stamp), &Request::StopNow)?;
        view::print(&format!("Run {stamp} in {} is stopping now.", repo.root.display()));
    }
    if running.is_empty() && queues.is_empty() {
        view::print("No run is running.");
    }
    Ok(0)
}

/// Resumes the runs and queues in parallel, each in a process of its own. Returns the highest exit code.
pub fn resume(context: &CommandContext, args: DriveArgs) -> Result<u8> {
    let mut queues = queues(context)?;
    queues.retain(|(_, it)| {
        !it.process().is_running() && queue::is_interrupted(&it.state(), it.elapsed_ms())
    });
    let runs_of = |(repo, queue): &(Repo, QueueFiles)| {
        let stamps = queue.state().slots.into_iter().filter_map(|slot| slot.stamp);
        Vec::from_iter(stamps.map(|stamp| (repo.clone(), stamp)))
    };
    let (mut idle, queued) =
        (unfinished_runs(context)?, Vec::from_iter(queues.iter().flat_map(runs_of)));
    idle.retain(|(repo, stamp)| {
        Record::find(repo, Some(stamp)).is_ok_and(|it| it.state.landing_result.is_none())
            && !RunFiles::of(repo, stamp).is_running()
            && !queued.iter().any(|it| (&it.0.common, &it.1) == (&repo.common, stamp))
    });
    let (interrupt, screen) = (Interrupt::listen()?, Screen::default());
    let program = std::env::current_exe().context("find this program")?;
    let resume_one = |repo: &Repo, command: [&str; 2], name: &str| {
        // This is our own program, which confines what it starts.
        let mut job =
            Job::new(&program, &repo.root, context.env.clone(), Duration::MAX).unconfined();
        job.cancel = interrupt.cancel.clone();
        if args.detach {
            // A watchdog would also end the detached process.
            job.supervision = Supervision::Group;
        }
        let flags =
            std::env::args_os().skip_while(|arg| !arg.as_encoded_bytes().starts_with(b"--"));
        let flags = flags.filter(|arg| arg != "--all" && arg != "--json");
        let job = job.args(command).args([name]).args(flags);
        let (code, card) = run_and_relay(&context.runner, job, name, &screen)?;
        view::tell(&card);
        Ok(code)
    };
    let codes = std::thread::scope(|scope| {
        let runs = idle.iter().map(|(repo, stamp)| (repo, ["resume", "--leave-others"], stamp));
        let all =
            runs.chain(queues.iter().map(|(repo, it)| (repo, ["queue", "--resume"], &it.plan.id)));
        let threads: Vec<_> = all
            .map(|(repo, command, name)| scope.spawn(move || resume_one(repo, command, name)))
            .collect();
        threads.into_iter().map(|it| it.join().unwrap_or(Ok(1))).collect::<Result<Vec<u8>>>()
    })?;
    idle.extend(queues.iter().flat_map(runs_of));
    let summary = |(repo, stamp): &(Repo, Stamp)| {
        Some(
            Record::find(repo, Some(stamp))
                .ok()?
                .state
                .summary(RunFiles::of(repo, stamp).is_running()),
        )
    };
    let summaries: Vec<_> = idle.iter().rev().filter_map(summary).collect();
    args.format.print(&summaries, &view::run_list(&summaries, "No run is waiting to be resumed."));
    Ok(interrupt.exit_code().or(codes.into_iter().max()).unwrap_or(0))
}

/// Each run that still has checkouts, with its project.
fn unfinished_runs(context: &CommandContext) -> Result<Vec<(Repo, Stamp)>> {
    let find = |folder: PathBuf| {
        Some((Stamp::parse(folder.file_name()?.to_str()?)?, project_of(context, &folder)?))
    };
    let folders = projects(context)?.into_iter().flat_map(|project| files::children(&project));
    Ok(folders.filter_map(find).map(|(stamp, repo)| (repo, stamp)).collect())
}

fn queues(context: &CommandContext) -> Result<Vec<(Repo, QueueFiles)>> {
    let repos = projects(context)?
        .into_iter()
        .filter_map(|it| project_of(context, &it.join(POINTER_FOLDER)));
    Ok(repos
        .flat_map(|repo| QueueFiles::all(&repo).map(move |queue| (repo.clone(), queue)))
        .collect())
}

fn projects(context: &CommandContext) -> Result<Vec<PathBuf>> {
    Ok(files::children(&context.env.state_folder()?.join("projects")))
}

fn project_of(context: &CommandContext, folder: &Path) -> Option<Repo> {
    let root = path_from(&std::fs::read(folder.join(PROJECT_POINTER)).ok()?);
    Repo::discover(&root, &context.env, &context.runner).ok()
}
