//! Drives a queue. Each turn of an entry is a process of its own, so that a hundred runs take no more
//! memory than one, and none can end the others.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use donewhen_shared::cancel::Cancel;
use donewhen_shared::git::Repo;
use donewhen_shared::process::{Ending, Flow, Interrupt, Job, Lines, Runner, Stream};
use donewhen_shared::record::{self, Cost, Record};
use donewhen_shared::{Context, Result, files};

use super::awake;
use crate::policy::queue::{self, Phase, QueueEvent, QueueState, QueueStep, RunResult};
use crate::store::{PROJECT_POINTER, QueueFiles, Request, RunFiles};
use crate::view::queue::QueueView;
use crate::view::{LiveStatus, Screen};

/// In a project's state folder, for `resume --all` and `stop --all`.
pub const POINTER_FOLDER: &str = "queues";
const TICK: Duration = Duration::from_millis(100);
const SAVE_EVERY: Duration = Duration::from_secs(1);

/// An entry's process.
struct Child {
    cancel: Cancel,
    /// The queue's stop, as it was last passed on.
    stop: Option<bool>,
}

/// Goes on until nothing more can start, or until a signal. The caller holds the queue's lock.
pub fn drive(
    repo: &Repo,
    queue: &QueueFiles,
    interrupt: &Interrupt,
    screen: &Screen,
) -> Result<()> {
    let pointer = repo.state_folder()?.join(POINTER_FOLDER).join(PROJECT_POINTER);
    files::write(&pointer, repo.root.as_os_str().as_encoded_bytes())?;
    let program = std::env::current_exe().context("find this program")?;
    let (runner, over) =
        (repo.runner.clone().with_busy_lock(queue.process().busy()), interrupt.cancel.child());
    let (before_ms, opened, mut saved) = (queue.elapsed_ms(), Instant::now(), Instant::now());
    let elapsed_ms = || before_ms + opened.elapsed().as_millis() as u64;
    let (mut children, (sender, exits)) = (BTreeMap::new(), mpsc::channel());
    let result = std::thread::scope(|scope| {
        scope.spawn(|| awake::keep(repo, &over));
        let mut take_step = || {
            let state = queue.state();
            match queue::next(&state, elapsed_ms()) {
                QueueStep::End => return Ok(false),
                QueueStep::Start { entry, turn } => {
                    queue.record(&QueueEvent::Started { entry, turn })?;
                    let (job, sender, runner) =
                        (job(repo, &program, queue, entry, &over), sender.clone(), &runner);
                    children.insert(entry, Child { cancel: job.cancel.clone(), stop: None });
                    let name = &queue.plan.entries[entry].name;
                    scope.spawn(move || {
                        sender.send((entry, run_and_relay(runner, job, name, screen)))
                    });
                }
                QueueStep::Wait => {
                    pass_on_stop(repo, &state, &mut children)?;
                    if screen.is_live() {
                        screen.draw(&view(repo, queue, &state, elapsed_ms()).live(screen.size()));
                    }
                    if let Some((entry, ended)) =
                        exits.recv_timeout(TICK).ok().filter(|_| !over.is_set())
                    {
                        children.remove(&entry);
                        record_end(repo, queue, entry, ended?.0)?;
                    }
                }
            }
            if saved.elapsed() >= SAVE_EVERY {
                saved = Instant::now();
                queue.set_elapsed_ms(elapsed_ms())?;
            }
            Ok(!over.is_set())
        };
        let result = std::iter::repeat_with(&mut take_step)
            .find(|it: &Result<bool>| !matches!(it, Ok(true)));
        over.set();
        result
    });
    screen.clear();
    result.transpose().and(queue.set_elapsed_ms(elapsed_ms()))
}

/// The queue with what each of its runs is doing now.
pub fn view<'a>(
    repo: &Repo,
    queue: &QueueFiles,
    state: &'a QueueState,
    elapsed_ms: u64,
) -> QueueView<'a> {
    let is_running = queue.process().is_running();
    let running =
        state.slots.iter().enumerate().filter(|(_, it)| is_running && it.phase == Phase::Running);
    let live = running.map(|(entry, slot)| {
        let files = slot.stamp.as_ref().map(|stamp| RunFiles::of(repo, stamp));
        (entry, files.map_or_else(LiveStatus::default, |it| it.live()))
    });
    QueueView { state, elapsed_ms, is_running, live: live.collect(), summaries: BTreeMap::new() }
}

/// The run that an entry has, if its branch was ever made.
pub fn run_of(repo: &Repo, state: &QueueState, entry: usize) -> Result<Option<Record>> {
    let Some(stamp) = &state.slots[entry].stamp else { return Ok(None) };
    let run = record::local_tip(repo, stamp)?
        .map(|commit| record::RunRef { stamp: stamp.clone(), commit });
    run.map(|run| Record::open(repo, &run)).transpose()
}

/// Shows the job's progress with `name` before each line, and returns its exit code and its stdout.
pub fn run_and_relay(
    runner: &Runner,
    job: Job,
    name: &str,
    screen: &Screen,
) -> Result<(u8, String)> {
    let mut lines = Lines::new(2000);
    let output = runner.stream(job, &mut |stream, bytes| {
        if stream == Stream::Stderr && !screen.is_live() {
            lines.push(bytes, |line| {
                if !line.is_empty() {
                    screen.say(&format!("[{name}] {line}"));
                }
            });
        }
        Flow::Continue
    })?;
    Ok((
        if let Ending::Exited(code) = output.ending { code as u8 } else { 1 },
        output.stdout.text(),
    ))
}

fn job(repo: &Repo, program: &Path, queue: &QueueFiles, entry: usize, over: &Cancel) -> Job {
    // This is our own program, which confines what it starts.
    let job = Job::new(program, &repo.root, repo.env.clone(), Duration::MAX).unconfined();
    Job { cancel: over.child(), ..job }.args(["queue-entry", &queue.plan.id, &entry.to_string()])
}

fn pass_on_stop(
    repo: &Repo,
    state: &QueueState,
    children: &mut BTreeMap<usize, Child>,
) -> Result<()> {
    for (entry, child) in children.iter_mut().filter(|(_, it)| it.stop != state.stop) {
        child.stop = state.stop;
        let files = state.slots[*entry].stamp.as_ref().map(|stamp| RunFiles::of(repo, stamp));
        match files.filter(RunFiles::is_running) {
            Some(files) => drop(files.send(&if state.stop == Some(true) {
                Request::StopNow
            } else {
                Request::Stop
            })?),
            // It is still drafting its brief.
            None => child.cancel.set(),
        }
    }
    Ok(())
}

fn record_end(repo: &Repo, queue: &QueueFiles, entry: usize, code: u8) -> Result<()> {
    let state = queue.state();
    let result =
        run_of(repo, &state, entry).ok().flatten().map(|run| RunResult::of(&run.state, code));
    if result.is_none() && state.slots[entry].failure.is_none() {
        let why = format!("its process ended with exit code {code}");
        queue.record(&QueueEvent::Failed { entry, why, cost: Cost::default() })?;
    }
    queue.record(&QueueEvent::Ended { entry, result })
}
