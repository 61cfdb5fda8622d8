//! `verify`: a run's hard checks, on a clean checkout of HEAD. It calls no model, and trusts
//! nothing in the record but the brief and its assets.

use std::sync::Arc;

use donewhen_shared::brief::{Brief, Definition, Kind};
use donewhen_shared::check::{CheckHost, Stage, run_checks};
use donewhen_shared::checkout::{self, Checkout, Checkouts};
use donewhen_shared::git::Repo;
use donewhen_shared::ids::{CommitId, DefinitionId, Stamp, TreeId};
use donewhen_shared::process::Interrupt;
use donewhen_shared::record::Record;
use donewhen_shared::{Error, Result, files, text};
use serde::Serialize;

use super::context::CommandContext;
use crate::cli::RunQuery;
use crate::run::Protection;
use crate::steps::LONGEST_GAP;
use crate::view;

#[derive(Serialize)]
struct Verification {
    stamp: Stamp,
    commit: CommitId,
    passed: bool,
    definitions: Vec<VerifiedDefinition>,
    /// Protected files that HEAD does not have as the run had them.
    changed_checks: Vec<String>,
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

pub fn verify(context: &CommandContext, query: &RunQuery) -> Result<u8> {
    let repo = context.repo()?;
    let record = Record::find(&repo, query.run.stamp.as_deref())?;
    let setup_timeout = context.settings(Some(&repo))?.run.setup_timeout;
    let commit = repo.resolve("HEAD")?.ok_or_else(|| {
        Error::usage("HEAD has no commit to verify").hint("switch to the branch that has the work")
    })?;
    let (start, bundle) = (&record.state.start, Arc::new(record.bundle()?));
    let tree = repo.without(&repo.tree_of(Some(&commit))?, &start.reserved())?;
    if !repo.uncommitted(&[])?.is_empty() {
        view::tell("! this checks HEAD; your uncommitted work is not part of it");
    }
    // Every `verify` uses the same folder in turn, so each removes what a killed one left there.
    let _lock = files::lock(&repo.private_folder().join("verify.lock"))?;
    let (folder, interrupt) = (repo.state_folder()?.join("verify"), Interrupt::listen()?);
    let mut checkouts = Checkouts::new(
        &repo,
        bundle.clone(),
        &tree,
        Some(&commit),
        &start.reserved(),
        folder.clone(),
    )?;
    checkouts.cancel = interrupt.cancel.clone();
    checkouts.setup_timeout = setup_timeout;
    let results = checkouts.fresh("head", &tree).and_then(|mut it| check(&mut it, &bundle.brief));
    checkout::clear(&repo, &folder, setup_timeout)?;
    if let Some(code) = interrupt.exit_code() {
        return Ok(code);
    }
    let (mut definitions, secrets) = (results?, checkouts.secrets());
    for gap in definitions.iter_mut().filter_map(|it| it.gap.as_mut()) {
        *gap = text::clip(&secrets.mask(gap), LONGEST_GAP);
    }
    let verification = Verification {
        stamp: start.stamp.clone(),
        passed: definitions.iter().all(|it| it.gap.is_none()),
        // A shallow clone may lack the starting tree, and can verify all the same.
        changed_checks: changed_checks(&repo, &record, &tree).unwrap_or_default(),
        commit,
        definitions,
    };
    query.format.print(&verification, &text::printable(&verification.render()));
    Ok(if verification.passed { 0 } else { 3 })
}

/// Names each check on stderr as it starts.
struct VerifyProgress;

impl CheckHost for VerifyProgress {
    fn show(&mut self, stage: Stage) {
        if let Stage::Check(definition) = stage {
            view::tell(&format!("checking {}", definition.id));
        }
    }
}

fn check(checkout: &mut Checkout, brief: &Brief) -> Result<Vec<VerifiedDefinition>> {
    let is_hard = |definition: &&Definition| definition.check.kind() == Kind::Hard;
    let hard: Vec<_> = brief.definitions.iter().filter(is_hard).collect();
    let pass = run_checks(checkout, &hard, &mut VerifyProgress)?;
    let verified = |definition: &Definition| {
        let (id, title) = (definition.id.clone(), definition.title.clone());
        let (state, gap) = match (&pass.failed_setup, pass.results.get(&id).map(|it| &it.last)) {
            (Some(setup), _) if is_hard(&definition) => {
                (CheckState::Fail, Some(format!("Setup failed:\n{}", setup.report())))
            }
            (_, None) => (CheckState::Skipped, None),
            (_, Some(result)) if result.passed => (CheckState::Pass, None),
            (_, Some(result)) => (CheckState::Fail, Some(result.report().trim_end().to_owned())),
        };
        VerifiedDefinition { id, title, state, gap }
    };
    Ok(brief.definitions.iter().map(verified).collect())
}

/// A check whose script has been rewritten since may pass for the wrong reason.
fn changed_checks(repo: &Repo, record: &Record, tree: &TreeId) -> Result<Vec<String>> {
    let (start, brief) = (&record.state.start, &record.bundle()?.brief);
    record.restore_trees()?;
    let changed = Protection::new(repo, start, brief)?.enforce(repo, start, tree)?.put_back;
    Ok(changed.into_iter().filter(|path| !path.starts_with(".donewhen/")).collect())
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
            lines.push(format!("! protected files have changed since the run began: {files}"));
        }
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
