//! The built-in agent's tools and their guards.

use serde_json::json;

use super::builtin::{KEY, bash, error, play};
use super::server::{Step, say, tool};
use super::*;

/// What each of `steps` gave back to the model.
fn results(
    bench: &Bench,
    settings: &[(&str, &str)],
    call: Call,
    mut steps: Vec<Step>,
) -> (Vec<String>, Answer) {
    steps.push(say("Done."));
    let (answer, requests) = play(bench, settings, call, steps);
    let messages = requests.last().unwrap().body["messages"].as_array().unwrap();
    let results = messages.iter().filter(|it| it["role"] == "tool");
    (results.map(|it| it["content"].as_str().unwrap().to_owned()).collect(), answer)
}

fn read(path: &str) -> Step {
    tool("read", json!({"path": path}))
}

fn write(path: &str) -> Step {
    tool("write", json!({"path": path, "content": "new"}))
}

#[test]
fn a_file_is_changed_only_as_it_was_read() {
    let bench = Bench::new();
    bench.write("a.txt", "\u{feff}one\r\ntwo\r\n");
    let edit = |old| tool("edit", json!({"path": "a.txt", "old": old, "new": "1\n2"}));
    let steps = vec![
        edit("one"),
        write("a.txt"),
        read("a.txt"),
        edit("o"),
        edit("three"),
        edit("one\ntwo"),
        bash("echo >> a.txt"),
        write("a.txt"),
        write("deep/b.txt"),
    ];
    let (results, _) = results(&bench, &[], bench.call(Role::Builder), steps);
    let wanted = [
        "not read", "not read", "one\ntwo", "2 times", "not in", "Written", "", "changed",
        "Written",
    ];
    assert!(
        results.len() == 9 && results.iter().zip(wanted).all(|(it, wanted)| it.contains(wanted)),
        "{results:?}"
    );
    assert_eq!([bench.read("a.txt"), bench.read("deep/b.txt")], ["\u{feff}1\r\n2\r\n\n", "new"]);
}

#[test]
fn no_path_leads_outside_the_folder() {
    let bench = Bench::new();
    bench.write("../outside/secret", "hidden");
    bench.write("../captures/.keep", "");
    let root = bench.root.path();
    std::os::unix::fs::symlink(root.join("outside"), bench.folder.join("link")).unwrap();
    std::os::unix::fs::symlink(root.join("outside/new"), bench.folder.join("dangling")).unwrap();
    let paths = [
        "../outside/new",
        "link/new",
        "dangling",
        "none/../../outside/new",
        ".git/config",
        "a/.GIT/x",
    ];
    let mut steps = paths.map(write).to_vec();
    steps.extend([
        read("link/secret"),
        tool("search", json!({"pattern": "hidden"})),
        write("../captures/a"),
    ]);
    let call = Call {
        task: AgentTask {
            writable: vec![root.join("captures")],
            ..bench.call(Role::Capturer).task
        },
        ..bench.call(Role::Capturer)
    };
    let (results, answer) = results(&bench, &[], call, steps);
    assert_eq!(
        (answer.denied.len(), &results[7..]),
        (7, &["(nothing)".to_owned(), "Written.".into()][..])
    );
    assert_eq!(bench.read("../outside/new"), "(no file)");
}

#[test]
fn the_gate_can_run_commands_but_gets_no_tool_that_edits() {
    let bench = Bench::new();
    let steps = vec![bash("echo ran"), write("made")];
    let (results, _) = results(&bench, &[], bench.call(Role::Gate), steps);
    assert_eq!((results[0].as_str(), bench.read("made").as_str()), ("ran\n", "(no file)"));
}

#[test]
fn a_reading_role_can_only_read() {
    let bench = Bench::new();
    bench.write("src/a.rs", "fn one() {}\nfn two() {}\n");
    bench.write("b.txt", "two\n");
    let search = tool("search", json!({"pattern": "t.o", "glob": "*.rs"}));
    let steps = vec![bash("echo > made"), search, write("made"), read("src")];
    let (results, _) = results(&bench, &[], bench.call(Role::Judge), steps);
    assert_eq!([&results[1], &results[3]], ["src/a.rs:2: fn two() {}\n", "src/a.rs\n"]);
    assert_eq!(bench.read("made"), "(no file)");
    let (_, requests) = play(&bench, &[], bench.call(Role::Architect), vec![say("{}")]);
    assert!(requests[0].body["tools"].is_null() && !requests[0].mentions("b.txt"));
}

#[test]
fn a_command_has_a_deadline_a_deny_list_and_no_key() {
    let bench = Bench::new().with("OPENAI_API_KEY", KEY).with("PORT", "1234");
    let steps = vec![
        bash("echo \"$OPENAI_API_KEY:$PORT\"; exit 3"),
        tool("bash", json!({"command": "echo started; sleep 600", "timeout": 1})),
        bash("echo > ran; exit; git push"),
    ];
    let (results, answer) = results(&bench, &[], bench.call(Role::Builder), steps);
    assert_eq!(results[0], "Error: exit 3\n:1234\n");
    assert!(results[1].contains("ended after") && results[2].contains("refused"), "{results:?}");
    assert_eq!((answer.denied.len(), bench.read("ran")), (1, "(no file)".into()));
}

#[test]
fn images_reach_the_model_as_images() {
    for (agent, mark) in
        [("anthropic", r#""media_type":"image/png""#), ("openai", "data:image/png;base64,")]
    {
        let bench = Bench::new();
        image::RgbImage::new(2, 2).save(bench.folder.join("A.png")).unwrap();
        let call = Call {
            task: AgentTask { attachments: vec!["A.png".into()], ..bench.call(Role::Judge).task },
            ..bench.call(Role::Judge)
        };
        let steps = vec![read("A.png"), error(400, "image input is not supported"), say("{}")];
        let (answer, requests) = play(&bench, &[("agent", agent)], call, steps);
        let counts: Vec<_> =
            requests.iter().map(|it| it.body.to_string().matches(mark).count()).collect();
        assert_eq!((answer.reply.as_str(), counts), ("{}", vec![1, 2, 1]));
    }
}
