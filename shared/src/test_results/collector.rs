//! Gathers the test results of one execution of a check, from its files and from its output.

use std::path::{Path, PathBuf};

use super::locate::{CheckoutLayout, locate};
use super::printed::OutputReader;
use super::report::{TestOutcome, TestReport, TestRunner, WHOLE_FILE};
use super::{junit, tap::TapReader};
use crate::env::Env;
use crate::{Context, Error, Result, files, text};

/// The most that all result files of one check may hold.
pub const MAX_RESULT_BYTES: u64 = 64 << 20;

/// pytest finds the plugin by this entry point, and runs without it if a check sets `PYTHONPATH`.
/// `--junitxml` in `PYTEST_ADDOPTS` would replace the project's own file, and each run's the last.
const PYTEST_PLUGIN: [(&str, &str); 3] = [
    ("donewhen_pytest.py", include_str!("pytest_plugin.py")),
    ("donewhen-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: donewhen\nVersion: 1\n"),
    ("donewhen-1.dist-info/entry_points.txt", "[pytest11]\ndonewhen = donewhen_pytest\n"),
];

#[derive(Debug)]
pub struct ResultsCollector {
    folder: PathBuf,
    script: String,
    output: OutputReader,
}

impl ResultsCollector {
    /// `folder` is a new folder outside the checkout, to which the check's `script` may write.
    pub fn create(folder: &Path, script: &str) -> Result<Self> {
        files::create_folder(&folder.join("results"))?;
        files::create_folder(&folder.join("pytest"))?;
        for (path, text) in PYTEST_PLUGIN {
            files::write(&folder.join("python").join(path), text)?;
        }
        Ok(Self { folder: folder.into(), script: script.into(), output: OutputReader::default() })
    }

    /// Adds `RESULTS`, and what makes runners name their tests where that cannot affect the check.
    pub fn variables(&self, env: Env) -> Env {
        let added = |name, separator, value: &str| {
            Vec::from_iter(env.get(name).into_iter().chain([value])).join(separator)
        };
        let path = |name| self.folder.join(name).to_string_lossy().into_owned();
        let mut variables = vec![
            ("RESULTS", path("results")),
            ("DONEWHEN_PYTEST_RESULTS", path("pytest")),
            ("PYTHONPATH", added("PYTHONPATH", ":", &path("python"))),
        ];
        // Only `go test` knows this spelling of `-v`. It changes the output, so nothing may read that.
        let runs_go = self
            .script
            .match_indices("go test")
            .any(|(at, _)| !self.script[..at].ends_with(char::is_alphanumeric));
        let script = self.script.replace("||", "");
        let may_read_output = script.contains(['|', '>', '`']) || script.contains("$(");
        if runs_go && !may_read_output && !has_saved_go_flags(&env) {
            variables.push(("GOFLAGS", added("GOFLAGS", " ", "-test.v")));
        }
        if script.contains("jest-junit") && !script.contains(".xml") {
            let jest = [
                ("JEST_JUNIT_OUTPUT_DIR", path("results")),
                ("JEST_JUNIT_UNIQUE_OUTPUT_NAME", "true".into()),
                ("JEST_JUNIT_ADD_FILE_ATTRIBUTE", "true".into()),
                ("JEST_JUNIT_REPORT_TEST_SUITE_ERRORS", "true".into()),
            ];
            variables.extend(jest.into_iter().filter(|(name, _)| env.get(name).is_none()));
        }
        variables.into_iter().fold(env, |env, (name, value)| env.with(name, value))
    }

    /// Takes the next line that the check printed, on either stream.
    pub fn read_line(&mut self, line: &str) {
        self.output.read(line);
    }

