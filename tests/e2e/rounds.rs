//! From a brief to one commit, and the rules for stopping short.

use rustix::process::Signal;
use serde_json::json;

use crate::harness::{Project, has, lacks, states};

#[test]
fn a_red_brief_ends_in_one_commit() {
    let project = Project::new();
    project.write("deliverable.assets/wanted.txt", "hello\n");
    project
        .brief(&[r#"test "$(cat greeting)" = "$(cat "$ASSETS/wanted.txt")""#, "test -f README.md"]);
    project.builder(r#"cp "$ASSETS/wanted.txt" greeting; echo 'Wrote it.'"#);
    let before = project.sh("git rev-parse HEAD");

    let result = project.result(&[], 0);

    let stamp = result["stamp"].as_str().unwrap();
    let wanted = json!({
        "branch": format!("implement-loop/{stamp}"), "title": "The job", "outcome": "done",
        "rounds": 1, "commit": project.sh("git rev-parse HEAD"), "gate": "agent",
        "polish": "unchanged", "agent_calls": 4, "cost_usd": null,
    });
    for (field, value) in wanted.as_object().unwrap() {
        assert_eq!(&result[field], value, "{field}");
    }
    assert_eq!(states(&result), "pass pass");
    assert_eq!(project.sh("git rev-parse HEAD^"), before);
    assert_eq!(project.sh("git ls-files; git status --short"), "README.md\ngreeting");
    assert_eq!(
        project.sh("git log -1 --format='%an <%ce>%n%B'"),
        format!(
            "Test User <user@example.com>\nThe job\n\n- D1: Statement 1 (pass)\n\
             - D2: Statement 2 (pass)\n\nImplement-Loop: {stamp}"
        )
    );
    assert_eq!(project.landed().len(), 1);
    assert_eq!(project.sh("git worktree list | wc -l"), "1");
    assert_eq!(project.sh("ls -A \"$TMPDIR\""), "");
    has(&project.record("report.md"), "Done: 2 of 2 definitions met after 1 round.");
    has(&project.record("log.jsonl"), r#""event":"started","format":1"#);
    has(&project.record("skills/builder.md"), "You are the builder.");
    has(&project.record("rounds/1/001-builder.reply.md"), "Wrote it.");
    has(
        &project.sh(&format!("git ls-tree -r --name-only {}", project.run_branch())),
        "deliverable.assets/wanted.txt",
    );
}

#[test]
fn an_agent_that_only_talks_gets_stuck() {
    let project = Project::new();
    project.brief(&["echo 'got nothing, wanted a file'; test -f done"]);
    project.builder(r#"cat "$PROMPT"; echo 'All tests pass.'"#);

    let finished = project.run(&["--json"]);

    let result = finished.exits(3).says("Nothing landed").says("--rounds 4").json();
    assert_eq!((&result["outcome"], &result["rounds"]), (&json!("stuck"), &json!(3)));
    has(result["definitions"][0]["gap"].as_str().unwrap(), "got nothing, wanted a file");
    assert_eq!(project.calls(), ["builder 1 D1", "builder 2 D1", "builder 3 D1"]);
    assert!(project.landed().is_empty());
    has(&project.prompt("builder", 3), "the same gap for 2 rounds");
}

#[test]
fn an_interrupted_builder_keeps_its_half_finished_work() {
    let mut project = Project::new();
    project.set("DONEWHEN_POLISH", "false");
    project.brief(&["test -f first\ntest -f second"]);
    project.builder(
        "if once start; then touch first \"$T/working\"; sleep 600; else touch second; fi",
    );
    let running = project.start(&[]);
    project.wait_for("working");
    running.signal(Signal::INT);
    running.wait().exits(130).says("implement-loop resume");

    assert_eq!(project.result(&["resume"], 0)["rounds"], 1);
    has(&project.prompt("builder", 1), "A builder was interrupted here");
    assert_eq!(project.read("first") + &project.read("second"), "");
    assert_eq!(project.calls_of("simplifier"), 0);
    lacks(&project.sh("git ls-files"), "deliverable.md");
}
