//! Making, reopening and removing checkouts.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::memo::Memo;
use super::neighbours::Neighbours;
use super::place::{self, Place};
use super::services::Services;
use super::watch::WriteWatch;
use super::{included, installs, junk, script, slots, variables};
use crate::brief::Bundle;
use crate::cancel::Cancel;
use crate::env::Env;
use crate::git::{Repo, Template, Worktree};
use crate::ids::{CommitId, TreeId};
use crate::process::Confinement;
use crate::secrets::Secrets;
use crate::settings::RunSettings;
use crate::{Context, Error, OrLog, Result, browser, files, text};

/// Makes the checkouts of one run, or of one dry run.
#[derive(Clone)]
pub struct Checkouts {
    pub repo: Repo,
    pub bundle: Arc<Bundle>,
    /// The starting tree.
    pub(super) base: TreeId,
    pub(super) start: Option<CommitId>,
    pub(super) reserved: Vec<String>,
    /// Holds the checkouts, and gives them its name as a prefix.
    folder: PathBuf,
    /// The user's ignored files that `.worktreeinclude` names.
    pub(super) included: Arc<BTreeSet<PathBuf>>,
    /// Made for the first checkout, and again after [`Self::clear`].
    source: Arc<Mutex<Option<Arc<CheckoutSource>>>>,
    /// What each checkout's `Setup` left running, by the checkout's name.
    services: Arc<Mutex<BTreeMap<String, Services>>>,
    /// Whether `Setup` is known to install outside its checkout, and the lock that it then holds.
    pub(super) shared_installs: Arc<(AtomicBool, Mutex<()>)>,
    pub setup_timeout: Duration,
    /// An error only matters to a screenshot.
    pub browser: Result<PathBuf>,
    pub cancel: Cancel,
}

/// What every checkout is made from.
struct CheckoutSource {
    template: Arc<Template>,
    base_commit: CommitId,
    neighbours: Neighbours,
    /// The last tree that was given a commit.
    latest: Mutex<(TreeId, CommitId)>,
}

pub struct Checkout {
    pub(super) checkouts: Checkouts,
    source: Arc<CheckoutSource>,
    pub(super) place: Place,
    pub(super) worktree: Worktree,
    pub(super) memo: Memo,
    pub(super) port: u16,
    /// Whether it outlives this value, for a later `resume` to find.
    pub(super) kept: bool,
    /// What a running `Serve` wrote as it started.
    pub(super) served: BTreeSet<PathBuf>,
    /// The tree that the files and the index are known to hold. It spares a scan of every file,
    /// and is forgotten as soon as a script or an agent is let in.
    pub(super) holds: Option<TreeId>,
    /// Started when the files were known to hold the tree that is checked out.
    pub(super) watch: Option<WriteWatch>,
    /// The tree that our index is known to hold.
    pub(super) indexed: Option<TreeId>,
    /// Checks and `Serve` do not see the user's working files, so nothing can pass through those.
    pub check_confinement: Confinement,
    /// Ends a check, and leaves what `Setup` started running.
    pub check_cancel: Cancel,
}

impl Checkouts {
    /// `base` is the starting tree, and `start` the commit that it came from. The `reserved` paths,
    /// such as the brief's, are in no commit of a checkout. The name of `folder` must be unique in
    /// the repository, and nobody else may be using it.
    pub fn new(
        repo: &Repo,
        bundle: Arc<Bundle>,
        base: &TreeId,
        start: Option<&CommitId>,
        reserved: &[&str],
        folder: PathBuf,
    ) -> Result<Self> {
        Ok(Self {
            start: start.cloned(),
            reserved: reserved.iter().map(|path| path.to_string()).collect(),
            included: Arc::new(included::find(repo)?),
            source: Arc::default(),
            services: Arc::default(),
            shared_installs: Arc::default(),
            repo: repo.clone(),
            bundle,
            base: base.to_owned(),
            folder,
            setup_timeout: Duration::from_secs(30 * 60),
            browser: browser::find(&repo.env, None),
            cancel: Cancel::default(),
        })
    }

