//! `deliverable check` and `deliverable new`, which call no agent.

use serde_json::Value;

use super::*;
use crate::harness::has;

/// Each definition's result, as `red green`, and every problem's message.
#[track_caller]
fn check(project: &Project, code: i32) -> (String, String) {
    let json = deliverable(project, &["check", "--json"]).exits(code).json();
    let join = |list: &Value, key: &str| {
        let items = list.as_array().unwrap().iter();
        items.map(|it| it[key].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(project.calls(), [""; 0]);
    assert_untouched(project);
    (join(&json["definitions"], "result"), join(&json["problems"], "message"))
}

#[test]
fn checks_are_sorted_into_red_green_broken_and_flaky() {
    let project = Project::new();
    let flaky = r#"if [ -e "$T/seen" ]; then exit 1; fi; touch "$T/seen""#;
    let text =
        brief(&[GREETS, "touch litter; test -f README.md", "frobnicate", flaky, "sleep 600"]);
    project
        .write("deliverable.md", text.replace("Statement 5\n", "Statement 5\n- Timeout: 1s\n"))
        .commit();
    let (results, problems) = check(&project, 2);
    assert_eq!(results, "red green broken flaky broken");
    for cause in ["`frobnicate` is not installed", "passed, then failed", "timed out"] {
        has(&problems, cause);
    }
}

#[test]
fn a_brief_needs_a_red_check_or_a_judge() {
    let project = Project::new();
    project.brief(&["test -f README.md"]);
    has(&check(&project, 2).1, "no check is red");
    let judged = "\n### D2: Reads well\n```sh capture\ncat README.md\n```\n### D3: Feels right\n```steps\nOpen it.\n```\n";
    project.write("deliverable.md", project.read("deliverable.md") + judged).commit();
    assert_eq!(check(&project, 0).0, "green unjudged not-run");
    project.brief(&[GREETS]);
    deliverable(&project, &["check"]).exits(0).says("red, as it should be").says("ready to run");
}

#[test]
fn setup_may_fail_only_while_the_project_is_empty() {
    let project = Project::empty("");
    project.brief_with("## Setup\n```sh\ncat package.json\n```", &[GREETS]);
    assert_eq!(check(&project, 0), ("red".into(), String::new()));
    project.brief_with("## Setup\n```sh\nnpm ci\n```", &[GREETS]);
    has(&check(&project, 2).1, "npm: command not found");
    project.write("app.js", "").brief_with("## Setup\n```sh\ncat package.json\n```", &[GREETS]);
    has(&check(&project, 2).1, "Setup fails");
}

#[test]
fn a_server_that_cannot_start_is_named() {
    let project = Project::new();
    project.write("app.js", "").brief_with("## Serve\n```sh\n./serve.sh\n```", &[GREETS]);
    has(&check(&project, 0).1, "Serve never answered");
    project.brief_with("## Serve\n```sh\nnode app.js\n```", &[GREETS]);
    has(&check(&project, 2).1, "node: command not found");
}

#[test]
fn no_run_lints_and_runs_nothing() {
    let project = Project::new();
    project.brief(&[r#"touch "$T/ran""#]);
    let json = deliverable(&project, &["check", "--no-run", "--json"]).exits(0).json();
    let first = &json["definitions"][0];
    assert_eq!([&first["id"], &first["title"], &first["kind"]], ["D1", "Statement 1", "hard"]);
    project.brief(&[r#"touch "$T/ran"; if true; then"#, r#"sh "$ASSETS/e2e.sh""#]);
    let finished = deliverable(&project, &["check", "--no-run"]);
    finished
        .exits(2)
        .says("D1: the check is broken")
        .says("syntax error")
        .says("no asset `e2e.sh`");
    assert!(!project.scratch.join("ran").exists());
    deliverable(&project, &["check", "none.md"])
        .exits(2)
        .says("none.md: error: the brief does not exist");
}

#[test]
fn new_writes_a_template_that_reads_but_is_not_ready() {
    let project = Project::new();
    project.write("test.sh", "#!/bin/sh\n").commit();
    deliverable(&project, &["new"]).exits(0);
    project.commit();
    assert_eq!(check(&project, 2).0, "broken green");
    project.write("deliverable.md", "Mine.");
    deliverable(&project, &["new"]).exits(2).says("exists already");
    assert_eq!(project.read("deliverable.md"), "Mine.");
}
