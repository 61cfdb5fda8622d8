//! `amend` and `resume --merge`: a run goes on with another brief, or from a later commit.

use crate::harness::{Project, has, lacks, states};
use crate::helpers::remote::{WAIT, other_machine, stamp, with_origin};

fn edit_brief(project: &Project, from: &str, to: &str) {
    project.write("deliverable.md", project.read("deliverable.md").replace(from, to));
}

#[test]
fn a_wrong_check_is_amended_and_the_work_lands_with_no_more_builders() {
    let project = Project::new();
    project.write("deliverable.assets/old.txt", "old").brief(&["test -f one", "test -f typo"]);
    project.builder("touch one two").run(&["--land", "done"]).exits(3);
    let built = project.calls_of("builder");
    project.run(&["amend"]).exits(2).says("is just as run");
    edit_brief(&project, "test -f typo", r#"test -f "$(cat "$ASSETS/name")""#);
    project.write("deliverable.assets/name", "two").sh("rm deliverable.assets/old.txt");
    project.commit().run(&["amend"]).exits(0).says("it differs in D2");
    project.run(&["status"]).says("your steer or amendment waits");

    assert_eq!(states(&project.result(&["resume"], 0)), "pass pass");

    assert_eq!(
        (project.calls_of("builder"), project.sh("git ls-files")),
        (built, "README.md\none\ntwo".into())
    );
    has(&project.sh("git log -1"), "rounds: changed D2.");
    assert_eq!(
        project.sh(&format!("git ls-tree --name-only {}:deliverable.assets", project.run_branch())),
        "name"
    );
    project.run(&["verify"]).exits(0).says("2 of 2");
    let retro = project.launch(project.command(env!("CARGO_BIN_EXE_retro")).arg("--facts")).wait();
    retro.exits(0).says("2 of 2 definitions met");
}

#[test]
fn a_live_run_takes_a_new_definition_and_a_newly_protected_file() {
    let project = Project::new();
    project.brief(&["test -f one"]);
    project.builder(&format!(
        "if once first; then {WAIT}; touch one; echo x > README.md; else touch two; fi"
    ));
    let running = project.start(&["--json"]);
    project.wait_for("waiting");
    let more = "### D2: Two\n```sh check\ntest -f two\n```\n## Protected\n- README.md\n";
    project.write("deliverable.md", project.read("deliverable.md") + more);
    project.run(&["amend"]).exits(0);
    project.sh(r#"touch "$T/go""#);

    assert_eq!(states(&running.wait().exits(0).json()), "pass pass");
    assert_eq!(project.read("README.md"), "A project.\n");
    has(&project.read("deliverable.md"), "D2: Two");
    edit_brief(&project, "two", "three");
    project.run(&["amend"]).exits(2).says("is done");
}

#[test]
fn a_veto_outlasts_an_amendment_of_another_definition() {
    let project = Project::new();
    project.brief(&["test -f one", "test -f typo"]).builder("touch one two");
    let veto = r#"{"definitions":[{"id":"D1","evidence":"It is empty.","verdict":"fail"}]}"#;
    project.role("gate", &format!("if once veto; then echo '{veto}'; else agree; fi"));
    project.run(&["--rounds", "1"]).exits(3);
    edit_brief(&project, "typo", "two");
    project.run(&["amend"]).exits(0);
    project.run(&["resume"]).exits(0);
    has(&project.prompt("gate", 2), "An earlier gate vetoed this");
}

#[test]
fn a_brief_that_is_broken_gone_or_about_something_else_is_refused() {
    let project = Project::new();
    project.brief(&["test -f one"]).builder("true").run(&["--rounds", "1"]).exits(3);
    project.write("deliverable.md", "# The job\n### D1: Statement 1\n").run(&["amend"]).exits(2);
    project.write("deliverable.md", "# Other\n### D1: Else\n```sh check\ntest -f x\n```\n");
    project.run(&["amend"]).exits(2).says("another job");
    project.sh("rm deliverable.md");
    project.run(&["amend"]).exits(2).says("git restore --source implement-loop/");
    lacks(&project.run(&["status"]).stdout, "amendment");
}

fn with_conflict(project: &Project, theirs: &str) {
    project.builder(&format!(
        "echo '{theirs}; git commit -qam Theirs' | as-user; echo ours > README.md; touch one"
    ));
    project.run(&[]).exits(4).says("--merge");
}

#[test]
fn a_builder_merges_a_conflict_and_no_marker_lands() {
    let project = Project::new();
    with_conflict(project.brief(&["test -f one"]), "echo theirs > README.md");
    project.builder(r#"grep -q '^<<<<<<< ' README.md && ! once lazy && printf 'theirs\nours\n' > README.md; true"#);
    let polished = project.calls_of("simplifier");

    project.run(&["resume", "--merge"]).exits(0).says("with conflicts in README.md");

    has(&project.prompt("builder", 4), "git could not merge README.md");
    assert_eq!(
        project.sh("cat README.md; git log -2 --format=%s; git ls-files"),
        "theirs\nours\nThe job\nTheirs\nREADME.md\none"
    );
    lacks(&project.prompt("gate", 5), "+theirs");
    assert_eq!(project.calls_of("simplifier"), polished);
    project.run(&["resume", "--merge"]).exits(2).says("no finished work that waits");
}

#[test]
fn a_conflict_with_no_markers_still_goes_to_a_builder_and_other_clones_read_the_run() {
    let project = with_origin(&["test -f one"]);
    with_conflict(&project, "git rm -q README.md");
    project.builder("rm README.md").run(&["resume", "--merge", "--push"]).exits(0);
    assert_eq!(project.sh("git ls-files"), "one");
    other_machine(&project, "--no-local").run(&["verify", &stamp(&project)]).exits(0);
}

#[test]
fn work_that_merges_and_then_fails_a_check_is_repaired() {
    let project = Project::new();
    project.write("name", "a").brief(&[r#"test -f "made-$(cat name)""#]);
    project.builder(r#"once first && echo 'printf b > name; git commit -qam Theirs' | as-user; touch "made-$(cat name)""#);
    project.run(&["--no-polish"]).exits(4).says("--merge");
    project.run(&["resume", "--merge"]).exits(0);
    assert_eq!(project.sh("git ls-files made-b"), "made-b");
}
