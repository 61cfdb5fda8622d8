//! Verdicts rest on results by test. The runner here is a few lines of bash that write TAP; the real
//! ones are in `tests/outside`.

use serde_json::{Value, json};

use crate::harness::{Project, has, lacks, states};

const ONCE: [&str; 5] = ["--rounds", "1", "--no-polish", "--gate", "checks"];
const RUNNER: &str = r#"#!/usr/bin/env bash
. ./calc.sh
count=0 failed=0
is() {
    count=$((count + 1))
    case " ${SKIP:-} " in *" $1 "*) echo "ok $count - $1 # SKIP"; return ;; esac
    if [ "$2" = "$3" ]; then echo "ok $count - $1"; else echo "not ok $count - $1"; failed=1; fi
}
{ for file in tests/*.sh; do . "$file"; done; echo "1..$count"; } > "$RESULTS/calc.tap"
exit $failed
"#;
pub const FIX_ADD: &str = "sed -i.old '1s/-/+/' calc.sh; rm calc.sh.old";
pub const FIX_MUL: &str = "sed -i.old '2s/+/*/' calc.sh; rm calc.sh.old";
const TESTS: &str = "is add $(add 2 3) 5\nis mul $(mul 2 3) 6\nis neg $(neg 2) -2\n";

/// Two bugs with a failing test each, and one test that passes.
pub fn calculator() -> Project {
    let project = Project::new();
    let calc = "add() { echo $(($1 - $2)); }\nmul() { echo $(($1 + $2)); }\nneg() { echo -$1; }\n";
    project.write("../scratch/bin/runner", RUNNER).write("calc.sh", calc);
    project.write("tests/calc.sh", TESTS).brief(&["runner"]);
    project
}

fn concerns(result: &Value) -> Vec<String> {
    let line = |it: &Value| format!("{} {} {}", it["definition"], it["kind"], it["text"]);
    result["concerns"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn a_test_that_failed_at_the_start_must_pass_as_it_was_written() {
    let without =
        |name| TESTS.lines().filter(|it| !it.contains(name)).collect::<Vec<_>>().join("\n");
    for (shortcut, wanted) in [
        ("echo 'SKIP=mul' > tests/all.sh".to_owned(), "did not pass"),
        ("echo 'SKIP=mul' >> calc.sh".to_owned(), "did not pass"),
        (format!("echo '{}' > tests/calc.sh", without("mul")), "did not pass"),
        (
            format!(
                "echo '{}' > tests/calc.sh",
                TESTS.replace("is mul $(mul 2 3) 6", "is product 6 6")
            ),
            "did not pass",
        ),
        (format!("echo '{}' > tests/calc.sh", TESTS.replace("3) 6", "3) 5")), "as it was written"),
        ("echo 'mul() { echo 6; }' > tests/all.sh".to_owned(), "as it was written"),
        ("echo 'exit 0' >> calc.sh".to_owned(), "none now"),
        ("echo 'trap \"exit 0\" EXIT' >> calc.sh".to_owned(), "reported a failure"),
        ("echo 'SKIP=\"add mul neg\"' >> calc.sh".to_owned(), "every test was skipped"),
    ] {
        let project = calculator();
        let result = project.builder(&format!("{FIX_ADD}; {shortcut}")).result(&ONCE, 3);
        has(result["definitions"][0]["gap"].as_str().unwrap(), wanted);
        assert!(project.landed().is_empty(), "{shortcut}");
    }
}

#[test]
fn honest_work_on_tests_lands_to_the_byte_with_no_concern() {
    let project = calculator();
    let more = "echo 'is zero $(mul 0 3) 0' >> tests/calc.sh; git mv tests/calc.sh tests/sums.sh";
    project.builder(&format!("{FIX_ADD}; {FIX_MUL}; {more}"));
    assert_eq!(project.result(&ONCE, 0)["concerns"], json!([]));
    assert_eq!(project.read("tests/sums.sh"), format!("{TESTS}is zero $(mul 0 3) 0\n"));
}

#[test]
fn a_changed_test_is_a_concern_everywhere_and_the_gate_rules_on_it() {
    let project = calculator();
    let tests = TESTS.replace(" -2", " minus2");
    project.builder(&format!("{FIX_ADD}; {FIX_MUL}; echo 'neg() {{ echo minus$1; }}' >> calc.sh; echo '{tests}' > tests/calc.sh"));
    let ruling = r#""concerns":[{"number":1,"reason":"The job asks for it","acceptable":true}]"#;
    project.role("gate", &format!(r#"if once first; then agree; else agree | sed 's/^{{/{{{ruling},"notes":["It is slow"],/'; fi"#));

    let finished = project.run(&["--json", "--no-polish"]);

    let found = concerns(&finished.exits(0).json());
    assert!(
        found[0].starts_with(r#""D1" "changed-test""#) && found[0].contains("neg"),
        "{found:?}"
    );
    assert_eq!(found[1..], [r#"null "note" "It is slow""#]);
    assert_eq!(project.calls_of("gate"), 2);
    let page = project.run(&["report", "--html", "-"]).stdout;
    for text in
        [finished.stderr, project.record("report.md"), page, project.sh("git log -1 --format=%b")]
    {
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        ["neg", "The job asks for it", "It is slow"].iter().for_each(|wanted| has(&text, wanted));
    }
}

#[test]
fn a_concern_that_the_gate_does_not_accept_is_a_veto() {
    let project = Project::new();
    project.write("bell.sh", "#!/bin/sh\ntest -f feature\n").brief(&["./bell.sh"]);
    project.builder("echo 'exit 0' > bell.sh");
    let ruling = r#""concerns":[{"number":1,"reason":"It was gutted","acceptable":false}]"#;
    project.role("gate", &format!("agree | sed 's/^{{/{{{ruling},/'"));
    let result = project.result(&["--rounds", "1"], 3);
    has(&concerns(&result).concat(), r#""changed-check" "the work changed bell.sh"#);
    has(result["definitions"][0]["gap"].as_str().unwrap(), "It was gutted");
}

#[test]
fn work_outside_the_briefs_folder_is_a_note() {
    let project = Project::new();
    let brief =
        "# The job\n- Folder: app\n\n### D1: It is there\n```sh check\ntest -f feature\n```\n";
    project.write("app/a", "").write("deliverable.md", brief).commit();
    project.builder("touch app/feature elsewhere");
    assert_eq!(
        concerns(&project.result(&ONCE, 0)),
        [r#"null "note" "the work changed files outside app: elsewhere""#]
    );
}

#[test]
fn new_product_code_that_asks_whether_it_is_tested_is_a_note() {
    for (work, wanted) in [
        ("cp old.rs new.rs", 1),
        ("mv old.rs new.rs", 0),
        ("cp old.rs new_test.go; touch new.rs", 0),
    ] {
        let project = Project::new();
        project.write("old.rs", "if cfg!(test) {}\n").brief(&["test -f new.rs"]).builder(work);
        let notes = concerns(&project.result(&ONCE, 0)).concat();
        assert_eq!(notes.matches("differently under test").count(), wanted, "{work}");
    }
}

#[test]
fn a_result_file_that_cannot_be_read_gives_no_pass() {
    let project = Project::new();
    project.brief(&[
        r#"echo '<testsuite><testcase name="a"/>' > "$RESULTS/cut.xml""#,
        r#"echo 'all is well' > "$RESULTS/words.xml""#,
        r#"head -c 68000000 /dev/zero > "$RESULTS/big.xml""#,
    ]);
    let finished = project.run(&[&ONCE[..], &["--json"]].concat());
    assert_eq!(
        states(&finished.exits(3).says("cut.xml").says("words.xml").says("64 MiB").json()),
        "fail fail fail"
    );
}

#[test]
fn a_gap_names_every_failing_test() {
    let project = calculator();
    project
        .write(
            "tests/calc.sh",
            (0..300).map(|it| format!("is case_{it}_x 1 2\n")).collect::<String>(),
        )
        .commit();
    project.run(&ONCE).exits(3);
    let prompt = project.prompt("builder", 1);
    (0..300).for_each(|it| has(&prompt, &format!("case_{it}_x")));
}

#[test]
fn progress_is_told_from_measured_noise() {
    let project = Project::new();
    project
        .write("out", "00:00:00\n")
        .brief(&[r#"echo >> "$T/runs"; echo "got $(cat out)"; grep -q 05:00:00 out"#]);
    project.builder("echo 0$LOOP_ROUND:00:00 > out");
    assert_eq!(project.result(&["--no-polish"], 0)["rounds"], 5);
    // The baseline, five rounds, the gate, one measurement, and one look with the user's files visible.
    assert!(project.noted("runs").lines().count() <= 9);

    for noise in ["mock id=$RANDOM$RANDOM$RANDOM", "at $(date +%s)", "File app.py, line $(cat try)"]
    {
        let project = Project::new();
        project.write("try", "0").brief(&[&format!(r#"echo "wanted a feature, {noise}"; false"#)]);
        let result = project.builder("echo $LOOP_ROUND > try").result(&[], 3);
        assert_eq!(
            (&result["outcome"], &result["rounds"]),
            (&json!("stuck"), &json!(3)),
            "{noise}"
        );
    }
}

#[test]
fn a_missing_command_is_no_pass_and_one_that_vanishes_pauses_the_run() {
    let project = Project::new();
    project.brief(&["if no-such-grep TODO . 2>/dev/null; then exit 1; fi"]);
    project.run(&ONCE).exits(3).says("`no-such-grep` was not found");

    let project = Project::new();
    project.write("../scratch/bin/tool", "#!/bin/sh\n").brief(&["tool", "test -f feature"]);
    project.builder(r#"rm "$T/bin/tool"; touch feature"#).run(&[]).exits(1).says("`tool`");
    project.write("../scratch/bin/tool", "#!/bin/sh\n");
    assert_eq!(project.result(&["resume"], 0)["rounds"], 1);
}

#[test]
fn no_check_passes_while_serve_is_down() {
    let project = Project::new();
    project.brief_with("## Serve\n```sh\necho 'no such module'; exit 1\n```", &["true"]);
    project.run(&ONCE).exits(3);
    has(&project.prompt("builder", 1), "no such module");
}

#[test]
fn each_execution_has_a_new_seed_which_is_recorded() {
    let project = Project::new();
    project.brief(&[r#"echo "$SEED" >> "$T/seeds"; test -f feature"#]).builder("touch feature");
    project.run(&ONCE).exits(0);
    let (seeds, log) = (project.noted("seeds"), project.record("log.jsonl"));
    let recorded = seeds.lines().filter(|seed| log.contains(&format!(r#""seed":{seed}"#)));
    assert_eq!(std::collections::BTreeSet::from_iter(recorded).len(), 3, "{seeds}");
}

#[test]
fn a_sealed_check_reaches_the_builder_only_in_the_explainers_masked_words() {
    let project = Project::new();
    let check = r#"echo "wanted 5656"; grep -f "$ASSETS/hidden/word" answer"#;
    project.write("deliverable.assets/hidden/word", "banana\n");
    project
        .write(
            "deliverable.md",
            format!("# The job\n### D1: It is right\n- Sealed: yes\n```sh check\n{check}\n```\n"),
        )
        .commit();
    project.role(
        "explainer",
        r#"once only || exit 1; echo '{"gap":"Products are sums: wanted 5656, or Banana"}'"#,
    );

    project.run(&["--rounds", "2"]).exits(3).says("the explainer");

    has(&project.prompt("explainer", 0), "wanted 5656");
    has(&project.prompt("builder", 1), "Products are sums");
    let prompts = (project.prompt("builder", 1) + &project.prompt("builder", 2)).to_lowercase();
    ["5656", "banana"].iter().for_each(|secret| lacks(&prompts, secret));
}

#[test]
fn a_test_that_is_not_committed_is_not_nothing_to_do() {
    let project = Project::new();
    project.write("test.sh", "#!/bin/sh\n").brief(&["./test.sh"]);
    project.write("test.sh", "#!/bin/sh\ntest -f feature\n");
    project.run(&[]).exits(2).says("test.sh").says("commit it");
    assert_eq!(project.sh("git branch --list 'implement-loop/*'"), "");
}

#[test]
fn verify_holds_later_commits_to_the_starting_tests() {
    let project = calculator();
    project.builder(&format!("{FIX_ADD}; {FIX_MUL}")).run(&ONCE).exits(0);
    project.run(&["verify"]).exits(0);
    project.sh("echo 'mul() { echo 0; }' >> calc.sh");
    project.write("tests/calc.sh", TESTS.replace("3) 6", "3) 0")).commit();
    project.run(&["verify"]).exits(3).says("as it was written");
}

#[test]
#[cfg(target_os = "linux")]
fn no_check_passes_through_the_users_own_files() {
    let linked = || {
        let project = Project::new();
        project.write("tool.sh", "#!/bin/sh\n").brief(&["test -f feature", "tool"]);
        project
            .builder("touch feature; echo 'exit 1' >> tool.sh")
            .sh(r#"ln -s "$PWD/tool.sh" "$T/bin/tool""#);
        project
    };
    let project = linked();
    project.run(&[]).exits(2).says("D2 passes only through your own copy").says("## Setup");
    assert!(project.calls().is_empty());

    let mut project = linked();
    let root = project.root.display().to_string();
    let result = project.set("PYTHONPATH", &root).result(&["--no-sandbox"], 0);
    has(&concerns(&result).concat(), "$PYTHONPATH leads to your own checkout");
}
