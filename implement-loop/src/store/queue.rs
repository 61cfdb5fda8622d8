//! A queue's files, in the git folder: its plan, its briefs, its settings and its events.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use donewhen_shared::git::Repo;
use donewhen_shared::ids::Stamp;
use donewhen_shared::{Context, Error, Result, files, text};

use super::files::reserve_name;
use super::json::{read_json, write_json};
use super::lock::ProcessLock;
use crate::policy::queue::{QueueEvent, QueuePlan, QueueState};

const PLAN: &str = "plan.json";

#[derive(Clone)]
pub struct QueueFiles {
    pub folder: PathBuf,
    pub plan: Arc<QueuePlan>,
}

impl QueueFiles {
    /// `fill` writes the rest. Until the plan follows, nothing takes the folder for a queue.
    pub fn create(
        repo: &Repo,
        plan: QueuePlan,
        fill: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<Self> {
        let id = reserve_name(&Self::parent(repo), |_| false)?;
        let queue = Self {
            folder: Self::parent(repo).join(id.as_str()),
            plan: QueuePlan { id, ..plan }.into(),
        };
        fill(&queue)?;
        write_json(&queue.folder.join(PLAN), &*queue.plan).map(|()| queue)
    }

    /// The project's queues, newest first.
    pub fn all(repo: &Repo) -> impl Iterator<Item = Self> + use<> {
        let mut folders = files::children(&Self::parent(repo));
        folders.sort_by_key(|it| {
            Stamp::new(it.file_name().unwrap_or_default().to_string_lossy()).order()
        });
        folders.into_iter().rev().filter_map(Self::at)
    }

    pub fn named(repo: &Repo, id: &str) -> Result<Self> {
        let found = Stamp::parse(id).and_then(|id| Self::at(Self::parent(repo).join(id.as_str())));
        found.ok_or_else(|| {
            Error::usage(format!("there is no queue {}", text::one_line(id, 60)))
                .hint("`implement-loop status` lists those that have not finished")
        })
    }

    pub fn lock(&self) -> Result<File> {
        self.process().take(|| {
            Error::usage(format!("queue {} is already running", self.plan.id))
                .hint("follow it with `implement-loop watch`")
        })
    }

    pub fn process(&self) -> ProcessLock<'_> {
        ProcessLock(&self.folder)
    }

    pub fn state(&self) -> QueueState {
        let log = std::fs::read(self.events()).unwrap_or_default();
        let events =
            log.split(|byte| *byte == b'\n').filter_map(|it| serde_json::from_slice(it).ok());
        QueueState::fold(self.plan.clone(), events)
    }

    /// Any process may add one. A line that a power cut left unfinished is passed over.
    pub fn record(&self, event: &QueueEvent) -> Result<()> {
        let line = format!("\n{}", serde_json::to_string(event).context("write JSON")?);
        let mut file = files::lock_file(&self.events())?;
        file.write_all(line.as_bytes())
            .and_then(|()| file.sync_data())
            .context("note the queue's progress")
    }

    pub fn brief(&self, entry: usize) -> PathBuf {
        self.folder.join("briefs").join(entry.to_string())
    }

    pub fn settings(&self) -> Result<BTreeMap<String, String>> {
        read_json(&self.folder.join("settings.json")).ok_or_else(|| {
            Error::failed(format!("the settings of queue {} are damaged", self.plan.id))
                .hint("start a new queue of the briefs that have not landed")
        })
    }

    pub fn set_settings(&self, settings: &BTreeMap<String, String>) -> Result<()> {
        write_json(&self.folder.join("settings.json"), settings)
    }

    /// How long it has been going, over all its resumes.
    pub fn elapsed_ms(&self) -> u64 {
        read_json(&self.folder.join("elapsed.json")).unwrap_or_default()
    }

    pub fn set_elapsed_ms(&self, elapsed_ms: u64) -> Result<()> {
        write_json(&self.folder.join("elapsed.json"), &elapsed_ms)
    }

    fn events(&self) -> PathBuf {
        self.folder.join("events.jsonl")
    }

    fn at(folder: PathBuf) -> Option<Self> {
        Some(Self { plan: Arc::new(read_json(&folder.join(PLAN))?), folder })
    }

    fn parent(repo: &Repo) -> PathBuf {
        repo.private_folder().join("queues")
    }
}
