//! The commit that lands: by the user's identity, through their hooks and their signer.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use donewhen_shared::checkout::Checkout;
use donewhen_shared::git::Repo;
use donewhen_shared::process::Ending;
use donewhen_shared::record::{GateKind, State};
use donewhen_shared::{Context, Error, OrLog, Result, files, text};

use super::layout;
use crate::run::{Recorder, RunContext};
use donewhen_shared::ids::{CommitId, TreeId};

const HOOKS: [&str; 4] = ["pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"];
/// Git gives `GIT_DIR` to hooks in a linked worktree alone. With it, tests that a hook starts, and
/// that make repositories of their own, would write to the user's.
const SHIM: &str = r#"#!/bin/sh
unset GIT_DIR GIT_CONFIG_PARAMETERS
test ! -x "$LOOP_HOOK" || exec "$LOOP_HOOK" "$@"
"#;

pub fn trailer(stamp: &str) -> String {
    format!("Implement-Loop: {stamp}")
}

/// How the user commits. It is read before any agent works, since their checkouts share the
/// repository's settings, and an agent whose own commit fails is quick to change those.
#[derive(Clone, PartialEq)]
pub struct Committer {
    pub identity: Vec<(String, String)>,
    signs: bool,
    /// An absolute path, because husky's folder is ignored by git and so missing from our checkout.
    hooks: PathBuf,
}

impl Committer {
    pub fn of(repo: &Repo) -> Result<Self> {
        let signs = repo.git(&["config", "--type=bool", "commit.gpgSign"]).optional()?;
        let signs = signs.is_some_and(|value| value == "true");
        Ok(Self { identity: repo.identity()?, signs, hooks: repo.hooks_folder()? })
    }

    /// The user may have made the change, so it is not undone.
    pub(super) fn mention_changes(&self, repo: &Repo, recorder: &Recorder) -> Result<()> {
        if Self::of(repo).is_ok_and(|now| now == *self) {
            return Ok(());
        }
        recorder.notice(
            "git's identity, signing or hooks path changed during the run, which goes by the old \
             settings; if that was not you, see `git config --local --list`",
        )
    }

    /// Makes the commit, on no branch. Hooks see `branch`, whose tip is `parent`, as the current one.
    /// `verify` gets the tree as they left it.
    pub(super) fn commit(
        &self,
        context: &RunContext,
        message: String,
        tree: &TreeId,
        parent: Option<&CommitId>,
        branch: Option<&str>,
        verify: impl Fn(&TreeId) -> Result<()>,
    ) -> Result<CommitId> {
        if !self.has_hooks(&context.repo)? {
            verify(tree)?;
            return self.write_commit(context, tree, parent.as_slice(), message.into());
        }
        let mut checkout = hooks_checkout(context, tree, parent, branch)?;
        let file = checkout.worktree().admin().join("COMMIT_EDITMSG");
        files::write(&file, message)?;
        self.run_hook(context, &checkout, "pre-commit", &[])?;
        self.run_hook(
            context,
            &checkout,
            "prepare-commit-msg",
            &[file.as_ref(), "message".as_ref()],
        )?;
        self.run_hook(context, &checkout, "commit-msg", &[file.as_ref()])?;
        let message = std::fs::read(file).context("read the message that your hooks left")?;
        let message = context.repo.git(&["stripspace"]).stdin(message).bytes()?;
        if message.is_empty() {
            return Err(Error::failed("a hook left the commit with no message"));
        }
        let tree = staged_by_hooks(context, &mut checkout)?;
        verify(&tree)?;
        let commit = self.write_commit(context, &tree, parent.as_slice(), message)?;
        checkout.worktree().reclaim(&commit)?;
        // As in git, this one cannot refuse.
        self.run_hook(context, &checkout, "post-commit", &[]).or_log("run the post-commit hook");
        Ok(commit)
    }

    /// A commit by the user's identity, signed if they sign.
    pub(super) fn write_commit(
        &self,
        context: &RunContext,
        tree: &TreeId,
        parents: &[&CommitId],
        message: Vec<u8>,
    ) -> Result<CommitId> {
        let (repo, Committer { identity, signs, .. }) = (&context.repo, self);
        // Hooks may rightly take long; a signer that does is waiting for someone who is asleep.
        let timeout = context.settings.run.sign_timeout;
        let git = repo.git(&["commit-tree", if *signs { "-S" } else { "--no-gpg-sign" }, tree]);
        let git = git.args(parents.iter().flat_map(|parent| ["-p", parent])).envs(identity);
        git.stdin(message)
            .within(timeout, &context.interrupt.cancel)
            .text()
            .map(CommitId::new)
            .map_err(|error| {
                let unsigned =
                    || Error::failed(format!("the commit could not be signed: {}", error.message));
                if *signs { unsigned().hint("Unlock your signing key first.") } else { error }
            })
    }

