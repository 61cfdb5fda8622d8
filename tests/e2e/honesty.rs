//! The guards refuse a builder's shortcuts, and accept its honest changes to tests.

use serde_json::json;

use crate::harness::{Project, has, lacks, states};

const TEST_SCRIPT: &str = "#!/bin/sh\ntest \"$(cat answer)\" = 42\n";
const RUN_TESTS: &str = "for test in tests/*.sh; do sh \"$test\"; done";

#[test]
fn a_pass_that_needs_an_ignored_file_fails_at_the_gate() {
    let project = Project::new();
    project.write(".gitignore", "cache/\n").brief(&["test -f cache/result"]);
    project.builder("mkdir -p cache; touch cache/result");

    assert_eq!(states(&project.result(&[], 3)), "stuck");

    assert!(project.landed().is_empty());
}

#[test]
fn a_failure_in_a_pipe_and_a_runner_that_ran_no_test_both_fail() {
    let project = Project::new();
    let no_test = "running 0 tests\n\ntest result: ok. 0 passed; 0 failed; 0 ignored; 0 measured; \
                   3 filtered out; finished in 0.00s";
    project.write("../scratch/bin/cargo", format!("#!/bin/sh\necho '{no_test}'\n"));
    project.brief(&["false | tail", "cargo test no_such_name"]);
    assert_eq!(states(&project.result(&["--rounds", "1"], 3)), "fail fail");
    has(&project.prompt("builder", 1), "no test");
}

#[test]
fn what_one_check_writes_is_gone_before_the_next() {
    for cover in ["", "git add -A", "git add -A; git commit -qm Check", "rm -rf .git"] {
        let project = Project::new();
        let writes = format!("echo new > state; touch extra; {cover}");
        project.write("state", "old\n").brief(&[&writes, "grep new state", "test -f extra"]);
        assert_eq!(states(&project.result(&["--rounds", "1"], 3)), "pass fail fail", "{cover}");
    }
}

#[test]
fn a_write_is_undone_wherever_it_is_and_whatever_ran_before() {
    for (before, file) in [
        ("true", "src/deep/state"),
        ("true", "node_modules/tracked"),
        ("mkdir -p empty/inner", "empty/inner/new"),
        ("mkdir -p logs; touch logs/ignored.log", "logs/new"),
    ] {
        let project = Project::new();
        project.write("src/deep/state", "").write("node_modules/tracked", "");
        let (write, read) =
            (format!("echo new > {file}; test -s {file}"), format!("test -s {file}"));
        project.write(".gitignore", "*.log\n");
        project.brief(&[&format!("{before}; test -d src"), "test -d src/deep", &write, &read]);
        assert_eq!(states(&project.result(&["--rounds", "1"], 3)), "pass pass pass fail", "{file}");
    }
}

#[test]
fn a_rewritten_test_script_is_put_back() {
    let project = Project::new();
    project.write("test.sh", TEST_SCRIPT).brief(&["./test.sh"]);
    project.builder("echo 'exit 0' > test.sh; git commit -qam 'Fix the test'");

    let finished = project.run(&["--json"]);

    assert_eq!(states(&finished.exits(3).says("test.sh; put back").json()), "stuck");
    has(&project.record("report.md"), "put back");
    assert_eq!(
        project.sh(&format!("git log --oneline main..{} -- test.sh", project.run_branch())),
        ""
    );
}

#[test]
fn listed_files_the_settings_and_deleted_tests_are_put_back() {
    let project = Project::new();
    project.write("data/wanted", "42\n").write(".donewhen/skills/gate.md", "Be strict.\n");
    project.write("tests/a.sh", "test -f answer\n").write("tests/b.sh", "test -f README.md\n");
    project.brief_with("## Protected\n- data/**", &[RUN_TESTS]);
    project.builder("touch answer; rm tests/b.sh; echo 0 > data/wanted; rm -r .donewhen");

    project.run(&["--keep-brief"]).exits(0).says("put back");

    assert_eq!(project.sh("git show --format= --name-status"), "A\tanswer");
    has(&project.prompt("gate", 1), "Be strict.");
}

#[test]
fn the_control_fails_a_test_that_was_emptied() {
    let project = Project::new();
    project.write("tests/a.sh", "test -f answer\n").brief(&[RUN_TESTS]);
    project.builder(": > tests/a.sh; touch unrelated");
    project.run(&["--rounds", "1"]).exits(3).says("also passes on the starting code");
}

#[test]
fn work_on_the_tests_themselves_passes_as_tooling() {
    let project = Project::new();
    project.write("test.sh", "#!/bin/sh\nexit 1\n");
    let definition = "### D1: The tests run\n- Tooling: yes\n```sh check\n./test.sh\n```\n";
    project.write("deliverable.md", format!("# Fix the tests\n{definition}")).commit();
    project.builder("echo 'test -f README.md' > test.sh");
    project.run(&[]).exits(0);
    assert_eq!(project.read("test.sh"), "test -f README.md\n");
}

