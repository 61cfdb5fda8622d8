//! Adds up the time, tokens and money that calls took, and the waits after failed calls.

use std::fmt;
use std::time::Duration;

use donewhen_shared::ids::DefinitionId;
use donewhen_shared::record::{CallRecord, Event, Failure, LogEntry, State};
use donewhen_shared::text;
use serde::{Deserialize, Serialize};

/// What some calls took. `None` means unknown, not zero.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spending {
    pub calls: usize,
    pub seconds: f64,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
}

pub struct RetryWait<'a> {
    pub failure: &'a Failure,
    pub seconds: f64,
}

impl Spending {
    /// What the `wanted` calls spent on these definitions, or on anything if `ids` is empty. A call
    /// is shared evenly among the definitions that it was for.
    pub fn of(state: &State, ids: &[DefinitionId], wanted: impl Fn(&CallRecord) -> bool) -> Self {
        let share = |call: &CallRecord| {
            let matching = call.definitions.iter().filter(|id| ids.contains(id)).count() as f64;
            if ids.is_empty() { 1.0 } else { matching / call.definitions.len().max(1) as f64 }
        };
        let calls = state.calls.iter().filter(|call| wanted(call)).map(|it| (it, share(it)));
        let calls: Vec<_> = calls.filter(|(_, share)| *share > 0.0).collect();
        let total = |amount: &dyn Fn(&CallRecord) -> Option<f64>| {
            let known = || calls.iter().filter_map(|(call, share)| Some(amount(call)? * share));
            known().next().map(|_| sum(known()))
        };
        let whole = |tokens: f64| tokens.round() as u64;
        Self {
            calls: calls.len(),
            seconds: total(&|it| Some(it.took_ms as f64 / 1000.0)).unwrap_or(0.0),
            input_tokens: total(&|it| it.usage.input_tokens.map(|n| n as f64)).map(whole),
            output_tokens: total(&|it| it.usage.output_tokens.map(|n| n as f64)).map(whole),
            cost_usd: total(&|it| it.usage.cost_usd),
        }
    }
}

/// Shown as `3 calls, 12m, $1.50`.
impl fmt::Display for Spending {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}, {}", text::count(self.calls, "call"), format_seconds(self.seconds))?;
        self.cost_usd.map_or(Ok(()), |cost| write!(formatter, ", {}", text::dollars(cost)))
    }
}

pub fn format_seconds(seconds: f64) -> String {
    let duration = Duration::try_from_secs_f64(seconds).unwrap_or_default();
    if seconds < 0.05 { "0s".into() } else { text::duration(duration) }
}

/// The sum, rounded to six decimals to hide floating-point error.
pub fn sum(amounts: impl Iterator<Item = f64>) -> f64 {
    (amounts.fold(0.0, |sum, it| sum + it) * 1e6).round() / 1e6
}

/// How long the run really waited after each failed call. The log has only the planned length: a
/// stop cuts a wait short, and builders that run in parallel wait at the same time.
pub fn waits(entries: &[LogEntry]) -> Vec<RetryWait<'_>> {
    let ends_wait = |entry: &&LogEntry| match entry.event {
        Event::Interrupted { .. } | Event::Resumed { .. } | Event::Paused { .. } => true,
        Event::Halted(halt) => halt.at_once,
        _ => false,
    };
    let (mut waits, mut counted_to) = (Vec::new(), i64::MIN);
    for (index, entry) in entries.iter().enumerate() {
        let Event::Waited { ms, failure } = &entry.event else { continue };
        let end = entries[index..].iter().find(ends_wait).or(entries.last()).unwrap_or(entry);
        let from = entry.at.as_millisecond();
        let to = from.saturating_add_unsigned(*ms).min(end.at.as_millisecond());
        let seconds = (to - from.max(counted_to)).max(0) as f64 / 1000.0;
        waits.push(RetryWait { failure, seconds });
        counted_to = counted_to.max(to);
    }
    waits
}
