//! Failed calls, limits of time and money, and going on afterwards.

use rustix::process::Signal;
use serde_json::json;

use crate::harness::{Project, has, states};

/// A builder that does one more of three definitions each round.
fn one_a_round() -> Project {
    let project = Project::new();
    project.brief(&["test -f 1", "test -f 2", "test -f 3"]).builder("touch $LOOP_ROUND");
    project
}

#[test]
fn limits_are_waited_out_and_spend_no_round() {
    let project = Project::new();
    project.brief(&["test -f answer"]).builder(
        "if once first || once second || once third; then
            echo 'Error: 429 usage limit reached' >&2; exit 1
        fi; touch answer",
    );
    assert_eq!(project.run(&["--json"]).exits(0).says("usage limit").json()["rounds"], 1);
    assert_eq!(project.calls()[..4], ["builder 1 D1"; 4]);
}

#[test]
fn a_silent_agent_hands_over_and_is_not_waited_for_again() {
    let project = one_a_round();
    project.builder("sleep 600").role("fallback", "touch $LOOP_ROUND");
    let fallback = r#"--fallback-agent-command=. "$T/roles/fallback""#;

    let run = project.run(&[fallback, "--idle-timeout=3s", "--gate=checks", "--no-polish"]);

    run.exits(0).says("was silent for 3s, so the fallback agent takes over");
    assert_eq!(project.calls_of("builder"), 1);
    has(&project.record("log.jsonl"), "command is silent");
}

#[test]
fn a_reply_that_speaks_of_limits_is_no_failure() {
    let project = Project::new();
    project.brief(&["test -f answer"]);
    project.builder("touch answer; echo 'Added: 429 usage limit reached. Please log in.'");
    assert_eq!(project.result(&[], 0)["agent_calls"], 4);
}

#[test]
fn an_agent_that_never_worked_pauses_the_run_after_two_failures() {
    let project = Project::new();
    project.brief(&["test -f answer"]).builder("echo 'segmentation fault' >&2; exit 139");
    project.run(&[]).exits(1).says("segmentation fault").says("implement-loop resume");
    assert_eq!(project.calls_of("builder"), 2);
    project.run(&["resume", "--agent-command", "touch answer", "--gate", "checks"]).exits(0);
}

#[test]
fn an_agent_that_has_worked_once_is_retried_after_failures() {
    let project = one_a_round();
    project.builder(
        "[ $LOOP_ROUND = 2 ] && { once a || once b || once c || once d; } && exit 1
        touch $LOOP_ROUND",
    );
    assert_eq!(project.result(&[], 0)["rounds"], 3);
    assert_eq!(project.calls_of("builder"), 7);
}

