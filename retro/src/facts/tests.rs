//! Tests the warning signs and the spending on made-up logs.

use serde_json::json;

use super::WarningKind::{self, *};
use super::test_log::TestLog;

const FLIPPED_IN_ROUND_2: &str =
    "D1 both passed and failed on the same tree or capture, in round 2";

#[track_caller]
fn assert_signs(log: &TestLog, kind: WarningKind, wanted: &[&str]) {
    let signs = log.facts().signs;
    let texts: Vec<_> = signs.iter().filter(|it| it.kind == kind).map(|it| &it.text).collect();
    assert_eq!(texts, wanted);
}

/// Adds a round whose capture of D1 gets this judgement.
fn judged(log: &mut TestLog, tree: &str, capture: &str, judgement: serde_json::Value) {
    log.built(json!({"tree": tree}));
    log.checked(json!({"D1": {"status": "pending", "capture": capture}}));
    log.add(json!({"event": "judged", "id": "D1", "capture": capture, "judgement": judgement}));
}

fn scored(score: u8) -> serde_json::Value {
    json!({"status": if score >= 8 { "pass" } else { "fail" }, "answered": true, "score": score})
}

#[test]
fn a_run_that_moves_every_round_shows_no_sign() {
    let mut log = TestLog::new("AA");
    log.round("t1", "BB").round("t2", "PC").round("t3", "PP");
    let passes = log.verdicts("PP");
    assert!(log.gate_checked(passes).facts().signs.is_empty());
}

#[test]
fn idle_rounds_are_told_apart_and_priced() {
    let mut log = TestLog::new("A");
    log.round("t0", "A").round("t1", "B").round("t2", "B").round("t3", "B").round("t4", "P");
    let wanted =
        ["In rounds 3-4, files changed, but no verdict or gap did", "In round 1, no file changed"];
    assert_signs(&log, NoProgress, &wanted);
    assert_eq!(log.facts().signs[0].spent.cost_usd, Some(2.0));
    assert_signs(&log, SameError, &["3 builders, on D1 in rounds 2-4: D1 got B"]);
}

#[test]
fn only_a_better_score_is_movement() {
    let mut log = TestLog::new("A");
    for (tree, score) in [("t1", 4), ("t2", 6), ("t3", 5)] {
        judged(&mut log, tree, tree, scored(score));
    }
    assert_signs(&log, NoProgress, &["In round 3, files changed, but no verdict or gap did"]);
    assert_signs(&log, JudgeDisagrees, &[]);
    assert_signs(&log, SameError, &[]);
}

#[test]
fn a_flip_needs_the_same_tree() {
    let mut log = TestLog::new("AP");
    log.round("t1", "PA").round("t1", "AA").round("t2", "PA");
    assert_signs(&log, FlippedVerdict, &[FLIPPED_IN_ROUND_2]);
    log.built(json!({"tree": "t3"})).checked(json!({"D2": {"status": "pass", "flaky": true}}));
    assert_eq!(log.facts().signs.iter().filter(|it| it.kind == FlippedVerdict).count(), 2);
}

#[test]
fn a_gate_that_changes_its_mind_has_flipped_but_a_veto_alone_has_not() {
    let mut log = TestLog::new("A");
    let gate = |log: &mut TestLog, status: &str| {
        let passes = log.verdicts("P");
        let rulings = json!({"D1": {"status": status, "gap": "It is\na stub."}});
        log.round("t1", "P").gate_checked(passes);
        log.on_this_tree(json!({"event": "gate-ruled", "by": "agent", "rulings": rulings}));
    };
    gate(&mut log, "fail");
    let wanted = "D1 passed its check, but not the gate, in round 1: It is a stub.";
    assert_signs(&log, GateRefused, &[wanted]);
    assert_signs(&log, FlippedVerdict, &[]);
    gate(&mut log, "pass");
    assert_signs(&log, FlippedVerdict, &[FLIPPED_IN_ROUND_2]);
}

#[test]
fn a_clean_checkout_refuses_only_what_had_passed() {
    let mut log = TestLog::new("AA");
    let failures = log.verdicts("BC");
    log.round("t1", "PC").gate_checked(failures);
    let wanted = "D1 passed, but failed on the gate's clean checkout, in round 1: D1 got B";
    assert_signs(&log, GateRefused, &[wanted]);
}

#[test]
fn a_judge_is_held_to_its_own_scores() {
    let mut log = TestLog::new("A");
    judged(&mut log, "t1", "one", scored(4));
    judged(&mut log, "t1", "two", scored(9));
    let wanted = "D1's judge scored the build 4 and 9 on the same tree, in round 2";
    assert_signs(&log, JudgeDisagrees, &[wanted]);

    let mut log = TestLog::new("A");
    judged(&mut log, "t1", "one", json!({"score": 7, "orders": [[7, 9], [8, 9]]}));
    assert_signs(&log, JudgeDisagrees, &[]);
    judged(&mut log, "t2", "two", json!({"score": 7, "orders": [[7, 9], [7, 3]]}));
    let wanted = "D1's judge scored the reference 9 and 3 in the two orders, in round 2";
    assert_signs(&log, JudgeDisagrees, &[wanted]);
}

#[test]
fn an_environment_error_is_the_same_through_noise_and_in_a_builders_words() {
    let mut log = TestLog::new("A");
    let gap = "test 1\n12:00:01 pg_ctl: command not found\n[exit code 127]";
    log.built(json!({"tree": "t1"})).checked(json!({"D1": {"gap": gap, "fingerprint": "x"}}));
    let summary = "I added error handling.\n12:07:44 pg_ctl: command not found";
    for tree in ["t2", "t3"] {
        log.built(json!({"tree": tree, "summary": summary}));
    }
    let wanted = "3 builders, on D1 in rounds 1-3: 12:00:01 pg_ctl: command not found";
    assert_signs(&log, SameError, &[wanted]);
}

#[test]
fn limits_and_other_failures_are_counted_apart() {
    let mut log = TestLog::new("A");
    log.wait("limit", 7200).pass_time(7200).wait("passing", 15).pass_time(15).round("t1", "P");
    assert_signs(&log, Limits, &["1 call hit a limit, and the run waited 2h: try later"]);
    assert_signs(&log, FailedCalls, &["1 call failed, and the run waited 15s: try later"]);
}

#[test]
fn a_call_is_shared_among_its_definitions_and_unknown_is_not_zero() {
    let mut log = TestLog::new("FFF");
    log.call("builder", &["D1", "D2"], Some(0.3)).call("builder", &["D1"], Some(0.1));
    log.call("judge", &["D3"], None);
    let facts = log.facts();
    let costs: Vec<_> = facts.definitions.iter().map(|it| it.spent.cost_usd).collect();
    assert_eq!(costs, [Some(0.25), Some(0.15), None]);
    let first = facts.definitions[0].spent;
    assert_eq!((first.calls, first.seconds, first.input_tokens), (2, 90.0, Some(1500)));
    let roles: Vec<_> = facts.roles.iter().map(|it| (it.role.name(), it.spent.calls)).collect();
    assert_eq!(roles, [("builder", 2), ("judge", 1)]);
}

#[test]
fn waits_in_parallel_count_once_and_end_with_the_run() {
    let mut log = TestLog::new("F");
    log.wait("limit", 600).wait("limit", 600).pass_time(600).wait("limit", 3600);
    log.pass_time(60).add(serde_json::json!({"event": "interrupted", "signal": 2}));
    log.pass_time(9000).round("t1", "P");
    assert_eq!(log.facts().waiting_seconds, 660.0);
}
