//! What earlier releases stored must still open. The fixtures are never rewritten.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::harness::{Finished, Project, has, lacks, states};
use crate::helpers::briefs::{page, scores};
use crate::snapshots::assert_snapshot;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1");
/// The streams that `record.sh` made.
const SCRIPTED: [&str; 6] = ["auto", "long-log", "paused", "proposed", "refused", "stopped"];
const EVENT_KINDS: &str = "built called checked concluded conflicted gate-checked gate-ruled \
    halted interrupted judged landed not-landed noticed paused planned polished proposed resumed \
    started steered waited";

/// A repository that has the branches of a stream and no other state.
fn imported(stream: &str) -> Project {
    let mut project = Project::empty("");
    project.set("FIXTURES", FIXTURES).env.remove("DONEWHEN_AGENT_COMMAND");
    project.sh(&format!(
        r#"git fast-import --quiet < "$FIXTURES/{stream}.stream"; git reset -q --hard"#
    ));
    project
}

/// Like [`imported`], once the user has approved the agent's command that the branch holds.
fn imported_and_trusted(stream: &str) -> Project {
    let project = imported(stream);
    project.run(&["trust", &project.run_branch()]).exits(0).says("agent-command");
    project
}

pub fn retro(project: &Project) -> Finished {
    project.launch(project.command(env!("CARGO_BIN_EXE_retro")).arg("--facts")).wait()
}

