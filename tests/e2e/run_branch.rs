//! The run branch checked out, with a user's commits on it, with many files, and with a long log.

use crate::formats::retro;
use crate::harness::{Project, Running, has, lacks};

/// Runs a job of three rounds, and does `as_user` in the user's checkout during the first.
/// `$BRANCH` is the run's. Each later builder waits for `$T/go-ROUND`.
fn start_with_user(project: &Project, flags: &[&str], as_user: &str) -> Running {
    project.brief(&["ls; test -f round-3"]).builder(
        r#"touch round-$LOOP_ROUND "$T/in-$LOOP_ROUND"
        until [ -e "$T/go-$LOOP_ROUND" ]; do sleep 0.05; done"#,
    );
    let running = project.start(flags);
    project.wait_for("in-1");
    project.sh(&format!(r#"BRANCH={}; {as_user}; touch "$T/go-1""#, project.run_branch()));
    running
}

const COMMIT: &str = r#"git switch -q $BRANCH; echo mine > mine; git add mine; git commit -qm Mine
    git rev-parse HEAD > "$T/theirs""#;

#[track_caller]
fn assert_run_and_user_commit_are_kept(project: &Project) {
    let (theirs, branch) = (project.noted("theirs"), project.run_branch());
    project.run(&["status"]).says("after 3 rounds").says(&format!("branch ({theirs:.7}) is not"));
    project.sh(&format!("git merge-base --is-ancestor {} {branch}", theirs.trim()));
    assert_eq!(project.calls_of("builder"), 3);
    has(&project.record("rounds/2/check/D1.txt"), "round-2");
    assert_eq!(project.sh("git ls-tree --name-only main"), "README.md\nround-1\nround-2\nround-3");
    assert_eq!(project.sh("git for-each-ref refs/donewhen/pending"), "");
}

#[test]
fn a_branch_that_is_checked_out_stays_put_and_the_run_is_still_seen() {
    for (switch, folder) in [("switch -q", "."), ("worktree add -q ../look", "../look")] {
        let project = Project::new();
        let show = format!("git -C {folder} rev-parse HEAD; git -C {folder} status --short");
        let look = format!(r#"git {switch} $BRANCH; ({show}) > "$T/before"; touch "$T/go-2""#);
        let running = start_with_user(&project, &["--rounds", "2"], &look);
        project.run(&["watch"]).exits(3).says("after 2 rounds");
        running.wait().exits(3);
        project.sh(r#"touch "$T/go-3""#);
        project.run(&["resume", "--rounds", "1"]).exits(0);
        assert_eq!(project.result(&["status"], 0)[0]["rounds"], 3);
        project.run(&["report"]).exits(0).says("Done: 1 of 1");
        assert_eq!(project.sh(&show), project.noted("before").trim());

        project.sh(&format!("git -C {folder} switch -q --detach"));
        project.run(&["status"]).exits(0);
        has(&project.record("report.md"), "Done: 1 of 1");
        assert_eq!(project.sh("git for-each-ref refs/donewhen/pending"), "");
    }
}

#[test]
fn a_run_steps_over_a_commit_of_the_users_once_they_leave_its_branch() {
    let project = Project::new();
    let running = start_with_user(&project, &[], COMMIT);
    project.wait_for("in-2");
    project.sh(r#"git switch -q main; touch "$T/go-2" "$T/go-3""#);
    running.wait().exits(0);
    has(&project.record("report.md"), "Done: 1 of 1");
    assert_run_and_user_commit_are_kept(&project);
}

#[test]
fn a_commit_from_a_stale_checkout_does_not_rewind_the_record() {
    let project = Project::new();
    let commit = format!(r#"{COMMIT}; touch "$T/go-2" "$T/go-3""#);
    start_with_user(&project, &[], &commit).wait().exits(0);
    assert_eq!(project.sh("git rev-parse HEAD"), project.noted("theirs").trim());
    project.sh("git switch -q main");
    assert_run_and_user_commit_are_kept(&project);
}

#[test]
fn deleting_a_branch_that_never_caught_up_gives_the_run_up() {
    let project = Project::new();
    start_with_user(&project, &["--rounds", "1"], "git switch -q $BRANCH").wait().exits(3);
    project.sh(&format!("git switch -q main; git branch -qD {}", project.run_branch()));
    project.run(&["resume"]).exits(2).says("has no run");
    assert_eq!(project.sh("git for-each-ref refs/donewhen/pending"), "");
}

#[test]
fn a_step_with_many_files_leaves_no_pack_to_hold_open() {
    let project = Project::new();
    let checks: Vec<_> = (1..=120).map(|number| format!("echo check {number}")).collect();
    project.brief(&checks.iter().map(String::as_str).collect::<Vec<_>>());
    project.run(&[]).exits(0);
    assert_eq!(project.record("rounds/0/check/D120.txt"), "check 120");
    assert_eq!(project.sh("ls .git/objects/pack"), "");
}

#[test]
fn a_commit_on_a_stopped_runs_branch_changes_neither_its_checks_nor_its_record() {
    let project = Project::new();
    project.write("count", "0").brief(&["cat count; test $(cat count) = 3"]);
    project.builder("echo $LOOP_ROUND > count").run(&["--rounds", "1"]).exits(3);
    let commit = |change: &str| {
        let branch = project.run_branch();
        project.sh(&format!(
            "git switch -q {branch}; {change}; git commit -qam Mine; git switch -q main"
        ));
    };
    commit("sed 's/= 3/= 2/' deliverable.md > new; mv new deliverable.md");
    commit("git rm -qr .implement-loop/rounds");
    project.run(&["resume", "--rounds", "1"]).exits(3);
    assert_eq!(project.record("rounds/1/check/D1.txt").lines().next(), Some("1"));

    project.run(&["resume", "--rounds", "1", "--land", "never"]).exits(0);
    commit("echo 4 > count");
    let theirs = project.sh(&format!("git log -1 --format=%h {}", project.run_branch()));
    project.run(&["land"]).exits(0).says(&theirs);
    assert_eq!(project.sh("cat count"), "3");
}

#[test]
fn a_long_log_leaves_its_texts_in_files_and_reads_whole() {
    let mut project = Project::new();
    // Each round has 100 KB of gaps.
    let check = r#"seq 2000; echo "$(cat count) so far, with $A_TOKEN"; test $(cat count) = 4"#;
    project.set("A_TOKEN", "hush-hush-hush").write("count", "0").brief(&[check; 25]);
    project.builder("echo $LOOP_ROUND > count").run(&["--rounds", "3"]).exits(3);
    let log = project.record("log.jsonl");
    assert!(log.len() < 300_000, "the log has {} bytes", log.len());
    assert_eq!(log.matches(r#""event":"checked""#).count(), 4);
    lacks(&log, "3 so far");
    let stored =
        project.sh(&format!("git grep -h . {} -- .implement-loop/events", project.run_branch()));
    has(&stored, "3 so far, with");
    lacks(&stored, "hush-hush");
    has(project.result(&["status"], 0)[0]["definitions"][24]["gap"].as_str().unwrap(), "3 so far");
    retro(&project).exits(0);
    project.run(&["resume", "--rounds", "1"]).exits(0);
    has(&project.prompt("builder", 4), "3 so far");
}

#[test]
fn the_latest_run_is_the_one_that_started_last_in_any_time_zone() {
    let mut project = Project::new();
    project.brief(&["true"]);
    let stamps = ["JST-9", "UTC", "PST8"]
        .map(|zone| project.set("TZ", zone).result(&[], 0)["stamp"].clone());
    for command in ["history", "status"] {
        let listed = project.result(&[command], 0);
        assert_eq!([2, 1, 0].map(|index| listed[index]["stamp"].clone()), stamps);
    }
}
