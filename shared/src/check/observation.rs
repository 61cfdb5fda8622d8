//! What one execution of a check showed, and how that is told to a builder.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use crate::process::Ending;
use crate::test_results::TestReport;
use crate::{Context, Result, files, pixels, text};

/// Of a gap's text. The names of failing tests come on top of this.
pub const LONGEST_GAP: usize = 4000;
/// It starts the last part of a gap.
pub const SERVE_LOG: &str = "The end of Serve's log:\n";
const ROOM_FOR_NAMES: usize = 12_000;
const MOST_CAPTURES: usize = 20;
const LARGEST_CAPTURES: u64 = 20 << 20;

/// What a check showed. For a soft one, `passed` means only that there is evidence to judge.
#[derive(Debug, Clone, Default)]
pub struct Observation {
    pub passed: bool,
    /// What it printed, or what code found in a document or an image.
    pub output: String,
    /// Why it counts as a failure, such as `exit code 1`.
    pub reasons: Vec<String>,
    /// For a failure, the end of what `Serve` has printed.
    pub serve_log: String,
    /// A model's words on a failure. They differ each time, so they do not make a gap new.
    pub remark: String,
    /// How its script ended, if it has one.
    pub ending: Option<Ending>,
    pub tests: Option<TestReport>,
    /// The tests that failed at the baseline, and that neither pass nor fail now.
    pub unmet_tests: Vec<String>,
    pub seed: Option<u32>,
    /// The programs outside the checkout that it called, and the commands that were not found.
    pub found_programs: BTreeSet<String>,
    pub missing_programs: BTreeSet<String>,
    pub took: Duration,
    /// The files that it left in `$CAPTURES`.
    pub captures: BTreeMap<String, Vec<u8>>,
    /// Where a capture differs from its target, as a PNG.
    pub diff_image: Option<Vec<u8>>,
    /// The share of its pixels that match.
    pub likeness: Option<f64>,
}

impl Observation {
    pub fn failed(output: impl Into<String>) -> Self {
        Self { output: output.into(), ..Self::default() }
    }

    /// The image to hold against a target: the one named like it, or else the first.
    pub fn image_for(&self, target: &str) -> Option<&[u8]> {
        let mut images = self.captures.iter().filter(|(_, bytes)| pixels::is_image(bytes));
        let stem = Path::new(target).file_stem();
        let namesake = images.clone().find(|(name, _)| Path::new(name).file_stem() == stem);
        namesake.or(images.next()).map(|(_, bytes)| bytes.as_slice())
    }

    /// Reads what a capture left in `folder`.
    pub fn collect(&mut self, folder: &Path) -> Result<()> {
        let mut paths = files::below(folder);
        // Such as `.DS_Store`.
        paths
            .retain(|it| it.file_name().is_some_and(|it| !it.as_encoded_bytes().starts_with(b".")));
        let size: u64 = paths.iter().filter_map(|it| it.metadata().ok()).map(|it| it.len()).sum();
        if paths.len() > MOST_CAPTURES || size > LARGEST_CAPTURES {
            self.fail("$CAPTURES holds more than a judge can take: 20 files, 20 MiB in all");
            return Ok(());
        }
        for path in paths {
            let name = path.strip_prefix(folder).unwrap_or(&path).to_string_lossy();
            let plain = |c: char| if c.is_alphanumeric() || "._-".contains(c) { c } else { '-' };
            let mut name: String = name.trim_start_matches('.').chars().map(plain).collect();
            while self.captures.contains_key(&name) {
                name.insert(0, '_');
            }
            self.captures.insert(name, std::fs::read(&path).context("read a capture")?);
        }
        if self.captures.values().all(Vec::is_empty) && self.output.trim().is_empty() {
            self.fail("the capture printed nothing and left nothing in $CAPTURES");
        }
        Ok(())
    }

    pub fn fail(&mut self, why: &str) {
        self.passed = false;
        self.reasons.push(why.to_owned());
    }

    /// The output, then why it failed.
    pub fn report(&self) -> String {
        self.with_reasons(self.output.clone())
    }

    pub fn failing_tests(&self) -> Vec<String> {
        let failing = self.tests.iter().flat_map(TestReport::failing).map(|test| test.to_string());
        failing.chain(self.unmet_tests.clone()).collect()
    }

    /// What the check says about its failure. Where a runner has said it test by test, its progress
    /// lines and timings are left out.
    pub fn message(&self) -> String {
        match self.tests.as_ref().filter(|tests| !tests.failure_texts.is_empty()) {
            Some(tests) => self.with_reasons(tests.failure_texts.join("\n\n")),
            None => self.report(),
        }
    }

    /// The names of all failing tests, then the first failures, then the end of `Serve`'s log.
    pub fn gap(&self) -> String {
        let names: Vec<_> = self.failing_tests().iter().map(|it| text::one_line(it, 300)).collect();
        let names = (!names.is_empty()).then(|| {
            let list = text::clip(&names.join("\n  "), ROOM_FOR_NAMES);
            format!("{} not passing:\n  {list}", text::count(names.len(), "test"))
        });
        let log = Some(self.serve_log.trim()).filter(|log| !log.is_empty());
        let log = log.map(|log| format!("{SERVE_LOG}{log}"));
        let message = text::clip(&self.message(), LONGEST_GAP) + &self.remark;
        [names, Some(message), log].into_iter().flatten().collect::<Vec<_>>().join("\n\n")
    }

    fn with_reasons(&self, text: String) -> String {
        let add = |text: String, why| {
            format!("{}\n[{why}]", text.trim_end()).trim_start_matches('\n').to_owned()
        };
        self.reasons.iter().fold(text, add)
    }
}
