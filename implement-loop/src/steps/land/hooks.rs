//! Runs the user's commit hooks as `git commit` would, but in a checkout of their own, where they
//! cannot write to the user's.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::Permissions;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use donewhen_shared::checkout::Checkout;
use donewhen_shared::git::{Git, Repo};
use donewhen_shared::ids::{CommitId, TreeId};
use donewhen_shared::process::Ending;
use donewhen_shared::{Context, Error, Result, files, text};
use strum::{Display, EnumIter, IntoEnumIterator};

use crate::run::RunContext;

/// Starts the user's hook without our settings, which any git that it starts would inherit.
const SHIM: &str = r#"#!/bin/sh
unset GIT_CONFIG_PARAMETERS
test ! -x "$LOOP_HOOK" || exec "$LOOP_HOOK" "$@"
"#;

#[derive(Clone, Copy, Display, EnumIter)]
#[strum(serialize_all = "kebab-case")]
pub enum CommitHook {
    PreCommit,
    PrepareCommitMsg,
    CommitMsg,
    PostCommit,
}

/// The hooks that the user has installed.
pub struct UserHooks {
    /// An absolute path, because husky's folder is ignored by git and so missing from our checkout.
    folder: PathBuf,
    /// Whether git's settings name any.
    configured: bool,
}

impl UserHooks {
    pub fn of(repo: &Repo) -> Result<Self> {
        let configured = repo.git(&["config", "--get-regexp", r"^hook\."]).optional()?.is_some();
        Ok(Self { folder: repo.hooks_folder()?, configured })
    }

    pub fn has(&self, hook: CommitHook) -> bool {
        // husky installs every hook, and each runs the file of its name in the folder above.
        let is_husky = self.folder.ends_with("_") && self.folder.join("h").exists();
        let folder = self.folder.join(if is_husky { ".." } else { "." });
        self.configured || folder.join(hook.to_string()).exists()
    }

    pub fn has_any(&self) -> bool {
        CommitHook::iter().any(|hook| self.has(hook))
    }
}

/// A set-up checkout with a commit ready to be made.
pub struct HooksCheckout<'a> {
    context: &'a RunContext,
    hooks: &'a UserHooks,
    identity: &'a [(String, String)],
    branch: &'a str,
    checkout: Checkout,
}

impl<'a> HooksCheckout<'a> {
    /// Has `tree` staged on `branch`, whose tip is `parent`.
    pub fn new(
        context: &'a RunContext,
        hooks: &'a UserHooks,
        identity: &'a [(String, String)],
        tree: &TreeId,
        parent: Option<&CommitId>,
        branch: &'a str,
    ) -> Result<Self> {
        let _activity = context.screen.begin(&[], "a checkout for your commit hooks");
        let mut checkout = context.checkouts.fresh("hooks", tree)?;
        checkout.prepare()?;
        link_node_modules(&context.repo, &checkout)?;
        checkout.worktree().stage_for_hooks(parent, Some(branch))?;
        Ok(Self { context, hooks, identity, branch, checkout })
    }

    /// Some hooks fix files and then refuse. As a user would, we stage that and try once more.
    pub fn pre_commit(&self) -> Result<()> {
        self.run(CommitHook::PreCommit, &[]).or_else(|refusal| {
            if self.git(&["diff", "--quiet", "--ignore-submodules"]).optional()?.is_some() {
                return Err(refusal);
            }
            self.git(&["add", "--update"]).run()?;
            self.run(CommitHook::PreCommit, &[])
        })
    }

    /// The message as the hooks leave it, if they accept it.
    pub fn message(&self, planned: &str) -> Result<Vec<u8>> {
        let file = self.checkout.worktree().admin().join("COMMIT_EDITMSG");
        files::write(&file, planned)?;
        self.run(CommitHook::PrepareCommitMsg, &[file.as_ref(), "message".as_ref()])?;
        self.run(CommitHook::CommitMsg, &[file.as_ref()]).map_err(|error| {
            error.hint("`implement-loop land --message TEXT` gives it another.")
        })?;
        let message = std::fs::read(file).context("read the message that your hooks left")?;
        let message = self.context.repo.git(&["stripspace"]).stdin(message).bytes()?;
        if message.is_empty() {
            return Err(Error::failed("a hook left the commit with no message"));
        }
        Ok(message)
    }

