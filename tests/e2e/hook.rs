//! The stop hook and the plugin's files. `tests/outside` has the real agents that load them.

use serde_json::{Value, json};

use crate::evidence::{FIX_ADD, FIX_MUL, calculator};
use crate::harness::{Project, has, lacks};
use crate::helpers::briefs::{brief, capture};

/// Runs the hook as a host does, from another folder. `Null` if it says nothing.
fn hook(project: &Project, event: &[u8]) -> Value {
    let mut command =
        project.write("../scratch/event", event).command(env!("CARGO_BIN_EXE_implement-loop"));
    let input = std::fs::File::open(project.scratch.join("event")).unwrap();
    let finished = project
        .launch(command.args(["hook", "stop"]).current_dir(&project.home).stdin(input))
        .wait();
    if finished.exits(0).stdout.is_empty() { Value::Null } else { finished.json() }
}

fn stop(project: &Project) -> Value {
    hook(project, json!({"hook_event_name": "Stop", "cwd": project.root}).to_string().as_bytes())
}

#[track_caller]
fn blocked(project: &Project) -> String {
    let reply = stop(project);
    assert_eq!(reply["decision"], "block", "{reply}");
    reply["reason"].as_str().unwrap().into()
}

#[test]
fn it_blocks_until_the_frozen_brief_is_true_and_then_disarms() {
    let project = calculator();
    assert_eq!(stop(&project), Value::Null);
    project.run(&["hook", "arm"]).exits(0).says("the 1 check of \"The job\"");
    has(&blocked(&project), "2 tests not passing");
    project.sh(&format!("{FIX_ADD}; echo SKIP=mul > tests/all.sh; echo '# Done' > deliverable.md"));
    project.write(".donewhen/config.toml", "not TOML").commit();
    has(&blocked(&project), "did not pass");

    project.sh(&format!("{FIX_MUL}; rm tests/all.sh"));
    has(stop(&project)["systemMessage"].as_str().unwrap(), "Every check passes");
    project.sh("git checkout -q calc.sh");
    assert_eq!(stop(&project), Value::Null);
}

#[test]
fn it_lets_go_of_a_stuck_agent_and_keeps_sealed_output_from_it() {
    let project = Project::new();
    brief(
        &project,
        "",
        &["- Sealed: yes\n```sh check\necho the answer is $$\ntest -f made\n```".into()],
    );
    project.run(&["hook", "arm"]).exits(0);
    for _ in 0..2 {
        lacks(&blocked(&project), "the answer");
    }
    let reply = stop(&project);
    has(reply["systemMessage"].as_str().unwrap(), "not done, but the agent may stop");
    assert_eq!((&reply["decision"], stop(&project)), (&Value::Null, Value::Null));
}

#[test]
fn it_never_traps_an_agent_on_what_it_cannot_read() {
    let mut project = Project::new();
    project.brief(&["test -f made"]).run(&["hook", "arm"]).exits(0);
    for event in [
        &b""[..],
        b"\xff\xfe",
        b"{\"cwd\":",
        b"[]",
        b"{\"cwd\":7}",
        b"{\"cwd\":\"/no/such/folder\"}",
    ] {
        assert_eq!(hook(&project, event), Value::Null);
    }
    assert_eq!(stop(project.set("LOOP_ROLE", "builder")), Value::Null);
    project.env.remove("LOOP_ROLE");
    blocked(&project);

    let reply = stop(project.write(".git/donewhen-hook/armed.json", "{"));
    has(reply["systemMessage"].as_str().unwrap(), "The work is not checked");
    project.run(&["hook", "disarm"]).exits(0).says("Disarmed");
    assert_eq!((&reply["decision"], stop(&project)), (&Value::Null, Value::Null));
}

#[test]
fn a_brief_that_only_judges_can_check_is_not_armed() {
    let project = Project::new();
    brief(&project, "", &[capture("", "cat made")]);
    project.run(&["hook", "arm"]).exits(2).says("the hook calls no model");
}

#[test]
fn the_plugin_is_written_over_nothing_but_itself_and_its_hook_needs_no_program() {
    let project = Project::new();
    for _ in 0..2 {
        project.run(&["plugin", "market"]).exits(0).says("--plugin-dir market/plugin");
    }
    assert_eq!(
        project.sh("ls market/plugin/skills"),
        "deliverable\nimplement-loop\nretro\nuntil-done"
    );
    let form = project.read("market/plugin/skills/deliverable/form.md");
    has(&form, "```sh check");
    lacks(&form, "Reply with");
    assert_eq!(project.sh("sh market/plugin/stop.sh"), "");
    project
        .write("other/plugin/mine", "")
        .run(&["plugin", "other"])
        .exits(2)
        .says("exists already");
    project.run(&["plugin", "--install"]).exits(2).says("none of claude, codex and copilot");
}
