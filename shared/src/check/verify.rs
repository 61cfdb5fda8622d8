//! Holds any tree to all that the gate's checks would, from a baseline measured now.

use std::collections::BTreeMap;

use super::baseline::Expected;
use super::changed_tests::{Mix, examine};
use super::observation::LONGEST_GAP;
use super::pass::{CheckHost, Stage, run_checks};
use super::protection::Protection;
use crate::brief::{Definition, Kind};
use crate::checkout::Checkouts;
use crate::ids::{DefinitionId, TreeId};
use crate::record::Concern;
use crate::{Result, text};

pub struct Verified {
    /// For each hard check, its gap if it fails.
    pub gaps: BTreeMap<DefinitionId, Option<String>>,
    /// Those that pass on the starting tree.
    pub guards: Vec<DefinitionId>,
    pub concerns: Vec<Concern>,
}

/// Tells of each check as it starts, and of the code that it runs on.
struct Progress<'a>(&'a dyn Fn(&str), &'static str);

impl CheckHost for Progress<'_> {
    fn show(&mut self, stage: Stage) {
        if let Stage::Check(definition) = stage {
            self.0(&format!("checking {}{}", definition.id, self.1));
        }
    }
}

/// Runs the hard checks of the checkouts' brief. `protection` has been enforced on `tree`.
pub fn verify(
    checkouts: &Checkouts,
    protection: &Protection,
    base: &TreeId,
    tree: &TreeId,
    show: &dyn Fn(&str),
) -> Result<Verified> {
    let (repo, brief) = (&checkouts.repo, &checkouts.bundle.brief);
    let run = |tree: &TreeId, definitions: &[&Definition], expected: Option<&Expected>, on| {
        run_checks(
            &mut checkouts.fresh("head", tree)?,
            definitions,
            expected,
            &mut Progress(show, on),
        )
    };
    let hard: Vec<_> =
        brief.definitions.iter().filter(|it| it.check.kind() == Kind::Hard).collect();
    let baseline = run(base, &hard, None, " on the starting code")?.to_baseline(base);
    let pass = run(tree, &hard, Some(&baseline.expected(repo, tree)?), "")?;
    let mut run_mix = |mix, tree: &TreeId, definitions: &[&Definition], expected: &Expected| {
        let on = match mix {
            Mix::OldTests => " with the starting tests",
            Mix::OldCode => " with the new tests on the starting code",
        };
        run(tree, definitions, Some(expected), on)
    };
    let found = examine(repo, brief, protection, &baseline, tree, &pass, &mut run_mix)?;
    let gap = |id| match (&pass.failed_setup, pass.results.get(id).map(|it| &it.last)) {
        (Some(setup), _) => {
            Some(format!("Setup failed:\n{}", text::clip(&setup.report(), LONGEST_GAP)))
        }
        (_, Some(observation)) if !observation.passed => Some(observation.gap()),
        _ => found.failures.get(id).cloned(),
    };
    let gaps = hard.iter().map(|it| (it.id.clone(), gap(&it.id))).collect();
    Ok(Verified { gaps, guards: baseline.passed.clone(), concerns: found.concerns })
}
