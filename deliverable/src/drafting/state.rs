//! The state of one brief while it is drafted, and what can be read from it with no agent.

use std::collections::BTreeSet;
use std::path::Path;

use donewhen_shared::Result;
use donewhen_shared::agent::{Agents, Caller};
use donewhen_shared::brief::Bundle;
use donewhen_shared::checkout::Checkout;
use donewhen_shared::secrets::Secrets;
use donewhen_shared::settings::Settings;
use donewhen_shared::shell::runs_tests;

use super::user::User;
use crate::draft::BriefDraft;
use crate::dry_run::{DryRun, DryRunVerdict, LoadedBrief, ScratchCheckouts, lint};
use crate::notes::{DraftStore, Notes};
use crate::project::ProjectSurvey;

pub struct Drafting<'a> {
    pub user: &'a dyn User,
    pub notes: Notes,
    pub caller: Caller,
    pub(super) draft: BriefDraft,
    pub(super) store: &'a DraftStore,
    pub(super) scratch: &'a ScratchCheckouts,
    pub(super) project: ProjectSurvey,
    /// The checkout in which agents run.
    pub(super) checkout: Checkout,
    pub(super) dry_run: DryRun,
    /// The digest of the draft that `dry_run` tried.
    pub(super) tried_digest: Option<String>,
    pub(super) approved_commands: BTreeSet<String>,
    pub(super) tries_shortcuts: bool,
}

impl<'a> Drafting<'a> {
    /// Starts from the notes and the draft in `store`, if it has any. `folder` is the user's own.
    pub fn new(
        user: &'a dyn User,
        store: &'a DraftStore,
        scratch: &'a ScratchCheckouts,
        agents: &Agents,
        settings: &Settings,
        folder: &Path,
    ) -> Result<Self> {
        let spinner = user.spin("Reading the project");
        let user_folder = folder.strip_prefix(&scratch.repo.root).unwrap_or(Path::new(""));
        let project = ProjectSurvey::new(&scratch.repo, &scratch.base, user_folder)?;
        let checkout = scratch.for_agents()?;
        drop(spinner);
        user.say(&format!("{} Agent: {}.", project.summary, agents.name()));
        let mut caller = Caller::new(agents.clone(), &scratch.cancel);
        caller.budget_usd = settings.run.budget;
        Ok(Self {
            user,
            notes: store.notes().unwrap_or_default(),
            caller,
            draft: store.draft()?,
            store,
            scratch,
            project,
            checkout,
            dry_run: DryRun::default(),
            tried_digest: None,
            approved_commands: BTreeSet::new(),
            tries_shortcuts: settings.run.shortcuts,
        })
    }

    pub fn save_notes(&self) -> Result<()> {
        self.store.save_notes(&self.notes)
    }

    pub(super) fn set_draft(&mut self, draft: BriefDraft) -> Result<()> {
        self.draft = draft;
        self.store.save_draft(&self.draft)
    }

    /// The accepted draft, which has no interview.md yet, and the notes.
    pub fn result(&self) -> (BriefDraft, Notes) {
        (self.draft.clone(), self.notes.clone())
    }

    pub fn secrets(&self) -> Secrets {
        self.checkout.checkouts().secrets()
    }

    /// Loads the saved draft as a run would, and lints it.
    pub fn load(&self) -> Result<LoadedBrief> {
        let repo = &self.scratch.repo;
        let loaded = Bundle::load_draft(
            &self.store.draft_path,
            &self.store.out,
            &repo.root,
            &repo.tracked()?,
        );
        lint(loaded, &repo.env, &repo.runner)
    }

    /// The text files among the assets that did not come from the user: scripts and fixtures.
    pub(super) fn drafted_scripts(&self) -> impl Iterator<Item = (String, &str)> {
        let assets = self.draft.assets.iter().filter(|(name, _)| !self.notes.given.contains(*name));
        assets.filter_map(|(name, asset)| {
            Some((format!("$ASSETS/{name}"), str::from_utf8(&asset.bytes).ok()?))
        })
    }

    /// What a draft should have and this one lacks, as far as code can tell.
    pub(super) fn omissions(&self) -> Vec<String> {
        let definitions = self.draft.parse().definitions;
        let mut omissions = Vec::new();
        let has_guard = definitions.iter().filter_map(|it| it.check.script()).any(runs_tests);
        if let Some(command) = self.project.test_command.filter(|_| !has_guard) {
            omissions.push(format!("No definition runs the project's own tests (`{command}`)."));
        }
        if definitions.len() > 1 && !definitions.iter().any(|it| it.hidden) {
            omissions.push("No definition is hidden, so builders see every check.".into());
        }
        let silent = self.dry_run.checks.iter().filter(|(_, it)| it.last_line.is_none());
        for (id, _) in silent.filter(|(_, it)| it.verdict == DryRunVerdict::Red) {
            omissions.push(format!("{id} fails without a word, so a builder will not learn why."));
        }
        omissions.extend(self.dry_run.same_failures());
        for line in self.notes.spec.iter().flat_map(|spec| spec.dropped_from(&self.draft.text)) {
            omissions.push(format!(
                "The spec's \"{line}\" seems to need a person; no run will check it."
            ));
        }
        omissions
    }
}
