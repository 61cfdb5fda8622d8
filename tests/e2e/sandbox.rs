//! Nothing that we start can write to the user's project, or else their work is saved first.

use crate::harness::{Finished, Project, has, lacks};
use crate::helpers::sandbox::{QUICK, add_unsaved_work, assert_all_holds_under, project_under};

/// It destroys each kind of work that `add_unsaved_work` makes in the user's checkout.
const TIDY_UP: &str = r#"(cd "$(cat "$T/user")"
    git reset -q --hard; git clean -fdq; git stash clear; git tag -d v1) > /dev/null 2>&1 || true"#;

fn unsaved_work(project: &Project) -> String {
    project.sh("cat README.md notes staged; git show :staged; git stash show -p; git tag")
}

#[track_caller]
fn restore(project: &Project, run: &Finished) {
    let printed = format!("{}{}", run.stderr, run.stdout);
    let (_, rest) = printed.split_once("restore it with: ").unwrap_or_else(|| panic!("{printed}"));
    project.sh(rest.lines().next().unwrap());
}

#[test]
fn this_system_confines_every_process() {
    assert_all_holds_under("");
}

#[cfg(target_os = "linux")]
#[test]
fn landlock_confines_every_process() {
    assert_all_holds_under("landlock");
}

#[cfg(target_os = "linux")]
#[test]
fn landlock_leaves_room_for_temporary_files_and_caches_beside_the_project() {
    let mut project = project_under("landlock");
    let parent = project.root.parent().unwrap().display().to_string();
    project.sh("cp ~/.gitconfig ..");
    project.set("HOME", &parent).set("TMPDIR", &parent).brief(&["test -f answer"]);
    project.builder(r#"touch "$TMPDIR/new" ~/.cache/new && touch answer"#).run(&QUICK).exits(0);
}

#[test]
fn a_builder_that_only_tried_the_users_checkout_is_told_so() {
    let project = project_under("");
    project.brief(&["test -f answer"]);
    project.builder(
        r#"if once astray; then touch "$(cat "$T/user")/answer"; else touch answer; fi; true"#,
    );

    project.run(&QUICK).exits(0);

    has(&project.prompt("builder", 2), "tried to write to the user's own checkout");
}

#[test]
fn with_no_sandbox_the_card_gives_the_command_that_restores_lost_work() {
    for (mechanism, option) in [("saved-copy", "--rounds=1"), ("", "--no-sandbox")] {
        let project = project_under(mechanism);
        project.brief(&["test -f answer"]).builder(&format!("{TIDY_UP}; touch answer"));
        add_unsaved_work(&project);
        let before = unsaved_work(&project);

        let run = project.run(&[&QUICK[..], &[option]].concat());

        has(&run.exits(0).stdout, "restore-");
        assert!(!project.root.join("notes").exists());
        project.sh("git reflog expire --expire=now --all; git gc -q --prune=now");
        restore(&project, &run);
        assert_eq!(unsaved_work(&project), before);
    }
}

#[test]
fn a_dry_run_with_no_sandbox_gives_that_command_too() {
    let project = project_under("saved-copy");
    project.brief(&[&format!("{TIDY_UP}\ntest -f answer")]);
    add_unsaved_work(&project);
    let before = unsaved_work(&project);

    let mut check = project.command(env!("CARGO_BIN_EXE_deliverable"));
    restore(&project, &project.launch(check.arg("check")).wait());

    assert_eq!(unsaved_work(&project), before);
}

#[test]
fn a_user_who_goes_on_working_is_not_alarmed_and_no_saved_copy_stays() {
    let project = project_under("saved-copy");
    let users_work = "echo more >> notes; git commit -qam 'More work'; git branch new";
    project.brief(&["test -f answer"]);
    project.builder(&format!(r#"(cd "$(cat "$T/user")"; {users_work}); touch answer"#));
    add_unsaved_work(&project);

    lacks(&project.run(&QUICK).exits(0).stderr, "restore");

    assert_eq!(project.sh("git for-each-ref refs/donewhen/saved"), "");
}

#[test]
fn doctor_names_the_mechanism_and_a_forced_one_must_work() {
    let sandbox = |mechanism, options: &[&str], code| {
        project_under(mechanism).result(&[&["doctor"], options].concat(), code)["sandbox"]
            .to_string()
    };
    if cfg!(target_os = "linux") {
        has(&sandbox("landlock", &[], 0), "Landlock");
        has(&sandbox("sandbox-exec", &[], 1), "unknown");
    }
    has(&sandbox("saved-copy", &[], 0), "none");
    has(&sandbox("", &["--no-sandbox"], 0), "turned off");
}
