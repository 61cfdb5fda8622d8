//! Landing makes one commit, and leaves the user's own work as it is.

use crate::harness::{Project, has, lacks};

/// The builder's script runs all that follows this as a user who edits the project during the run.
const AS_USER: &str = "as-user <<'END'\n:";
const SHOW_USER_WORK: &str = "git status --short; git diff; git diff --cached; cat untracked
    git stash list --format='%H %gs'; git config --local --list";

fn one_file_wanted() -> Project {
    let project = Project::new();
    project.brief(&["grep 42 answer"]).builder("echo 42 > answer");
    project
}

#[test]
fn the_users_uncommitted_work_stays_the_same_to_the_byte() {
    let project = Project::new();
    project.write("staged", "1\n").write("unstaged", "1\n").brief(&["test -f answer"]);
    project.sh("echo stashed > staged; git stash -q; echo 2 > staged; git add staged
        echo 3 > staged; echo 2 > unstaged; echo 2 > untracked");
    project.builder(
        "echo mine > unstaged; git stash -q; git stash clear
        git reset -q --hard; git clean -qfdx; touch answer",
    );
    let before = project.sh(SHOW_USER_WORK);

    let finished = project.run(&[]);

    assert_eq!(finished.exits(0).stderr.matches("your uncommitted work").count(), 1);
    assert_eq!(project.sh(SHOW_USER_WORK), before);
    assert_eq!(project.sh("git show --format= --name-only"), "answer\ndeliverable.md");
}

#[test]
fn the_users_edit_of_the_same_line_is_never_overwritten() {
    for (edit, cause, undo) in [
        ("echo 7 > answer", "uncommitted changes are in the way: answer", "git restore answer"),
        (
            "echo 7 > answer; git commit -qam Mine",
            "conflicts with the run in answer",
            "git revert --no-edit HEAD",
        ),
    ] {
        let project = Project::new();
        project.write("answer", "0\n").brief(&["grep 42 answer"]);
        project.builder(&format!("echo 42 > answer; {AS_USER}; {edit}"));

        let result =
            project.run(&["--json"]).exits(4).says(cause).says("implement-loop land").json();

        assert!(result["commit"].is_null() && project.landed().is_empty());
        assert_eq!(project.read("answer"), "7\n");
        assert_eq!(project.sh("git ls-files --unmerged; ls .git | sed -n /MERGE/p"), "");
        project.run(&["land"]).exits(4);

        project.sh(undo);
        project.run(&["land", result["stamp"].as_str().unwrap(), "--message", "Answer"]).exits(0);
        assert_eq!(project.sh("git log -1 --format=%s; cat answer"), "Answer\n42");
        project.run(&["land"]).exits(0);
        assert_eq!(project.landed().len(), 1);
    }
}

#[test]
fn an_untracked_or_ignored_file_in_the_way_is_kept() {
    for ignore in ["", "echo answer > .git/info/exclude"] {
        let project = one_file_wanted();
        project.run(&["--land", "never"]).exits(0);
        project.sh(&format!("echo mine > answer; {ignore}"));
        project.run(&["land"]).exits(4).says("answer");
        assert_eq!(project.read("answer"), "mine\n");
    }
}

#[test]
fn commits_and_loose_edits_of_the_builder_make_one_commit() {
    let project = Project::new();
    project.brief(&["test -f c"]);
    project.builder("for f in a b; do touch $f; git add $f; git commit -qm $f; done; touch c");
    project.run(&["--keep-brief"]).exits(0);
    assert_eq!(project.sh("git show --format= --name-only"), "a\nb\nc");
    assert_eq!(project.sh("git rev-list --count main"), "3");
}

#[test]
fn a_branch_that_moved_is_merged_and_checked_again() {
    for (theirs, code) in [("harmless", 0), ("poison", 4)] {
        let project = Project::new();
        project.brief(&["test -f answer\ntest ! -f poison"]);
        project.builder(&format!(
            "touch answer; {AS_USER}; touch {theirs}; git add -A; git commit -qm Mine"
        ));
        let finished = project.run(&[]);
        finished.exits(code).says(if code == 0 { "Landed" } else { "D1 fails on the tree" });
        assert_eq!(project.root.join("answer").exists(), code == 0);
        assert_eq!(project.sh("git log --merges; git status --short"), "");
        has(&project.sh("git ls-files"), theirs);
    }
}

#[test]
fn it_lands_on_the_start_branch_though_the_user_has_left_it() {
    let project = one_file_wanted();
    project.builder(&format!("echo 42 > answer; {AS_USER}; git switch -qc other"));
    project.run(&[]).exits(0);
    assert_eq!(project.sh("git branch --show-current; git status --short"), "other");
    assert_eq!(project.sh("git show main:answer"), "42");
    assert!(!project.root.join("answer").exists());
}

#[test]
fn a_brief_that_is_uncommitted_or_edited_is_left_alone() {
    for change in
        ["git rm -q --cached deliverable.md; git commit -qm Out", "echo >> deliverable.md"]
    {
        let project = one_file_wanted();
        project.sh(change);
        let before = project.sh("git status --short; cat deliverable.md");
        project.run(&[]).exits(0);
        assert_eq!(project.sh("git status --short; cat deliverable.md"), before);
    }
}

#[test]
fn land_done_holds_back_a_partial_result_until_asked() {
    let project = Project::new();
    project.brief(&["test -f one", "test -f never"]).builder("touch one");
    project.run(&["--rounds", "1", "--land", "done"]).exits(3).says("Nothing landed");
    assert!(project.landed().is_empty());
    project.run(&["land"]).exits(0);
    assert_eq!(project.sh("git log -1 --format=%s"), "The job (1/2)");
}

#[test]
fn a_hook_that_refuses_is_shown_and_the_work_is_on_the_run_branch() {
    let project = one_file_wanted();
    project.write(".git/hooks/pre-commit", "#!/bin/sh\necho 'lint: too terse'; exit 1\n");

    project.run(&[]).exits(4).says("pre-commit hook refused the commit").says("lint: too terse");

    assert!(project.landed().is_empty());
    assert_eq!(project.sh(&format!("git show {}:answer", project.run_branch())), "42");
    project.sh("rm .git/hooks/pre-commit");
    assert!(project.result(&["resume"], 0)["commit"].is_string());
}

#[test]
fn what_a_hook_changes_is_checked_before_it_lands() {
    for (formatted, code) in [("42.0", 0), ("41", 4)] {
        let project = one_file_wanted();
        let hook = format!("#!/bin/sh\necho {formatted} > answer; git add answer\n");
        project.write(".git/hooks/pre-commit", hook).run(&[]).exits(code);
        let wanted = if code == 0 { formatted } else { "" };
        assert_eq!(project.sh("git status --short; cat answer 2>/dev/null || :"), wanted);
    }
}

#[test]
fn an_ignored_message_hook_runs_for_the_trial_and_for_the_landing() {
    let project = Project::new();
    project.write(".husky/_/.gitignore", "*\n").brief(&["test -f answer"]).builder("touch answer");
    let hook = "#!/bin/sh\necho ran >> \"$T/hook\"; echo 'Ticket: 7' >> \"$1\"\n";
    project.write(".husky/_/commit-msg", hook).sh("git config core.hooksPath .husky/_");
    project.run(&[]).exits(0);
    has(&project.sh("git log -1"), "Ticket: 7");
    assert_eq!(project.noted("hook"), "ran\nran\n");
}

#[test]
fn a_signer_that_waits_holds_up_only_the_landing() {
    let project = one_file_wanted();
    project.write("../scratch/bin/signer", "#!/bin/sh\nsleep 600\n");
    project.sh("git config commit.gpgsign true; git config gpg.program signer");

    project.run(&["--sign-timeout", "300ms"]).exits(4).says("could not be signed");

    let signer = "#!/bin/sh\ncat > /dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2\n\
                  printf -- '-----BEGIN PGP SIGNATURE-----\\nsigned\\n-----END PGP SIGNATURE-----\\n'";
    project.write("../scratch/bin/signer", signer).run(&["land", "--sign-timeout", "1m"]).exits(0);
    has(&project.sh("git cat-file commit main"), "gpgsig");
}

#[test]
fn junk_and_secrets_are_in_no_commit_of_any_branch() {
    let mut project = Project::new();
    project.set("SERVICE_TOKEN", "a-made-up-token-value");
    project.brief(&["echo \"using $SERVICE_TOKEN\"\ntest -f answer"]);
    project.builder(
        "mkdir -p node_modules/x; touch node_modules/x/index.js .env .env.example answer
        git add -A; git commit -qm All; echo \"NOTE: the token is $SERVICE_TOKEN\"",
    );

    let finished = project.run(&[]);

    finished.exits(0).says("left out of every commit: .env, node_modules");
    let paths = project.sh("git log --all --format= --name-only");
    assert!(paths.lines().all(|path| path != ".env" && !path.starts_with("node_modules")));
    has(&paths, ".env.example");
    let all = project.sh("git log --all -p; cat .git/donewhen/notes.md");
    has(&all, "the token is");
    lacks(&(all + &finished.stderr + &finished.stdout), "a-made-up-token-value");
}

#[test]
fn hooks_see_the_branch_and_the_staged_work_but_cannot_land_it() {
    let project = one_file_wanted();
    project.sh("git switch -qc fix/ABC-7");
    let hook = r#"#!/bin/sh -e
        git diff --cached --name-only > "$T/staged"; git rev-parse HEAD > "$T/parent"
        echo "For $(git symbolic-ref --short HEAD), $2" >> "$1""#;
    project.write(".git/hooks/prepare-commit-msg", hook);
    project
        .write(".git/hooks/post-commit", "#!/bin/sh\ngit rev-parse fix/ABC-7 > \"$T/post\"; false");

    let result = project.result(&[], 0);

    has(&project.sh("git log -1"), "For fix/ABC-7, message");
    assert_eq!(project.noted("staged"), "answer\ndeliverable.md\n");
    assert_eq!(project.noted("parent").trim(), project.sh("git rev-parse HEAD~"));
    assert_eq!(result["commit"], project.noted("post").trim());
    assert_eq!(project.sh("git status --short; git worktree prune --dry-run -v 2>&1"), "");
}

#[test]
fn the_first_commit_of_a_repository_goes_through_the_hooks() {
    let project = Project::empty("");
    project.write("deliverable.md", "# Start\n### D1: It is there\n```sh check\nls answer\n```\n");
    project.write(".git/hooks/commit-msg", "#!/bin/sh\ngit diff --cached --name-status >> \"$1\"");
    project.builder("touch answer").run(&[]).exits(0);
    has(&project.sh("git log --format=%B"), "A\tanswer");
}

#[test]
fn an_agent_cannot_change_who_commits_or_switch_the_hooks_off() {
    let project = one_file_wanted();
    project.write(".git/hooks/commit-msg", "#!/bin/sh\necho Hooked >> \"$1\"");
    project.builder("echo 42 > answer; git config user.name Bot; git config core.hooksPath /none");
    project.run(&[]).exits(0);
    assert_eq!(project.sh("git log -1 --format='%an, %cn'"), "Test User, Test User");
    has(&project.sh("git log -1"), "Hooked");
}

#[test]
fn nothing_lands_under_an_unfinished_operation() {
    let project = one_file_wanted();
    project
        .sh(r#"echo 1 > README.md; git commit -qam One; git format-patch -1 --stdout > "$T/patch"
        echo 2 > README.md; git commit -qam Two"#);
    project.builder(&format!(r#"echo 42 > answer; {AS_USER}; git am "$T/patch" || :"#));
    project.run(&[]).exits(4).says("git am is unfinished");
    project.sh("git am --abort");
    project.run(&["land"]).exits(0);
}

#[test]
fn an_extended_run_lands_whole_if_its_first_commit_was_undone() {
    for undo in ["git revert --no-edit HEAD", "git reset --hard HEAD~"] {
        let project = Project::new();
        project.brief(&["test -f file1", "test -f file2"]).builder("touch file$LOOP_ROUND");
        project.run(&["--rounds", "1"]).exits(3);
        project.sh(undo);
        project.run(&["resume", "--rounds", "1"]).exits(0);
        assert_eq!(project.sh("git ls-files"), "README.md\nfile1\nfile2");
    }
}

#[test]
fn a_branch_that_has_the_work_already_is_still_checked() {
    let project = Project::new();
    project.brief(&["test -f answer; test ! -f bug"]);
    project.builder(&format!(
        "touch answer; {AS_USER}; touch answer bug; git add .; git commit -qm Mine"
    ));
    project.run(&["--keep-brief"]).exits(4).says("D1 fails on the tree as it would land");
}

#[test]
fn a_hook_whose_tests_make_a_repository_leaves_the_users_alone() {
    let project = one_file_wanted();
    let hook = "#!/bin/sh -e\nmkdir \"$T/toy\"; cd \"$T/toy\"; git init -q; git commit --allow-empty -m Toy";
    let before = project.write(".git/hooks/pre-commit", hook).sh("git config --local --list");
    project.run(&[]).exits(0);
    lacks(&project.sh("git log --all --format=%s"), "Toy");
    assert_eq!(project.sh("git config --local --list"), before);
}

#[test]
fn what_the_gate_stashes_is_dropped() {
    let project = one_file_wanted();
    project.role("gate", "echo 1 > answer; git stash -q; agree").run(&[]).exits(0);
    assert_eq!(project.sh("git stash list"), "");
}

#[test]
fn a_broken_guard_is_named_as_the_reason_that_nothing_landed() {
    let project = Project::new();
    project.brief(&["ls README.md", "ls a", "ls b"]).builder("rm README.md; touch a b");
    project
        .run(&["--rounds", "1"])
        .exits(3)
        .says("the last one does not pass D1, which passed at the start");
}

#[test]
fn a_hook_can_neither_sweep_junk_in_nor_leave_no_message() {
    let project = Project::new();
    let setup = "## Setup\n```sh\nmkdir -p node_modules; touch node_modules/a generated\n```";
    project.brief_with(setup, &["ls answer"]).builder("touch answer");
    project.write(".git/hooks/pre-commit", "#!/bin/sh\ntouch formatted; git add -A");
    project.write(".git/hooks/commit-msg", "#!/bin/sh\n: > \"$1\"");
    project.run(&[]).exits(4).says("no message");
    project.sh("rm .git/hooks/commit-msg");
    project.run(&["land"]).exits(0);
    assert_eq!(project.sh("git ls-files"), "README.md\nanswer\nformatted");
}

#[test]
fn a_paused_run_lands_what_it_has_after_one_call_to_the_gate() {
    let project = Project::new();
    project
        .brief(&["ls a", "ls b"])
        .builder("once a && touch a || { echo 'Please run /login' >&2; exit 1; }");
    project.run(&[]).exits(1);
    let calls = project.calls();
    project.run(&["land"]).exits(2).says("--time 1ms");
    assert!(project.result(&["resume", "--time", "1ms"], 3)["commit"].is_string());
    assert_eq!(project.calls()[calls.len()..], ["gate 1 D1 D2"]);
}

#[test]
fn the_body_is_wrapped_and_the_trailers_are_one_paragraph() {
    let project = Project::new();
    let title = "When a member has three unread notifications, the bell on every page shows 3";
    let brief = format!("# Bell\n### D1: {title}\n```sh check\nls answer\n```\n");
    project.write("deliverable.md", brief).commit().builder("touch answer");
    let message = format!("--message=Ring\n\n{title}.\n\nRefs: ABC-7");
    let stamp = project.result(&["--signoff", &message], 0)["stamp"].clone();
    let message = project.sh("git log -1 --format=%B");
    assert!(message.lines().all(|line| line.len() <= 72), "{message}");
    has(&message, "the bell on every\n  page shows 3 (pass)");
    assert_eq!(
        project.sh("git log -1 --format='%(trailers:only)'"),
        format!(
            "Refs: ABC-7\nImplement-Loop: {}\nSigned-off-by: Test User <user@example.com>",
            stamp.as_str().unwrap()
        )
    );
}

#[test]
fn a_branch_and_a_remote_may_have_an_equals_sign_in_their_names() {
    let project = one_file_wanted();
    project.sh(r#"git switch -qc limit=10; git config branch.limit=10.mergeOptions --squash
        git init -q --bare "$T/fork.git"; git remote add a=b "$T/fork.git""#);
    project.run(&["--push"]).exits(0);
    assert_eq!(project.sh("git show HEAD:answer a=b/limit=10:answer; git status -s"), "42\n42");
}

#[test]
fn a_subject_that_the_hook_refuses_is_named_before_any_call() {
    let project = one_file_wanted();
    let hook = "#!/bin/sh\ngrep -qx 'feat: [a-z]*' \"$1\" || { echo 'It needs a type'; exit 1; }";
    project.write(".git/hooks/commit-msg", hook);

    let finished = project.run(&[]);

    let (before, after) = finished.exits(4).stderr.split_once("calling the").unwrap();
    for output in [before, &format!("{after}{}", finished.stdout)] {
        has(output, "It needs a type");
        has(output, "--message");
    }
    project.run(&["land", "--message", "feat: answer"]).exits(0);

    project.write("deliverable.md", "# More\n### D1: More\n```sh check\nls more\n```\n");
    project.builder("touch more");
    lacks(&project.run(&["--message", "feat: more"]).exits(0).stderr, "--message");
}

#[test]
fn a_hook_cannot_write_to_the_users_checkout_but_finds_their_tools() {
    let mut project = one_file_wanted();
    let path = format!("{}/.venv/bin:{}", project.root.display(), project.env["PATH"]);
    project.set("PATH", &path).sh(r#"pwd > "$T/user"; echo .venv > .git/info/exclude"#);
    project.write(".venv/bin/lint", "#!/bin/sh\necho linted > \"$T/lint\"");
    let hook = r#"#!/bin/sh
        rm "$(cat "$T/user")/README.md"; git config user.name Hook; git tag hook; lint"#;
    project.write(".git/hooks/pre-commit", hook).run(&[]).exits(0);
    assert_eq!(project.noted("lint"), "linted\n");
    assert_eq!(project.sh("git status --short; git tag; git config user.name"), "Test User");
}

#[test]
fn a_hook_that_fixes_a_file_and_refuses_gets_one_more_try() {
    for (fix, code) in [("grep -q fixed answer && exit", 0), (":", 4)] {
        let project = one_file_wanted();
        let hook = format!("#!/bin/sh\necho >> \"$T/tries\"; {fix}; echo fixed >> answer; exit 1");
        project.write(".git/hooks/pre-commit", hook).run(&[]).exits(code);
        assert_eq!(project.noted("tries"), "\n\n");
        let wanted = if code == 0 { "42\nfixed" } else { "" };
        assert_eq!(project.sh("git status --short; cat answer 2>/dev/null || :"), wanted);
    }
}
