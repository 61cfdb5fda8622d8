//! Every recorded stream, played back through its adapter.

use FailureKind::*;
use Role::*;

use super::*;

/// A recording, its exit code, the role that hears it, and the reply or the failure's cause.
type Case = (&'static str, u8, Role, std::result::Result<&'static str, FailureKind>);

const PASS: &str = r#"{"pass":true,"gap":""}"#;
const FAIL: &str = r#"{"pass":false,"gap":"title is 2px off"}"#;

const CLAUDE: &[Case] = &[
    ("401", 1, Builder, Err(Login)),
    ("429", 1, Builder, Err(Limit)),
    ("429-long", 1, Builder, Err(Limit)),
    ("500", 1, Builder, Err(Transient)),
    ("529", 1, Builder, Err(Transient)),
    ("background-hang", 137, Builder, Ok("Done.")),
    ("bad-model", 1, Builder, Err(Rejected)),
    ("code-review", 0, CodeReviewer, Ok("Done.")),
    ("code-review-529", 0, CodeReviewer, Err(Transient)),
    ("code-review-no-login", 0, CodeReviewer, Err(Login)),
    ("code-review-over-budget", 0, CodeReviewer, Ok("Done.")),
    ("code-review-usage-limit", 0, CodeReviewer, Err(Limit)),
    ("code-review-via-skill-budget", 1, CodeReviewer, Err(Transient)),
    ("context-overflow", 1, Builder, Err(Overflow)),
    ("credit", 1, Builder, Err(Credit)),
    ("denied", 0, Builder, Ok("Done.")),
    ("dropped", 1, Builder, Err(Transient)),
    ("dropped-once", 0, Builder, Ok("Done.")),
    ("fallback", 0, Builder, Ok("from fallback")),
    ("max-budget", 1, Builder, Err(Transient)),
    ("max-turns", 1, Builder, Err(Transient)),
    ("no-login", 1, Builder, Err(Login)),
    ("refusal", 1, Builder, Err(Rejected)),
    ("root-bypass", 1, Builder, Err(Rejected)),
    ("sandbox-strict", 1, Builder, Err(Rejected)),
    ("sigint", 0, Builder, Err(Transient)),
    ("sigterm", 143, Builder, Err(Transient)),
    ("simplify", 0, Simplifier, Ok("Final.")),
    ("structured", 0, Judge, Ok(FAIL)),
    ("structured-invalid", 1, Judge, Ok("")),
    ("structured-never-called", 0, Judge, Ok(PASS)),
    ("structured-toolless", 0, Architect, Ok(PASS)),
    ("success", 0, Builder, Ok("Done.")),
    ("timeout", 1, Builder, Err(Transient)),
    ("two-results", 0, Builder, Ok("Second.")),
    ("unknown-slash", 0, Builder, Ok("Done.")),
    ("usage-limit", 1, Builder, Err(Limit)),
    ("usage-limit-watchdog", 137, Builder, Err(Limit)),
];

const CODEX: &[Case] = &[
    ("401", 1, Builder, Err(Login)),
    ("429", 1, Builder, Err(Limit)),
    ("500", 1, Builder, Err(Transient)),
    ("503", 1, Builder, Err(Transient)),
    ("connection-refused", 137, Builder, Err(Transient)),
    ("context-overflow", 1, Builder, Err(Overflow)),
    ("dropped", 1, Builder, Err(Transient)),
    ("dropped-once", 0, Builder, Ok("Done.")),
    ("no-key", 1, Builder, Err(Login)),
    ("no-login", 1, Builder, Err(Login)),
    ("prompt-too-large", 1, Builder, Err(Overflow)),
    ("quota", 1, Builder, Err(Credit)),
    ("read-only", 0, Judge, Ok("Done.")),
    ("review", 0, CodeReviewer, Ok("ok")),
    ("sigterm", 1, Builder, Err(Transient)),
    ("structured", 0, Judge, Ok(FAIL)),
    ("structured-invalid", 0, Judge, Ok("not json")),
    ("success", 0, Builder, Ok("Done.")),
    ("usage-limit", 1, Builder, Err(Limit)),
];

