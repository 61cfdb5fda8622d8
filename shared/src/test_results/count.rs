//! How many tests ran, going by the runners' own summaries.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

use crate::text;

/// No summary is longer.
const LONGEST_SUMMARY: usize = 400;

/// How a summary starts, if not with a digit. Other lines never reach a pattern.
const OPENINGS: [&str; 22] = [
    "testing: ",
    "test result",
    "Summary",
    "=",
    "no tests",
    "Ran ",
    "OK",
    "FAIL",
    "ok ",
    "ok\t",
    "not ok",
    "--- ",
    "? ",
    "?\t",
    "Test",
    "No test",
    "# ",
    "ℹ ",
    "[",
    "Passed!",
    "Failed!",
    "Skipped!",
];

/// Reads a check's output line by line.
#[derive(Debug, Default)]
pub struct TestCount {
    summed: Option<u64>,
    /// Tests seen one by one, which stand in where there is no summary (Go, TAP).
    single: u64,
    /// Go packages that ran at least one test each.
    packages: u64,
    /// The total of the summary line before, from which the next may take skipped tests.
    unsettled: u64,
    /// node prints `tests N`, and then how they ended.
    in_node_summary: bool,
    /// unittest showed a test passing, whatever its count of skipped ones suggests.
    saw_pass: bool,
    /// Go said that the package whose line comes next ran nothing.
    empty_package: bool,
    tap_plan: bool,
    tap_results: u64,
}

type Reader = fn(&mut TestCount, &str);

static SUMMARIES: LazyLock<Vec<(Regex, Reader)>> = LazyLock::new(|| {
    let outcomes: Reader = |count, line| {
        let ran = ["passed", "failed", "passing", "failing", "xfailed", "xpassed", "error"];
        count.add(before(line, &ran).saturating_add(before(line, &["errors", "flaky"])));
    };
    let none: Reader = |count, _| count.add(0);
    let readers: [(&str, Reader); 20] = [
        // cargo
        (r"test result: \w+\. \d+ passed", |count, line| {
            count.add(before(line, &["passed", "failed", "measured"]));
        }),
        // nextest
        (r"Summary \[.*\] +\d+(/\d+)? tests? run", outcomes),
        // pytest
        (
            r"(=+ )?(no tests ran|(\d+ (passed|failed|skipped|deselected|xfailed|xpassed|warnings?|errors?|rerun|subtests \w+),? ?)+) in [\d.]+ ?s",
            outcomes,
        ),
        // jest, vitest
        (
            r"Tests:? +(\d+ (passed|failed|skipped|todo).*(\d total|\(\d+\))|0 total|no tests)$",
            outcomes,
        ),
        // mocha, playwright
        (r"\d+ (passing|passed) \([\d.]+ ?\w+\)$|\d+ failing$", outcomes),
        // jest, vitest, phpunit, ctest, dotnet
        (
            r"No tests found, exiting|No test files found, exiting|No tests executed!|No tests were found!!!|No test (is available in|matches the given)|\[INFO\] No tests to run",
            none,
        ),
        // unittest, bun
        (r"Ran \d+ tests? (in [\d.]+s$|across )", |count, line| {
            count.unsettled = before(line, &["test", "tests"]);
            count.add(count.unsettled);
        }),
        (r"(OK|FAILED) \(.*skipped=\d+", |count, line| {
            // A skipped class or subtest is counted among the skipped but not among those that
            // ran, so only an exact match shows that nothing ran.
            let (skipped, ran) = (after(line, &["skipped"]), std::mem::take(&mut count.unsettled));
            if skipped < ran || (skipped == ran && line.starts_with("OK") && !count.saw_pass) {
                count.summed = count.summed.map(|sum| sum.saturating_sub(skipped));
            }
        }),
        // go
        (r"testing: warning: no tests to run", |count, _| count.empty_package = true),
        (r"\?\s+\S+\s+\[no test files\]|ok\s+\S+\s.*\[no tests to run\]", |count, _| {
            count.empty_package = false;
            count.add(0);
        }),
        (r"(ok|FAIL)\s+\S+\s+([\d.]+s|\(cached\))(\s+coverage.*)?$", |count, _| {
            if std::mem::take(&mut count.empty_package) {
                count.add(0)
            } else {
                count.packages += 1
            }
        }),
        (r"--- (PASS|FAIL): \S+ \(", |count, _| count.single += 1),
        // TAP
        (r"1\.\.\d+( *#.*)?$", |count, line| {
            count.tap_plan = true;
            if line == "1..0" || line.starts_with("1..0 ") {
                count.add(0);
            }
        }),
        (r"(not )?ok \d+( |$)", |count, line| {
            if line.to_lowercase().contains("# skip") {
                count.summed = count.summed.or(count.tap_plan.then_some(0));
            } else {
                count.tap_results += 1;
            }
        }),
        // node --test
        (r"(#|ℹ) (tests|pass|fail) +\d+$", |count, line| {
            if line.contains("tests") {
                count.in_node_summary = true;
            } else if count.in_node_summary {
                count.in_node_summary = line.contains("pass");
                count.tap_results = 0;
                count.add(after(line, &["pass", "fail"]));
            }
        }),
        // rspec, minitest, ExUnit
        (
            r"(\d+ (examples?|runs|tests?|doctests?|property|properties), )+(\d+ assertions, )?\d+ failures?",
            |count, line| {
                let all = ["example", "examples", "runs", "test", "tests", "doctest", "doctests"];
                let all =
                    before(line, &all).saturating_add(before(line, &["property", "properties"]));
                // Newer ExUnit leaves out of its total what it puts in brackets.
                let counted = line.split('(').next().unwrap_or(line);
                let idle = before(counted, &["pending", "skips", "skipped", "excluded"]);
                count.add(all.saturating_sub(idle));
            },
        ),
        // phpunit
        (r"OK \(\d+ tests?, \d+ assertion", |count, line| {
            count.add(before(line, &["test", "tests"]))
        }),
        // phpunit, maven (whose lines for single classes go on with a time)
        (
            r"Tests: \d+, Assertions: |(\[\w+\] )?Tests run: \d+, Failures: \d+, Errors: \d+, Skipped: \d+(, Flakes: \d+)?$",
            |count, line| {
                count.add(after(line, &["Tests", "run"]).saturating_sub(after(line, &["Skipped"])));
            },
        ),
        // ctest
        (r"\d+% tests passed(, \d+ tests? failed)? out of \d+", |count, line| {
            count.add(after(line, &["of"]));
        }),
        // dotnet
        (r"(Passed|Failed|Skipped)! +- Failed: +\d+, Passed: ", |count, line| {
            count.add(after(line, &["Failed", "Passed"]));
        }),
    ];
    let compile = |pattern| RegexBuilder::new(&format!("^({pattern})")).unicode(false).build();
    readers.map(|(pattern, reader)| (compile(pattern).expect("a valid pattern"), reader)).into()
});

