//! A temporary folder for replays. It takes their checkouts and their git objects too, so that
//! nothing is written to the user's repository.

use std::fs::File;

use donewhen_shared::git::Repo;
use donewhen_shared::record::{Record, RunRef};
use donewhen_shared::{Context, Error, OrLog, Result, files};
use tempfile::TempDir;

use crate::loaded_run::LoadedRun;

pub struct ReplayScratch {
    pub repo: Repo,
    pub folder: TempDir,
    _lock: File,
}

impl ReplayScratch {
    pub fn of(LoadedRun { repo, record, facts, .. }: &LoadedRun) -> Result<Self> {
        let start = record.state.start.start_commit.as_ref();
        if start.is_some_and(|it| matches!(repo.resolve(&format!("{it}^{{commit}}")), Ok(None))) {
            let why = "this clone lacks the run's history; `git fetch --unshallow` gets it";
            return Err(Error::failed(why));
        }
        // The system's temporary folder is often too small for what `Setup` installs.
        let parent = repo.state_folder()?.join("replays");
        let lock = files::lock_file(&parent.with_extension("lock"))?;
        if lock.try_lock().is_ok() {
            // No other retro is replaying, so anything here was left by one that was killed.
            files::remove(&parent)?;
            lock.unlock().context("unlock the folder for replays")?;
        }
        lock.lock_shared().context("lock the folder for replays")?;
        files::create_folder(&parent)?;
        let folder = TempDir::with_prefix_in("replay-", parent).context("make a folder")?;
        let repo = repo.with_scratch_objects(&folder.path().join("objects"))?;
        let run = RunRef { stamp: facts.stamp.clone(), commit: record.commit.clone() };
        Record::open(&repo, &run)?.restore_trees()?;
        Ok(Self { repo, folder, _lock: lock })
    }
}

impl Drop for ReplayScratch {
    fn drop(&mut self) {
        // `TempDir` alone would leave read-only folders behind.
        files::remove(self.folder.path()).or_log("remove the folder for replays");
    }
}