const OPENCODE: &[Case] = &[
    ("401", 1, Builder, Err(Login)),
    ("429", 1, Builder, Err(Limit)),
    // It waits out a long limit in silence, so nothing tells this from a hang.
    ("429-long", 137, Builder, Err(Transient)),
    ("500", 1, Builder, Err(Transient)),
    ("context-overflow", 1, Builder, Err(Overflow)),
    ("denied", 0, Builder, Err(Rejected)),
    ("dropped", 1, Builder, Err(Transient)),
    ("dropped-once", 0, Builder, Ok("Done.")),
    // It says only "Unexpected server error"; the hint names the login.
    ("no-login", 1, Builder, Err(Transient)),
    ("sigterm", 143, Builder, Err(Transient)),
    ("structured", 0, Judge, Ok(FAIL)),
    ("success", 0, Builder, Ok("Done.")),
];

const GEMINI: &[Case] = &[
    ("401", 145, Builder, Err(Login)),
    ("429", 173, Builder, Err(Limit)),
    ("500", 244, Builder, Err(Transient)),
    ("context-overflow", 144, Builder, Err(Overflow)),
    ("dropped", 1, Builder, Err(Transient)),
    ("max-turns", 53, Builder, Err(Transient)),
    ("no-login", 41, Builder, Err(Login)),
    ("sigterm", 143, Builder, Err(Transient)),
    ("structured", 0, Judge, Ok(FAIL)),
    ("success", 0, Builder, Ok("Done.")),
    ("untrusted", 55, Builder, Err(Rejected)),
    ("usage-limit", 173, Builder, Err(Limit)),
];

fn play(agent: &str, case: &str, exit: u8, role: Role) -> Answer {
    let script = r#"cat "$CASE.jsonl"; [ ! -f "$CASE.stderr" ] || cat "$CASE.stderr" >&2"#;
    let bench = (Bench::new().with_program(agent, &format!("{script}; exit {exit}")))
        .with("CASE", &format!("{HERE}/streams/{agent}/{case}"));
    bench.ask(&[("agent", agent), ("model", "m"), ("prices", "m=10,100,1")], bench.call(role))
}

#[test]
fn every_stream_is_classified() {
    let all = [("claude", CLAUDE), ("codex", CODEX), ("opencode", OPENCODE), ("gemini", GEMINI)];
    for (agent, cases) in all {
        for (case, exit, role, wanted) in cases {
            let answer = play(agent, case, *exit, *role);
            let found = cause(&answer).map_or(Ok(answer.reply.as_str()), Err);
            assert_eq!(found, *wanted, "{agent}/{case}: {answer:?}");
        }
        let files = std::fs::read_dir(format!("{HERE}/streams/{agent}")).unwrap();
        let streams =
            files.filter(|it| it.as_ref().unwrap().path().extension().unwrap() == "jsonl");
        assert_eq!(streams.count(), cases.len(), "a stream of {agent} is not in its table");
    }
}

#[test]
fn tokens_and_cost_are_counted() {
    for (agent, input, output, cost) in [
        ("claude", 2300, 40, 0.0025),
        ("codex", 3300, 60, 0.012),
        ("opencode", 2200, 40, 0.008),
        ("gemini", 2200, 40, 0.008),
    ] {
        let usage = play(agent, "success", 0, Builder).usage;
        assert_eq!((usage.input_tokens, usage.output_tokens), (Some(input), Some(output)));
        assert!((usage.cost_usd.unwrap() - cost).abs() < 1e-9, "{agent}: {usage:?}");
    }
    assert!(play("claude", "max-turns", 1, Builder).usage.cost_usd > Some(0.0));
}

#[test]
fn a_limit_has_its_reset_time() {
    let reset = |agent, case, role| play(agent, case, 1, role).failure.unwrap().resets_at;
    assert_eq!(reset("claude", "usage-limit", Builder).unwrap().as_second(), 1798178654);
    let review = reset("claude", "code-review-usage-limit", CodeReviewer);
    assert_eq!(review.unwrap().as_second(), 1798179190);
    let local = reset("codex", "usage-limit", Builder)
        .unwrap()
        .to_zoned_datetime(jiff::tz::TimeZone::system());
    assert_eq!((local.hour(), local.minute()), (6, 7));
    assert!(
        reset("opencode", "429", Builder).is_some() && reset("gemini", "429", Builder).is_some()
    );
}

#[test]
fn denials_and_the_way_to_log_in_are_named() {
    let denied = play("claude", "denied", 0, Builder).denied;
    assert_eq!((denied.len(), denied[0].as_str()), (2, "Write (/project/w.txt)"));
    assert_eq!(play("opencode", "denied", 0, Builder).denied, ["read (/home/user/in)"]);
    for agent in ["claude", "codex", "opencode"] {
        let hint = play(agent, "no-login", 1, Builder).failure.unwrap().hint.unwrap();
        assert!(hint.contains(agent) && hint.contains(" login"), "{hint}");
    }
}
