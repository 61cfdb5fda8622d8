//! Landing on a branch that others push to.

use crate::harness::{Finished, Project, has};
use crate::helpers::remote::*;

/// Runs with `--push`, and calls `meanwhile` while the builder is at work.
fn run_while(project: &Project, meanwhile: impl FnOnce()) -> Finished {
    let running = project.builder(&format!("{WAIT}; echo ours > one")).start(&["--push"]);
    project.wait_for("waiting");
    meanwhile();
    project.sh(r#"touch "$T/go""#);
    running.wait()
}

fn history(project: &Project) -> String {
    assert_eq!(origin_git(project, "rev-parse main"), project.sh("git rev-parse main"));
    assert_eq!(project.sh("git status --porcelain"), "");
    origin_git(project, "log --first-parent --format=%s main")
}

#[test]
fn the_commit_goes_on_top_of_what_others_pushed() {
    let project = with_origin(&["test -e one"]);
    run_while(&project, || colleague_pushes(&project, "touch theirs")).exits(0);
    assert!(history(&project).starts_with("The job\nTheirs\n"));
    assert_eq!(project.sh("ls"), "README.md\none\ntheirs");
}

#[test]
fn a_push_that_loses_a_race_is_made_again_on_the_winner() {
    let project = with_origin(&["test -e one"]);
    let rival = r#"grep -q refs/heads/main && [ ! -e "$T/raced" ] || exit 0
        : > "$T/raced"; cd "$T/origin.git"
        git update-ref refs/heads/main "$(git commit-tree -p main -m Theirs 'main^{tree}')""#;
    write_script(&project.builder("touch one").root.join(".git/hooks/pre-push"), rival);
    project.run(&["--push"]).exits(0);
    assert!(history(&project).starts_with("The job\nTheirs\nWork of the user"));
}

#[test]
fn unpushed_commits_are_merged_and_never_rewritten() {
    let project = with_origin(&["test -e one"]);
    let mine = project.write("mine", "").commit().sh("git rev-parse HEAD");
    run_while(&project, || colleague_pushes(&project, "touch theirs")).exits(0);
    assert!(history(&project).starts_with("The job\nMerge origin/main\n"));
    has(&origin_git(&project, "rev-list main"), &mine);
    assert_eq!(project.sh("ls"), "README.md\nmine\none\ntheirs");
}

#[test]
fn a_commit_that_was_taken_off_the_remote_is_not_put_back() {
    for moves_on in [false, true] {
        let project = with_origin(&["test -e one"]);
        project.write("leak", "").commit().sh("git push -q");
        let rewrite = || {
            origin_git(&project, "update-ref refs/heads/main main~");
            if moves_on {
                colleague_pushes(&project, "touch theirs");
            }
        };
        run_while(&project, rewrite).exits(4).says("origin/main was rewritten");
        project.sh("git pull -q --rebase");
        project.run(&["land"]).exits(0);
        assert!(history(&project).starts_with("The job\n"));
        assert_eq!(origin_git(&project, "rev-list main -- leak"), "");
    }
}

#[test]
fn a_conflict_or_a_failing_check_after_the_merge_touches_nothing() {
    for (change, said) in [("echo theirs > one", "conflicts"), ("touch poison", "D1 fails")] {
        let project = with_origin(&["test -e one && test ! -e poison"]);
        let before = project.sh("git rev-parse main");
        run_while(&project, || colleague_pushes(&project, change)).exits(4).says(said);
        assert_eq!(project.sh("git rev-parse main"), before);
        assert_eq!(origin_git(&project, "log -1 --format=%s main"), "Theirs");

        colleague_pushes(&project, "rm -f one poison");
        project.run(&["land"]).exits(0);
        assert!(history(&project).starts_with("The job\nTheirs\nTheirs\n"));
    }
}

#[test]
fn a_protected_branch_refuses_the_landing_and_a_pull_request_is_the_way_out() {
    let project = with_origin(&["test -e one"]);
    let protect = r#"[ "$1" != refs/heads/main ] || { echo "main is protected"; exit 1; }"#;
    write_script(&origin(&project).join("hooks/update"), protect);
    let finished = project.builder("touch one").run(&["--push"]);
    finished.exits(4).says("main is protected").says("land --pr");
    assert!(project.landed().is_empty());
    install_fake_gh(&project);
    assert_eq!(project.result(&["land", "--pr"], 0)["pull_request"], "https://example.com/pull/1");
}

#[test]
fn a_landing_out_of_reach_is_pushed_later_and_checked_again() {
    let project = with_origin(&["test -e one && test ! -e poison"]);
    project.builder("touch one").sh(r#"mv "$T/origin.git" "$T/away""#);
    project.run(&["--push"]).exits(4).says("Not everything is pushed").says("implement-loop push");
    for command in ["watch", "land", "resume"] {
        project.run(&[command]).exits(4).says("implement-loop push");
    }
    let landed = project.landed().remove(0);
    project.run(&["push"]).exits(1).says("origin cannot be reached");

    project.sh(r#"mv "$T/away" "$T/origin.git""#);
    colleague_pushes(&project, "touch poison");
    project.run(&["push"]).exits(4).says("D1 fails");
    assert_eq!(project.sh("git rev-parse main"), landed);
    colleague_pushes(&project, "mv poison theirs");
    project.run(&["resume"]).exits(0).says("Pushed to origin: main and implement-loop/");
    project.run(&["watch"]).exits(0);
    assert!(history(&project).starts_with("Merge origin/main\nThe job\n"));
    assert_eq!(project.sh("git worktree list | wc -l"), "1");
}

#[test]
fn a_landing_that_the_user_took_back_is_not_pushed() {
    let project = with_origin(&["test -e one"]);
    project.builder("touch one").run(&[]).exits(0);
    project.sh("git reset -q --hard HEAD^");
    project.run(&["push"]).exits(4).says("is not on main");
    assert_eq!(origin_git(&project, "rev-parse main"), project.sh("git rev-parse main"));
}

#[test]
fn another_clone_lands_on_a_branch_that_it_has_never_checked_out() {
    let first = with_origin(&["test -e one"]);
    first.builder("touch one").sh("git switch -q -c feature");
    first.run(&["--push", "--land", "never"]).exits(0);
    let second = other_machine(&first, "");
    second.run(&["land", "--push"]).exits(0).says("on feature");
    assert_eq!(origin_git(&first, "log --format=%s main..feature"), "The job");
    assert_eq!(second.sh("ls"), "README.md\ndeliverable.md");
}
