//! A check does what it says, or its brief is refused before any agent is called.

use crate::harness::Project;

#[track_caller]
fn assert_refused(project: &Project, words: &str) {
    project.run(&[]).exits(2).says(words);
    let mut check = project.command(env!("CARGO_BIN_EXE_deliverable"));
    project.launch(check.arg("check")).wait().exits(2).says(words);
    assert!(project.calls().is_empty());
}

#[test]
fn failures_that_plain_bash_lets_pass_keep_the_work_from_landing() {
    for (check, wrong, right) in [
        ("! grep TODO app.sh", "# TODO", "true"),
        ("sh app.sh && echo built", "exit 1", "true"),
        ("if sh app.sh | grep -q ERROR; then exit 1; fi", "echo ERROR; seq 200000", "exit 1"),
        ("test \"$(sh app.sh; echo right)\" = right", "exit 1", "true"),
    ] {
        let project = Project::new();
        project.brief(&[&format!("test -f app.sh\n{check}\ntest -s app.sh")]);
        project.builder(&format!(
            "if [ -f app.sh ]; then echo '{right}'; else echo '{wrong}'; fi > new; mv new app.sh"
        ));
        project.run(&[]).exits(0);
        assert_eq!(project.read("app.sh").trim(), right, "{check}");
    }
}

#[test]
fn a_last_line_that_cannot_fail_is_refused() {
    let project = Project::new();
    project.brief(&["test -f answer || echo missing"]);
    assert_refused(&project, "its last line cannot fail");
}

#[test]
fn a_demand_with_no_check_is_refused() {
    let project = Project::new();
    let definitions =
        "- Errors go to stderr\n\n### D1: It answers\n```sh check\ntest -f answer\n```";
    project.write("deliverable.md", format!("# Answer\n## Definitions of done\n{definitions}\n"));
    assert_refused(project.commit(), "nothing would check it");
}

#[test]
fn a_mistyped_protected_pattern_is_refused_with_the_path_that_was_meant() {
    let project = Project::new();
    project.write("golden/out", "right\n");
    project.brief_with("## Protected\n- goldens/**\n", &["diff answer golden/out"]);
    assert_refused(&project, "`golden/out`");
}

#[test]
fn a_script_that_is_product_keeps_its_changes() {
    for definition in
        ["- Product: smoke.sh\n```sh\nsh smoke.sh\n```", "```sh\nsh smoke.sh | grep ok\n```"]
    {
        let project = Project::new();
        project.write("smoke.sh", "exit 1\n");
        project.write("deliverable.md", format!("# Fix it\n### D1: It works\n{definition}\n"));
        project.commit().builder("echo 'echo ok' > smoke.sh");
        project.run(&[]).exits(0);
        assert_eq!(project.read("smoke.sh"), "echo ok\n");
    }
}
