//! Writing the GitHub workflow. `tests/outside` lints it and runs its steps.

use crate::harness::{Project, lacks};

const FILE: &str = ".github/workflows/donewhen.yml";

/// The script of each `run:` key: the rest of its line, and the lines indented under it.
fn scripts(workflow: &str) -> Vec<String> {
    let lines: Vec<_> = workflow.lines().collect();
    let script_at = |(number, line): (usize, &&str)| {
        let key = line.trim_start_matches([' ', '-']);
        let first = key.strip_prefix("run:").filter(|rest| !rest.trim().is_empty())?;
        let inner_indent = " ".repeat(line.len() - key.len() + 1);
        let is_inside = |line: &&&str| line.is_empty() || line.starts_with(&inner_indent);
        let rest = lines[number + 1..].iter().take_while(is_inside);
        Some(rest.fold(first.trim().to_owned(), |script, line| script + "\n" + line.trim()))
    };
    lines.iter().enumerate().filter_map(script_at).collect()
}

#[test]
fn scripts_are_found_in_one_line_steps_and_after_blank_lines() {
    let steps = "- run: one\n  env: x\n- name: b\n  run: two\n- run: |\n    three\n\n    four\n";
    assert_eq!(scripts(steps), ["one", "two", "|\nthree\n\nfour"]);
}

/// GitHub pastes an expression into the script's text, where a brief's name could run as shell.
#[test]
fn no_script_holds_an_expression() {
    let project = Project::new();
    for options in [&[][..], &["--agent", "codex", "--pr"], &["--agent", "openai"]] {
        project.run(&[&["ci", "github", "--force"], options].concat()).exits(0);
        let scripts = scripts(&project.read(FILE));
        assert!(scripts.iter().any(|script| script.contains("implement-loop")), "{scripts:?}");
        scripts.iter().for_each(|script| lacks(script, "${{"));
    }
}

#[test]
fn a_workflow_that_the_user_edited_is_not_replaced_unasked() {
    let project = Project::new();
    project.run(&["ci", "github", "--agent", "claud"]).exits(2).says("did you mean `claude`");
    project.run(&["ci", "gitlab"]).exits(2).says("github");
    project.run(&["ci", "github"]).exits(0);
    project.run(&["ci", "github"]).exits(0);
    project.write(FILE, "mine").run(&["ci", "github"]).exits(2).says("--force");
    assert_eq!(project.read(FILE), "mine");
}
