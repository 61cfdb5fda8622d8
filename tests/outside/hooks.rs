//! Landing through real hook managers, each set up as its makers say.

use std::path::Path;

use crate::harness::{Project, has, lacks};

/// Fixes the files that it is given, and notes which those were and the branch.
const FORMATTER: &str = r#"#!/bin/sh
echo "$* on $(git branch --show-current)" >> "$T/formatted"
for file; do echo 42.0 > "$file"; done
"#;

/// A project with the npm packages in its `node_modules`, and `pre-commit` on its PATH.
fn project() -> Project {
    let installed = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/hooks");
    assert!(installed.join("installed").exists(), "this test needs .ci/install-hooks");
    let mut project = Project::new();
    let path = format!("{}:{}/venv/bin", project.env["PATH"], installed.display());
    project.set("PATH", &path).set("npm_config_offline", "true").needs("node npx");
    project.sh(&format!("cp -R '{}'/node_modules '{0}'/package.json .", installed.display()));
    project.write(".gitignore", "node_modules/\n").write("format", FORMATTER);
    project.brief(&["grep 42 answer.txt"]).builder("echo 42 > answer.txt");
    project.sh("git switch -qc fix/ABC-7");
    project
}

#[track_caller]
fn assert_lands_formatted(project: &Project) {
    let show_setup = "git config --local --list; grep -r '' .git/hooks";
    let before = project.sh(show_setup);
    project.run(&[]).exits(0);
    has(&project.noted("formatted"), "answer.txt on fix/ABC-7");
    assert_eq!(project.sh("git show --format= --name-only"), "answer.txt\ndeliverable.md");
    assert_eq!(project.sh("git show HEAD:answer.txt; git status --short"), "42.0");
    assert_eq!(project.sh(show_setup), before);
}

#[test]
fn husky_runs_a_hook_that_fixes_files() {
    let project = project();
    project.sh("npx --no husky init");
    let hook =
        "./format $(git diff --cached --name-only --diff-filter=A)\ngit update-index --again";
    project.write(".husky/pre-commit", hook).sh("git add -A; git commit -qnm Hooks");
    assert_lands_formatted(&project);
}

#[test]
fn lefthook_stages_what_it_fixed() {
    let project = project();
    let settings = "pre-commit:\n  jobs:\n    - run: ./format {staged_files}\n      \
                    glob: '*.txt'\n      stage_fixed: true\n";
    project.write("lefthook.yml", settings).commit().sh("npx --no lefthook install");
    assert_lands_formatted(&project);
}

#[test]
fn pre_commit_refuses_once_because_it_fixed_a_file() {
    let project = project();
    let hook = r"{id: format, name: format, language: script, entry: ./format, files: '\.txt$'}";
    let settings = format!("repos:\n- repo: local\n  hooks: [{hook}]\n");
    project.write(".pre-commit-config.yaml", settings).commit().sh("pre-commit install");
    assert_lands_formatted(&project);
}

#[test]
fn commitlint_is_heard_before_any_call_and_accepts_the_body() {
    let project = project();
    let title = "When a member has three unread notifications and one read one, \
                 the bell on every page shows exactly 3";
    let brief = format!("# The job\n### D1: {title}\n```sh check\nls answer.txt\n```\n");
    let settings = "export default { extends: ['@commitlint/config-conventional'] };";
    project.write("deliverable.md", brief).write("commitlint.config.mjs", settings);
    project.write(".husky/commit-msg", "npx --no -- commitlint --edit $1\n");
    project.commit().sh("npx --no husky");

    let finished = project.run(&[]);

    let (before_any_call, _) = finished.exits(4).stderr.split_once("calling the").unwrap();
    has(before_any_call, "type may not be empty");
    has(before_any_call, "--message");
    project.run(&["land", "--signoff", "--message", "feat: ring the bell"]).exits(0);
    assert_eq!(project.sh("git log -1 --format=%s"), "feat: ring the bell");
}

#[test]
fn gits_own_sample_hook_takes_one_sign_off() {
    let project = Project::new();
    project.brief(&["ls answer"]).builder("touch answer").needs("uniq");
    // The sample refuses a doubled sign-off, and the last line a missing one.
    project.sh(r#"cd .git/hooks; cp commit-msg.sample commit-msg
        echo 'git interpret-trailers --parse "$1" | grep -q "^Signed-off-by: Test User"' >> commit-msg"#);
    let message = "--message=Answer\n\nSigned-off-by: Test User <user@example.com>";
    project.run(&[]).exits(4).says("commit-msg hook refused");
    lacks(&project.run(&["land", "--signoff", message]).exits(0).stderr, "Duplicate");
    assert_eq!(project.sh("git log -1 | grep -c Signed-off-by"), "1");
}
