//! An update of the user's checkout that stops midway is undone.

use crate::harness::{Project, has};

/// Every path, mode, link and byte of the checkout, with its index and its branch.
const SHOW_CHECKOUT: &str = r#"find . -name .git -prune -o -print | sort
    find . -name .git -prune -o -type f -perm -100 -print | sort
    find . -name .git -prune -o -type f -exec grep '' /dev/null {} + | sort
    ls -l link | sed 's/.* -> //'
    git ls-files --stage; git status --short; git rev-parse HEAD; git stash list"#;

/// A run that is ready to land every kind of change, beside the user's uncommitted work. Git runs
/// `$T/smudge` for `m.bin`, after the files before it and before `z.txt`.
fn ready_to_land() -> Project {
    let project = Project::new();
    project.sh(r#"git config filter.s.clean 'tr A-Z a-z'; git config filter.s.required true
        git config filter.s.smudge '. "$T/smudge"; tr a-z A-Z'; touch "$T/smudge"
        echo '*.bin filter=s' > .gitattributes; mkdir folder; ln -s folder link
        for name in a.txt file folder/in gone mine z.txt; do echo old > $name; done
        echo OLD > b.bin; echo OLD > m.bin; chmod +x gone"#);
    project.brief(&["grep new z.txt"]).builder(
        "rm -r file folder gone link; mkdir -p file link added/deep; ln -s a.txt added/link
        for name in a.txt b.bin m.bin z.txt file/in folder link/in added/deep/in; do
            echo new > $name
        done",
    );
    project.run(&["--land", "never"]).exits(0);
    project.sh("echo 1 > mine; git add mine; echo 2 > mine; echo 3 > untracked; mkdir added");
    project
}

#[track_caller]
fn assert_lands_later(project: &Project) {
    project.write("../scratch/smudge", "").run(&["land"]).exits(0);
    assert_eq!(project.sh("git status --short"), "MM mine\n?? untracked");
    assert_eq!(project.sh("cat a.txt m.bin z.txt link/in mine"), "new\nNEW\nnew\nnew\n2");
    assert_eq!(project.sh("find .git/donewhen -name landing"), "");
}

#[test]
fn whatever_stops_the_update_the_checkout_is_as_it_was() {
    let project = ready_to_land();
    let before = project.sh(SHOW_CHECKOUT);
    let last_filter =
        |action: &str| format!(r#"[ ! -e link/in -o -z "$GIT_REFLOG_ACTION" ] || {{ {action}; }}"#);
    for failure in [
        last_filter("exit 1"),
        // A full disk leaves the start of a file.
        last_filter("printf N > b.bin; printf ne > a.txt; exit 1"),
        last_filter("kill -9 $PPID"),
        // The files and the index are written, and then the branch cannot move.
        last_filter("touch .git/refs/heads/main.lock"),
    ] {
        project.write("../scratch/smudge", &failure);
        project.run(&["land"]).exits(4).says("could not update").says("implement-loop land");
        assert_eq!(project.sh(SHOW_CHECKOUT), before, "{failure}");
    }
    project.sh("rm .git/refs/heads/main.lock");
    assert_lands_later(&project);
}

#[test]
fn after_a_kill_in_the_middle_the_next_landing_starts_from_the_old_files() {
    let project = ready_to_land();
    let kill = r#"[ ! -e link/in ] || kill -9 "$(cat "$T/pid")" $PPID"#;
    let mut command = project.write("../scratch/smudge", kill).command("sh");
    command.args(["-c", r#"echo $$ > "$T/pid"; exec "$0" land"#]);
    project.launch(command.arg(env!("CARGO_BIN_EXE_implement-loop"))).wait().exits(137);
    project.write("../scratch/smudge", "");
    has(&project.sh("git status --short"), "M a.txt");

    project.write("a.txt", "edited since\n");
    project.run(&["land"]).exits(4).says("in the way: a.txt");
    assert_eq!(project.sh("git status --short"), "M a.txt\nMM mine\n?? untracked");
    assert_eq!(project.read("a.txt"), "edited since\n");

    project.sh("git restore a.txt");
    assert_lands_later(&project);
}
