//! What earlier releases stored must still open. The fixtures are never rewritten.

use std::time::Duration;

use donewhen_shared::brief::{self, Capture, Check, Rule, Standard};
use serde_json::json;

use crate::harness::{Finished, Project, has, lacks, states};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1");

/// A repository with the branches of a stream, and no state but those.
fn imported(stream: &str) -> Project {
    let mut project = Project::empty("");
    project.set("FIXTURES", FIXTURES).env.remove("DONEWHEN_AGENT_COMMAND");
    project.sh(&format!(
        r#"git fast-import --quiet < "$FIXTURES/{stream}.stream"; git reset -q --hard"#
    ));
    project
}

fn retro(project: &Project) -> Finished {
    project.launch(project.command(env!("CARGO_BIN_EXE_retro")).arg("--facts")).wait()
}

#[test]
fn stored_runs_open_in_every_view() {
    let runs = [
        ("finished", "done", "pass pass", "+Goodbye, and thank you."),
        ("interrupted", "interrupted", "pass fail", "+Go away."),
    ];
    for (stream, outcome, definitions, added) in runs {
        let project = imported(stream);
        let status = &project.result(&["status"], 0)[0];
        assert_eq!((&status["outcome"], &*states(status)), (&json!(outcome), definitions));
        retro(&project).exits(0).says("Greet and take leave").says("builder");
        let row = "| D1: The greeting is the agreed one | pass | ✗ | ✓ |";
        project.run(&["report"]).exits(0).says(row).says("Wrote both files.");
        project.run(&["report", "--html", "-"]).exits(0).says("Capture: farewell.txt").says(added);
    }
}

#[test]
fn a_stored_run_that_finished_has_nothing_to_resume() {
    let project = imported("finished");
    let before = project.sh("git for-each-ref");
    let result = project.result(&["resume"], 0);
    assert_eq!(result["commit"], project.sh("git rev-parse main"));
    assert_eq!((&result["rounds"], &result["cost_usd"]), (&json!(2), &json!(2.0)));
    assert_eq!(project.sh("git for-each-ref"), before);
    project.run(&["verify"]).exits(0).says("1 of 1 pass");
}

