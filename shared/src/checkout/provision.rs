//! What a checkout gets besides its code: assets, the user's ignored files, a slot, and `Setup`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::PoisonError;
use std::sync::atomic::Ordering;

use super::script::Script;
use super::services::{Services, paths_in_use};
use super::{Checkout, Memo, ScriptResult, installs, junk, variables};
use crate::brief::is_hidden_asset;
use crate::env::Env;
use crate::git::{Repo, fields, path_from};
use crate::{Context, Result, files};

/// Where the assets are from the brief's `Folder`. A fresh checkout adds to the name.
pub(super) const USUAL_ASSETS: &str = ".deliverable/assets";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    Checks,
    /// Gets no hidden assets.
    Builders,
}

/// Our ignored folder. It lies in the brief's `Folder`, so that a script among the assets finds
/// the project's dependencies.
pub(super) fn folder(commands_folder: &Path) -> PathBuf {
    commands_folder.join(".deliverable")
}

fn assets(commands_folder: &Path, memo: &Memo) -> PathBuf {
    commands_folder.join(format!("{USUAL_ASSETS}{}", memo.assets_suffix))
}

/// What stands for [`USUAL_ASSETS`] in the checkout that has this environment.
pub(super) fn assets_name(env: &Env) -> String {
    let suffix = env.get("ASSETS").and_then(|path| path.rsplit_once(USUAL_ASSETS));
    format!("{USUAL_ASSETS}{}", suffix.unwrap_or_default().1)
}

pub(super) fn variables(
    repo: &Repo,
    checkout: &Path,
    commands_folder: &Path,
    memo: &Memo,
    port: u16,
) -> Env {
    let mut env = variables::moved(&repo.env, &repo.root, checkout);
    for name in variables::shared_build_folders(&repo.env) {
        env = env.with(name, folder(commands_folder).join("target"));
    }
    if !memo.python_path.is_empty() {
        let paths = memo
            .python_path
            .iter()
            .cloned()
            .chain(env.get("PYTHONPATH").into_iter().flat_map(std::env::split_paths));
        let joined = std::env::join_paths(paths).unwrap_or_default();
        env = env.with("PYTHONPATH", joined);
    }
    (env.with("ASSETS", assets(commands_folder, memo)))
        .with("LOOP_SLOT", memo.slot.to_string())
        .with("PORT", port.to_string())
        // Python trusts its cache for an edit of the same size within the same second.
        .with("PYTHONDONTWRITEBYTECODE", "1")
}

impl Checkout {
    /// Lays in what is missing, and runs `Setup` if it is due. Returns a `Setup` that failed.
    pub fn prepare(&mut self) -> Result<Option<ScriptResult>> {
        let bundle = self.checkouts.bundle.clone();
        files::create_folder(&self.folder())?;
        self.copy_included()?;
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
        let witness = folder(&self.folder()).join("set-up");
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

    pub(super) fn has_services(&self) -> bool {
        self.checkouts.services().get(&self.place.name).is_some_and(Services::are_running)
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
        let target = assets(&self.folder(), &self.memo);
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
    pub fn own_folder(&self) -> Result<PathBuf> {
        let folder = folder(&self.folder());
        files::write(&folder.join(".gitignore"), "*\n")?;
        Ok(folder)
    }

    fn setup_is_stale(&self) -> Result<bool> {
        let Some(set_up) = &self.memo.set_up else { return Ok(true) };
        let changes = self.checkouts.repo.changes(set_up, &self.memo.tree)?;
        Ok(changes.iter().any(|change| junk::is_manifest(&change.path))
            || self.memo.overlay.iter().any(|(path, stamp)| self.stamp(path.as_ref()) != *stamp))
    }

    fn copy_included(&self) -> Result<()> {
        for path in self.checkouts.included.iter() {
            let (source, target) = (self.checkouts.repo.root.join(path), self.path().join(path));
            if target.symlink_metadata().is_ok() {
                continue;
            }
            target.parent().map(files::create_folder).transpose()?;
            // A link that leaves the project is copied as a file: a write must not reach it.
            let leaves = |link: &PathBuf| {
                let inside = |real: PathBuf| real.starts_with(&self.checkouts.repo.root);
                link.is_absolute() || !source.canonicalize().is_ok_and(inside)
            };
            let copied = match fs::read_link(&source).ok().filter(|link| !leaves(link)) {
                Some(link) => std::os::unix::fs::symlink(link, &target),
                None if source.is_file() => fs::copy(&source, &target).map(drop),
                None => Ok(()),
            };
            copied.context(format_args!("copy {}", source.display()))?;
        }
        Ok(())
    }
}

pub(super) fn included_files(repo: &Repo) -> Result<BTreeSet<PathBuf>> {
    let Ok(patterns) = files::read(&repo.root.join(".worktreeinclude"), usize::MAX) else {
        return Ok(BTreeSet::new());
    };
    let patterns = crate::text::decode(&patterns).map_or(patterns, String::into_bytes);
    let file = tempfile::NamedTempFile::new().context("make a temporary file")?;
    files::write(file.path(), patterns)?;
    let untracked = |filter: &[&std::ffi::OsStr]| -> Result<BTreeSet<PathBuf>> {
        let listing = repo.git(&["ls-files", "-z", "--others"]).args(filter).bytes()?;
        Ok(fields(&listing).map(path_from).collect())
    };
    let named =
        untracked(&["--ignored".as_ref(), "--exclude-from".as_ref(), file.path().as_ref()])?;
    Ok(&named - &untracked(&["--exclude-standard".as_ref()])?)
}

/// The lowest number that none of this user's checkouts holds.
pub(super) fn claim_slot(env: &Env, checkout: &Path) -> Result<u32> {
    let slots = env.state_folder()?.join("slots");
    let _alone = files::lock(&slots.join("lock"))?;
    let taken = |slot: &u32| {
        let holder = fs::read(slots.join(slot.to_string())).map(|it| path_from(&it));
        holder.is_ok_and(|holder| holder != checkout && holder.is_dir())
    };
    let slot = (1..).find(|slot| !taken(slot)).unwrap_or(0);
    files::write(&slots.join(slot.to_string()), checkout.as_os_str().as_encoded_bytes())?;
    Ok(slot)
}

pub(super) fn release_slot(env: &Env, slot: u32, checkout: &Path) -> Result<()> {
    let claim = env.state_folder()?.join("slots").join(slot.to_string());
    let ours = fs::read(&claim).is_ok_and(|holder| path_from(&holder) == checkout);
    if ours { files::remove(&claim) } else { Ok(()) }
}
