//! The one loop that runs checks: `Setup`, then `Serve`, then each check in turn. Rounds, the gate,
//! dry runs, `verify` and replays all go through it.

use std::collections::BTreeMap;

use super::observe::{Observation, observe};
use crate::Result;
use crate::brief::{Definition, Kind};
use crate::checkout::{Checkout, ScriptResult};
use crate::ids::DefinitionId;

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

pub fn run_checks(
    checkout: &mut Checkout,
    definitions: &[&Definition],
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
    checkout.serving(|checkout, failed_serve| {
        pass.failed_serve = failed_serve.map(str::to_owned);
        for definition in definitions {
            host.show(Stage::Check(definition));
            let result = run_check(checkout, definition, failed_serve, host)?;
            pass.results.extend(result.map(|result| (definition.id.clone(), result)));
        }
        Ok(pass)
    })
}

fn run_check(
    checkout: &mut Checkout,
    definition: &Definition,
    failed_serve: Option<&str>,
    host: &impl CheckHost,
) -> Result<Option<CheckResult>> {
    // No agent is paid to look at a server that is not there.
    if let Some(why) = failed_serve.filter(|_| definition.check.kind() != Kind::Hard) {
        return Ok(Some(CheckResult { last: Observation::failed(why), first: None }));
    }
    let mut execute = || match observe(checkout, definition)? {
        None => host.follow_steps(checkout, definition),
        observation => Ok(observation),
    };
    let Some(first) = execute()? else { return Ok(None) };
    let second = if host.runs_again(definition, &first) { execute()? } else { None };
    let mut result = match second {
        Some(last) => CheckResult { last, first: Some(first) },
        None => CheckResult { last: first, first: None },
    };
    result.last.failed_serve = failed_serve.filter(|_| !result.last.passed).map(str::to_owned);
    Ok(Some(result))
}
