//! `--protocol files`, and the fall-back to it.

use serde_json::json;

use super::builtin::{error, play};
use super::server::{Step, say, tool};
use super::*;

const FILES: &[(&str, &str)] = &[("protocol", "files")];
const FIX: &str = "I fixed it.\n```python\ndef one():\n    return 1\n```\nNOTE: it was zero";
const BROKEN: &str = "def one():\n    return 0\n";

fn project() -> (Bench, Call) {
    let bench = Bench::new();
    bench.write("calc.py", BROKEN);
    bench.write("verify.py", "import calc\nassert calc.one() == 1\n");
    bench.write(".env", "PASSWORD=hidden");
    let prompt = "Make `python3 verify.py` pass.".into();
    let call = Call {
        task: AgentTask { prompt, ..bench.call(Role::Builder).task },
        ..bench.call(Role::Builder)
    };
    (bench, call)
}

#[test]
fn an_unnamed_block_goes_to_the_file_that_it_resembles() {
    for agent in ["anthropic", "openai"] {
        let (bench, call) = project();
        let (answer, requests) = play(&bench, &[FILES[0], ("agent", agent)], call, vec![say(FIX)]);
        assert_eq!(answer.reply, "I fixed it.\nNOTE: it was zero\nWrote calc.py.");
        assert_eq!(bench.read("calc.py"), "def one():\n    return 1\n");
        let request = &requests[0];
        assert!(
            request.mentions("return 0")
                && !request.mentions("hidden")
                && request.body["tools"].is_null()
        );
    }
}

#[test]
fn nothing_is_written_from_a_truncated_reply_or_a_draft() {
    let named = format!("calc.py\n{}", &FIX[12..]);
    for (role, step) in [
        (Role::Builder, Step::Truncated(named.clone())),
        (Role::Drafter, say(&named)),
        (Role::Gate, say(&named)),
        (Role::Simplifier, say(FIX)),
    ] {
        let (bench, call) = project();
        let (answer, _) =
            play(&bench, FILES, Call { task: AgentTask { role, ..call.task }, ..call }, vec![step]);
        assert_eq!((answer.failure, bench.read("calc.py")), (None, BROKEN.into()), "{role}");
    }
}

#[test]
fn nothing_is_written_outside_or_over_what_was_not_shown_whole() {
    let (bench, call) = project();
    let long = "x = 1\n".repeat(5000);
    bench.write("long.py", &long);
    bench.write("../outside/kept", "");
    std::os::unix::fs::symlink("../outside", bench.folder.join("link")).unwrap();
    let names = ["../a.py", "link/a.py", ".git/hooks/a.sh", "long.py", ".env", "new/a.py"];
    let reply = names.map(|name| format!("{name}\n```\ny = 2\n```\n")).concat();
    let call = Call { task: AgentTask { prompt: "Fix long.py.".into(), ..call.task }, ..call };
    let (answer, requests) = play(&bench, FILES, call, vec![say(&reply)]);
    assert!(requests[0].mentions("long.py (in part") && requests[0].body.to_string().len() < 9000);
    assert_eq!(answer.denied.len(), 5, "{answer:?}");
    let after = names.map(|name| bench.read(name));
    assert_eq!(after, ["(no file)", "(no file)", "(no file)", &long, "PASSWORD=hidden", "y = 2\n"]);
}

#[test]
fn the_files_that_matter_come_first_and_others_can_be_asked_for() {
    let (bench, call) = project();
    for index in 10..30 {
        bench.write(&format!("a{index}.py"), format!("mark{index} = 0\n").repeat(100));
    }
    let overflow = error(400, "the request exceeds the available context size");
    let (_, requests) = play(&bench, FILES, call, vec![overflow, say("READ a29.py"), say(FIX)]);
    let sizes: Vec<_> = requests.iter().map(|it| it.body.to_string().len()).collect();
    assert!(sizes[0] < 8000 && sizes[1] < sizes[0] * 2 / 3, "{sizes:?}");
    assert!(requests.iter().all(|it| it.mentions("return 0")));
    assert!(!requests[1].mentions("mark29") && requests[2].mentions("mark29"));
    assert!(bench.read("calc.py").contains("return 1"));
}

#[test]
fn a_prompt_that_never_fits_is_an_overflow() {
    let (bench, call) = project();
    bench.write("more.py", "x = 1\n".repeat(500));
    let (answer, _) = play(&bench, FILES, call, vec![error(400, "prompt is too long")]);
    assert_eq!(cause(&answer), Some(FailureKind::Overflow));
}

#[test]
fn a_judge_gets_its_evidence_and_a_schema() {
    let bench = Bench::new();
    bench.write("A.txt", "a".repeat(50_000));
    bench.write("B.txt", "the other evidence");
    let schema = json!({"type": "object"});
    let attachments = vec!["A.txt".into(), "B.txt".into()];
    let call = Call {
        task: AgentTask {
            attachments,
            schema: Some(schema.clone()),
            ..bench.call(Role::Comparer).task
        },
        ..bench.call(Role::Comparer)
    };
    let (answer, requests) = play(&bench, FILES, call, vec![say("{}")]);
    assert_eq!((answer.reply.as_str(), requests.len()), ("{}", 1));
    assert_eq!(requests[0].body["response_format"]["json_schema"]["schema"], schema);
    assert!(requests[0].mentions("aaaa") && requests[0].mentions("the other evidence"));
}

#[test]
fn a_server_without_tools_is_found_out() {
    for start in
        [vec![say("Use a loop."), say("I cannot.")], vec![error(400, "m does not support tools")]]
    {
        let (bench, call) = project();
        let (answer, _) = play(&bench, &[], call, [start, vec![say(FIX)]].concat());
        assert!(answer.notices[0].contains("--protocol files"));
        assert!(bench.read("calc.py").contains("return 1"));
    }
    let (bench, call) = project();
    let steps = vec![say("IMPOSSIBLE D1: no"), tool("read", json!({"path": "README.md"}))];
    let (answer, _) = play(&bench, &[], call, steps);
    assert_eq!((answer.reply.as_str(), answer.notices.len()), ("IMPOSSIBLE D1: no", 0));
}
