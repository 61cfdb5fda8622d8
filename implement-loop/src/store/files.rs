//! A run's files on this machine: its lock, its inbox, and what it is doing now. They lie in the
//! git folder, where every worktree finds them.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use donewhen_shared::cancel::Cancel;
use donewhen_shared::git::Repo;
use donewhen_shared::ids::Stamp;
use donewhen_shared::settings::Settings;
use donewhen_shared::{Context, Error, Result, checkout, files};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::view::LiveStatus;

/// In a run's folder of checkouts, names the project, for `resume --all` and `stop --all`.
pub const PROJECT_POINTER: &str = "project";

/// A look at the lock by `status` holds it for an instant.
const LOCK_PATIENCE: Duration = Duration::from_millis(500);
const LEFTOVER_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct RunFiles {
    pub folder: PathBuf,
    stamp: Stamp,
}

/// What another terminal asks of a run.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Request {
    Steer(String),
    Skip,
    Stop,
    StopNow,
}

impl RunFiles {
    pub fn of(repo: &Repo, stamp: &Stamp) -> Self {
        Self { folder: Self::all(repo).join(stamp.as_str()), stamp: stamp.to_owned() }
    }

    pub fn all(repo: &Repo) -> PathBuf {
        repo.private_folder().join("runs")
    }

    /// Locks the run, once all that an earlier process started has gone. The system drops
    /// the lock when its holder dies, so it is never stale.
    pub fn lock(&self) -> Result<File> {
        let lock = files::lock_file(&self.folder.join("lock"))?;
        if !files::lock_within(&lock, LOCK_PATIENCE, &Cancel::default()) {
            return Err(Error::usage(format!("run {} is already running", self.stamp))
                .hint(format!("follow it with `implement-loop watch {}`", self.stamp)));
        }
        if !files::lock_within(
            &files::lock_file(&self.busy_lock())?,
            LEFTOVER_PATIENCE,
            &Cancel::default(),
        ) {
            return Err(Error::failed("a command that this run started earlier has not ended yet")
                .hint("try again in a moment"));
        }
        Ok(lock)
    }

    pub fn is_running(&self) -> bool {
        File::open(self.folder.join("lock")).is_ok_and(|lock| lock.try_lock_shared().is_err())
    }

    pub fn busy_lock(&self) -> PathBuf {
        self.folder.join("busy")
    }

    /// What a detached run prints.
    pub fn log(&self) -> PathBuf {
        self.folder.join("output.log")
    }

    pub fn send(&self, request: &Request) -> Result<()> {
        let name =
            format!("{}-{}.json", jiff::Timestamp::now().as_nanosecond(), std::process::id());
        self.write(&format!("inbox/{name}"), request)
    }

    /// The waiting requests, oldest first, each with the file to remove once it is dealt with.
    pub fn inbox(&self) -> Vec<(PathBuf, Request)> {
        let read = |path: PathBuf| {
            path.extension().filter(|it| *it == "json")?;
            let request = serde_json::from_slice(&std::fs::read(&path).ok()?).ok()?;
            Some((path, request))
        };
        files::children(&self.folder.join("inbox")).into_iter().filter_map(read).collect()
    }

    pub fn live(&self) -> LiveStatus {
        self.read("pulse.json").unwrap_or_default()
    }

    pub fn set_live(&self, live: &LiveStatus) -> Result<()> {
        self.write("pulse.json", live)
    }

    /// The settings whole: the record's copy has no command, and nothing personal.
    pub fn settings(&self) -> Option<BTreeMap<String, String>> {
        self.read("settings.json")
    }

    pub fn set_settings(&self, settings: &BTreeMap<String, String>) -> Result<()> {
        self.write("settings.json", settings)
    }

    fn read<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(&std::fs::read(self.folder.join(name)).ok()?).ok()
    }

    fn write(&self, name: &str, value: &impl Serialize) -> Result<()> {
        files::replace(&self.folder.join(name), serde_json::to_vec(value).context("write JSON")?)
    }
}

pub fn checkouts_folder(repo: &Repo, stamp: &Stamp) -> Result<PathBuf> {
    Ok(repo.state_folder()?.join(stamp.as_str()))
}

pub fn remove_checkouts(repo: &Repo, settings: &Settings, stamp: &Stamp) -> Result<()> {
    checkout::clear(repo, &checkouts_folder(repo, stamp)?, settings.run.setup_timeout)
}