impl TestCount {
    pub fn read(&mut self, line: &str) {
        if line.len() > LONGEST_SUMMARY {
            return;
        }
        if line.contains('\x1b') {
            return text::printable(line).lines().for_each(|line| self.read(line));
        }
        let line = line.trim_ascii();
        self.saw_pass |=
            line.ends_with("... ok") || line.starts_with(".s") || line.starts_with("s.");
        let may_be_summary = match line.as_bytes() {
            [b'1', b'.', b'.', ..] => true,
            [b'0'..=b'9', ..] => {
                let rest = line.trim_start_matches(|c: char| c.is_ascii_digit());
                rest.starts_with([' ', '%'])
            }
            [b'[', next, ..] => next.is_ascii_uppercase() && line.contains("ests "),
            [first, ..] => {
                OPENINGS.iter().any(|it| it.as_bytes()[0] == *first && line.starts_with(it))
            }
            [] => false,
        };
        if may_be_summary
            && let Some((_, reader)) = SUMMARIES.iter().find(|(it, _)| it.is_match(line.as_bytes()))
        {
            reader(self, line);
        }
    }

    /// The tests that ran, or `None` if no runner spoke. Without `-v`, Go gives no number, and a
    /// package that ran tests counts as one.
    pub fn total(&self) -> Option<u64> {
        let tap = if self.tap_plan { self.tap_results } else { 0 };
        let unsummed = self.single.max(self.packages) + tap;
        self.summed.or((unsummed > 0).then_some(0)).map(|sum| sum.saturating_add(unsummed))
    }

