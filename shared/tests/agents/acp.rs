//! The Agent Client Protocol, against recordings of real agents and against made-up faults.

use serde_json::{Value, json};

use super::*;

const SETTINGS: &[(&str, &str)] = &[("agent-acp", r#"cat "$HOME/said"; exec cat > "$HOME/heard""#)];
/// In the order of the ids that we give them.
const REQUESTS: [&str; 5] = ["initialize", "session/new", "model", "effort", "session/prompt"];

/// The agent's side of a recording, with the ids of our requests in its replies.
fn recorded(name: &str) -> Vec<Value> {
    let recording = std::fs::read_to_string(format!("{HERE}/streams/acp/{name}.jsonl")).unwrap();
    let (mut said, mut id) = (Vec::new(), None);
    for line in recording.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let mut message = line["message"].clone();
        let method = message["params"]["configId"].as_str().or(message["method"].as_str());
        if line["from"] == "client" {
            id = method.map_or(id, |method| REQUESTS.iter().position(|it| *it == method));
            continue;
        } else if method.is_none() {
            message["id"] = id.map(|it| it + 1).into();
        }
        said.push(message);
    }
    said
}

/// Returns the answer, and all that the agent was sent.
fn play(
    said: &[Value],
    change: impl FnOnce(&Bench) -> Call,
    model: Option<&str>,
) -> (Answer, String) {
    let bench = Bench::new();
    bench.write("../said", said.iter().map(|it| format!("{it}\n")).collect::<String>());
    let settings = [SETTINGS, model.map(|it| ("model", it)).as_slice()].concat();
    (bench.ask(&settings, change(&bench)), bench.read("../heard"))
}

#[test]
fn a_builder_is_allowed_its_edit_with_the_model_and_the_effort_that_were_chosen() {
    let call = |bench: &Bench| Call { effort: Effort::Xhigh, ..bench.call(Role::Builder) };
    let (answer, heard) = play(&recorded("opencode-edit"), call, Some("mock/big"));
    assert_eq!((answer.reply.as_str(), &answer.failure), ("Done.", &None));
    assert_eq!((answer.usage.cost_usd, answer.usage.input_tokens), (Some(0.0018), Some(1100)));
    let tools = Vec::from_iter(answer.tools.in_brief().into_iter().map(|it| it.what));
    assert_eq!(tools, ["read (/project/a.txt)", "edit (/project/a.txt)"]);
    for wanted in [
        r#""value":"mock/big""#,
        r#""value":"high""#,
        r#""optionId":"once""#,
        "-32601",
        "Do the task.",
    ] {
        assert!(heard.contains(wanted), "no {wanted} in {heard}");
    }
}

#[test]
fn a_reviewer_is_refused_the_edit() {
    for (role, wanted) in
        [(Role::Builder, "proceed_once"), (Role::Gate, "cancel"), (Role::Judge, "cancel")]
    {
        let (answer, heard) = play(&recorded("gemini-edit"), |bench| bench.call(role), None);
        assert!(heard.contains(&format!(r#""optionId":"{wanted}""#)), "{role}: {heard}");
        assert_eq!((answer.denied.is_empty(), answer.failure), (role == Role::Builder, None));
    }
}

#[test]
fn failures_have_their_causes() {
    let (answer, _) = play(&recorded("copilot-401"), |bench| bench.call(Role::Builder), None);
    assert_eq!(cause(&answer), Some(FailureKind::Login));
    let error = |id: u8, code: i32, message: &str| json!({"id": id, "error": {"code": code, "message": message}});
    let ends = |reason: &str| json!({"id": 5, "result": {"stopReason": reason}});
    for (last, wanted) in [
        (error(2, -32000, "Authentication required"), FailureKind::Login),
        (error(5, -32603, "Internal error: Invalid API key"), FailureKind::Login),
        (error(5, -32603, "Internal error: Rate limit reached"), FailureKind::Limit),
        (error(5, 429, "Slow down"), FailureKind::Limit),
        (error(3, -32602, "No such option"), FailureKind::Rejected),
        (json!({"id": 1, "result": {"protocolVersion": 2}}), FailureKind::Rejected),
        (ends("refusal"), FailureKind::Rejected),
        (ends("max_tokens"), FailureKind::Transient),
    ] {
        let earlier = [1, 2, 3].into_iter().filter(|id| Some(*id) < last["id"].as_u64());
        let mut said =
            Vec::from_iter(earlier.map(|id| json!({"id": id, "result": {"protocolVersion": 1}})));
        said.push(last.clone());
        assert_eq!(
            cause(&play(&said, |bench| bench.call(Role::Builder), Some("m")).0),
            Some(wanted),
            "{last}"
        );
    }
}

#[test]
fn silence_and_a_program_that_does_not_speak_the_protocol_are_failures() {
    let impatient = |bench: &Bench| Call {
        idle_timeout: Duration::from_millis(200),
        ..bench.call(Role::Builder)
    };
    assert!(play(&[], impatient, None).0.failure.unwrap().message.contains("silent"));
    let bench = Bench::new();
    let answer = bench.ask(&[("agent-acp", "echo Done.")], bench.call(Role::Builder));
    assert_eq!(cause(&answer), Some(FailureKind::Transient));
    assert_eq!(
        bench.agents(&[("agent", "cursor")]).err().unwrap().message,
        "`cursor-agent` is not on PATH"
    );
}
