//! Saves findings and patches in the user's state folder, so that later retros can notice repeats.

use std::path::PathBuf;

use donewhen_shared::git::Repo;
use donewhen_shared::ids::{CommitId, Stamp};
use donewhen_shared::record::Record;
use donewhen_shared::{Context, Result, files, text};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::edit::Edit;
use crate::finding::RetroFinding;

pub struct RetroStore(PathBuf);

/// The findings of one run's latest retro, without those that the user dropped.
#[derive(Serialize, Deserialize)]
pub struct StoredRetro {
    pub stamp: Stamp,
    pub findings: Vec<RetroFinding>,
}

/// These have a file of their own, so that a retro with no terminal does not overwrite them.
#[derive(Serialize, Deserialize)]
struct KeptEdits {
    /// The tip of the run branch, which changes if the run is resumed.
    commit: CommitId,
    edits: Vec<Edit>,
}

impl RetroStore {
    pub fn of(repo: &Repo) -> Result<Self> {
        Ok(Self(repo.state_folder()?.join("retros")))
    }

    /// The retros of all runs, newest first.
    pub fn retros(&self) -> Vec<StoredRetro> {
        let paths = files::children(&self.0.join("findings"));
        let mut retros: Vec<StoredRetro> = paths.into_iter().filter_map(read).collect();
        retros.sort_by(|a, b| b.stamp.cmp(&a.stamp));
        retros
    }

    pub fn save_findings(&self, stamp: &Stamp, findings: Vec<RetroFinding>) -> Result<()> {
        write(self.path("findings", stamp), &StoredRetro { stamp: stamp.clone(), findings })
    }

    /// The edits that the user kept, unless the run has been resumed since.
    pub fn kept_edits(&self, record: &Record) -> Option<Vec<Edit>> {
        let kept: KeptEdits = read(self.path("kept", &record.state.start.stamp))?;
        (kept.commit == record.commit).then_some(kept.edits)
    }

    pub fn save_kept_edits(&self, record: &Record, edits: Vec<Edit>) -> Result<()> {
        let kept = KeptEdits { commit: record.commit.clone(), edits };
        write(self.path("kept", &record.state.start.stamp), &kept)
    }

    /// The name has a digest of the patch, so a printed `git apply` line always means the same.
    pub fn save_patch(&self, stamp: &Stamp, patch: &[u8]) -> Result<PathBuf> {
        let path =
            self.0.join(format!("{}-{}.patch", safe_name(stamp), &text::digest(patch)[10..]));
        files::replace(&path, patch).map(|()| path)
    }

    fn path(&self, folder: &str, stamp: &Stamp) -> PathBuf {
        self.0.join(folder).join(format!("{}.json", safe_name(stamp)))
    }
}

/// The stamp comes from a log that anyone may have pushed, so it cannot be trusted in a path.
fn safe_name(stamp: &Stamp) -> String {
    stamp.chars().filter(|c| c.is_ascii_digit() || *c == '-').take(40).collect()
}

/// A file that cannot be read counts as missing, since a retro works without earlier ones.
fn read<T: DeserializeOwned>(path: PathBuf) -> Option<T> {
    serde_json::from_slice(&std::fs::read(path).ok()?).ok()
}

fn write(path: PathBuf, value: &impl Serialize) -> Result<()> {
    files::replace(&path, serde_json::to_vec_pretty(value).context("write the findings as JSON")?)
}
