//! A run goes from a brief to one commit, or stops short by these rules.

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
    has(&project.record("log.jsonl"), r#""event":"started","format":2"#);
    has(&project.record("skills/builder.md"), project.prompt("builder", 1).lines().next().unwrap());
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
    assert_eq!(project.read("first") + &project.read("second"), "");
    assert_eq!(project.calls_of("simplifier"), 0);
    lacks(&project.sh("git ls-files"), "deliverable.md");
}

#[test]
fn a_brief_that_already_holds_calls_no_agent() {
    let project = Project::new();
    project.brief(&["test -f README.md"]);
    assert_eq!(project.result(&[], 0)["outcome"], "nothing-to-do");
    assert!(project.calls().is_empty() && project.landed().is_empty());
}

#[test]
fn the_round_limit_holds_however_it_is_typed() {
    let project = Project::new();
    project.brief(&["cat count; false"]).builder("echo x >> count");
    for typo in [&["--round", "3"][..], &["--rounds", "0"], &["--rounds", "-1"], &["--time", "4"]] {
        project.run(typo).exits(2);
    }
    assert!(project.calls().is_empty() && project.run_branch().is_empty());

    for limit in [&["--rounds=3"][..], &["--rounds", "3"]] {
        let result = project.result(limit, 3);
        assert_eq!((&result["outcome"], &result["rounds"]), (&json!("round-limit"), &json!(3)));
    }
    assert_eq!(project.calls_of("builder"), 6);
}

#[test]
fn noise_does_not_make_a_gap_new() {
    let project = Project::new();
    project.brief(&[
        r#"echo "2026-03-04T10:1$((RANDOM % 10)):2$((RANDOM % 10))Z FAILED at 0x7f$RANDOM$RANDOM"
echo "in $TMPDIR/tmp$RANDOM/a.py"; echo "1 failed in 0.${RANDOM}s"; false"#,
    ]);
    project.builder("echo x >> busy");
    let result = project.result(&[], 3);
    assert_eq!((&result["outcome"], &result["rounds"]), (&json!("stuck"), &json!(3)));
}

#[test]
fn fewer_failing_tests_are_progress() {
    let project = Project::new();
    project.brief(&[r#"left=$((5 - $(ls | sed -n '/^fix/p' | wc -l)))
echo "$left failed, $((5 - left)) passed in 0.1s"; test $left = 0"#]);
    project.builder("touch fix$LOOP_ROUND; git add -A; git commit -qm 'One more'");
    assert_eq!(project.result(&[], 0)["rounds"], 5);
}

#[test]
fn a_definition_that_waits_for_another_is_not_given_up() {
    let project = Project::new();
    project.brief(&["cat steps\ntest -f ready", "test -f ready"]);
    project.builder("echo step >> steps; [ $LOOP_ROUND != 4 ] || touch ready");
    let result = project.result(&[], 0);
    assert_eq!((states(&result).as_str(), &result["rounds"]), ("pass pass", &json!(4)));
    assert!(project.calls().contains(&"builder 4 D1".into()), "{:?}", project.calls());
}

#[test]
fn two_builders_in_a_row_make_a_definition_impossible() {
    let project = Project::new();
    project.brief(&["test -f one", "test -f key"]);
    project.builder("touch one; echo 'IMPOSSIBLE D2: the vendor has to send the key'");

    let finished = project.run(&["--json"]);

    let result = finished.exits(3).says("the vendor has to send the key").json();
    assert_eq!((&result["outcome"], &result["rounds"]), (&json!("impossible"), &json!(2)));
    assert_eq!(states(&result), "pass impossible");
}

#[test]
fn a_run_that_stops_short_lands_its_best_tree_and_leaves_the_brief() {
    let project = Project::new();
    project.brief(&["test -f one", "test -f two", "test -f never", "test -f README.md"]);
    project.builder("if [ $LOOP_ROUND = 1 ]; then touch one; else touch two; rm -f README.md; fi");

    let result = project.result(&["--rounds", "2"], 3);

    assert_eq!(states(&result), "pass fail fail pass");
    assert_eq!(project.sh("git log -1 --format=%s"), "The job (2/4)");
    assert_eq!(project.sh("git ls-files"), "README.md\ndeliverable.md\none");
    assert_eq!(project.calls().last().unwrap(), "gate 1 D1 D2 D3 D4");
}

#[test]
fn a_pass_that_fails_once_is_flaky_and_not_a_gap() {
    let project = Project::new();
    project.brief(&["test -f one", r#"echo x >> "$T/runs"; test $(wc -l < "$T/runs") != 2"#]);
    project.builder("touch one");
    assert_eq!(project.run(&["--json"]).exits(0).says("flaky").json()["rounds"], 1);
}

#[test]
fn builders_get_what_was_tried_and_other_runs_get_the_notes() {
    let project = Project::new();
    project.brief(&["test -f second"]);
    project.builder(
        "if once first; then touch first; echo 'Assumed UTC.'; echo 'NOTE: tests need make'
        else touch second; fi",
    );
    project.run(&["--land", "never"]).exits(0);
    for remembered in ["Assumed UTC.", "first", "tests need make"] {
        has(&project.prompt("builder", 2), remembered);
    }

    project.sh("git worktree add -q -b other ../other");
    let mut elsewhere = project.command(env!("CARGO_BIN_EXE_implement-loop"));
    project.launch(elsewhere.current_dir(project.root.join("../other"))).wait().exits(0);
    has(&project.prompt("builder", 1), "tests need make");
    lacks(&project.prompt("builder", 1), "Assumed UTC.");
}

#[test]
fn a_repository_that_is_unfit_is_refused_before_anything_is_made() {
    for (spoil, cause) in [
        ("git switch -q --detach", "HEAD is detached"),
        ("git rev-parse HEAD > .git/MERGE_HEAD", "merge is unfinished"),
        (
            "git config --global user.useConfigOnly true; git config --global --unset user.email",
            "user.email",
        ),
        ("rm deliverable.md", "there is no brief"),
        ("echo '### D2: No check' >> deliverable.md", "D2"),
        ("mkdir .donewhen; echo 'round = 3' > .donewhen/config.toml", "rounds"),
    ] {
        let project = Project::new();
        project.brief(&["test -f one"]).sh(spoil);
        project.run(&[]).exits(2).says(cause);
        assert_eq!(project.run_branch(), "");
        assert!(project.calls().is_empty() && !project.home.join(".local").exists(), "{spoil}");
    }
}

#[test]
fn the_demo_needs_no_agent_and_no_identity() {
    let mut project = Project::new();
    project.env.remove("DONEWHEN_AGENT_COMMAND");
    project.sh(r#"rm "$HOME/.gitconfig""#);

    let finished = project.run(&["demo", "--json"]);

    let result = finished.exits(0).says("recorded").says("test.sh; put back").json();
    assert_eq!((&result["outcome"], &result["rounds"]), (&json!("done"), &json!(2)));
    assert!(result["commit"].is_string());
    assert_eq!(project.run_branch(), "");
}
