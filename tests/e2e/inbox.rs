//! What `status` and `history` tell in the morning, and how a builder's question gets there.

use crate::harness::{Project, has, lacks};
use crate::helpers::remote::stamp;

#[test]
fn status_lists_each_older_run_that_waits_with_its_command() {
    let (project, mut commands) = (Project::new(), Vec::new());
    let mut run = |name: &str, builder: &str, flags: &[&str], code, command: &str| {
        project
            .brief(&[&format!("test -f {name}")])
            .builder(builder)
            .run(&[flags, &["--no-polish"]].concat())
            .exits(code);
        commands.push(format!("implement-loop {}\n", command.replace("STAMP", &stamp(&project))));
    };
    let conflict = "echo 'echo theirs > README.md; git commit -qam Theirs' | as-user; echo ours > README.md; touch a";
    run("a", conflict, &[], 4, "resume STAMP --merge");
    run("b", "touch b", &["--land", "never"], 0, "land STAMP");
    run("c", "echo 'Invalid API key' >&2; exit 1", &[], 1, "resume STAMP");
    run("d", "true", &["--rounds", "1"], 3, "status STAMP");
    run("e", "touch e; echo 'QUESTION D1: UTC or local time?'", &[], 0, "report STAMP");
    run("f", "touch f", &[], 0, "none");

    let inbox = || {
        project
            .run(&["status"])
            .exits(0)
            .stdout
            .split("Waiting for you:")
            .nth(1)
            .unwrap()
            .to_owned()
    };
    commands[..5].iter().for_each(|command| has(&inbox(), command));
    assert_eq!(inbox().matches("implement-loop").count(), 5);
    project.run(&["clean"]).exits(0);
    commands[..3].iter().for_each(|command| has(&inbox(), command));
    assert_eq!(inbox().matches("implement-loop").count(), 3);
}

#[test]
fn a_question_reaches_notify_and_is_a_concern_until_a_steer_follows() {
    let project = Project::new();
    project
        .brief(&["test -f one", "test -f two"])
        .builder("touch one; echo '**QUESTION D2:** UTC? I took UTC.'");
    let notify = r#"echo "$LOOP_OUTCOME $LOOP_MESSAGE" >> "$T/told""#;
    let result = project.result(&["--rounds", "2", "--notify", notify], 3);
    assert_eq!(
        result["concerns"],
        serde_json::json!([{"definition": "D2", "kind": "question", "text": "UTC? I took UTC."}])
    );
    assert_eq!(project.noted("told").matches("question question in D2: UTC?").count(), 1);
    project.run(&["status"]).says(r#"implement-loop steer "ANSWER""#);

    project.run(&["steer", "Local time"]).exits(0).says("once the run is resumed");
    assert_eq!(
        project.builder("touch two").result(&["resume"], 0)["concerns"],
        serde_json::json!([])
    );
    lacks(&project.run(&["status"]).stdout, "Waiting for you");
}

#[test]
fn history_tells_what_landed_and_that_a_total_has_unknown_parts() {
    let project = Project::new();
    project.brief(&["test -f one"]).builder("echo COST 0.5 >&2; touch one");
    project.run(&["--land", "never", "--gate", "checks", "--no-polish"]).exits(0);
    project.run(&["history"]).says("not landed").says("0 of 1 run landed. The cost is $0.50.");
    project.run(&[]).exits(0).says("at least $0.50");
    project.run(&["history"]).says("1 of 2 runs landed. The cost is at least $1.00.");
}

#[test]
fn only_a_run_that_is_done_closes_an_issue_and_only_the_one_that_its_brief_names() {
    let project = Project::new();
    project.brief_with("- Closes: #42", &["test -f 1", "test -f 2"]);
    project.builder("touch $LOOP_ROUND; echo 'QUESTION: this fixes #7 too?'");
    project.run(&["--rounds", "1"]).exits(3);
    lacks(&project.sh("git log -1"), "#42");
    project.run(&["resume", "--rounds", "1"]).exits(0);
    assert_eq!(project.sh("git log -1 --format='%(trailers:key=Closes,valueonly)'"), "#42");
    lacks(&project.sh("git log"), "fixes #7");
}
