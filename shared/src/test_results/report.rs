//! Which tests a check ran and how each ended, and what is wrong with that on its own.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::files::is_javascript_test;
use crate::text;

const MAX_FAILURE_TEXTS: usize = 5;
pub(super) const MAX_FAILURE_BYTES: usize = 4000;
/// Past this many, tests are counted and not named.
pub(super) const MAX_NAMES: u64 = 250_000;
/// The name of the one test in a file that node ran as a plain script.
pub(super) const WHOLE_FILE: &str = "(whole file)";

/// The results of every test runner in one execution of a check.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct TestReport {
    /// All tests, named or not.
    pub counts: TestCounts,
    /// The named tests by file, or by package for Go. The key is empty where neither is known.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) files: BTreeMap<String, FileTests>,
    /// Files and Go packages that failed to load or to set up. An unknown one is empty.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub unloaded: BTreeSet<String>,
    /// Failures of which the runner says nothing once they are fixed, such as a crate's build.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub errors: BTreeSet<String>,
    /// Go packages and other programs that ran tests, and neither named nor counted the passes.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub uncounted: BTreeSet<String>,
    /// What the runner said about the first few failures.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failure_texts: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestCounts {
    pub passed: u64,
    pub failed: u64,
    pub skipped: u64,
}

/// An expected failure and a test marked "to do" count as skipped.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TestOutcome {
    Passed,
    Failed,
    Skipped,
}

/// Several tests may have one name, such as the examples in one doc comment.
pub(super) type FileTests = BTreeMap<TestOutcome, Vec<String>>;

/// A test, or a whole file if `name` is empty. `file` is empty where it is not known.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TestName {
    pub file: String,
    pub name: String,
}

/// Why a check fails, whatever its exit code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TestFault {
    Failures,
    AllSkipped,
    NoneRan,
}

/// Who produced a result, so that a run which is both printed and in a file counts once.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum TestRunner {
    Bun,
    Cargo,
    Ctest,
    Doctest,
    Go,
    Jest,
    Maven,
    Mocha,
    Nextest,
    Node,
    Playwright,
    Pytest,
    Unittest,
    Vitest,
    Other,
}

impl TestReport {
    /// Each named test: its file (empty if unknown), its name and its outcome.
    pub fn tests(&self) -> impl Iterator<Item = (&str, &str, TestOutcome)> {
        self.files.iter().flat_map(|(file, tests)| {
            tests.iter().flat_map(move |(outcome, names)| {
                names.iter().map(move |name| (file.as_str(), name.as_str(), *outcome))
            })
        })
    }

    /// The files that failed to load, the other errors, and the named tests that failed.
    pub fn failing(&self) -> Vec<TestName> {
        let failed = self.tests().filter(|test| test.2 == TestOutcome::Failed);
        (self.unloaded.iter().map(|file| TestName::new(file, "")))
            .chain(self.errors.iter().map(|error| TestName::new("", error)))
            .chain(failed.map(|(file, name, _)| TestName::new(file, name)))
            .collect()
    }

    /// The files in which a runner reported tests, or which it failed to load.
    pub fn test_files(&self) -> BTreeSet<String> {
        self.files.keys().chain(&self.unloaded).filter(|it| !it.is_empty()).cloned().collect()
    }

    pub fn names_passes(&self) -> bool {
        self.unnamed(TestOutcome::Passed) == 0 && self.uncounted.is_empty()
    }

    pub fn faults(&self) -> Option<TestFault> {
        if self.counts.failed > 0 || !self.unloaded.is_empty() || !self.errors.is_empty() {
            Some(TestFault::Failures)
        } else if self.counts.passed > 0 || !self.uncounted.is_empty() {
            None
        } else if self.counts.skipped > 0 {
            Some(TestFault::AllSkipped)
        } else {
            Some(TestFault::NoneRan)
        }
    }

    pub(super) fn named(&self, outcome: TestOutcome) -> u64 {
        self.files.values().filter_map(|it| it.get(&outcome)).map(|it| it.len() as u64).sum()
    }

    pub(super) fn unnamed(&self, outcome: TestOutcome) -> u64 {
        let mut counts = self.counts;
        counts.of(outcome).saturating_sub(self.named(outcome))
    }

