//! A queue is killed at each of its steps, and resumed.

use super::*;

/// Kills the queue and the run's process, before or after a git command that stores a step or lands.
const GIT: &str = r#"#!/bin/sh
case " $* " in *" fast-import "* | *" --ff-only "*) ;; *) exec "$T/git" "$@" ;; esac
boundary() {
    echo >> "$T/boundaries"
    [ "$(wc -l < "$T/boundaries")" -eq "${CRASH_AT:-0}" ] || return 0
    kill -9 "$(cat "$T/pid")" $PPID
    exit 1
}
boundary; "$T/git" "$@" || exit; boundary
"#;
const QUEUE: [&str; 5] = ["queue", "b.md", "a.md", "--gate", "checks"];

fn project() -> Project {
    let project = with_jobs(&[("a", "", ""), ("b", "- After: a.md", "")]);
    project.sh(r#"mv "$T/bin/git" "$T/git""#);
    project.write("../scratch/bin/git", GIT);
    project
}

#[track_caller]
fn assert_each_runs_once(project: &Project, crash: &str) {
    let finished = project.run(&["queue", "--resume"]);
    assert_eq!(finished.code, 0, "{crash}: {finished:?}");
    assert_eq!(landed(project), "Job a, Job b", "{crash}");
    assert_eq!(project.result(&["history"], 0).as_array().unwrap().len(), 2, "{crash}");
}

#[test]
fn killed_at_a_step_of_one_of_its_runs() {
    let whole = project();
    whole.run(&QUEUE).exits(0);
    let (boundaries, is_full) =
        (whole.noted("boundaries").lines().count(), std::env::var("CRASH_SWEEP").is_ok());
    assert!(boundaries > 20);
    for at in (1..=boundaries).filter(|at| is_full || at % 5 == 1) {
        let project = project();
        let mut command = project.command("sh");
        command.args([
            "-c",
            r#"echo $$ > "$T/pid"; exec "$0" "$@""#,
            env!("CARGO_BIN_EXE_implement-loop"),
        ]);
        project.launch(command.args(QUEUE).env("CRASH_AT", at.to_string())).wait().exits(137);
        assert_each_runs_once(&project, &format!("boundary {at}"));
        assert!(project.calls_of("builder") <= 3, "boundary {at}");
    }
}

/// Each of its own steps is one line of its log, so a log that is cut short is a kill at that step.
#[test]
fn killed_at_each_of_its_own_steps() {
    // The log's lines are: empty, opened, and then started, named and ended for each brief.
    for kept in 2..=8 {
        let project = project();
        project.run(&QUEUE).exits(0);
        let log = project.sh("ls .git/donewhen/queues/*/events.jsonl");
        let text = project.read(&log);
        let lines: Vec<_> = text.lines().collect();
        assert_eq!(lines.len(), 8);
        project.write(&log, lines[..kept].join("\n") + "\n{\"event\":\"sta");
        // A run that the log has not named has no branch yet.
        for _ in lines[kept..].iter().filter(|line| line.contains(r#""named""#)) {
            project
                .sh(&format!("git branch -qD {}; git reset -q --hard HEAD~", project.run_branch()));
        }
        assert_each_runs_once(&project, &format!("line {kept}"));
    }
}
