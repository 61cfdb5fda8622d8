//! Checks a round's tree, in the checkout that its builder used.

use std::time::{Duration, Instant};

use donewhen_shared::brief::Definition;
use donewhen_shared::check::Expected;
use donewhen_shared::check::noise::Noise;
use donewhen_shared::checkout::Checkout;
use donewhen_shared::record::{Event, State, Status, Verdict, Verdicts};
use donewhen_shared::{Error, Result, text};

use super::checker::{Checker, Purpose, setup_gap};
use super::work_checkout::WorkCheckout;
use super::{added_secrets, baseline, conflicts, hints, refusals};
use crate::policy;
use crate::run::{Recorder, RunAgents, RunContext};

/// A clock that counts seconds shows as noise only between executions this far apart.
const TIME_BETWEEN_EXECUTIONS: Duration = Duration::from_secs(1);

pub fn check(
    context: &RunContext,
    recorder: &Recorder,
    agents: &RunAgents,
    lane: &mut WorkCheckout,
) -> Result<()> {
    let state = recorder.state();
    let (round, tree) = (state.unchecked().number, state.unchecked().tree.clone());
    let checkout = lane.at(context, &tree)?;
    let checker = Checker {
        earlier: Some(state.parent_of(state.unchecked())),
        agents: Some(agents),
        ..Checker::new(context, recorder, round, Purpose::Check)
    };
    let definitions = context.brief().definitions.iter();
    let due: Vec<_> =
        definitions.filter(|it| policy::checks::is_due(round, it.check.kind())).collect();
    let verdicts = if round == 0 {
        let verdicts = check_start(&checker, checkout, &due)?;
        if verdicts.len() == context.brief().definitions.len()
            && verdicts.values().all(Verdict::passes)
        {
            refusals::refuse_uncommitted_checks(context)?;
        }
        verdicts
    } else {
        let mut verdicts = check_work(&checker, checkout, &due)?;
        let gaps = [added_secrets::gap(context, &state)?, conflicts::gap(context, &state)?];
        gaps.iter().flatten().for_each(|gap| fail_the_job(&state, &mut verdicts, gap));
        verdicts
    };
    recorder.record(Event::Checked { round, tree, verdicts })
}

/// The baseline for work that exists already.
pub fn measure_base(context: &RunContext, recorder: &Recorder) -> Result<Verdicts> {
    let definitions = context.brief().definitions.iter();
    let due: Vec<_> = definitions.filter(|it| policy::checks::is_due(0, it.check.kind())).collect();
    let mut checkout = context.checkouts.fresh("base", &context.start.base)?;
    check_start(&Checker::new(context, recorder, 0, Purpose::Base), &mut checkout, &due)
}

/// Fails all that the run set out to meet, so that the tree cannot land.
fn fail_the_job(state: &State, verdicts: &mut Verdicts, gap: &str) {
    for (_, verdict) in verdicts.iter_mut().filter(|(id, _)| !state.is_guard(id)) {
        if verdict.status == Status::Fail {
            verdict.gap = format!("{gap}\n\n{}", verdict.gap);
        } else {
            let fingerprint = text::digest(gap.as_bytes());
            *verdict = Verdict { gap: gap.into(), fingerprint, ..Verdict::default() };
        }
    }
}

fn check_start(
    checker: &Checker,
    checkout: &mut Checkout,
    due: &[&Definition],
) -> Result<Verdicts> {
    let (context, pass) = (checker.context, checker.run(checkout, due, None)?);
    let verdicts = checker.verdicts(due, &pass);
    hints::after_baseline(context, checker.recorder, checkout, &verdicts)?;
    // In an empty project, `Setup` cannot work until a builder has written something.
    if !context.checkouts.project_is_empty() {
        let failed_setup =
            if due.is_empty() { checkout.prepare()? } else { pass.failed_setup.clone() };
        let hint = "fix the machine and resume, or fix `Setup` and amend the run";
        failed_setup.map_or(Ok(()), |setup| Err(Error::failed(setup_gap(&setup)).hint(hint)))?;
    }
    refusals::after_baseline(context, checkout, &pass)?;
    baseline::save(context, &pass.to_baseline(&context.start.base)).map(|()| verdicts)
}

fn check_work(checker: &Checker, checkout: &mut Checkout, due: &[&Definition]) -> Result<Verdicts> {
    let baseline = baseline::load(checker.context)?;
    let expected = baseline.expected(&checker.context.repo, checkout.tree())?;
    let mut verdicts = checker.verdicts(due, &checker.run(checkout, due, Some(&expected))?);
    measure_noise(checker, checkout, &expected, due, &mut verdicts).map(|()| verdicts)
}

/// Runs a check once more where only noise may set its gap apart from the earlier ones.
fn measure_noise(
    checker: &Checker,
    checkout: &mut Checkout,
    expected: &Expected,
    due: &[&Definition],
    verdicts: &mut Verdicts,
) -> Result<()> {
    let (Checker { context, recorder, round, .. }, finished) = (*checker, Instant::now());
    let state = recorder.state();
    let earlier = |it: &Definition| policy::checks::needs_noise(&state, &it.id, &verdicts[&it.id]);
    let scripts = due.iter().copied().filter(|it| it.check.script().is_some());
    let (doubtful, earlier): (Vec<_>, Vec<_>) =
        scripts.filter_map(|it| Some((it, earlier(it)?))).unzip();
    if doubtful.is_empty() {
        return Ok(());
    }
    let shortest = doubtful.iter().map(|it| verdicts[&it.id].took_ms).min().unwrap_or(0);
    std::thread::sleep(
        TIME_BETWEEN_EXECUTIONS
            .saturating_sub(finished.elapsed() + Duration::from_millis(shortest)),
    );
    let again = Checker::new(context, recorder, round, Purpose::Noise);
    let again = again.verdicts(&doubtful, &again.run(checkout, &doubtful, Some(expected))?);
    // A gap holds all that a runner said test by test, but only the start and end of other output.
    let message = |verdict: &Verdict| match verdict
        .output
        .as_ref()
        .filter(|_| verdict.failing_tests.is_empty())
    {
        Some(path) => {
            Ok(String::from_utf8_lossy(&recorder.read(path)?.unwrap_or_default()).into_owned())
        }
        None => Ok::<_, Error>(verdict.gap.clone()),
    };
    for (definition, earlier) in doubtful.iter().zip(earlier) {
        let Some(verdict) = verdicts.get_mut(&definition.id) else { continue };
        let noise = Noise::between(&message(verdict)?, &message(&again[&definition.id])?);
        let earlier = earlier.into_iter().map(message).collect::<Result<Vec<_>>>()?;
        verdict.noiseless = noise.is_empty();
        verdict.repeats =
            Some(earlier.iter().take_while(|message| noise.explains(message)).count() as u32);
    }
    Ok(())
}
