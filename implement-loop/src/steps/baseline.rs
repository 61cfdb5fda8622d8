//! The baseline's results by test. They hold names that the record would have to mask, so they stay
//! on this machine, and are measured again on any other.

use donewhen_shared::brief::Check;
use donewhen_shared::check::{Baseline, run_checks};
use donewhen_shared::{Context, Result, files};

use crate::run::RunContext;

const FILE: &str = "baseline.json";

pub fn save(context: &RunContext, baseline: &Baseline) -> Result<()> {
    files::replace(
        &context.files.folder.join(FILE),
        serde_json::to_vec(baseline).context("write the baseline")?,
    )
}

pub fn load(context: &RunContext) -> Result<Baseline> {
    let stored = std::fs::read(context.files.folder.join(FILE)).ok();
    if let Some(baseline) = stored.and_then(|bytes| serde_json::from_slice(&bytes).ok()) {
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
