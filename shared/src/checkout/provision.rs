//! What a checkout gets besides its code: assets, the user's ignored files, and `Setup`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::PoisonError;
use std::sync::atomic::Ordering;

use super::lifecycle::Checkout;
use super::script::{Script, ScriptResult};
use super::services::{Services, paths_in_use};
use super::{included, installs, junk, variables};
use crate::brief::is_hidden_asset;
use crate::{Result, files};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    Checks,
    /// Gets no hidden assets.
    Builders,
}

impl Checkout {
    /// Lays in what is missing, and runs `Setup` if it is due. Returns a `Setup` that failed.
    pub fn prepare(&mut self) -> Result<Option<ScriptResult>> {
        let bundle = self.checkouts.bundle.clone();
        files::create_folder(&self.folder())?;
        included::copy(&self.checkouts.included, &self.checkouts.repo.root, self.path())?;
        self.lay_assets(Audience::Checks)?;
        if !variables::shared_build_folders(&self.checkouts.repo.env).is_empty() {
            self.own_folder()?;
        }
        if self.memo.teardown.is_none() && bundle.brief.teardown.is_some() {
            self.memo.teardown = bundle.brief.teardown.clone().map(|it| (it, self.folder()));
            self.save()?;
        }
        let Some(setup) = &bundle.brief.setup else { return Ok(None) };
        // `git clean -x` takes this with all else that Setup installed.
        let witness = self.own_path().join("set-up");
        if witness.exists() && self.has_services() && !self.setup_is_stale()? {
            return Ok(None);
        }
        if self.memo.job.is_some() {
            // What differs from the index after Setup is taken for Setup's doing.
            self.stage_work()?;
        }
        let failure = self.run_setup(setup)?;
        self.worktree.keep_settings()?;
        self.memo.overlay.clear();
        self.memo.in_use.clear();
        self.restore_tracked(&self.worktree.status()?)?;
        self.memo.overlay = self.stamp_changes()?;
        self.note_paths_in_use();
        if failure.is_none() {
            self.own_folder()?;
            files::write(&witness, "")?;
            self.memo.set_up = Some(self.memo.tree.clone());
        }
        self.save()?;
        Ok(failure)
    }

    /// A database's log and data folder change all the time, and are nobody's work.
    fn note_paths_in_use(&mut self) {
        if self.memo.overlay.is_empty() {
            return;
        }
        let open = paths_in_use(self.path());
        let is_in_use = |made: &PathBuf| {
            !self.folder().starts_with(self.path().join(made))
                && open.iter().any(|path| path.starts_with(made))
        };
        let in_use: BTreeSet<_> =
            self.memo.overlay.keys().map(PathBuf::from).filter(is_in_use).collect();
        self.memo
            .overlay
            .retain(|path, _| !Path::new(path).ancestors().any(|it| in_use.contains(it)));
        self.memo.in_use = in_use;
    }

    fn run_setup(&mut self, source: &str) -> Result<Option<ScriptResult>> {
        let (checkouts, private) = (self.checkouts.clone(), self.place.private());
        drop(checkouts.take_services(&self.place.name));
        (self.memo.set_up, self.holds) = (None, None);
        if self.memo.python_sites.is_empty() {
            self.memo.python_sites =
                installs::python_sites(&checkouts.repo.runner, &self.env(), self.path())?;
        }
        self.save()?;
        // Setups that write the same install of the user's must take turns.
        let (shares_installs, turn) = &*checkouts.shared_installs;
        let _turn = (shares_installs.load(Ordering::SeqCst))
            .then(|| turn.lock().unwrap_or_else(PoisonError::into_inner));
        let script = Script::new(source, &self.folder(), self.env(), checkouts.setup_timeout)?;
        let started = Services::start(
            script,
            self.port,
            &checkouts.repo.runner,
            &checkouts.cancel,
            &private.join("set-up"),
        );
        let (sites, root) = (&self.memo.python_sites, &checkouts.repo.root);
        let python_path =
            installs::redirect_python(sites, self.path(), root, &private.join("python"))?;
        if !python_path.is_empty() {
            shares_installs.store(true, Ordering::SeqCst);
            self.memo.python_path = python_path;
        }
        let keep = |services| checkouts.services().insert(self.place.name.clone(), services);
        Ok(started?.map(keep).err())
    }

    /// Puts an untouched copy of the assets at `$ASSETS`.
    pub fn lay_assets(&self, audience: Audience) -> Result<()> {
        let target = variables::assets(&self.folder(), &self.memo);
        files::remove(&target)?;
        for (name, asset) in &self.checkouts.bundle.assets {
            if audience == Audience::Checks || !is_hidden_asset(name) {
                self.own_folder()?;
                asset.write(&target.join(name))?;
            }
        }
        Ok(())
    }

    /// A folder in the checkout that git ignores, for things that an agent should see.
    pub fn own_path(&self) -> PathBuf {
        variables::own_folder(&self.folder())
    }

    /// Makes [`Self::own_path`].
    pub fn own_folder(&self) -> Result<PathBuf> {
        let folder = self.own_path();
        files::write(&folder.join(".gitignore"), "*\n")?;
        Ok(folder)
    }

    fn setup_is_stale(&self) -> Result<bool> {
        let Some(set_up) = &self.memo.set_up else { return Ok(true) };
        let changes = self.checkouts.repo.changes(set_up, &self.memo.tree)?;
        Ok(changes.iter().any(|change| junk::is_manifest(&change.path))
            || self.memo.overlay.iter().any(|(path, stamp)| self.stamp(path.as_ref()) != *stamp))
    }
}
