//! One run, laid out for study: its record, its facts, and the files that could be edited.

use donewhen_shared::Result;
use donewhen_shared::brief::Bundle;
use donewhen_shared::git::Repo;
use donewhen_shared::record::Record;

use crate::edit::{Edit, Targets, patch};
use crate::facts::Facts;

pub struct Study {
    pub repo: Repo,
    pub record: Record,
    pub facts: Facts,
    pub bundle: Bundle,
    pub targets: Targets,
}

pub struct Patch {
    pub bytes: Vec<u8>,
    /// Whether it brings back a brief that is gone.
    pub restores_brief: bool,
    /// For each edit that is not in it, why.
    pub left_out: Vec<String>,
}

impl Study {
    pub fn new(repo: Repo, record: Record, facts: Facts) -> Result<Self> {
        let bundle = record.bundle()?;
        let targets = Targets::read(&repo.root, &record.state.start, &bundle);
        Ok(Self { repo, record, facts, bundle, targets })
    }

    /// Against the files as they are at this moment, since the user may have been editing while
    /// they read. Of two edits that clash, the earlier wins.
    pub fn patch<'a>(&self, edits: impl IntoIterator<Item = &'a Edit>) -> Result<Patch> {
        let targets = Targets::read(&self.repo.root, &self.record.state.start, &self.bundle);
        let (mut draft, mut left_out) = (targets.draft(), Vec::new());
        for edit in edits {
            if let Err(why) = draft.apply(edit) {
                left_out
                    .push(format!("Left out of the patch: an edit to {} that {why}.", edit.file));
            }
        }
        let brief = targets.get(&targets.brief);
        Ok(Patch {
            bytes: patch::write(&self.repo, &draft, &self.bundle)?,
            restores_brief: brief
                .is_ok_and(|it| !it.exists && draft.changed.contains_key(&*it.path)),
            left_out,
        })
    }
}