/// The events in each log of a stream. A stream holds the logs' lines as they are.
fn events(stream: &Path) -> Vec<Value> {
    let text = String::from_utf8_lossy(&fs::read(stream).unwrap()).into_owned();
    let lines = text.lines().filter(|line| line.starts_with(r#"{"at":"#));
    lines.filter_map(|line| serde_json::from_str(line).ok()).collect()
}

/// Each field of a stream's events, as `built.work.tree`.
fn fields(stream: &Path) -> BTreeSet<String> {
    fn collect(path: String, value: &Value, fields: &mut BTreeSet<String>) {
        for item in value.as_array().into_iter().flatten() {
            collect(path.clone(), item, fields);
        }
        for (name, field) in value.as_object().into_iter().flatten() {
            collect(format!("{path}.{name}"), field, fields);
        }
        fields.insert(path);
    }
    let mut fields = BTreeSet::new();
    for event in events(stream) {
        collect(event["event"].as_str().unwrap().into(), &event, &mut fields);
    }
    fields
}

#[test]
fn the_stored_runs_hold_every_kind_of_event() {
    let files = fs::read_dir(FIXTURES).unwrap().map(|entry| entry.unwrap().path());
    let streams = files.filter(|path| path.extension().is_some_and(|name| name == "stream"));
    let kinds: BTreeSet<_> = (streams.flat_map(|stream| events(&stream)))
        .map(|event| event["event"].as_str().unwrap().to_owned())
        .collect();
    assert_eq!(Vec::from_iter(kinds), Vec::from_iter(EVENT_KINDS.split(' ')));
}

/// A reader gives defaults to fields that it misses, so reading alone would not show a rename.
#[test]
fn the_same_runs_today_write_every_stored_field_and_no_kind_that_the_fixtures_lack() {
    let mut project = Project::empty("");
    let program = project.scratch.join("bin/implement-loop");
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_implement-loop"), program).unwrap();
    // Its builders steer and stop their own runs, which writes to the user's `.git`.
    project.set("DONEWHEN_SANDBOX", "false");
    project.set("FIXTURES", FIXTURES).needs("mktemp").sh(r#"bash "$FIXTURES/record.sh""#);

    for name in SCRIPTED {
        let [stored, written] = [Path::new(FIXTURES), &project.root]
            .map(|folder| fields(&folder.join(format!("{name}.stream"))));
        // Commands are no longer stored on the branch.
        let lost = stored.difference(&written).filter(|field| !field.ends_with(".agent-command"));
        assert_eq!(Vec::from_iter(lost), [""; 0], "{name}");
        for kind in written.iter().filter(|field| !field.contains('.')) {
            assert!(EVENT_KINDS.split(' ').any(|known| known == kind), "no fixture has {kind}");
        }
    }
}

/// Nothing needs scrubbing here, since the times and hashes are stored too.
#[test]
fn stored_runs_read_as_they_did() {
    let names = ["finished", "interrupted"].into_iter().chain(SCRIPTED);
    for name in names.filter(|name| *name != "long-log") {
        let project = imported(name);
        let views = [
            ("implement-loop status", project.run(&["status"]).exits(0).stdout.clone()),
            ("implement-loop status --json", format!("{:#}\n", project.result(&["status"], 0))),
            ("implement-loop report", project.run(&["report"]).exits(0).stdout.clone()),
            ("retro --facts", retro(&project).exits(0).stdout.clone()),
        ];
        let text = views.map(|(command, output)| format!("$ {command}\n{output}")).join("\n");
        assert_snapshot(&format!("stored-{name}"), &text);
        project.run(&["report", "--html", "-"]).exits(0).says("</html>");
    }
}

#[test]
fn a_stored_run_that_paused_goes_on_with_its_steer_notes_and_merged_conflict() {
    let project = imported_and_trusted("paused");

    let result = project.builder("touch three").result(&["resume"], 0);

    assert_eq!((&result["outcome"], &result["rounds"]), (&json!("done"), &json!(2)));
    assert_eq!(project.calls(), ["builder 2 D3", "gate 2 D1 D2 D3"]);
    for stored in ["Call the file three.", "The list has one name a line.", "wanted three"] {
        has(&project.prompt("builder", 2), stored);
    }
    assert_eq!(project.landed(), [result["commit"].as_str().unwrap()]);
    assert_eq!(project.sh("sort list; cat api"), "D1\nD2\nstart\nfrozen");
}

#[test]
fn a_stored_run_that_was_stopped_is_extended_by_a_second_commit() {
    let project = imported_and_trusted("stopped");
    assert_eq!(project.result(&["resume"], 3)["outcome"], "stopped");

    let result = project.builder("touch two").result(&["resume", "--rounds", "1"], 0);

    assert_eq!((&result["outcome"], &result["rounds"]), (&json!("done"), &json!(2)));
    assert_eq!(project.sh("git log -2 --format=%s"), "The job\nThe job (1/2)");
    assert_eq!(project.sh("git ls-files"), "README.md\none\ntwo");
}

#[test]
fn stored_runs_that_did_not_land_are_landed_with_no_agent() {
    let runs = [("refused", "README.md\none\ntests/new_test.sh"), ("auto", "README.md\none")];
    for (name, files) in runs {
        let project = imported(name);

        let result = project.result(&["land"], 0);

        assert_eq!(project.landed(), [result["commit"].as_str().unwrap()], "{name}");
        assert_eq!((project.sh("git ls-files").as_str(), project.calls().len()), (files, 0));
        project.run(&["verify"]).exits(0).says("1 of 1 pass");
    }
}

#[test]
fn a_stored_pull_request_is_updated_when_its_run_is_extended() {
    let project = imported_and_trusted("proposed");
    crate::helpers::remote::install_fake_gh(&project);
    project
        .sh(r#"git init -q --bare -b main "$T/origin.git"; git remote add origin "$T/origin.git"
        git push -q origin 'refs/remotes/origin/*:refs/heads/*'; touch "$T/gh-create""#);

    let result = project.builder("touch two").result(&["resume", "--push", "--rounds", "1"], 0);

    let branch = format!("donewhen/{}", result["stamp"].as_str().unwrap());
    let subjects = project.sh(&format!(r#"git -C "$T/origin.git" log --format=%s main..{branch}"#));
    assert_eq!(subjects, "The job\nThe job (1/2)");
    assert_eq!(result["pull_request"], "https://example.com/pull/1");
    has(&project.noted("gh"), &format!("ready\n{branch}\n"));
}

#[test]
fn a_stored_event_that_was_too_long_for_the_log_is_read_from_its_file() {
    let project = imported_and_trusted("long-log");
    let gap = "line 400 of a long failure";
    lacks(&project.record("log.jsonl"), gap);
    project.run(&["report"]).exits(0).says(gap);
    retro(&project).exits(0).says("0 of 70 definitions");

    let result = project.builder("touch one").result(&["resume"], 0);

    has(&project.prompt("builder", 1), gap);
    assert_eq!(project.landed(), [result["commit"].as_str().unwrap()]);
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
    project.role("judge", &scores("9"));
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
    let project = Project::new();
    for script in ["install", "serve", "drop", "shoot", "test"] {
        let notes_its_call = format!("#!/bin/sh\necho {script} $# >> \"$T/ran\"\n");
        project.write(&format!("site/{script}"), notes_its_call);
    }
    project.write("tests/kept", "").write("notes.txt", "");
    project.write("deliverable.assets/page.png", page(10));
    project.write("deliverable.assets/old.png", page(12));
    project.write("deliverable.md", fs::read(format!("{FIXTURES}/deliverable.md")).unwrap());

    project.commit().run(&["--rounds=1"]).exits(3);

    assert_eq!(project.sh(r#"sort -u "$T/ran""#), "drop 1\ninstall 0\nserve 1\nshoot 0\ntest 0");
    let log = project.record("log.jsonl");
    let started: Value = serde_json::from_str(log.lines().next().unwrap()).unwrap();
    assert_snapshot("stored-brief-definitions", &format!("{:#}", started["definitions"]));
    assert_snapshot("stored-brief-prompt", &project.prompt("builder", 1));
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
