//! The commit that lands: by the user's identity, through their hooks and their signer.

use std::path::PathBuf;

use donewhen_shared::process::Ending;
use donewhen_shared::record::{GateKind, State};
use donewhen_shared::{Error, Result, text};

use crate::run::Run;

const HOOKS: [&str; 4] = ["pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"];

pub fn trailer(stamp: &str) -> String {
    format!("Implement-Loop: {stamp}")
}

/// Makes the commit, on no branch. `verify` gets its tree as the hooks left it.
pub fn make(
    run: &Run,
    state: &State,
    tree: &str,
    parent: Option<&str>,
    verify: impl Fn(&str) -> Result<()>,
) -> Result<String> {
    let repo = &run.repo;
    let (mut tree, mut message) = (tree.to_owned(), message(run, state).into_bytes());
    let hooked = hooks_folder(run)?.map(|hooks| through_hooks(run, hooks, &tree, parent, &message));
    let hooked = hooked.transpose()?;
    if let Some(commit) = &hooked {
        tree = repo.tree_of(Some(commit))?;
        message = repo
            .git(&["log", "-1", "--no-show-signature", "--format=format:%B", commit])
            .bytes()?;
    }
    verify(&tree)?;
    match hooked {
        Some(commit) if !signs(run)? => Ok(commit),
        _ => seal(run, &tree, parent.as_slice(), message),
    }
}

fn signs(run: &Run) -> Result<bool> {
    let value = run.repo.git(&["config", "--type=bool", "commit.gpgSign"]).optional()?;
    Ok(value.is_some_and(|value| value == "true"))
}

/// A commit by the user's identity, signed if they sign.
pub fn seal(run: &Run, tree: &str, parents: &[&str], message: Vec<u8>) -> Result<String> {
    let (repo, identity, signs) = (&run.repo, run.repo.identity()?, signs(run)?);
    // Hooks may rightly take long; a signer that does is waiting for someone who is asleep.
    let patience = run.settings.duration("sign-timeout").unwrap_or_default();
    let git = repo.git(&["commit-tree", if signs { "-S" } else { "--no-gpg-sign" }, tree]);
    let git = git.args(parents.iter().flat_map(|parent| ["-p", parent])).envs(&identity);
    git.stdin(message).within(patience, &run.interrupt.cancel).text().map_err(|error| {
        let unsigned =
            || Error::failed(format!("the commit could not be signed: {}", error.message));
        if signs { unsigned().hint("Unlock your signing key first.") } else { error }
    })
}

fn message(run: &Run, state: &State) -> String {
    let summary = state.summary(true);
    let (passing, all) = (state.passing(state.result()), summary.definitions.len());
    let own = run.settings.text("message").map(text::printable);
    let own = own.unwrap_or_else(|| text::one_line(&run.start.title, usize::MAX));
    let (subject, body) = own.split_once('\n').unwrap_or((&own, ""));
    let score = if passing < all { format!(" ({passing}/{all})") } else { String::new() };
    let line = |it: &donewhen_shared::record::DefinitionSummary| {
        format!("- {}: {} ({})", it.id, text::one_line(&it.title, 200), it.state)
    };
    let lines: Vec<_> = summary.definitions.iter().map(line).collect();
    let gate =
        if summary.gate == GateKind::Checks { "Gated by checks alone, with no agent." } else { "" };
    let parts = [
        &format!("{subject}{score}"),
        body.trim(),
        &lines.join("\n"),
        gate,
        &trailer(&run.start.stamp),
    ];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n") + "\n"
}

/// As an absolute path, because husky's folder is ignored by git and so missing from our checkout.
fn hooks_folder(run: &Run) -> Result<Option<PathBuf>> {
    let folder = run.repo.hooks_folder()?;
    let configured = run.repo.git(&["config", "--get-regexp", r"^hook\."]).optional()?.is_some();
    Ok((configured || HOOKS.iter().any(|hook| folder.join(hook).exists())).then_some(folder))
}

/// Runs a real `git commit` in a set-up checkout, where hooks find the tools that they expect.
fn through_hooks(
    run: &Run,
    hooks: PathBuf,
    tree: &str,
    parent: Option<&str>,
    message: &[u8],
) -> Result<String> {
    let _doing = run.screen.begin(&[], "landing: running your commit hooks");
    let mut checkout = run.shop.fresh("hooks", tree)?;
    checkout.prepare()?;
    match parent {
        Some(parent) => checkout.worktree().reclaim(parent)?,
        None => {
            checkout.worktree().git(&["symbolic-ref", "HEAD", "refs/worktree/landing"]).run()?
        }
    }
    let options = ["commit", "--quiet", "--no-gpg-sign", "--cleanup=whitespace", "--file=-"];
    let git = run.repo.git_in(checkout.path(), &options).envs(&run.repo.identity()?).hooks(hooks);
    let git =
        git.stdin(message).keep(8 << 10).within(run.shop.setup_timeout, &run.interrupt.cancel);
    let output = git.output()?;
    if !output.success() {
        let how = match output.ending {
            Ending::Exited(_) => "refused the commit".to_owned(),
            _ => format!("was ended after {}", text::duration(output.took)),
        };
        let said = format!("{}{}", output.stdout.text(), output.stderr.text());
        return Err(Error::failed(format!("a hook {how}:\n{}", text::clip(said.trim(), 3000))));
    }
    checkout.worktree().git(&["rev-parse", "HEAD"]).text()
}
