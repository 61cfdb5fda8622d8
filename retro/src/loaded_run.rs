//! One run with all that a retro reads: its record, its facts, and the files that may be edited.

use donewhen_shared::Result;
use donewhen_shared::brief::Bundle;
use donewhen_shared::git::Repo;
use donewhen_shared::record::Record;

use crate::edit::{Edit, EditableFile, EditableFiles, Patch, PendingEdits, TextFile};
use crate::facts::Facts;

pub struct LoadedRun {
    pub repo: Repo,
    pub record: Record,
    pub facts: Facts,
    pub bundle: Bundle,
    pub files: EditableFiles,
}

impl LoadedRun {
    pub fn new(repo: Repo, record: Record, facts: Facts) -> Result<Self> {
        let bundle = record.bundle()?;
        let files = EditableFiles::read(&repo.root, &record.state.start, &bundle);
        Ok(Self { repo, record, facts, bundle, files })
    }

    /// The file that the edit changes and its new contents, or why the edit is refused.
    pub fn try_edit(&self, edit: &Edit) -> std::result::Result<(&EditableFile, TextFile), String> {
        PendingEdits::new(&self.files).apply(edit)
    }

    /// Reads the files again, because the user may have changed them while reading the findings.
    pub fn patch(&self, edits: &[Edit]) -> Result<Patch> {
        let files = EditableFiles::read(&self.repo.root, &self.record.state.start, &self.bundle);
        Patch::new(&self.repo, &files, &self.bundle, edits)
    }
}
