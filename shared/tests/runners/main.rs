//! Reads the recorded output and result files of real test runners, whole and damaged.

#[allow(dead_code, reason = "tests/outside/runners.rs uses the rest")]
mod cases;

use std::path::{Path, PathBuf};

use cases::{RunnerCases, describe, recording};
use donewhen_shared::env::Env;
use donewhen_shared::test_results::{MAX_RESULT_BYTES, ResultsCollector, TestReport, compare};
use donewhen_shared::{Result, files};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

const RUNNERS: &str =
    "cargo doctest go jest maven mocha nextest node node24 others pytest unittest vitest";

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/runners")
}

/// Each `CASE` or `CASE FILE` of a runner's recording, with its text.
fn sections(runner: &str) -> Vec<(String, String)> {
    let text = std::fs::read_to_string(recording(&folder(), runner)).unwrap();
    let sections = text.split("\n#### ").skip(1).map(|it| it.split_once('\n').unwrap());
    sections.map(|(title, text)| (title.to_owned(), text.to_owned())).collect()
}

fn section(runner: &str, title: &str) -> String {
    sections(runner).into_iter().find(|it| it.0 == title).unwrap().1
}

fn replay(runner: &str, case: &str) -> Option<TestReport> {
    let (cases, scratch) = (RunnerCases::load(&folder(), runner), tempfile::tempdir().unwrap());
    let collector = ResultsCollector::create(scratch.path(), &cases.cases[case].run).unwrap();
    for (title, text) in sections(runner) {
        if let Some(path) = title.strip_prefix(&format!("{case} ")) {
            files::write(&scratch.path().join(path), text).unwrap();
        }
    }
    cases.read(collector, &section(runner, case), Path::new("/project"))
}

fn collect(output: &str, prepare: impl FnOnce(&Path)) -> Result<Option<TestReport>> {
    let scratch = tempfile::tempdir().unwrap();
    let mut collector = ResultsCollector::create(scratch.path(), "").unwrap();
    prepare(&scratch.path().join("results"));
    output.lines().for_each(|line| collector.read_line(line));
    let files = ["web/test/good.test.js", "api/test/good.test.js"].map(String::from);
    collector.finish(Path::new("/project"), Path::new("web"), || Ok(files.to_vec()))
}

fn printed(output: &str) -> Option<TestReport> {
    collect(output, |_| {}).unwrap()
}

fn written(name: &str, text: &str) -> Result<Option<TestReport>> {
    collect("", |results| files::write(&results.join(name), text).unwrap())
}

