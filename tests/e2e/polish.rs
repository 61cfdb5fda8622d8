//! Polish is gated, and is repaired or reverted if it breaks a check.

use serde_json::{Value, json};

use crate::harness::{Project, has};

/// A project whose builder makes the check pass in the only round that it has.
fn passing_in_one_round() -> Project {
    let project = Project::new();
    project.write("test.sh", "#!/bin/sh\ngrep works code\n").write("api", "frozen\n");
    project.brief_with("## Out of scope\n- A new logo.\n\n## Protected\n- api", &["./test.sh"]);
    project.builder("if [ $LOOP_ROUND = 1 ]; then echo 'works, wordily' > code; fi");
    project
}

/// Runs the project. Returns the result's `polish` and the roles called after the first gate.
fn polish(project: &Project) -> (Value, String) {
    let result = project.result(&["--rounds=1"], 0);
    assert_eq!((&result["rounds"], &result["gate"]), (&json!(1), &json!("agent")));
    assert_eq!(project.landed().len(), 1);
    let calls = project.calls();
    let roles: Vec<_> = calls.iter().map(|call| call.split(' ').next().unwrap()).collect();
    assert_eq!(roles[..2], ["builder", "gate"]);
    (result["polish"].clone(), roles[2..].join(" "))
}

#[test]
fn polishers_that_change_and_say_nothing_or_touch_only_protected_files_cost_one_call_each() {
    let project = passing_in_one_round();
    project.role("simplifier", "echo 'exit 0' > test.sh; rm api");
    project.role("code-reviewer", r#"cat api > "$T/api""#);

    assert_eq!(polish(&project), (json!("unchanged"), "simplifier code-reviewer".into()));

    assert_eq!([project.noted("api"), project.read("api")], ["frozen\n"; 2]);
    has(&project.record("report.md"), "polish: a polisher edited api, test.sh; put back");
    for role in ["simplifier", "code-reviewer"] {
        has(&project.prompt(role, 2), "A new logo.");
        has(&project.prompt(role, 2), "api, test.sh");
    }
}

#[test]
fn a_silent_change_to_the_whole_range_is_gated_and_kept() {
    let project = passing_in_one_round();
    project.role("simplifier", "echo works > code");
    project.role(
        "code-reviewer",
        r#"git diff "$(grep -Eo '[0-9a-f]+\.\.HEAD' "$PROMPT" | head -n 1)" > "$T/range"
        echo tested > more"#,
    );

    assert_eq!(polish(&project), (json!("kept"), "simplifier code-reviewer gate".into()));

    has(&project.prompt("simplifier", 2), "+works, wordily\n");
    has(&project.noted("range"), "+++ b/code\n@@ -0,0 +1 @@\n+works\n");
    assert_eq!(project.read("code") + &project.read("more"), "works\ntested\n");
}

#[test]
fn what_a_polisher_breaks_is_repaired() {
    let project = passing_in_one_round();
    project.role("simplifier", "echo broken > code; touch tidy");
    project.builder("if [ $LOOP_ROUND != 3 ]; then echo works $LOOP_ROUND > code; fi");

    let calls = "simplifier code-reviewer builder builder gate";
    assert_eq!(polish(&project), (json!("repaired"), calls.into()));

    assert_eq!(project.read("code") + &project.read("tidy"), "works 4\n");
}

#[test]
fn after_two_repairs_in_vain_the_tree_that_passed_lands() {
    let project = passing_in_one_round();
    project.role("code-reviewer", "echo 'works, by a trick' > code; touch tidy");
    let veto =
        r#"{"definitions":[{"id":"D1","evidence":"code","verdict":"fail","gap":"A trick."}]}"#;
    project.role("gate", &format!("if grep -q trick code; then echo '{veto}'; else agree; fi"));

    let calls = "simplifier code-reviewer gate builder gate builder gate";
    assert_eq!(polish(&project), (json!("reverted"), calls.into()));

    assert_eq!(
        project.sh("cat code; git ls-files"),
        "works, wordily\nREADME.md\napi\ncode\ntest.sh"
    );
}

#[test]
fn a_polisher_waits_out_a_limit_but_cannot_hold_up_the_landing() {
    let project = passing_in_one_round();
    project.role("simplifier", "echo 'it crashed' >&2; exit 1");
    project.role("code-reviewer", "if once limit; then echo 'usage limit reached' >&2; exit 1; fi");

    let calls = "simplifier simplifier simplifier code-reviewer code-reviewer";
    assert_eq!(polish(&project), (json!("unchanged"), calls.into()));

    has(&project.record("report.md"), "the simplifier was left out");
}

/// A stand-in for Claude Code. Its first review is a recording of one that hit a usage limit, said
/// so in an event, and exited 0.
#[test]
fn claude_code_polishes_with_its_own_commands_and_a_limit_is_no_finished_review() {
    let mut project = passing_in_one_round();
    let recording = "shared/tests/agents/streams/claude/code-review-usage-limit.jsonl";
    let recording = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(recording);
    project.set("RECORDING", recording.to_str().unwrap());
    project
        .set("DONEWHEN_SIMPLIFIER_AGENT", "claude")
        .set("DONEWHEN_CODE_REVIEWER_AGENT", "claude");
    project.sh(r#"cat > "$T/bin/claude" <<'END'
#!/bin/sh
[ "$1" = -p ] || { echo '{"loggedIn":true}'; exit; }
command=$(sed 's/.*"content":"\([^"]*\)".*/\1/'); echo "$command" >> "$T/commands"
for arg; do case $arg in --append-*-prompt-file=*) cat "${arg#*=}" >> "$T/orders" ;; esac; done
case $(($(wc -l < "$T/commands"))) in
1) git diff --name-only "${command##* }" > "$T/range" ;;
2) sed 's/"resetsAt":[0-9]*/"resetsAt":1/g; s/ · resets [^"]*//g' "$RECORDING"; exit ;;
3) echo works > code ;;
esac
echo '{"type":"result","result":"Done."}'
END
        chmod +x "$T/bin/claude""#);

    assert_eq!(polish(&project), (json!("kept"), "gate".into()));

    let commands = project.sh(r#"sed 's/[0-9a-f]*\.\.HEAD/RANGE/' "$T/commands""#);
    let review = "/code-review high --fix RANGE";
    assert_eq!(commands, format!("/simplify RANGE\n{review}\n{review}"));
    assert_eq!([project.noted("range"), project.read("code")], ["code\n", "works\n"]);
    assert_eq!(project.noted("orders").matches("A new logo.").count(), 3);
}
