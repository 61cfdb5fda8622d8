//! `--agent-command`.

use super::*;

fn run(line: &str, change: impl FnOnce(&mut Call)) -> Answer {
    let bench = Bench::new();
    let mut call = bench.call(Role::Judge);
    change(&mut call);
    bench.ask(&[("agent-command", line), ("model", "m"), ("judge-args", "'a b'")], call)
}

#[test]
fn it_gets_the_prompt_and_the_variables() {
    let line = r#"cat; echo "|$LOOP_ROLE|$LOOP_ROUND|$LOOP_DEFINITIONS|$LOOP_MODEL|$LOOP_EFFORT|$1"
        cat "$LOOP_SCHEMA"; echo *"#;
    let answer = run(line, |call| call.task.schema = Some(serde_json::json!({})));
    assert_eq!(answer.reply, "Do the task.|judge|2|D1 D3|m|low|a b\n{}*\n");
    assert_eq!((answer.failure, answer.usage.cost_usd), (None, None));
}

#[test]
fn costs_add_up_even_when_it_fails() {
    let line = r"printf 'COST 0.25\nCOST -1\nCOST NaN\nboom\nCOST $0.5' >&2; echo COST 9; exit 3";
    let answer = run(line, |_| {});
    assert_eq!(answer.usage.cost_usd, Some(0.75));
    assert_eq!(answer.failure.unwrap().message, "exit 3: COST -1 COST NaN boom");
}

#[test]
fn the_cause_is_read_from_stderr_alone() {
    for (line, wanted) in [
        ("echo usage limit reached; exit 1", Some(FailureKind::Transient)),
        ("echo usage limit reached >&2; exit 1", Some(FailureKind::Limit)),
        ("echo usage limit reached >&2", None),
        ("echo Not logged in >&2; exit 1", Some(FailureKind::Login)),
        ("kill -9 $$", Some(FailureKind::Transient)),
    ] {
        assert_eq!(cause(&run(line, |_| {})), wanted, "{line}");
    }
}

#[test]
fn deadlines_pass_and_cancelling_does_not() {
    let soon = Duration::from_millis(50);
    assert_eq!(cause(&run("sleep 600", |call| call.timeout = soon)), Some(FailureKind::Transient));
    assert_eq!(
        cause(&run("sleep 600", |call| call.idle_timeout = soon)),
        Some(FailureKind::Transient)
    );
    assert_eq!(cause(&run("sleep 600", |call| call.cancel.set())), Some(FailureKind::Cancelled));
}

#[test]
fn a_flood_is_cut_and_a_long_prompt_still_arrives() {
    let line = "echo start; head -c 50000000 /dev/zero; cat";
    let reply = run(line, |call| call.task.prompt = "p".repeat(200_000) + "end").reply;
    assert!(reply.starts_with("start") && reply.contains("bytes cut") && reply.ends_with("pend"));
    assert_eq!(reply.matches('p').count(), 200_000);
}
