use serde_json::json;

use super::SignKind::{self, *};
use crate::facts::story::Story;

#[track_caller]
fn shows(story: &Story, kind: SignKind, wanted: &[&str]) {
    let signs = story.facts().signs;
    let texts: Vec<_> = signs.iter().filter(|it| it.kind == kind).map(|it| &it.text).collect();
    assert_eq!(texts, wanted);
}

/// A round whose capture of D1 gets this judgement.
fn judged(story: &mut Story, tree: &str, capture: &str, judgement: serde_json::Value) {
    story.built(json!({"tree": tree}));
    story.checked(json!({"D1": {"status": "pending", "capture": capture}}));
    story.add(json!({"event": "judged", "id": "D1", "capture": capture, "judgement": judgement}));
}

fn scored(score: u8) -> serde_json::Value {
    json!({"status": if score >= 8 { "pass" } else { "fail" }, "answered": true, "score": score})
}

#[test]
fn a_run_that_moves_every_round_shows_no_sign() {
    let mut story = Story::new("AA");
    story.round("t1", "BB").round("t2", "PC").round("t3", "PP");
    let passes = story.verdicts("PP");
    assert!(story.gate_checked(passes).facts().signs.is_empty());
}

#[test]
fn idle_rounds_are_told_apart_and_priced() {
    let mut story = Story::new("A");
    story.round("t0", "A").round("t1", "B").round("t2", "B").round("t3", "B").round("t4", "P");
    let wanted =
        ["In rounds 3-4, files changed, but no verdict or gap did", "In round 1, no file changed"];
    shows(&story, NoProgress, &wanted);
    assert_eq!(story.facts().signs[0].spent.cost_usd, Some(2.0));
    shows(&story, SameError, &["3 builders, on D1 in rounds 2-4: D1 got B"]);
}

#[test]
fn only_a_better_score_is_movement() {
    let mut story = Story::new("A");
    for (tree, score) in [("t1", 4), ("t2", 6), ("t3", 5)] {
        judged(&mut story, tree, tree, scored(score));
    }
    shows(&story, NoProgress, &["In round 3, files changed, but no verdict or gap did"]);
    shows(&story, JudgeDisagrees, &[]);
    shows(&story, SameError, &[]);
}

#[test]
fn a_flip_needs_the_same_tree() {
    let mut story = Story::new("AP");
    story.round("t1", "PA").round("t1", "AA").round("t2", "PA");
    shows(
        &story,
        FlippedVerdict,
        &["D1 both passed and failed on the same tree or capture, in round 2"],
    );
    story.built(json!({"tree": "t3"})).checked(json!({"D2": {"status": "pass", "flaky": true}}));
    assert_eq!(story.facts().signs.iter().filter(|it| it.kind == FlippedVerdict).count(), 2);
}

#[test]
fn a_gate_that_changes_its_mind_has_flipped_but_a_veto_alone_has_not() {
    let mut story = Story::new("A");
    let gate = |story: &mut Story, status: &str| {
        let passes = story.verdicts("P");
        let rulings = json!({"D1": {"status": status, "gap": "It is\na stub."}});
        story.round("t1", "P").gate_checked(passes);
        story.on_this_tree(json!({"event": "gate-ruled", "by": "agent", "rulings": rulings}));
    };
    gate(&mut story, "fail");
    shows(
        &story,
        GateRefused,
        &["D1 passed its check, but not the gate, in round 1: It is a stub."],
    );
    shows(&story, FlippedVerdict, &[]);
    gate(&mut story, "pass");
    shows(
        &story,
        FlippedVerdict,
        &["D1 both passed and failed on the same tree or capture, in round 2"],
    );
}

#[test]
fn a_clean_checkout_refuses_only_what_had_passed() {
    let mut story = Story::new("AA");
    let failures = story.verdicts("BC");
    story.round("t1", "PC").gate_checked(failures);
    let wanted = "D1 passed, but failed on the gate's clean checkout, in round 1: D1 got B";
    shows(&story, GateRefused, &[wanted]);
}

#[test]
fn a_judge_is_held_to_its_own_scores() {
    let mut story = Story::new("A");
    judged(&mut story, "t1", "one", scored(4));
    judged(&mut story, "t1", "two", scored(9));
    let wanted = "D1's judge scored the build 4 and 9 on the same tree, in round 2";
    shows(&story, JudgeDisagrees, &[wanted]);

    let mut story = Story::new("A");
    judged(&mut story, "t1", "one", json!({"score": 7, "orders": [[7, 9], [8, 9]]}));
    shows(&story, JudgeDisagrees, &[]);
    judged(&mut story, "t2", "two", json!({"score": 7, "orders": [[7, 9], [7, 3]]}));
    let wanted = "D1's judge scored the reference 9 and 3 in the two orders, in round 2";
    shows(&story, JudgeDisagrees, &[wanted]);
}

#[test]
fn an_obstacle_is_the_same_through_noise_and_in_a_builders_words() {
    let mut story = Story::new("A");
    let gap = "test 1\n12:00:01 pg_ctl: command not found\n[exit code 127]";
    story.built(json!({"tree": "t1"})).checked(json!({"D1": {"gap": gap, "fingerprint": "x"}}));
    let summary = "I added error handling.\n12:07:44 pg_ctl: command not found";
    for tree in ["t2", "t3"] {
        story.built(json!({"tree": tree, "summary": summary}));
    }
    let wanted = "3 builders, on D1 in rounds 1-3: 12:00:01 pg_ctl: command not found";
    shows(&story, SameError, &[wanted]);
}

#[test]
fn limits_and_other_failures_are_counted_apart() {
    let mut story = Story::new("A");
    story.wait("limit", 7200).pass_time(7200).wait("passing", 15).pass_time(15).round("t1", "P");
    shows(&story, Limits, &["1 call hit a limit, and the run waited 2h: try later"]);
    shows(&story, FailedCalls, &["1 call failed, and the run waited 15s: try later"]);
}