    pub fn configure(&mut self, settings: &RunSettings, cancel: &Cancel) {
        (self.setup_timeout, self.cancel) = (settings.setup_timeout, cancel.clone());
        self.browser = browser::find(&self.repo.env, settings.browser.as_deref());
    }

    /// The same checkouts, for another brief.
    pub fn with_bundle(&self, bundle: Arc<Bundle>) -> Self {
        Self { bundle, ..self.clone() }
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

    /// What its checkouts could print and must not: keys in the environment, and the values in
    /// copied files and in assets that hold a secret.
    pub fn secrets(&self) -> Secrets {
        let (mut secrets, root) = (Secrets::from_env(&self.repo.env), &self.repo.root);
        let name =
            |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        for path in self.included() {
            // Installed packages are copied for speed, and are nobody's settings.
            if junk::root_of(root, path).is_none_or(|junk| junk == *path) {
                let bytes = files::read(&root.join(path), 1 << 20).unwrap_or_default();
                secrets.add_file(&name(path), &bytes);
            }
        }
        for (path, asset) in &self.bundle.assets {
            let name = name(path.as_ref());
            if junk::is_dotenv(&name) || Secrets::default().are_in(&asset.bytes) {
                secrets.add_file(&name, &asset.bytes);
            }
        }
        secrets.allow(&text::decode_lossy(&self.bundle.source));
        secrets
    }

    /// A new checkout of `tree` that is removed when dropped. No path that worked in another
    /// checkout leads to its assets, or to what a builder left outside its own.
    pub fn fresh(&self, name: &str, tree: &TreeId) -> Result<Checkout> {
        let assets_suffix = format!("-{:08x}", RandomState::new().hash_one(name) as u32);
        // The extra folder makes `..` lead elsewhere than from a kept checkout, however far it climbs.
        self.create(name, tree, Path::new("new"), assets_suffix)
    }

    /// The checkout of this name just as it was left, or else a new one of `tree`. It stays on
    /// disk until [`Self::clear`].
    pub fn kept(&self, name: &str, tree: &TreeId) -> Result<Checkout> {
        let place = Place::new(&self.folder, name);
        let is_there = |memo: &Memo| place.checkout(memo.between.as_deref()).is_dir();
        let Some(memo) = Memo::read(&place).filter(is_there) else {
            let mut checkout = self.create(name, tree, Path::new(""), String::new())?;
            checkout.kept = true;
            return Ok(checkout);
        };
        let mut checkout = self.checkout(place, memo)?;
        checkout.kept = true;
        checkout.reopen()?;
        Ok(checkout)
    }

    /// Tears down and removes every checkout, then their folder.
    pub fn clear(&self) -> Result<()> {
        for place in Place::named_in(&self.folder, &self.folder) {
            self.dismantle(&place)?;
        }
        clear(&self.repo, &self.folder, self.setup_timeout)
    }

    fn source(&self) -> Result<Arc<CheckoutSource>> {
        let mut source = self.source.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(source) = source.as_ref().filter(|it| it.template.exists()) {
            return Ok(source.clone());
        }
        let Self { repo, base, folder, .. } = self;
        place::create_folder(folder, &repo.root)?;
        let reserved = Vec::from_iter(self.reserved.iter().map(String::as_str));
        let template =
            Template::make(repo, folder.join("history"), base, self.start.as_ref(), &reserved)?;
        let base_commit =
            template.commits.scratch_commit(base, template.start.as_ref(), "The starting point")?;
        let (template, neighbours) = (Arc::new(template), Neighbours::of(repo, base)?);
        let latest = Mutex::new((base.clone(), base_commit.clone()));
        Ok(source
            .insert(Arc::new(CheckoutSource { template, base_commit, neighbours, latest }))
            .clone())
    }

    fn create(
        &self,
        name: &str,
        tree: &TreeId,
        top: &Path,
        assets_suffix: String,
    ) -> Result<Checkout> {
        let place = Place::new(&self.folder, name);
        self.dismantle(&place)?;
        let between = Some(top.join(self.neighbours()?.link(&place.surroundings().join(top))?));
        let commit = self.commit_of(tree)?;
        let memo = Memo { tree: tree.clone(), commit, between, assets_suffix, ..Memo::default() };
        let mut checkout = self.checkout(place, memo)?;
        checkout.worktree.create(tree, &checkout.memo.commit)?;
        checkout.memo.slot = slots::claim(&self.repo.env, checkout.path())?;
        (checkout.holds, checkout.indexed) = (Some(tree.clone()), Some(tree.clone()));
        checkout.save()?;
        Ok(checkout)
    }

    fn neighbours(&self) -> Result<Neighbours> {
        let mut neighbours = self.source()?.neighbours.clone();
        let commands_folder =
            self.repo.root.join(self.bundle.brief.folder.as_deref().unwrap_or(""));
        neighbours.add(&commands_folder, self.bundle.source.as_ref());
        Ok(neighbours)
    }

    fn checkout(&self, place: Place, memo: Memo) -> Result<Checkout> {
        self.repo.runner.sandbox.protect_dependencies(&self.neighbours()?.targets);
        let path = place.checkout(memo.between.as_deref());
        let source = self.source()?;
        Ok(Checkout {
            checkouts: self.clone(),
            worktree: Worktree::at(&self.repo, &source.template, path, &place.private()),
            source,
            place,
            memo,
            port: script::free_port()?,
            kept: false,
            served: BTreeSet::new(),
            holds: None,
            watch: None,
            indexed: None,
            check_confinement: Confinement::HideProject,
            check_cancel: self.cancel.clone(),
        })
    }

    fn dismantle(&self, place: &Place) -> Result<()> {
        dismantle(&self.repo, place, self.take_services(&place.name), self.setup_timeout)
    }

    pub(super) fn services(&self) -> MutexGuard<'_, BTreeMap<String, Services>> {
        self.services.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn take_services(&self, name: &str) -> Option<Services> {
        self.services().remove(name)
    }

    /// After the starting point a checkout has at most one commit: no record, and no agent's words.
    pub fn commit_of(&self, tree: &TreeId) -> Result<CommitId> {
        let CheckoutSource { template, base_commit, latest, .. } = &*self.source()?;
        if *tree == self.base {
            return Ok(base_commit.clone());
        }
        let mut latest = latest.lock().unwrap_or_else(PoisonError::into_inner);
        if latest.0 != *tree {
            *latest = (
                tree.clone(),
                template.commits.scratch_commit(tree, Some(base_commit), "The work so far")?,
            );
        }
        Ok(latest.1.clone())
    }
}

/// Tears down and removes every checkout that another process left in a folder, then the folder.
pub fn clear(repo: &Repo, folder: &Path, teardown_timeout: Duration) -> Result<()> {
    // A linked worktree whose folder was deleted is still known to git.
    for listed in [folder, &repo.common.join("worktrees")] {
        for place in Place::named_in(folder, listed) {
            dismantle(repo, &place, None, teardown_timeout)?;
        }
    }
    files::remove(folder)
}

fn dismantle(
    repo: &Repo,
    place: &Place,
    services: Option<Services>,
    timeout: Duration,
) -> Result<()> {
    if let Some(memo) = Memo::read(place) {
        let path = place.checkout(memo.between.as_deref());
        if let Some((teardown, folder)) = memo.teardown.as_ref().filter(|(_, it)| it.is_dir()) {
            let port = services.as_ref().map_or_else(script::free_port, |it| Ok(it.port))?;
            let env = variables::of_checkout(repo, &path, folder, &memo, port);
            let job = script::Script::new(teardown, folder, env, timeout)?;
            // A failing Teardown must not keep the checkout from going, or the run from ending.
            job.run(&repo.runner).or_log("run Teardown");
        }
        drop(services);
        installs::redirect_python(&memo.python_sites, &path, &repo.root, &place.private())
            .and_then(|_| installs::redirect_links(&repo.env, &path, &repo.root))
            .or_log("point the user's installs back at their checkout");
        files::remove(&place.memo())?;
        slots::release(&repo.env, memo.slot, &path)?;
    }
    let linked = [place.linked_admin(&repo.common), place.checkout(None)];
    [place.surroundings(), place.private()]
        .iter()
        .chain(&linked)
        .try_for_each(|it| files::remove(it))
}

impl Checkout {
    pub fn path(&self) -> &Path {
        self.worktree.path()
    }

