//! Calls the interviewer, the drafter and the reviewer, with the templates in `prompts/`.

use std::path::PathBuf;

use donewhen_shared::agent::{AgentTask, Caller};
use donewhen_shared::brief::Asset;
use donewhen_shared::git::Repo;
use donewhen_shared::pixels::is_image;
use donewhen_shared::role::Role;
use donewhen_shared::{Result, files, skills, template, text};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::state::Drafting;
use crate::draft::{self, BriefDraft, INTERVIEW};
use crate::dry_run::Spinner;
use crate::notes::Shortcut;
use crate::shortcuts;

const DRAFTER_SKILL: &str = include_str!("../../skills/drafter.md");
const SKILLS: [(Role, &str); 4] = [
    (Role::Interviewer, include_str!("../../skills/interviewer.md")),
    (Role::Drafter, DRAFTER_SKILL),
    (Role::BriefReviewer, include_str!("../../skills/brief-reviewer.md")),
    (Role::Shortcutter, shortcuts::SKILL),
];
/// It lies among the drafter's assets, and stays there only if a check uses it.
pub const BROWSER_HELPER: (&str, &str) = ("browser.mjs", include_str!("../../assets/browser.mjs"));
const TEMPLATES: [(&str, &str); 4] = [
    ("interviewer", include_str!("../../prompts/interviewer.md.j2")),
    ("drafter", include_str!("../../prompts/drafter.md.j2")),
    ("brief-reviewer", include_str!("../../prompts/brief-reviewer.md.j2")),
    ("parts", include_str!("../../prompts/parts.md.j2")),
];
const MOST_QUOTED_SCRIPTS: usize = 20;
const LONGEST_QUOTED_SCRIPT: usize = 12_000;

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum DrafterTask<'a> {
    Write { lines_for_a_person: Vec<String> },
    Change { changes: &'a [String], is_repeated: bool },
    FixProblems,
    FixConcerns,
    StopShortcuts { shortcuts: Vec<&'a Shortcut>, diff: &'a str },
}

/// The part of the drafter's skill that says how a brief is written, for the user's own agent.
pub fn brief_form() -> &'static str {
    let from_form = DRAFTER_SKILL.find("## The form").map_or("", |at| &DRAFTER_SKILL[at..]);
    from_form.rsplit_once("Put long scripts").map_or(from_form, |(form, _)| form)
}

/// Refuses a project's skill that cannot be used, before anything is asked or paid.
pub fn check_skills(repo: &Repo) -> Result<()> {
    SKILLS.iter().try_for_each(|(role, skill)| skills::load(&repo.root, *role, skill).map(drop))
}

