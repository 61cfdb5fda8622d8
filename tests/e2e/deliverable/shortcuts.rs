//! A draft is tried against a wrong build, and hands on its spec and what was guessed.

use super::{assert_untouched, brief, deliverable, project, set_drafts};
use crate::harness::{Project, has, lacks};

const WEAK: &str = r#"echo "got $(sh double 2)"; test "$(sh double 2)" = 4"#;
const STRONG: &str =
    r#"echo "got $(sh double 21)"; test "$(sh double 2) $(sh double 21)" = "4 42""#;
const LAZY: &str = "echo 'echo 4 # LAZY' > double; echo '- **WRONG D1:** it always prints 4'";

fn with_lazy_shortcutter(drafts: &[String]) -> Project {
    let project = project();
    project.write("double", "echo 0\n").commit().role("interviewer", r#"echo '{"done":true}'"#);
    set_drafts(
        project.role("shortcutter", LAZY),
        &Vec::from_iter(drafts.iter().map(String::as_str)),
    );
    project
}

fn calls(project: &Project) -> [usize; 2] {
    ["shortcutter", "drafter"].map(|role| project.calls_of(role))
}

fn with_hidden(check: &str) -> String {
    brief(&[WEAK, check]).replace("Statement 2\n", "Statement 2\n- Hidden: yes\n")
}

#[test]
fn a_weak_check_goes_back_with_the_wrong_build_and_the_user_sees_what_stops_it() {
    let project = with_lazy_shortcutter(&[brief(&[WEAK]), brief(&[STRONG])]);

    let run = deliverable(&project, &["double numbers", "--yes"]);

    run.exits(0).says("echo 4 # LAZY\nD1  it always prints 4\n    ✓ now stopped by D1 (got 4)");
    has(&project.prompt("drafter", 0), "+echo 4 # LAZY");
    assert_eq!((calls(&project), project.read("deliverable.md")), ([2, 2], brief(&[STRONG])));
    assert_eq!(project.read("double"), "echo 0\n");
}

#[test]
fn a_check_may_be_made_stricter_in_an_asset_alone() {
    let project = with_lazy_shortcutter(&[brief(&[r#"bash "$ASSETS/check""#])]);
    let write = |check| format!("echo '{check}' > \"$ASSETS/check\"");
    project.role(
        "drafter",
        &format!(
            r#"if once first; then {}; cat "$T/drafts/0"; else {}; echo Done.; fi"#,
            write(WEAK),
            write(STRONG)
        ),
    );
    deliverable(&project, &["double numbers", "--yes"]).exits(0).says("now stopped by D1");
}

#[test]
fn what_two_more_drafts_do_not_stop_is_shown_as_open() {
    let project = with_lazy_shortcutter(&[brief(&[WEAK]), brief(&[&format!("{WEAK}; true")])]);
    deliverable(&project, &["double numbers", "--yes"]).exits(0).says("still open");
    assert_eq!(calls(&project), [1, 3]);
}

#[test]
fn a_wrong_build_that_any_check_catches_is_no_finding() {
    for draft in [brief(&[STRONG]), with_hidden(STRONG), brief(&[WEAK, "! grep LAZY double"])] {
        let project = with_lazy_shortcutter(&[draft]);
        deliverable(&project, &["double numbers", "--yes"])
            .exits(0)
            .says("No wrong build got through");
        assert_eq!(calls(&project), [1, 1]);
    }
}

#[test]
fn the_shortcutter_sees_what_a_builder_sees() {
    let project = with_lazy_shortcutter(&[with_hidden(STRONG)]);
    project.write("deliverable.assets/hidden/answers", "").write("deliverable.assets/sample", "");
    project.role("shortcutter", r#"ls "$ASSETS" > "$T/saw""#);
    deliverable(&project, &["double numbers", "--yes"]).exits(0);
    assert_eq!(project.noted("saw"), "sample\n");
    has(&project.prompt("shortcutter", 0), WEAK);
    lacks(&project.prompt("shortcutter", 0), "21");
}

#[test]
fn drafting_goes_on_without_a_shortcutter() {
    let project = with_lazy_shortcutter(&[brief(&[WEAK])]);
    deliverable(&project, &["double", "numbers", "--yes", "--no-shortcuts", "--out", "a.md"])
        .exits(0);
    assert_eq!(calls(&project), [0, 1]);
    project.role("shortcutter", "echo unknown role >&2; exit 1");
    deliverable(&project, &["double numbers", "--yes"]).exits(0).says("No wrong build was tried");
}

#[test]
fn any_brief_can_be_tried_and_a_definition_left_undone_hides_no_finding() {
    let project = with_lazy_shortcutter(&[]);
    project.write("deliverable.md", brief(&[WEAK, "ls other"])).commit();

    let problems =
        &deliverable(&project, &["check", "--shortcuts", "--json"]).exits(0).json()["problems"];

    assert_eq!(
        (&problems[0]["definition"], &problems[0]["severity"]),
        (&"D1".into(), &"warning".into())
    );
    has(problems[0]["message"].as_str().unwrap(), "it always prints 4");
    assert_untouched(&project);
}

#[test]
fn checks_that_stop_at_the_same_error_are_named() {
    let project = project();
    project.brief(&["./tool a; ls a", "echo own; false", "./tool b"]);
    deliverable(&project, &["check"]).exits(0).says("D1, D3 all stop at");
}

#[test]
fn the_spec_reaches_builder_and_gate_and_answers_taken_unasked_reach_the_commit() {
    let project = project();
    project.write("../notes.md", "Errors go to stderr.\n");
    project.role("all", r#"[ "$LOOP_ROUND" = 0 ] || { ls "$ASSETS"; cat "$ASSETS/spec.md"; } > "$T/saw-$LOOP_ROLE""#);
    deliverable(&project, &["--from", "../notes.md", "--yes", "--commit-assets"]).exits(0);

    project.run(&["--no-polish"]).exits(0);

    assert_eq!(project.noted("saw-builder"), "spec.md\nErrors go to stderr.\n");
    has(&project.noted("saw-gate"), "Errors go to stderr.");
    for role in ["builder", "gate"] {
        has(&project.prompt(role, 1), "$ASSETS/spec.md");
    }
    has(&project.sh("git log -1 --format=%b"), "assumption: Which word greets? → Hello");
    set_drafts(&project, &[&brief(&["ls next"])]);
    deliverable(&project, &["more of it", "--yes"])
        .exits(0)
        .says("If this follows up \"Greet by name\"");
    has(&project.prompt("drafter", 0), "promised: Statement 1");
}

#[test]
fn the_browser_helper_stays_only_if_a_check_uses_it() {
    for (check, assets) in
        [("ls a", "interview.md"), (r#"cat "$ASSETS/browser.mjs" a"#, "browser.mjs interview.md")]
    {
        let project = with_lazy_shortcutter(&[brief(&[check])]);
        deliverable(&project, &["a page", "--yes", "--no-shortcuts"]).exits(0);
        assert_eq!(project.sh("cd deliverable.assets; echo *"), assets);
    }
}
