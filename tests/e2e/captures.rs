//! Evidence: pixels, `steps` and their replay scripts, and `Serve`.

use serde_json::json;

use crate::harness::{Project, has, lacks, states};
use crate::helpers::briefs::{brief, capture, page, scores};

fn steps() -> String {
    "```steps\nOpen the list and take a picture.\n```".into()
}

#[test]
fn the_builder_gets_what_code_can_measure_and_the_judge_gets_the_images() {
    let project = Project::new();
    project
        .write("deliverable.assets/mock.png", page(10))
        .write("deliverable.assets/low.png", page(12));
    let (target, shoot) = ("- Target: deliverable.assets/mock.png", r#"cp page "$CAPTURES/shot""#);
    let definitions = [
        capture(&format!("{target}\n- Tolerance: 1%"), shoot),
        capture(&format!("{target}\n- Tolerance: 10%"), shoot),
        capture(target, shoot),
        capture(&format!("{target}\n- Hidden: yes"), shoot),
    ];
    brief(&project, "", &definitions);
    project.needs("cmp").builder(
        r#"if [ $LOOP_ROUND = 1 ]; then cp "$ASSETS/low.png" page; else
        cp -R .deliverable/pictures "$T/pictures"; cp "$ASSETS/mock.png" page; fi"#,
    );
    let by_likeness = scores("$(cmp -s A.png target.png && echo 10 || echo 7)");
    project.role("judge", &format!("echo * >\"$T/folder\"; {by_likeness}"));

    assert_eq!(project.result(&["--no-polish"], 0)["rounds"], 2);

    let prompt = project.prompt("builder", 2);
    let measured = "The capture is 64x32 and the target is 64x32. 7.81% of the pixels differ.\n\
        - At x 8, y 10, width 40, height 10: 40.00% of it differs; it is 2 px lower than in the target.";
    assert!(project.calls().contains(&"builder 2 D1 D3 D4".into()));
    has(&prompt, &format!("{measured}\nAt most 1% may differ."));
    has(&prompt, &format!("(scored 7, needs 8)\n\nMeasured against the target:\n{measured}"));
    has(&prompt, "- .deliverable/pictures/D3-diff.png");
    assert_eq!(
        project.sh(r#"cd "$T/pictures"; echo *"#),
        "D1-capture-shot.png D1-diff.png D1-target.png D3-capture-shot.png D3-diff.png D3-target.png"
    );
    let diff = image::open(project.scratch.join("pictures/D3-diff.png")).unwrap().into_rgb8();
    assert_eq!([10, 14].map(|y| diff[(20, y)].0), [[255, 0, 0], [192, 192, 224]]);
    assert_eq!(project.noted("folder"), "A.png measurements.txt target.png\n");
    has(&project.prompt("judge", 1), measured);
    assert_eq!(project.calls_of("judge"), 4);
    assert_eq!(project.sh("git ls-files"), "README.md\npage");
}

#[test]
fn evidence_from_a_capturer_that_changed_the_code_is_thrown_away() {
    let project = Project::new();
    brief(&project, "", &[steps()]);
    project.builder("touch list").role("judge", &scores("10"));
    project.role("capturer", r#"echo fixed >> README.md; echo good > "$CAPTURES/list.txt""#);

    project.run(&["--rounds", "1"]).exits(3).says("The capturer changed README.md");

    assert_eq!(project.calls_of("judge"), 0);
}

#[test]
fn a_replay_script_stands_in_for_the_capturer_until_it_fails() {
    let project = Project::new();
    brief(&project, "", &[steps()]);
    project.builder("rm -f list-*; echo $((LOOP_ROUND * 2)) > list-$((LOOP_ROUND / 3))");
    project.role(
        "capturer",
        r#"if once crash; then echo half > "$CAPTURES/half.txt"; exit 1; fi
        echo "cp $(echo list-*) \"\$CAPTURES/list.txt\"" > "$CAPTURES/replay.sh"
        sh "$CAPTURES/replay.sh"; touch litter "$CAPTURES/.DS_Store"
        echo 'It looks perfect.'"#,
    );
    project.role("judge", &format!("echo * >>\"$T/folders\"; {}", scores("$(cat A.txt)")));

    let finished = project.run(&["--no-polish"]);

    finished.exits(0);
    let calls = "builder 1,capturer 1,capturer 1,judge 1,builder 2,judge 2,\
                 builder 3,capturer 3,judge 3,builder 4,judge 4,gate 4";
    assert_eq!(project.calls().join(",").replace(" D1", ""), calls);
    has(&project.prompt("capturer", 1), "Open the list and take a picture.");
    lacks(&project.prompt("judge", 1), "perfect");
    assert_eq!(project.noted("folders"), "A.txt\n".repeat(4));
    assert_eq!(project.sh("git ls-files; cat README.md"), "README.md\nlist-1\nA project.");
    has(&project.record("replays/D1.sh"), "list-1");
}

#[test]
fn capturers_take_turns_across_runs_and_new_excuses_are_the_same_gap() {
    let (first, mut second) = (Project::new(), Project::new());
    let shared = first.scratch.to_str().unwrap();
    second.set("HOME", first.home.to_str().unwrap()).set("BROWSER", &format!("{shared}/browser"));
    for project in [&first, &second] {
        brief(project, "", &[steps()]);
    }
    first.role(
        "capturer",
        r#"touch "$T/browser"; until [ -e "$T/go" ]; do sleep 0.02; done; rm "$T/browser"
        echo "No browser, excuse $LOOP_ROUND.""#,
    );
    second.role("capturer", r#"[ ! -e "$BROWSER" ] || echo clash > "$T/clash""#);
    let running = first.start(&["--json"]);
    first.wait_for("browser");
    let waiting = second.start(&["--rounds=1"]);
    let pulse = "cat .git/donewhen/runs/*/pulse.json 2>&1 || true";
    crate::harness::wait_until("the queue", || second.sh(pulse).contains("another run's capturer"));
    assert_eq!(second.calls_of("capturer"), 0);
    first.sh(r#"touch "$T/go""#);

    let result = running.wait().exits(3).json();
    waiting.wait().exits(3);

    assert_eq!((second.calls_of("capturer"), second.noted("clash")), (1, String::new()));
    assert_eq!((states(&result), &result["rounds"]), ("stuck".into(), &json!(3)));
    has(result["definitions"][0]["gap"].as_str().unwrap(), "No browser, excuse 3.");
    assert_eq!(first.calls_of("judge"), 0);
}

#[test]
fn a_serve_that_never_answers_is_the_builders_gap_and_costs_no_judge() {
    let project = Project::new();
    let definitions = [
        "```sh check\necho refused; false\n```".into(),
        capture("", "echo an error page"),
        steps(),
    ];
    brief(&project, "## Serve\n```sh\nsh server\n```", &definitions);
    project.write("server", "echo $$ > \"$T/server\"; echo warming up; exec sleep 600").commit();
    project.builder(r#"echo 'echo "cannot bind $PORT"; exit 7' > server"#);

    let result = project.result(&["--setup-timeout=2s"], 3);

    assert_eq!((states(&result), &result["rounds"]), ("stuck stuck stuck".into(), &json!(3)));
    has(
        &project.prompt("builder", 1),
        "Serve never answered on $PORT: it had 2s. It printed:\nwarming up",
    );
    for definition in result["definitions"].as_array().unwrap() {
        has(
            definition["gap"].as_str().unwrap(),
            "with exit code 7. It printed:\ncannot bind $PORT",
        );
    }
    assert_eq!(project.calls_of("judge") + project.calls_of("capturer"), 0);
    project.sh(r#"! kill -0 "$(cat "$T/server")""#);
}

#[test]
fn claude_code_as_a_judge_is_sent_the_capture_and_the_target_as_images() {
    let mut project = Project::new();
    project.write("deliverable.assets/mock.png", page(10)).write("page.png", page(12));
    brief(&project, "", &[capture("- Target: $ASSETS/mock.png", r#"cp page.png "$CAPTURES""#)]);
    project.set("DONEWHEN_JUDGE_AGENT", "claude").sh(r#"cat > "$T/bin/claude" <<'END'
#!/bin/sh
[ "$1" = -p ] || { echo '{"loggedIn":true}'; exit; }
cat > "$T/sent"
echo '{"type":"result","structured_output":{"evidence":"alike","score":9,"gap":""}}'
END
        chmod +x "$T/bin/claude""#);

    project.builder("touch work").result(&["--no-polish"], 0);

    let sent: serde_json::Value = serde_json::from_str(&project.noted("sent")).unwrap();
    let blocks = &sent["message"]["content"];
    for (at, name) in [(1, "A.png:"), (3, "target.png:")] {
        assert_eq!((&blocks[at]["text"], &blocks[at + 1]["type"]), (&json!(name), &json!("image")));
    }
    assert_ne!(blocks[2]["source"]["data"], blocks[4]["source"]["data"]);
}
