//! An edited check is tried on the run's own rounds.

use serde_json::json;

use super::{field_of_each, finding, project};
use crate::harness::{Project, lacks};

/// The builder writes 1, 2, 3, and the check wants a number that never comes.
fn counting_run(sections: &str, before: &str) -> Project {
    let project = project();
    project
        .write("n", "0\n")
        .write(".gitignore", ".env\nready\n")
        .write(".env", "KEY=hunter2-hunter2\n");
    project.write(".worktreeinclude", ".env\n").write("deliverable.assets/least", "2\n");
    project
        .brief_with(sections, &[&format!("{before}\necho \"n is $(cat n)\"\ntest $(cat n) -eq 9")]);
    project.builder("echo $LOOP_ROUND > n").run(&["--rounds", "3"]).exits(3);
    project
}

fn proposes(project: &Project, old: &str, new: &str) {
    project.set_findings(&[finding("deliverable", "Statement 1", ["deliverable.md", old, new])]);
}

#[test]
fn each_round_is_decided_again_with_the_setup_the_assets_and_the_ignored_files() {
    let sections =
        "## Setup\n```sh\ncp .env ready\n```\n## Teardown\n```sh\necho x >> \"$T/down\"\n```";
    let project = counting_run(sections, "test -s ready");
    project.sh(r#"rm "$T/down""#);
    proposes(&project, "-eq 9", r#"-ge $(cat "$ASSETS/least")"#);

    let replay = &project.retro_json(&[])["findings"][0]["replay"];

    assert_eq!(field_of_each(&replay["checks"], "definition"), ["D1"]);
    let rounds = &replay["checks"][0]["rounds"];
    assert_eq!(field_of_each(rounds, "old"), ["fail"; 4]);
    assert_eq!(field_of_each(rounds, "new"), ["fail", "fail", "pass", "pass"]);
    assert_eq!(field_of_each(rounds, "said"), ["n is 0", "n is 1", "n is 2", "n is 3"]);
    assert_eq!(project.noted("down"), "x\nx\n");
    project.retro(&[]).says("round 2   ✗    ✓   n is 2").says("would have passed rounds 2-3.");
}

#[test]
fn the_user_is_warned_of_a_check_that_cannot_fail_or_that_depends_on_the_machine() {
    let project = counting_run("", r#"if test -e "$T/later"; then exit 0; fi"#);
    proposes(&project, "-eq 9", "-ge 0");
    project.retro(&[]).exits(0).says("Careful: it passes before any work");

    project.sh(r#"touch "$T/later""#);
    project.retro(&[]).exits(0).says("the old check does not give what the run recorded");
}

#[test]
fn only_a_change_to_a_check_is_tried_and_only_for_the_time_allowed() {
    let project = counting_run("", r#"touch "$T/ran""#);
    project.sh(r#"rm "$T/ran""#);
    proposes(&project, "Statement 1", "A better statement");
    assert_eq!(project.retro_json(&[])["findings"][0]["replay"], json!(null));
    proposes(&project, "-eq 9", "-eq 3");
    project.retro(&["--replay-time", "0"]).exits(0).says("The edited check was not tried");
    project.retro(&["--patch"]).exits(0);
    lacks(&project.sh(r#"ls "$T""#), "ran");

    proposes(&project, "-eq 9", "-eq 9 || sleep 600");
    let replay = &project.retro_json(&["--replay-time", "2s"])["findings"][0]["replay"];
    assert_eq!(replay["checks"][0]["rounds"], json!([]));
    assert_eq!(replay["incomplete"], "time ran out; --replay-time gives it longer");
}

#[test]
fn a_new_definition_has_no_old_verdict() {
    let project = counting_run("", "");
    proposes(&project, "", "### D2: It is three\n```document n\ncontains: 3\n```");

    let check = &project.retro_json(&[])["findings"][0]["replay"]["checks"][0];

    assert_eq!(check["definition"], "D2");
    assert_eq!(field_of_each(&check["rounds"], "old"), vec![json!(null); 4]);
    assert_eq!(field_of_each(&check["rounds"], "new"), ["fail", "fail", "fail", "pass"]);
}

#[test]
fn a_replay_shows_no_secret_and_clears_up_after_one_that_was_killed() {
    let project = counting_run("", "");
    proposes(&project, "-eq 9", r#"-eq 9 || { touch "$T/working"; sleep 600; }"#);
    let running = project.launch(&mut project.command(super::RETRO));
    project.wait_for("working");
    running.signal(rustix::process::Signal::KILL);
    running.wait();
    assert_ne!(project.sh("find ~ -name 'replay-*'"), "");

    proposes(&project, "-eq 9", "-eq 9 || cat .env");
    lacks(&project.retro(&[]).exits(0).says("KEY=").stdout, "hunter2");
    assert_eq!(project.sh("find ~ -name 'replay-*'"), "");
}
