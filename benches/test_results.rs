//! The time and memory that 100,000 test results cost, in each form that they can come in.
//! They are read twice, as a baseline and as a later execution, then stored and compared.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use donewhen_shared::test_results::{ResultsCollector, TestReport, compare};

const TESTS: u64 = 100_000;
const TESTS_PER_FILE: u64 = 50;
const GOAL: Duration = Duration::from_secs(2);
const GOAL_MEGABYTES: u64 = 100;

fn main() {
    if let Ok(form) = std::env::var("RESULTS_FORM") {
        return measure(&form);
    }
    // Each form gets a process of its own, so that the peak of memory is its own.
    for form in ["junit", "tap", "pytest", "cargo"] {
        let mut child = Command::new(std::env::current_exe().unwrap());
        assert!(child.env("RESULTS_FORM", form).status().unwrap().success());
    }
}

fn measure(form: &str) {
    let files: Vec<_> =
        (0..TESTS / TESTS_PER_FILE).map(|it| format!("tests/test_{it}.py")).collect();
    let text = results(form);
    let read = || {
        let folder = tempfile::tempdir().unwrap();
        let mut collector = ResultsCollector::create(folder.path(), "").unwrap();
        match form {
            "junit" | "tap" => std::fs::write(folder.path().join("results/all"), &text).unwrap(),
            _ => text.lines().for_each(|line| collector.read_line(line)),
        }
        collector
            .finish(Path::new("/project"), Path::new(""), || Ok(files.clone()))
            .unwrap()
            .unwrap()
    };
    let started = Instant::now();
    let stored = serde_json::to_string(&read()).unwrap();
    let baseline: TestReport = serde_json::from_str(&stored).unwrap();
    let comparison = compare(&baseline, Some(&read()), &Default::default(), true);
    let took = started.elapsed();

    assert!(baseline.counts.ran() == TESTS && baseline.names_passes());
    assert_eq!(comparison.unmet.len() as u64, TESTS / 100);
    let megabytes = peak_kilobytes().map(|it| it / 1000);
    let peak = megabytes.map_or("not measured".into(), |it| format!("{it} MB"));
    println!(
        "{form}: {took:.0?}, peak memory {peak}, stored in {:.1} MB",
        stored.len() as f64 / 1e6
    );
    // `cargo test --benches` builds without optimising.
    assert!(took < GOAL || cfg!(debug_assertions), "the goal is {GOAL:?}");
    assert!(megabytes.unwrap_or(0) < GOAL_MEGABYTES, "the goal is {GOAL_MEGABYTES} MB");
}

/// One test in a hundred fails.
fn results(form: &str) -> String {
    let (mut text, mut failures) = (String::new(), String::new());
    for number in 0..TESTS {
        let (file, fails) = (number / TESTS_PER_FILE, number % 100 == 0);
        let name = format!("test_that_one_thing_works_{number}");
        let either = |failed, passed| if fails { failed } else { passed };
        let line = match form {
            "junit" => format!(
                r#"<testcase classname="tests.test_{file}" name="{name}" time="0.001">{}</testcase>"#,
                either("<failure>assert 2 == 3</failure>", "")
            ),
            "tap" => format!("{} {number} - {name}", either("not ok", "ok")),
            "pytest" => {
                format!("tests/test_{file}.py::{name} {} [ 50%]", either("FAILED", "PASSED"))
            }
            _ => format!("test {name} ... {}", either("FAILED", "ok")),
        };
        writeln!(text, "{line}").unwrap();
        failures.extend(fails.then(|| format!("    {name}\n")));
    }
    let (passed, failed) = (TESTS - TESTS / 100, TESTS / 100);
    match form {
        "junit" => format!(r#"<testsuite name="pytest">{text}</testsuite>"#),
        "tap" => format!("1..{TESTS}\n{text}"),
        "pytest" => format!("{text}{failed} failed, {passed} passed in 9.00s"),
        _ => format!(
            "running {TESTS} tests\n{text}failures:\n{failures}\
             test result: FAILED. {passed} passed; {failed} failed"
        ),
    }
}

/// Only Linux tells this.
fn peak_kilobytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()
}
