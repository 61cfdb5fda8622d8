//! Gives a run another brief, or a later commit to go on from. Its context is then out of date, and
//! the run is opened anew from its record.

use std::sync::Arc;

use donewhen_shared::brief::Bundle;
use donewhen_shared::check::Protection;
use donewhen_shared::git::{Merge, Repo};
use donewhen_shared::ids::Stamp;
use donewhen_shared::record::{self, Event, Start};
use donewhen_shared::settings::Settings;
use donewhen_shared::{Error, Result, files};

use super::{earlier_briefs, freeze, local_files};
use crate::policy::amending;
use crate::run::{Recorder, RunContext};
use crate::steps::land;
use crate::store::Masking;
use crate::store::saved_brief::{self, BriefOrigin};

/// The new brief as the run would take it, and the runs that it keeps without giving their stamps.
pub fn amended_brief(
    repo: &Repo,
    settings: &Settings,
    (start, old): (&Start, &Bundle),
    (new, origin): (Bundle, &BriefOrigin),
) -> Result<(Bundle, Vec<Stamp>)> {
    let (before, now) = (&old.brief.links.kept_briefs, &new.brief.links.kept_briefs);
    let is_unchanged = before.iter().all(|name| now.contains(name));
    let mut keeps = if is_unchanged { start.keeps.clone() } else { Vec::new() };
    let unknown = now.iter().filter(|name| !is_unchanged || !before.contains(name));
    keeps.extend(earlier_briefs::kept_runs(repo, origin, unknown)?);
    Ok((freeze::complete(repo, settings, new, &keeps)?, keeps))
}

/// Takes the last of the amendments that wait.
pub fn amend(context: &RunContext, recorder: &Recorder) -> Result<()> {
    let (RunContext { repo, settings, start, .. }, waiting) = (context, context.files.amendments());
    let Some(last) = waiting.last() else { return Ok(()) };
    let (bundle, origin) = saved_brief::load(last)?;
    let (bundle, keeps) =
        amended_brief(repo, settings, (start, context.bundle()), (bundle, &origin))?;
    if !amending::is_same(context.bundle(), &bundle) {
        // `Setup` may have changed, and all of the work is on the branch.
        context.remove_checkouts();
        record_amendment(context, recorder, bundle.into(), &origin, keeps)?;
    }
    waiting.iter().try_for_each(|folder| files::remove(folder))
}

fn record_amendment(
    context: &RunContext,
    recorder: &Recorder,
    bundle: Arc<Bundle>,
    origin: &BriefOrigin,
    keeps: Vec<Stamp>,
) -> Result<()> {
    let (RunContext { repo, settings, checkouts, .. }, state) = (context, recorder.state());
    let old = Start { revision: state.start.revision + 1, keeps, ..(*state.start).clone() };
    let mut start = freeze::with_brief(old, &bundle, origin);
    if bundle.brief.links.closes == context.brief().links.closes {
        start.closes = state.start.closes.clone();
    }
    let secrets = checkouts.with_bundle(bundle.clone()).secrets();
    let local = local_files::find(repo, &secrets, &bundle, &origin.path, origin.commit_assets)?;
    local_files::notices(&local).iter().try_for_each(|notice| recorder.notice(notice))?;
    start.local = local.keys().map(|file| freeze::path_on_branch(&start, file)).collect();
    let masking = Masking::new(secrets, &start, &bundle, settings);
    let parent = amending::round_to_carry(&state);
    let tree =
        Protection::new(repo, &start, &bundle.brief)?.enforce(repo, &start, &parent.tree)?.tree;
    let (changed, parent) =
        (amending::changed_definitions(context.bundle(), &bundle), parent.number);
    recorder.with(move |writer| {
        writer.journal.masking = masking.into();
        for path in [&start.brief, &start.assets, &format!("{}/inputs", record::FOLDER)] {
            writer.journal.remove(path);
        }
        freeze::add_files(&mut writer.journal, &start, &bundle, &local);
        writer.record(Event::Amended { start: start.into(), changed, parent, tree })
    })
}

/// Merges the result with what its branch has gained. The event goes into the next commit.
pub fn merge(context: &RunContext, recorder: &Recorder) -> Result<()> {
    let (RunContext { repo, start, .. }, state) = (context, recorder.state());
    // The conflict may be with the remote's branch, and the user may have gone on since.
    let commit = match (state.conflict.clone(), repo.branch_tip(&start.start_branch)?) {
        (Some(conflict), Some(tip))
            if context.settings.run.pr || !repo.is_ancestor(&conflict, &tip)? =>
        {
            Some(conflict)
        }
        (conflict, tip) => tip.or(conflict),
    };
    let commit = commit.filter(|it| Some(it) != start.base_commit()).ok_or_else(|| {
        Error::usage(format!("{} has not moved, so there is nothing to merge", start.start_branch))
            .hint(format!("`implement-loop land {}` lands the work", start.stamp))
    })?;
    let theirs = repo.tree_of(Some(&commit))?;
    let (merged, conflicts) = match land::merge_result(repo, &state, &theirs)? {
        Merge::Clean(tree) => (tree, Vec::new()),
        Merge::Conflicts(tree, paths) => (tree, paths),
    };
    let base = repo.without(&theirs, &start.reserved())?;
    let moved = Start { base: base.clone(), ..(**start).clone() };
    let tree = Protection::new(repo, &moved, context.brief())?.enforce(repo, &moved, &merged)?.tree;
    context.remove_checkouts();
    recorder.with(move |writer| {
        // Another clone gets a tree only from a commit of the run's branch.
        writer.journal.commit(&format!("the code of {commit:.7}"), Some(&base))?;
        writer.add(Event::Merged { commit, base, tree, conflicts })
    })
}
