//! Runs a brief's checks in a scratch checkout, and gives each one a verdict.

use std::collections::BTreeMap;

use donewhen_shared::agent::CallProgress;
use donewhen_shared::brief::{BROKEN_PROMISE, Bundle, Definition, Kind, Problem};
use donewhen_shared::check::{CheckHost, CheckResult, Observation, Stage, run_checks};
use donewhen_shared::checkout::{Checkout, ScriptResult};
use donewhen_shared::ids::DefinitionId;
use donewhen_shared::process::Ending;
use donewhen_shared::{Result, text};
use serde::Serialize;

use super::diagnosis::{diagnose, without_location};
use super::scratch::ScratchCheckouts;

const SETUP_FAILS: &str = "Setup fails until the project exists";
const LONGEST_OUTPUT: usize = 1500;

/// Shows the progress that it is given, until it is dropped.
pub type Spinner = Box<dyn Fn(CallProgress)>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum DryRunVerdict {
    Red,
    Green,
    Broken,
    Flaky,
    /// A capture that works. Only a judge could say more.
    Unjudged,
    /// `steps`, which need an agent; or any check, after a broken `Setup`.
    NotRun,
}

#[derive(Debug, Clone, Serialize)]
pub struct TriedCheck {
    pub verdict: DryRunVerdict,
    pub output: String,
    /// The last line of the output, leaving out the exit code.
    pub last_line: Option<String>,
    problem: Option<Problem>,
}

#[derive(Debug, Clone, Default)]
pub struct DryRun {
    pub checks: BTreeMap<DefinitionId, TriedCheck>,
    pub problems: Vec<Problem>,
    /// What was tried, so that a later dry run can skip what has not changed.
    pub tried: Bundle,
}

struct DryRunHost<'a> {
    dry_run: &'a DryRun,
    spinner: &'a Spinner,
}

impl CheckHost for DryRunHost<'_> {
    fn show(&mut self, stage: Stage) {
        (self.spinner)(CallProgress::Activity(&match stage {
            Stage::Setup => "Setup".into(),
            Stage::Serve => "Serve".into(),
            Stage::Check(definition) => format!("{}: {}", definition.id, definition.title),
        }));
    }

    fn runs_again(&self, definition: &Definition, first: &Observation) -> bool {
        self.dry_run.classify(definition, first).verdict != DryRunVerdict::Broken
    }
}

impl TriedCheck {
    fn new(verdict: DryRunVerdict, observation: &Observation) -> Self {
        let output = text::clip(observation.report().trim(), LONGEST_OUTPUT);
        let mut without_exit_code = observation.clone();
        without_exit_code.reasons.retain(|_| observation.ending == Some(Ending::Exited(0)));
        let report = without_exit_code.report();
        let last_line = report.lines().rfind(|line| !line.trim().is_empty());
        let last_line = last_line.map(|line| text::one_line(without_location(line), 200));
        Self { verdict, output, last_line, problem: None }
    }
}

impl DryRun {
    /// A dry run that did not get as far as running anything.
    pub fn of_problems(problems: Vec<Problem>) -> Self {
        Self { problems, ..Self::default() }
    }

    pub fn is_sound(&self) -> bool {
        !self.problems.iter().any(Problem::is_error)
    }

