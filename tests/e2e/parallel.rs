//! The architect's plans, and builders and judges at work at the same time.

use std::collections::BTreeSet;

use crate::harness::{Project, has, lacks};
use crate::helpers::briefs::{brief, capture, scores};

const QUICK: [&str; 2] = ["--gate=checks", "--no-polish"];
const ONE_EACH: &str = r#"echo '{"tasks":[{"definitions":["D1"]},{"definitions":["D2"]}]}'"#;
/// Waits until the calls for both definitions have started, so it hangs unless they are parallel.
const WAIT_FOR_BOTH: &str = r#"touch "$T/$LOOP_ROLE-$LOOP_DEFINITIONS"
    until [ -e "$T/$LOOP_ROLE-D1" ] && [ -e "$T/$LOOP_ROLE-D2" ]; do sleep 0.02; done"#;

#[test]
fn an_unusable_plan_or_a_forgotten_definition_falls_back_to_one_task() {
    let project = Project::new();
    project.write("code", "SOURCE\n");
    let checks = [2, 3, 3, 4].map(|round| format!("test -f round-{round}"));
    project.brief(&checks.each_ref().map(String::as_str));
    project.role(
        "architect",
        r#"ls -A >> "$T/folder"
        case $LOOP_ROUND in
        1) if once prose; then echo 'First, think.'; else echo '{"tasks":[]}'; fi ;;
        2) echo '{"tasks":[{"definitions":["d3","D9"],"order":"Begin at the end."},
                           {"definitions":["D7"],"order":null},{"definitions":["D1"]}]}' ;;
        3) echo '{"tasks":[{"definitions":["D1"],"order":"It passes already."}]}' ;;
        esac"#,
    );
    project.builder(
        r#"ls > "$T/saw-$LOOP_DEFINITIONS"; touch round-$LOOP_ROUND; echo 'Tried a file.'
        if grep -q 'Begin at the end' "$PROMPT"; then echo $LOOP_DEFINITIONS >> "$T/ordered"; fi"#,
    );

    project.result(&QUICK, 0);

    let calls = [
        "architect 1 D1 D2 D3 D4",
        "architect 1 D1 D2 D3 D4",
        "builder 1 D1 D2 D3 D4",
        "architect 2 D1 D2 D3 D4",
        "builder 2 D3",
        "builder 2 D1",
        "builder 2 D2 D4",
        "architect 3 D2 D3 D4",
        "builder 3 D2 D3 D4",
        "builder 4 D4",
    ];
    assert_eq!(project.calls(), calls);
    has(&project.noted("saw-D1"), "round-2");
    assert_eq!(project.noted("ordered"), "D3\n");
    has(&project.prompt("architect", 2), "Tried a file.");
    lacks(&project.prompt("architect", 2), "SOURCE");
    assert_eq!(project.noted("folder"), "");
}

#[test]
fn builders_work_at_once_each_with_its_own_worktree_slot_and_port() {
    let project = Project::new();
    let sections = "## Setup\n```sh\necho $LOOP_SLOT > slot\necho $LOOP_SLOT >> \"$T/up\"\n```\n\
                    ## Teardown\n```sh\necho $LOOP_SLOT >> \"$T/down\"\n```";
    brief(&project, sections, &[capture("", "cat D1"), capture("", "cat D2")]);
    project.role("architect", ONE_EACH).role("judge", &format!("{WAIT_FOR_BOTH}\n{}", scores("9")));
    project.builder(&format!(
        r#"echo built > $LOOP_DEFINITIONS; {WAIT_FOR_BOTH}
        [ "$(cat slot) $(echo D?)" = "$LOOP_SLOT $LOOP_DEFINITIONS" ] &&
        printf '%s\n' "$PWD" $LOOP_SLOT $PORT >> "$T/own""#
    ));

    assert_eq!(project.result(&[&QUICK[..], &["--jobs=2"]].concat(), 0)["rounds"], 1);

    assert_eq!(project.noted("own").lines().collect::<BTreeSet<_>>().len(), 6);
    assert_eq!(project.sh("git ls-files"), "D1\nD2\nREADME.md");
    assert_eq!(project.sh(r#"sort "$T/up""#), project.sh(r#"sort "$T/down""#));
    assert_eq!(project.sh("git worktree list | wc -l"), "1");
}

#[test]
fn a_conflict_loses_no_work_and_spends_no_round() {
    let project = Project::new();
    project.write("list", "start\n");
    project.brief(&["grep D1 list", "grep D2 list"]).role("architect", ONE_EACH);
    // Only a first attempt makes the picture, which no patch in a prompt could carry.
    project.builder(&format!(
        r#"if once $LOOP_DEFINITIONS; then printf '\0picture' > $LOOP_DEFINITIONS.bin; fi
        echo $LOOP_DEFINITIONS >> list; {WAIT_FOR_BOTH}"#
    ));

    let finished = project.run(&[&QUICK[..], &["--jobs=2", "--rounds=1"]].concat());

    finished.exits(0).says("conflicts, and will be redone");
    assert_eq!(project.calls_of("builder"), 3);
    assert_eq!(project.sh("sort list"), "D1\nD2\nstart");
    assert_eq!(project.read("D1.bin") + &project.read("D2.bin"), "\0picture\0picture");
    let redone = project.calls().pop().unwrap().replace("builder 1 ", "");
    has(&project.prompt("builder", 1), &format!(" start\n+{redone}\n"));
}
