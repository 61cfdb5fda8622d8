//! Counts the commands that agents ran more than once, or that failed.

use std::collections::BTreeMap;
use std::fmt;

use donewhen_shared::record::State;
use donewhen_shared::text;
use serde::Serialize;

/// An agent that runs the checks often is doing as it is told.
const OUR_OWN: &str = "LOOP_CHECK";
const MOST: usize = 30;

#[derive(Debug, Clone, Default, Serialize)]
pub struct CommandFacts {
    pub command: String,
    pub times: u32,
    pub failed: u32,
    /// How many calls ran it. Each had a fresh context, and so had to find it again.
    pub calls: u32,
    pub runs: u32,
}

/// Every command of the run, once.
pub fn of(state: &State) -> Vec<CommandFacts> {
    let uses = state.calls.iter().flat_map(|call| &call.tools);
    let commands =
        uses.filter(|it| it.is_command && !it.what.contains(OUR_OWN)).map(|it| CommandFacts {
            command: it.what.clone(),
            times: it.times,
            failed: it.failed,
            calls: 1,
            runs: 0,
        });
    add_up(commands).map(|it| CommandFacts { runs: 1, ..it }).collect()
}

/// Adds up equal commands, and lists those that are `wanted`: the most failures first, then the most uses.
pub fn ranked(all: Vec<CommandFacts>, wanted: fn(&CommandFacts) -> bool) -> Vec<CommandFacts> {
    let mut commands: Vec<_> = add_up(all.into_iter()).filter(wanted).collect();
    commands.sort_by_key(|it| std::cmp::Reverse((it.failed, it.times)));
    commands.truncate(MOST);
    commands
}

fn add_up(all: impl Iterator<Item = CommandFacts>) -> impl Iterator<Item = CommandFacts> {
    let mut sums = BTreeMap::<String, CommandFacts>::new();
    for CommandFacts { command, times, failed, calls, runs } in all {
        let sum = sums.entry(command.clone()).or_insert(CommandFacts { command, ..<_>::default() });
        (sum.times, sum.failed) =
            (sum.times.saturating_add(times), sum.failed.saturating_add(failed));
        (sum.calls, sum.runs) = (sum.calls + calls, sum.runs + runs);
    }
    sums.into_values()
}

/// Shown as `make test: 5 times in 3 calls, 2 failed`.
impl fmt::Display for CommandFacts {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (number, unit) = if self.runs > 1 { (self.runs, "run") } else { (self.calls, "call") };
        let (times, places) =
            (text::count(self.times as usize, "time"), text::count(number as usize, unit));
        let command = text::one_line(&self.command, 200);
        write!(formatter, "{command}: {times} in {places}, {} failed", self.failed)
    }
}
