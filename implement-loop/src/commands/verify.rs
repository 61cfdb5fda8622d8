//! `verify`: a run's hard checks, on a clean checkout of HEAD. It calls no model, and trusts
//! nothing in the record but the brief and its assets.

use std::sync::Arc;

use donewhen_shared::brief::{Brief, Definition, Kind};
use donewhen_shared::check::run::observe;
use donewhen_shared::checkout::{self, Checkout, Workshop};
use donewhen_shared::git::Repo;
use donewhen_shared::process::Interrupt;
use donewhen_shared::record::Record;
use donewhen_shared::{Error, Result, files, text};
use serde::Serialize;

use super::Invocation;
use crate::steps::{LONGEST_GAP, Protection};
use crate::view;

#[derive(Serialize)]
struct Verification {
    stamp: String,
    commit: String,
    passed: bool,
    definitions: Vec<Finding>,
    /// Protected files that HEAD does not have as the run had them.
    changed_checks: Vec<String>,
}

#[derive(Serialize)]
struct Finding {
    id: String,
    title: String,
    /// `pass`, `fail`, or `skipped` for one that needs a judge.
    state: &'static str,
    gap: Option<String>,
}

pub fn verify(call: &Invocation) -> Result<u8> {
    let repo = call.repo()?;
    let (record, settings) = (call.record(&repo)?, call.settings(&repo)?);
    let commit = repo.resolve("HEAD")?.ok_or_else(|| {
        Error::usage("HEAD has no commit to verify").hint("switch to the branch that has the work")
    })?;
    let (start, bundle) = (&record.state.start, Arc::new(record.bundle()?));
    let tree = repo.without(&repo.tree_of(Some(&commit))?, &start.reserved())?;
    if !repo.uncommitted(&[])?.is_empty() {
        view::tell("! this checks HEAD; your uncommitted work is not part of it");
    }
    // One at a time, in one folder, so that each clears what a killed one left.
    let _alone = files::lock(&repo.private_folder().join("verify.lock"))?;
    let (folder, interrupt) = (repo.state_folder()?.join("verify"), Interrupt::listen()?);
    let mut shop = Workshop::new(&repo, bundle.clone(), &tree, Some(&commit), folder.clone())?;
    shop.cancel = interrupt.cancel.clone();
    shop.setup_timeout = settings.duration("setup-timeout").unwrap_or(shop.setup_timeout);
    let found = shop.fresh("head", &tree).and_then(|mut it| examine(&mut it, &bundle.brief));
    checkout::clear(&repo, &folder, shop.setup_timeout)?;
    if let Some(code) = interrupt.exit_code() {
        return Ok(code);
    }
    let (mut definitions, secrets) = (found?, shop.secrets());
    for gap in definitions.iter_mut().filter_map(|it| it.gap.as_mut()) {
        *gap = text::clip(&secrets.mask(gap), LONGEST_GAP);
    }
    let verification = Verification {
        stamp: start.stamp.clone(),
        passed: definitions.iter().all(|it| it.gap.is_none()),
        // A shallow clone may lack the starting tree, and can verify all the same.
        changed_checks: changed_checks(&repo, &record, &bundle.brief, &tree).unwrap_or_default(),
        commit,
        definitions,
    };
    if call.flag("json") {
        view::print_json(&verification);
    } else {
        view::print(&text::printable(&verification.render()));
    }
    Ok(if verification.passed { 0 } else { 3 })
}

fn examine(checkout: &mut Checkout, brief: &Brief) -> Result<Vec<Finding>> {
    let is_hard = |definition: &Definition| definition.check.kind() == Kind::Hard;
    let each = |gap_of: &mut dyn FnMut(&Definition) -> Result<Option<String>>| {
        let find = |it: &Definition| {
            let gap = if is_hard(it) { gap_of(it)? } else { None };
            let checked = if gap.is_some() { "fail" } else { "pass" };
            let state = if is_hard(it) { checked } else { "skipped" };
            Ok(Finding { id: it.id.clone(), title: it.title.clone(), state, gap })
        };
        brief.definitions.iter().map(find).collect()
    };
    if !brief.definitions.iter().any(is_hard) {
        return each(&mut |_| Ok(None));
    }
    if let Some(ran) = checkout.prepare()? {
        return each(&mut |_| Ok(Some(format!("Setup failed:\n{}", ran.account()))));
    }
    checkout.serving(|checkout, not_served| {
        each(&mut |definition| {
            view::tell(&format!("checking {}", definition.id));
            let seen = observe(checkout, definition)?.unwrap_or_default();
            let gap = format!("{}\n\n{}", seen.output, not_served.unwrap_or_default());
            Ok((!seen.passed).then(|| gap.trim_end().to_owned()))
        })
    })
}

/// A check whose script has been rewritten since may pass for the wrong reason.
fn changed_checks(repo: &Repo, record: &Record, brief: &Brief, tree: &str) -> Result<Vec<String>> {
    let start = &record.state.start;
    record.restore_trees()?;
    let changed = Protection::new(repo, start, brief)?.enforce(repo, start, tree)?.put_back;
    Ok(changed.into_iter().filter(|path| !path.starts_with(".donewhen/")).collect())
}

impl Verification {
    fn render(&self) -> String {
        let mut lines = Vec::new();
        for Finding { id, title, state, gap } in &self.definitions {
            let (mark, note) = match *state {
                "pass" => ("✓", ""),
                "fail" => ("✗", ""),
                _ => ("·", " (needs a judge; not checked)"),
            };
            lines.push(format!("{mark} {id} {}{note}", text::one_line(title, 200)));
            lines.extend(gap.iter().flat_map(|gap| gap.lines()).map(|line| format!("    {line}")));
        }
        if !self.changed_checks.is_empty() {
            let files = text::one_line(&text::list(&self.changed_checks, 8), 700);
            lines.push(format!("! protected files have changed since the run began: {files}"));
        }
        let count = |state| self.definitions.iter().filter(|it| it.state == state).count();
        let (passing, hard) = (count("pass"), count("pass") + count("fail"));
        let (stamp, commit) = (text::one_line(&self.stamp, 40), &self.commit);
        lines.push(match hard {
            0 => format!("\nNothing was verified: run {stamp} has no hard check."),
            _ => format!("\nHard checks of run {stamp} on {commit:.7}: {passing} of {hard} pass."),
        });
        lines.join("\n")
    }
}
