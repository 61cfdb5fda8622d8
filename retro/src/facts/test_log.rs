//! Builds a run's log for tests.

use donewhen_shared::record::{LogEntry, State};
use serde_json::{Value, json};

use super::Facts;

pub struct TestLog {
    entries: Vec<LogEntry>,
    ids: Vec<String>,
    clock: u64,
    round: u32,
    tree: String,
}

impl TestLog {
    /// `baseline` has a letter for each definition: `P` passes, and any other names a gap.
    pub fn new(baseline: &str) -> Self {
        let ids: Vec<_> = (1..=baseline.len()).map(|number| format!("D{number}")).collect();
        let definition = |id| json!({"id": id, "title": "It works", "kind": "hard", "patience": 3});
        let definitions: Vec<_> = ids.iter().map(definition).collect();
        let mut log = Self { entries: Vec::new(), ids, clock: 0, round: 0, tree: "t0".into() };
        log.add(json!({"event": "started", "base": "t0", "definitions": definitions}));
        log.checked(log.verdicts(baseline));
        log
    }

    pub fn add(&mut self, mut event: Value) -> &mut Self {
        let (hours, minutes) = (self.clock / 3600, self.clock / 60 % 60);
        event["at"] = format!("2026-01-01T{hours:02}:{minutes:02}:{:02}Z", self.clock % 60).into();
        event["elapsed_ms"] = (self.clock * 1000).into();
        self.entries.push(serde_json::from_value(event).unwrap());
        self
    }

    pub fn pass_time(&mut self, seconds: u64) -> &mut Self {
        self.clock += seconds;
        self
    }

    /// Adds a round with one builder, who costs a dollar, and its checks.
    pub fn round(&mut self, tree: &str, verdicts: &str) -> &mut Self {
        let verdicts = self.verdicts(verdicts);
        self.built(json!({"tree": tree})).checked(verdicts)
    }

    pub fn built(&mut self, work: Value) -> &mut Self {
        (self.round, self.tree) = (self.round + 1, work["tree"].as_str().unwrap().into());
        let (round, ids) = (self.round, self.ids.clone());
        self.add(json!({"event": "planned", "round": round, "tasks": [{"definitions": ids}]}));
        self.call("builder", &ids.iter().map(String::as_str).collect::<Vec<_>>(), Some(1.0));
        self.add(json!({"event": "built", "round": round, "task": 0, "work": work}))
    }

    pub fn checked(&mut self, verdicts: Value) -> &mut Self {
        self.on_this_tree(json!({"event": "checked", "verdicts": verdicts}))
    }

    pub fn gate_checked(&mut self, verdicts: Value) -> &mut Self {
        self.on_this_tree(json!({"event": "gate-checked", "verdicts": verdicts, "tests": {}}))
    }

    pub fn on_this_tree(&mut self, mut event: Value) -> &mut Self {
        (event["round"], event["tree"]) = (self.round.into(), self.tree.clone().into());
        self.add(event)
    }

    /// Adds a call that takes a minute and a thousand tokens.
    pub fn call(&mut self, role: &str, ids: &[&str], cost: Option<f64>) -> &mut Self {
        self.add(json!({
            "event": "called", "role": role, "round": self.round, "definitions": ids,
            "agent": "command", "effort": "low", "reason": "", "took_ms": 60_000,
            "usage": {"cost_usd": cost, "input_tokens": 1000}, "prompt": "", "reply": "",
        }))
    }

    pub fn wait(&mut self, cause: &str, seconds: u64) -> &mut Self {
        let failure = json!({"cause": cause, "message": "try later"});
        self.add(json!({"event": "waited", "ms": seconds * 1000, "failure": failure}))
    }

    pub fn verdicts(&self, letters: &str) -> Value {
        let verdict = |(id, letter): (&String, char)| {
            let gap = format!("{id} got {letter}");
            let failed = json!({"status": "fail", "gap": gap, "fingerprint": gap});
            (id.clone(), if letter == 'P' { json!({"status": "pass"}) } else { failed })
        };
        self.ids.iter().zip(letters.chars()).map(verdict).collect()
    }

    pub fn facts(&self) -> Facts {
        Facts::of(&self.entries, &State::fold(&self.entries))
    }
}
