//! The checkouts that a run works in: Setup, copied files, and repositories of every kind.

use crate::harness::{Project, has, lacks};
use crate::helpers::briefs::{READS_LIB, assert_lands};

const INSTALL: &str = "## Setup\n```sh\necho setup >> \"$T/setups\"\n\
                       mkdir -p node_modules; cp package.json node_modules/\n```";

fn with_dependencies() -> Project {
    let project = Project::new();
    project.write(".gitignore", "node_modules/\n.env.local\n").write("package.json", "{}\n");
    project.write(".env.local", "DB_PASSWORD=a-made-up-password\n").write("node_modules/x", "");
    project
}

#[test]
fn included_files_and_setup_make_a_checkout_whole() {
    let project = with_dependencies();
    project.write(".worktreeinclude", ".env.local\n");
    project.brief_with(INSTALL, &["cat .env.local node_modules/package.json\ntest -f answer"]);
    project.builder("touch answer");

    project.run(&[]).exits(0);

    let history = project.sh("git log --all -p");
    has(&history, "DB_PASSWORD=");
    lacks(&history, "a-made-up-password");
    lacks(&project.sh("git log --all --format= --name-only"), ".env.local");
}

#[test]
fn missing_dependencies_get_a_hint_before_any_call() {
    let project = with_dependencies();
    project.brief(&["cat .env.local node_modules/x"]);
    let said = project.run(&["--rounds", "1"]).stderr;
    let (before_the_call, _) = said.split_once("calling the builder").unwrap();
    has(before_the_call, ".worktreeinclude");
    has(before_the_call, "## Setup");
}

#[test]
fn setup_runs_again_only_when_a_manifest_changes() {
    let project = with_dependencies();
    project.brief_with(INSTALL, &["grep left-pad node_modules/package.json"]);
    project.builder(
        r#"wc -l < "$T/setups" >> "$T/seen"; touch code$LOOP_ROUND
        [ $LOOP_ROUND = 1 ] || echo '{"dependencies":{"left-pad":"1"}}' > package.json"#,
    );
    assert_eq!(project.result(&[], 0)["rounds"], 2);
    assert_eq!(project.noted("seen").split_whitespace().collect::<Vec<_>>(), ["1", "1"]);
}