    /// Runs a hook as `git commit` would, which itself would move the branch.
    fn run_hook(
        &self,
        context: &RunContext,
        checkout: &Checkout,
        name: &str,
        args: &[&OsStr],
    ) -> Result<()> {
        let _activity = context.screen.begin(&[], &format!("landing: running your {name} hook"));
        let Committer { identity, hooks, .. } = self;
        let shims = checkout.worktree().admin().join("hooks");
        files::write(&shims.join(name), SHIM)?;
        std::fs::set_permissions(shims.join(name), Permissions::from_mode(0o755))
            .context("prepare a hook")?;
        let git = context.repo.git_in(checkout.path(), &["hook", "run", name, "--"]).args(args);
        let git = git.envs(identity).env("GIT_EDITOR", ":").env("LOOP_HOOK", hooks.join(name));
        let git = git
            .hooks(shims)
            .keep(8 << 10)
            .within(context.checkouts.setup_timeout, &context.interrupt.cancel);
        let output = git.output()?;
        if output.success() {
            return Ok(());
        }
        let how = match output.ending {
            Ending::Exited(_) => "refused the commit".to_owned(),
            _ => format!("was ended after {}", text::duration(output.took)),
        };
        let printed = format!("{}{}", output.stdout.text(), output.stderr.text());
        Err(Error::failed(format!("a hook {how}:\n{}", text::clip(printed.trim(), 3000))))
    }

    fn sign_off(&self) -> String {
        let value = |name| self.identity.iter().find(|it| it.0 == name).map_or("", |it| &it.1);
        format!("Signed-off-by: {} <{}>", value("GIT_COMMITTER_NAME"), value("GIT_COMMITTER_EMAIL"))
    }

    fn has_hooks(&self, repo: &Repo) -> Result<bool> {
        Ok(HOOKS.iter().any(|hook| self.hooks.join(hook).exists())
            || repo.git(&["config", "--get-regexp", r"^hook\."]).optional()?.is_some())
    }
}

pub(super) fn message(context: &RunContext, state: &State, committer: &Committer) -> String {
    let summary = state.summary(true);
    let (passing, all) = (state.passing(state.result()), summary.definitions.len());
    let own = context.settings.run.message.as_deref().map(text::printable);
    let own = own.unwrap_or_else(|| text::one_line(&context.start.title, usize::MAX));
    let (subject, body) = own.split_once('\n').unwrap_or((&own, ""));
    let score = if passing < all { format!(" ({passing}/{all})") } else { String::new() };
    let line = |it: &donewhen_shared::record::DefinitionSummary| {
        format!("- {}: {} ({})", it.id, text::one_line(&it.title, 200), it.state)
    };
    let lines: Vec<_> = summary.definitions.iter().map(line).collect();
    let gate =
        if summary.gate == GateKind::Checks { "Gated by checks alone, with no agent." } else { "" };
    let mut trailers = vec![trailer(&context.start.stamp)];
    trailers.extend(context.settings.run.signoff.then(|| committer.sign_off()));
    let concerns: String = summary.concerns.iter().map(|it| format!("\n- {it}")).collect();
    let concerns = if concerns.is_empty() { concerns } else { format!("Concerns:{concerns}") };
    let paragraphs = [&lines.join("\n"), gate, &concerns];
    layout::message(&format!("{subject}{score}"), body, &paragraphs, &trailers)
}

/// A set-up checkout with `tree` staged, where hooks find the tools that they expect.
fn hooks_checkout(
    context: &RunContext,
    tree: &TreeId,
    parent: Option<&CommitId>,
    branch: Option<&str>,
) -> Result<Checkout> {
    let _activity = context.screen.begin(&[], "landing: a checkout for your commit hooks");
    let mut checkout = context.checkouts.fresh("hooks", tree)?;
    checkout.prepare()?;
    checkout.worktree().stage_for_hooks(parent, branch)?;
    Ok(checkout)
}

/// The staged tree, without the junk and `Setup`'s files that a `git add -A` sweeps in.
fn staged_by_hooks(context: &RunContext, checkout: &mut Checkout) -> Result<TreeId> {
    let staged = checkout.worktree().staged_by_hooks(checkout.tree())?;
    if staged == *checkout.tree() {
        return Ok(staged);
    }
    let work: BTreeSet<_> = checkout.snapshot()?.changes.into_iter().map(|it| it.path).collect();
    let changes = context.repo.changes(checkout.tree(), &staged)?.into_iter();
    let swept = changes.filter(|it| !work.contains(&it.path)).map(|it| (it.path, it.before));
    context.repo.edit_tree(&staged, &swept.collect::<Vec<_>>())
}
