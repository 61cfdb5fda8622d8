//! `verify`: a run's hard checks, on a clean checkout of HEAD. It calls no model, and trusts
//! nothing in the record but the brief and its assets.

use std::sync::Arc;

use donewhen_shared::brief::{Definition, Kind};
use donewhen_shared::check::{
    CheckHost, Expected, LONGEST_GAP, Mix, Protection, Stage, examine, run_checks,
};
use donewhen_shared::checkout::{self, Checkouts};
use donewhen_shared::ids::{CommitId, DefinitionId, Stamp, TreeId};
use donewhen_shared::process::Interrupt;
use donewhen_shared::record::{Concern, Record};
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

pub fn verify(context: &CommandContext, query: &RunQuery) -> Result<u8> {
    let repo = context.repo()?;
    let record = Record::find(&repo, query.run.stamp.as_deref())?;
    record.require_local_files()?;
    let setup_timeout = context.settings(Some(&repo))?.run.setup_timeout;
    let commit = repo.resolve("HEAD")?.ok_or_else(|| {
        Error::usage("HEAD has no commit to verify").hint("switch to the branch that has the work")
    })?;
    let (start, bundle) = (&record.state.start, Arc::new(record.bundle()?));
    let head = repo.without(&repo.tree_of(Some(&commit))?, &start.reserved())?;
    // The starting tests and scripts are what HEAD is held to.
    record.restore_trees()?;
    let protection = Protection::new(&repo, start, &bundle.brief)?;
    let enforced = protection.enforce(&repo, start, &head)?;
    if !repo.uncommitted(&[])?.is_empty() {
        view::tell("! this checks HEAD; your uncommitted work is not part of it");
    }
    // Every `verify` uses the same folder in turn, so each removes what a killed one left there.
    let _lock = files::lock(&repo.private_folder().join("verify.lock"))?;
    let (folder, interrupt) = (repo.state_folder()?.join("verify"), Interrupt::listen()?);
    let mut checkouts = Checkouts::new(
        &repo,
        bundle.clone(),
        &head,
        Some(&commit),
        &start.reserved(),
        folder.clone(),
    )?;
    checkouts.cancel = interrupt.cancel.clone();
    checkouts.setup_timeout = setup_timeout;
    let results = check(&checkouts, &protection, &start.base, &enforced.tree);
    checkout::clear(&repo, &folder, setup_timeout)?;
    if let Some(code) = interrupt.exit_code() {
        return Ok(code);
    }
    let ((mut definitions, mut concerns), secrets) = (results?, checkouts.secrets());
    let gaps = definitions.iter_mut().filter_map(|it| it.gap.as_mut());
    for text in gaps.chain(concerns.iter_mut().map(|it| &mut it.text)) {
        *text = secrets.mask(text.trim_end());
    }
    let has = |state| definitions.iter().any(|it| it.state == state);
    let verification = Verification {
        stamp: start.stamp.clone(),
        passed: has(CheckState::Pass) && !has(CheckState::Fail),
        changed_checks: enforced
            .put_back
            .into_iter()
            .filter(|path| !path.starts_with(".donewhen/"))
            .collect(),
        concerns,
        commit,
        definitions,
    };
    query.format.print(&verification, &text::printable(&verification.render()));
    Ok(if verification.passed { 0 } else { 3 })
}

/// Names each check on stderr as it starts, and the code that it runs on.
struct VerifyProgress(&'static str);

impl CheckHost for VerifyProgress {
    fn show(&mut self, stage: Stage) {
        if let Stage::Check(definition) = stage {
            view::tell(&format!("checking {}{}", definition.id, self.0));
        }
    }
}

/// Holds `tree` to all that the gate would, from a baseline measured now.
fn check(
    checkouts: &Checkouts,
    protection: &Protection,
    base: &TreeId,
    tree: &TreeId,
) -> Result<(Vec<VerifiedDefinition>, Vec<Concern>)> {
    let (repo, brief) = (&checkouts.repo, &checkouts.bundle.brief);
    let run = |tree: &TreeId, definitions: &[&Definition], expected: Option<&Expected>, on| {
        run_checks(
            &mut checkouts.fresh("head", tree)?,
            definitions,
            expected,
            &mut VerifyProgress(on),
        )
    };
    let is_hard = |definition: &&Definition| definition.check.kind() == Kind::Hard;
    let hard: Vec<_> = brief.definitions.iter().filter(is_hard).collect();
    let baseline = run(base, &hard, None, " on the starting code")?.to_baseline(base);
    let pass = run(tree, &hard, Some(&baseline.expected(repo, tree)?), "")?;
    let found = examine(
        repo,
        brief,
        protection,
        &baseline,
        tree,
        &pass,
        &mut |mix, tree, definitions, expected| {
            let on = match mix {
                Mix::OldTests => " with the starting tests",
                Mix::OldCode => " with the new tests on the starting code",
            };
            run(tree, definitions, Some(expected), on)
        },
    )?;
    let verified = |definition: &Definition| {
        let (id, title) = (definition.id.clone(), definition.title.clone());
        let gap = match (&pass.failed_setup, pass.results.get(&id).map(|it| &it.last)) {
            _ if !is_hard(&definition) => None,
            (Some(setup), _) => {
                Some(format!("Setup failed:\n{}", text::clip(&setup.report(), LONGEST_GAP)))
            }
            (_, Some(observation)) if !observation.passed => Some(observation.gap()),
            _ => found.failures.get(&id).cloned(),
        };
        let state = match gap {
            Some(_) => CheckState::Fail,
            None if is_hard(&definition) => CheckState::Pass,
            None => CheckState::Skipped,
        };
        VerifiedDefinition { id, title, state, gap }
    };
    Ok((brief.definitions.iter().map(verified).collect(), found.concerns))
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
