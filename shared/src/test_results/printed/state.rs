//! What is remembered between the lines that a check prints.

use std::collections::BTreeMap;
use std::mem::take;

use regex::bytes::Captures;

use crate::test_results::report::{
    MAX_FAILURE_BYTES, MAX_NAMES, TestCounts, TestOutcome, TestReport, TestRunner,
};
use crate::test_results::tap::{NestedTests, TapReader};

const MAX_RUNS: usize = 10_000;

pub(super) struct MatchedLine<'a> {
    pub text: &'a str,
    pub groups: Captures<'a>,
}

/// A run of a runner whose summary has not come yet.
#[derive(Debug, Default)]
pub(super) struct OpenRun {
    pub tests: NestedTests,
    pub file: String,
    /// A test whose outcome comes on a later line.
    pub test: String,
    /// Tests that are counted before the summary.
    pub counts: TestCounts,
    /// Tests that the summary counts as passed although they failed too.
    pub false_passes: u64,
    pub section: OutputSection,
}

#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub(super) enum OutputSection {
    #[default]
    Start,
    Tests,
    Failures,
    FailedFiles,
    Summary,
}

#[derive(Debug, Default)]
pub(super) struct OutputState {
    /// Whose rule is being applied.
    pub runner: Option<TestRunner>,
    /// A runner that is showing what its failed tests printed, which may look like any runner.
    pub quoting: Option<TestRunner>,
    pub open: BTreeMap<TestRunner, OpenRun>,
    /// The titles that Mocha listed by number, which it gives to failures.
    pub numbered: BTreeMap<String, String>,
    runs: Vec<(TestRunner, TestReport)>,
    tests_in_runs: u64,
    tap: TapReader,
    texts: TestReport,
    /// The lines since the last one that a rule matched, and those before that one.
    lines: String,
    earlier_lines: String,
    in_failure: bool,
}

impl MatchedLine<'_> {
    /// A group's text, which is empty if it took no part in the match.
    pub fn get(&self, group: usize) -> &str {
        self.groups.get(group).and_then(|it| self.text.get(it.range())).unwrap_or("")
    }

    pub fn indent(&self) -> usize {
        self.text.len() - self.text.trim_start().len()
    }

    /// The sum of the numbers in `3 passed`, for each of the labels.
    pub fn before(&self, labels: &str) -> u64 {
        labelled(self.text, labels, 1)
    }

    /// The sum of the numbers in `Passed: 3`, for each of the labels.
    pub fn after(&self, labels: &str) -> u64 {
        labelled(self.text, labels, 0)
    }
}

pub(super) fn labelled(line: &str, labels: &str, label_at: usize) -> u64 {
    let words: Vec<_> =
        line.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    (words.windows(2).filter(|pair| labels.split(' ').any(|label| label == pair[label_at])))
        .filter_map(|pair| pair[1 - label_at].parse().ok())
        .fold(0, u64::saturating_add)
}

impl OutputState {
    pub fn start_line(&mut self, line: &str, is_matched: bool) {
        if self.quoting.is_none() {
            self.tap.read(line);
        }
        if is_matched {
            self.end_failure();
            self.earlier_lines = take(&mut self.lines);
            return;
        }
        if self.lines.len() > 4 * MAX_FAILURE_BYTES {
            let start = if self.in_failure { MAX_FAILURE_BYTES } else { 0 };
            let cut = [start, 3 * MAX_FAILURE_BYTES].map(|it| self.lines.floor_char_boundary(it));
            self.lines.replace_range(cut[0]..cut[1], "");
        }
        self.lines.extend([line, "\n"]);
    }

    /// The text of a failure starts here, and goes on until a rule matches a line.
    pub fn start_failure(&mut self, line: &MatchedLine) {
        (self.lines, self.in_failure) = (format!("{}\n", line.text), true);
    }

    /// As `start_failure`, for a runner that gives the reason first.
    pub fn start_failure_earlier(&mut self, line: &MatchedLine) {
        self.start_failure(line);
        self.lines.insert_str(0, &self.earlier_lines);
    }