    /// The results, or `None` if no runner reported. An error is the check's, and fails it.
    /// `files` lists the checkout's files, and is called only if there are results.
    pub fn finish(
        self,
        root: &Path,
        folder: &Path,
        files: impl FnOnce() -> Result<Vec<String>>,
    ) -> Result<Option<TestReport>> {
        let written = self.read_files()?;
        let (printed, texts) = self.output.finish();
        let runs_of = |runs: &[(TestRunner, TestReport)], runner| {
            runs.iter().filter(|run| run.0 == runner).count()
        };
        // A file of an unknown runner may hold any of the printed runs.
        let in_a_file = |(runner, report): &(TestRunner, TestReport)| {
            let in_files = runs_of(&written, *runner);
            runs_of(&written, TestRunner::Other) > 0
                || (in_files > 0 && in_files >= runs_of(&printed, *runner))
                || written.iter().any(|it| it.0 == *runner && it.1.counts == report.counts)
        };
        let only_printed: Vec<_> = printed.iter().map(|run| !in_a_file(run)).collect();
        let printed = printed.into_iter().zip(only_printed).filter(|it| it.1).map(|(run, _)| run.1);
        let printed = printed.reduce(merged).map(|report| match report.failing().is_empty() {
            true if report.counts.failed == 0 => report,
            _ => merged(report, texts),
        });
        let all = written.into_iter().map(|(_, report)| report).chain(printed).reduce(merged);
        all.map(|mut report| {
            if self.script.contains("--test-name-pattern") {
                drop_whole_file_passes(&mut report);
            }
            Ok(locate(report, CheckoutLayout { root, folder, files: &files()? }))
        })
        .transpose()
    }

    fn read_files(&self) -> Result<Vec<(TestRunner, TestReport)>> {
        let has_extension = |path: &Path, it: &str| path.extension() == Some(it.as_ref());
        let is_named = |path: &PathBuf| has_extension(path, "xml") || has_extension(path, "tap");
        let mut paths = files::below(&self.folder.join("results"));
        // Maven and Gradle leave logs beside their results.
        if paths.iter().any(is_named) {
            paths.retain(is_named);
        }
        paths.extend(files::below(&self.folder.join("pytest")));
        let sizes = paths.iter().filter_map(|it| it.metadata().ok()).map(|it| it.len());
        if sizes.fold(0, u64::saturating_add) > MAX_RESULT_BYTES {
            let most = MAX_RESULT_BYTES >> 20;
            return Err(Error::failed(format!("the files in $RESULTS hold over {most} MiB"))
                .hint("have the runner leave what the tests print out of its report"));
        }
        let read = |path: &PathBuf| {
            let name = path.strip_prefix(self.folder.join("results")).unwrap_or(path);
            let name = format!("$RESULTS/{}", name.display());
            let bytes = files::read(path, MAX_RESULT_BYTES as usize);
            let content = String::from_utf8(bytes.context(format!("read {name}"))?)
                .unwrap_or_else(|error| text::decode_lossy(error.as_bytes()));
            let content = content.trim_start_matches('\u{feff}');
            let is_xml = has_extension(path, "xml") || content.trim_start().starts_with('<');
            if is_xml { junit::read(content) } else { read_tap(content) }.map_err(|problem| {
                Error::failed(format!("{name} {}", text::one_line(&problem, 200)))
                    .hint("leave only complete JUnit XML or TAP files in $RESULTS")
            })
        };
        paths.iter().map(read).collect()
    }
}

fn read_tap(content: &str) -> std::result::Result<(TestRunner, TestReport), String> {
    let mut reader = TapReader::default();
    content.lines().for_each(|line| reader.read(line));
    let (report, problem) = reader.finish();
    problem.map_or(Ok((TestRunner::Other, report)), Err)
}

fn merged(mut report: TestReport, other: TestReport) -> TestReport {
    report.merge(other);
    report
}

/// Whether `go env -w` has stored flags, which the variable would replace.
fn has_saved_go_flags(env: &Env) -> bool {
    let home = Path::new(env.get("HOME").unwrap_or("/"));
    let config = env.get("XDG_CONFIG_HOME").map_or(home.join(".config"), PathBuf::from);
    let usual = [config, home.join("Library/Application Support")].map(|it| it.join("go/env"));
    let mut saved = usual.into_iter().chain(env.get("GOENV").map(PathBuf::from));
    env.get("GOFLAGS").is_none()
        && saved.any(|it| std::fs::read_to_string(it).is_ok_and(|it| it.contains("GOFLAGS=")))
}

/// Newer versions of node report a file in which no test matches the pattern as a passed test.
fn drop_whole_file_passes(report: &mut TestReport) {
    for names in report.files.values_mut().filter_map(|it| it.get_mut(&TestOutcome::Passed)) {
        let dropped = names.extract_if(.., |name| name == WHOLE_FILE).count();
        report.counts.passed = report.counts.passed.saturating_sub(dropped as u64);
    }
}
