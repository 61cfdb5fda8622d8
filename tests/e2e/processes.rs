//! Agents and checks that hang, flood, or leave processes behind.

use std::process::Stdio;

use rustix::process::Signal;
use serde_json::Value;

use crate::harness::{Project, has, is_alive, lacks};
use crate::helpers::signals::assert_no_signal_leaves_an_orphan;

#[test]
fn nothing_waits_on_our_stdin() {
    let project = Project::new();
    project.brief(&["cat\ntest -f answer"]).builder("cat; touch answer");
    let mut command = project.command(env!("CARGO_BIN_EXE_implement-loop"));
    project.launch(command.stdin(Stdio::piped())).wait().exits(0);
}

#[test]
fn a_step_ends_though_its_background_job_holds_the_output_open() {
    let project = Project::new();
    let linger = r#"sleep 600 & echo $! >> "$T/pids""#;
    project.brief(&[&format!("{linger}\necho 'said in time'\ntest -f answer")]);
    project.builder(&format!("{linger}; touch answer; echo 'Left a server on.'"));

    project.run(&[]).exits(0);

    has(&project.prompt("builder", 1), "\nsaid in time");
    has(&project.record("report.md"), "Left a server on.");
    assert_eq!(project.noted("pids").lines().map(is_alive).collect::<Vec<_>>(), [false; 5]);
}

#[test]
fn an_agent_that_goes_silent_is_ended_and_its_work_is_kept() {
    for deadline in ["--idle-timeout", "--call-timeout"] {
        let project = Project::new();
        project.brief(&["test -f answer"]);
        project.builder(r#"touch answer; printf '{"type":"res'; sleep 600"#);
        let result = project.result(&[deadline, "3s", "--gate", "checks", "--no-polish"], 0);
        assert_eq!((&result["rounds"], &result["agent_calls"]), (&1.into(), &1.into()));
    }
}

#[test]
fn a_check_that_hangs_fails_at_its_timeout() {
    let project = Project::new();
    let definition = "### D1: It answers\n- Timeout: 1s\n```sh check\necho begun; sleep 600\n```\n";
    project.write("deliverable.md", format!("# The job\n{definition}"));
    let result = project.result(&["--rounds", "1"], 3);
    has(result["definitions"][0]["gap"].as_str().unwrap(), "1s");
}

#[test]
fn no_signal_leaves_an_orphan() {
    // Job control gives the process a group of its own. `tests/outside` gives it a session.
    assert_no_signal_leaves_an_orphan(
        Project::new,
        r#"bash -c 'set -m; sleep 600 & echo $! > "$T/stray"'"#,
    );
}

#[test]
fn a_run_that_was_started_with_sighup_ignored_outlives_the_terminal() {
    let project = Project::new();
    project.brief(&["test -f answer"]);
    project
        .builder(r#"touch "$T/working"; until [ -e "$T/go" ]; do sleep 0.05; done; touch answer"#);
    let nohup = ["-c", r#"trap '' HUP; exec "$0""#, env!("CARGO_BIN_EXE_implement-loop")];
    let running = project.launch(project.command("sh").args(nohup));
    project.wait_for("working");

    running.signal(Signal::HUP);
    project.sh(r#"touch "$T/go""#);

    running.wait().exits(0);
}

#[test]
fn a_flood_of_output_is_cut_to_its_start_and_end() {
    let project = Project::new();
    let flood =
        |bytes| format!("echo FIR''ST; head -c {bytes} /dev/zero | tr '\\0' x; echo LA''ST");
    project.brief(&[&format!("{}\ntest -f answer", flood(4_000_000))]);
    project.builder(&format!("{}; touch answer", flood(50_000_000)));

    project.run(&[]).exits(0);

    for kept in [project.prompt("builder", 1), project.record("rounds/1/001-builder.reply.md")] {
        assert!(kept.contains("FIRST") && kept.contains("LAST"));
        assert!(kept.len() < 300_000, "{}", kept.len());
    }
}

#[test]
fn a_long_prompt_reaches_an_agent_that_writes_before_it_reads() {
    let mut project = Project::new();
    project.set("DONEWHEN_AGENT_COMMAND", r#"head -c 1000000 /dev/zero >&2; . "$T/agent.sh""#);
    let context = "A line of context, of which there is a lot.\n".repeat(5000);
    project.brief_with(&format!("## Context\n{context}"), &["test -f answer"]);
    project.builder("touch answer").run(&[]).exits(0);
    assert!(project.prompt("builder", 1).contains(context.trim()));
}

#[test]
fn any_bytes_may_be_printed_or_name_a_file() {
    let project = Project::new();
    let noise = r"printf 'a%.0s' $(seq $LOOP_ROUND 9); printf 'é漢😀%.0s' $(seq 3000)
        printf '\377\000\033[31mred\033]0;title\007\n'";
    project.brief(&[&format!("LOOP_ROUND=$(ls | wc -l)\n{noise}\ntest -f 4")]);
    project.builder(&format!("{noise}; touch $LOOP_ROUND \"$(printf 'é\\033[1m\\n.txt')\""));

    let finished = project.run(&[]);

    finished.exits(0);
    for line in project.record("log.jsonl").lines() {
        serde_json::from_str::<Value>(line).unwrap();
    }
    for shown in [finished.stdout, finished.stderr, project.run(&["report"]).stdout] {
        assert!(!shown.contains(['\x1b', '\0', '\x07']));
    }
}

#[test]
fn git_and_a_shell_are_all_that_it_needs() {
    let project = Project::new();
    let definition = "### D1: It answers\n- Timeout: 2s\n\
                      ```sh check\nuntil [ -f answer ]; do read -r line < \"$T/pipe\"; done\n```\n";
    project.needs("mkfifo").write("deliverable.md", format!("# The job\n{definition}"));
    project.sh(r#"mkfifo "$T/pipe"; mkdir "$T/bare"; cp -P "$T/bin/git" "$T/bin/sh" "$T/bin/bash" "$T/bare""#);
    let agent = r#"(read -r line < "$T/pipe") & echo $! > "$T/stray"; : > answer"#;
    let mut command = project.command(env!("CARGO_BIN_EXE_implement-loop"));
    command.args(["--gate", "checks", "--no-polish", "--agent-command", agent]);

    project.launch(command.env("PATH", project.scratch.join("bare"))).wait().exits(0);

    assert!(!is_alive(&project.noted("stray")));
    assert_eq!(project.landed().len(), 1);
}

#[test]
fn the_debug_log_tells_of_steps_and_processes_and_holds_no_secret() {
    let mut project = Project::new();
    let log = project.scratch.join("debug.log").display().to_string();
    project.set("DONEWHEN_DEBUG_LOG", &log).set("MY_TOKEN", "a-long-and-private-value");
    project.brief(&["echo $MY_TOKEN; test -f answer"]).builder("touch answer").run(&[]).exits(0);

    let log = project.noted("debug.log");
    for wanted in ["step=Land", "bash", "D1 fails"] {
        has(&log, wanted);
    }
    lacks(&log, "a-long-and-private-value");
}
