//! The run branch as the whole state, passed from machine to machine.

use rustix::process::Signal;

use crate::harness::{Project, has, lacks, states, wait_until};
use crate::helpers::remote::*;

/// A run with `--push` that met D1 in round 1, and was ended by SIGTERM in round 2.
fn interrupted() -> Project {
    let first = with_origin(&["test -e one", "test -e two"]);
    first.builder(&format!("if [ $LOOP_ROUND = 1 ]; then touch one; else {WAIT}; fi"));
    let running = first.start(&["--push"]);
    first.wait_for("waiting");
    running.signal(Signal::TERM);
    running.wait().exits(143).says("Pushed to origin");
    first
}

fn is_pushed(project: &Project, subject: &str) -> bool {
    origin_git(project, "log --format=%s --branches=implement-loop/").contains(subject)
}

#[test]
fn a_run_that_a_signal_ended_is_finished_in_another_clone() {
    let first = interrupted();
    has(&origin_git(&first, &format!("log -1 --format=%s {}", first.run_branch())), "signal 15");
    has(&origin_git(&first, &format!("log -1 --format=%b {}", first.run_branch())), "[skip ci]");

    let second = other_machine(&first, "");
    second.builder("touch two");
    assert_eq!(second.result(&["status"], 0)[0]["outcome"], "interrupted");
    second.run(&["history"]).exits(0).says(&stamp(&first)).says("1/2");
    second.run(&["report"]).exits(0).says("Interrupted: 1 of 2");
    let result = second.result(&["resume", "--push"], 0);
    assert_eq!((states(&result).as_str(), &result["rounds"]), ("pass pass", &2.into()));
    assert_eq!(second.calls()[0], "builder 2 D2");
    assert_eq!(result["commit"], origin_git(&first, "rev-parse main"));
    assert_eq!(origin_git(&first, "ls-tree --name-only main"), "README.md\none\ntwo");
    assert_eq!(origin_git(&first, "rev-list --count main"), "3");

    // The first machine sees that the run has finished, and does not do the work again.
    let calls = first.calls().len();
    assert_eq!(first.result(&["resume"], 0)["commit"], result["commit"]);
    assert_eq!(first.calls().len(), calls);
}

#[test]
fn a_shallow_clone_of_one_branch_fetches_the_run_that_it_is_to_resume() {
    let first = interrupted();
    let second = other_machine(&first, "--depth 1 --no-local");
    second.builder("touch two");
    second.run(&["resume", &stamp(&first)]).exits(2).says("no run");
    second.run(&["resume", &stamp(&first), "--push"]).exits(0);
    assert_eq!(origin_git(&first, "ls-tree --name-only main"), "README.md\none\ntwo");
}

#[test]
fn of_two_clones_that_race_for_a_run_one_goes_on() {
    let first = interrupted();
    let racers = [other_machine(&first, ""), other_machine(&first, "")];
    // Neither may push until both have a commit of their own on the same parent.
    let barrier = format!(
        r#"cd '{}'; mkdir -p ready; : > "ready/$(echo "$HOME" | tr / -)"
        until [ "$(ls ready | wc -l)" -ge 2 ]; do sleep 0.05; done"#,
        first.scratch.display()
    );
    for racer in &racers {
        write_script(&racer.builder("touch two").root.join(".git/hooks/pre-push"), &barrier);
    }
    let ends =
        racers.each_ref().map(|it| it.start(&["resume", "--push", "--json"])).map(|it| it.wait());
    let lost = ends.iter().position(|end| end.code != 0).expect("both went on");
    ends[1 - lost].exits(0);
    ends[lost].exits(1).says("another machine has pushed this run to origin");
    assert_eq!(racers[lost].calls(), [""; 0]);
    assert_eq!(origin_git(&first, "rev-list --count --grep=^Implement-Loop: main"), "1");
    racers[lost].sh("git fetch -q");
    assert_eq!(racers[lost].result(&["status"], 0)[0]["outcome"], "done");
}

