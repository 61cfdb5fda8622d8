//! The prompts of `deliverable`.

use std::fs::{self, File};

use super::{assert_prompts, assert_schema, project};
use crate::harness::{Finished, Project};
use crate::helpers::briefs::page;

const INTERVIEWER: &str = r#"
case $CALL in
1) echo '{"question":"Which word greets?","why":"Checks need it.","options":["Hi","Hello"],"recommended":1}' ;;
2) echo '{"question":"","done":false}' ;;
*) echo '{"done":true}' ;;
esac"#;

/// The first draft has a broken check, the second a weak one, and the fourth reply is no brief.
const DRAFTER: &str = r#"
case $CALL in
1) check='frobnicate' ;;
2) check='test -f greet.sh || true; test -f greet.sh' ;;
4) echo 'I would rather not.'; exit ;;
*) check='sh "$ASSETS/greets.sh" '$CALL; echo 'echo "wanted Hello"; false' > "$ASSETS/greets.sh" ;;
esac
cat <<END
# Greet by name

## Definitions of done

### D1: Ada is greeted
\`\`\`sh check
$check
\`\`\`

### D2: The README stays
\`\`\`sh check
! grep “TODO” README.md
cat README.md
\`\`\`
END"#;

const REVIEWER: &str = r#"
echo '{"problems":[{"definition":"D1","problem":"An empty file passes."},{"problem":"No name is refused."}]}'"#;

const SPEC: &str = "## Criteria\n- [ ] Greets by first name\n- [ ] Approved by the client\n";

#[test]
fn a_brief_that_is_drafted_fixed_reviewed_and_revised() {
    let project = project();
    project.write("AGENTS.md", "Use POSIX sh.\n").write("test.sh", "#!/bin/sh\n");
    project.write(".gitignore", "node_modules\n").write("node_modules/left-pad", "");
    project.write(".donewhen/skills/drafter.md", "Write checks in POSIX sh.\n");
    project.write("spec.md", SPEC).write("mock.png", page(10)).commit();
    project.role("interviewer", INTERVIEWER).role("drafter", DRAFTER);
    project.role("brief-reviewer", REVIEWER);

    let args = ["greet people", "--from", "spec.md", "--asset", "mock.png", "--yes"];
    deliverable(&project, &args, "").exits(0);
    deliverable(&project, &["revise", "greet Bo too", "--yes"], "").exits(0);

    assert_prompts(
        &project,
        &[
            ("interviewer-first-question", "interviewer-0--1"),
            ("interviewer-next-question", "interviewer-0--2"),
            ("interviewer-asked-again", "interviewer-0--3"),
            ("drafter-first-draft", "drafter-0--1"),
            ("drafter-after-the-dry-run", "drafter-0--2"),
            ("drafter-after-the-review", "drafter-0--3"),
            ("drafter-revision", "drafter-0--4"),
            ("drafter-revision-asked-again", "drafter-0--5"),
            ("brief-reviewer", "brief-reviewer-0--1"),
            ("shortcutter", "shortcutter-0-D1-1"),
        ],
    );
    assert_schema(&project, "interviewer", "interviewer-0-");
    assert_schema(&project, "brief-reviewer", "brief-reviewer-0-");
}

#[test]
fn an_interview_with_no_goal_in_an_empty_project() {
    let project = Project::empty("");
    project.role("all", super::SAVE_PROMPT).role("interviewer", r#"echo '{"done":true}'"#);
    project.role("drafter", DRAFTER);

    // The input ends where the user is asked to approve the draft's commands.
    deliverable(&project, &[], "Greet people\n").exits(2);

    assert_prompts(
        &project,
        &[("interviewer-no-goal", "interviewer-0--1"), ("drafter-plain", "drafter-0--1")],
    );
}

fn deliverable(project: &Project, args: &[&str], input: &str) -> Finished {
    let path = project.scratch.join("input");
    fs::write(&path, input).unwrap();
    let mut command = project.command(env!("CARGO_BIN_EXE_deliverable"));
    project.launch(command.args(args).stdin(File::open(path).unwrap())).wait()
}
