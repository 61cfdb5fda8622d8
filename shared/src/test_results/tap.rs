//! Reads the Test Anything Protocol, line by line, with subtests.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::files::is_javascript_test;
use super::report::{MAX_FAILURE_BYTES, TestOutcome, TestReport};

/// The suites that are open in an indented list of tests.
#[derive(Debug, Default)]
pub(super) struct SuitePath(Vec<(usize, String)>);

/// Nested tests, of which only the innermost count.
#[derive(Debug, Default)]
pub(super) struct NestedTests {
    pub report: TestReport,
    pub suites: SuitePath,
    last_indent: usize,
    /// The indent of the last failure, for as long as it explains why its suites fail.
    failure_indent: usize,
}

#[derive(Debug, Default)]
pub(super) struct TapReader {
    tests: NestedTests,
    /// The sum of the plans, and of the results, at the outermost level.
    planned: Option<u64>,
    results: u64,
    /// A result came last, so that a block of YAML may follow.
    after_result: bool,
    in_yaml: bool,
    failure: String,
}

impl SuitePath {
    pub fn open(&mut self, indent: usize, name: &str) {
        self.0.retain(|(outer, _)| *outer < indent);
        self.0.push((indent, name.to_owned()));
    }

    pub fn name(&mut self, indent: usize, test: &str) -> String {
        self.0.retain(|(outer, _)| *outer < indent);
        Vec::from_iter(self.0.iter().map(|(_, name)| name.as_str()).chain([test])).join(" > ")
    }
}

impl NestedTests {
    pub fn open(&mut self, indent: usize, name: &str) {
        self.suites.open(indent, name);
        self.last_indent = indent;
    }

    /// Takes a result, and says whether it is a test's. A suite's comes after those of its tests.
    pub fn result(&mut self, indent: usize, name: &str, outcome: TestOutcome) -> bool {
        let path = self.suites.name(indent, name);
        let is_test = std::mem::replace(&mut self.last_indent, indent) <= indent;
        if is_test {
            let in_file = path.split_once(" > ").filter(|(file, _)| is_javascript_test(file));
            let (file, name) = in_file.unwrap_or(("", &path));
            self.report.record(file, if name.is_empty() { "(unnamed)" } else { name }, outcome);
        } else if outcome == TestOutcome::Failed && self.failure_indent <= indent {
            self.report.add_error(&path);
        }
        if outcome == TestOutcome::Failed {
            self.failure_indent = indent;
        }
        is_test
    }
}

impl TapReader {
    pub fn read(&mut self, line: &str) {
        static RESULT: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r"(?-u)^(not )?ok(?: \d+)?(?: -)?(?: (.*?))??(?: in \d+ms)?(?: # ?((?i:skip|todo)|time=).*?)?( \{)?$";
            Regex::new(pattern).expect("a valid pattern")
        });
        let text = line.trim();
        let indent = line.len() - line.trim_start().len();
        let after_result = std::mem::take(&mut self.after_result);
        if self.in_yaml || (after_result && text == "---") {
            self.in_yaml = text != "..." && indent > 0 || text.is_empty();
        } else if let Some(name) = text.strip_prefix("# Subtest: ") {
            self.end_failure();
            self.tests.open(indent, &name.replace("\\#", "#"));
        } else if let Some(plan) = text.strip_prefix("1..") {
            let tests = plan.split([' ', '#']).next().and_then(|it| it.parse::<u64>().ok());
            if let Some(tests) = tests.filter(|_| indent == 0) {
                self.end_failure();
                self.planned = Some(self.planned.unwrap_or(0).saturating_add(tests));
            }
        } else if line.starts_with("Bail out!") {
            self.tests.report.add_error("the TAP stream bailed out");
        } else if (text.starts_with("ok") || text.starts_with("not ok"))
            && let Some(found) = RESULT.captures(text.as_bytes())
        {
            self.end_failure();
            let name = found.get(2).map_or(&[][..], |it| it.as_bytes());
            let name = String::from_utf8_lossy(name).replace("\\#", "#");
            let outcome = match (found.get(1), found.get(3)) {
                (_, Some(note)) if note.as_bytes() != b"time=" => TestOutcome::Skipped,
                (Some(_), _) => TestOutcome::Failed,
                (None, _) => TestOutcome::Passed,
            };
            self.results += u64::from(indent == 0);
            self.after_result = true;
            if found.get(4).is_some() {
                self.tests.open(indent, &name);
            } else if self.tests.result(indent, &name, outcome) && outcome == TestOutcome::Failed {
                self.failure = format!("{text}\n");
            }
            return;
        } else if text == "}" {
            self.tests.last_indent = indent;
        }
        if (1..MAX_FAILURE_BYTES).contains(&self.failure.len()) {
            self.failure.extend([line, "\n"]);
        }
    }

    fn end_failure(&mut self) {
        self.tests.report.add_failure_text(&std::mem::take(&mut self.failure));
    }

    /// Whether there was a plan, and more than a line of ordinary output that looks like one.
    pub fn is_tap(&self) -> bool {
        self.planned.is_some_and(|planned| planned == 0 || self.results > 0)
    }

    /// The results, and what is wrong with the stream, to complete a sentence about it.
    pub fn finish(mut self) -> (TestReport, Option<String>) {
        self.end_failure();
        let problem = match (self.planned, self.results) {
            (None, 0) => Some("is neither JUnit XML nor TAP".to_owned()),
            (None, _) => Some("is cut short: it has no plan, such as 1..3".to_owned()),
            (Some(planned), results) => (results < planned)
                .then(|| format!("is cut short: it plans {planned} tests and has {results}")),
        };
        (self.tests.report, problem)
    }
}
