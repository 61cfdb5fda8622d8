//! What a checkout gets besides its code: assets, the user's ignored files, a slot, and `Setup`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::{Checkout, ScriptResult, junk};
use crate::brief::is_hidden_asset;
use crate::env::Env;
use crate::git::{Repo, fields, path_from};
use crate::{Context, Result, files};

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

pub(super) fn variables(env: &Env, commands_folder: &Path, slot: u32, port: u16) -> Env {
    (env.clone().with("ASSETS", folder(commands_folder).join("assets")))
        .with("LOOP_SLOT", slot.to_string())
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
        if self.memo.teardown.is_none() && bundle.brief.teardown.is_some() {
            self.memo.teardown = bundle.brief.teardown.clone().map(|it| (it, self.folder()));
            self.save()?;
        }
        let Some(setup) = &bundle.brief.setup else { return Ok(None) };
        // `git clean -x` takes this with all else that Setup installed.
        let witness = folder(&self.folder()).join("set-up");
        if witness.exists() && !self.setup_is_stale()? {
            return Ok(None);
        }
        self.memo.set_up = None;
        let ran = self.run(setup, self.checkouts.setup_timeout, &[])?;
        self.memo.overlay.clear();
        self.memo.overlay = self.stamp_changes()?;
        if ran.succeeded() {
            self.own_folder()?;
            files::write(&witness, "")?;
            self.memo.set_up = Some(self.memo.tree.clone());
        }
        self.save()?;
        Ok((!ran.succeeded()).then_some(ran))
    }

    /// Puts an untouched copy of the assets at `$ASSETS`.
    pub fn lay_assets(&self, audience: Audience) -> Result<()> {
        let target = folder(&self.folder()).join("assets");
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
            let (source, target) =
                (self.checkouts.repo.original().root.join(path), self.path().join(path));
            if target.symlink_metadata().is_ok() {
                continue;
            }
            target.parent().map(files::create_folder).transpose()?;
            // A link that leaves the project is copied as a file: a write must not reach it.
            let leaves = |link: &PathBuf| {
                let inside = |real: PathBuf| real.starts_with(&self.checkouts.repo.original().root);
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
