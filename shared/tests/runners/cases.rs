//! Small projects for each test runner, commands to run in them, and the results to expect.
//!
//! `NAME.toml` holds a runner's cases, and `recorded/NAME.txt` what the real runner printed and
//! wrote in each. tests/outside/runners.rs runs the `live` cases, and can record all of them anew.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use donewhen_shared::test_results::{ResultsCollector, TestOutcome, TestReport};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct RunnerCases {
    pub live: Vec<String>,
    pub files: BTreeMap<String, String>,
    pub cases: BTreeMap<String, RunnerCase>,
}

#[derive(Deserialize)]
pub struct RunnerCase {
    pub run: String,
    /// The lines that `describe` gives.
    pub expect: Vec<String>,
}

pub fn recording(folder: &Path, runner: &str) -> PathBuf {
    folder.join(format!("recorded/{runner}.txt"))
}

impl RunnerCases {
    pub fn load(folder: &Path, runner: &str) -> Self {
        let text = std::fs::read_to_string(folder.join(format!("{runner}.toml"))).unwrap();
        toml::from_str(&text).unwrap()
    }

    pub fn read(
        &self,
        mut collector: ResultsCollector,
        output: &str,
        root: &Path,
    ) -> Option<TestReport> {
        output.lines().for_each(|line| collector.read_line(line));
        let files: Vec<_> = self.files.keys().cloned().collect();
        collector.finish(root, Path::new(""), || Ok(files)).unwrap()
    }
}

pub fn describe(report: Option<&TestReport>) -> Vec<String> {
    let Some(report) = report else { return Vec::new() };
    let counts = report.counts;
    let counts =
        format!("{} passed, {} failed, {} skipped", counts.passed, counts.failed, counts.skipped);
    let tests = report.tests().map(|(file, name, outcome)| {
        let word = match outcome {
            TestOutcome::Passed => "pass",
            TestOutcome::Failed => "fail",
            TestOutcome::Skipped => "skip",
        };
        format!("{word} [{file}] {name}")
    });
    (std::iter::once(counts).chain(tests))
        .chain(report.unloaded.iter().map(|file| format!("unloaded [{file}]")))
        .chain(report.uncounted.iter().map(|package| format!("uncounted [{package}]")))
        .chain(report.errors.iter().map(|error| format!("error: {error}")))
        .collect()
}
