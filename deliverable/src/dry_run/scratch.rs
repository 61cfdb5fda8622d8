//! Throw-away checkouts of the last commit. Agents and checks never run in the user's own.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use donewhen_shared::brief::{Bundle, Problem, assets_folder};
use donewhen_shared::cancel::Cancel;
use donewhen_shared::checkout::{self, Checkout, Checkouts};
use donewhen_shared::git::Repo;
use donewhen_shared::ids::TreeId;
use donewhen_shared::record::Start;
use donewhen_shared::settings::Settings;
use donewhen_shared::{Error, OrLog, Result, files, record, text};

use super::lint::LoadedBrief;

pub struct ScratchCheckouts {
    pub repo: Repo,
    /// What a run would start from: the last commit's tree, without the brief.
    pub base: TreeId,
    pub cancel: Cancel,
    /// It is removed, with all that it holds, when this value is dropped.
    pub folder: PathBuf,
    checkouts: Checkouts,
    /// The brief and its assets, if they are in the project.
    own_paths: Vec<String>,
    _lock: File,
}

impl ScratchCheckouts {
    pub fn new(
        repo: &Repo,
        revision: &str,
        brief: Option<&Path>,
        settings: &Settings,
        cancel: &Cancel,
    ) -> Result<Self> {
        let start = repo.resolve(revision)?;
        let own_paths =
            brief.and_then(|it| brief_paths(repo, it)).map(Vec::from).unwrap_or_default();
        let left_out: Vec<_> =
            own_paths.iter().map(String::as_str).chain([record::FOLDER]).collect();
        let base = repo.without(&repo.tree_of(start.as_ref())?, &left_out)?;
        let (name, _lock) = claim_name(repo)?;
        let folder = repo.state_folder()?.join(name);
        let setup_timeout = settings.run.setup_timeout;
        // A program that was killed may have left its checkouts here.
        checkout::clear(repo, &folder, setup_timeout)?;
        let mut checkouts =
            Checkouts::new(repo, Arc::default(), &base, start.as_ref(), &left_out, folder.clone())?;
        checkouts.configure(&settings.run, cancel);
        let (repo, cancel) = (repo.clone(), cancel.clone());
        Ok(Self { repo, base, cancel, folder, checkouts, own_paths, _lock })
    }

    /// A checkout for checks, made as the gate's is.
    pub fn checkout(&self, name: &str, bundle: Bundle) -> Result<Checkout> {
        self.checkouts(bundle).fresh(name, &self.base)
    }

    pub fn checkouts(&self, bundle: Bundle) -> Checkouts {
        self.checkouts.with_bundle(Arc::new(bundle))
    }

    /// As much of a run's start as tells which files are protected.
    pub fn as_start(&self) -> Start {
        let own = |index: usize| {
            self.own_paths.get(index).map_or(record::FOLDER, String::as_str).to_owned()
        };
        Start { base: self.base.clone(), brief: own(0), assets: own(1), ..Start::default() }
    }

    /// The brief as a run would take it, with the promises that it keeps, or why no run could.
    pub fn as_run(&self, bundle: Bundle) -> LoadedBrief {
        let needs_browser =
            |it: &Bundle| it.brief.definitions.iter().any(|it| it.check.is_screenshot());
        let whole = record::with_promises(&self.repo, bundle, &[]);
        let whole = whole.and_then(|it| {
            if needs_browser(&it) { self.checkouts.browser.clone().map(|_| it) } else { Ok(it) }
        });
        whole
            .map_err(|error| vec![Problem::error(0, error.message, error.hint.unwrap_or_default())])
    }

    /// The checkout in which the interviewer, the drafter and the reviewer work.
    pub fn for_agents(&self) -> Result<Checkout> {
        self.checkouts.kept("agents", &self.base)
    }

    /// A line about the user's changes that no checkout has, if there are any.
    pub fn uncommitted_warning(&self) -> Result<Option<String>> {
        let paths = self.repo.uncommitted(&[])?.into_iter().map(|it| it.path);
        let others = paths.filter(|path| !self.own_paths.iter().any(|it| path.starts_with(it)));
        let names: Vec<_> = others.map(|path| path.display().to_string()).collect();
        let files = text::list(&names, 3);
        Ok((!names.is_empty()).then(|| {
            format!("Checks run on the last commit, without your uncommitted work ({files}).")
        }))
    }
}

impl Drop for ScratchCheckouts {
    fn drop(&mut self) {
        self.checkouts.clear().or_log("remove checkouts");
    }
}

/// The paths of a brief and of its assets from the repository's root, if they lie in it.
pub fn brief_paths(repo: &Repo, brief: &Path) -> Option<[String; 2]> {
    let relative = brief.strip_prefix(repo.root.canonicalize().ok()?).ok()?;
    Some([relative.to_str()?.to_owned(), assets_folder(relative).to_str()?.to_owned()])
}

/// Locks the first folder name that no other program uses. The lock files keep their stored names.
fn claim_name(repo: &Repo) -> Result<(String, File)> {
    for name in (1..=100).map(|number| format!("bench-{number}")) {
        let lock = files::lock_file(&repo.private_folder().join(format!("{name}.lock")))?;
        if lock.try_lock().is_ok() {
            return Ok((name, lock));
        }
    }
    Err(Error::failed(format!("could not lock a file in {}", repo.private_folder().display())))
}
