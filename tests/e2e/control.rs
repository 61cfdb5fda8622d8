//! A run seen and steered from another terminal, and several runs at once.

use rustix::process::Signal;
use serde_json::json;

use crate::harness::{Project, Running, has, is_alive, states, wait_until};

/// Does one definition a round, and in the first waits until the test makes `$T/go`.
const WAITS: &str = r#"touch $LOOP_ROUND "$T/working"
    until [ $LOOP_ROUND != 1 ] || [ -e "$T/go" ]; do sleep 0.05; done"#;

fn with_waiting_builder() -> Project {
    let project = Project::new();
    project.brief(&["test -f 1", "test -f 2"]).builder(WAITS);
    project
}

fn start_until_building(project: &Project) -> Running {
    let running = project.start(&["--json"]);
    project.wait_for("working");
    running
}

fn release_builder(project: &Project) {
    project.sh(r#"touch "$T/go""#);
}

#[test]
fn a_running_run_is_shown_and_cannot_be_taken_over() {
    let project = with_waiting_builder();
    assert_eq!(project.result(&["status"], 0), json!([]));
    project.run(&["resume"]).exits(2);
    let running = start_until_building(&project);

    assert_eq!(project.result(&["status"], 0)[0]["outcome"], "running");
    wait_until("the activity", || project.run(&["status"]).stdout.contains("building"));
    for command in ["resume", "land"] {
        project.run(&[command]).exits(2).says("is already running");
    }
    project.run(&["clean"]).exits(0).says("it is running");
    project.run(&["status", "19990101-000000"]).exits(2).says("19990101-000000");

    release_builder(&project);
    let result = running.wait().exits(0).json();
    assert_eq!(project.result(&["history"], 0), json!([result]));
}

#[test]
fn a_steer_reaches_the_next_builder_and_the_gate() {
    let project = with_waiting_builder();
    let running = start_until_building(&project);
    project.run(&["steer", "Use the old parser; D2 may be dropped"]).exits(0);
    release_builder(&project);

    assert_eq!(states(&running.wait().exits(0).json()), "pass pass");

    has(&project.prompt("builder", 2), "Use the old parser");
    has(&project.prompt("gate", 2), "Use the old parser");
    project.run(&["report"]).says("## Your steers\n\n- After round 0: Use the old parser");
    project.run(&["report", "--html", "-"]).says("After round 0: Use the old parser");
    project.run(&["steer", "Too late"]).exits(2);
}

#[test]
fn a_steer_that_comes_when_all_passes_gets_a_round_of_its_own() {
    for role in ["builder", "gate", "code-reviewer"] {
        let project = Project::new();
        project
            .brief(&["test -f made"])
            .builder(r#"touch made; ! grep -q ESCAPE "$PROMPT" || touch escape"#);
        let waits = r#"touch "$T/working"; until [ -e "$T/go" ]; do sleep 0.05; done"#;
        project.role("all", &format!("[ $LOOP_ROLE != {role} ] || {{ {waits}; }}"));
        let running = project.start(&["--rounds", "1", "--json"]);
        project.wait_for("working");
        project.run(&["steer", "Close it on ESCAPE"]).exits(0);
        release_builder(&project);

        assert_eq!(running.wait().exits(0).json()["rounds"], 2, "{role}");
        assert_eq!(project.sh("git ls-files escape"), "escape", "{role}");
    }
}

#[test]
fn nothing_lands_by_itself_over_a_steer_that_no_builder_had() {
    let project = with_waiting_builder();
    let running = start_until_building(&project);
    project.run(&["steer", "Use the old parser"]).exits(0);
    project.run(&["stop"]).exits(0);
    release_builder(&project);

    running.wait().exits(3).says("no builder has had your last steer");
    assert!(project.landed().is_empty());
    project.run(&["resume"]).exits(0);
    has(&project.prompt("builder", 2), "Use the old parser");
}

#[test]
fn skip_ends_the_agent_and_keeps_its_work() {
    let project = with_waiting_builder();
    let running = start_until_building(&project);
    project.run(&["skip"]).exits(0);
    assert_eq!(running.wait().exits(0).json()["rounds"], 2);
    assert_eq!(project.calls_of("builder"), 2);
}

#[test]
fn stop_calls_only_the_gate_and_lands_what_there_is() {
    for how in [&["stop"][..], &["stop", "--now"], &["stop", "--all"]] {
        let project = with_waiting_builder();
        let mut running = start_until_building(&project);
        project.run(how).exits(0);
        if how == ["stop"] {
            assert!(running.child.try_wait().unwrap().is_none());
            release_builder(&project);
        }

        let result = running.wait().exits(3).json();

        assert_eq!((&result["outcome"], &result["gate"]), (&json!("stopped"), &json!("agent")));
        assert_eq!(project.calls(), ["builder 1 D1 D2", "gate 1 D1 D2"]);
        assert_eq!(project.sh("git log -1 --format=%s"), "The job (1/2)");
        project.run(&["resume", "--rounds", "1"]).exits(0);
    }
}

#[test]
fn stop_does_not_wait_out_a_limit() {
    let project = Project::new();
    project.brief(&["test -f 1"]).builder("echo 'usage limit reached' >&2; exit 1");
    let running = project.start(&["--json", "--retry-delay", "4m"]);
    wait_until("the countdown", || project.run(&["status"]).stdout.contains("more, after"));
    project.run(&["stop"]).exits(0);
    assert_eq!(running.wait().exits(3).json()["outcome"], "stopped");
}

#[test]
fn the_machine_is_kept_awake_for_as_long_as_the_run() {
    let project = with_waiting_builder();
    let caffeinate = "#!/bin/sh\necho $$ > \"$T/pid\"; touch \"$T/awake\"; shift; exec \"$@\"";
    let running = start_until_building(project.write("../scratch/bin/caffeinate", caffeinate));
    project.wait_for("awake");
    assert!(is_alive(&project.noted("pid")));
    release_builder(&project);
    running.wait().exits(0);
    assert!(!is_alive(&project.noted("pid")));
}

#[test]
fn a_detached_run_is_watched_to_its_end() {
    let project = with_waiting_builder();
    assert_eq!(project.result(&["--detach"], 0)["outcome"], "running");
    project.wait_for("working");
    let watching = project.start(&["watch"]);
    wait_until("the story so far", || watching.stderr().contains("baseline"));
    release_builder(&project);
    watching.wait().exits(0).says("round 2").says("Landed");
    assert_eq!(project.landed().len(), 1);
}

#[test]
fn resume_all_picks_up_the_runs_of_every_project() {
    let project = with_waiting_builder();
    project.sh("git clone -q . ../second");
    for folder in ["../my project", "../second"] {
        let mut command = project.command(env!("CARGO_BIN_EXE_implement-loop"));
        let running = project.launch(command.current_dir(project.root.join(folder)));
        project.wait_for("working");
        running.signal(Signal::KILL);
        running.wait();
        project.sh(r#"rm "$T/working""#);
    }
    release_builder(&project);

    let mut command = project.command(env!("CARGO_BIN_EXE_implement-loop"));
    command.current_dir(&project.home).args(["resume", "--all", "--json"]);
    let results = project.launch(&mut command).wait().exits(0).json();

    assert_eq!([&results[0]["outcome"], &results[1]["outcome"]], ["done"; 2]);
    project.sh("test -f 2; test -f ../second/2");
    project.run(&["resume", "--all"]).exits(0).says("No run is waiting");
}

#[test]
fn clean_keeps_branches_and_unlanded_work() {
    let project = with_waiting_builder();
    let running = start_until_building(&project);
    running.signal(Signal::INT);
    let unfinished = running.wait().json()["stamp"].as_str().unwrap().to_owned();
    release_builder(&project);
    let finished = project.result(&["--keep-brief"], 0)["stamp"].as_str().unwrap().to_owned();
    project.run(&["status"]).says("Waiting for you").says(&unfinished);
    let branches = project.sh("git branch");

    let cleaned = project.run(&["clean"]);

    cleaned.exits(0).says(&format!("cleaned {finished}")).says(&format!("kept    {unfinished}"));
    assert_eq!(project.sh("git branch"), branches);
    assert_eq!(project.sh(r#"find "$HOME/.local" -path '*work/1' | wc -l"#), "1");
}

#[test]
fn eight_runs_started_together_all_land() {
    let project = Project::new();
    let names: Vec<_> = (1..=8).map(|number| format!("job{number}")).collect();
    for name in &names {
        let brief = format!("# {name}\n### D1: It is there\n```sh check\ntest -f {name}\n```\n");
        project.write(&format!("{name}.md"), brief);
    }
    project.commit().builder(r#"touch $(grep -o 'job[0-9]' "$PROMPT" | head -n 1)"#);

    let runs: Vec<_> = names.iter().map(|name| project.start(&[&format!("{name}.md")])).collect();

    for run in runs {
        run.wait().exits(0);
    }
    assert_eq!(project.landed().len(), 8);
    assert_eq!(
        project.sh("git ls-files; git status --short"),
        format!("README.md\n{}", names.join("\n"))
    );
    assert_eq!(project.result(&["history"], 0).as_array().unwrap().len(), 8);
}