    /// A line for each group of red checks that stop at the same error, and so were tried no further.
    pub fn same_failures(&self) -> Vec<String> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (id, check) in
            self.in_order().into_iter().filter(|it| it.1.verdict == DryRunVerdict::Red)
        {
            let first = check.output.lines().next().map(without_location);
            // A runner's first line is often a heading, so the last must be the same too.
            if let Some(lines) =
                first.zip(check.last_line.as_deref()).filter(|it| it.1 != SETUP_FAILS)
            {
                groups.entry(lines).or_default().push(id.as_str());
            }
        }
        let line = |((_, error), ids): (_, Vec<&str>)| {
            (ids.len() > 1).then(|| {
                format!(
                    "{} all stop at \"{error}\", so the rest of each is untried.",
                    ids.join(", ")
                )
            })
        };
        groups.into_iter().filter_map(line).collect()
    }

    /// The checks in the order of the brief.
    pub fn in_order(&self) -> Vec<(&DefinitionId, &TriedCheck)> {
        self.tried.brief.definitions.iter().map(|it| (&it.id, &self.checks[&it.id])).collect()
    }

    /// Tries a brief that has passed the lint. A check that was sound in `earlier` is not run again.
    pub fn run(
        scratch: &ScratchCheckouts,
        bundle: &Bundle,
        earlier: &Self,
        spin: impl FnOnce(&str) -> Spinner,
    ) -> Result<Self> {
        let bundle = &match scratch.as_run(bundle.clone()) {
            Ok(bundle) => bundle,
            Err(problems) => return Ok(Self::of_problems(problems)),
        };
        let definitions = &bundle.brief.definitions;
        let reused = |it: &Definition| Some((it.id.clone(), earlier.reusable_check(bundle, it)?));
        let checks: BTreeMap<_, _> = definitions.iter().filter_map(reused).collect();
        let due: Vec<_> = definitions.iter().filter(|it| !checks.contains_key(&it.id)).collect();
        let mut dry_run = Self { checks, problems: bundle.warnings.clone(), tried: bundle.clone() };
        if !due.is_empty() {
            dry_run.try_in_checkout(scratch, &due, &spin("Trying the checks"))?;
        }
        let of_checks = definitions.iter().filter_map(|it| dry_run.checks[&it.id].problem.clone());
        dry_run.problems.extend(of_checks.collect::<Vec<_>>());
        let has_red = dry_run.checks.values().any(|it| it.verdict == DryRunVerdict::Red);
        if dry_run.is_sound() && !has_red {
            let fix = "add a check that fails now, and passes once the work is done";
            dry_run.problems.push(if definitions.iter().all(|it| it.check.kind() == Kind::Hard) {
                Problem::error(0, "no check is red, so a run would have nothing to do", fix)
            } else {
                Problem::warning(0, "no check is red, so only judges can tell when it is done", fix)
            });
        }
        Ok(dry_run)
    }

    fn reusable_check(&self, bundle: &Bundle, definition: &Definition) -> Option<TriedCheck> {
        let (old, new) = (&self.tried.brief, &bundle.brief);
        let same_conditions = (&old.setup, &old.serve, &old.folder)
            == (&new.setup, &new.serve, &new.folder)
            && (&self.tried.assets, &self.tried.inputs) == (&bundle.assets, &bundle.inputs)
            && self.problems.iter().all(|it| it.definition.is_some());
        let same_check = |it: &&Definition| {
            (&it.check, it.timeout, it.tooling)
                == (&definition.check, definition.timeout, definition.tooling)
        };
        let check = self.checks.get(&old.definitions.iter().find(same_check)?.id)?;
        (same_conditions && check.problem.is_none()).then(|| check.clone())
    }

    fn try_in_checkout(
        &mut self,
        scratch: &ScratchCheckouts,
        due: &[&Definition],
        spinner: &Spinner,
    ) -> Result<()> {
        let mut checkout = scratch.checkout("dry-run", self.tried.clone())?;
        let mut pass =
            run_checks(&mut checkout, due, None, &mut DryRunHost { dry_run: self, spinner })?;
        if let Some(setup) = &pass.failed_setup {
            let verdict = self.judge_setup(&checkout, setup);
            let why = if verdict == DryRunVerdict::Red { SETUP_FAILS } else { "Setup failed" };
            let check = TriedCheck::new(verdict, &Observation::failed(why));
            self.checks.extend(due.iter().map(|it| (it.id.clone(), check.clone())));
            return Ok(());
        }
        self.problems.extend(pass.failed_serve.and_then(|why| self.judge_serve(&checkout, &why)));
        for definition in due {
            let check = self.classify_result(definition, pass.results.remove(&definition.id));
            self.checks.insert(definition.id.clone(), check);
        }
        Ok(())
    }

    /// A run goes on past a failing `Setup` only while the project is empty.
    fn judge_setup(&mut self, checkout: &Checkout, result: &ScriptResult) -> DryRunVerdict {
        let brief = &self.tried.brief;
        let script = brief.setup.as_deref().unwrap_or_default();
        let fix = match diagnose(brief, None, script, Some(result.ending), &result.output) {
            Some(problem) if problem.is_error() => problem.fix,
            _ if checkout.checkouts().project_is_empty() => return DryRunVerdict::Red,
            _ => "make it work in a clean checkout of the last commit".into(),
        };
        let message = format!("Setup fails: {}", text::clip(&result.report(), LONGEST_OUTPUT));
        self.problems.push(Problem::error(0, message, fix));
        DryRunVerdict::NotRun
    }

    fn judge_serve(&self, checkout: &Checkout, why: &str) -> Option<Problem> {
        let brief = &self.tried.brief;
        let fix = "unless the job is to build that server, fix `Serve`";
        match diagnose(brief, None, brief.serve.as_deref().unwrap_or_default(), None, why) {
            Some(problem) if problem.is_error() => Some(Problem::error(0, why, problem.fix)),
            _ if checkout.checkouts().project_is_empty() => None,
            _ => Some(Problem::warning(0, why, fix)),
        }
    }

    fn classify_result(&self, definition: &Definition, result: Option<CheckResult>) -> TriedCheck {
        let (order, failed) = match result {
            None => return TriedCheck::new(DryRunVerdict::NotRun, &Observation::default()),
            Some(result) if !result.is_flaky() => return self.classify(definition, &result.last),
            Some(CheckResult { first: Some(first), .. }) if !first.passed => {
                ("failed, then passed", first)
            }
            Some(CheckResult { last, .. }) => ("passed, then failed", last),
        };
        let message = format!("the check is flaky: it {order} on the same code");
        let fix = "make it independent of time, chance and what an earlier run left behind";
        let problem = Problem::error(definition.line, message, fix).in_definition(&definition.id);
        TriedCheck { problem: Some(problem), ..TriedCheck::new(DryRunVerdict::Flaky, &failed) }
    }

    fn classify(&self, definition: &Definition, observation: &Observation) -> TriedCheck {
        let report = observation.report();
        let problem = definition.check.script().and_then(|script| {
            diagnose(&self.tried.brief, Some(definition), script, observation.ending, &report)
        });
        let is_broken_promise = definition.is_kept() && !observation.passed;
        let problem = problem.or(is_broken_promise.then(|| {
            Problem::error(0, "it cannot be kept, since it fails already", BROKEN_PROMISE)
        }));
        let verdict = match (observation.passed, definition.check.kind()) {
            _ if problem.as_ref().is_some_and(Problem::is_error) => DryRunVerdict::Broken,
            (false, _) => DryRunVerdict::Red,
            (true, Kind::Hard) => DryRunVerdict::Green,
            (true, Kind::Soft) => DryRunVerdict::Unjudged,
        };
        let problem = problem.map(|it| it.in_definition(&definition.id));
        TriedCheck { problem, ..TriedCheck::new(verdict, observation) }
    }
}
