//! `deliverable`, and `implement-loop auto`.

mod auto;
mod check;
mod drafting;
mod issues;
mod local_assets;
mod milestones;
mod publishing;
mod shortcuts;
mod terminal;

use std::fs::{self, File};
use std::process::Command;

use crate::harness::{Finished, Project};

/// Asks two questions, whatever the answers.
const INTERVIEWER: &str = r#"
if ! grep -q 'Which word' "$PROMPT"; then
    echo '{"question":"Which word greets?","why":"Checks need it.","options":["Hi","Hello"],"recommended":1,"done":false}'
elif ! grep -q 'And with no name' "$PROMPT"; then
    echo '{"question":"And with no name?","why":"","options":["Greet the world","Fail"],"recommended":0,"done":false}'
else
    echo '{"done":true}'
fi"#;
const GREETS: &str = r#"got=$(./greet.sh Ada); echo "got: $got"; test "$got" = "Hello, Ada""#;
const BUILDER: &str = r#"printf '#!/bin/sh\necho "Hello, $1"\n' > greet.sh; chmod +x greet.sh"#;

fn brief(checks: &[&str]) -> String {
    let definition = |(number, check)| {
        format!("\n### D{number}: Statement {number}\n```sh check\n{check}\n```\n")
    };
    let definitions: String = (1..).zip(checks).map(definition).collect();
    format!("# Greet by name\n\n## Definitions of done\n{definitions}")
}

/// The draft as `--yes` writes it, with the two answers that it took.
fn with_answers(draft: &str) -> String {
    format!(
        "{draft}\n## Assumptions\n- Which word greets? → Hello\n- And with no name? → Greet the world\n"
    )
}

/// A project whose agent asks two questions, drafts one red check, and finds no fault with it.
fn project() -> Project {
    with_scripted_roles(Project::new())
}

fn with_scripted_roles(project: Project) -> Project {
    project.role("interviewer", INTERVIEWER).builder(BUILDER);
    project.role("brief-reviewer", r#"echo '{"problems":[]}'"#);
    set_drafts(&project, &[&brief(&[GREETS])]);
    project
}

/// The drafter's next replies. It repeats the last.
fn set_drafts(project: &Project, replies: &[&str]) {
    let folder = project.scratch.join("drafts");
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir(&folder).unwrap();
    for (number, reply) in replies.iter().enumerate() {
        fs::write(folder.join(number.to_string()), reply).unwrap();
    }
    project.role("drafter", r#"set -- "$T"/drafts/*; cat "$1"; [ $# = 1 ] || rm "$1""#);
}

fn command(project: &Project, args: &[&str]) -> Command {
    let mut command = project.command(env!("CARGO_BIN_EXE_deliverable"));
    command.args(args);
    command
}

fn deliverable(project: &Project, args: &[&str]) -> Finished {
    project.launch(&mut command(project, args)).wait()
}

fn run_with_input(project: &Project, mut command: Command, lines: &str) -> Finished {
    let path = project.scratch.join("answers");
    fs::write(&path, lines).unwrap();
    project.launch(command.stdin(File::open(path).unwrap())).wait()
}

fn deliverable_with_input(project: &Project, args: &[&str], lines: &str) -> Finished {
    run_with_input(project, command(project, args), lines)
}

#[track_caller]
fn assert_untouched(project: &Project) {
    assert_eq!(project.sh("git status --porcelain; git worktree list | tail -n +2"), "");
}