#[test]
fn a_lost_login_pauses_the_run_and_resume_goes_on_in_that_round() {
    let project = one_a_round();
    project.builder(
        r#"if [ $LOOP_ROUND = 2 ] && [ ! -e "$T/login" ]; then
            echo '401 Unauthorized: please log in again' >&2; exit 1
        fi; touch $LOOP_ROUND"#,
    );
    let notify = r#"echo "$LOOP_OUTCOME" >> "$T/told"; cat > "$T/told.json""#;

    let finished = project.run(&["--json", "--notify", notify]);

    assert_eq!(finished.exits(1).says("hint:").json()["outcome"], "paused");
    project.sh(r#"touch "$T/login""#);
    let result = project.result(&["resume"], 0);
    let builders = project.calls().into_iter().filter(|call| call.starts_with("builder"));
    assert_eq!(
        builders.collect::<Vec<_>>(),
        ["builder 1 D1 D2 D3", "builder 2 D2 D3", "builder 2 D2 D3", "builder 3 D3"]
    );
    assert_eq!(project.noted("told"), "paused\ndone\n");
    has(&project.noted("told.json"), result["commit"].as_str().unwrap());
}

#[test]
fn the_budget_counts_every_call_across_resumes() {
    let project = one_a_round();
    project.role("all", "echo 'COST 0.40' >&2");
    project.builder(r#"if once crash; then echo 'overloaded' >&2; exit 1; fi; touch $LOOP_ROUND"#);

    let result = project.result(&["--budget", "1", "--jobs", "2"], 3);

    assert_eq!(
        project.calls(),
        ["architect 1 D1 D2 D3", "builder 1 D1 D2 D3", "builder 1 D1 D2 D3"]
    );
    for (field, wanted) in [("outcome", json!("cost-limit")), ("cost_usd", json!(1.2))] {
        assert_eq!(result[field], wanted);
    }
    assert_eq!(result["gate"], "checks");
    assert!(project.landed().is_empty());
    project.run(&["resume", "--rounds", "2"]).exits(2).says("used up its budget");
    assert_eq!(project.result(&["resume", "--budget", "0.5"], 3)["cost_usd"], 2.0);
}

#[test]
fn time_runs_out_in_the_middle_of_a_call_and_what_there_is_lands() {
    let project = Project::new();
    project.brief(&["test -f one", "test -f two"]);
    project.builder(r#"touch one "$T/working"; sleep 600"#);
    let running = project.start(&[]);
    project.wait_for("working");
    running.signal(Signal::TERM);
    running.wait().exits(143);

    let result = project.result(&["resume", "--time", "5s"], 3);

    assert_eq!((&result["outcome"], &result["gate"]), (&json!("time-limit"), &json!("agent")));
    assert_eq!((states(&result).as_str(), project.landed().len()), ("pass fail", 1));
    project.run(&["resume", "--rounds", "1"]).exits(2).says("used up its time");
}

#[test]
fn a_run_that_is_extended_adds_one_follow_up_commit() {
    let project = one_a_round();
    let first = project.result(&["--rounds", "1"], 3);
    let calls = project.calls();
    assert_eq!(project.result(&["resume"], 3), first);
    assert_eq!(project.calls(), calls);

    let second = project.result(&["resume", "--rounds", "4"], 0);

    assert_eq!((&second["stamp"], &second["rounds"]), (&first["stamp"], &json!(3)));
    assert_eq!(project.sh("git log -2 --format=%s"), "The job\nThe job (1/3)");
    assert_eq!(project.sh("git show --format= --name-only"), "2\n3\ndeliverable.md");
    assert_eq!(project.result(&["resume", "--rounds", "4"], 0), second);
}

#[test]
fn a_stuck_definition_gets_new_builders_when_the_run_is_extended() {
    let project = Project::new();
    project.brief(&["test -f answer"]).builder("[ $LOOP_ROUND != 5 ] || touch answer");
    project.run(&[]).exits(3);
    assert_eq!(project.result(&["resume", "--rounds", "4"], 0)["rounds"], 5);
}

#[test]
fn resume_needs_only_the_run_branch() {
    for loss in [
        r#"rm -rf "$HOME/.local""#,
        r#"rm -rf "$HOME/.local" .git/donewhen; git worktree prune; git gc -q --prune=now"#,
        r#"for w in $(find "$HOME/.local" -name index); do touch $w.lock ${w%/*}/HEAD.lock; done
        touch .git/$(git for-each-ref --format='%(refname)' refs/heads/implement-loop).lock"#,
        r#"find "$HOME/.local" .git/donewhen -type f -exec cp /dev/null {} \;"#,
        "echo 'Another brief' > deliverable.md",
    ] {
        let project = one_a_round();
        project.builder(
            r#"[ $LOOP_ROUND = 2 ] && once hang && touch "$T/working" && sleep 600
            touch $LOOP_ROUND"#,
        );
        let running = project.start(&[]);
        project.wait_for("working");
        running.signal(Signal::KILL);
        running.wait();
        project.sh(loss);

        assert_eq!(project.result(&["resume"], 0)["rounds"], 3, "{loss}");

        assert_eq!((project.calls_of("builder"), project.landed().len()), (4, 1), "{loss}");
        assert_eq!(project.sh("git worktree list | wc -l"), "1", "{loss}");
    }
}

#[test]
fn a_full_disk_pauses_the_run_and_loses_no_work() {
    for command in ["update-index", "write-tree", "commit-tree", "fast-import"] {
        let project = Project::new();
        project.brief(&["test -f first"]).builder(r#"once fill && touch first "$T/full"; :"#);
        let git = format!(
            r#"#!/bin/sh
            case " $* " in *" {command} "*)
                [ -e "$T/full" ] && echo 'fatal: No space left on device' >&2 && exit 128
            esac
            exec "$T/git" "$@""#
        );
        project.sh(r#"mv "$T/bin/git" "$T/git""#);
        project.write("../scratch/bin/git", git);

        project.run(&[]).exits(1).says("No space left on device");

        project.sh(r#"rm "$T/full""#);
        assert_eq!(project.result(&["resume"], 0)["rounds"], 1, "{command}");
    }
}
