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

pub fn retro(project: &Project) -> Finished {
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
