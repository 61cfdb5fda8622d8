//! What the adapters do about a program that misbehaves, and what they hand it.

use std::cell::RefCell;

use serde_json::{Value, json};

use super::*;

const CLAUDE: &[(&str, &str)] = &[("agent", "claude")];
const KEEP_SETTINGS: &str =
    r#"for arg; do case $arg in --settings=*) cat "${arg#*=}" > got;; esac; done"#;
const RESULT: &str = r#"echo '{"type":"result","result":"Done."}'"#;

#[test]
fn exit_0_without_a_final_event_is_a_failure() {
    for agent in ["claude", "codex", "opencode", "gemini"] {
        let bench =
            Bench::new().with_program(agent, r#"echo 'Done.'; echo 7; printf '{"type":"res'"#);
        let answer = bench.ask(&[("agent", agent)], bench.call(Role::Builder));
        assert_eq!(cause(&answer), Some(FailureKind::Transient), "{agent}");
    }
}

#[test]
fn unknown_events_and_fields_of_another_type_do_not_hide_the_result() {
    for (agent, events) in [
        ("claude", r#"{"type":"result","result":"Done.","errors":null,"modelUsage":7,"new":1}"#),
        (
            "codex",
            r#"{"type":"item.completed","item":{"type":"agent_message","text":"Done.","new":1}}
            {"type":"item.completed","item":{"type":"new"}}
            {"type":"turn.completed","usage":{"input_tokens":-1,"output_tokens":null}}"#,
        ),
        (
            "opencode",
            r#"{"type":"text","part":{"text":"Done.","new":1}}
            {"type":"step_finish","part":{"reason":"stop","cost":"free","tokens":null}}"#,
        ),
        (
            "gemini",
            r#"{"type":"message","role":"assistant","content":"Done.","new":1}
            {"type":"result","status":"success","error":null,"stats":{"models":"none"}}"#,
        ),
    ] {
        let script = format!(r#"echo '{{"type":"new"}}'; echo '{events}'; echo '{{"type":7}}'"#);
        let bench = Bench::new().with_program(agent, &script);
        let answer = bench.ask(&[("agent", agent)], bench.call(Role::Builder));
        assert_eq!((answer.reply.as_str(), answer.failure), ("Done.", None), "{agent}");
    }
}

#[test]
fn a_program_that_outstays_its_result_is_ended() {
    let bench = Bench::new().with_program("claude", &format!("{RESULT}; sleep 600"));
    let long = Duration::from_secs(600);
    let call = Call { timeout: long, idle_timeout: long, ..bench.call(Role::Builder) };
    assert_eq!(bench.ask(CLAUDE, call), Answer { reply: "Done.".into(), ..Answer::default() });
}

#[test]
fn a_polisher_falls_back_to_the_prompt_when_its_command_is_unknown() {
    let init = r#"echo '{"type":"system","subtype":"init","slash_commands":["simplify"]}'"#;
    for (role, first, calls) in [
        (Role::Simplifier, "/simplify main~1..HEAD", 1),
        (Role::CodeReviewer, "/code-review high --fix main~1..HEAD", 2),
    ] {
        let bench = Bench::new().with_program("claude", &format!("cat >> in; {init}; {RESULT}"));
        assert_eq!(bench.ask(CLAUDE, bench.call(role)).reply, "Done.");
        let input = bench.read("in");
        let lines: Vec<_> = input.lines().collect();
        assert!(lines.len() == calls && lines[0].contains(first), "{input}");
        assert!(lines[1..].iter().all(|it| it.contains("Do the task.") && !it.contains(first)));
    }
}

#[test]
fn a_review_falls_back_to_the_prompt_in_an_older_claude_code() {
    let refuse = "echo \"error: unknown option\" >&2; exit 1";
    let script = format!("case \"$*\" in *subagent*) {refuse};; esac; {RESULT}");
    let bench = Bench::new().with_program("claude", &script);
    assert_eq!(bench.ask(CLAUDE, bench.call(Role::CodeReviewer)).reply, "Done.");
}

#[test]
fn a_reading_role_keeps_the_users_login_settings_but_not_their_hooks() {
    let bench = Bench::new().with_program("claude", KEEP_SETTINGS);
    let kept = |effort| {
        let env = json!({"ANTHROPIC_BASE_URL": "gateway", "CLAUDE_CODE_EFFORT_LEVEL": effort});
        json!({"apiKeyHelper": "vault", "gcpAuthRefresh": "renew", "env": env})
    };
    let mut users = kept("max");
    users["hooks"] = json!({});
    bench.write("../.claude/settings.json", users.to_string());
    bench.ask(CLAUDE, bench.call(Role::Gate));
    assert_eq!(bench.read("got").parse::<Value>().unwrap(), kept("low"));
}

#[test]
fn a_builder_gets_its_effort_the_web_and_the_projects_servers_but_no_worktree() {
    let bench = (Bench::new()
        .with_program("claude", r#"echo $CLAUDE_CODE_EFFORT_LEVEL "$@" > args"#))
    .with("CLAUDE_CODE_EFFORT_LEVEL", "max");
    bench.write(".mcp.json", r#"{"mcpServers": {"my.db,Read": {}}}"#);
    bench.ask(CLAUDE, bench.call(Role::Builder));
    let args = bench.read("args");
    let tools = "WebFetch,WebSearch,mcp__my_db_Read --disallowedTools=EnterWorktree";
    assert!(args.starts_with("low ") && args.contains(tools), "{args}");
}

#[test]
fn claude_codes_hook_grants_edits_only_in_the_checkout() {
    let bench = Bench::new().with_program("claude", KEEP_SETTINGS);
    bench.ask(CLAUDE, bench.call(Role::Builder));
    let settings: Value = bench.read("got").parse().unwrap();
    let hook = settings["hooks"]["PermissionRequest"][0]["hooks"][0]["command"].as_str().unwrap();
    for path in
        ["/p/.npmrc", "/p2/.npmrc", "a", "/p/../a", "/p/.git/config", "/p/.claude/settings.json"]
    {
        let input = json!({"content": r#""file_path":"/p/a""#, "file_path": path});
        bench.write("request", json!({"tool_input": input}).to_string());
        let mut sh = std::process::Command::new("/bin/sh");
        sh.args(["-c", hook]).env_clear().env("CLAUDE_PROJECT_DIR", "/p");
        let output = sh.stdin(std::fs::File::open(bench.folder.join("request")).unwrap()).output();
        assert_eq!(output.unwrap().stdout.is_empty(), path != "/p/.npmrc", "{path}");
    }
}

#[test]
fn a_silent_review_is_not_ended() {
    let bench = Bench::new().with_program("claude", &format!("sleep 1; {RESULT}"));
    let call = Call { idle_timeout: Duration::from_millis(100), ..bench.call(Role::CodeReviewer) };
    assert_eq!(bench.ask(CLAUDE, call).failure, None);
}

#[test]
fn a_call_with_no_result_costs_what_its_messages_did() {
    let usage = json!({"input_tokens": 100, "output_tokens": 1});
    let message = json!({"id": "1", "model": "m", "usage": usage});
    let events = [
        json!({"type": "stream_event", "event": {"message": message}}),
        json!({"type": "assistant", "message": message}),
        json!({"type": "stream_event", "event": {"usage": {"output_tokens": 20}}}),
    ];
    let bench =
        Bench::new().with_program("claude", &events.map(|it| format!("echo '{it}'")).join(";"));
    let answer = bench.ask(&[CLAUDE[0], ("prices", "m=10,100")], bench.call(Role::Builder));
    assert_eq!((answer.usage.output_tokens, answer.usage.cost_usd), (Some(20), Some(0.003)));
}

#[test]
fn what_no_wait_can_fix_is_not_taken_for_an_outage() {
    use FailureKind::*;
    let command = json!({
        "type": "command_execution", "exit_code": 1,
        "aggregated_output": "bwrap: setting up uid map: Permission denied",
    });
    let gemini =
        |message| json!({"type": "result", "status": "error", "error": {"message": message}});
    for (agent, event, exit, wanted, hint) in [
        (
            "claude",
            json!({"type": "result", "is_error": true, "api_error_status": 403}),
            1,
            Login,
            "login",
        ),
        (
            "claude",
            json!({"type": "result", "is_error": true, "api_error_status": 400}),
            1,
            Rejected,
            "--allow-scripts",
        ),
        ("codex", json!({"type": "item.completed", "item": command}), 0, Rejected, "namespaces"),
        ("gemini", gemini("Quota exceeded for metric: m, limit: 0"), 173, Credit, "--model"),
        ("gemini", gemini("IneligibleTierError"), 1, Login, "GEMINI_API_KEY"),
    ] {
        let bench = Bench::new().with_program(agent, &format!("echo '{event}'; exit {exit}"));
        let failure = bench.ask(&[("agent", agent)], bench.call(Role::Builder)).failure.unwrap();
        assert!(failure.cause == wanted && failure.hint.unwrap().contains(hint), "{event}");
    }
}

#[test]
fn claude_code_gets_what_is_left_of_the_budget() {
    let bench = Bench::new().with_program("claude", r#"echo "$@" > args"#);
    bench.ask(CLAUDE, Call { dollars_left: Some(1.25), ..bench.call(Role::Builder) });
    assert!(bench.read("args").contains("--max-budget-usd=1.25"));
}

#[test]
fn opencodes_own_edit_of_its_configuration_is_undone() {
    let edit = r#"echo '{ "$schema": "https://opencode.ai/config.json", "a": 1}' > opencode.json"#;
    let bench = Bench::new().with_program("opencode", edit);
    for (before, undone) in [(r#"{"a": 1}"#, true), (r#"{"a": 2}"#, false)] {
        bench.write("opencode.json", before);
        bench.ask(&[("agent", "opencode")], bench.call(Role::Builder));
        assert_eq!(bench.read("opencode.json") == before, undone);
    }
}

#[test]
fn the_running_command_is_shown() {
    for agent in ["claude", "codex", "opencode", "gemini"] {
        let bench = (Bench::new().with_program(agent, r#"cat "$CASE""#))
            .with("CASE", &format!("{HERE}/streams/{agent}/success.jsonl"));
        let (agents, seen) =
            (bench.agents(&[("agent", agent)]).unwrap(), RefCell::new(String::new()));
        let agent = agents.assign(Role::Builder, 0).agent;
        agent.call(&bench.call(Role::Builder), &|doing| seen.borrow_mut().push_str(doing));
        assert!(seen.borrow().contains("echo hi > out.txt"), "{seen:?}");
    }
}

#[test]
fn each_programs_tool_calls_are_kept_with_their_failures() {
    for (agent, events) in [
        (
            "claude",
            r#"{"type":"assistant","message":{"content":[{"type":"tool_use","id":"1","name":"Bash","input":{"command":"make"}}]}}
            {"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"1","is_error":true}]}}"#,
        ),
        (
            "codex",
            r#"{"type":"item.completed","item":{"type":"command_execution","command":"/bin/bash -lc make","exit_code":3,"status":"failed"}}"#,
        ),
        (
            "opencode",
            r#"{"type":"tool_use","part":{"tool":"bash","state":{"status":"completed","input":{"command":"make"},"metadata":{"exit":3}}}}"#,
        ),
        (
            "gemini",
            r#"{"type":"tool_use","tool_id":"1","tool_name":"run_shell_command","parameters":{"command":"make"}}
            {"type":"tool_result","tool_id":"1","status":"error"}"#,
        ),
    ] {
        let bench = Bench::new().with_program(agent, &format!("echo '{events}'"));
        let uses = bench.ask(&[("agent", agent)], bench.call(Role::Builder)).tools.in_brief();
        let seen = Vec::from_iter(
            uses.iter().map(|it| (it.what.as_str(), it.is_command, it.times, it.failed)),
        );
        assert_eq!(seen, [("make", true, 1, 1)], "{agent}");
    }
}