    /// Adds a result. Runners report a file or a hook that failed as if it were a test.
    pub(super) fn record(&mut self, file: &str, name: &str, outcome: TestOutcome) {
        let is_script = (file.is_empty() || file.ends_with(name)) && is_javascript_test(name);
        let (file, name) =
            if is_script || name == file { (name, WHOLE_FILE) } else { (file, name) };
        let is_hook = [" all\" hook", " each\" hook"].iter().any(|hook| name.contains(hook));
        let is_setup = ["", WHOLE_FILE, "initializationError"].contains(&name);
        if self.counts.total().max(self.unloaded.len() as u64) >= MAX_NAMES {
            self.counts.add(outcome, 1);
        } else if outcome == TestOutcome::Failed && (is_hook || is_setup) {
            self.unloaded.insert(file.to_owned());
        } else {
            self.counts.add(outcome, 1);
            let tests = self.files.entry(file.to_owned()).or_default();
            tests.entry(outcome).or_default().push(name.to_owned());
        }
    }

    pub(super) fn add_error(&mut self, error: &str) {
        if self.errors.len() < 1000 {
            self.errors.insert(error.to_owned());
        }
    }

    pub(super) fn add_failure_text(&mut self, failure: &str) {
        if self.failure_texts.len() < MAX_FAILURE_TEXTS && !failure.trim().is_empty() {
            let failure = text::clip(failure.trim(), MAX_FAILURE_BYTES);
            self.failure_texts.push(text::printable(&failure));
        }
    }

    /// Counts a test once if the runner lists it for each failed subtest, or in two places.
    pub(super) fn merge_repeated_failures(&mut self) {
        for tests in self.files.values_mut() {
            let Some(mut failed) = tests.remove(&TestOutcome::Failed) else { continue };
            failed.sort();
            failed.dedup();
            tests.values_mut().for_each(|it| it.retain(|it| failed.binary_search(it).is_err()));
            tests.insert(TestOutcome::Failed, failed);
        }
        for outcome in TestOutcome::ALL {
            *self.counts.of(outcome) = self.named(outcome);
        }
    }

    pub(super) fn add_tests(&mut self, file: String, tests: FileTests) {
        let known = self.files.entry(file).or_default();
        tests.into_iter().for_each(|(outcome, it)| known.entry(outcome).or_default().extend(it));
    }

    pub(super) fn merge(&mut self, mut other: Self) {
        TestOutcome::ALL.into_iter().for_each(|it| self.counts.add(it, *other.counts.of(it)));
        other.files.into_iter().for_each(|(file, tests)| self.add_tests(file, tests));
        self.unloaded.extend(other.unloaded);
        self.uncounted.extend(other.uncounted);
        other.errors.iter().for_each(|it| self.add_error(it));
        other.failure_texts.iter().for_each(|it| self.add_failure_text(it));
    }
}

impl TestCounts {
    pub fn ran(&self) -> u64 {
        self.passed.saturating_add(self.failed)
    }

    pub(super) fn total(&self) -> u64 {
        self.ran().saturating_add(self.skipped)
    }

    pub(super) fn add(&mut self, outcome: TestOutcome, tests: u64) {
        *self.of(outcome) = self.of(outcome).saturating_add(tests);
    }

    fn of(&mut self, outcome: TestOutcome) -> &mut u64 {
        match outcome {
            TestOutcome::Passed => &mut self.passed,
            TestOutcome::Failed => &mut self.failed,
            TestOutcome::Skipped => &mut self.skipped,
        }
    }
}

impl TestOutcome {
    const ALL: [Self; 3] = [Self::Passed, Self::Failed, Self::Skipped];
}

impl TestName {
    pub(super) fn new(file: &str, name: &str) -> Self {
        Self { file: file.to_owned(), name: name.to_owned() }
    }
}

impl fmt::Display for TestName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.file.as_str(), self.name.as_str()) {
            ("", "") => write!(f, "a test file (failed to load)"),
            ("", name) => write!(f, "{name}"),
            (file, "") => write!(f, "{file} (failed to load)"),
            (file, name) => write!(f, "{file}: {name}"),
        }
    }
}

impl fmt::Display for TestFault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Failures => "the test runner reported a failure",
            Self::AllSkipped => "every test was skipped",
            Self::NoneRan => "no test ran",
        })
    }
}
