//! Running one definition's check in a prepared checkout.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::brief::{Capture, Check, Definition};
use crate::checkout::{Audience, Checkout};
use crate::document::Rule;
use crate::process::Ending;
use crate::{Context, Result, files, text};
use crate::{document, pixels};

const MOST_CAPTURES: usize = 20;
const LARGEST_CAPTURES: u64 = 20 << 20;
const LARGEST_DOCUMENT: usize = 25 << 20;

/// What a check showed. For a soft one, `passed` means only that there is evidence to judge.
#[derive(Debug, Clone, Default)]
pub struct Observation {
    pub passed: bool,
    /// What it printed, or what code found in a document or an image.
    pub output: String,
    /// Why it counts as a failure, such as `exit code 1`.
    pub reasons: Vec<String>,
    /// For a failure, why `Serve` was not up.
    pub failed_serve: Option<String>,
    /// A model's words on a failure. They differ each time, so they do not make a gap new.
    pub remark: String,
    /// How its script ended, if it has one.
    pub ending: Option<Ending>,
    pub tests: Option<u64>,
    pub took: Duration,
    /// The files that it left in `$CAPTURES`.
    pub captures: BTreeMap<String, Vec<u8>>,
    /// Where a capture differs from its target, as a PNG.
    pub diff_image: Option<Vec<u8>>,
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

    fn fail(&mut self, why: &str) {
        self.passed = false;
        self.reasons.push(why.to_owned());
    }

    /// The output, then why it failed.
    pub fn report(&self) -> String {
        let add = |text: String, why| format!("{}\n[{why}]", text.trim_end());
        let report = self.reasons.iter().fold(self.output.clone(), add);
        let report =
            if self.reasons.is_empty() { &report } else { report.trim_start_matches('\n') };
        match &self.failed_serve {
            Some(why) => format!("{report}\n\n{why}"),
            None => report.to_owned(),
        }
    }
}

/// Runs the check, and undoes what it wrote. `steps` need an agent, and give `None`.
pub(super) fn observe(
    checkout: &mut Checkout,
    definition: &Definition,
) -> Result<Option<Observation>> {
    let started = Instant::now();
    let observation = match &definition.check {
        Check::Shell { script } => {
            let mut observation = run_script(checkout, script, definition.timeout, &[])?;
            if observation.passed && observation.tests == Some(0) {
                observation.fail("exit code 0, but the test runner says that it ran no test");
            }
            observation
        }
        Check::Document { path, rules } => read_document(checkout, path, rules),
        Check::Pixels { script, target, tolerance } => {
            let mut observation = capture(checkout, script, definition.timeout)?;
            if observation.passed {
                let wanted = checkout.checkouts().bundle.inputs.get(target);
                compare(&mut observation, target, wanted.map_or(&[], Vec::as_slice), *tolerance);
            }
            observation
        }
        Check::Judged { capture: Capture::Script(script), .. } => {
            capture(checkout, script, definition.timeout)?
        }
        Check::Judged { capture: Capture::Steps(_), .. } => return Ok(None),
    };
    Ok(Some(Observation { took: started.elapsed(), ..observation }))
}

/// Runs a script that leaves evidence in `$CAPTURES`.
pub fn capture(checkout: &mut Checkout, script: &str, timeout: Duration) -> Result<Observation> {
    let folder = tempfile::tempdir().context("make a temporary folder")?;
    let mut observation = run_script(checkout, script, timeout, &[("CAPTURES", folder.path())])?;
    observation.output = observation.output.replace(&*folder.path().to_string_lossy(), "$CAPTURES");
    // The port changes from round to round, and would make the same capture look new.
    if let Some(port) = checkout.env().get("PORT") {
        for host in ["localhost", "127.0.0.1"] {
            let address = format!("{host}:{port}");
            observation.output = observation.output.replace(&address, &format!("{host}:$PORT"));
        }
    }
    if observation.passed {
        observation.collect(folder.path())?;
    }
    Ok(observation)
}

fn run_script(
    checkout: &mut Checkout,
    script: &str,
    timeout: Duration,
    extra: &[(&str, &Path)],
) -> Result<Observation> {
    checkout.lay_assets(Audience::Checks)?;
    let ran = checkout.run(script, timeout, extra)?;
    checkout.undo()?;
    Ok(Observation {
        passed: ran.succeeded(),
        reasons: Vec::from_iter((!ran.succeeded()).then(|| ran.describe_ending())),
        output: ran.output,
        ending: Some(ran.ending),
        tests: ran.tests,
        took: ran.took,
        ..Observation::default()
    })
}

fn compare(observation: &mut Observation, target: &str, wanted: &[u8], tolerance: f64) {
    let Some(image) = observation.image_for(target) else {
        return observation.fail("the capture left no PNG or JPEG image in $CAPTURES");
    };
    match pixels::compare(image, wanted) {
        Err(why) => observation.fail(&why),
        Ok(comparison) => {
            observation.passed = comparison.share <= tolerance;
            let allowed = (tolerance * 1e6).round() / 1e4;
            observation.output =
                format!("{}\nAt most {allowed}% may differ.", comparison.description.trim_end());
            observation.diff_image = Some(comparison.diff_png);
        }
    }
}

fn read_document(checkout: &Checkout, path: &str, rules: &[Rule]) -> Observation {
    let read = |path: &str| files::read(&checkout.folder().join(path), LARGEST_DOCUMENT).ok();
    let decode = |bytes: Vec<u8>| text::decode_lossy(&bytes);
    let Some(written) = read(path).map(decode) else {
        return Observation::failed(format!("{path} does not exist, or is over 25 MiB"));
    };
    // The frozen copy comes first, or a writer could add its date to the source.
    let inputs = &checkout.checkouts().bundle.inputs;
    let source = |path: &str| inputs.get(path).cloned().or_else(|| read(path)).map(decode);
    let gaps = document::gaps(&written, rules, &source);
    let lines: Vec<_> = gaps.iter().map(|gap| format!("{path}: {gap}")).collect();
    let output =
        if gaps.is_empty() { format!("{path} meets every rule") } else { lines.join("\n") };
    Observation { passed: gaps.is_empty(), ..Observation::failed(text::printable(&output)) }
}
