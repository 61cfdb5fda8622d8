//! `check`: holds the working tree against a brief, as the gate would.

use donewhen_shared::Result;
use donewhen_shared::brief::Bundle;
use donewhen_shared::git::Repo;
use donewhen_shared::process::Interrupt;
use donewhen_shared::record::GateKind;
use donewhen_shared::settings::{Name, Settings};

use super::context::CommandContext;
use super::start;
use crate::cli::WorkArgs;
use crate::driver::freeze::{self, DEFAULT_BRIEF};
use crate::driver::{Inspection, base, earlier_briefs};
use crate::store::saved_brief::BriefOrigin;
use crate::view::Format;

pub fn check(context: &CommandContext, args: &WorkArgs, format: Format) -> Result<u8> {
    let (repo, interrupt) = (context.repo()?, Interrupt::listen()?);
    let settings = context.settings(Some(&repo))?;
    let found = start::find_brief(args.brief.clone(), &repo, &context.folder);
    let absent =
        || args.brief.as_ref().map_or(repo.root.join(DEFAULT_BRIEF), |it| context.folder.join(it));
    let origin = BriefOrigin::of(&repo, &found.clone().unwrap_or_else(|_| absent()), false)?;
    let tracked = repo.tracked()?;
    let on_disk = found.as_ref().ok().and_then(|it| Bundle::load(it, &repo.root, &tracked).ok());
    let (base, stored) = base::find(&repo, args.base.as_deref(), &origin, on_disk.as_ref())?;
    // Whoever did the work may have weakened the brief or removed it, so the base's own counts.
    let (bundle, changed_brief) = match stored {
        Some(bundle) => {
            let place = base.as_ref().zip(origin.in_project.as_deref()).filter(|_| found.is_ok());
            (bundle, place.map_or(Ok(Vec::new()), |it| base::changed_files(&repo, it))?)
        }
        None => (start::load_brief(&found?, &repo, &context.folder)?, Vec::new()),
    };
    let wants_agent = settings.is_flag(Name::Gate) && settings.run.gate == GateKind::Agent;
    let agents = wants_agent.then(|| context.agents(&settings)).transpose()?;
    let brief = (with_promises(&repo, &settings, bundle, &origin)?, &origin);
    let inspected = Inspection::open(&repo, settings, agents, brief, base, &interrupt)
        .and_then(|inspection| inspection.inspect(inspection.measure()?));
    if let Some(code) = interrupt.exit_code() {
        return Ok(code);
    }
    let mut result = inspected?;
    result.changed_checks.extend(changed_brief);
    format.print(&result, &result.render());
    Ok(if result.passed { 0 } else { 3 })
}

fn with_promises(
    repo: &Repo,
    settings: &Settings,
    bundle: Bundle,
    origin: &BriefOrigin,
) -> Result<Bundle> {
    let keeps = earlier_briefs::kept_runs(repo, origin, &bundle.brief.links.kept_briefs)?;
    freeze::complete(repo, settings, bundle, &keeps)
}
