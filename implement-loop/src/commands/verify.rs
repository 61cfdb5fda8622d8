//! `verify`: a run's hard checks, on a clean checkout of HEAD. It calls no model, and trusts
//! nothing in the record but the brief and its assets.

use std::collections::BTreeSet;
use std::sync::Arc;

use donewhen_shared::brief::{Bundle, Definition};
use donewhen_shared::cancel::Cancel;
use donewhen_shared::check::{self, Protection, Verified};
use donewhen_shared::checkout::{self, Checkouts};
use donewhen_shared::git::Repo;
use donewhen_shared::ids::{CommitId, DefinitionId, Stamp};
use donewhen_shared::process::Interrupt;
use donewhen_shared::record::{self, Concern, Record};
use donewhen_shared::settings::RunSettings;
use donewhen_shared::{Error, Result, files, text};
use serde::Serialize;

use super::context::CommandContext;
use crate::cli::RunQuery;
use crate::view;

#[derive(Serialize)]
struct Verification {
    stamp: Stamp,
    commit: CommitId,
    passed: bool,
    definitions: Vec<VerifiedDefinition>,
    /// Protected files that HEAD has changed. They were checked as the run had them.
    changed_checks: Vec<String>,
    concerns: Vec<Concern>,
}

#[derive(Serialize)]
struct VerifiedDefinition {
    id: DefinitionId,
    title: String,
    state: CheckState,
    gap: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
enum CheckState {
    Pass,
    Fail,
    /// It needs a judge.
    Skipped,
}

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
    let text =
        text::printable(&Vec::from_iter(results.iter().map(Verification::render)).join("\n\n"));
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
        let describe = |Definition { id, title, .. }: &Definition| {
            let (state, gap) = match gaps.get(id) {
                Some(Some(gap)) => (CheckState::Fail, Some(secrets.mask(gap.trim_end()))),
                Some(None) => (CheckState::Pass, None),
                None => (CheckState::Skipped, None),
            };
            VerifiedDefinition { id: id.clone(), title: title.clone(), state, gap }
        };
        Ok(Verification {
            stamp: start.stamp.clone(),
            commit: commit.clone(),
            passed: !gaps.is_empty() && gaps.values().all(Option::is_none),
            definitions: bundle.brief.definitions.iter().map(describe).collect(),
            changed_checks: enforced
                .put_back
                .into_iter()
                .filter(|it| !it.starts_with(".donewhen/"))
                .collect(),
            concerns,
        })
    }
}

impl Verification {
    fn render(&self) -> String {
        let mut lines = Vec::new();
        for VerifiedDefinition { id, title, state, gap } in &self.definitions {
            let (mark, note) = match *state {
                CheckState::Pass => ("✓", ""),
                CheckState::Fail => ("✗", ""),
                CheckState::Skipped => ("·", " (needs a judge; not checked)"),
            };
            lines.push(format!("{mark} {id} {}{note}", text::one_line(title, 200)));
            lines.extend(gap.iter().flat_map(|gap| gap.lines()).map(|line| format!("    {line}")));
        }
        if !self.changed_checks.is_empty() {
            let files = text::one_line(&text::list(&self.changed_checks, 8), 700);
            lines.push(format!(
                "! protected files have changed, and were checked as the run had them: {files}"
            ));
        }
        lines.extend(self.concerns.iter().map(|concern| format!("! concern: {concern}")));
        let count = |state| self.definitions.iter().filter(|it| it.state == state).count();
        let passing = count(CheckState::Pass);
        let (stamp, commit) = (text::one_line(&self.stamp, 40), &self.commit);
        lines.push(match passing + count(CheckState::Fail) {
            0 => format!("\nNothing was verified: run {stamp} has no hard check."),
            all => format!("\nHard checks of run {stamp} on {commit:.7}: {passing} of {all} pass."),
        });
        lines.join("\n")
    }
}
