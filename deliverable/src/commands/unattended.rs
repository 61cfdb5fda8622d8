//! A brief for `implement-loop auto`: made as `deliverable --yes` makes one, and written nowhere.

use std::path::Path;

use donewhen_shared::Result;
use donewhen_shared::agent::Agents;
use donewhen_shared::brief::Bundle;
use donewhen_shared::cancel::Cancel;
use donewhen_shared::git::Repo;
use donewhen_shared::record::CallRecord;
use donewhen_shared::settings::Settings;

use super::context::DEFAULT_BRIEF;
use crate::drafting::{Drafting, check_skills};
use crate::dry_run::ScratchCheckouts;
use crate::interview;
use crate::notes::DraftStore;
use crate::ui::Ui;

pub struct Unattended<'a> {
    pub repo: &'a Repo,
    pub settings: &'a Settings,
    pub agents: &'a Agents,
    /// The user's own folder.
    pub folder: &'a Path,
}

/// What was made, and the calls that it took, each with its prompt and reply in full.
pub struct Drafted<T> {
    pub made: T,
    pub calls: Vec<CallRecord>,
}

impl Unattended<'_> {
    /// Looks at the project, and asks the user for a goal.
    pub fn ask_for_goal(&self, cancel: &Cancel) -> Result<Drafted<String>> {
        self.with_drafting(&Ui::attended(&self.repo.env, cancel), cancel, |drafting| {
            while drafting.notes.answers.is_empty() {
                interview::step(drafting)?;
            }
            Ok(drafting.notes.answers.remove(0).words)
        })
    }

    pub fn draft(&self, goal: &str, cancel: &Cancel) -> Result<Drafted<Bundle>> {
        self.with_drafting(&Ui::unattended(&self.repo.env, cancel), cancel, |drafting| {
            drafting.notes.goal = goal.to_owned();
            interview::run(drafting)?;
            drafting.draft_until_accepted()?;
            drafting.bundle()
        })
    }

    fn with_drafting<T>(
        &self,
        ui: &Ui,
        cancel: &Cancel,
        work: impl FnOnce(&mut Drafting) -> Result<T>,
    ) -> Result<Drafted<T>> {
        let Self { repo, settings, agents, folder } = *self;
        check_skills(repo)?;
        let scratch = &ScratchCheckouts::new(repo, None, settings, cancel)?;
        let store =
            &DraftStore::at(scratch.folder.join("store"), &scratch.folder.join(DEFAULT_BRIEF));
        let mut drafting = Drafting::new(ui, store, scratch, agents, settings, folder)?;
        let made = work(&mut drafting)?;
        Ok(Drafted { made, calls: drafting.caller.calls() })
    }
}