    fn add(&mut self, tests: u64) {
        self.summed = Some(self.summed.unwrap_or(0).saturating_add(tests));
    }
}

/// The sum of the numbers in `3 passed`, for each of the labels.
fn before(line: &str, labels: &[&str]) -> u64 {
    labelled(line, labels, 1)
}

/// The sum of the numbers in `Passed: 3`, for each of the labels.
fn after(line: &str, labels: &[&str]) -> u64 {
    labelled(line, labels, 0)
}

fn labelled(line: &str, labels: &[&str], label_at: usize) -> u64 {
    let words: Vec<_> =
        line.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    (words.windows(2).filter(|pair| labels.contains(&pair[label_at])))
        .filter_map(|pair| pair[1 - label_at].parse().ok())
        .fold(0, u64::saturating_add)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn total(output: &str) -> Option<u64> {
        let mut count = TestCount::default();
        output.lines().for_each(|line| count.read(line));
        count.total()
    }

    #[test]
    fn summaries_are_read() {
        for (output, ran) in [
            ("test result: ok. 0 passed; 0 failed; 1 ignored; 0 measured; 4 filtered out", 0),
            ("test result: FAILED. 2 passed; 1 failed\ntest result: ok. 0 passed; 0 failed", 3),
            ("test result: \x1b[32mok\x1b[0m. 2 passed; 0 failed", 2),
            ("   Summary [ 0.1s] 3 tests run: 2 passed, 1 failed, 4 skipped", 3),
            ("=== 1 failed, 2 passed, 3 skipped in 0.12s ===", 3),
            ("3 deselected in 0.01s", 0),
            ("=== no tests ran in 0.01s ===", 0),
            ("Ran 3 tests in 0.001s\n\nOK (skipped=1)", 2),
            ("Ran 2 tests in 0.001s\n\nOK (skipped=2)", 0),
            ("Ran 1 test in 0.001s\n\nOK (skipped=3)", 1),
            ("?   \tapp/cmd\t[no test files]\nok  \tapp\t0.01s", 1),
            ("ok  \tapp\t0.01s [no tests to run]", 0),
            ("--- PASS: TestA (0.00s)\n--- FAIL: TestB (0.00s)\nFAIL\tapp\t0.1s", 2),
            ("Test Suites: 1 passed, 1 total\nTests:  1 skipped, 2 passed, 3 total", 2),
            ("No tests found, exiting with code 0", 0),
            (" Test Files  1 passed (1)\n      Tests  1 failed | 2 passed (3)", 3),
            ("  2 passing (5ms)\n  1 pending\n  1 failing", 3),
            ("ok 1 - a\nok 2 - b\n1..2\n# tests 2\n# suites 0\n# pass 2\n# fail 0", 2),
            ("ℹ tests 1\nℹ pass 0\nℹ fail 0\nℹ skipped 1", 0),
            ("3 examples, 0 failures, 1 pending", 2),
            ("3 runs, 9 assertions, 0 failures, 0 errors, 1 skips", 2),
            ("1 doctest, 3 tests, 0 failures, 2 excluded", 2),
            ("1 test, 0 failures (5 excluded)", 1),
            ("OK (3 tests, 5 assertions)", 3),
            ("Tests: 3, Assertions: 2, Skipped: 1.", 2),
            ("100% tests passed, 0 tests failed out of 4", 4),
            ("[INFO] Tests run: 3, Failures: 0, Errors: 0, Skipped: 1", 2),
            ("Passed!  - Failed:     0, Passed:     3, Skipped:     1, Total:     4", 3),
            ("1..3\nok 1 a\nnot ok 2 b\nok 3 c # skip", 2),
            ("1..0", 0),
            ("s.\nRan 1 test in 0.001s\n\nOK (skipped=1)", 1),
            ("testing: warning: no tests to run\nPASS\nok  \tapp\t0.01s", 0),
        ] {
            assert_eq!(total(output), Some(ran), "{output}");
        }
    }

    #[test]
    fn ordinary_output_is_no_summary() {
        for output in
            ["", "ok", "ok 200", "0 errors", "0 passed", "# pass 0", "No tests yet", "1..5"]
        {
            assert_eq!(total(output), None, "{output}");
        }
    }
}
