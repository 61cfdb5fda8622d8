//! A run's files on this machine: its lock, its inbox, and what it is doing now. They lie in the
//! git folder, where every worktree finds them. None is needed to carry the run on elsewhere.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use donewhen_shared::git::Repo;
use donewhen_shared::process::Cancel;
use donewhen_shared::{Context, Error, Result, files};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::view::Activity;

/// A look at the lock by `status` holds it for an instant.
const LOCK_PATIENCE: Duration = Duration::from_millis(500);
const LEFTOVER_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Home {
    pub folder: PathBuf,
    stamp: String,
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

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pulse {
    pub elapsed_ms: u64,
    pub activities: Vec<Activity>,
}

impl Home {
    pub fn of(repo: &Repo, stamp: &str) -> Self {
        Self { folder: Self::all(repo).join(stamp), stamp: stamp.to_owned() }
    }

    pub fn all(repo: &Repo) -> PathBuf {
        repo.private_folder().join("runs")
    }

    /// Takes the run in hand, once all that an earlier process started has gone. The system drops
    /// the lock when its holder dies, so it is never stale.
    pub fn take(&self) -> Result<File> {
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

    pub fn pulse(&self) -> Pulse {
        self.read("pulse.json").unwrap_or_default()
    }

    pub fn set_pulse(&self, pulse: &Pulse) -> Result<()> {
        self.write("pulse.json", pulse)
    }

    /// The settings whole: the record's copy has no secret, and nothing personal.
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
