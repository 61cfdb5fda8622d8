//! Choosing agents: `doctor`, `ventilate`, prices and the fallback.

use serde_json::{Value, json};

use crate::harness::{Project, has, lacks};

fn without_agent() -> Project {
    let mut project = Project::new();
    project.env.remove("DONEWHEN_AGENT_COMMAND");
    project.brief(&["test -e made"]);
    project
}

fn with_claude(is_logged_in: bool) -> Project {
    let project = without_agent();
    let script = format!("#!/bin/sh\necho '{{\"loggedIn\": {is_logged_in}}}'\n");
    project.write("../scratch/bin/claude", script);
    project
}

/// With single spaces, so that a row reads the same however wide its columns are.
fn squeezed(text: &str) -> String {
    text.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

#[test]
fn with_no_agent_it_says_how_to_get_one() {
    let project = without_agent();
    for (args, code) in [(&[][..], 2), (&["ventilate"], 2), (&["doctor"], 1)] {
        let run = project.run(args);
        run.exits(code).says("no coding agent is ready").says("npm install -g");
        run.says("export ANTHROPIC_API_KEY").says("--agent ollama").says("--agent-command");
        assert!(run.stderr.lines().count() <= 8, "{}", run.stderr);
    }
    assert_eq!(project.run_branch(), "");

    project.run(&["--agent-command", "touch made", "--gate=checks", "--no-polish"]).exits(0);
    for (binary, args) in [
        (env!("CARGO_BIN_EXE_deliverable"), &["--yes", "Greet"][..]),
        (env!("CARGO_BIN_EXE_retro"), &[]),
    ] {
        let run = project.launch(project.command(binary).args(args)).wait();
        run.exits(2).says("no coding agent is ready").says("npm install -g");
    }
}

#[test]
fn doctor_says_where_each_setting_came_from() {
    let mut project = with_claude(true);
    project.write("../home/.config/donewhen/config.toml", "rounds = 3\njobs = 2");
    project.write(".donewhen/config.toml", "rounds = 4\n[judge]\nmodel = 'haiku'");
    project.set("DONEWHEN_TIME", "2h");

    let output = squeezed(&project.run(&["doctor", "--budget", "5"]).exits(0).stdout);

    for line in [
        project.sh("git version").replace("version ", ""),
        format!("project {}, on main", project.root.display()),
        "bin/claude, logged in".into(),
        "· codex not installed".into(),
        format!("jobs 2 {}/.config/donewhen/config.toml", project.home.display()),
        "rounds 4 .donewhen/config.toml".into(),
        "judge-model haiku .donewhen/config.toml".into(),
        "time 2h DONEWHEN_TIME".into(),
        "budget 5 --budget".into(),
        "land best the default".into(),
        "A run would use claude.".into(),
    ] {
        has(&output, &line);
    }
}

#[test]
fn doctor_lists_every_problem_and_needs_no_project() {
    let project = with_claude(false);
    project.sh("git switch -q --detach");
    let found = project.result(&["doctor", "--agent-command", "true", "--gate-agent", "claude"], 1);
    assert_eq!(found["agents"][0]["readiness"], "logged-out");
    has(found["problems"][0].as_str().unwrap(), "HEAD is detached");
    has(found["problems"][1].as_str().unwrap(), "claude auth login");

    project.write("../scratch/bin/opencode", "#!/bin/sh\n");
    project.run(&["doctor"]).says("only a call can tell whether opencode is logged in");

    project.write(".donewhen/config.toml", "round = 4");
    project.run(&["doctor"]).exits(1).says("did you mean `rounds`").says("not logged in");

    project.sh("rm -rf .git");
    project.run(&["doctor", "--agent-command", "true"]).exits(0).says("none here");
    project.sh(r#"rm "$T/bin/git""#);
    project.run(&["doctor", "--agent-command", "true"]).exits(1).says("install git");
}

#[test]
fn doctor_shows_no_secret() {
    let mut project = without_agent();
    project.set("OPENAI_API_KEY", "hidden-one");
    project.set("DONEWHEN_NOTIFY", "tell --key hidden-one http://localhost:1/hook/hidden-too");
    project.set("DONEWHEN_BASE_URL", "http://me:hidden-two@localhost:1/v1?key=hidden-three");
    for args in [&["doctor"][..], &["doctor", "--json"]] {
        let run = project.run(args);
        run.exits(0).says("OPENAI_API_KEY is set").says("http://localhost:1/v1");
        lacks(&run.stdout, "hidden-");
    }
}

#[test]
fn ventilate_prints_the_plan() {
    let project = with_claude(true);
    project.write("../scratch/bin/codex", "#!/bin/sh\n");
    project.write(".donewhen/config.toml", "fallback-agent = 'codex'\n[judge]\nagent = 'codex'");
    let plan =
        |args: &[&str]| squeezed(&project.run(&[&["ventilate"], args].concat()).exits(0).stdout);

    let output = plan(&[]);
    has(&output, "builder claude opus low as reported a first try");
    has(&output, "builder claude opus xhigh as reported after 2 failures");
    has(&output, "judge codex (its own) medium unknown");
    has(&output, "During a usage limit, codex takes over.\n\nNo run has called an agent");

    let output = plan(&["--effort", "max", "--judge-model", "m", "--prices", "m=3,15"]);
    has(&output, "judge codex m max $3 in, $15 out set by `effort`");
    assert_eq!(output.matches("\nbuilder ").count(), 1);
}

#[test]
fn ventilate_adds_up_what_each_model_and_effort_solved_and_cost() {
    let project = Project::new();
    project.brief(&["test -e easy", "test -e hard"]).builder(
        r#"if once outage; then exit 1; fi
        touch easy; echo 'COST 0.25' >&2
        if [ "$LOOP_EFFORT" = high ]; then touch hard; echo 'COST 1' >&2; fi"#,
    );
    for _ in 0..2 {
        project.result(&["--no-polish", "--land", "never"], 0);
    }

    let found = project.result(&["ventilate"], 0);

    let builders = found["past"].as_array().unwrap().iter().filter(|it| it["role"] == "builder");
    let fields = ["effort", "calls", "failed", "tried", "solved", "cost_usd"];
    let builders: Value = builders.map(|it| json!(fields.map(|name| &it[name]))).collect();
    assert_eq!(builders, json!([["low", 3, 1, 4, 2, 0.5], ["high", 2, 0, 2, 2, 2.5]]));
    let output = squeezed(&project.run(&["ventilate"]).exits(0).stdout);
    has(&output, "In 2 runs here:");
    has(&output, "low 3 (1 failed) 2 of 4");
    assert!(output.trim_end().ends_with("unknown"), "the gate reported no cost:\n{output}");
}

#[test]
fn a_budget_with_an_unknown_price_is_refused() {
    let project = with_claude(true);
    project.write("../scratch/bin/codex", "#!/bin/sh\necho called > \"$T/calls\"\n");
    for seat in ["", "judge-", "fallback-"] {
        let (agent, model) = (format!("--{seat}agent=codex"), format!("--{seat}model=new"));
        let run = project.run(&["--budget", "5", &agent, &model]);
        run.exits(2).says("the price of new is unknown").says("--prices new=3,15");
    }
    assert_eq!((project.run_branch(), project.calls()), (String::new(), vec![]));
}

const FALLBACK: &str = "--fallback-agent-command=. \"$T/roles/fallback\"";

#[test]
fn the_fallback_takes_over_for_as_long_as_the_limit_lasts() {
    let project = Project::new();
    project
        .brief(&["test -e made"])
        .role("fallback", "echo $LOOP_ROLE >> \"$T/stood-in\"; touch made");
    project.builder("echo 'usage limit reached, try again in 5h' >&2; exit 1");

    let run = project.run(&[FALLBACK, "--no-polish", "--json"]);

    assert_eq!(run.exits(0).says("the fallback agent takes over").json()["rounds"], 1);
    assert_eq!((project.noted("stood-in").as_str(), project.calls_of("gate")), ("builder\n", 1));
    has(&project.record("log.jsonl"), "a first try; command is at its limit");
}

#[test]
fn the_fallback_is_for_limits_alone() {
    let project = Project::new();
    project.brief(&["test -e made"]).role("fallback", "touch made");
    project.builder("echo 'not logged in' >&2; exit 1");
    assert_eq!(project.result(&[FALLBACK], 1)["outcome"], "paused");
}

#[test]
fn a_fallback_that_is_out_too_does_not_hold_up_the_main_agent() {
    for trouble in ["usage limit reached, try again in 3 days", "not logged in"] {
        let project = Project::new();
        project.brief(&["test -e made"]).role("fallback", &format!("echo {trouble} >&2; exit 1"));
        project.builder(
            "if once limit; then echo 'usage limit, retry in 1s' >&2; exit 1; fi; touch made",
        );
        let run = project.run(&[FALLBACK, "--no-polish"]);
        run.exits(0).says(&format!("the fallback agent failed too: exit 1: {trouble}"));
    }
}