    /// The staged tree, without the junk and `Setup`'s files that a `git add -A` sweeps in.
    pub fn staged(&mut self) -> Result<TreeId> {
        let (repo, checkout) = (&self.context.repo, &mut self.checkout);
        let staged = checkout.worktree().staged_by_hooks(checkout.tree())?;
        if staged == *checkout.tree() {
            return Ok(staged);
        }
        let work: BTreeSet<_> =
            checkout.snapshot()?.changes.into_iter().map(|it| it.path).collect();
        let changes = repo.changes(checkout.tree(), &staged)?.into_iter();
        let swept = changes.filter(|it| !work.contains(&it.path)).map(|it| (it.path, it.before));
        repo.edit_tree(&staged, &swept.collect::<Vec<_>>())
    }

    pub fn post_commit(&self, commit: &CommitId) -> Result<()> {
        self.checkout.worktree().stage_for_hooks(Some(commit), Some(self.branch))?;
        self.run(CommitHook::PostCommit, &[])
    }

    fn run(&self, hook: CommitHook, args: &[&OsStr]) -> Result<()> {
        if !self.hooks.has(hook) {
            return Ok(());
        }
        let name = hook.to_string();
        let _activity = self.context.screen.begin(&[], &format!("running your {name} hook"));
        // Not `hooks`, where `Setup` or a hook may install the project's hooks again.
        let shims = self.checkout.worktree().admin().join("shims");
        files::write(&shims.join(&name), SHIM)?;
        std::fs::set_permissions(shims.join(&name), Permissions::from_mode(0o755))
            .context("prepare a hook")?;
        let git = self.git(&["hook", "run", &name, "--"]).args(args).envs(self.identity);
        let git = git.env("GIT_EDITOR", ":").env("LOOP_HOOK", self.hooks.folder.join(&name));
        let output = git.hooks(shims).keep(8 << 10).output()?;
        if output.success() {
            return Ok(());
        }
        let how = match output.ending {
            Ending::Exited(_) => "refused the commit".to_owned(),
            _ => format!("was ended after {}", text::duration(output.took)),
        };
        let printed = format!("{}{}", output.stdout.text(), output.stderr.text());
        Err(Error::failed(format!("your {name} hook {how}:\n{}", text::clip(printed.trim(), 3000))))
    }

    fn git(&self, args: &[&str]) -> Git {
        let RunContext { repo, checkouts, interrupt, .. } = self.context;
        let env = self.checkout.env();
        // A hook may need a tool that the user has installed in their checkout, and `Setup` has not.
        let path = [&env, &repo.env].map(|env| env.get("PATH").unwrap_or_default()).join(":");
        Git::new(&repo.runner, &env.with("PATH", path), self.checkout.path(), args)
            .within(checkouts.setup_timeout, &interrupt.cancel)
            .confined()
    }
}

/// Hooks call tools from `node_modules`, which the brief's `Setup` may have no reason to install.
fn link_node_modules(repo: &Repo, checkout: &Checkout) -> Result<()> {
    let tracked = repo.files(checkout.tree(), None)?;
    let manifests = tracked.keys().filter(|path| path.ends_with("package.json"));
    for modules in manifests.map(|path| path.with_file_name("node_modules")) {
        let [theirs, ours] = [&repo.root, checkout.path()].map(|it: &Path| it.join(&modules));
        if theirs.is_dir() && ours.symlink_metadata().is_err() {
            // A folder of links is ignored as the user's folder is, and has room for caches.
            files::create_folder(&ours)?;
            for package in files::children(&theirs).iter().filter(|it| !it.ends_with(".cache")) {
                symlink(package, ours.join(package.file_name().unwrap_or_default()))
                    .context("link node_modules")?;
            }
        }
    }
    Ok(())
}
