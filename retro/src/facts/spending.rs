//! Where time, tokens and money went.

use donewhen_shared::record::Failure;
use donewhen_shared::record::LogEntry;
use donewhen_shared::record::{CallRecord, Event, State};
use serde::{Deserialize, Serialize};

/// What some calls took. `None` is unknown, which is not zero.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spent {
    pub calls: usize,
    pub seconds: f64,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
}

#[derive(Clone, Copy)]
pub struct Ledger<'a>(pub &'a State);

pub struct Wait<'a> {
    pub failure: &'a Failure,
    pub seconds: f64,
}

impl Ledger<'_> {
    /// What the `wanted` calls spent on these definitions, or on anything if none is named. A call
    /// is shared evenly among the definitions that it was for.
    pub fn on(
        &self,
        wanted: impl Fn(&CallRecord) -> bool,
        ids: &[impl std::borrow::Borrow<str>],
    ) -> Spent {
        let weigh = |call: &'_ CallRecord| {
            let named = |id: &&donewhen_shared::ids::DefinitionId| {
                ids.iter().any(|it| it.borrow() == id.as_str())
            };
            let own = call.definitions.iter().filter(named).count() as f64;
            if ids.is_empty() { 1.0 } else { own / call.definitions.len().max(1) as f64 }
        };
        let calls = self.0.calls.iter().filter(|call| wanted(call)).map(|it| (it, weigh(it)));
        let calls: Vec<_> = calls.filter(|(_, weight)| *weight > 0.0).collect();
        let total = |amount: &dyn Fn(&CallRecord) -> Option<f64>| {
            let known = || calls.iter().filter_map(|(call, weight)| Some(amount(call)? * weight));
            known().next().map(|_| sum(known()))
        };
        let whole = |tokens: f64| tokens.round() as u64;
        Spent {
            calls: calls.len(),
            seconds: total(&|it| Some(it.took_ms as f64 / 1000.0)).unwrap_or(0.0),
            input_tokens: total(&|it| it.usage.input_tokens.map(|n| n as f64)).map(whole),
            output_tokens: total(&|it| it.usage.output_tokens.map(|n| n as f64)).map(whole),
            cost_usd: total(&|it| it.usage.cost_usd),
        }
    }

    pub fn on_calls(&self, wanted: impl Fn(&CallRecord) -> bool) -> Spent {
        self.on(wanted, &[] as &[&str])
    }
}

/// Without the dust that floating point leaves.
pub fn sum(amounts: impl Iterator<Item = f64>) -> f64 {
    (amounts.fold(0.0, |sum, it| sum + it) * 1e6).round() / 1e6
}

/// The waits after failed calls. The log has how long each was meant to be, but a stop cuts one
/// short, and builders side by side sit out the same limit together.
pub fn waits(entries: &[LogEntry]) -> Vec<Wait<'_>> {
    let cuts = |entry: &&LogEntry| match entry.event {
        Event::Interrupted { .. } | Event::Resumed { .. } | Event::Paused { .. } => true,
        Event::Halted(halt) => halt.at_once,
        _ => false,
    };
    let (mut waits, mut counted_to) = (Vec::new(), i64::MIN);
    for (index, entry) in entries.iter().enumerate() {
        let Event::Waited { ms, failure } = &entry.event else { continue };
        let cut = entries[index..].iter().find(cuts).or(entries.last()).unwrap_or(entry);
        let from = entry.at.as_millisecond();
        let to = from.saturating_add_unsigned(*ms).min(cut.at.as_millisecond());
        let seconds = (to - from.max(counted_to)).max(0) as f64 / 1000.0;
        waits.push(Wait { failure, seconds });
        counted_to = counted_to.max(to);
    }
    waits
}

#[cfg(test)]
mod tests {
    use super::super::story::Story;

    #[test]
    fn a_call_is_shared_among_its_definitions_and_unknown_is_not_zero() {
        let mut story = Story::new("FFF");
        story.call("builder", &["D1", "D2"], Some(0.3)).call("builder", &["D1"], Some(0.1));
        story.call("judge", &["D3"], None);
        let facts = story.facts();
        let costs: Vec<_> = facts.definitions.iter().map(|it| it.spent.cost_usd).collect();
        assert_eq!(costs, [Some(0.25), Some(0.15), None]);
        let first = facts.definitions[0].spent;
        assert_eq!((first.calls, first.seconds, first.input_tokens), (2, 90.0, Some(1500)));
        let roles: Vec<_> = facts.roles.iter().map(|it| (it.role.name(), it.spent.calls)).collect();
        assert_eq!(roles, [("builder", 2), ("judge", 1)]);
    }

    #[test]
    fn waits_side_by_side_count_once_and_end_with_the_run() {
        let mut story = Story::new("F");
        story.wait("limit", 600).wait("limit", 600).pass_time(600).wait("limit", 3600);
        story.pass_time(60).add(serde_json::json!({"event": "interrupted", "signal": 2}));
        story.pass_time(9000).round("t1", "P");
        assert_eq!(story.facts().waiting_seconds, 660.0);
    }
}
