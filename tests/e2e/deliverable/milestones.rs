//! A large goal, split by `deliverable split` or by `implement-loop auto`; and a spec on stdin.

use super::*;
use crate::harness::{has, lacks};

const SPLITS: &str = r#"grep -q milestones "$PROMPT" || { echo '{"done":true}'; exit; }
echo '{"done":true,"milestones":[{"title":"Part one","goal":"One."},{"title":"Part two/..","goal":"Two."},{"title":"Part three","goal":"Three."}]}'"#;
const DRAFTS: &str = r#"part=$(grep -o 'for milestone [0-9]' "$PROMPT" | tr -cd 0-9); echo "$part $(ls)" >> "$T/drafted"
printf '# Part %s\n\n### D1: It is there\n```sh check\nls part-%s\n```\n' ${part:-0} ${part:-0}"#;
const BUILDS: &str = r#"touch $(grep -o 'part-[0-9]' "$PROMPT" | head -n 1)"#;

fn splitting_project() -> Project {
    let mut project = project();
    project.set("DONEWHEN_POLISH", "false").set("DONEWHEN_SHORTCUTS", "false");
    project
        .role("interviewer", SPLITS)
        .role("drafter", DRAFTS)
        .builder(BUILDS)
        .role("all", "echo COST 0.25 >&2");
    project
}

#[test]
fn split_writes_briefs_that_a_queue_runs_and_goes_on_after_a_failure() {
    let project = splitting_project();
    project.role("drafter", &format!(r#"grep -q 'milestone 2' "$PROMPT" && once fails && {{ echo 'Invalid API key' >&2; exit 1; }}; {DRAFTS}"#));
    deliverable(&project, &["split", "three parts", "--yes"])
        .exits(1)
        .says("`deliverable split` goes on");
    let names =
        ["01-part-one", "02-part-two", "03-part-three"].map(|it| format!("milestones/{it}.md"));
    deliverable(&project, &["split", "--yes"])
        .exits(0)
        .says(&format!("implement-loop queue {}", names.join(" ")));

    has(&project.read(&names[2]), "# Part 3\n- After: 02-part-two.md\n- Keeps: 02-part-two.md\n");
    assert_eq!((project.calls_of("interviewer"), project.calls_of("drafter")), (1, 4));
    project.run(&["history"]).says("of which $2.00 went on drafting");
    deliverable(&project, &["split", "more", "--yes"]).exits(2).says("exists already");
    project.run(&[&names[1]]).exits(2).says("01-part-one.md, which has not landed");
    let list = project.result(&["queue", &names[0], &names[1], &names[2]], 0);
    assert_eq!(list[2]["definitions"].as_array().unwrap().len(), 3);
    assert_eq!(project.sh("git ls-files"), "README.md\npart-1\npart-2\npart-3");
}

#[test]
fn auto_drafts_each_milestone_when_its_turn_comes_and_holds_it_to_those_before() {
    let project = splitting_project();
    project
        .builder(&format!("{BUILDS}; [ -e part-3 ] && once breaks && rm part-1 || touch part-1"));
    let list = project.result(&["auto", "three parts"], 0);
    assert_eq!(Vec::from_iter((0..3).map(|it| list[it]["rounds"].as_u64().unwrap())), [1, 1, 2]);
    has(&project.noted("drafted"), "3 README.md\npart-1\npart-2");
    assert_eq!((project.landed().len(), project.calls_of("interviewer")), (3, 1));
    project
        .run(&["history"])
        .says(&format!("The cost is ${:.2}", 0.25 * project.calls().len() as f64));
    assert_eq!(project.result(&["auto", "history"], 0)[0]["stamp"], list[2]["stamp"]);
    assert_eq!(project.result(&["auto", "all at once", "--no-split"], 0)["title"], "Part 0");
}

#[test]
fn a_spec_on_stdin_reaches_the_builders_and_no_commit() {
    let spec = "The greeting is that of the secret customer list of the northern office.\n";
    let project = project();
    project.builder(&format!(r#"cat "$ASSETS/spec.txt" > "$T/spec"; {BUILDER}"#));
    let mut auto = project.command(env!("CARGO_BIN_EXE_implement-loop"));
    auto.args(["auto", "--from", "-", "--land", "never"]);
    run_with_input(&project, auto, spec).exits(0);
    assert_eq!(project.noted("spec"), spec);
    deliverable_with_input(&project, &["--from", "-", "--yes"], spec).exits(0);
    assert_eq!(project.read("deliverable.assets/spec.txt"), spec);
    lacks(&crate::helpers::remote::history(&project), "northern office");
    deliverable_with_input(&project, &["--from", "-", "--yes"], " \n")
        .exits(2)
        .says("stdin is empty");
}