impl Drafting<'_> {
    /// Asks an agent for JSON. The inner error says why its replies could not be used.
    pub fn ask<T: DeserializeOwned + JsonSchema>(
        &mut self,
        role: Role,
        label: &str,
        task: Value,
        fault: impl Fn(&T) -> Option<String>,
    ) -> Result<std::result::Result<T, String>> {
        self.call(role, label, task, |caller, task, spinner| caller.ask(task, fault, spinner))
    }

    /// Has the drafter write the brief. A reply that holds no brief never replaces one: its start
    /// is returned instead.
    pub(super) fn call_drafter(&mut self, task: DrafterTask) -> Result<Option<String>> {
        let label = match task {
            DrafterTask::Write { .. } => "Drafting the brief",
            DrafterTask::Change { .. } => "Changing the brief",
            DrafterTask::FixProblems | DrafterTask::FixConcerns => "Fixing the brief",
            DrafterTask::StopShortcuts { .. } => "Tightening the checks",
        };
        let reply =
            self.call(Role::Drafter, label, json!(task), |it, task, to| it.call(task, to))?;
        let mut text = draft::from_reply(&reply);
        // An agent with tools may write the file, and reply only that it has done so.
        let name = self.store.out.file_name().unwrap_or_default();
        let is_tracked = self.scratch.repo.entry(&self.scratch.base, name)?.is_some();
        if !is_tracked && !draft::is_a_brief(&text) {
            text = draft::read_text(&self.checkout.path().join(name)).unwrap_or(text);
        }
        if !draft::is_a_brief(&text) && draft::is_a_brief(&self.draft.text) {
            // A check is often made stricter in an asset alone.
            if !matches!(task, DrafterTask::StopShortcuts { .. }) {
                return Ok(Some(text::one_line(&reply, 200)));
            }
            text = self.draft.text.clone();
        }
        let folder = self.assets_folder()?;
        // A symbolic link could bring any file of the user's into a commit.
        for link in files::below(&folder).iter().filter(|it| it.is_symlink()) {
            files::remove(link)?;
        }
        let mut assets = draft::read_assets(&folder)?;
        assets.remove(INTERVIEW);
        let (helper, others) =
            (BROWSER_HELPER.0, assets.iter().filter(|it| it.0 != BROWSER_HELPER.0));
        let uses_it = |asset: &Asset| String::from_utf8_lossy(&asset.bytes).contains(helper);
        if !text.contains(helper) && !others.map(|it| it.1).any(uses_it) {
            assets.remove(helper);
        }
        // Once the user has asked for a change, an assumption may have been settled.
        if self.notes.changes.is_empty() {
            text = draft::with_assumptions(text, &self.notes.assumed());
        }
        text = self.notes.after.iter().fold(text, |text, it| draft::with_earlier_brief(text, it));
        let given = self.draft.assets.iter().filter(|(name, _)| self.notes.given.contains(*name));
        assets.extend(given.map(|(name, asset)| (name.clone(), asset.clone())));
        self.set_draft(BriefDraft { text, assets }).map(|()| None)
    }

    fn call<T>(
        &mut self,
        role: Role,
        label: &str,
        task: Value,
        send: impl FnOnce(&Caller, &AgentTask, &Spinner) -> Result<T>,
    ) -> Result<T> {
        let spinner = self.user.spin(label);
        let task = self.prepare(role, task)?;
        send(&self.caller, &task, &spinner)
    }

    /// Resets the agents' checkout to the last commit plus the assets, and fills in the prompt.
    fn prepare(&mut self, role: Role, task: Value) -> Result<AgentTask> {
        self.checkout.move_to(&self.scratch.base)?;
        let (folder, root) = (self.assets_folder()?, self.checkout.path());
        files::remove(&folder)?;
        files::create_folder(&folder)?;
        if role == Role::Drafter {
            files::write(&folder.join(BROWSER_HELPER.0), BROWSER_HELPER.1)?;
        }
        draft::write_assets(&self.draft.assets, &folder)?;
        let folder = folder.strip_prefix(root).unwrap_or(&folder).display().to_string();

        let built_in = SKILLS.iter().find(|it| it.0 == role).map_or("", |it| it.1);
        let names: Vec<_> = self.draft.assets.keys().collect();
        let scripts = self.drafted_scripts().take(MOST_QUOTED_SCRIPTS);
        let scripts = scripts.map(|(path, it)| (path, text::clip(it, LONGEST_QUOTED_SCRIPT)));
        let values = json!({
            "skill": skills::load(&self.scratch.repo.root, role, built_in)?.trim(),
            "project": self.project,
            "assets": {"folder": folder, "names": names, "given": self.notes.given},
            "wishes": self.notes.wishes()?,
            "draft": {"text": self.draft.text, "scripts": Vec::from_iter(scripts)},
            "dry_run": {"problems": self.dry_run.problems, "checks": self.dry_run.in_order()},
            "concerns": self.notes.concerns,
            "task": task,
        });
        let prompt = template::render(&TEMPLATES, role.into(), values)?;
        let images = self.draft.assets.iter().filter(|(_, asset)| is_image(&asset.bytes));
        let attachments = images.map(|(name, _)| format!("{folder}/{name}")).collect();
        Ok(AgentTask { attachments, ..AgentTask::new(role, root, self.checkout.env(), prompt) })
    }

    fn assets_folder(&self) -> Result<PathBuf> {
        Ok(self.checkout.own_folder()?.join("assets"))
    }
}
