//! A checkout made ready for a brief: its code, the user's ignored files, the assets and what
//! `Setup` wrote. Agents and checks work here, never in the user's own checkout.

mod changes;
mod junk;
mod provision;
mod script;
mod stash;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use changes::Snapshot;
pub use junk::{is_dotenv, root_of as junk_root};
pub use provision::Audience;
pub use script::ScriptResult;
pub use stash::Stash;

use crate::brief::Bundle;
use crate::cancel::Cancel;
use crate::env::Env;
use crate::git::{Repo, Worktree};
use crate::ids::{CommitId, TreeId};
use crate::secrets::Secrets;
use crate::{Context, OrLog, Result, files, text};

/// Makes the checkouts of one run, or of one dry run.
#[derive(Clone)]
pub struct Checkouts {
    pub repo: Repo,
    pub bundle: Arc<Bundle>,
    /// The starting tree.
    base: TreeId,
    base_commit: CommitId,
    /// Holds the checkouts, and gives them its name as a prefix.
    folder: PathBuf,
    /// The user's ignored files that `.worktreeinclude` names.
    included: Arc<BTreeSet<PathBuf>>,
    pub setup_timeout: Duration,
    pub cancel: Cancel,
}

pub struct Checkout {
    checkouts: Checkouts,
    worktree: Worktree,
    memo: Memo,
    port: u16,
    /// Whether it outlives this value, for a later `resume` to find.
    kept: bool,
    /// What a running `Serve` wrote as it started.
    served: BTreeSet<PathBuf>,
    /// The tree that the files and the index are known to hold. It spares a scan of every file,
    /// and is forgotten as soon as a script or an agent is let in.
    holds: Option<TreeId>,
}

/// What is known of a checkout, saved beside it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Memo {
    slot: u32,
    tree: TreeId,
    commit: CommitId,
    /// The tree that `Setup` last succeeded on.
    set_up: Option<TreeId>,
    /// What `Setup` left changed, so that it is neither committed nor undone.
    overlay: BTreeMap<String, changes::FileStamp>,
    /// The piece of work that an agent has begun here.
    job: Option<String>,
    /// `Teardown`, and the folder to run it in, once there may be something to tear down.
    teardown: Option<(String, PathBuf)>,
}

impl Checkouts {
    /// `base` is the starting tree, and `start` the commit that it came from. The name of
    /// `folder` must be unique in the repository.
    pub fn new(
        repo: &Repo,
        bundle: Arc<Bundle>,
        base: &TreeId,
        start: Option<&CommitId>,
        folder: PathBuf,
    ) -> Result<Self> {
        Ok(Self {
            base_commit: repo.scratch_commit(base, start, "The starting point")?,
            included: Arc::new(provision::included_files(repo.original())?),
            repo: repo.clone(),
            bundle,
            base: base.to_owned(),
            folder,
            setup_timeout: Duration::from_secs(30 * 60),
            cancel: Cancel::default(),
        })
    }

    pub fn base_commit(&self) -> &CommitId {
        &self.base_commit
    }

    pub fn included(&self) -> &BTreeSet<PathBuf> {
        &self.included
    }

    /// Whether the project is yet to be written: it holds only what a new repository comes with.
    pub fn project_is_empty(&self) -> bool {
        let is_boilerplate = |path: &Path| {
            let name = path.to_string_lossy().to_lowercase();
            [".", "readme", "licen", "copying"].iter().any(|it| name.starts_with(it))
                || name.ends_with(".md")
        };
        let folder = self.bundle.brief.folder.as_deref().map(Path::new);
        self.repo.files(&self.base, folder).is_ok_and(|files| {
            files.keys().all(|it| {
                is_boilerplate(folder.and_then(|f| it.strip_prefix(f).ok()).unwrap_or(it))
            })
        })
    }

    /// What its checkouts could print and must not: keys in the environment or a copied `.env`.
    pub fn secrets(&self) -> Secrets {
        let mut secrets = Secrets::from_env(&self.repo.env);
        for path in self.included() {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if is_dotenv(&name) || name.ends_with(".env") {
                let bytes = std::fs::read(self.repo.original().root.join(path)).unwrap_or_default();
                secrets.add_dotenv(&text::decode_lossy(&bytes));
            }
        }
        secrets
    }

    /// A new checkout of `tree` that is removed when dropped.
    pub fn fresh(&self, name: &str, tree: &TreeId) -> Result<Checkout> {
        let worktree = self.worktree(name);
        dismantle(&self.repo, &worktree, self.setup_timeout)?;
        let memo = Memo { tree: tree.clone(), commit: self.commit_of(tree)?, ..Memo::default() };
        let mut checkout = self.checkout(worktree, memo)?;
        checkout.worktree.create(&checkout.memo.commit)?;
        checkout.memo.slot = provision::claim_slot(&self.repo.env, checkout.path())?;
        checkout.holds = Some(tree.clone());
        checkout.save()?;
        Ok(checkout)
    }