    fn end_failure(&mut self) {
        if take(&mut self.in_failure) {
            self.texts.add_failure_text(&take(&mut self.lines));
        }
    }

    pub fn run(&mut self) -> &mut OpenRun {
        self.open.entry(self.runner.unwrap_or(TestRunner::Other)).or_default()
    }

    pub fn record(&mut self, file: &str, name: &str, outcome: TestOutcome) {
        self.run().tests.report.record(file, name, outcome);
    }

    pub fn record_in_file(&mut self, name: &str, outcome: TestOutcome) {
        let run = self.run();
        run.tests.report.record(&run.file, name, outcome);
    }

    /// The run that just ended, for a runner whose summary has several lines.
    pub fn last_run(&mut self) -> Option<&mut TestReport> {
        self.runs.last_mut().filter(|it| Some(it.0) == self.runner).map(|it| &mut it.1)
    }

    /// Ends a run whose named tests are all that it had.
    pub fn end_run(&mut self) {
        let report = take(self.run()).tests.report;
        self.push(report);
    }

    /// Ends a run with the counts of its summary.
    pub fn end_run_with(&mut self, passed: u64, failed: u64, skipped: u64) {
        let mut report = take(self.run()).tests.report;
        if failed == 0 {
            // A test that passed on a second try was first shown as failed.
            report.files.values_mut().for_each(|tests| drop(tests.remove(&TestOutcome::Failed)));
        }
        report.counts = TestCounts { passed, failed, skipped };
        self.push(report);
    }

    pub fn push(&mut self, mut report: TestReport) {
        // Other runners' rules may have matched this one's lines. `pytest -qq` has no summary.
        self.open.retain(|runner, _| *runner == TestRunner::Pytest);
        self.quoting = None;
        let names = report.tests().count() + report.unloaded.len() + report.uncounted.len();
        self.tests_in_runs += names as u64;
        if self.tests_in_runs > MAX_NAMES {
            report.counts.add(TestOutcome::Failed, report.unloaded.len() as u64);
            report = TestReport { counts: report.counts, ..Default::default() };
        }
        match self.runs.get_mut(MAX_RUNS) {
            Some((_, last)) => last.merge(report),
            None => self.runs.push((self.runner.unwrap_or(TestRunner::Other), report)),
        }
    }

    /// Ends a run of cargo's that printed no summary. It has its own harness, as criterion does.
    pub fn end_cargo_binary(&mut self) {
        let run = self.open.remove(&TestRunner::Cargo).unwrap_or_default();
        if run.section == OutputSection::Start && !run.file.is_empty() {
            let uncounted = [format!("{} (own harness)", run.file)].into();
            self.runner = Some(TestRunner::Cargo);
            self.push(TestReport { uncounted, ..Default::default() });
        }
    }

    pub fn finish(mut self) -> (Vec<(TestRunner, TestReport)>, TestReport) {
        self.end_failure();
        self.end_cargo_binary();
        self.runner = Some(TestRunner::Pytest);
        if self.run().section != OutputSection::Start {
            let TestCounts { passed, failed, skipped } = self.run().counts;
            self.end_pytest(passed, failed, skipped);
        }
        if self.tap.is_tap() {
            let (mut report, problem) = self.tap.finish();
            problem.inspect(|_| report.add_error("the TAP stream has fewer tests than its plan"));
            self.runs.push((TestRunner::Node, report));
        }
        (self.runs, self.texts)
    }

    /// pytest counts each failed subtest, and each file that failed to load, as a failure.
    pub fn end_pytest(&mut self, passed: u64, failed: u64, skipped: u64) {
        let run = self.run();
        let (report, passed) = (&mut run.tests.report, passed.saturating_sub(run.false_passes));
        report.merge_repeated_failures();
        let named = report.counts.failed;
        let failed = if named > 0 || !report.unloaded.is_empty() { named } else { failed };
        self.end_run_with(passed, failed, skipped);
    }
}
