//! `implement-loop check`: anyone's work, held to a brief.

use crate::evidence::{FIX_ADD, FIX_MUL, calculator};
use crate::harness::{Project, has, states};
use crate::helpers::briefs::{brief, capture, scores};

const ALL_OF_THE_USERS: &str =
    "git status --porcelain; git for-each-ref; git count-objects; git diff --cached";

#[test]
fn uncommitted_work_is_checked_and_nothing_changes() {
    let project = calculator();
    project.sh(FIX_ADD);
    project.run(&["check"]).exits(3).says("mul").says("meets 0 of 1 definition");
    project
        .write("tests/more.sh", "is zero $(mul 0 3) 0\n")
        .sh(&format!("git add calc.sh; {FIX_MUL}"));
    let before = project.sh(ALL_OF_THE_USERS);

    let result = project.result(&["check"], 0);

    assert_eq!((&result["passed"], states(&result)), (&true.into(), "pass".into()));
    assert_eq!(result["base"], project.sh("git rev-parse HEAD"));
    assert_eq!((project.sh(ALL_OF_THE_USERS), project.calls().len()), (before, 0));
    project.run(&["status"]).exits(0).says("No runs yet");
}

#[test]
fn a_shortcut_on_a_branch_is_refused_from_each_kind_of_base() {
    let project = calculator();
    project.sh(&format!(
        "git switch -qc theirs; {FIX_ADD}; sed -i.old 's/3) 6/3) 5/' tests/calc.sh; rm tests/*.old"
    ));
    project.commit();
    project.run(&["check"]).exits(3).says("mul");
    project.sh(
        "git rm -q deliverable.md; git commit -qm 'All done'; git branch -q --set-upstream-to main",
    );
    for args in [&["check"][..], &["check", "--base", "main"]] {
        project.run(args).exits(3).says("mul");
    }
    project.run(&["check", "--base", "nowhere"]).exits(2).says("there is no commit nowhere");
    project.run(&["check", "other.md"]).exits(2).says("there is no brief other.md");
}

#[test]
fn neither_a_weakened_brief_nor_a_push_gets_work_through() {
    let project = calculator();
    project.sh(r#"git init -q --bare "$T/origin"; git remote add origin "$T/origin"; git switch -qc theirs
        echo 'SKIP="add mul"' > tests/all.sh; git add -A; git commit -qm Done; git push -qu origin main theirs"#);
    project.run(&["check"]).exits(3).says("did not pass");

    project.sh("sed -i.old 's/^runner$/test -f calc.sh/' deliverable.md; rm *.old");
    assert_eq!(
        project.result(&["check"], 3)["changed_checks"],
        serde_json::json!(["deliverable.md"])
    );
    project.commit().run(&["check"]).exits(0).says("every check passes on the base too");
    project.sh("git remote set-head origin main");
    project.run(&["check"]).exits(3).says("did not pass");
}

#[test]
fn judges_and_the_gate_are_called_only_when_asked_for() {
    let project = Project::new();
    brief(&project, "", &["```sh check\ntest -f made\n```".into(), capture("", "cat made")]);
    project.write("made", "A fine text.\n").role("judge", &scores("9"));
    assert_eq!(states(&project.result(&["check"], 0)), "pass skipped");
    assert!(project.calls().is_empty());

    assert_eq!(states(&project.result(&["check", "--gate", "agent"], 0)), "pass pass");
    has(&project.prompt("gate", 1), "+A fine text.");
    let veto = |id| format!(r#"{{"id":"{id}","evidence":"It is hard-coded.","verdict":"fail"}}"#);
    project.role("gate", &format!(r#"echo '{{"definitions":[{},{}]}}'"#, veto("D1"), veto("D2")));
    project.run(&["check", "--gate", "agent"]).exits(3).says("It is hard-coded.");
}

#[test]
fn a_new_job_is_not_passed_on_the_checks_of_the_last_one() {
    for flags in [&[][..], &["--keep-brief"]] {
        let project = Project::new();
        project.brief(&["test -f one"]).builder("touch one").sh("git tag start");
        project.run(flags).exits(0);
        project.write("deliverable.md", "# Next\n### D1: Two is there\n```sh\ntest -f two\n```\n");

        project.run(&["check"]).exits(3).says("Two is there");
        project.commit().run(&["check"]).exits(3).says("Two is there");
        project.run(&["check", "--base", "start"]).exits(2).says("another job");
    }
}
