//! `implement-loop auto`.

use super::*;
use crate::harness::{has, lacks};

const QUICK: [&str; 3] = ["--gate", "checks", "--no-polish"];

#[test]
fn one_sentence_becomes_a_commit_and_the_brief_stays_on_the_run_branch() {
    let project = project();
    project.write("deliverable.md", "# Another job\n").commit().role("all", "echo COST 0.25 >&2");
    set_drafts(&project, &[&brief(&["true"]), &brief(&[GREETS])]);
    let result = project.result(&["auto", "4h", "greet people"], 0);
    assert_eq!([&result["outcome"], &result["title"]], ["done", "Greet by name"]);
    assert_eq!(result["agent_calls"], project.calls().len());
    assert_eq!(result["cost_usd"], 0.25 * project.calls().len() as f64);
    assert_eq!(
        project.sh("git show --name-only --format=; cat deliverable.md"),
        "greet.sh\n# Another job"
    );
    has(&project.record("deliverable.md"), GREETS);
    has(&project.record("deliverable.assets/interview.md"), "greet people");
    has(&project.record("rounds/0/005-drafter.prompt.md"), "no check is red");
    has(&project.record("log.jsonl"), r#""rounds":null,"time_ms":14400000"#);
    assert_untouched(&project);
}

#[test]
fn it_has_no_round_cap() {
    let project = project();
    let checks: Vec<_> = (1..=9).map(|number| format!("test -f step-{number}")).collect();
    set_drafts(&project, &[&brief(&checks.iter().map(String::as_str).collect::<Vec<_>>())]);
    project.builder("touch step-$LOOP_ROUND");
    let result = project.result(&[&["auto", "nine steps"][..], &QUICK].concat(), 0);
    assert_eq!(result["rounds"], 9);
    lacks(&project.sh("git ls-files"), "deliverable");
}

#[test]
fn a_stuck_definition_gets_the_architect_until_eight_rounds_bring_nothing() {
    let project = project();
    project.builder("true");
    let result = project.result(&["auto", "greet people"], 3);
    assert_eq!((&result["outcome"], &result["rounds"]), (&"stuck".into(), &8.into()));
    assert!(project.calls().contains(&"architect 4 D1".into()));
}

#[test]
fn drafting_counts_toward_the_budget_and_the_time() {
    let project = project();
    project.role("all", "echo COST 0.25 >&2").builder("true");
    let result = project.result(&["auto", "greet people", "--budget", "1.50"], 3);
    assert_eq!((&result["outcome"], project.calls().len()), (&"cost-limit".into(), 6));
    project.run(&["auto", "greet people", "--budget", "0.50"]).exits(3).says("the budget is spent");
    project.role("all", "sleep 600");
    project.run(&["auto", "1s", "greet people"]).exits(3).says("no run began");
    assert_untouched(&project);
}

#[test]
fn goals_are_asked_for_listed_and_repeated() {
    let project = project();
    project.run(&["auto", "last"]).exits(2).says("no earlier goal");
    project.run(&["auto"]).exits(2).says("give the goal");
    let mut asking = project.command(env!("CARGO_BIN_EXE_implement-loop"));
    asking.args(["auto", "2h", "--land", "never"]).args(QUICK);
    run_with_input(&project, asking, "greet people\n").exits(0);
    set_drafts(&project, &["No."]);
    project.run(&["auto", "wave", "goodbye"]).exits(2).says("auto last");
    project.run(&["auto", "last"]).exits(2).says("Goal #3: wave goodbye");
    project.run(&["auto", "#9"]).exits(2).says("no goal #9");
    set_drafts(&project, &[&brief(&[GREETS])]);
    project.run(&[&["auto", "#1"][..], &QUICK].concat()).exits(0).says("Goal #4: greet people");
    let history = project.result(&["auto", "history"], 0);
    assert_eq!([&history[0]["outcome"], &history[0]["time"]], ["done", "2h"]);
    assert!(history[1]["stamp"].is_null());
    project.run(&["auto", "history"]).says("#2").says("wave goodbye");
}

#[test]
fn status_and_stop_are_commands_and_never_goals() {
    let project = project();
    project.run(&["auto", "status"]).exits(0).says("No runs yet");
    project.run(&["auto", "stauts"]).exits(2).says("auto status");
    project.builder(r#"touch "$T/building"; sleep 600"#);
    for stop in [&["auto", "stop", "--now"][..], &["auto", "stop", "all"]] {
        let running = project.start(&["auto", "greet people", "--json"]);
        project.wait_for("building");
        let calls = project.calls().len();
        assert_eq!(project.result(&["auto", "status"], 0)[0]["outcome"], "running");
        project.run(stop).exits(0);
        assert_eq!(running.wait().exits(3).json()["outcome"], "stopped");
        assert_eq!(project.calls().len(), calls);
        project.sh(r#"rm "$T/building""#);
    }
}

#[test]
fn what_would_stop_the_run_is_refused_before_any_drafting() {
    let project = project();
    project.run(&["auto", "greet people", "--push"]).exits(2).says("no remote");
    project.sh(r#"git remote add origin "$T/origin.git""#);
    project.run(&["auto", "greet people", "--pr"]).exits(2).says("needs `gh`");
    project.write(".donewhen/skills/builder.md", b"caf\xe9");
    project.run(&["auto", "greet people"]).exits(2).says("builder.md: line 1 is not UTF-8");
    assert_eq!((project.calls().len(), project.run_branch().as_str()), (0, ""));
}