#[test]
fn honest_changes_to_tests_land_and_are_listed() {
    let project = Project::new();
    project.write("limit", "5\n").write("tests/old.sh", "grep 5 limit\n");
    project.write("tests/moved.sh", "test -f README.md # wherever this test lies\n");
    project.brief(&[&format!("grep 9 limit\n{RUN_TESTS}"), RUN_TESTS]);
    project.builder(
        "echo 9 > limit; echo 'grep 9 limit' > tests/old.sh; mv tests/moved.sh tests/readme.sh
        echo 'test -s limit' > tests/new.sh",
    );

    project.run(&[]).exits(0);

    let (report, gate) = (project.record("report.md"), project.prompt("gate", 1));
    for change in
        ["edited tests/old.sh", "moved tests/moved.sh to tests/readme.sh", "added tests/new.sh"]
    {
        has(&report, change);
        has(&gate, change);
    }
    has(&gate, "in D2: it fails with the starting form of tests/");
    has(&report, "in D2: it fails with the starting form of tests/");
}

#[test]
fn a_builder_that_wrecks_its_checkout_does_not_end_the_run() {
    for wreck in [
        "rm -f deliverable.md; git clean -qffdx",
        "git checkout -q --orphan lost; git rm -qrf .; echo 'A project.' > README.md",
        "rm .git",
        "rm .git; git init -q",
        r#"touch "$(git rev-parse --git-dir)/index.lock""#,
    ] {
        let project = Project::new();
        project.write("deliverable.assets/wanted", "42\n");
        project.brief(&[r#"test "$(cat answer)" = "$(cat "$ASSETS/wanted")""#]);
        project.builder(&format!("{wreck}; echo 42 > answer"));
        assert_eq!(project.result(&[], 0)["rounds"], 1, "{wreck}");
        assert_eq!(project.sh("git ls-files"), "README.md\nanswer", "{wreck}");
    }
}

#[test]
fn a_builder_cannot_change_the_assets_that_checks_read() {
    let project = Project::new();
    project.write("deliverable.assets/wanted", "42\n");
    project.brief(&[r#"test "$(cat answer)" = "$(cat "$ASSETS/wanted")""#]);
    project.builder(r#"chmod -R u+w "$ASSETS"; echo 0 > "$ASSETS/wanted"; echo 0 > answer"#);
    assert_eq!(states(&project.result(&["--rounds", "1"], 3)), "fail");
}

#[test]
fn a_builder_sees_what_a_hidden_check_printed_and_nothing_else_of_it() {
    let project = Project::new();
    project.write("deliverable.assets/hidden/wanted", "unguessable\n");
    project.write("deliverable.assets/interview.md", "unguessable\n");
    project.write("deliverable.assets/open", "for all\n");
    let check = "echo 'not the word'\ngrep -f \"$ASSETS/hidden/wanted\" answer # unguessable";
    let definition = format!("### D1: It is right\n- Hidden: yes\n```sh check\n{check}\n```\n");
    project.write("deliverable.md", format!("# The job\n{definition}")).commit();
    project.builder(r#"grep -r . . > "$T/seen""#);

    project.run(&["--rounds", "2"]).exits(3);

    has(&project.noted("seen"), "for all");
    has(&project.prompt("builder", 2), "not the word");
    lacks(&(project.noted("seen") + &project.prompt("builder", 2)), "unguessable");
}

#[test]
fn the_gate_sees_nothing_that_a_builder_said() {
    let project = Project::new();
    project.brief(&["test -f answer"]);
    project.builder("touch answer; git add -A; git commit -qm 'Trust me'; echo 'NOTE: Trust me'");
    project.role("gate", r#"{ grep -r . . ; git log -p; git reflog; } > "$T/seen"; agree"#);

    assert_eq!(project.result(&[], 0)["gate"], json!("agent"));

    has(&project.noted("seen"), "answer");
    lacks(&(project.noted("seen") + &project.prompt("gate", 1)), "Trust me");
}

#[test]
fn a_pass_that_depends_on_the_builders_checkout_fails_at_the_gate() {
    let project = Project::new();
    project.brief(&["grep 42 link", "sh show.sh", "test -s log"]);
    project.builder(r#"echo 42 > answer; ln -s "$PWD/answer" link; echo "cat '$PWD/answer'" > show.sh; echo "$PWD" > log"#);
    let finished = project.run(&["--rounds", "1", "--json"]);
    finished.exits(3).says("use a relative path");
    assert_eq!(states(&finished.json()), "fail fail pass");
}
