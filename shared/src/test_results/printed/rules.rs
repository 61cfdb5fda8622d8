//! The lines that each runner prints, and what each line says.

use std::mem::take;

use super::state::OutputSection::{FailedFiles, Failures, Start, Summary, Tests};
use super::state::{MatchedLine, OutputState, labelled};
use crate::test_results::locate::{java_file, nextest_file, python_file};
use crate::test_results::report::TestOutcome::{self, Failed, Passed, Skipped};
use crate::test_results::report::TestRunner::{self, *};
use crate::test_results::report::{TestCounts, TestReport};

type LineRule = (TestRunner, &'static str, fn(&mut OutputState, &MatchedLine));

/// Each pattern matches from the start of a line that has no colour codes.
pub(super) const RULES: &[LineRule] = &[
    (Pytest, r"(?:\S+\.py )?([.sxXFEu,-]+) +\[ *\d+%\]$", |state, line| {
        let run = state.run();
        run.section = Tests;
        for (marks, outcome) in [(".X", Passed), ("FE", Failed), ("sx", Skipped)] {
            run.counts.add(outcome, line.get(1).matches(|it| marks.contains(it)).count() as u64);
        }
    }),
    (Pytest, r"([^ :]+)::(.+?) (PASSED|SKIPPED|XFAIL|XPASS|FAILED)( |$)", |state, line| {
        state.record(line.get(1), line.get(2), outcome(line.get(3)));
    }),
    (Pytest, r"\[gw\d+\] \[ *\d+%\] (PASSED|SKIPPED|XFAIL|XPASS) ([^ :]+)::(.+)", |state, line| {
        state.record(line.get(2), line.get(3), outcome(line.get(1)));
    }),
    (Pytest, r"={20,} (FAILURES|ERRORS|(short test summary info)) =+$", |state, line| {
        let is_summary = !line.get(2).is_empty();
        state.run().section = if is_summary { Summary } else { Failures };
        state.quoting = (!is_summary).then_some(Pytest);
    }),
    (Pytest, r"_+ (ERROR at teardown of )?.*[^_ ].* _+$", |state, line| {
        if state.run().section == Failures {
            state.run().false_passes += u64::from(!line.get(1).is_empty());
            state.start_failure(line);
        }
    }),
    (
        Pytest,
        r"(?:FAILED|ERROR|(SUBFAIL).*?[)\]]) ([^ :]+)(?:::([^ \[]+(?:\[.*?\])?))?(?: - |$)",
        |state, line| {
            let run = state.run();
            if run.section == Summary {
                let is_new = !line.get(1).is_empty() && run.test != line.get(3);
                run.false_passes += u64::from(is_new);
                run.test = line.get(3).to_owned();
                state.record(line.get(2), line.get(3), Failed);
            }
        },
    ),
    (
        Pytest,
        r"(=+ )?(no tests ran|(\d+ (passed|failed|skipped|deselected|xfailed|xpassed|warnings?|errors?|rerun|subtests \w+),? ?)+) in [\d.]+ ?s",
        |state, line| {
            let (passed, failed) =
                (line.before("passed xpassed"), line.before("failed error errors"));
            state.end_pytest(passed, failed, line.before("skipped xfailed"));
            state.open.remove(&Pytest);
        },
    ),
    (
        Unittest,
        r"(?:(FAIL|ERROR|UNEXPECTED SUCCESS): )?([\w.]+) \(([\w.]*)\)( |$)",
        |state, line| {
            let (method, owner) = (line.get(2), line.get(3));
            let (mut file, class) =
                python_file(owner.strip_suffix(&format!(".{method}")).unwrap_or(owner));
            let mut name = format!("{class}.{method}").trim_start_matches('.').to_owned();
            if class == "_FailedTest" {
                (file, name) = (format!("{}.py", method.replace('.', "/")), String::new());
                state.run().false_passes += u64::from(!line.get(1).is_empty());
            } else if method.starts_with("setUp") || method.starts_with("tearDown") {
                name.clear();
            }
            if line.get(1).is_empty() {
                (state.run().file, state.run().test) = (file, name);
            } else {
                state.record(&file, &name, Failed);
                state.start_failure(line);
            }
        },
    ),
    (Unittest, r"(?:.* \.\.\. )?(ok|skipped|expected failure)(?: ['\x22].*)?$", |state, line| {
        let name = take(&mut state.run().test);
        if !name.is_empty() && line.indent() == 0 {
            state.record_in_file(&name, outcome(line.get(1)));
        }
    }),
    (Unittest, r"[.sxFE]*(s\.|\.s)[.sxFE]*$", |state, _| state.run().counts.passed = 1),
    (Unittest, r"Ran \d+ tests? in [\d.]+s$", |state, line| {
        let run = state.run();
        run.section = Summary;
        run.counts.skipped = line.before("test tests").saturating_sub(run.false_passes);
    }),
    (Unittest, r"(OK|FAILED|NO TESTS RAN)( \(.*=\d+\))?$", |state, line| {
        let run = state.run();
        if run.section == Summary {
            let report = &mut run.tests.report;
            report.merge_repeated_failures();
            // A skipped class or subtest is counted as skipped, but not among the tests that ran.
            let seen_to_pass = report.counts.passed.max(run.counts.passed);
            let is_unexplained = line.get(1) == "FAILED" && report.unloaded.is_empty();
            let failed = report.counts.failed.max(u64::from(is_unexplained));
            let expected =
                labelled(&line.text.replace("expected failures", "skipped"), "skipped", 0);
            let passed = run.counts.skipped.saturating_sub(failed).saturating_sub(expected);
            state.end_run_with(passed.max(seen_to_pass), failed, expected);
        }
    }),
    (Doctest, r"File \x22.*\x22, line \S+, in \S+$", OutputState::start_failure),
    (Doctest, r" +\d+ (tests?|of +\d+) in ([^ .]+)(\S*)$", |state, line| {
        let name = [line.get(2), line.get(3)].concat();
        let is_text = [".md", ".rst", ".txt"].contains(&line.get(3));
        let (file, name) =
            if is_text { (name, "examples") } else { (python_file(line.get(2)).0, &*name) };
        state.record(&file, name, if line.get(1).starts_with("of") { Failed } else { Passed });
    }),
    (Doctest, r"\d+ tests? in \d+ items?\.$", |state, _| state.run().section = Summary),
    (Doctest, r"(Test passed\.$)|\*\*\*Test Failed\*\*\* \d", |state, line| {
        if state.run().section == Summary {
            state.end_run();
        } else if line.get(1).is_empty() {
            end_silent_run(state);
        }
    }),
    (Cargo, r" +(?:Running (?:unittests )?(\S+) \(.*\)|Doc-tests \S+)$", |state, line| {
        state.end_cargo_binary();
        state.run().file = line.get(1).to_owned();
    }),
    (Cargo, r"running \d+ tests?$|\d+ tests?, \d+ benchmarks?$", |state, _| {
        state.run().section = Tests;
    }),
    (Cargo, r"test (.+?) \.\.\. (ok$|ignored|bench:)", |state, line| {
        if state.quoting.is_none() {
            record_rust_test(state, line.get(1), outcome(line.get(2)));
        }
    }),
    (Cargo, r"---- .+ stdout ----$", |state, line| {
        if state.run().section != Start {
            (state.run().section, state.quoting) = (Tests, Some(Cargo));
            state.start_failure(line);
        }
    }),
    (Cargo, r"(failures|successes):$", |state, line| {
        if state.run().section != Start {
            state.run().section = if line.get(1) == "failures" { Failures } else { Tests };
            state.quoting = None;
        }
    }),
    (Cargo, r"test result: \w+\. \d+ passed", |state, line| {
        if state.quoting.is_none() {
            let passed = line.before("passed measured");
            state.end_run_with(passed, line.before("failed"), line.before("ignored"));
        }
    }),
    (Cargo, r"error: could not compile (`\S+`) \(.*test", |state, line| {
        state.start_failure_earlier(line);
        end_with_error(state, &format!("the tests of {} did not compile", line.get(1)));
    }),
    (Nextest, r" +Starting \d+ tests? across ", |state, _| *state.run() = Default::default()),
    (
        Nextest,
        r" +(?:TRY \d+ )?(PASS|LEAK|SKIP|FAIL|TIMEOUT|ABORT|SIG\w+) \[[ \d.s]*\] +(?:\(.*?\) )?(\S+) +(\S+)$",
        |state, line| {
            let (file, name) = (nextest_file(line.get(2)), line.get(3));
            state.record(&file, name, outcome(line.get(1)));
            if outcome(line.get(1)) == Failed && state.last_run().is_none() {
                state.start_failure(line);
            }
        },
    ),
    (Nextest, r" +Summary \[.*\] +\d+(/\d+)? tests? run", |state, line| {
        let failed = line.before("failed timed exec");
        if failed > 0 {
            state.run().tests.report.merge_repeated_failures();
        }
        state.end_run_with(line.before("passed"), failed, line.before("skipped"));
    }),
    (Go, r"=== RUN ", |state, _| state.run().section = Tests),
    (Go, r" *--- (PASS|FAIL|SKIP): (\S+) \(", |state, line| {
        state.record("", line.get(2), outcome(line.get(1)));
        if line.get(1) == "FAIL" {
            state.start_failure_earlier(line);
        }
    }),
    (Go, r"testing: warning: no tests to run", |state, _| state.run().section = Tests),
    (
        Go,
        r"(ok|FAIL|\?) *\t(\S+)\s+(?:[\d.]+s|\(cached\)|\[(no test files|\w+ failed)\])",
        end_go_package,
    ),
    (Node, r" *▶ (.*?)( \([\d.]+ms\))?$", |state, line| match line.get(2) {
        "" => state.run().tests.open(line.indent(), line.get(1)),
        _ => drop(state.run().tests.result(line.indent(), line.get(1), Passed)),
    }),
    (Node, r"test at \S+:\d+:\d+$", |state, _| state.run().section = Failures),
    (Node, r" *(✔|✖|﹣|⚠) (.*) \([\d.]+ms\)( # .*)?$", |state, line| {
        let outcome = if line.get(3).is_empty() { outcome(line.get(1)) } else { Skipped };
        match take(&mut state.run().section) {
            Failures => state.start_failure(line),
            _ => drop(state.run().tests.result(line.indent(), line.get(2), outcome)),
        }
    }),
    (Node, r"ℹ duration_ms \d", |state, _| state.end_run()),
    (Jest, r" ?(?:PASS|FAIL) +(?:\S+ +)??(\S+\.\w+)(?: \(.*\))?$", |state, line| {
        let run = state.run();
        (run.file, run.section) = (line.get(1).to_owned(), Tests);
        run.tests.suites = Default::default();
    }),
    (Jest, r" +(✓|✕|○ skipped|✎ todo) (.*?)(?: \([\d.]+ m?s\))?$", |state, line| {
        if state.run().section == Tests {
            let name = state.run().tests.suites.name(line.indent(), line.get(2));
            state.record_in_file(&name, outcome(line.get(1)));
        }
    }),
    (Jest, r"  ● (.+)", |state, line| {
        state.run().section = Failures;
        if line.get(1) != "Console" && !state.run().file.is_empty() {
            let name = line.get(1).replace("Test suite failed to run", "").replace(" › ", " > ");
            state.record_in_file(&name, Failed);
            state.start_failure(line);
        }
    }),
    (Jest, r"Tests: +(\d+ \w+, )*\d+ total$", end_javascript_run),
    (
        Vitest,
        r" +(✓|↓|□) (?:\|\S+\| +)?(\S+) > (.*?)(?: \d+ms.*| \[.*\])?$",
        |state, line| {
            state.record(line.get(2), line.get(3), outcome(line.get(1)));
        },
    ),
    (Vitest, r"(?:⎯)+ Failed (Suites|Tests) \d", |state, line| {
        state.run().section = if line.get(1) == "Suites" { FailedFiles } else { Failures };
    }),
    (Vitest, r" FAIL  (?:\|\S+\| +| \S+  )?(\S+)(?: > (.*)| \[ .* \])$", |state, line| {
        let name = if state.run().section == FailedFiles { "" } else { line.get(2) };
        state.record(line.get(1), name, Failed);
        state.start_failure(line);
    }),
    (Vitest, r" +Tests +(\d+ \w.*\(\d+\)|no tests)$", end_javascript_run),
    // What Mocha's tests print is mixed with the titles of suites, so a name is the test's own.
    (Mocha, r"  +(✔|✓|-) (.*?)(?: \(\d+ms\))?$", |state, line| {
        state.record("", line.get(2), outcome(line.get(1)));
    }),
    (Mocha, r"  \d+ passing \(\d+\w+\)$", |state, line| {
        state.end_run_with(line.before("passing"), 0, 0);
    }),
    (Mocha, r"  \d+ (pending|failing)$", |state, line| {
        if let Some(report) = state.last_run() {
            report.counts.add(outcome(line.get(1)), line.before("pending failing"));
            state.run().counts.failed = line.before("failing");
        }
    }),
    (Mocha, r"  +(\d{1,5})\) (.*)", |state, line| {
        let (number, title) = (line.get(1), line.get(2));
        let Some(left) = state.run().counts.failed.checked_sub(1).filter(|_| line.indent() == 2)
        else {
            return drop(state.numbered.insert(number.into(), format!("{title}:")));
        };
        (state.run().counts.failed, state.run().section) = (left, Failures);
        state.start_failure(line);
        // Before version 4, the titles of the suites stand on the same line as the test's own.
        let own = state.numbered.remove(number).filter(|own| title.ends_with(own));
        other_line(state, own.as_deref().unwrap_or(title));
    }),
    (Mocha, r" Exception during run: ", |state, line| {
        state.start_failure(line);
        state.record("", "", Failed);
        state.end_run();
    }),
    (Maven, r"(\[INFO\] )?Running [\w.$]+$", |state, _| state.run().section = Tests),
    (Maven, r"(?:\[\w+\] )?Tests run: .* in ([\w.$]+)$", |state, line| {
        state.run().file = java_file(line.get(1));
    }),
    (
        Maven,
        r"(?:\[ERROR\] )?(?:[\w$]+\.)*(\S+?)(?:\([\w.$]+\))?(?: --)? +Time elapsed.*<<< ",
        |state, line| {
            state.record_in_file(line.get(1), Failed);
            state.start_failure(line);
        },
    ),
    (Maven, r"\[INFO\] Results:$", |_, _| {}),
    (
        Maven,
        r"(\[\w+\] )?Tests run: \d+, Failures: \d+, Errors: \d+, Skipped: \d+(, Flakes: \d+)?$",
        |state, line| {
            let (failed, skipped) = (line.after("Failures Errors"), line.after("Skipped"));
            if failed > 0 && state.run().section == Start {
                return end_silent_run(state);
            }
            end_run_of(state, line.after("run"), failed, skipped);
        },
    ),
    (
        Maven,
        r"\[ERROR\] Failed to execute goal .*:testCompile .* on project (\S+):",
        |state, line| {
            state.start_failure(line);
            end_with_error(state, &format!("the tests of `{}` did not compile", line.get(1)));
        },
    ),
    (Bun, r"(\S+\.[cm]?[jt]sx?):$", |state, line| state.run().file = line.get(1).to_owned()),
    (Bun, r"\d+ tests? (failed|skipped|todo):$", |state, _| state.run().section = Summary),
    (Bun, r"\((pass|fail|skip|todo)\) (.*?)(?: \[[\d.]+m?s\])?$", |state, line| {
        if state.run().section != Summary {
            state.record_in_file(line.get(2), outcome(line.get(1)));
        }
    }),
    (Bun, r" +\d+ (pass|fail|skip|todo)$", |state, line| {
        state.run().counts.add(outcome(line.get(1)), line.before(line.get(1)));
    }),
    (Bun, r"Ran \d+ tests? across ", |state, _| {
        let TestCounts { passed, failed, skipped } = state.run().counts;
        state.end_run_with(passed, failed, skipped);
    }),
    (Playwright, r"Running \d+ tests? using \d+ worker", |state, _| state.end_run()),
    (Playwright, r"  \d+ (passed|flaky|failed|skipped)( \(.*\))?$", |state, line| {
        if let Some(report) = state.last_run() {
            report.counts.add(outcome(line.get(1)), line.before(line.get(1)));
        }
    }),
    (
        Ctest,
        r" *\d+/\d+ Test +#\d+: (.+?) \.*(?:\*\*\*| +)(Not Run \(Disabled|\w+)",
        |state, line| {
            state.record("", line.get(1), outcome(line.get(2)));
        },
    ),
    (Ctest, r"\d+% tests passed(.*) out of \d+", |state, line| {
        let (failed, skipped) =
            (labelled(line.get(1), "tests test", 1), state.run().tests.report.counts.skipped);
        end_run_of(state, line.after("of"), failed, skipped);
    }),
    // RSpec, minitest and ExUnit. Newer ExUnit leaves out of its total what it puts in brackets.
    (
        Other,
        r"((?:\d+ (?:examples?|runs|tests?|doctests?|property|properties), )+(?:\d+ assertions, )?\d+ failures?[^(]*)",
        |state, line| {
            let all = line
                .before("example examples runs test tests doctest doctests property properties");
            let skipped = labelled(line.get(1), "pending skips skipped excluded", 1);
            end_run_of(state, all, line.before("failure failures error errors"), skipped);
        },
    ),
    // PHPUnit.
    (Other, r"OK \(\d+ tests?, \d+ assertion|Tests: \d+, Assertions: ", |state, line| {
        let all = line.before("test tests").max(line.after("Tests"));
        end_run_of(state, all, line.after("Failures Errors"), line.after("Skipped Incomplete"));
    }),
    // dotnet, which prints the second form when it is asked for more detail.
    (
        Other,
        r"(Passed|Failed|Skipped)! +- Failed: +\d+, Passed: |Total tests: \d+$",
        |state, line| {
            state.end_run_with(line.after("Passed"), line.after("Failed"), line.after("Skipped"));
        },
    ),
    (Other, r" +(Passed|Failed|Skipped): \d+$", |state, line| {
        if let Some(report) = state.last_run() {
            report.counts.add(outcome(line.get(1)), line.after(line.get(1)));
        }
    }),
    // Jest, Vitest, PHPUnit, ctest, dotnet, Maven and pnpm.
    (
        Other,
        r"No tests found, exiting|No test files found, exiting|No tests executed!|No tests were found!!!|No test (is available in|matches the given)|\[INFO\] No tests to run|No projects matched the filters|None of the selected packages has a \x22test",
        |state, _| state.end_run(),
    ),
];

/// Takes a line that no pattern matches, and that only its place gives a meaning.
pub(super) fn other_line(state: &mut OutputState, line: &str) {
    let section = |state: &OutputState, runner| state.open.get(&runner).map(|run| run.section);
    let text = line.trim_start();
    if section(state, Cargo) == Some(Failures) && line.starts_with("    ") {
        state.runner = Some(Cargo);
        record_rust_test(state, text, Failed);
    } else if section(state, Mocha) == Some(Failures)
        && let Some(name) = text.strip_suffix(':')
    {
        state.runner = Some(Mocha);
        state.run().section = Start;
        if let Some(report) = state.last_run() {
            report.counts.failed = report.counts.failed.saturating_sub(1);
            report.record("", name, Failed);
        }
    } else if let Some(run) = state.open.get_mut(&Jest).filter(|run| run.section == Tests) {
        match line.len() - text.len() {
            0 => run.section = Start,
            indent => run.tests.suites.open(indent, text),
        }
    }
}

fn outcome(word: &str) -> TestOutcome {
    match word {
        "ok" | "pass" | "passed" | "Passed" | "PASS" | "PASSED" | "XPASS" | "LEAK" | "flaky"
        | "bench:" | "✔" | "✓" => Passed,
        "skip" | "skipped" | "Skipped" | "SKIP" | "SKIPPED" | "XFAIL" | "expected failure"
        | "ignored" | "pending" | "todo" | "Not Run (Disabled" | "-" | "﹣" | "↓" | "□"
        | "○ skipped" | "✎ todo" => Skipped,
        _ => Failed,
    }
}

fn end_run_of(state: &mut OutputState, all: u64, failed: u64, skipped: u64) {
    state.end_run_with(all.saturating_sub(failed).saturating_sub(skipped), failed, skipped);
}

fn end_with_error(state: &mut OutputState, error: &str) {
    state.push(TestReport { errors: [error.to_owned()].into(), ..Default::default() });
}

/// Ends a run that would have printed nothing if it had passed, as `mvn -q` and doctest do.
fn end_silent_run(state: &mut OutputState) {
    let mut report = TestReport::default();
    state.run().tests.report.failing().iter().for_each(|it| report.add_error(&it.to_string()));
    if report.errors.is_empty() {
        report.add_error("a test that the runner did not name");
    }
    state.push(report);
}

fn end_javascript_run(state: &mut OutputState, line: &MatchedLine) {
    state.run().tests.report.merge_repeated_failures();
    let skipped = line.before("skipped todo expected");
    state.end_run_with(line.before("passed"), line.before("failed"), skipped);
}

/// A doctest's name has its own file, and a line number that must not be part of its identity.
fn record_rust_test(state: &mut OutputState, name: &str, outcome: TestOutcome) {
    match name.rsplit_once("(line ").and_then(|(start, _)| start.split_once(" - ")) {
        Some((file, item)) => state.record(file, &format!("{item}(doctest)"), outcome),
        None => state.record_in_file(name.trim_end_matches(" - should panic").trim_end(), outcome),
    }
}

/// Go names a package after its tests. Without `-v` it names no pass, and counts none.
fn end_go_package(state: &mut OutputState, line: &MatchedLine) {
    let (package, run) = (line.get(2), take(state.run()));
    let mut report = run.tests.report;
    if let Some(tests) = report.files.remove("") {
        report.add_tests(package.to_owned(), tests);
    }
    if line.get(1) == "FAIL" && report.counts.failed == 0 {
        state.start_failure_earlier(line);
        report.record(if package.starts_with('.') { "" } else { package }, "", Failed);
    } else if run.section == Start && !line.text.contains("[no test") {
        report.uncounted.insert(package.to_owned());
    }
    state.push(report);
}
