//! `queue`: a run for each of several briefs or issues, within one time and one budget.

mod card;
mod entries;
mod turn;

use std::fs::File;
use std::time::Duration;

use donewhen_shared::git::Repo;
use donewhen_shared::process::Interrupt;
use donewhen_shared::settings::{Name, Settings};
use donewhen_shared::{Context, Error, Result};

use super::context::{CommandContext, settings_to_run_with};
use super::{drive, start};
use crate::cli::{DriveArgs, QueueArgs};
use crate::driver;
use crate::policy::queue::{QueueEvent, QueueLimits, QueuePlan};
use crate::store::{QueueFiles, saved_brief};
use crate::view::{self, Format, Screen};
pub use entries::of_milestones;
pub use turn::take_turn;

const FRAME: Duration = Duration::from_millis(100);

pub fn queue(context: &CommandContext, args: &QueueArgs) -> Result<u8> {
    if args.detached {
        rustix::process::setsid().context("leave the terminal")?;
    }
    let (repo, interrupt) = (context.repo()?, Interrupt::listen()?);
    if let Some(id) = &args.resume {
        return resume(context, &repo, id.as_deref(), args, &interrupt);
    }
    let mut settings = context.settings(Some(&repo))?;
    if args.issues.is_some() {
        settings = settings.with(Name::Pr, "true")?;
    }
    let (mut entries, briefs) = entries::of_briefs(context, &repo, &settings, args)?;
    let settings = settings_to_run_with(settings)?;
    let branch = start::check_ready(&repo, &settings)?;
    context.agents(&settings)?;
    if let Some(label) = &args.issues {
        entries = entries::of_issues(&repo, &settings, &branch, label, &interrupt.cancel)?;
    }
    if entries.is_empty() {
        args.drive.format.print_both(&[0; 0], "No open issue with that label is left to do.");
        return Ok(0);
    }
    let queue =
        create(&repo, &settings, QueuePlan { branch, entries, ..QueuePlan::default() }, |queue| {
            let mut numbered = briefs.into_iter().enumerate();
            numbered.try_for_each(|(entry, (bundle, origin))| {
                saved_brief::save(&queue.brief(entry), &bundle, &origin)
            })
        })?;
    start(&repo, &queue, args.drive, &interrupt)
}

/// Stores all that a `queue --resume` would need.
pub fn create(
    repo: &Repo,
    settings: &Settings,
    plan: QueuePlan,
    fill: impl FnOnce(&QueueFiles) -> Result<()>,
) -> Result<QueueFiles> {
    let (jobs, budget_usd) = (settings.run.jobs, settings.run.budget);
    let limits = QueueLimits {
        jobs,
        budget_usd,
        time_ms: settings.run.time.map(|it| it.as_millis() as u64),
    };
    QueueFiles::create(
        repo,
        QueuePlan { limits_rounds: settings.is_flag(Name::Rounds), ..plan },
        |queue| fill(queue).and_then(|()| open(queue, settings, limits)),
    )
}

pub fn start(
    repo: &Repo,
    queue: &QueueFiles,
    args: DriveArgs,
    interrupt: &Interrupt,
) -> Result<u8> {
    run(repo, queue, queue.lock()?, args, interrupt)
}

/// Follows a queue from another terminal, and exits as it does.
pub fn watch(repo: &Repo, queue: &QueueFiles) -> Result<u8> {
    let screen = Screen::on_stderr(&repo.env);
    for frame in (0..).take_while(|_| queue.process().is_running()) {
        if screen.is_live() {
            // The queue saves its time once a second; this keeps the spinner turning in between.
            let elapsed_ms = queue.elapsed_ms() / 1000 * 1000 + frame % 10 * 100;
            screen.draw(
                &driver::queue::view(repo, queue, &queue.state(), elapsed_ms).live(screen.size()),
            );
        }
        std::thread::sleep(FRAME);
    }
    screen.clear();
    card::show(repo, queue, Format::default())
}

/// As with a run, a limit that is given here is how much more the queue may use.
fn resume(
    context: &CommandContext,
    repo: &Repo,
    id: Option<&str>,
    args: &QueueArgs,
    interrupt: &Interrupt,
) -> Result<u8> {
    let queue = match id {
        Some(id) => QueueFiles::named(repo, id)?,
        None => (QueueFiles::all(repo)
            .find(|it| !it.state().is_done())
            .or(QueueFiles::all(repo).next()))
        .ok_or_else(|| {
            Error::usage("this repository has no queue")
                .hint("start one with `implement-loop queue BRIEF...`")
        })?,
    };
    let lock = queue.lock()?;
    // The process that was given `--detach` has done this already.
    if !args.detached {
        let (settings, state) = (context.settings(None)?.thaw(&queue.settings()?)?, queue.state());
        let (given, kept) = (&settings.run, state.limits);
        let limits = QueueLimits {
            jobs: if settings.is_flag(Name::Jobs) { given.jobs } else { kept.jobs },
            time_ms: given
                .time
                .map(|more| queue.elapsed_ms() + more.as_millis() as u64)
                .or(kept.time_ms),
            budget_usd: given.budget.map(|more| state.cost().known() + more).or(kept.budget_usd),
        };
        open(&queue, &settings, limits)?;
    }
    run(repo, &queue, lock, args.drive, interrupt)
}

fn open(queue: &QueueFiles, settings: &Settings, limits: QueueLimits) -> Result<()> {
    let mut for_runs = settings.freeze();
    for_runs.retain(|name, _| !Name::is_one_of(name, &[Name::Jobs, Name::Time, Name::Budget]));
    queue.set_settings(&for_runs).and_then(|()| queue.record(&QueueEvent::Opened(limits)))
}

fn run(
    repo: &Repo,
    queue: &QueueFiles,
    lock: File,
    args: DriveArgs,
    interrupt: &Interrupt,
) -> Result<u8> {
    let id = &queue.plan.id;
    if args.detach {
        let place = drive::hand_over(
            &["queue", "--detached", "--resume", id],
            &repo.root,
            queue.process(),
            lock,
        )?;
        let advice = format!(
            "{place}\n\n  implement-loop watch   # follow it\n  implement-loop stop    # end it"
        );
        args.format.print_both(&serde_json::json!({ "queue": id }), &advice);
        return Ok(0);
    }
    let screen = Screen::on_stderr(&repo.env);
    driver::queue::drive(repo, queue, interrupt, &screen)?;
    screen.bell();
    view::tell("");
    let code = card::show(repo, queue, args.format)?;
    Ok(interrupt.exit_code().unwrap_or(code))
}