    /// The checkout of this name just as it was left, or else a new one of `tree`. It stays on
    /// disk until [`clear`].
    pub fn kept(&self, name: &str, tree: &TreeId) -> Result<Checkout> {
        let worktree = self.worktree(name);
        let mut checkout = match Memo::read(&worktree.path).filter(|_| worktree.exists()) {
            Some(memo) => self.checkout(worktree, memo)?,
            None => self.fresh(name, tree)?,
        };
        checkout.kept = true;
        Ok(checkout)
    }

    fn worktree(&self, name: &str) -> Worktree {
        let prefix = self.folder.file_name().unwrap_or_default().to_string_lossy();
        Worktree::at(&self.repo, self.folder.join(format!("{prefix}-{name}")))
    }

    fn checkout(&self, worktree: Worktree, memo: Memo) -> Result<Checkout> {
        let (port, served) = (script::free_port()?, BTreeSet::new());
        Ok(Checkout {
            checkouts: self.clone(),
            worktree,
            memo,
            port,
            kept: false,
            served,
            holds: None,
        })
    }

    /// A checkout's history is the starting point and at most one commit: no record, and no
    /// agent's words.
    fn commit_of(&self, tree: &TreeId) -> Result<CommitId> {
        if *tree == self.base {
            return Ok(self.base_commit.clone());
        }
        self.repo.scratch_commit(tree, Some(&self.base_commit), "The work so far")
    }
}

/// Tears down and removes every checkout in a folder of checkouts, then the folder.
pub fn clear(repo: &Repo, folder: &Path, teardown_timeout: Duration) -> Result<()> {
    // A checkout whose folder was deleted is still known to git.
    let prefix = format!("{}-", folder.file_name().unwrap_or_default().to_string_lossy());
    let is_ours = |name: &&str| {
        name.strip_prefix(&prefix).is_some_and(|rest| rest.starts_with(char::is_alphabetic))
    };
    for path in [files::children(folder), files::children(&repo.common.join("worktrees"))].concat()
    {
        let name = path.file_name().and_then(|name| name.to_str()).filter(is_ours);
        if let Some(name) = name.filter(|_| path.is_dir()) {
            dismantle(repo, &Worktree::at(repo, folder.join(name)), teardown_timeout)?;
        }
    }
    files::remove(folder)
}

fn dismantle(repo: &Repo, worktree: &Worktree, teardown_timeout: Duration) -> Result<()> {
    if let Some(memo) = Memo::read(&worktree.path) {
        if let Some((teardown, folder)) = memo.teardown.filter(|(_, folder)| folder.is_dir()) {
            let env = provision::variables(&repo.env, &folder, memo.slot, script::free_port()?);
            let job = script::Script::new(&teardown, &folder, env, teardown_timeout)?;
            // A failing Teardown must not keep the checkout from going, or the run from ending.
            job.run(&repo.runner).or_log("run Teardown");
        }
        files::remove(&Memo::path(&worktree.path))?;
        provision::release_slot(&repo.env, memo.slot, &worktree.path)?;
    }
    worktree.remove()
}

impl Checkout {
    pub fn path(&self) -> &Path {
        &self.worktree.path
    }

    pub fn worktree(&self) -> &Worktree {
        &self.worktree
    }

    pub fn checkouts(&self) -> &Checkouts {
        &self.checkouts
    }

    /// The tree that was last checked out here.
    pub fn tree(&self) -> &TreeId {
        &self.memo.tree
    }

    /// Where the brief's commands run.
    pub fn folder(&self) -> PathBuf {
        let folder = self.checkouts.bundle.brief.folder.as_ref();
        folder.map_or_else(|| self.path().to_owned(), |folder| self.path().join(folder))
    }

    /// The user's environment, with `$ASSETS`, `$PORT` and `$LOOP_SLOT`.
    pub fn env(&self) -> Env {
        provision::variables(&self.checkouts.repo.env, &self.folder(), self.memo.slot, self.port)
    }

    /// Whether an agent has begun this job here, and its work has not been moved away.
    pub fn has_begun(&self, job: &str) -> bool {
        self.memo.job.as_deref() == Some(job)
    }

    /// Marks the checkout as holding an agent's work, until the next [`Self::move_to`].
    pub fn begin(&mut self, job: &str) -> Result<()> {
        (self.memo.job, self.holds) = (Some(job.to_owned()), None);
        self.port = script::free_port()?;
        self.save()
    }

    fn save(&self) -> Result<()> {
        let json = serde_json::to_vec(&self.memo).context("describe a checkout")?;
        files::replace(&Memo::path(self.path()), json)
    }
}

impl Drop for Checkout {
    fn drop(&mut self) {
        if !self.kept {
            // What cannot be removed now is removed with its parent folder.
            dismantle(&self.checkouts.repo, &self.worktree, self.checkouts.setup_timeout)
                .or_log("remove a checkout");
        }
    }
}

impl Memo {
    fn path(checkout: &Path) -> PathBuf {
        checkout.with_added_extension("json")
    }

    fn read(checkout: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(Self::path(checkout)).ok()?).ok()
    }
}
