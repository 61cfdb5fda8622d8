//! Refuses a run whose baseline is not about the committed code, before any agent is paid.

use std::collections::BTreeSet;

use donewhen_shared::brief::{BROKEN_PROMISE, Definition, Kind};
use donewhen_shared::check::{CheckPass, run_checks};
use donewhen_shared::checkout::Checkout;
use donewhen_shared::ids::DefinitionId;
use donewhen_shared::process::{Confinement, Ending};
use donewhen_shared::{Error, Result, text};

use super::hints::names_users_checkout;
use crate::run::RunContext;

pub fn after_baseline(
    context: &RunContext,
    checkout: &mut Checkout,
    pass: &CheckPass,
) -> Result<()> {
    refuse_broken_promises(context, pass)?;
    refuse_passes_because_files_are_hidden(context, checkout, pass)?;
    refuse_passes_through_the_users_files(context, checkout, pass)
}

/// One that fails now would be no guard, and so would keep nothing from being broken.
fn refuse_broken_promises(context: &RunContext, pass: &CheckPass) -> Result<()> {
    let kept = context.brief().definitions.iter().filter(|it| it.is_kept());
    let mut results = kept.filter_map(|it| Some((&it.id, &pass.results.get(&it.id)?.last)));
    let Some((id, failure)) = results.find(|(_, last)| !last.passed) else { return Ok(()) };
    let gap = context.checkouts.secrets().mask(&text::clip(&failure.gap(), 1000));
    Err(Error::usage(format!("{id} cannot be kept, since it fails already:\n{gap}"))
        .hint(BROKEN_PROMISE))
}

/// A check such as `! grep TODO /the/users/file` finds nothing there, whatever the file holds.
fn refuse_passes_because_files_are_hidden(
    context: &RunContext,
    checkout: &mut Checkout,
    pass: &CheckPass,
) -> Result<()> {
    let is_suspect = |it: &&Definition| {
        pass.passed(&it.id).is_some()
            && it.check.script().is_some_and(|script| names_users_checkout(context, script))
    };
    let suspects = context.brief().definitions.iter().filter(is_suspect).collect();
    let Some(id) = depends_on_users_files(context, checkout, suspects, false)? else {
        return Ok(());
    };
    Err(Error::usage(format!(
        "{id} passes only because it names a path in your own checkout, which checks cannot see"
    ))
    .hint("name the project's files by relative paths"))
}

/// The first of `suspects` that gives `when_visible` with the user's files visible, and the opposite
/// with them hidden. The last pass tells such a check from one that differs only the first time.
fn depends_on_users_files(
    context: &RunContext,
    checkout: &mut Checkout,
    mut suspects: Vec<&Definition>,
    when_visible: bool,
) -> Result<Option<DefinitionId>> {
    suspects.retain(|_| context.repo.runner.can_hide_project());
    for (confinement, passes) in
        [(Confinement::ProtectProject, when_visible), (Confinement::HideProject, !when_visible)]
    {
        checkout.check_confinement = confinement;
        let pass = run_checks(checkout, &suspects, None, &mut ())?;
        suspects.retain(|it| pass.passed(&it.id).is_some() == passes);
    }
    Ok(suspects.first().map(|it| it.id.clone()))
}

/// With the user's files hidden, such a check would fail all night, whatever a builder did.
fn refuse_passes_through_the_users_files(
    context: &RunContext,
    checkout: &mut Checkout,
    pass: &CheckPass,
) -> Result<()> {
    let has_failed = |it: &&Definition| {
        let last = pass.results.get(&it.id).map(|result| &result.last);
        it.check.kind() == Kind::Hard
            && last.is_some_and(|it| !it.passed && matches!(it.ending, Some(Ending::Exited(_))))
    };
    let suspects = context.brief().definitions.iter().filter(has_failed).collect();
    let Some(id) = depends_on_users_files(context, checkout, suspects, true)? else {
        return Ok(());
    };
    let has = |name| checkout.folder().join(name).exists();
    let line = if has("pyproject.toml") || has("setup.py") {
        "`python3 -m venv .venv && .venv/bin/pip install -e .`, and call `.venv/bin/python` in the check"
    } else if has("package.json") {
        "`npm ci`, and call the program through `npx` or a relative path"
    } else {
        "the command that builds the project, and name its files by relative paths in the check"
    };
    Err(Error::usage(format!(
        "{id} passes only through your own copy of the code, which no builder changes: an editable install, a linked program or a path leads there"
    ))
    .hint(format!("add to the brief's `## Setup` {line}")))
}

/// The checks pass as they are committed, but the user may have just written the one that fails.
pub fn refuse_uncommitted_checks(context: &RunContext) -> Result<()> {
    let (repo, start, brief) = (&context.repo, &context.start, context.brief());
    let committed_since =
        repo.changes(&start.base, &repo.tree_of(repo.resolve("HEAD")?.as_ref())?)?;
    let unseen = repo
        .uncommitted(&[])?
        .into_iter()
        .map(|it| it.path)
        .chain(committed_since.into_iter().map(|it| it.path));
    let unseen: BTreeSet<_> =
        unseen.filter(|path| !start.reserved().iter().any(|it| path.starts_with(it))).collect();
    let known = repo.files(&start.base, None)?.into_keys().chain(unseen.clone());
    let known = known.map(|path| path.to_string_lossy().into_owned()).collect();
    for definition in &brief.definitions {
        let named = definition.named_files(brief, &known).paths;
        if let Some(path) = unseen.iter().find(|path| named.iter().any(|it| path.starts_with(it))) {
            let (id, path) = (&definition.id, path.display());
            let message = format!(
                "every check passes on the last commit, but {id} reads {path}, which you have changed since"
            );
            return Err(Error::usage(message).hint("commit it, and start again"));
        }
    }
    Ok(())
}
