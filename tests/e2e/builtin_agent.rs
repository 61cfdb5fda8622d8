//! Whole runs of the built-in agent, in both dialects, against a scripted server on loopback.

use serde_json::json;

use crate::harness::{Project, lacks};
use crate::server::{Server, Step, say, tool};

const AGENTS: [&str; 2] = ["anthropic", "openai"];
const KEY: &str = "made-up-key";

/// A project whose only agent is a key.
fn project_with(agent: &str, server: &Server) -> Project {
    let (mut project, prefix) = (Project::new(), agent.to_uppercase());
    project.env.remove("DONEWHEN_AGENT_COMMAND");
    project.set(&format!("{prefix}_API_KEY"), KEY).set(&format!("{prefix}_BASE_URL"), &server.url);
    project.set("DONEWHEN_MODEL", "m").set("DONEWHEN_POLISH", "false").brief(&["test -e made"]);
    project
}

fn error(status: u16, headers: &'static str, message: &str) -> Step {
    Step::Http(status, headers, json!({"error": {"message": message}}))
}

fn bash(command: &str) -> Step {
    tool("bash", json!({"command": command}))
}

fn pass() -> Step {
    say(r#"{"definitions":[{"id":"D1","evidence":"Seen.","verdict":"pass","gap":""}]}"#)
}

#[test]
fn a_run_survives_every_transient_failure_in_one_round() {
    for agent in AGENTS {
        let server = Server::playing(vec![
            error(429, "retry-after: 1", "Slow down"),
            say(""),
            Step::Use("bash", r#"{"command": "tou"#.into()),
            bash("echo begun > begun"),
            error(529, "", "Overloaded"),
            Step::Cut,
            error(400, "", "prompt is too long: 9 tokens > 8 maximum"),
            bash("mv begun made"),
            say("Done."),
            // The gate's turn.
            Step::Stall,
            Step::Cut,
            error(529, "", "Overloaded"),
            pass(),
        ]);
        let project = project_with(agent, &server);

        let run = project.run(&["--idle-timeout=3s", "--prices=m=3,15", "--budget=1", "--json"]);

        let result = run.exits(0).says("Slow down").says("was silent for 3s").json();
        assert_eq!((&result["rounds"], &result["gate"]), (&json!(1), &json!("agent")));
        assert_eq!((project.read("made").as_str(), server.requests().len()), ("begun\n", 13));
        assert!(result["cost_usd"].as_f64().unwrap() > 0.0);
    }
}

#[test]
fn a_bad_key_pauses_the_run_until_it_is_fixed() {
    for agent in AGENTS {
        let refusal = error(401, "", &format!("Incorrect API key: {KEY}"));
        let server = Server::playing(vec![refusal, bash("touch made"), say("Done."), pass()]);
        let mut project = project_with(agent, &server);
        let variable = format!("{}_API_KEY", agent.to_uppercase());

        let run = project.run(&[]);
        run.exits(1).says(&format!("export a valid {variable}"));
        lacks(&format!("{run:?}{}", project.record("log.jsonl")), KEY);

        let result = project.set(&variable, "another-key").result(&["resume"], 0);
        assert_eq!((&result["rounds"], &result["cost_usd"]), (&json!(1), &json!(null)));
        assert!(server.requests()[1].head.contains("another-key"));
    }
}

#[test]
fn the_key_of_an_agent_that_takes_over_is_not_sent_to_the_first_ones_server() {
    let first = Server::playing(vec![error(402, "", "No credit"), error(402, "", "No credit")]);
    let second = Server::playing(vec![bash("touch made"), say("Done."), pass()]);
    let project = project_with("anthropic", &second);
    project.run(&["--base-url", &first.url]).exits(1);
    project.run(&["resume", "--agent=anthropic", "--model=m"]).exits(0);
    assert_eq!(first.requests().len(), 1);
    lacks(&first.requests()[0].head, KEY);
}

#[test]
fn the_user_is_told_that_there_is_no_sandbox() {
    let server = Server::start(|_, turn| if turn == 0 { bash("touch made") } else { say("Done.") });
    let mut project = project_with("openai", &server);
    project.set("LOOP_CONFINEMENT", "saved-copy").run(&["--gate=checks"]).exits(0).says("sandbox");
}

#[test]
fn the_record_keeps_tool_calls_and_retro_counts_them_across_runs() {
    let run = || [bash("cat missing"), bash("cat missing"), bash("touch made"), say("Done.")];
    let server = Server::playing(run().into_iter().chain(run()).collect());
    let project = project_with("openai", &server);
    let retro = |args: &[&str]| {
        project.launch(project.command(env!("CARGO_BIN_EXE_retro")).args(args)).wait()
    };
    for _ in 0..2 {
        project.run(&["--gate", "checks", "--land", "never"]).exits(0);
    }
    let facts = retro(&["--facts"]);
    lacks(&facts.says("cat missing: 2 times in 1 call, 2 failed").stdout, "touch made");
    retro(&["--all"])
        .says("cat missing: 4 times in 2 runs, 4 failed")
        .says("touch made: 2 times in 2 runs");
}
