//! The one loop that runs checks: `Setup`, then `Serve`, then each check in turn. Rounds, the gate,
//! dry runs, `verify` and replays all go through it.

use std::collections::BTreeMap;

use super::baseline::{Baseline, Expected};
use super::observation::Observation;
use super::observe::observe;
use crate::Result;
use crate::brief::{Definition, Kind};
use crate::checkout::{Checkout, ScriptResult, Served};
use crate::ids::{DefinitionId, TreeId};

/// What a pass is about to do.
#[derive(Clone, Copy)]
pub enum Stage<'a> {
    Setup,
    Serve,
    Check(&'a Definition),
}

/// What differs between the callers of [`run_checks`]. `()` shows nothing and runs each check once.
pub trait CheckHost {
    fn show(&mut self, _stage: Stage) {}

    /// Whether to run the check a second time, to learn if it is flaky.
    fn runs_again(&self, _definition: &Definition, _first: &Observation) -> bool {
        false
    }

    /// Has an agent follow a `steps` check. `None` if there is no agent for it.
    fn follow_steps(&self, _: &mut Checkout, _: &Definition) -> Result<Option<Observation>> {
        Ok(None)
    }
}

impl CheckHost for () {}

#[derive(Default)]
pub struct CheckPass {
    /// Empty if `Setup` failed. A `steps` check that no agent followed has no result.
    pub results: BTreeMap<DefinitionId, CheckResult>,
    pub failed_setup: Option<ScriptResult>,
    /// Why `Serve` did not come up.
    pub failed_serve: Option<String>,
}

pub struct CheckResult {
    pub last: Observation,
    /// The first of two executions.
    pub first: Option<Observation>,
}

impl CheckResult {
    pub fn is_flaky(&self) -> bool {
        self.first.as_ref().is_some_and(|first| first.passed != self.last.passed)
    }
}

impl CheckPass {
    pub fn passed(&self, id: &DefinitionId) -> Option<&Observation> {
        self.results.get(id).map(|result| &result.last).filter(|last| last.passed)
    }

    /// This pass, on the starting `tree`, as the baseline of later ones.
    pub fn to_baseline(&self, tree: &TreeId) -> Baseline {
        let tests = |(id, result): (&DefinitionId, &CheckResult)| {
            Some((id.clone(), result.last.tests.clone()?))
        };
        Baseline {
            tree: tree.clone(),
            passed: self.results.keys().filter(|id| self.passed(id).is_some()).cloned().collect(),
            tests: self.results.iter().filter_map(tests).collect(),
        }
    }
}

/// Nothing is `expected` of the starting tree itself.
pub fn run_checks(
    checkout: &mut Checkout,
    definitions: &[&Definition],
    expected: Option<&Expected>,
    host: &mut impl CheckHost,
) -> Result<CheckPass> {
    let mut pass = CheckPass::default();
    if definitions.is_empty() {
        return Ok(pass);
    }
    host.show(Stage::Setup);
    pass.failed_setup = checkout.prepare()?;
    if pass.failed_setup.is_some() {
        return Ok(pass);
    }
    host.show(Stage::Serve);
    checkout.serving(|checkout, served| {
        pass.failed_serve = served.failure();
        for definition in definitions {
            host.show(Stage::Check(definition));
            let result = run_check(checkout, definition, expected, served, host)?;
            pass.results.extend(result.map(|result| (definition.id.clone(), result)));
        }
        Ok(pass)
    })
}

fn run_check(
    checkout: &mut Checkout,
    definition: &Definition,
    expected: Option<&Expected>,
    served: &Served,
    host: &impl CheckHost,
) -> Result<Option<CheckResult>> {
    // No agent is paid to look at a server that is not there.
    if let Some(why) = served.failure().filter(|_| definition.check.kind() != Kind::Hard) {
        return Ok(Some(CheckResult { last: Observation::failed(why), first: None }));
    }
    let mut execute = || -> Result<Option<Observation>> {
        let observed = match observe(checkout, definition)? {
            None => host.follow_steps(checkout, definition)?,
            observed => observed,
        };
        let Some(mut observation) = observed else { return Ok(None) };
        expected.iter().for_each(|expected| expected.hold(definition, &mut observation));
        match served.failure() {
            Some(why) => observation.fail(&why),
            None if !observation.passed => observation.serve_log = served.log(),
            None => {}
        }
        Ok(Some(observation))
    };
    let Some(first) = execute()? else { return Ok(None) };
    let second = if host.runs_again(definition, &first) { execute()? } else { None };
    Ok(Some(match second {
        Some(last) => CheckResult { last, first: Some(first) },
        None => CheckResult { last: first, first: None },
    }))
}