#[test]
fn a_run_that_was_taken_over_stops_at_its_next_push_and_keeps_its_work() {
    let first = with_origin(&["test -e one"]);
    first.builder(&format!("{WAIT}; echo first > one"));
    let running = first.start(&["--push"]);
    wait_until("the step before the builder", || is_pushed(&first, "baseline"));

    let second = other_machine(&first, "");
    second.builder("echo second > one");
    second.run(&["status"]).exits(0).says("Running").says("runs on another machine");
    for command in ["resume", "watch", "stop"] {
        second.run(&[command]).exits(2).says("takes it over");
    }
    second.run(&["resume", "--push", &stamp(&first)]).exits(0);

    first.sh(r#"touch "$T/go""#);
    running.wait().exits(1).says("another machine has pushed").says("kept on implement-loop-lost/");
    assert_eq!(origin_git(&first, "show main:one"), "second");
    assert!(first.landed().is_empty());
    let aside = first.sh("git for-each-ref --format='%(refname)' refs/heads/implement-loop-lost");
    assert_eq!(first.sh(&format!("git show {aside}:one")), "first");
    assert_eq!(first.result(&["status"], 0)[0]["outcome"], "done");
}

#[test]
fn resuming_all_leaves_a_run_that_another_machine_has_taken_up() {
    let first = interrupted();
    let second = other_machine(&first, "");
    let running = second.builder(&format!("{WAIT}; touch two")).start(&["resume", "--push"]);
    second.wait_for("waiting");
    first.run(&["resume", "--all"]).says("under way on another machine");
    second.sh(r#"touch "$T/go""#);
    running.wait().exits(0);
}

#[test]
fn steps_that_were_never_pushed_make_way_for_those_that_were() {
    let first = interrupted();
    let second = other_machine(&first, "");
    first.sh(r#"rm "$T/waiting""#);
    let running = first.start(&["resume", "--no-push"]);
    first.wait_for("waiting");
    running.signal(Signal::TERM);
    running.wait().exits(143);
    second.builder("touch two").run(&["resume", "--push"]).exits(0);
    first.run(&["resume", "--push"]).exits(0).says("kept on implement-loop-lost/").says("Done");
}

#[test]
fn two_machines_that_start_in_the_same_second_get_a_stamp_each() {
    let first = with_origin(&["test -e one"]);
    // The hook acts as the other machine, and pushes its run just before this one does.
    let rival = r#"read -r _ _ branch _
        [ -e "$T/rival" ] && exit 0
        echo "$branch" > "$T/rival"; cd "$T/origin.git"
        git update-ref "$branch" "$(git commit-tree -p main -m Rival 'main^{tree}')""#;
    write_script(&first.builder("touch one").root.join(".git/hooks/pre-push"), rival);
    let finished = first.run(&["--push", "--json"]);
    let result = finished.exits(0).says("starting again").json();
    let rival = first.noted("rival");
    assert_ne!(format!("refs/heads/{}\n", result["branch"].as_str().unwrap()), rival);
    assert_eq!(origin_git(&first, &format!("log -1 --format=%s {rival}")), "Rival");
    assert_eq!(first.sh("git for-each-ref refs/heads/implement-loop | wc -l"), "1");
}

#[test]
fn a_remote_that_comes_back_gets_the_steps_that_it_missed() {
    let project = with_origin(&["test -e one"]);
    project.builder(&format!("{WAIT}; touch one")).sh(r#"mv "$T/origin.git" "$T/away""#);
    let running = project.start(&["--push"]);
    project.wait_for("waiting");
    wait_until("a word on the outage", || running.stderr().contains("origin cannot be reached"));
    project.sh(r#"mv "$T/away" "$T/origin.git""#);
    wait_until("the missed steps", || is_pushed(&project, "baseline"));
    project.sh(r#"touch "$T/go""#);
    let finished = running.wait();
    assert_eq!(finished.exits(0).stderr.matches("cannot be reached").count(), 1);
    assert_eq!(origin_git(&project, "rev-parse main"), project.landed()[0]);
}

#[test]
fn nothing_is_pushed_unasked_and_push_sends_it_later() {
    let project = with_origin(&["test -e one"]);
    let before = origin_git(&project, "for-each-ref");
    project.builder("touch one").run(&[]).exits(0);
    assert_eq!(origin_git(&project, "for-each-ref"), before);
    project.sh("git tag -a -m Tag private; git config push.followTags true");
    project.write("later", "Not for the remote.").commit().run(&["push"]).exits(0);
    assert_eq!(origin_git(&project, "rev-parse main"), project.landed()[0]);
    has(&origin_git(&project, "for-each-ref"), &project.run_branch());
    lacks(&origin_git(&project, "for-each-ref"), "private");
}

#[test]
fn a_run_goes_where_git_push_would_send_it() {
    for setting in ["remote.pushDefault", "branch.main.pushRemote"] {
        let project = with_origin(&["test -e one"]);
        project.sh(&format!(
            r#"git init -q --bare "$T/fork.git"; git remote add fork "$T/fork.git"
            git config {setting} fork"#
        ));
        let before = origin_git(&project, "for-each-ref");
        project.builder("touch one").run(&["--push"]).exits(0).says("Pushed to fork");
        assert_eq!(project.sh(r#"git -C "$T/fork.git" rev-parse main"#), project.landed()[0]);
        assert_eq!(origin_git(&project, "for-each-ref"), before);
    }
}

#[test]
fn each_machine_has_its_own_notify_and_the_remote_sees_neither() {
    let first = with_origin(&["test -e one"]);
    let notify = r#"--notify=echo private-webhook >> "$T/told""#;
    first.builder("exit 1").run(&["--push", notify]).exits(1);
    first.run(&["resume"]).exits(1);
    assert_eq!(first.noted("told").lines().count(), 2);
    lacks(&origin_git(&first, "log -p --all"), "private-webhook");

    let mut second = other_machine(&first, "");
    second.set("DONEWHEN_NOTIFY", r#"echo own > "$T/told""#).builder("touch one");
    second.run(&["resume", "--push"]).exits(0);
    assert_eq!(second.noted("told"), "own\n");
}

#[test]
fn a_remote_that_is_not_there_is_refused_at_the_start() {
    let project = Project::new();
    project.brief(&["test -e one"]).run(&["--push"]).exits(2).says("git remote add");
    project.sh("git remote add a ../a; git remote add b ../b");
    project.run(&["--push"]).exits(2).says("--remote one of a, b");
    project.run(&["--push", "--remote", "c"]).exits(2).says("no remote `c`");
    assert_eq!((project.run_branch().as_str(), project.calls().len()), ("", 0));
}

#[test]
fn a_clone_that_has_only_the_tip_of_the_run_branch_is_told_to_deepen() {
    let first = with_origin(&["ls; test -f round-3"]);
    first.builder("touch round-$LOOP_ROUND").run(&["--push", "--rounds", "2"]).exits(3);
    let other = Project::empty("");
    let url = format!("file://{}", origin(&first).display());
    other.sh(&format!("rm -rf .git; git clone -q --depth 1 --no-single-branch '{url}' ."));
    let resume = ["resume", "--push", &stamp(&first), "--rounds", "1"];
    other.builder("touch round-$LOOP_ROUND").run(&resume).exits(2).says("git fetch --unshallow");
    other.sh("git fetch -q --unshallow");
    other.run(&resume).exits(0);
}

#[test]
fn a_remote_that_refuses_changes_to_workflows_still_gets_every_step() {
    let first = with_origin(&["ls one", "ls two"]);
    first.write(".github/workflows/old.yml", "old\n").commit().sh("git push -q");
    let refuse = r#"[ -z "$(git rev-list --full-history "$3" ^main -- .github/workflows)" ]"#;
    write_script(&origin(&first).join("hooks/update"), refuse);
    first.builder("touch one; cd .github/workflows; echo new > new.yml; rm old.yml");
    first.run(&["--push", "--rounds", "1", "--land", "never"]).exits(3).says("Pushed to origin");

    let second = other_machine(&first, "--no-local");
    second.builder("touch two").run(&["resume", "--push", "--rounds", "1"]).exits(0);
    second.run(&["land"]).exits(4).says("land --no-push");
    second.run(&["land", "--no-push"]).exits(0);
    assert_eq!(second.sh("git ls-files"), ".github/workflows/new.yml\nREADME.md\none\ntwo");
}

#[test]
fn a_run_whose_branch_is_checked_out_is_pushed_and_can_be_taken_over() {
    let first = interrupted();
    let (branch, second) = (first.run_branch(), other_machine(&first, ""));
    let looked_at = first.sh(&format!("git switch -q {branch}; git rev-parse HEAD"));
    first.builder("echo 'Please run /login' >&2; exit 1").run(&["resume", "--no-push"]).exits(1);

    second.sh(&format!("git switch -q {branch}"));
    second.builder("touch two").run(&["resume", "--push"]).exits(0);
    assert!(is_pushed(&first, "landed"));
    assert_eq!(second.sh("git rev-parse HEAD; git status --short"), looked_at);

    first.run(&["resume", "--push"]).exits(0).says("kept on implement-loop-lost/").says("Done");
    assert_eq!(first.sh("git rev-parse HEAD; git status --short"), looked_at);
    has(&first.sh("git log --format=%s --branches=implement-loop-lost/"), "paused");
}