#[test]
fn every_recorded_run_is_read() {
    let mut wrong = Vec::new();
    for runner in RUNNERS.split(' ') {
        for (name, case) in RunnerCases::load(&folder(), runner).cases {
            let report = replay(runner, &name);
            let found = describe(report.as_ref());
            if found != case.expect {
                wrong.push(format!("{runner} {name} {found:?}"));
            }
            let stored = serde_json::to_string(&report).unwrap();
            assert_eq!(serde_json::from_str::<Option<TestReport>>(&stored).unwrap(), report);
            assert!(!stored.contains("/project/"), "{stored}");
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_text_of_a_failure_is_kept() {
    for (runner, cases, reason) in [
        ("pytest", "plugin-mixed q-mixed junit-mixed colour", "assert (1 + 1) == 3"),
        ("pytest", "plugin-unloaded q-unloaded", "No module named 'missing'"),
        ("unittest", "plain-mixed v-mixed", "AssertionError: 2 != 3"),
        ("doctest", "mixed quiet-mixed under-unittest", "Expected:\n    3"),
        ("cargo", "mixed quiet", "right: 3"),
        ("cargo", "unloaded", "cannot find function `missing`"),
        ("nextest", "mixed junit", "right: 3"),
        ("node", "tap-mixed spec-mixed junit-mixed tap-file", "2 is not 3"),
        ("jest", "mixed junit", "2 is not 3"),
        ("vitest", "mixed junit tap", "2 is not 3"),
        ("mocha", "mixed dot xunit tap", "2 is not 3"),
        ("go", "mixed piped-mixed", "2 is not 3"),
        ("go", "unloaded", "undefined: missing"),
        ("maven", "mixed junit", "expected:<2> but was:<3>"),
    ] {
        for case in cases.split(' ') {
            let texts = replay(runner, case).unwrap().failure_texts;
            assert!(texts.iter().any(|it| it.contains(reason)), "{runner} {case}: {texts:?}");
        }
    }
}

#[test]
fn the_runs_of_one_check_add_up() {
    let runs = [("cargo", "mixed"), ("node", "spec-mixed"), ("mocha", "mixed"), ("go", "mixed")];
    let more = [("jest", "mixed"), ("vitest", "verbose"), ("unittest", "v-mixed")];
    let outputs: Vec<_> = runs.iter().chain(&more).map(|(a, b)| section(a, b)).collect();
    let lines = |output: &str| describe(printed(output).as_ref()).split_off(1);
    let (mut apart, mut together): (Vec<_>, _) =
        (outputs.iter().flat_map(|it| lines(it)).collect(), lines(&outputs.join("\n")));
    apart.sort();
    together.sort();
    assert_eq!(together, apart);
}

#[test]
fn what_a_failed_test_printed_is_not_another_run() {
    let inner = section("unittest", "plain-mixed");
    for (runner, case, line) in
        [("cargo", "mixed", " right: 3\n"), ("pytest", "q-mixed", "6: AssertionError\n")]
    {
        let output = section(runner, case);
        assert!(output.contains(line));
        let nested = output.replace(line, &format!("{line}{inner}\n"));
        assert_eq!(describe(printed(&nested).as_ref()), describe(printed(&output).as_ref()));
    }
}

#[test]
fn a_test_keeps_its_identity_when_its_position_changes() {
    for (runner, case, old, new) in
        [("cargo", "mixed", "(line ", "(line 9"), ("node", "tap-mixed", "ok ", "ok 1")]
    {
        let output = section(runner, case);
        let moved = printed(&output.replace(old, new));
        assert_eq!(describe(moved.as_ref()), describe(printed(&output).as_ref()));
    }
}

#[test]
fn a_suite_that_is_named_after_a_product_file_does_not_make_it_a_test_file() {
    let report = printed(&section("node", "tap-mixed").replace("calc", "src/calc.js")).unwrap();
    assert_eq!((report.counts.ran(), report.test_files().len()), (2, 0));
}

#[test]
fn a_path_is_taken_from_the_checks_folder() {
    let report = printed(&section("jest", "passing")).unwrap();
    assert_eq!(Vec::from_iter(report.test_files()), ["web/test/good.test.js"]);
}

/// These lines are written from the runners' documentation, and are not recordings.
#[test]
fn the_counts_of_other_runners_are_read() {
    for (output, counts) in [
        ("3 examples, 0 failures, 1 pending", (2, 0, 1)),
        ("4 runs, 9 assertions, 1 failures, 0 errors, 1 skips", (2, 1, 1)),
        ("1 doctest, 3 tests, 0 failures, 2 excluded", (2, 0, 2)),
        ("1 test, 0 failures (5 excluded)", (1, 0, 0)),
        ("OK (3 tests, 5 assertions)", (3, 0, 0)),
        ("Tests: 3, Assertions: 2, Skipped: 1.", (2, 0, 1)),
        ("No tests executed!", (0, 0, 0)),
        ("Passed!  - Failed:     0, Passed:     3, Skipped:     1, Total:     4", (3, 0, 1)),
        ("No test is available in a.dll\nTotal tests: 3\n     Passed: 3", (3, 0, 0)),
        ("1..3\nok 1\nnot ok 2 b\nok 3 c # skip", (1, 1, 1)),
        ("1..0 # SKIP no database", (0, 0, 0)),
    ] {
        let found = printed(output).unwrap().counts;
        assert_eq!((found.passed, found.failed, found.skipped), counts, "{output}");
    }
}

#[test]
fn ordinary_output_is_no_report() {
    let lines = "ok|OK|FAILED|ok 200|0 errors|0 passed|  1 skipped|# pass 0|No tests yet|1..5|\
        PASS a.js|  ✓ built|ERROR config.py - missing|=== ERRORS ===|failures:|Test passed.|\
        error: could not compile `a` (lib)|     Running `target/debug/a`";
    for line in lines.split('|') {
        assert_eq!(printed(line), None, "{line}");
    }
}

#[test]
fn the_names_of_long_and_deep_suites_are_shortened() {
    let opening = format!("<testsuite name='{}'>", "a".repeat(5000)).repeat(100);
    let test = "<error/><testcase classname='test' name='t'/>";
    let results = written("a.xml", &format!("{opening}{test}{}", "</testsuite>".repeat(100)));
    assert!((1000..30_000).contains(&format!("{:?}", results.unwrap()).len()));
}

#[test]
fn a_bad_result_file_is_an_error_that_says_why() {
    let xml = section("node", "junit-passing results/a.xml");
    for (name, text, why) in [
        ("a.xml", &xml[..xml.find("</testsuites>").unwrap()], "a.xml is cut short"),
        ("a.xml", &xml[..xml.find("classname").unwrap()], "is cut short or is not XML"),
        ("a.xml", "", "is not JUnit XML"),
        ("a.xml", "all passed", "is not JUnit XML"),
        ("report", "<html></html>", "it starts with <html>"),
        ("a.tap", "1..3\nok 1\n", "it plans 3 tests and has 1"),
        ("a.tap", "ok 1\n", "it has no plan"),
        ("log.txt", "all passed", "is neither JUnit XML nor TAP"),
    ] {
        let error = written(name, text).unwrap_err();
        assert!(error.message.contains(why) && error.hint.is_some(), "{error}");
    }
    let too_large = collect("", |results| {
        for name in ["a.xml", "b.xml"] {
            let file = std::fs::File::create(results.join(name)).unwrap();
            file.set_len(MAX_RESULT_BYTES / 2 + 1).unwrap();
        }
    });
    assert!(too_large.unwrap_err().message.contains("over 64 MiB"));
    assert!(written("a.tap", "1..1\nok 1\nBail out!").unwrap().unwrap().faults().is_some());
}

#[test]
fn variables_are_added_only_where_they_cannot_affect_the_check() {
    let scratch = tempfile::tempdir().unwrap();
    let value = |script, name, own: &[(&str, &str)]| {
        let env = Env::new(own.iter().copied()).with("HOME", scratch.path());
        let env = ResultsCollector::create(scratch.path(), script).unwrap().variables(env);
        env.get(name).unwrap_or("").replace(scratch.path().to_str().unwrap(), "")
    };
    assert_eq!(value("", "PYTHONPATH", &[("PYTHONPATH", "src")]), "src:/python");
    assert_eq!(value("go test || exit 1", "GOFLAGS", &[("GOFLAGS", "-race")]), "-race -test.v");
    for script in ["go test | wc -l", "a=$(go test)", "go test > log", "cargo test", "make"] {
        assert_eq!(value(script, "GOFLAGS", &[]), "", "{script}");
    }
    files::write(&scratch.path().join(".config/go/env"), "GOFLAGS=-tags=a").unwrap();
    assert_eq!(value("go test", "GOFLAGS", &[]), "");
    let (jest, name) = ("jest --reporters=jest-junit", "JEST_JUNIT_OUTPUT_DIR");
    assert_eq!(value(jest, name, &[]), "/results");
    assert_eq!(value(jest, name, &[(name, "mine")]), "mine");
    assert_eq!(value("jest --reporters=jest-junit; cat junit.xml", name, &[]), "");
}

#[test]
fn no_damaged_output_or_file_panics() {
    let texts: Vec<_> = RUNNERS.split(' ').flat_map(sections).map(|it| it.1).collect();
    let piece =
        (prop::sample::select(texts), any::<[prop::sample::Index; 2]>(), "\\PC{0,3}|9{20}|\n");
    let config =
        Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let result = TestRunner::new(config).run(&prop::collection::vec(piece, 1..4), |pieces| {
        let mut damaged = String::new();
        for (text, cuts, noise) in &pieces {
            let [end, start] = cuts.map(|it| text.floor_char_boundary(it.index(text.len() + 1)));
            damaged.extend([&text[..end], noise, &text[start..]]);
        }
        let (before, now) = (printed(&damaged), written("results", &damaged).ok().flatten());
        if let Some(before) = &before {
            compare(before, now.as_ref(), &Default::default(), true);
            prop_assert!(!compare(before, Some(before), &Default::default(), true).vanished);
            prop_assert!(before.failure_texts.len() <= 5);
        }
        Ok(())
    });
    result.unwrap();
}
