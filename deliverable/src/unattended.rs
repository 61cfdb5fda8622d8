//! A brief for `implement-loop auto`: made as `deliverable --yes` makes one, and written nowhere.

use std::path::Path;

use donewhen_shared::Result;
use donewhen_shared::agent::Agents;
use donewhen_shared::brief::Bundle;
use donewhen_shared::cancel::Cancel;
use donewhen_shared::git::Repo;
use donewhen_shared::record::CallRecord;
use donewhen_shared::settings::Settings;

use crate::bench::Bench;
use crate::commands::DEFAULT_BRIEF;
use crate::notes::{Desk, Notes};
use crate::studio::{self, Parts, Studio};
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
    /// Looks at the project, and asks the user the one thing that cannot be assumed.
    pub fn ask_for_goal(&self, cancel: &Cancel) -> Result<Drafted<String>> {
        self.in_studio(&Ui::attended(&self.repo.env, cancel), cancel, |studio| {
            while studio.notes.answers.is_empty() {
                studio.next_answer()?;
            }
            Ok(studio.notes.answers.remove(0).words)
        })
    }

    pub fn draft(&self, goal: &str, cancel: &Cancel) -> Result<Drafted<Bundle>> {
        self.in_studio(&Ui::unattended(&self.repo.env, cancel), cancel, |studio| {
            studio.notes.goal = goal.to_owned();
            studio.interview()?;
            studio.settle()?;
            studio.bundle()
        })
    }

    fn in_studio<T>(
        &self,
        ui: &Ui,
        cancel: &Cancel,
        work: impl FnOnce(&mut Studio) -> Result<T>,
    ) -> Result<Drafted<T>> {
        let Self { repo, settings, agents, folder } = *self;
        studio::check_skills(repo)?;
        let bench = &Bench::new(repo, None, settings, cancel)?;
        let out = &bench.folder.join(DEFAULT_BRIEF);
        let desk = &Desk::at(bench.folder.join("desk"), out);
        let parts = Parts { ui, desk, bench, agents: agents.clone(), settings, folder, out };
        let mut studio = Studio::new(parts, Notes::default())?;
        let made = work(&mut studio)?;
        Ok(Drafted { made, calls: studio.caller.calls() })
    }
}
