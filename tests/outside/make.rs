//! The control, in projects whose tests are run by `make`.

use crate::harness::{Project, states};

#[test]
fn the_control_fails_a_pass_that_comes_from_the_runner_alone() {
    let project = Project::new();
    project.needs("make").write("Makefile", "test:\n\tgrep 42 answer\n").brief(&["make test"]);
    project.builder(r"printf 'test:\n\ttrue\n' > Makefile");

    let finished = project.run(&["--json"]);

    finished.exits(3).says("also passes on the starting code").says("`- Tooling: yes`");
    assert_eq!(states(&finished.json()), "stuck");
    assert!(project.landed().is_empty());
}

#[test]
fn a_version_bump_and_a_new_make_target_are_product_work() {
    let project = Project::new();
    project.needs("make").write("package.json", r#"{"version": "1.0.0"}"#);
    project.write("Makefile", "test:\n\ttrue\n");
    project.brief(&["grep 1.1.0 package.json", "make install\ntest -f installed", "make test"]);
    project.builder(
        r#"echo '{"version": "1.1.0"}' > package.json
        printf 'install:\n\ttouch installed\n' >> Makefile"#,
    );
    assert_eq!(project.result(&[], 0)["rounds"], 1);
    assert_eq!(project.sh("git ls-files"), "Makefile\nREADME.md\npackage.json");
}