#[test]
fn a_stored_run_that_was_interrupted_goes_on_to_land() {
    let project = imported("interrupted");
    project.builder("echo 'Thank you.' > farewell.txt");
    project.role("judge", &crate::captures::scores("9"));
    let result = project.result(&["resume", "--agent-command", r#". "$T/agent.sh""#], 0);
    assert_eq!((&result["outcome"], &result["rounds"]), (&json!("done"), &json!(2)));
    assert_eq!(project.landed(), [result["commit"].as_str().unwrap()]);
    assert_eq!(project.sh("cat greeting.txt farewell.txt"), "hello\nThank you.");
    assert_eq!(project.calls()[0], "builder 2 D2");
    has(&project.prompt("builder", 2), "Thank the reader.");
    has(&project.prompt("builder", 2), "The files are plain text.");
}

#[test]
fn a_newer_format_is_refused_and_left_as_it_is() {
    let project = imported("interrupted");
    project.sh(&format!(
        r#"git switch -q {}; log=.implement-loop/log.jsonl
        sed '1s/"format":1/"format":999/' $log > "$T/log"; cp "$T/log" $log
        git commit -qam Newer; git switch -q main"#,
        project.run_branch()
    ));
    let before = project.sh("git for-each-ref");
    let commands = ["resume", "land", "push", "status", "verify", "report", "report --html -"];
    let run = |command: &str| project.run(&command.split(' ').collect::<Vec<_>>());
    for refusal in commands.map(run).into_iter().chain([retro(&project)]) {
        refusal.exits(2).says("is in format 999").says("upgrade donewhen");
        lacks(&refusal.stderr, "damaged");
    }
    assert_eq!(project.sh("git for-each-ref"), before);
}

#[test]
fn a_stored_brief_means_what_it_meant() {
    let parsed = brief::parse(&std::fs::read(format!("{FIXTURES}/deliverable.md")).unwrap());
    assert_eq!(brief::render_problems("brief", &parsed.problems), "");
    let brief = parsed.brief;
    assert_eq!(brief.title, "Every kind of check");
    assert_eq!(
        [brief.folder, brief.setup, brief.teardown, brief.serve].map(Option::unwrap),
        ["site", "./install", r#"./drop "$LOOP_SLOT""#, r#"./serve "$PORT""#]
    );
    assert_eq!(brief.protected, ["tests/**"]);
    has(&brief.context, "The page is static.");

    let (shoot, page) = (|| "./shoot".to_owned(), || "deliverable.assets/page.png".to_owned());
    let judged = |standard| Check::Judged { capture: Capture::Script(shoot()), standard };
    let rules = vec![
        Rule::Section("## Risks".into()),
        Rule::Contains("budget".into()),
        Rule::Any(vec!["cat".into(), "dog".into()]),
        Rule::Never("TODO".into()),
        Rule::DatesFrom("notes.txt".into()),
    ];
    let steps = Capture::Steps("Open the page.".into());
    let checks = [
        Check::Shell { script: "./test".into() },
        Check::Document { path: "plan.md".into(), rules },
        Check::Pixels { script: shoot(), target: page(), tolerance: 0.02 },
        judged(Standard::Statement),
        judged(Standard::Target(page())),
        judged(Standard::Reference("deliverable.assets/old.png".into())),
        Check::Judged { capture: steps, standard: Standard::Statement },
    ];
    assert_eq!(brief.definitions.iter().map(|it| it.check.clone()).collect::<Vec<_>>(), checks);
    let options = |index: usize| {
        let it = &brief.definitions[index];
        (it.timeout, it.patience, it.hidden, it.tooling, it.bar, it.rubric.as_deref())
    };
    let usual = Duration::from_secs(1800);
    assert_eq!(options(0), (Duration::from_secs(90), 5, true, true, 8.0, None));
    assert_eq!(options(3), (usual, 3, false, false, 7.5, Some("Calm colours")));
}

#[test]
fn stored_settings_mean_what_they_meant() {
    let mut project = imported("finished");
    project.env.remove("DONEWHEN_RETRY_DELAY");
    project.sh(r#"mkdir -p ~/.config/donewhen; cp "$FIXTURES/config.toml" ~/.config/donewhen"#);
    let doctor = project.run(&["doctor", "--json"]).json();
    let settings = doctor["settings"].as_array().unwrap().iter();
    let read: Vec<_> = (settings.filter(|it| it["from"] != "the default"))
        .map(|it| format!("{}={}", it["name"].as_str().unwrap(), it["value"].as_str().unwrap()))
        .collect();
    let wanted = "agent=openai agent-args=--flag 'two words' base-url=http://localhost:8080/v1 \
        budget=25.5 call-timeout=1h capturer-agent-command=./capture context=32000 effort=high \
        fallback-agent=codex gate=checks idle-timeout=15m jobs=2 judge-agent=claude \
        judge-args=--flag judge-effort=low judge-model=small keep-brief=true land=done \
        message=Add the page model=large notify=./notify polish=false pr=true prices=large=3,15 \
        protocol=files push=true remote=fork retry-delay=5s rounds=12 sandbox=false \
        setup-timeout=10m sign-timeout=2m time=4h writable='~/cache'";
    assert_eq!(read.join(" "), wanted, "{}", doctor["problems"]);
}

/// Three rounds. The user switches to the run's branch in the first, so it moves under them.
fn watched_from_its_branch(in_round_three: &str) -> Project {
    let project = Project::new();
    project.brief(&["ls; test -f round-3"]).builder(&format!(
        r#"touch round-$LOOP_ROUND; cd "$T/../my project"
        [ $LOOP_ROUND != 1 ] || git switch -q "$(git branch --list 'implement-loop/*' | tr -d ' ')"
        [ $LOOP_ROUND != 3 ] || {{ {in_round_three}; }}"#
    ));
    project
}

/// The run's own commit may hold the ref for a moment.
const COMMIT: &str = r#"echo mine > mine; git add mine; until git commit -qm Mine; do :; done
    git rev-parse HEAD > "$T/theirs""#;

#[track_caller]
fn assert_whole_beside_their_commit(project: &Project) {
    let (theirs, branch) = (project.noted("theirs"), project.run_branch());
    project.sh(&format!("git merge-base --is-ancestor {} {branch}", theirs.trim()));
    project.run(&["status"]).says("after 3 rounds").says(&format!("branch ({theirs:.7}) is not"));
    assert_eq!(project.calls_of("builder"), 3);
    has(&project.record("rounds/2/check/D1.txt"), "round-2");
    assert_eq!(project.sh("git ls-tree --name-only main"), "README.md\nround-1\nround-2\nround-3");
}

#[test]
fn a_run_steps_over_a_commit_of_the_users_on_its_branch() {
    let project = watched_from_its_branch(COMMIT);
    project.run(&[]).exits(0);
    assert_whole_beside_their_commit(&project);
}

#[test]
fn a_commit_from_a_stale_checkout_does_not_rewind_the_record() {
    let project = watched_from_its_branch("true");
    project.run(&["--rounds", "2"]).exits(3);
    project.sh(COMMIT);
    project.sh("git switch -q main");
    assert_eq!(project.result(&["status"], 0)[0]["rounds"], 2);
    project.run(&["resume", "--rounds", "1"]).exits(0);
    assert_whole_beside_their_commit(&project);
}

#[test]
fn a_step_with_many_files_leaves_no_pack_to_hold_open() {
    let project = Project::new();
    let checks: Vec<_> = (1..=120).map(|number| format!("echo check {number}")).collect();
    project.brief(&checks.iter().map(String::as_str).collect::<Vec<_>>());
    project.run(&[]).exits(0);
    assert_eq!(project.record("rounds/0/check/D120.txt"), "check 120");
    assert_eq!(project.sh("ls .git/objects/pack"), "");
}

#[test]
fn a_commit_on_a_stopped_runs_branch_changes_neither_its_checks_nor_its_record() {
    let project = Project::new();
    project.write("count", "0").brief(&["cat count; test $(cat count) = 3"]);
    project.builder("echo $LOOP_ROUND > count").run(&["--rounds", "1"]).exits(3);
    let commit = |change: &str| {
        let branch = project.run_branch();
        project.sh(&format!(
            "git switch -q {branch}; {change}; git commit -qam Mine; git switch -q main"
        ));
    };
    commit("sed 's/= 3/= 2/' deliverable.md > new; mv new deliverable.md");
    commit("git rm -qr .implement-loop/rounds");
    project.run(&["resume", "--rounds", "1"]).exits(3);
    assert_eq!(project.record("rounds/1/check/D1.txt").lines().next(), Some("1"));

    project.run(&["resume", "--rounds", "1", "--land", "never"]).exits(0);
    commit("echo 4 > count");
    let theirs = project.sh(&format!("git log -1 --format=%h {}", project.run_branch()));
    project.run(&["land"]).exits(0).says(&theirs);
    assert_eq!(project.sh("cat count"), "3");
}

#[test]
fn a_long_log_leaves_its_texts_in_files_and_reads_whole() {
    let mut project = Project::new();
    // Each round has 100 KB of gaps.
    let check = r#"seq 2000; echo "$(cat count) so far, with $A_TOKEN"; test $(cat count) = 4"#;
    project.set("A_TOKEN", "hush-hush-hush").write("count", "0").brief(&[check; 25]);
    project.builder("echo $LOOP_ROUND > count").run(&["--rounds", "3"]).exits(3);
    let log = project.record("log.jsonl");
    assert!(log.len() < 300_000, "the log has {} bytes", log.len());
    assert_eq!(log.matches(r#""event":"checked""#).count(), 4);
    lacks(&log, "3 so far");
    let stored =
        project.sh(&format!("git grep -h . {} -- .implement-loop/events", project.run_branch()));
    has(&stored, "3 so far, with");
    lacks(&stored, "hush-hush");
    has(project.result(&["status"], 0)[0]["definitions"][24]["gap"].as_str().unwrap(), "3 so far");
    retro(&project).exits(0);
    project.run(&["resume", "--rounds", "1"]).exits(0);
    has(&project.prompt("builder", 4), "3 so far");
}
