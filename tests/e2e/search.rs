//! Rounds as a search: where each starts, several attempts, the ladder and `$LOOP_CHECK`.

use rustix::process::Signal;

use crate::harness::{Project, has, lacks};

const QUICK: [&str; 3] = ["--no-polish", "--gate", "checks"];

fn with(args: &[&'static str]) -> Vec<&'static str> {
    [&QUICK, args].concat()
}

fn tracked(project: &Project) -> String {
    project.sh("echo $(git ls-files)")
}

#[test]
fn a_dead_end_is_dropped_and_offered_as_a_patch_and_every_view_says_so() {
    let project = Project::new();
    project.brief(&["test -f answer"]).builder(
        r#"if [ $LOOP_ROUND -lt 3 ]; then echo $LOOP_ROUND > dead-end; touch useful
        else git apply --include=useful .deliverable/dropped.patch; touch answer; fi"#,
    );

    project.run(&QUICK).exits(0).says("0 1 0   3: a repair moved nothing");

    assert_eq!(tracked(&project), "README.md answer useful");
    has(&project.prompt("builder", 3), "(dropped, so not in the folder)");
    has(&project.prompt("builder", 3), ".deliverable/dropped.patch");
    let why = "Round 3 started from the baseline, the best tree: a repair moved nothing.";
    project.run(&["report"]).exits(0).says(why);
    project.run(&["report", "--html", "../page.html"]).exits(0);
    has(&project.read("../page.html"), why);
    let mut retro = project.command(env!("CARGO_BIN_EXE_retro"));
    project.launch(retro.arg("--facts")).wait().exits(0).says(why);
}

#[test]
fn fresh_shows_nothing_of_a_failed_attempt_but_its_notes() {
    let project = Project::new();
    project.write("answer", "none\n").brief(&["cat answer; grep -x right answer"]).builder(
        r#"cat answer >> "$T/saw"; ls -A .deliverable >> "$T/saw" 2>/dev/null
        if once wrong; then echo BAD-IDEA > answer; echo 'Tried BAD-IDEA.'; echo 'NOTE: use make'
        else echo right > answer; fi"#,
    );

    project.run(&with(&["--retry", "fresh"])).exits(0);

    assert_eq!(project.noted("saw"), "none\nnone\n");
    lacks(&project.prompt("builder", 2), "BAD-IDEA");
    has(&project.prompt("builder", 2), "use make");
}

#[test]
fn a_builder_that_was_cut_short_is_continued() {
    let project = Project::new();
    project.brief(&["test -f answer"]);
    project.builder("touch part$LOOP_ROUND; [ $LOOP_ROUND = 3 ] && touch answer");
    project.run(&QUICK).exits(0);
    assert_eq!(tracked(&project), "README.md answer part1 part2 part3");
}

/// Each call of the builder gets the next number as `$n`.
const NUMBERED: &str = r#"n=1; until mkdir "$T/call$n" 2>/dev/null; do n=$((n + 1)); done
    ls >> "$T/saw"; cp "$PROMPT" "$T/call$n/prompt"; touch attempt$n"#;

#[test]
fn attempts_are_independent_and_end_with_the_first_that_passes() {
    let project = Project::new();
    project.brief(&["ls; test -f answer"]);
    project.builder(&format!("{NUMBERED}; [ $n != 2 ] || touch answer; echo Said $n"));

    assert_eq!(project.result(&with(&["--attempts", "4"]), 0)["rounds"], 1);

    assert_eq!(
        (tracked(&project).as_str(), project.calls().len()),
        ("README.md answer attempt2", 2)
    );
    lacks(&project.noted("saw"), "attempt");
    assert_eq!(project.noted("call1/prompt"), project.noted("call2/prompt"));
    has(&project.record("rounds/1/attempt-1/check/D1.txt"), "attempt1");
    project.run(&["report"]).says("Of 2 attempts, it kept number 2.");
}

#[test]
fn the_checks_pick_among_attempts_and_then_the_smaller_change_wins() {
    let project = Project::new();
    project.brief(&["test -f one", "test -f two", "test -f three", "test -f README.md"]);
    project.builder(&format!(
        "{NUMBERED}; case $n in 1) touch one two three; rm README.md;; 2) seq 99 > one;; 3) touch one;; esac"
    ));
    project.run(&with(&["--attempts", "4", "--jobs", "2", "--rounds", "1"])).exits(3);
    assert_eq!(tracked(&project), "README.md attempt3 deliverable.md one");
}

#[test]
fn an_attempt_that_gives_up_does_not_beat_one_that_tried() {
    let project = Project::new();
    project
        .brief(&["test -f answer"])
        .builder("if once idle; then echo 'IMPOSSIBLE D1: no'; else touch part; fi");
    project.run(&with(&["--attempts", "2", "--rounds", "1"])).exits(3);
    project.run(&["report"]).says("it kept number 2");
}

#[test]
fn attempts_survive_a_crash_and_a_prune() {
    let project = Project::new();
    project.brief(&["test -f one", "test -f two"]).builder(&format!(
        r#"{NUMBERED}; case $n in 1) touch one;; 3) touch "$T/in"; sleep 600;; esac"#
    ));
    let running = project.start(&with(&["--attempts", "3", "--rounds", "1"]));
    project.wait_for("in");
    running.signal(Signal::KILL);
    running.wait();
    project.sh("git gc -q --prune=now");

    project.run(&["resume"]).exits(3);

    assert_eq!(project.calls().len(), 4);
    has(&project.noted("call4/prompt"), "A builder was interrupted here");
    assert_eq!(tracked(&project), "README.md attempt1 deliverable.md one");
}

#[test]
fn attempts_count_against_the_budget() {
    let project = Project::new();
    project.brief(&["test -f answer"]).builder(&format!("{NUMBERED}; echo 'COST 0.60' >&2"));
    let result = project.result(&with(&["--attempts", "9", "--budget", "1"]), 3);
    assert_eq!((result["outcome"].as_str(), project.calls().len()), (Some("cost-limit"), 2));
}

#[test]
fn the_ladder_gives_each_builder_its_model_and_effort() {
    let project = Project::new();
    project.brief(&["test -f answer"]).builder(r#"echo $LOOP_MODEL $LOOP_EFFORT >> "$T/steps""#);
    project.run(&["--ladder", "small:lo"]).exits(2).says("`small:lo`, which is not MODEL:EFFORT");
    project.run(&["--ladder", "qwen3:8b:Low, large:high", "--model", "other"]).exits(3);
    assert_eq!(project.noted("steps"), "qwen3:8b low\nlarge high\nlarge high\n");
}

#[test]
fn a_builder_runs_the_visible_checks_as_the_loop_will() {
    let project = Project::new();
    let definitions = "### D1: Visible\n```sh check\necho GAP-$((6*7)); touch litter; test -f answer\n```\n\
                       ### D2: Sealed\n- Sealed: yes\n```sh check\necho SEALED-$((6*7)); test -f answer\n```\n\
                       ### D3: Rules\n```sh check\ngrep -x strict rules\n```\n";
    let brief = format!("# The job\n## Protected\n- rules\n## Definitions of done\n{definitions}");
    project
        .write("deliverable.assets/hidden/key", "")
        .write("rules", "strict\n")
        .write("deliverable.md", brief)
        .commit()
        .builder(
            r#"try() { "$LOOP_CHECK" "$@" >> "$T/said" 2>&1; echo $? >> "$T/codes"; }
        echo lax > rules; git init -q unsaved; try; try D9; touch answer; try d1 D3; ls > "$T/saw"
        ls -A unsaved >> "$T/saw"; find "$HOME" -name key >> "$T/saw""#,
        );

    project.run(&QUICK).exits(0);

    assert_eq!(project.noted("codes"), "3\n2\n0\n");
    for wanted in [
        "D1 fails.\nGAP-42",
        "D2 is hidden",
        "D3 passes",
        "without your changes: rules",
        "no definition `D9`",
    ] {
        has(&project.noted("said"), wanted);
    }
    lacks(&project.noted("said"), "SEALED-42");
    assert_eq!(project.noted("saw"), "README.md\nanswer\nrules\nunsaved\n.git\n");
    has(&project.prompt("builder", 1), "\"$LOOP_CHECK\"");
}

#[test]
fn a_check_that_a_builder_left_running_ends_with_the_builder() {
    let project = Project::new();
    project.brief(&[r#"[ ! -e slow ] || { touch "$T/in"; sleep 600; }; test -f answer"#]).builder(
        r#"touch slow; "$LOOP_CHECK" > /dev/null &
        until [ -e "$T/in" ]; do sleep 0.05; done; mv slow answer"#,
    );
    project.run(&QUICK).exits(0);
    assert!(!project.has_processes());
}

#[test]
fn a_prompt_says_each_thing_once_and_keeps_its_start_from_round_to_round() {
    let project = Project::new();
    project.brief(&["seq -f 'frame %g' 30; echo THE-$((6*7)); false"; 3]);
    project
        .builder("touch $LOOP_ROUND; echo 'NOTE: it needs make'")
        .run(&["--rounds", "2"])
        .exits(3);

    let [first, second] = [1, 2].map(|round| project.prompt("builder", round));
    assert_eq!([second.matches("THE-42").count(), second.matches("it needs make").count()], [1, 1]);
    has(&second, "with the same output as D1");
    assert!(second.starts_with(first.split_once("# Your task").unwrap().0));
}
