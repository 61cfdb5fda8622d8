//! `verify`: a run's hard checks, on a clean checkout of HEAD. It calls no model, and trusts
//! nothing in the record but the brief and its assets.

use std::collections::BTreeSet;
use std::sync::Arc;

use donewhen_shared::brief::{Bundle, Definition};
use donewhen_shared::cancel::Cancel;
use donewhen_shared::check::{self, Protection, Verified};
use donewhen_shared::checkout::{self, Checkouts};
use donewhen_shared::git::Repo;
use donewhen_shared::ids::CommitId;
use donewhen_shared::process::Interrupt;
use donewhen_shared::record::{self, Record};
use donewhen_shared::settings::RunSettings;
use donewhen_shared::{Error, Result, files};

use super::context::CommandContext;
use crate::cli::RunQuery;
use crate::view;
use crate::view::verification::{Subject, Verification, VerifiedDefinition};

/// What the verifications of one command share.
struct Verifier<'a> {
    repo: &'a Repo,
    settings: RunSettings,
    commit: CommitId,
    cancel: &'a Cancel,
}

pub fn verify(context: &CommandContext, query: &RunQuery, all: bool) -> Result<u8> {
    let (repo, interrupt) = (&context.repo()?, Interrupt::listen()?);
    let runs = if all { landed_runs(repo)? } else { vec![one_run(repo, query)?] };
    let commit = repo.resolve("HEAD")?.ok_or_else(|| {
        Error::usage("HEAD has no commit to verify").hint("switch to the branch that has the work")
    })?;
    let verifier = Verifier {
        repo,
        settings: context.settings(Some(repo))?.run,
        commit,
        cancel: &interrupt.cancel,
    };
    if !repo.uncommitted(&[])?.is_empty() {
        view::tell("! this checks HEAD; your uncommitted work is not part of it");
    }
    // Every `verify` uses the same folder in turn, so each removes what a killed one left there.
    let _lock = files::lock(&repo.private_folder().join("verify.lock"))?;
    let results = runs.into_iter().map(|(record, bundle)| verifier.verify(&record, bundle));
    let results = results.collect::<Result<Vec<_>>>();
    if let Some(code) = interrupt.exit_code() {
        return Ok(code);
    }
    let results = results?;
    let text = Vec::from_iter(results.iter().map(Verification::render)).join("\n\n");
    match &results[..] {
        [one] if !all => query.format.print(one, &text),
        [] => query
            .format
            .print(&results, "Nothing was verified: no run that landed here met a hard check."),
        _ => query.format.print(&results, &text),
    }
    Ok(if !results.is_empty() && results.iter().all(|it| it.passed) { 0 } else { 3 })
}

fn one_run(repo: &Repo, query: &RunQuery) -> Result<(Record, Bundle)> {
    let record = Record::find(repo, query.run.stamp.as_deref())?;
    record.require_local_files()?;
    record.bundle().map(|bundle| (record, bundle))
}

/// Each run that has landed here, oldest first, with the promises that no earlier one has.
fn landed_runs(repo: &Repo) -> Result<Vec<(Record, Bundle)>> {
    let (mut runs, mut seen) = (Vec::new(), BTreeSet::new());
    for (stamp, branch) in record::landed(repo)?.into_iter().rev() {
        let Some(branch) = branch else {
            view::tell(&format!(
                "! run {stamp} is not verified, since this clone lacks its branch"
            ));
            continue;
        };
        let record = Record::open(repo, &branch)?;
        record.require_local_files()?;
        let promises: BTreeSet<_> =
            record.promises().filter(|id| seen.insert(record.stamped(id))).cloned().collect();
        let mut bundle = record.bundle()?;
        bundle.brief.definitions.retain(|it| promises.contains(&it.id));
        runs.extend((!promises.is_empty()).then_some((record, bundle)));
    }
    Ok(runs)
}

impl Verifier<'_> {
    fn verify(&self, record: &Record, bundle: Bundle) -> Result<Verification> {
        let (Self { repo, settings, commit, cancel }, start) = (self, &record.state.start);
        let head = repo.without(&repo.tree_of(Some(commit))?, &start.reserved())?;
        // The starting tests and scripts are what HEAD is held to.
        record.restore_trees()?;
        let protection = Protection::new(repo, start, &bundle.brief)?;
        let enforced = protection.enforce(repo, start, &head)?;
        let (folder, bundle) = (repo.state_folder()?.join("verify"), Arc::new(bundle));
        let mut checkouts = Checkouts::new(
            repo,
            bundle.clone(),
            &head,
            Some(commit),
            &start.reserved(),
            folder.clone(),
        )?;
        checkouts.configure(settings, cancel);
        let verified =
            check::verify(&checkouts, &protection, &start.base, &enforced.tree, &view::tell);
        checkout::clear(repo, &folder, settings.setup_timeout)?;
        let (Verified { gaps, mut concerns, .. }, secrets) = (verified?, checkouts.secrets());
        concerns.iter_mut().for_each(|it| it.text = secrets.mask(it.text.trim_end()));
        let describe = |it: &Definition| {
            VerifiedDefinition::new(
                it,
                gaps.get(&it.id).map(|gap| gap.as_ref().map(|gap| secrets.mask(gap))),
            )
        };
        let subject = Subject::Run { stamp: start.stamp.clone(), commit: commit.clone() };
        let changed = enforced.put_back.into_iter().filter(|it| !it.starts_with(".donewhen/"));
        let definitions = bundle.brief.definitions.iter().map(describe).collect();
        Ok(Verification::new(subject, definitions, changed.collect(), concerns))
    }
}
