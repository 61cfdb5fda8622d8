//! The steps that the policy can ask for. Each ends by recording what happened, and is safe to
//! take again if the process dies before that.

mod build;
mod capturer;
mod check;
mod control;
mod gate;
mod hints;
mod judge;
pub mod land;
mod pictures;
mod plan;
mod polish;
mod prompts;
mod protect;
mod reply;
mod tether;

use donewhen_shared::Result;
use donewhen_shared::record::Event;

pub use check::{FILES, LONGEST_GAP};
pub use protect::Protection;

use crate::policy::Step;
use crate::run::Run;

/// The checkout that rounds are checked in, and that a lone builder works in.
const MAIN_CHECKOUT: &str = "work";

pub fn take(run: &Run, step: Step) -> Result<()> {
    match step {
        Step::Plan { open, architect } => plan::plan(run, open, architect),
        Step::Build { tasks } => build::build(run, &tasks),
        Step::Check => check::check_round(run),
        Step::Judge { round, agents } => judge::judge(run, round, agents),
        Step::GateChecks { round, agents } => gate::check(run, round, agents),
        Step::GateRuling { round, by } => gate::rule(run, round, by),
        Step::Polish(role) => polish::polish(run, role),
        Step::Conclude(conclusion) => run.record(Event::Concluded(conclusion)),
        Step::Land => land::hand_off(run),
        Step::End => Ok(()),
    }
}

/// Runs `work` on each of `lanes` threads, and returns the first error once all have ended.
fn side_by_side(lanes: usize, work: impl Fn(usize) -> Result<()> + Sync) -> Result<()> {
    if lanes == 1 {
        // The allocator keeps memory apart for each new thread.
        return work(0);
    }
    std::thread::scope(|scope| {
        let work = &work;
        let threads: Vec<_> = (0..lanes).map(|lane| scope.spawn(move || work(lane))).collect();
        let rethrow = |panic| std::panic::resume_unwind(panic);
        threads.into_iter().try_for_each(|thread| thread.join().unwrap_or_else(rethrow))
    })
}
