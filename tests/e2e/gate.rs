//! Only what the gate has read lands by itself, and a veto stands until a gate lifts it.

use serde_json::json;

use crate::harness::{Project, has, lacks, states};

/// A gate that passes D1, and says this of D2.
fn on_d2(ruling: &str) -> String {
    format!(r#"echo '{{"definitions":[{{"id":"D1","verdict":"pass"}},{{"id":"D2",{ruling}}}]}}'"#)
}

const VETO: &str = r#""verdict":"fail","gap":"any password gets in""#;

fn two_features() -> Project {
    let project = Project::new();
    project.brief(&["test -f one", "test -f two"]).builder("touch one two; echo $LOOP_ROUND > try");
    project
}

#[test]
fn work_that_no_gate_has_read_waits_for_one_or_for_the_user() {
    for (command, calls) in [(&["resume", "--budget", "5", "--no-polish"][..], 1), (&["land"], 0)] {
        let project = Project::new();
        project.brief(&["test -f one"]).builder("echo 'COST 2' >&2; touch one");
        project.run(&["--budget", "1", "--rounds", "1"]).exits(3).says("no agent has read");
        assert!(project.landed().is_empty());

        project.run(command).exits(0);

        assert_eq!(
            (project.landed().len(), project.calls_of("gate"), project.calls_of("builder")),
            (1, calls, 1)
        );
    }
}

#[test]
fn a_veto_outlasts_the_budget_and_a_change_of_gate() {
    let project = two_features();
    project.role("gate", &format!("echo 'COST 1' >&2; {}", on_d2(VETO)));
    project.run(&["--budget", "1"]).exits(3).says("vetoed the work on D2");
    project.run(&["resume", "--budget", "1", "--gate", "checks"]).exits(3);
    assert_eq!((project.landed().len(), project.calls_of("gate")), (0, 2));
}

#[test]
fn the_user_may_land_work_that_is_vetoed_in_every_part() {
    let project = Project::new();
    project.brief(&["test -f one"]).builder("touch one");
    project.role("gate", &format!(r#"echo '{{"definitions":[{{"id":"D1",{VETO}}}]}}'"#));
    project.run(&["--rounds=1"]).exits(3).says("its check passed, but").says("all the same");
    assert!(project.landed().is_empty());

    project.run(&["land"]).exits(0);

    assert_eq!((project.landed().len(), project.read("one")), (1, String::new()));
}

#[test]
fn after_a_stop_the_gate_still_reads_the_work() {
    for (gate, code) in [(on_d2(VETO), 3), ("agree".to_owned(), 0)] {
        let project = two_features();
        project.builder(r#"touch one two "$T/in"; sleep 600"#).role("gate", &gate);
        let running = project.start(&[]);
        project.wait_for("in");
        project.run(&["stop", "--now"]).exits(0);
        running.wait().exits(code);
        assert_eq!((project.calls_of("gate"), project.landed().len()), (1, usize::from(code == 0)));
    }
}

#[test]
fn vetoed_work_lands_beside_good_work_only_once_a_gate_has_lifted_the_veto() {
    for (later, landed) in [(VETO, 0), (r#""verdict":"pass""#, 1)] {
        let project = two_features();
        project.builder("touch one; if [ $LOOP_ROUND = 1 ]; then touch two; else rm -f two; fi");
        project.role(
            "gate",
            &format!("if once first; then {}; else {}; fi", on_d2(VETO), on_d2(later)),
        );
        assert_eq!(states(&project.result(&["--rounds", "2"], 3)), "pass fail");
        assert_eq!(project.landed().len(), landed);
        has(&project.prompt("gate", 2), "any password gets in");
    }
}

#[test]
fn half_done_work_that_does_harm_does_not_land() {
    let project = two_features();
    project
        .builder("touch one")
        .role("gate", r#"agree | sed 's/^{/{"harm":"the app calls a file that is gone",/'"#);
    project.run(&["--rounds", "1"]).exits(3).says("calls a file that is gone");
    assert!(project.landed().is_empty());
}

#[test]
fn the_gates_own_check_binds_later_rounds_if_it_fails_on_the_vetoed_code() {
    for (check, rounds) in [("test -s two", 3), ("true", 2), ("no-such-tool", 2)] {
        let project = two_features();
        project.builder(
            "touch one two; echo $LOOP_ROUND > try; [ $LOOP_ROUND != 3 ] || echo real > two",
        );
        let veto = on_d2(&format!(r#"{VETO},"check":"{check}""#));
        project.role("gate", &format!("if once first; then {veto}; else agree; fi"));
        assert_eq!(project.result(&["--no-polish"], 0)["rounds"], json!(rounds), "{check}");
    }
}

#[test]
fn a_gates_check_that_two_builders_call_impossible_becomes_a_concern() {
    let project = two_features();
    project
        .builder("touch one two; [ $LOOP_ROUND = 1 ] || echo 'IMPOSSIBLE D2: it wants the moon'");
    let veto = on_d2(&format!(r#"{VETO},"check":"test -f moon""#));
    project.role("gate", &format!("if once first; then {veto}; else agree; fi"));
    let result = project.result(&["--no-polish"], 0);
    assert_eq!(result["rounds"], 3);
    has(result["concerns"][0]["text"].as_str().unwrap(), "it wants the moon");
}

#[test]
fn a_check_that_fails_the_first_time_at_the_gate_has_failed() {
    let project = Project::new();
    project.write(".gitignore", "cache\n").brief(&["sh app.sh"]);
    project.builder("echo 'test -d cache || { mkdir cache; exit 1; }' > app.sh; mkdir cache");
    assert_eq!(states(&project.result(&["--rounds", "1"], 3)), "fail");
}

#[test]
fn the_gate_reads_source_before_tests_and_a_second_gate_is_told_what_changed() {
    let project = two_features();
    project.builder(
        "touch one two; mkdir -p a/tests; echo A-TEST > a/tests/t.sh; seq 90000 > big.js
        echo THE-CHANGE > core.js; seq -f 'sha512-%g' 3000 > package-lock.json",
    );
    project.role("simplifier", "echo POLISHED > core.js").run(&[]).exits(0);

    let (first, second) = (project.prompt("gate", 1), project.prompt("gate", 2));
    assert!(first.find("+THE-CHANGE").unwrap() < first.find("+A-TEST").unwrap());
    has(&first, "package-lock.json");
    lacks(&first, "sha512");
    has(&second, "-THE-CHANGE\n+POLISHED");
}
