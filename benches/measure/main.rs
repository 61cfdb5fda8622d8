//! The measurements behind docs/benchmarks.md. All but the soak's and the flood's bounds are
//! reported, not judged. They read `/proc`, so they need Linux.

#[path = "../../tests/e2e/harness.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod harness;

mod checkout;
mod flood;
mod hook;
mod overhead;
mod probe;
mod problems;
mod queue;
mod rig;
mod scale;
mod soak;
mod trial;

use std::process::ExitCode;

const USAGE: &str = "\
usage: cargo bench --bench measure -- WHAT

  overhead [LOOPD]       time between builders, beside bare git and the loopd program given
  checkout               time to make a checkout of 20,000 files, beside `git worktree add`
  queue                  a queue of 100 briefs beside single runs, and `status` with 1,000 runs
  hook                   the stop hook, where it is not armed
  flood                  peak memory when an agent prints 500 MB
  scale                  time, memory and prompt size at ten times the usual size
  soak [ROUNDS]          200 or more rounds of failing calls, floods and stray processes
  trial SET FLAGS        your agent on a set of problems, in four ways; see `trial --help`";

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["overhead"] => overhead::run(None),
        ["overhead", loopd] => overhead::run(Some(loopd)),
        ["checkout"] => checkout::run(),
        ["queue"] => queue::run(),
        ["hook"] => hook::run(),
        ["flood"] => flood::run(),
        ["scale"] => scale::run(),
        ["soak"] => soak::run(200),
        ["soak", rounds] if let Ok(rounds @ 200..) = rounds.parse() => soak::run(rounds),
        ["trial", ..] => trial::run(&args),
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(if args.is_empty() { 0 } else { 2 });
        }
    }
    ExitCode::SUCCESS
}
