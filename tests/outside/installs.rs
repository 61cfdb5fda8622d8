//! Editable installs that `Setup` makes in the user's own Python.

use crate::harness::Project;

/// What pip leaves for an editable install: a path, or a module that adds one.
const INSTALLS: [&str; 2] = [
    r#"echo "$PWD/src" > "$site/__editable__.calc.pth""#,
    r#"echo 'import __editable___calc_finder' > "$site/__editable__.calc.pth"
echo "import sys; sys.path.append('$PWD/src')" > "$site/__editable___calc_finder.py""#,
];

#[test]
fn an_editable_install_serves_each_checkout_and_stays_the_users() {
    for install in INSTALLS {
        let project = Project::new();
        let install = format!("site=$(python3 -m site --user-site); mkdir -p \"$site\"\n{install}");
        project.needs("python3").write("src/calc.py", "ANSWER = 41\n").sh(&install);
        let check = "python3 -c 'import calc; assert calc.ANSWER == 42'";
        project.brief_with(&format!("## Setup\n```sh\n{install}\n```"), &[check]);
        project.builder(
            r#"echo 'ANSWER = 42' > src/calc.py
            cat "$(python3 -m site --user-site)"/__editable__* > "$T/users""#,
        );
        project.run(&[]).exits(0);
        assert!(project.noted("users").contains("my project/src"));
        assert_eq!(project.sh("python3 -B -c 'import calc; print(calc.ANSWER)'"), "42");
    }
}
