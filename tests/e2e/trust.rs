//! A project's settings, or those on a fetched run branch, run no command and publish nothing unasked.

use std::process::Command;

use rexpect::session::spawn_command;

use crate::harness::{Project, lacks};
use crate::helpers::remote::{origin_git, other_machine, stamp, with_origin};

const SETTINGS: &str = ".donewhen/config.toml";
const COMMAND: &str = r#"agent-command = '. "$T/agent.sh"'"#;
const PROGRAMS: [(&str, &[&str]); 3] = [
    (env!("CARGO_BIN_EXE_implement-loop"), &[]),
    (env!("CARGO_BIN_EXE_deliverable"), &["a goal", "--out=other.md"]),
    (env!("CARGO_BIN_EXE_retro"), &[]),
];

/// A project with one finished run, whose own file now names the agent.
fn with_own_agent() -> Project {
    let mut project = Project::new();
    project.brief(&["test -f done"]).builder("touch done").run(&["--land=never"]).exits(0);
    project.env.remove("DONEWHEN_AGENT_COMMAND");
    project.write(SETTINGS, COMMAND).commit().sh(r#"rm "$T/calls""#);
    project
}

#[test]
fn no_program_runs_a_projects_command_until_that_text_is_approved_there() {
    let project = with_own_agent();
    for (program, args) in PROGRAMS {
        let finished = project.launch(project.command(program).args(args)).wait();
        finished.exits(2).says("agent.sh").says("implement-loop trust");
    }
    assert_eq!(project.calls().len(), 0);
    project.run(&["trust"]).exits(0).says("agent.sh");
    project.run(&["--land=never"]).exits(0);

    project.write(SETTINGS, format!("{COMMAND}\nnotify = 'touch notified'\njudge-args = '-x'"));
    let refused = project.run(&[]);
    refused.exits(2).says("touch notified").says("judge-args");
    lacks(&refused.stderr, "agent.sh");
    project.sh("git clone -q . ../clone");
    let mut in_clone = project.command(PROGRAMS[0].0);
    project.launch(in_clone.current_dir(project.root.join("../clone"))).wait().exits(2);
}

#[test]
fn each_program_asks_on_a_terminal() {
    for ((program, args), keys) in PROGRAMS.into_iter().zip(["y\r", "j\r", "y\r"]) {
        let project = with_own_agent();
        project.needs("stty").role("all", r#"touch "$T/called"; exit 1"#);
        let mut command = Command::new("sh");
        command.args(["-c", r#"stty rows 40 cols 200; exec "$0" "$@""#, program]).args(args);
        command.current_dir(&project.root).env_clear().envs(&project.env).env("TERM", "xterm");
        let mut terminal = spawn_command(command, Some(300_000)).unwrap();
        terminal.exp_regex(r"y/N|Yes, allow it").unwrap();
        terminal.send(keys).and_then(|_| terminal.flush()).unwrap();
        project.wait_for("called");
        project.run(&["trust"]).exits(0).says("No command waits");
    }
}

#[test]
fn a_command_that_the_user_overrules_needs_no_approval_and_never_runs() {
    let project = Project::new();
    project.write(SETTINGS, r#"agent-command = 'touch "$T/ran"'"#).brief(&["test -f done"]);
    project.run(&["--rounds=1"]).exits(3);
    project.builder("touch done").run(&["resume", "--rounds=1"]).exits(0);
    assert!(!project.scratch.join("ran").exists());
}

#[test]
fn a_projects_file_does_not_turn_on_pushing() {
    let project = with_origin(&["test -f done"]);
    let before = origin_git(&project, "for-each-ref");
    project.write(SETTINGS, "push = true\npr = true").commit().builder("touch done");
    project.run(&["--push"]).exits(2).says("pass --pr, or --no-pr");
    project.run(&[]).exits(0).says("`push` in .donewhen/config.toml is not followed");
    assert_eq!(origin_git(&project, "for-each-ref"), before);
}

#[test]
fn a_fetched_branch_runs_no_command_and_pushes_nothing_unasked() {
    let project = with_origin(&["test -f done"]);
    project.run(&["--push", "--rounds=1"]).exits(3);
    // Older releases stored commands in the run's first event.
    project.sh(&format!(
        r#"git switch -q {}; cd .implement-loop
        sed '1s/"settings":{{/&"notify":"touch notified",/' log.jsonl > new; mv new log.jsonl
        git commit -qam Older; git push -q origin HEAD"#,
        project.run_branch()
    ));
    let (other, stamp) = (other_machine(&project, ""), stamp(&project));
    let before = origin_git(&project, "for-each-ref");
    let resume = ["resume", &stamp, "--rounds=1"];
    other.builder("touch done").run(&resume).exits(2).says("touch notified");
    other.run(&["trust", &stamp]).exits(0);
    other.run(&resume).exits(0).says("`push` on the run's branch is not followed");
    assert!(other.root.join("notified").exists());
    assert_eq!(origin_git(&project, "for-each-ref"), before);
}
