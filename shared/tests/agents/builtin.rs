//! The built-in agent on the wire, in both dialects: what it sends, and what it survives.

use serde_json::{Value, json};

use super::server::{Request, Server, Step, say, tool};
use super::*;

const DIALECTS: [&str; 2] = ["anthropic", "openai"];
pub const KEY: &str = "made-up-key";

/// Makes one call to a server that plays `steps`.
pub fn play(
    bench: &Bench,
    settings: &[(&str, &str)],
    call: Call,
    steps: Vec<Step>,
) -> (Answer, Vec<Request>) {
    let server = Server::playing(steps);
    let base = [("base-url", server.url.as_str()), ("retry-delay", "0"), ("model", "m")];
    (bench.ask(&[&base, settings].concat(), call), server.requests())
}

fn build(agent: &str, steps: Vec<Step>) -> (Answer, Vec<Request>) {
    let bench = Bench::new().with("ANTHROPIC_API_KEY", KEY).with("OPENAI_API_KEY", KEY);
    play(&bench, &[("agent", agent), ("prices", "m=10,100,1")], bench.call(Role::Builder), steps)
}

pub fn bash(command: &str) -> Step {
    tool("bash", json!({"command": command}))
}

pub fn error(status: u16, message: &str) -> Step {
    Step::Http(status, "", json!({"error": {"message": message}}))
}

#[test]
fn it_runs_a_tool_and_counts_the_cost() {
    for (agent, header) in DIALECTS.into_iter().zip(["x-api-key:", "authorization: bearer"]) {
        let (answer, requests) = build(agent, vec![bash("echo $((6 * 7))th"), say("Done.")]);
        assert_eq!((answer.reply.as_str(), &answer.failure), ("Done.", &None));
        assert_eq!((answer.usage.input_tokens, answer.usage.cost_usd), (Some(2200), Some(0.008)));
        assert!(requests.len() == 2 && requests[1].mentions("42th"));
        assert!(requests[0].head.contains(&format!("{header} {KEY}")));
        assert!(requests[0].mentions(r#"effort":"low""#));
    }
}

#[test]
fn a_login_in_the_address_takes_the_place_of_the_key() {
    let (bench, server) =
        (Bench::new().with("OPENAI_API_KEY", KEY), Server::playing(vec![say("Yes.")]));
    let url = server.url.replace("://", "://me:made-up@");
    bench.ask(&[("base-url", &url), ("model", "m")], bench.call(Role::Architect));
    let head = &server.requests()[0].head;
    assert!(head.contains("authorization: basic") && !head.contains(KEY), "{head}");
}

#[test]
fn a_web_page_is_called_one() {
    let (answer, _) = build("openai", vec![Step::Http(200, "", json!("<html>Log in</html>"))]);
    assert!(answer.failure.unwrap().message.contains("a web page"));
}

#[test]
fn thinking_goes_back_unchanged_and_the_end_is_cached() {
    let delta = |index, delta: Value| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let start = |block: Value| json!({"type": "content_block_start", "content_block": block});
    let events = vec![
        start(json!({"type": "thinking", "thinking": ""})),
        delta(0, json!({"type": "thinking_delta", "thinking": "Hm"})),
        json!({"type": "ping"}),
        delta(0, json!({"type": "signature_delta", "signature": "sig"})),
        start(json!({"type": "tool_use", "id": "t", "name": "bash", "input": {}})),
        delta(1, json!({"type": "input_json_delta", "partial_json": "{\"command\""})),
        delta(1, json!({"type": "input_json_delta", "partial_json": ":\"true\"}"})),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}}),
    ];
    let (_, requests) = build("anthropic", vec![Step::Events(events), say("Done.")]);
    let messages = &requests[1].body["messages"];
    let wanted = json!([
        {"type": "thinking", "thinking": "Hm", "signature": "sig"},
        {"type": "tool_use", "id": "t", "name": "bash", "input": {"command": "true"}},
    ]);
    assert_eq!(messages[1]["content"], wanted);
    assert_eq!(messages[2]["content"][0]["cache_control"]["type"], "ephemeral");
}