    pub fn worktree(&self) -> &Worktree {
        &self.worktree
    }

    pub fn checkouts(&self) -> &Checkouts {
        &self.checkouts
    }

    /// The commit of the starting tree. Only checkouts have it.
    pub fn base_commit(&self) -> &CommitId {
        &self.source.base_commit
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

    /// The user's environment, moved from their checkout to this one, with `$ASSETS`, `$PORT` and their like.
    pub fn env(&self) -> Env {
        let Checkouts { repo, browser, .. } = &self.checkouts;
        let env = variables::of_checkout(repo, self.path(), &self.folder(), &self.memo, self.port);
        browser.iter().fold(env, |env, path| env.with("LOOP_BROWSER", path))
    }

    pub(super) fn has_services(&self) -> bool {
        self.checkouts.services().get(&self.place.name).is_some_and(Services::are_running)
    }

    /// Runs a check in the brief's folder. Being cancelled is an error, never a result.
    pub fn run_check(
        &mut self,
        source: &str,
        timeout: Duration,
        env: Env,
        read_line: &mut dyn FnMut(&str),
    ) -> Result<script::ScriptResult> {
        self.holds = None;
        files::create_folder(&self.folder())?;
        let mut script = script::Script::new(source, &self.folder(), env, timeout)?;
        script.job.cancel = self.check_cancel.clone();
        script.job.confinement = self.check_confinement;
        let ran = script.stream(&self.checkouts.repo.runner, read_line)?;
        if self.check_cancel.is_set() { Err(Error::failed("interrupted")) } else { Ok(ran) }
    }

    /// Whether an agent has begun this job here, and its work has not been moved away.
    pub fn has_begun(&self, job: &str) -> bool {
        self.memo.job.as_deref() == Some(job)
    }

    /// Marks the checkout as holding an agent's work, until the next [`Self::move_to`].
    pub fn begin(&mut self, job: &str) -> Result<()> {
        if !self.has_begun(job) {
            files::write(&self.job_marker(), job)?;
        }
        (self.memo.job, self.holds) = (Some(job.to_owned()), None);
        // What `Setup` started may be listening on this port.
        if !self.has_services() {
            self.port = script::free_port()?;
        }
        self.save()
    }

    /// A file that is as old as the job.
    pub(super) fn job_marker(&self) -> PathBuf {
        self.place.private().join("job")
    }

    /// Takes over a checkout that an earlier process left, with the work that is in it. One that is
    /// a linked worktree, as release 0.1.0 made them, gets a repository of its own.
    fn reopen(&mut self) -> Result<()> {
        self.worktree.reopen(&self.memo.tree)?;
        let commit = self.checkouts.commit_of(&self.memo.tree)?;
        let linked = self.place.linked_admin(&self.checkouts.repo.common);
        if commit != self.memo.commit || !self.worktree.has_repository() {
            if linked.exists() && self.memo.fork.is_none() {
                self.memo.fork = self.worktree.fork_point(&linked, &self.memo.commit)?;
            }
            self.memo.commit = commit;
            self.save()?;
            self.worktree.reclaim(&self.memo.commit)?;
        }
        files::remove(&linked)
    }

    pub(super) fn save(&self) -> Result<()> {
        let json = serde_json::to_vec(&self.memo).context("describe a checkout")?;
        files::replace(&self.place.memo(), json)
    }
}

impl Drop for Checkout {
    fn drop(&mut self) {
        if self.kept {
            drop(self.checkouts.take_services(&self.place.name));
        } else {
            // What cannot be removed now is removed with its parent folder.
            self.checkouts.dismantle(&self.place).or_log("remove a checkout");
        }
    }
}
