//! How long `retro --facts` takes, from start to exit, on a run of 100 rounds and 50 definitions.
//! The log is made up, and heavy: every definition has a builder and a new gap in every round.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

const ROUNDS: u32 = 100;
const DEFINITIONS: u32 = 50;
const SAMPLES: usize = 21;
const GOAL: Duration = Duration::from_secs(1);

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let (root, log) = (folder.path(), log());
    std::fs::create_dir(root.join(".implement-loop")).unwrap();
    std::fs::write(root.join(".implement-loop/log.jsonl"), &log).unwrap();
    run(root, "git", "init -q -b implement-loop/20260101-000000");
    run(root, "git", "add .");
    run(root, "git", "-c user.name=bench -c user.email=bench@localhost commit -q -m Run");

    let retro = env!("CARGO_BIN_EXE_retro");
    let result: Value = serde_json::from_slice(&run(root, retro, "--facts --json")).unwrap();
    assert_eq!(result["facts"]["rounds"], ROUNDS);
    assert_eq!(result["facts"]["agent_calls"], ROUNDS * DEFINITIONS);
    let sample = |_| {
        let started = Instant::now();
        run(root, retro, "--facts");
        started.elapsed()
    };
    let mut times: Vec<_> = (0..SAMPLES).map(sample).collect();
    times.sort();
    let (median, slowest) = (times[SAMPLES / 2], times[SAMPLES - 1]);
    println!(
        "{ROUNDS} rounds, {DEFINITIONS} definitions, a log of {:.1} MB: median {median:.0?}, \
         slowest {slowest:.0?} of {SAMPLES}",
        log.len() as f64 / 1e6
    );
    // `cargo test --benches` builds without optimising.
    assert!(median < GOAL || cfg!(debug_assertions), "the goal is {GOAL:?}");
}

fn run(folder: &Path, program: &str, args: &str) -> Vec<u8> {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", folder);
    let output = command.current_dir(folder).args(args.split(' ')).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn log() -> String {
    let ids: Vec<_> = (1..=DEFINITIONS).map(|number| format!("D{number}")).collect();
    let definition = |id| json!({"id": id, "title": "It works", "kind": "hard", "patience": 3});
    let mut events = vec![json!({
        "event": "started", "format": 1, "stamp": "20260101-000000", "title": "A long run",
        "base": "tree 0", "definitions": Value::from_iter(ids.iter().map(definition)),
    })];
    for round in 0..=ROUNDS {
        let tree = format!("tree {round}");
        if round > 0 {
            let tasks = Value::from_iter(ids.iter().map(|id| json!({"definitions": [id]})));
            events.push(json!({"event": "planned", "round": round, "tasks": tasks}));
            for (task, id) in ids.iter().enumerate() {
                events.push(json!({
                    "event": "called", "role": "builder", "round": round, "definitions": [id],
                    "agent": "command", "effort": "low", "reason": "", "took_ms": 60_000,
                    "usage": {"cost_usd": 0.5, "input_tokens": 90_000}, "prompt": "", "reply": "",
                }));
                let summary = "I changed the parser and ran the tests.\n".repeat(10)
                    + &format!("sh: tool-{task}: command not found");
                let work = json!({"tree": tree, "summary": summary, "changed": ["src/a.rs"]});
                events.push(json!({"event": "built", "round": round, "task": task, "work": work}));
            }
        }
        let verdict = |id: &String| {
            let last = format!("{id}: got {round}, wanted 1000");
            let gap = format!("{}{last}", "test parser::reads_a_line ... ok\n".repeat(30));
            (id.clone(), json!({"status": "fail", "gap": gap, "fingerprint": last, "took_ms": 900}))
        };
        let verdicts = Value::from_iter(ids.iter().map(verdict));
        events
            .push(json!({"event": "checked", "round": round, "tree": tree, "verdicts": verdicts}));
    }
    let line = |(index, mut event): (usize, Value)| {
        (event["at"], event["elapsed_ms"]) =
            ("2026-01-01T00:00:00Z".into(), (index * 30_000).into());
        format!("{event}\n")
    };
    events.into_iter().enumerate().map(line).collect()
}
