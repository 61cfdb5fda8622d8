//! A brief for `implement-loop auto` or a queue: made as `deliverable --yes` makes one, and written nowhere.

use std::path::Path;

use donewhen_shared::agent::Agents;
use donewhen_shared::brief::Bundle;
use donewhen_shared::cancel::Cancel;
use donewhen_shared::git::Repo;
use donewhen_shared::record::{CallRecord, WhyLocal};
use donewhen_shared::settings::Settings;
use donewhen_shared::{Error, Result, text};
use serde::{Deserialize, Serialize};

use super::context::DEFAULT_BRIEF;
use super::local_assets::LocalAssets;
use crate::draft::BriefDraft;
use crate::drafting::{Drafting, check_skills};
use crate::dry_run::ScratchCheckouts;
use crate::interview;
use crate::notes::{DraftStore, Notes, Spec, Splitting};
use crate::ui::Ui;
use crate::user_assets::UserAssets;

#[derive(Clone, Copy)]
pub struct Unattended<'a> {
    pub repo: &'a Repo,
    /// The commit or branch that the brief is for.
    pub revision: &'a str,
    pub settings: &'a Settings,
    pub agents: &'a Agents,
    /// The user's own folder.
    pub folder: &'a Path,
}

/// What a brief is to be drafted from.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Wishes(Box<Notes>);

pub enum Plan {
    Brief(Box<Bundle>),
    Milestones(Vec<Wishes>),
}

/// What was made, and the calls that it took, each with its prompt and reply in full.
pub struct Drafted<T> {
    pub made: Result<T>,
    pub calls: Vec<CallRecord>,
}

impl Wishes {
    pub fn with_goal(mut self, goal: &str) -> Self {
        self.0.goal = goal.into();
        self
    }

    /// Reads the spec that `--from` names.
    pub fn with_spec(mut self, repo: &Repo, path: &Path, commit_assets: bool) -> Result<Self> {
        let spec = Spec::read(path)?;
        let is_waived = |why: &WhyLocal| commit_assets && *why == WhyLocal::Outside;
        self.0.local_spec = spec.why_local(repo, path)?.filter(|why| !is_waived(why));
        self.0.spec = Some(spec);
        Ok(self)
    }

    /// For a text that whoever can read the repository can read already.
    pub fn with_public_spec(mut self, name: &str, spec: &str) -> Self {
        self.0.spec = Some(Spec { name: name.into(), text: text::printable(spec) });
        self
    }

    pub fn split_if_large(mut self, may_split: bool) -> Self {
        self.0.splitting = if may_split { Splitting::IfLarge } else { Splitting::Never };
        self
    }

    pub fn has_goal(&self) -> bool {
        self.0.has_goal()
    }

    pub fn title(&self) -> String {
        self.0.subject()
    }

    /// The goal or the milestone in words, without the spec.
    pub fn goal(&self) -> String {
        let milestone = self.0.milestones.get(self.0.milestone).map(|it| &it.goal);
        Some(milestone.unwrap_or(&self.0.goal).clone())
            .filter(|it| !it.is_empty())
            .unwrap_or(self.title())
    }
}

impl Unattended<'_> {
    /// Looks at the project, and asks the user for a goal.
    pub fn ask_for_goal(&self, cancel: &Cancel) -> Drafted<String> {
        let ui = Ui::attended(&self.repo.env, cancel);
        self.with_drafting(&ui, Notes::default(), cancel, |drafting, _| {
            while drafting.notes.answers.is_empty() {
                interview::step(drafting)?;
            }
            Ok(drafting.notes.answers.remove(0).words)
        })
    }

    pub fn draft(&self, Wishes(wanted): &Wishes, cancel: &Cancel) -> Drafted<Plan> {
        let (repo, ui) = (self.repo, &Ui::unattended(&self.repo.env, cancel));
        self.with_drafting(ui, (**wanted).clone(), cancel, |drafting, store| {
            interview::run(drafting)?;
            let Notes { answers, milestones, .. } = drafting.notes.clone();
            if wanted.milestones.is_empty() && !milestones.is_empty() {
                let notes =
                    Notes { answers, milestones, interview_over: true, ..(**wanted).clone() };
                let part = |milestone| Wishes(Notes { milestone, ..notes.clone() }.into());
                return Ok(Plan::Milestones((0..notes.milestones.len()).map(part).collect()));
            }
            drafting.draft_until_accepted()?;
            let ((draft, notes), secrets) = (drafting.result(), drafting.secrets());
            let local_assets =
                LocalAssets { repo, ui, out: &store.out, secrets, commit_assets: false };
            store.save_draft(&local_assets.finish(draft, notes)?.draft)?;
            let changed = |_| Error::failed("the draft has changed since it was tried");
            Ok(Plan::Brief(drafting.load()?.map_err(changed)?.into()))
        })
    }

    fn with_drafting<T>(
        &self,
        ui: &Ui,
        mut notes: Notes,
        cancel: &Cancel,
        work: impl FnOnce(&mut Drafting, &DraftStore) -> Result<T>,
    ) -> Drafted<T> {
        let (Self { repo, revision, settings, agents, folder }, mut calls) = (*self, Vec::new());
        let made = check_skills(repo).and_then(|()| {
            let scratch = &ScratchCheckouts::new(repo, revision, None, settings, cancel)?;
            let store =
                &DraftStore::at(scratch.folder.join("store"), &scratch.folder.join(DEFAULT_BRIEF));
            let mut draft = BriefDraft::default();
            UserAssets::default().add_to(repo, &mut draft.assets, &mut notes)?;
            store.save_draft(&draft).and(store.save_notes(&notes))?;
            let mut drafting = Drafting::new(ui, store, scratch, agents, settings, folder)?;
            let made = work(&mut drafting, store);
            calls = drafting.caller.calls();
            made
        });
        Drafted { made, calls }
    }
}