#[test]
fn streamed_reasoning_and_signatures_go_back_to_a_chat_server() {
    let chunk =
        |delta: Value| json!({"choices": [{"delta": delta, "finish_reason": null}], "usage": null});
    let detail = |text, signature| json!([{"type": "reasoning.text", "index": 0, "text": text, "signature": signature}]);
    let function = json!({"name": "bash", "arguments": r#"{"command":"true"}"#});
    let call =
        json!({"id": "t", "type": "function", "function": function, "extra_content": {"a": null}});
    let events = vec![
        chunk(
            json!({"content": null, "reasoning_content": "H", "reasoning_details": detail("H", "")}),
        ),
        chunk(json!({"reasoning_content": "m", "reasoning_details": detail("m", "sig")})),
        chunk(json!({"content": [{"type": "text", "text": "Wait."}], "tool_calls": [call]})),
        json!({"choices": [{"finish_reason": "tool_calls"}]}),
    ];
    let (_, requests) = build("openai", vec![Step::Events(events), bash("true"), say("Done.")]);
    let wanted = json!({
        "role": "assistant", "content": "Wait.", "tool_calls": [call],
        "reasoning_content": "Hm", "reasoning_details": detail("Hm", "sig"),
    });
    let messages = &requests[2].body["messages"];
    assert_eq!(messages[2], wanted);
    let fields: Vec<_> = messages[4].as_object().unwrap().keys().collect();
    assert_eq!(fields, ["role", "content", "tool_calls"]);
}

#[test]
fn every_error_has_its_cause() {
    let coded = |code| Step::Http(429, "", json!({"error": {"message": "No.", "code": code}}));
    let in_stream = |kind| {
        Step::Events(vec![json!({"type": "error", "error": {"type": kind, "message": "No."}})])
    };
    for (index, (step, wanted)) in [
        (error(401, &format!("Incorrect API key: {KEY}")), FailureKind::Login),
        (error(402, "No."), FailureKind::Credit),
        (error(400, "Your credit balance is too low"), FailureKind::Credit),
        (coded("insufficient_quota"), FailureKind::Credit),
        (coded("credit_balance_exhausted"), FailureKind::Credit),
        (coded("project_spend_limit_exceeded"), FailureKind::Credit),
        (coded("organization_usage_limit_exceeded"), FailureKind::Credit),
        (
            error(400, "You have reached your specified workspace API usage limits."),
            FailureKind::Credit,
        ),
        (error(429, "You have reached your API usage limits"), FailureKind::Credit),
        (error(429, "Request too large for m on tokens per min (TPM)"), FailureKind::Overflow),
        (error(429, "Quota exceeded for metric: m, limit: 0\nRetry in 9s"), FailureKind::Credit),
        (error(400, "This organization has been disabled."), FailureKind::Login),
        (error(413, "No."), FailureKind::Overflow),
        (error(403, "No."), FailureKind::Login),
        (error(403, "m requires moderation. Your input was flagged"), FailureKind::Rejected),
        (Step::Http(402, "retry-after: 5", json!({})), FailureKind::Limit),
        (coded("slow_down"), FailureKind::Limit),
        (error(429, "Slow down"), FailureKind::Limit),
        (error(529, "Overloaded"), FailureKind::Transient),
        (Step::Http(502, "", json!("<html>")), FailureKind::Transient),
        (Step::Http(200, "", json!("<html>")), FailureKind::Transient),
        (Step::Http(307, "location: /elsewhere", json!("")), FailureKind::Rejected),
        (error(404, "model: nope"), FailureKind::Rejected),
        (error(400, "prompt is too long: 9 tokens > 8 maximum"), FailureKind::Overflow),
        (
            error(400, "request (9 tokens) exceeds the available context size"),
            FailureKind::Overflow,
        ),
        (in_stream("overloaded_error"), FailureKind::Transient),
        (in_stream("rate_limit_error"), FailureKind::Limit),
        (Step::Cut, FailureKind::Transient),
        (Step::Truncated("Nearly".into()), FailureKind::Transient),
    ]
    .into_iter()
    .enumerate()
    {
        for agent in DIALECTS {
            let (answer, requests) = build(agent, vec![step.clone()]);
            assert_eq!((cause(&answer), requests.len()), (Some(wanted), 1), "{index}: {answer:?}");
            assert!(!format!("{answer:?}").contains(KEY));
        }
    }
}

#[test]
fn a_long_limit_is_the_callers_to_wait_out() {
    for agent in DIALECTS {
        let limit = Step::Http(429, "retry-after: 3600", json!({}));
        let before = jiff::Timestamp::now().as_second();
        let (answer, requests) = build(agent, vec![bash("true"), limit]);
        let reset = answer.failure.unwrap().resets_at.unwrap().as_second() - 3600;
        assert!((before..=jiff::Timestamp::now().as_second()).contains(&reset));
        assert_eq!((requests.len(), answer.usage.cost_usd), (2, Some(0.004)));
    }
}

#[test]
fn a_conversation_under_way_outlives_a_hiccup() {
    for agent in DIALECTS {
        let limit = Step::Http(429, "retry-after: 0", json!({}));
        let steps = vec![bash("true"), limit, error(529, "Overloaded"), Step::Cut, say("Done.")];
        let (answer, requests) = build(agent, steps);
        assert_eq!((answer.reply.as_str(), &requests[1].body), ("Done.", &requests[4].body));
        let (answer, requests) = build(agent, vec![bash("true"), error(529, "Overloaded")]);
        assert_eq!((cause(&answer), requests.len()), (Some(FailureKind::Transient), 5));
    }
}

#[test]
fn a_stalled_stream_ends_at_a_deadline_or_when_cancelled() {
    for agent in DIALECTS {
        let (bench, soon) = (Bench::new(), Duration::from_millis(100));
        let call = || bench.call(Role::Builder);
        for (call, words) in [
            (Call { idle_timeout: soon, ..call() }, "silent"),
            (Call { timeout: soon, ..call() }, "timed out"),
        ] {
            let failure =
                play(&bench, &[("agent", agent)], call, vec![Step::Stall]).0.failure.unwrap();
            assert!(
                failure.cause == FailureKind::Transient && failure.message.contains(words),
                "{failure:?}"
            );
        }
        let call = call();
        let cancel = call.cancel.clone();
        let server = Server::start(move |_, _| {
            cancel.set();
            Step::Stall
        });
        let answer = bench.ask(&[("agent", agent), ("base-url", &server.url)], call);
        assert_eq!(cause(&answer), Some(FailureKind::Cancelled));
    }
}

#[test]
fn malformed_calls_and_empty_replies_get_another_chance() {
    for agent in DIALECTS {
        let broken = || Step::Use("bash", "{\"command\": \"ech".into());
        let steps = vec![say(""), broken(), bash("true"), tool("fly", json!({})), say("Done.")];
        let (answer, requests) = build(agent, steps);
        assert_eq!(answer.reply, "Done.");
        assert!(requests[2].mentions("malformed") && !requests[2].mentions("\"ech"));
        assert!(requests[4].mentions("no such tool"));
        for step in [broken(), say("")] {
            let (answer, requests) = build(agent, vec![step]);
            assert_eq!((cause(&answer), requests.len()), (Some(FailureKind::Transient), 3));
        }
        assert_eq!(build(agent, vec![bash("true"), say("")]).0.failure, None);
    }
}

#[test]
fn the_same_mistake_over_and_over_ends_the_call() {
    let (answer, requests) = build("openai", vec![tool("read", json!({"path": "../beside"}))]);
    assert_eq!(
        (cause(&answer), requests.len(), answer.denied.len()),
        (Some(FailureKind::Transient), 4, 1)
    );
    let tries = [vec![bash("false"); 5], vec![say("Done.")]].concat();
    assert_eq!(build("openai", tries).0.reply, "Done.");
}

#[test]
fn an_overflow_starts_afresh_from_what_was_done() {
    for agent in DIALECTS {
        let overflow = error(400, "This model's maximum context length is 8 tokens");
        let (answer, requests) =
            build(agent, vec![bash("echo $((6 * 7))th"), overflow, say("Done.")]);
        assert_eq!(answer.reply, "Done.");
        let last = &requests[2];
        assert!(
            last.mentions("Do the task.") && last.mentions("bash (echo") && !last.mentions("42th")
        );
    }
}

#[test]
fn a_full_context_is_summed_up_before_it_overflows() {
    for agent in DIALECTS {
        let bench = Bench::new();
        bench.write("long.txt", "0123456789\n".repeat(1000));
        let steps = vec![tool("read", json!({"path": "long.txt"})), say("My notes."), say("Done.")];
        let settings = [("agent", agent), ("context", "1700")];
        let (answer, requests) = play(&bench, &settings, bench.call(Role::Builder), steps);
        assert_eq!(answer.reply, "Done.");
        assert!(requests[1].mentions("nearly full") && requests[1].mentions("goes on at line"));
        assert!(requests[2].mentions("My notes.") && !requests[2].mentions("0123456789"));
    }
}

#[test]
fn it_stops_when_the_budget_is_spent() {
    let bench = Bench::new();
    let call = Call { dollars_left: Some(0.01), ..bench.call(Role::Builder) };
    let (answer, requests) = play(&bench, &[("prices", "m=10,100,1")], call, vec![bash("true")]);
    assert_eq!((cause(&answer), requests.len()), (Some(FailureKind::Transient), 3));
}

#[test]
fn what_a_server_will_not_take_is_given_up_once() {
    let server = Server::start(|request, _| match &request.body {
        body if !body["reasoning_effort"].is_null() => error(400, "Unsupported: reasoning_effort"),
        body if !body["stream_options"].is_null() => error(422, "Extra input: stream_options"),
        _ => Step::Http(
            200,
            "",
            json!({"choices": [{"message": {"content": "Whole."}, "finish_reason": "stop"}]}),
        ),
    });
    let bench = Bench::new();
    let agent = bench.agents(&[("base-url", &server.url)]).unwrap().assign(Role::Gate, 0).agent;
    let call = Call { effort: Effort::Xhigh, ..bench.call(Role::Gate) };
    let answers = [(); 2].map(|()| agent.call(&call, &|_| {}));
    assert_eq!(
        answers.map(|it| (it.reply, it.notices.len())),
        [("Whole.".into(), 1), ("Whole.".into(), 0)]
    );
    let requests = server.requests();
    assert_eq!((requests.len(), &requests[1].body["reasoning_effort"]), (5, &json!("high")));
    assert_eq!(requests[0].body["model"], "served");
    assert!(!requests[0].head.contains("authorization"));
}

#[test]
fn a_model_that_cannot_think_adaptively_is_asked_without() {
    let refusal = error(400, "adaptive thinking is not supported on this model");
    let (answer, requests) = build("anthropic", vec![refusal, bash("true"), say("Done.")]);
    let thinking: Vec<_> = requests.iter().map(|it| it.body["thinking"]["type"].as_str()).collect();
    assert_eq!((answer.reply.as_str(), thinking), ("Done.", vec![Some("adaptive"), None, None]));
}

#[test]
fn a_model_that_needs_the_responses_api_gets_it() {
    let refusal =
        "Function tools with reasoning_effort are not supported. Please use /v1/responses instead.";
    let (answer, requests) =
        build("openai", vec![error(400, refusal), bash("echo $((6 * 7))th"), say("Done.")]);
    assert_eq!((answer.reply.as_str(), answer.usage.cost_usd), ("Done.", Some(0.008)));
    assert_eq!(requests[2].path, "/v1/responses");
    assert_eq!(requests[2].body["input"][2]["output"], "42th\n");
}

#[test]
fn a_key_is_needed_at_home_and_goes_nowhere_else() {
    let bench = Bench::new();
    let error = bench.agents(&[("agent", "groq")]).err().unwrap();
    assert!(error.exit_code() == 2 && error.render().contains("GROQ_API_KEY"));
    assert!(bench.agents(&[("base-url", "localhost:1")]).is_err());
    assert!(bench.agents(&[("agent", "ollama"), ("budget", "1")]).is_ok());

    let (main, other) = (Server::playing(vec![say("Main.")]), Server::playing(vec![say("Other.")]));
    let bench = bench.with("GROQ_API_KEY", KEY).with("GROQ_BASE_URL", &other.url);
    let settings = [("base-url", main.url.as_str()), ("judge-agent", "groq")];
    assert_eq!(bench.ask(&settings, bench.call(Role::Judge)).reply, "Other.");
    assert!(main.requests().is_empty());
    assert_eq!(bench.agents(&[]).unwrap().name(), "groq");
}

#[test]
fn every_default_model_has_a_price() {
    for name in [
        "anthropic",
        "openai",
        "openrouter",
        "google",
        "mistral",
        "deepseek",
        "groq",
        "xai",
        "together",
    ] {
        let variable = format!("{}_API_KEY", name.replace("google", "gemini").to_uppercase());
        // Only resolves the settings: no request is made.
        let agents = Bench::new().with(&variable, KEY).agents(&[("budget", "1")]);
        assert_eq!(agents.unwrap().name(), name);
    }
}

#[test]
fn one_refused_effort_does_not_cost_the_others() {
    let server = Server::start(|request, _| match request.body["reasoning_effort"].as_str() {
        None | Some("high") => say("Yes."),
        Some(_) => error(400, "reasoning_effort is not supported. Must be one of none, high"),
    });
    let bench = Bench::new();
    let agent = bench.agents(&[("base-url", &server.url)]).unwrap().assign(Role::Gate, 0).agent;
    for effort in [Effort::Low, Effort::Xhigh, Effort::Low] {
        assert_eq!(agent.call(&Call { effort, ..bench.call(Role::Gate) }, &|_| {}).reply, "Yes.");
    }
    let sent =
        Value::from_iter(server.requests().iter().map(|it| it.body["reasoning_effort"].clone()));
    assert_eq!(sent, json!(["low", null, "xhigh", "high", null]));
}

fn with_picture() -> Bench {
    let bench = Bench::new();
    image::RgbImage::new(8, 8).save(bench.folder.join("shot.png")).unwrap();
    bench
}

#[test]
fn an_image_reaches_a_server_that_wants_no_user_after_a_tool() {
    let (bench, refusal) = (with_picture(), error(400, "Unexpected role 'user' after role 'tool'"));
    let steps = vec![tool("read", json!({"path": "shot.png"})), refusal, say("Seen.")];
    let (answer, requests) = play(&bench, &[], bench.call(Role::Judge), steps);
    let messages = requests[2].body["messages"].as_array().unwrap();
    let roles = Value::from_iter(messages[3..].iter().map(|it| it["role"].clone()));
    assert_eq!((answer.reply.as_str(), roles), ("Seen.", json!(["tool", "assistant", "user"])));
}

#[test]
fn a_judge_that_takes_no_images_is_told_apart() {
    let (bench, refusal) = (with_picture(), error(400, "unknown variant `image_url`"));
    let mut call = bench.call(Role::Judge);
    call.task.attachments.push("shot.png".into());
    let failure = play(&bench, &[], call, vec![refusal]).0.failure.unwrap();
    assert!(failure.hint.unwrap().contains("--judge-model"));
}

fn chat_reply(stop: &str, output: u32, fingerprint: &str) -> Step {
    Step::Events(vec![json!({
        "system_fingerprint": fingerprint,
        "choices": [{"delta": {"content": "Yes."}, "finish_reason": stop}],
        "usage": {"prompt_tokens": 2050, "completion_tokens": output},
    })])
}

#[test]
fn a_servers_low_limit_on_replies_is_lifted() {
    let (bench, steps) = (Bench::new(), vec![chat_reply("length", 2048, ""), say("Whole.")]);
    let (answer, requests) = play(&bench, &[("context", "128000")], bench.call(Role::Gate), steps);
    assert_eq!((answer.reply.as_str(), &requests[1].body["max_tokens"]), ("Whole.", &json!(32000)));
}

#[test]
fn a_reply_to_a_prompt_that_ollama_cut_is_not_used() {
    for (words, wanted) in [(10, None), (5000, Some(FailureKind::Overflow))] {
        let (bench, steps) = (Bench::new(), vec![chat_reply("stop", 9, "fp_ollama")]);
        let mut call = bench.call(Role::Judge);
        call.task.prompt = "word ".repeat(words);
        let (answer, _) = play(&bench, &[("agent", "ollama"), ("context", "32000")], call, steps);
        assert_eq!(cause(&answer), wanted);
        assert!(answer.failure.is_none_or(|it| it.hint.unwrap().contains("OLLAMA_CONTEXT_LENGTH")));
    }
}
