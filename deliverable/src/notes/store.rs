//! Saves the notes and the draft of one brief until the brief is written.

use std::fs::File;
use std::path::{Path, PathBuf};

use donewhen_shared::git::Repo;
use donewhen_shared::{Context, Error, Result, files, text};

use super::answers::Notes;
use crate::draft::BriefDraft;

pub struct DraftStore {
    folder: PathBuf,
    /// The draft's own file. It is named like the brief, so that paths to its assets hold.
    pub draft_path: PathBuf,
    /// Where the finished brief will be written.
    pub out: PathBuf,
    _lock: Option<File>,
}

impl DraftStore {
    /// Opens the store of the brief `out`, which only one program may use at a time.
    pub fn open(repo: &Repo, out: &Path) -> Result<Self> {
        let name = text::digest(out.as_os_str().as_encoded_bytes());
        let folder = repo.private_folder().join("drafts").join(&name[8..]);
        let lock = files::lock_file(&folder.with_extension("lock"))?;
        lock.try_lock().map_err(|_| {
            Error::usage(format!("another `deliverable` is writing {}", out.display()))
                .hint("finish that one, or name another brief with --out")
        })?;
        Ok(Self { _lock: Some(lock), ..Self::at(folder, out) })
    }

    pub fn at(folder: PathBuf, out: &Path) -> Self {
        let draft_path = folder.join("draft").join(out.file_name().unwrap_or_default());
        Self { folder, draft_path, out: out.into(), _lock: None }
    }

    pub fn notes(&self) -> Option<Notes> {
        serde_json::from_slice(&std::fs::read(self.folder.join("notes.json")).ok()?).ok()
    }

    pub fn save_notes(&self, notes: &Notes) -> Result<()> {
        let json = serde_json::to_vec(notes).context("save the answers")?;
        files::replace(&self.folder.join("notes.json"), json)
    }

    pub fn draft(&self) -> Result<BriefDraft> {
        BriefDraft::read(&self.draft_path)
    }

    pub fn save_draft(&self, draft: &BriefDraft) -> Result<()> {
        draft.write_over(&self.draft().unwrap_or_default(), &self.draft_path)
    }

    pub fn clear(&self) -> Result<()> {
        files::remove(&self.folder)
    }
}
