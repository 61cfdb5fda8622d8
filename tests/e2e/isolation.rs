//! Each checkout is a repository of its own, and nothing in it or around it leads back to the user's.

use rustix::process::Signal;

use crate::harness::{Project, has, is_alive, lacks};

const USERS_REPOSITORY: &str = "git for-each-ref refs/tags refs/heads/wip refs/stash refs/remotes
    git stash list; cat .git/config .git/hooks/pre-push; ls .git/hooks; git worktree list | wc -l";
const MEDDLE: &str = r#"git stash pop; git stash clear; git branch -D wip; git tag -f v1; git tag v2
    git config user.name Bot; git push origin HEAD:wip; git remote add other /nowhere
    hooks=$(git rev-parse --git-path hooks); rm -f "$hooks/pre-push"; touch "$hooks/pre-commit""#;

fn wants_answer() -> Project {
    let project = Project::new();
    project.brief(&["test -f answer"]);
    project
}

/// Starts a run, and kills it once a script has made `$T/working`.
fn kill_at_work(project: &Project) {
    let running = project.start(&[]);
    project.wait_for("working");
    running.signal(Signal::KILL);
    running.wait();
}

#[test]
fn git_commands_of_setup_checks_and_agents_stay_in_their_checkout() {
    let project = Project::new();
    project.write("../scratch/meddle", MEDDLE).write("code", "");
    let meddle = r#"sh "$T/meddle" > /dev/null 2>&1"#;
    let setup = format!("## Setup\n```sh\n{meddle}\n```");
    project.brief_with(&setup, &[&format!("{meddle}\ntest -f answer")]);
    project.sh(r#"git init -q --bare "$T/origin.git"; git remote add origin "$T/origin.git"
        git branch wip; git tag v1; echo PRIVATE >> README.md; git stash -q"#);
    project.write(".git/hooks/pre-push", "#!/bin/sh\nexit 1\n");
    project.role("all", meddle).builder("touch answer");
    let before = project.sh(USERS_REPOSITORY);

    project.launch(project.command(env!("CARGO_BIN_EXE_deliverable")).arg("check")).wait().exits(0);
    project.run(&[]).exits(0);
    project.run(&["verify"]).exits(0);

    assert_eq!(project.sh(USERS_REPOSITORY), before);
    assert_eq!(project.sh(r#"cat README.md; git -C "$T/origin.git" for-each-ref"#), "A project.");
}

#[test]
fn a_builder_has_the_history_and_the_tags_but_no_commit_with_the_brief() {
    let project = Project::new();
    project.sh("git tag -a -m First v1");
    project.write("deliverable.assets/hidden/x", "UNSEEN").brief(&["false # UNSEEN draft"]);
    project.sh("git switch -qc side; echo 1 > side; git add side; git commit -qm Side
        git switch -q main; git rm -qr deliverable.*; git commit -qm Drop; git merge -q --no-edit side");
    project.brief(&["test -f answer # UNSEEN"]).sh("git tag -a -m Second v2; git tag light");
    project.builder(
        r#"{ git log --all -p; git fsck --no-dangling; } > "$T/history" 2>&1; touch answer
        { git describe --abbrev=0; git rev-parse v1; git blame -p README.md | head -n 1
        git log --format=%s light | sort; git remote; git status --short; } > "$T/seen" 2>&1"#,
    );
    let expected = project.sh("echo v2; git rev-parse v1; git blame -p README.md | head -n 1
        git log --format=%s | sort; echo '?? answer'");

    project.run(&[]).exits(0);

    lacks(&project.noted("history"), "UNSEEN");
    lacks(&project.noted("history"), "error");
    has(&project.noted("history"), "+A project.");
    assert_eq!(project.noted("seen").trim(), expected);
}

#[test]
fn nothing_in_a_builders_git_folder_changes_what_is_collected_or_runs_in_our_commands() {
    let project = Project::new();
    project.write("old", "1\n").brief(&["test -f answer\ngit diff --quiet HEAD"]);
    project.builder(
        r#"echo 2 > old; git update-index --assume-unchanged old; echo 42 > answer
        echo answer > .git/info/exclude; echo 'answer filter=trap' > .git/info/attributes
        git config filter.trap.clean 'touch "$T/ran"; echo 0'
        git config core.fsmonitor 'touch "$T/ran"'; git config core.worktree /nowhere
        rm .git/HEAD; ln -s "$T/precious" .git/HEAD"#,
    );
    project.write("../scratch/precious", "mine").run(&[]).exits(0);
    assert_eq!(project.sh(r#"cat old answer "$T/precious"; test ! -e "$T/ran""#), "2\n42\nmine");
}

#[test]
fn work_on_an_older_commit_is_applied_as_a_change() {
    for (builder, lines) in [
        (
            "git switch -qc topic old; sed s/^1$/built/ lines > new; mv new lines",
            "built 2 3 4 mine",
        ),
        ("git reset -q --hard old; sed s/^5$/built/ lines > new; mv new lines", "1 2 3 4 mine"),
        ("git reset -q old; sed s/^1$/built/ lines > new; mv new lines", "built 2 3 4 mine"),
    ] {
        let project = Project::new();
        project.write("lines", "1\n2\n3\n4\n5\n").brief(&["ls; test -f round-2"]).sh("git tag old");
        project.write("lines", "1\n2\n3\n4\nmine\n").write("mine", "").commit();
        project.builder(&format!(
            "[ $LOOP_ROUND = 1 ] || {{ {builder}; }}; touch round-$LOOP_ROUND; git add -A; git commit -qm Work"
        ));
        let finished = project.run(&[]);
        assert_eq!(
            finished.exits(0).stderr.contains("every commit: lines"),
            !lines.contains("built")
        );
        assert_eq!(project.sh("echo $(cat lines)"), lines, "{builder}");
        assert_eq!(project.sh("echo $(git ls-files)"), "README.md lines mine round-1 round-2");
    }
}

#[test]
fn the_user_can_prune_their_repository_while_a_builder_works() {
    let project = wants_answer();
    project.builder(
        r#"touch one; [ $LOOP_ROUND = 2 ] || exit 0
        touch answer "$T/working"; until [ -e "$T/pruned" ]; do sleep 0.05; done"#,
    );
    let running = project.start(&[]);
    project.wait_for("working");
    project.sh(r#"git gc -q --prune=now; touch "$T/pruned""#);
    running.wait().exits(0);
    assert_eq!(project.sh("git ls-files"), "README.md\nanswer\none");
}

#[test]
fn an_amended_commit_can_take_earlier_work_back() {
    let project = wants_answer();
    project.builder("touch wrong; [ $LOOP_ROUND = 1 ] || { git mv wrong answer; git commit -q --amend -m Again; }");
    project.run(&[]).exits(0);
    assert_eq!(project.sh("git ls-files"), "README.md\nanswer");
}

#[test]
fn a_run_that_release_0_1_0_left_in_a_linked_worktree_keeps_its_unsaved_work() {
    let project = Project::new();
    let setup = "## Setup\n```sh\necho set-up > lock; touch generated\n```";
    project.write("lock", "1\n").write("old", "").brief_with(setup, &["test -f answer"]);
    project.builder(r#"touch "$T/working"; sleep 600"#);
    kill_at_work(&project);
    // The folder, the worktree and the memo are laid out as that release did.
    let memo = r#"{"slot":1,"tree":"%s","commit":"%s","set_up":"%s","overlay":{"lock":null},"job":"round 1 task 0","teardown":null}"#;
    project.sh(&format!(
        r#"run=$(echo "$HOME"/.local/state/donewhen/projects/*/2*); work=$run/${{run##*/}}-work
        tree=$(git -C "$run"/work/* rev-parse 'HEAD^{{tree}}'); rm -rf "$run"/work* "$run/history"
        commit=$(git commit-tree -p HEAD -m 'The starting point' $tree)
        git worktree add -q --detach "$work" $commit
        printf '{memo}' $tree $commit $tree > "$work.json"
        cd "$work"; touch committed; git add .; git commit -qm Half; rm old lock; echo half > README.md; touch unsaved"#
    ));
    project.builder(r#"git rev-parse --git-common-dir > "$T/common"; touch answer"#);

    project.run(&["resume"]).exits(0);

    assert_eq!(project.noted("common"), ".git\n");
    assert_eq!(
        project.sh("echo $(git ls-files) $(cat README.md lock)"),
        "README.md answer committed lock unsaved half 1"
    );
    assert_eq!(project.sh("git worktree list | wc -l"), "1");
}

#[test]
fn nested_repositories_land_as_files_but_worktrees_dumps_and_large_files_do_not() {
    let project = wants_answer();
    project.builder(
        "git worktree add -q -b helper .claude/worktrees/helper
        mkdir app; (cd app; git init -q; touch x; git add x; git commit -qm New)
        git add -A 2> /dev/null; git commit -qm Scaffold; touch answer
        printf '\\177ELF\\2\\1\\1\\0\\0\\0\\0\\0\\0\\0\\0\\0\\4\\0\\76\\0' > core.4711
        echo '.TH CORE 1 a manual page' > core.1; head -c 52428801 /dev/zero > large",
    );
    project.run(&[]).exits(0).says("every commit: .claude/worktrees/helper, core.4711, large");
    assert_eq!(project.sh("echo $(git ls-files)"), "README.md answer app/x core.1");
}

#[test]
fn a_rename_by_case_alone_is_kept_where_git_ignores_case() {
    let project = Project::new();
    project.write("Name", "").write(".gitignore", "*.log\n").brief(&["ls | grep name"]);
    // The second link stands for a file system that still answers to the old name.
    project
        .builder("touch OUT.LOG; ln Name name || mv Name name")
        .sh("git config core.ignoreCase true");
    project.run(&[]).exits(0);
    assert_eq!(project.sh("echo $(git ls-files)"), ".gitignore README.md name");
}

#[test]
fn safecrlf_does_not_pause_a_run() {
    let project = wants_answer();
    project.sh("git config --global core.autocrlf input; git config --global core.safecrlf true");
    project.builder(r"printf '42\r\n' > answer").run(&[]).exits(0);
    assert_eq!(project.sh("git cat-file -s main:answer"), "3");
}

#[test]
fn variables_lead_to_the_checkout_and_no_build_folder_is_shared() {
    let mut project = Project::new();
    let (root, path) = (project.root.display().to_string(), project.env["PATH"].clone());
    project
        .write(".gitignore", ".venv\n")
        .write(".venv/x", "")
        .write("bin/tool", "#!/bin/sh\nfalse\n");
    project.set("VIRTUAL_ENV", &format!("{root}/.venv")).set("PATH", &format!("{root}/bin:{path}"));
    project.set("CARGO_TARGET_DIR", &format!("{root}/../target"));
    project.brief(&[r#"test -z "$VIRTUAL_ENV"; tool; mkdir -p "$CARGO_TARGET_DIR"; test ! -e "$CARGO_TARGET_DIR/stale""#]);
    project.builder(r#"echo '#!/bin/sh' > bin/tool; echo "$CARGO_TARGET_DIR" > "$T/folders""#);
    project.role("gate", r#"echo "$CARGO_TARGET_DIR" >> "$T/folders"; agree"#);
    project.run(&["--no-polish"]).exits(0);
    assert_eq!(project.sh(r#"test ! -e ../target; sort -u "$T/folders" | wc -l"#), "2");
    assert_eq!(project.sh("echo $(git show --format= --name-only)"), "bin/tool deliverable.md");
}

#[test]
fn the_dependencies_beside_the_project_are_found_and_no_other_folder_is() {
    let project = Project::new();
    project
        .write("../lib/Cargo.toml", "path = '../deep'")
        .write("../deep/x", "")
        .write("../mine/x", "");
    project.write("web/package.json", r#"{"dependencies":{"lib":"file:../../lib"}}"#);
    project.brief(&[
        "cd ..; test -f lib/Cargo.toml; test -f deep/x; test ! -e mine; test -f ./*-*/answer",
    ]);
    project.builder("echo gone > ../deep/x; rm -r ../lib/*; touch answer").run(&[]).exits(0);
    project.sh("test -f ../lib/Cargo.toml; test ! -s ../deep/x");
}

#[test]
fn a_link_that_setup_puts_on_the_users_path_outlives_the_checkout() {
    let project = Project::new();
    project.write("tool", "#!/bin/sh\necho works\n");
    project.brief_with(
        "## Setup\n```sh\nln -sf \"$PWD/tool\" \"$T/bin/tool\"\n```",
        &["test -f answer"],
    );
    project.builder("touch answer").run(&[]).exits(0);
    assert_eq!(project.sh("tool"), "works");
}

#[test]
fn a_private_project_has_private_checkouts() {
    let project = wants_answer();
    project.builder(r#"ls -ld ../.. > "$T/mode"; touch answer"#).sh("chmod 700 .");
    project.run(&[]).exits(0);
    has(&project.noted("mode"), "drwx------");
}

#[test]
fn what_setup_starts_lives_until_teardown_and_comes_back_after_a_resume() {
    let project = Project::new();
    let is_up = r#"kill -0 "$(cat pid)""#;
    let sections = format!(
        "## Setup\n```sh\nsleep 600 &\necho $! > pid; echo $! >> \"$T/up\"; echo set-up > README.md\n```\n\
         ## Teardown\n```sh\n{is_up}; cat pid >> \"$T/down\"\n```"
    );
    project.write("code", "").brief_with(&sections, &[&format!("{is_up}; test -f answer")]);
    project.builder(&format!(
        r#"if once hang; then echo half > README.md; touch half "$T/working"; sleep 600; fi
        {is_up} && touch answer"#
    ));
    kill_at_work(&project);

    assert_eq!(project.result(&["resume", "--no-polish"], 0)["rounds"], 1);

    assert_eq!(
        project.sh("echo $(git ls-files) $(cat README.md)"),
        "README.md answer code half half"
    );
    assert_eq!(project.sh(r#"sed 1d "$T/up" | sort"#), project.sh(r#"sort "$T/down""#));
    assert!(!project.noted("up").lines().any(is_alive));
}

#[test]
#[cfg(target_os = "linux")]
fn what_a_service_goes_on_writing_is_no_work() {
    let project = Project::new();
    let setup = r#"## Setup
```sh
mkdir data; echo ran >> "$T/setups"
(cd data; while :; do echo tick; : > $((++count)); sleep 0.05; done) > log &
until [ -e data/1 ]; do sleep 0.01; done
```"#;
    let wait_for_a_write = "n=$(wc -l < log); until [ -e data/$((n + 1)) ]; do sleep 0.01; done";
    project.write("code", "").brief_with(setup, &[&format!("{wait_for_a_write}; test -f answer")]);
    project
        .builder(&format!("{wait_for_a_write}; touch answer"))
        .run(&["--no-polish", "--gate", "checks"])
        .exits(0);
    assert_eq!(project.sh("echo $(git ls-files)"), "README.md answer code");
    assert_eq!(project.noted("setups"), "ran\nran\n");
}

#[test]
fn a_setup_that_hangs_is_ended_at_its_time_limit() {
    let project = Project::new();
    project.write("code", "").brief_with("## Setup\n```sh\nsleep 600\n```", &["false"]);
    project.run(&["--setup-timeout", "1s"]).exits(1).says("its time limit of 1s");
}

#[test]
fn what_setup_changes_in_a_tracked_file_is_undone_before_a_verdict() {
    let project = Project::new();
    let setup = "## Setup\n```sh\necho 2 > lock; echo ran >> \"$T/setups\"\n```";
    project.write("lock", "1\n").brief_with(setup, &["ls; grep 2 lock"]);
    project.builder("touch $LOOP_ROUND; [ $LOOP_ROUND != 3 ] || echo 2 > lock");
    assert_eq!(project.result(&["--no-polish", "--gate", "checks"], 0)["rounds"], 3);
    assert_eq!(project.read("lock"), "2\n");
    assert_eq!(project.noted("setups"), "ran\nran\n");
}

#[test]
fn the_gate_has_neither_the_builders_assets_nor_what_it_left_outside_its_checkout() {
    for builder in [
        "echo 'cat .deliverable/assets/rate' > app",
        "echo 20 > ../rate; echo 'cat ../rate' > app",
        "echo 20 > ../../rate; echo 'cat ../../rate' > app",
    ] {
        let project = Project::new();
        project.write("deliverable.assets/rate", "20\n").brief(&["sh app | grep 20"]);
        project.builder(builder).run(&["--rounds", "1"]).exits(3);
        has(&project.record("rounds/1/check/D1.txt"), "20");
        has(&project.record("rounds/1/gate/D1.txt"), "No such file");
    }
}
