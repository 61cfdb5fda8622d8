//! Running one definition's check in a prepared checkout.

use std::path::Path;
use std::time::{Duration, Instant};

use super::observation::Observation;
use super::screenshot;
use crate::brief::{Capture, Check, Definition, Rule};
use crate::checkout::{Audience, Checkout};
use crate::env::Env;
use crate::test_results::ResultsCollector;
use crate::{Context, Result, document, files, pixels, shell, text};

const LARGEST_DOCUMENT: usize = 25 << 20;

/// Runs the check, and undoes what it wrote. `steps` need an agent, and give `None`.
pub(super) fn observe(
    checkout: &mut Checkout,
    definition: &Definition,
) -> Result<Option<Observation>> {
    let started = Instant::now();
    let observation = match &definition.check {
        Check::Shell { script } => run_tests(checkout, script, definition.timeout)?,
        Check::Document { path, rules } => read_document(checkout, path, rules),
        Check::Pixels { capture, target, tolerance } => {
            let Some(mut observation) = evidence(checkout, capture, definition.timeout)? else {
                return Ok(None);
            };
            if observation.passed {
                let wanted = checkout.checkouts().bundle.inputs.get(target);
                compare(&mut observation, target, wanted.map_or(&[], Vec::as_slice), *tolerance);
            }
            observation
        }
        Check::Judged { capture, .. } => match evidence(checkout, capture, definition.timeout)? {
            Some(observation) => observation,
            None => return Ok(None),
        },
    };
    Ok(Some(Observation { took: started.elapsed(), ..observation }))
}

fn evidence(
    checkout: &mut Checkout,
    how: &Capture,
    timeout: Duration,
) -> Result<Option<Observation>> {
    match how {
        Capture::Script(script) => capture(checkout, script, timeout).map(Some),
        Capture::Screenshot(wanted) => screenshot::take(checkout, wanted, timeout).map(Some),
        Capture::Steps(_) => Ok(None),
    }
}

/// Runs a script that leaves evidence in `$CAPTURES`.
pub fn capture(checkout: &mut Checkout, script: &str, timeout: Duration) -> Result<Observation> {
    let folder = files::temporary_folder()?;
    let mut observation = run_script(
        checkout,
        script,
        timeout,
        checkout.env().with("CAPTURES", folder.path()),
        &mut |_| {},
    )?;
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

/// Runs an `sh check`, and reads which tests it ran.
fn run_tests(checkout: &mut Checkout, script: &str, timeout: Duration) -> Result<Observation> {
    let folder = files::temporary_folder()?;
    let mut results = ResultsCollector::create(folder.path(), script)?;
    let env = results.variables(checkout.env());
    let mut observation =
        run_script(checkout, script, timeout, env, &mut |line| results.read_line(line))?;
    observation.output =
        observation.output.replace(&*folder.path().join("results").to_string_lossy(), "$RESULTS");
    let (repo, brief) = (&checkout.checkouts().repo, &checkout.checkouts().bundle.brief);
    let files = || {
        Ok(repo
            .files(checkout.tree(), None)?
            .into_keys()
            .map(|path| path.to_string_lossy().into_owned())
            .collect::<Vec<_>>())
    };
    let root = checkout.path().canonicalize().context("find the checkout")?;
    let folder = Path::new(brief.folder.as_deref().unwrap_or_default());
    match results.finish(&root, folder, files) {
        Ok(tests) => observation.tests = tests,
        Err(error) => observation.fail(
            &[Some(error.message), error.hint].into_iter().flatten().collect::<Vec<_>>().join("; "),
        ),
    }
    if let Some(fault) =
        observation.tests.as_ref().and_then(|it| it.faults()).filter(|_| observation.passed)
    {
        observation.fail(&format!("exit code 0, but {fault}"));
    }
    Ok(observation)
}

fn run_script(
    checkout: &mut Checkout,
    script: &str,
    timeout: Duration,
    env: Env,
    read_line: &mut dyn FnMut(&str),
) -> Result<Observation> {
    checkout.lay_assets(Audience::Checks)?;
    let log = tempfile::NamedTempFile::new().context("make a temporary file")?;
    // Small enough for the arithmetic of any shell and the seed of any language.
    let seed = fastrand::u32(..1 << 31);
    let env = env.with("SEED", seed.to_string()).with(shell::PROGRAMS_LOG, log.path());
    let script = shell::as_meant(script);
    let result = checkout.undoing(|it| it.run_check(&script, timeout, env.clone(), read_line))?;
    let mut observation = Observation {
        passed: result.succeeded(),
        reasons: Vec::from_iter((!result.succeeded()).then(|| result.describe_ending())),
        output: result.output,
        ending: Some(result.ending),
        seed: Some(seed),
        took: result.took,
        ..Observation::default()
    };
    let log = std::fs::read(log.path()).context("read which programs a check called")?;
    for (name, was_found) in shell::programs_called(&log) {
        // What the check built, or found through a PATH of its own, is not the machine's.
        let path = if name.contains('/') { Some(name.clone().into()) } else { env.which(&name) };
        let is_the_machines =
            |path: &Path| path.is_absolute() && path.exists() && !path.starts_with(checkout.path());
        if !was_found {
            observation.missing_programs.insert(name);
        } else if path.as_deref().is_some_and(is_the_machines) {
            observation.found_programs.insert(name);
        }
    }
    for name in observation.missing_programs.clone() {
        let name = name.replace(&format!("{}/", checkout.folder().display()), "");
        observation.fail(&format!("the command `{}` was not found", text::one_line(&name, 200)));
    }
    Ok(observation)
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
            observation.likeness = Some(1.0 - comparison.share);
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
