//! What retros leave in the user's state folder: findings, so that a repeat is noticed, and patches.

use donewhen_shared::ids::Stamp;
use std::path::PathBuf;

use donewhen_shared::git::Repo;
use donewhen_shared::{Context, Result, files, text};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::edit::Edit;
use crate::finding::Finding;

pub struct Memory(PathBuf);

/// The findings of one run's latest retro, without those that the user dropped.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Remembered {
    pub stamp: Stamp,
    pub findings: Vec<Finding>,
}

/// Apart from the findings, so that a retro with nobody at it cannot undo the user's choice.
#[derive(Serialize, Deserialize)]
struct Choice {
    /// Of the run branch, which moves on if the run is resumed.
    commit: String,
    edits: Vec<Edit>,
}

impl Memory {
    pub fn of(repo: &Repo) -> Result<Self> {
        Ok(Self(repo.state_folder()?.join("retros")))
    }

    /// Newest first.
    pub fn retros(&self) -> Vec<Remembered> {
        let paths = files::children(&self.0.join("findings"));
        let mut retros: Vec<Remembered> = paths.into_iter().filter_map(read).collect();
        retros.sort_by(|a, b| b.stamp.cmp(&a.stamp));
        retros
    }

    pub fn remember(&self, stamp: &str, findings: Vec<Finding>) -> Result<()> {
        write(self.file("findings", stamp), &Remembered { stamp: Stamp::new(stamp), findings })
    }

    /// The edits that the user kept, if they have been through this run as it stands.
    pub fn choice(&self, stamp: &str, commit: &str) -> Option<Vec<Edit>> {
        read::<Choice>(self.file("kept", stamp)).filter(|it| it.commit == commit).map(|it| it.edits)
    }

    pub fn keep(&self, stamp: &str, commit: &str, edits: Vec<Edit>) -> Result<()> {
        write(self.file("kept", stamp), &Choice { commit: commit.into(), edits })
    }

    /// Under a name of its own, so that a `git apply` line, once printed, always means this patch.
    pub fn save_patch(&self, stamp: &str, patch: &[u8]) -> Result<PathBuf> {
        let path = self.0.join(format!("{}-{}.patch", plain(stamp), &text::digest(patch)[10..]));
        files::replace(&path, patch)?;
        Ok(path)
    }

    fn file(&self, folder: &str, stamp: &str) -> PathBuf {
        self.0.join(folder).join(format!("{}.json", plain(stamp)))
    }
}

/// The stamp comes from a log that anyone may have pushed.
fn plain(stamp: &str) -> String {
    stamp.chars().filter(|c| c.is_ascii_digit() || *c == '-').take(40).collect()
}

/// A file that cannot be read is only a retro forgotten.
fn read<T: DeserializeOwned>(path: PathBuf) -> Option<T> {
    serde_json::from_slice(&std::fs::read(path).ok()?).ok()
}

fn write(path: PathBuf, value: &impl Serialize) -> Result<()> {
    files::replace(&path, serde_json::to_vec_pretty(value).context("describe the findings")?)
}
