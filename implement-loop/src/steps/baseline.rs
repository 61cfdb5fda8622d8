//! The baseline's results by test. They hold names that the record would have to mask, so they stay
//! on this machine, and are measured again on any other.

use std::path::PathBuf;

use donewhen_shared::Result;
use donewhen_shared::brief::Check;
use donewhen_shared::check::{Baseline, run_checks};

use crate::run::RunContext;
use crate::store::{read_json, write_json};

/// Another machine may have amended the run since this one measured it.
fn path(context: &RunContext) -> PathBuf {
    context.files.folder.join(format!("baseline-{}.json", context.start.revision))
}

pub fn save(context: &RunContext, baseline: &Baseline) -> Result<()> {
    write_json(&path(context), baseline)
}

pub fn load(context: &RunContext) -> Result<Baseline> {
    if let Some(baseline) = read_json(&path(context)) {
        return Ok(baseline);
    }
    let _activity = context.screen.begin(&[], "checking the starting tree again");
    let (base, definitions) = (&context.start.base, context.brief().definitions.iter());
    let shell_checks: Vec<_> =
        definitions.filter(|it| matches!(it.check, Check::Shell { .. })).collect();
    let mut checkout = context.checkouts.fresh("baseline", base)?;
    let baseline = run_checks(&mut checkout, &shell_checks, None, &mut ())?.to_baseline(base);
    save(context, &baseline).map(|()| baseline)
}
