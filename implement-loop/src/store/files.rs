//! A run's files on this machine: its lock, its inbox, and what it is doing now. They lie in the
//! git folder, where every worktree finds them.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use donewhen_shared::brief::Bundle;
use donewhen_shared::git::Repo;
use donewhen_shared::ids::{CommitId, Stamp};
use donewhen_shared::settings::Settings;
use donewhen_shared::{Context, Error, Result, checkout, files};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::json::{read_json, write_json};
use super::lock::ProcessLock;
use super::saved_brief::{self, BriefOrigin};
use crate::view::LiveStatus;

/// In a run's folder of checkouts, names the project, for `resume --all` and `stop --all`.
pub const PROJECT_POINTER: &str = "project";

/// Holds the commit at which the run needed nothing of the user, so that `status` need not read it.
const SETTLED: &str = "settled";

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
    /// Asks for nothing. Once it is gone, the run has dealt with all that came before it.
    Ping,
}

impl RunFiles {
    pub fn of(repo: &Repo, stamp: &Stamp) -> Self {
        Self { folder: Self::all(repo).join(stamp.as_str()), stamp: stamp.to_owned() }
    }

    pub fn all(repo: &Repo) -> PathBuf {
        repo.private_folder().join("runs")
    }

    pub fn lock(&self) -> Result<File> {
        self.process().take(|| {
            Error::usage(format!("run {} is already running", self.stamp))
                .hint(format!("follow it with `implement-loop watch {}`", self.stamp))
        })
    }

    pub fn process(&self) -> ProcessLock<'_> {
        ProcessLock(&self.folder)
    }

    pub fn is_running(&self) -> bool {
        self.process().is_running()
    }

    /// Returns the request's file, which the run removes once it has dealt with it.
    pub fn send(&self, request: &Request) -> Result<PathBuf> {
        let file = self.new_path_in("inbox")?.with_extension("json");
        write_json(&file, request).map(|()| file)
    }

    /// Returns the folder that holds it until the run takes it.
    pub fn send_amendment(&self, bundle: &Bundle, origin: &BriefOrigin) -> Result<PathBuf> {
        let folder = self.new_path_in("amendments")?;
        saved_brief::save(&folder, bundle, origin).map(|()| folder)
    }

    /// The folders of the amendments that wait, oldest first.
    pub fn amendments(&self) -> Vec<PathBuf> {
        let all = files::children(&self.folder.join("amendments")).into_iter();
        all.filter(|it| saved_brief::is_saved(it)).collect()
    }

    /// Whether a steer or an amendment waits.
    pub fn has_news(&self) -> bool {
        !self.amendments().is_empty()
            || self.inbox().iter().any(|it| matches!(it.1, Request::Steer(_)))
    }

    /// Whether it is known that the run needs nothing of the user, or is none of this machine's.
    pub fn is_settled(&self, tip: &CommitId) -> bool {
        let noted = std::fs::read_to_string(self.folder.join(SETTLED));
        noted.map_or_else(|_| !self.folder.exists(), |commit| commit == tip.as_str())
    }

    pub fn settle(&self, tip: &CommitId) -> Result<()> {
        files::replace(&self.folder.join(SETTLED), tip.as_str())
    }

    /// The waiting requests, oldest first, each with the file to remove once it is dealt with.
    pub fn inbox(&self) -> Vec<(PathBuf, Request)> {
        let read = |path: PathBuf| {
            path.extension().filter(|it| *it == "json")?;
            read_json(&path).map(|request| (path, request))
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

    /// Where the user has the brief, if the run started on this machine.
    pub fn brief_path(&self) -> Option<PathBuf> {
        self.read("brief.json")
    }

    pub fn set_brief_path(&self, path: &Path) -> Result<()> {
        self.write("brief.json", &path.to_string_lossy())
    }

    fn new_path_in(&self, folder: &str) -> Result<PathBuf> {
        let name = format!("{}-{}", jiff::Timestamp::now().as_nanosecond(), std::process::id());
        files::remove(&self.folder.join(SETTLED)).map(|()| self.folder.join(folder).join(name))
    }

    fn read<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        read_json(&self.folder.join(name))
    }

    fn write(&self, name: &str, value: &impl Serialize) -> Result<()> {
        write_json(&self.folder.join(name), value)
    }
}

/// Makes a folder in `parent` that is named after this moment. Only one process can succeed at that.
pub fn reserve_name(parent: &Path, is_taken: impl Fn(&Stamp) -> bool) -> Result<Stamp> {
    let now = jiff::ZonedDateTime::now().strftime("%Y%m%d-%H%M%S").to_string();
    files::create_folder(parent)?;
    let names = [now.clone()].into_iter().chain((2..).map(|attempt| format!("{now}-{attempt}")));
    for stamp in names.map(Stamp::new).filter(|it| !is_taken(it)) {
        match std::fs::create_dir(parent.join(stamp.as_str())) {
            Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {}
            made => {
                return made
                    .map(|()| stamp)
                    .context(format_args!("make a folder in {}", parent.display()));
            }
        }
    }
    Err(Error::failed("no stamp is free"))
}

pub fn checkouts_folder(repo: &Repo, stamp: &Stamp) -> Result<PathBuf> {
    Ok(repo.state_folder()?.join(stamp.as_str()))
}

pub fn remove_checkouts(repo: &Repo, settings: &Settings, stamp: &Stamp) -> Result<()> {
    checkout::clear(repo, &checkouts_folder(repo, stamp)?, settings.run.setup_timeout)
}
