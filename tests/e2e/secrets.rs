//! Secrets stay out of the record, the screen and the code, and masking breaks no run.

use crate::harness::{Project, has, lacks};
use crate::helpers::remote::{history, other_machine, stamp, with_origin};

const KEY: &str = "madeup0123456789abcdef";

fn with_dotenv(project: &Project, dotenv: &str) {
    project.write(".gitignore", ".env\n.npmrc\n").write(".worktreeinclude", ".env\n.npmrc\n");
    project.commit().write(".env", dotenv);
}

#[test]
fn secrets_are_known_by_name_shape_and_source() {
    let check = r#"echo $REPO_URL $GH_PAT $SSH_PRIVATE_KEY; cat .env .npmrc "$T/token"; false"#;
    let mut project = with_origin(&[check]);
    with_dotenv(&project, "SENTRY=madeup-by-source\n");
    project.write(".npmrc", "//r/:_authToken=madeupnpm\n");
    project.set("GH_PAT", "madeup-by-name");
    project.set("REPO_URL", "https://me:madeup-login@example.invalid/r");
    project
        .set("SSH_PRIVATE_KEY", "-----BEGIN KEY-----\nmadeupline1\nmadeupline2\n-----END KEY-----");
    project.sh(&format!(r#"echo ghp_{KEY}{KEY} > "$T/token""#));
    project.builder(r#"echo "NOTE: use $GH_PAT"; echo "IMPOSSIBLE D1: $GH_PAT""#);
    let finished = project.run(&["--rounds=1", "--push", r#"--notify=cat > "$T/notified""#]);
    finished.exits(3).says("[masked");
    has(&project.prompt("builder", 1), "madeup-by-name");
    let notes = project.read(".git/donewhen/notes.md");
    for text in
        [finished.stdout, finished.stderr, project.noted("notified"), history(&project), notes]
    {
        lacks(&text, "madeup");
    }
}

#[test]
fn ordinary_words_in_a_copied_file_break_neither_a_run_nor_its_resume() {
    let project = Project::new();
    project.sh("git switch -qc development");
    project.brief(&[r#"echo "no post""gres_client on local""host"; test -f done-2"#]);
    let base = project.sh("git rev-parse HEAD");
    let words =
        ["localhost", "development", "simplifier", "gate-checked", "round-limit", "rounds/1"];
    let lines: String = words.iter().map(|word| format!("WORD={word}\n")).collect();
    with_dotenv(&project, &format!("{lines}DB_PASSWORD=postgres\nPARENT={base}\n"));
    project.sh(r#"echo "SHA=$(git rev-parse HEAD)" >> .env"#);
    project.builder("touch done-$LOOP_ROUND").run(&["--rounds=1"]).exits(3);
    lacks(&project.record("rounds/1/check/D1.txt"), "postgres");
    assert_eq!(project.result(&["status"], 0)[0]["outcome"], "round-limit");
    assert_eq!(project.result(&["resume", "--rounds=1"], 0)["start_branch"], "development");
    for round in [1, 2] {
        has(&project.prompt("builder", round), "no postgres_client on localhost");
    }
    project.run(&["verify"]).exits(0);
}

#[test]
fn a_secret_in_the_work_is_a_gap_and_enters_no_commit() {
    let project = with_origin(&["test -f feature", "true"]);
    with_dotenv(&project, &format!("API_TOKEN={KEY}\nHOST=localhost\n"));
    project.builder(&format!(
        r#"touch feature
        case $LOOP_ROUND in
        1) cp .env .env.example; echo "token = 'ghp_{KEY}{KEY}'" > client.py ;;
        2) rm client.py ;;
        3) cp .env.example "$T/seen"; printf 'API_TOKEN=\nHOST=localhost\n' > .env.example ;;
        esac"#
    ));
    project.run(&["--push", "--rounds=2"]).exits(3).says("the builder wrote a secret into");
    assert_eq!(project.landed().len(), 0);
    has(&project.prompt("builder", 2), "A secret was written into .env.example");
    project.run(&["resume", "--rounds=1"]).exits(0);
    has(&project.noted("seen"), "API_TOKEN=[API_TOKEN removed in run");
    assert_eq!(project.read(".env.example"), "API_TOKEN=\nHOST=localhost\n");
    lacks(&history(&project), "madeup");
}

#[test]
fn a_polishers_secret_drops_its_changes_and_one_of_the_starting_tree_may_be_used() {
    let mut project = Project::new();
    let public = "test-key-0123456789abcdef";
    project.set("TEST_KEY", public).set("API_KEY", KEY).write("old", public);
    project.brief(&["test -f new"]).builder("cp old new");
    project.role("simplifier", "echo $API_KEY >> new");
    project.run(&[]).exits(0).says("the simplifier wrote a secret into new");
    assert_eq!(project.read("new"), public);
    lacks(&history(&project), "madeup");
}

#[test]
fn commands_stay_off_the_branch_and_another_machine_uses_its_own() {
    let project = with_origin(&["test -f done"]);
    let command = format!(r#"--agent-command=GATEWAY={KEY}; echo $GATEWAY; . "$T/agent.sh""#);
    let args =
        ["--push", "--rounds=1", &command, "--fallback-args=--auth madeup", "--notify=: madeup"];
    project.run(&args).exits(3);
    lacks(&history(&project), "madeup");
    let other = other_machine(&project, "");
    other.builder("touch done").run(&["resume", &stamp(&project), "--rounds=1"]).exits(0);
}

#[test]
fn a_brief_that_holds_a_secret_is_whole_only_on_this_machine() {
    let mut project = Project::new();
    let check = format!("test -f done && test $API_KEY = {KEY}");
    let brief = format!("# Job\n## Definitions of done\n### D1: Done\n```sh check\n{check}\n```\n");
    project.set("API_KEY", KEY).write("deliverable.md", brief);
    project.run(&["--rounds=1"]).exits(3).says("it may hold a secret: the brief");
    project.sh("rm deliverable.md");
    project.builder("touch done").run(&["resume", "--rounds=1"]).exits(0);
    lacks(&history(&project), "madeup");
}
