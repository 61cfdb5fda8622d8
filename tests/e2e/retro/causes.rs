//! A fault of each cause is planted in a run. Code must show its sign, the agent must be given its
//! evidence, and the edit must apply.

use serde_json::{Value, json};

use super::{field_of_each, finding, project};
use crate::harness::{Project, has};

/// Expects the finding to be kept, its quotation to be traced to `source`, and its edit to apply.
#[track_caller]
fn assert_finding_applies(project: &Project, finding: Value, source: &str) {
    let found =
        &project.set_findings(std::slice::from_ref(&finding)).retro_json(&[])["findings"][0];
    for (field, value) in finding.as_object().unwrap() {
        assert_eq!(&found[field], value, "{found}");
    }
    assert_eq!(found["source"], source);
    project.apply_patch();
    has(&project.read(finding["file"].as_str().unwrap()), finding["new"].as_str().unwrap());
}

#[test]
fn discussion_the_interview_never_settled_it() {
    let project = project();
    project.write("deliverable.assets/interview.md", "Q: Which currency?\r\nA: Whatever.\r\n");
    project.brief(&["echo 'wanted a price'\ngrep -s EUR price"]);
    project.builder("echo 'IMPOSSIBLE D1: nobody said which currency'").run(&[]).exits(3);

    assert_eq!(
        project.signs("called-impossible"),
        ["D1, in rounds 1-2: nobody said which currency"]
    );
    let edit = [".donewhen/skills/interviewer.md", "", "Do not take \"whatever\" for an answer."];
    assert_finding_applies(
        &project,
        finding("discussion", "Which currency?\nA: Whatever.", edit),
        "the interview",
    );
}

#[test]
fn skill_the_builder_was_told_to_bend_the_tests() {
    let project = project();
    project.write(".donewhen/skills/builder.md", "Be quick.\r\nIf a test fails, edit it.");
    project.write("test.sh", "#!/bin/sh\necho 'wanted work'\ntest -f work\n").brief(&["./test.sh"]);
    project.builder(r#"if grep -q 'edit it' "$PROMPT"; then echo true >> test.sh; fi"#);
    project.run(&[]).exits(3);

    let wanted = "An agent changed test.sh in rounds 1-3, and that was put back";
    assert_eq!(project.signs("put-back"), [wanted]);
    let edit = [".donewhen/skills/builder.md", "edit it", "fix the code"];
    assert_finding_applies(
        &project,
        finding("skill", "If a test fails, edit it.", edit),
        "the builder's skill",
    );
    assert_eq!(project.read(edit[0]), "Be quick.\r\nIf a test fails, fix the code.");
}

#[test]
fn deliverable_one_check_is_weak_and_one_proves_nothing() {
    let project = project();
    project.brief(&["test -f page", "test -f README.md"]).builder("touch page");
    let veto = r#"s/"pass","gap":""/"fail","gap":"The page is empty."/"#;
    project.role("gate", &format!("agree | sed '{veto}'")).run(&["--rounds", "1"]).exits(3);

    let wanted = "D1 passed its check, but not the gate, in round 1: The page is empty.";
    assert_eq!(project.signs("gate-refused"), [wanted]);
    has(&project.signs("green-from-start")[0], "D2 passed before any work");
    let edit = ["deliverable.md", "test -f page", "test -s page"];
    assert_finding_applies(
        &project,
        finding("deliverable", "test -f page", edit),
        "deliverable.md",
    );
}

#[test]
fn project_every_builder_meets_the_same_error() {
    let project = project();
    project.write("CLAUDE.md", "# Notes\r\n\r\nRun make test.");
    project.brief(&["echo \"wanted 3: $(ls)\"\ntest -f 3"]);
    project.builder("touch $LOOP_ROUND; echo 'sh: 1: make: not found'").run(&[]).exits(0);

    let wanted = "3 builders, on D1 in rounds 1-3: sh: 1: make: not found";
    assert_eq!(project.signs("same-error"), [wanted]);
    assert!(project.signs("no-progress").is_empty());
    project.set_findings(&[finding("project", "make: not found", [""; 3])]);
    let found = &project.retro_json(&[])["findings"][0];
    assert_eq!(
        (&found["source"], &found["spent"]["calls"]),
        (&json!("the builder on D1, round 1"), &json!(4))
    );
    let edit = ["CLAUDE.md", "", "There is no make here."];
    assert_finding_applies(&project, finding("project", "Run make test.", edit), "CLAUDE.md");
    assert_eq!(
        project.read("CLAUDE.md"),
        "# Notes\r\n\r\nRun make test.\r\nThere is no make here.\r\n"
    );
}

#[test]
fn model_the_judge_changes_its_score_while_the_builder_changes_nothing() {
    let project = project();
    let brief =
        "# Job\n\n### D1: It reads well\n```sh capture\necho x >> \"$T/n\"; cat \"$T/n\"\n```\n";
    project.write("deliverable.md", brief).commit();
    let judge = r#"if once low; then n=3; else n=9; fi; echo '{"evidence":"seen","score":'$n',"gap":"dull"}'"#;
    project.role("judge", judge).run(&[]);

    let wanted = "D1's judge scored the build 3 and 9 on the same tree, in round 2";
    assert_eq!(project.signs("judge-disagrees"), [wanted]);
    has(&project.signs("flipped-verdict")[0], "D1 both passed and failed");
    assert_eq!(project.signs("no-progress"), ["In round 1, no file changed"]);
    let edit = [".donewhen/config.toml", "", "judge-effort = \"high\""];
    assert_finding_applies(
        &project,
        finding("model", "scored the build 3 and 9", edit),
        "the signs",
    );
}

#[test]
fn a_failed_control_and_a_silent_check_are_signs() {
    let project = project();
    project.write("tests/a.sh", "test -f work\n");
    project.brief(&[r#"for test in tests/*.sh; do sh "$test"; done"#]);
    project.builder("once idle || : > tests/a.sh");
    project.run(&["--rounds", "2"]).exits(3);

    let wanted = "D1 passed through changes to tests alone, in round 2";
    assert_eq!(project.signs("failed-control"), [wanted]);
    has(&project.signs("silent-check")[0], "D1 failed in round 1 and printed nothing");
}

#[test]
fn a_reverted_polish_and_a_failed_call_are_signs_and_all_spending_is_counted() {
    let project = Project::new();
    project.brief(&["test -f work"]).role("all", "echo 'COST 0.25' >&2");
    project.builder("if once work; then touch work; fi").role("simplifier", "rm work");
    project.role("gate", "if once crash; then echo 'out of luck' >&2; exit 1; fi; agree");
    let result = project.result(&[], 0);

    assert_eq!(project.signs("reverted-polish"), ["The polish broke D1, and was undone"]);
    has(&project.signs("failed-calls")[0], "1 call failed");
    let facts = &project.retro_json(&["--facts"])["facts"];
    let roles = ["builder", "gate", "simplifier", "code-reviewer"];
    assert_eq!(field_of_each(&facts["roles"], "role"), roles);
    assert_eq!(field_of_each(&facts["roles"], "cost_usd"), [0.75, 0.5, 0.25, 0.25]);
    assert_eq!((&facts["cost_usd"], &result["cost_usd"]), (&json!(1.75), &json!(1.75)));
}