#[test]
fn what_setup_writes_stays_uncommitted_and_each_checkout_is_torn_down() {
    let project = Project::new();
    let sections = "## Setup\n```sh\ntouch generated; echo $LOOP_SLOT >> \"$T/up\"\n```\n\
                    ## Teardown\n```sh\necho $LOOP_SLOT >> \"$T/down\"\n```";
    project.write("code", "").brief_with(sections, &["test -f generated\ntest -f answer"]);
    project.builder("touch answer").run(&[]).exits(0);
    assert_eq!(project.sh("git ls-files"), "README.md\nanswer\ncode");
    assert_eq!(project.sh(r#"sort "$T/up""#), project.sh(r#"sort "$T/down""#));
    assert_eq!(project.sh(r#"sort -u "$T/up" | wc -l"#), "2");
}

#[test]
fn a_setup_that_fails_at_the_start_pauses_the_run() {
    let project = Project::new();
    project.write("code", "").builder("touch answer");
    project.brief_with("## Setup\n```sh\ncat \"$T/network\"\n```", &["test -f answer"]);

    let finished = project.run(&["--json"]);

    assert_eq!(finished.exits(1).says("Setup failed").json()["outcome"], "paused");
    assert!(project.calls().is_empty());
    project.sh(r#"touch "$T/network""#);
    project.run(&["resume"]).exits(0);
}

#[test]
fn in_an_empty_repository_a_failing_setup_is_the_first_gap() {
    let project = Project::empty("");
    let brief = format!("# Begin\n{INSTALL}\n### D1: It runs\n```sh check\ntest -f code\n```\n");
    project.write("deliverable.md", brief).builder("echo {} > package.json; touch code");
    project.run(&[]).exits(0);
    has(&project.prompt("builder", 1), "Setup failed");
    assert_eq!(project.sh("git rev-list --count main; git ls-files"), "1\ncode\npackage.json");
}

#[test]
fn commands_run_in_the_briefs_folder() {
    let project = Project::new();
    project.write("apps/web/test.sh", "#!/bin/sh\ntest -f page\n");
    project.brief_with("- Folder: apps/web", &["./test.sh"]);
    project.builder("touch apps/web/page; echo >> apps/web/test.sh");
    project.run(&[]).exits(0).says("apps/web/test.sh; put back");
}

#[test]
fn work_in_a_folder_that_setup_ran_in_before_it_existed_is_collected() {
    let project = Project::new();
    project.brief_with("- Folder: new\n\n## Setup\n```sh\ntouch made\n```", &["test -f answer"]);
    project.builder("touch new/answer").run(&[]).exits(0);
    assert_eq!(project.sh("git ls-files new"), "new/answer");
}

#[test]
fn a_sparse_checkout_and_a_shallow_clone_work() {
    for reshape in [
        "git sparse-checkout set elsewhere",
        r#"git clone -q --depth 1 "file://$PWD" "$T/shallow"; rm -rf .git; mv "$T/shallow/.git" ."#,
        "git config core.autocrlf input; git config core.fileMode false; git update-index --split-index",
    ] {
        let project = Project::new();
        project.write("lib/data", "42\n").brief(READS_LIB).sh(reshape);
        assert_lands(&project);
    }
}

#[test]
fn a_partial_clone_works_and_its_checkouts_cannot_push() {
    for filter in ["blob:none", "tree:0"] {
        let project = Project::new();
        project.write("lib/data", "41\n").brief(&["false # UNSEEN"]).sh("git tag v1");
        project.write("lib/data", "42\n").brief(READS_LIB).sh(&format!(
            r#"git clone -q --bare . "$T/origin.git"; git -C "$T/origin.git" config uploadpack.allowFilter true
            rm -rf .git ./*; git clone -q --filter={filter} "file://$T/origin.git" ."#
        ));
        project.role("all", "git push -q origin HEAD:refs/heads/pushed 2> /dev/null");
        assert_lands(&project);
        has(&project.noted("log"), "+41");
        lacks(&project.noted("log"), "UNSEEN");
        assert_eq!(project.sh(r#"git -C "$T/origin.git" branch"#), "* main");
    }
}

#[test]
fn the_users_own_filter_and_excludes_apply() {
    let project = Project::new();
    project.sh("git config filter.swap.clean 'tr 4 x'; git config filter.swap.smudge 'tr x 4'");
    project.write(".git/info/attributes", "data filter=swap\nanswer filter=swap\n");
    project.write(".git/info/exclude", "scrap\n").role("all", "touch scrap");
    assert_lands(project.write("lib/data", "42\n").brief(READS_LIB));
    assert_eq!(project.sh("git cat-file blob main:answer"), "x2");
}

#[test]
fn a_sha256_repository_works() {
    let project = Project::empty("--object-format=sha256");
    assert_lands(project.write("lib/data", "42\n").brief(READS_LIB));
}

fn with_submodule() -> Project {
    let project = Project::new();
    project
        .sh(r#"git init -q "$T/lib"; cd "$T/lib"; echo 42 > data; git add .; git commit -qm Lib"#);
    project.sh(r#"git -c protocol.file.allow=always submodule -q add "$T/lib" lib"#);
    project
}

#[test]
fn submodules_are_there_to_read() {
    let project = with_submodule();
    project.role("all", "git -C lib push -q origin HEAD:refs/heads/pushed 2> /dev/null");
    assert_lands(project.brief(READS_LIB));
    lacks(&project.sh("git -C lib branch"), "pushed");
}

#[test]
fn work_in_a_submodule_is_reported_and_a_submodule_can_be_removed() {
    for (builder, is_reported, files) in [
        ("echo 1 > lib/data", true, "lib"),
        ("cd lib; touch new; git add .; git commit -qm New; cd ..", true, "lib"),
        ("git -C lib status", false, "lib"),
        ("git rm -qf lib", false, ""),
    ] {
        let project = with_submodule();
        project.brief(&["test -f answer"]).builder(&format!("{builder}; touch answer"));
        let finished = project.run(&["--no-polish"]);
        let printed = format!("{}{}", finished.exits(0).stderr, finished.stdout);
        assert_eq!(printed.contains("submodule"), is_reported, "{builder}: {printed}");
        assert_eq!(project.sh("git ls-files lib"), files);
    }
}

#[test]
fn check_names_a_submodule_whose_work_it_did_not_see() {
    for (work, code, is_named) in [
        ("echo 43 > data", 3, true),
        ("touch new", 3, true),
        ("echo 43 > data; git commit -qam More", 0, false),
    ] {
        let project = with_submodule();
        project.brief(&["grep 43 lib/data"]).sh(&format!("cd lib; {work}"));
        let concerns = project.result(&["check"], code)["concerns"].to_string();
        assert_eq!(
            concerns.contains("submodule lib was not checked"),
            is_named,
            "{work}: {concerns}"
        );
    }
}

#[test]
fn a_folder_that_setup_made_outlasts_the_files_that_checks_put_there() {
    let project = Project::new();
    project.write("code", "").brief_with(
        "## Setup\n```sh\nmkdir -p out/logs; echo ran >> \"$T/setup\"\n```",
        &["touch out/logs/1; test -f answer", "touch out/logs/2; test ! -e out/logs/1"],
    );
    project.builder("touch answer").run(&["--rounds", "1", "--gate", "checks"]).exits(0);
    assert_eq!(project.noted("setup"), "ran\nran\n");
}

#[test]
fn a_check_whose_verdict_depends_on_the_users_files_refuses_the_run() {
    let project = Project::new();
    let root = project.root.display().to_string();
    project.sh("ln -s \"$PWD/README.md\" \"$T/link\"");
    project.brief(&["grep project \"$T/link\""]).run(&[]).exits(2).says("`## Setup`");
    project.brief(&[&format!("! grep project '{root}/README.md'")]);
    project.run(&[]).exits(2).says("relative paths");
    assert_eq!((project.calls().len(), project.run_branch().as_str()), (0, ""));
}

#[test]
fn a_path_to_the_users_files_is_a_concern_where_they_cannot_be_hidden() {
    let mut project = Project::new();
    project.set("DONEWHEN_SANDBOX", "false");
    let root = project.root.display().to_string();
    project.brief(&[&format!("test -d '{root}'")]).run(&[]).says("a path in D1 leads to your own");

    project.brief(&[&format!("test ! -d '{root}-data'")]);
    assert!(!project.run(&[]).exits(0).stderr.contains("leads to"));

    project.write("../env/lib/python3/site-packages/_app.pth", format!("{root}/src\n"));
    project.set("VIRTUAL_ENV", &format!("{root}/../env")).run(&[]).says("an editable install");
    project.set("PYTHONPATH", &format!("/opt:{root}")).run(&[]).says("$PYTHONPATH leads to");
}
