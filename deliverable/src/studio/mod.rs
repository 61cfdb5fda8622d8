//! Making one brief: the notes, the draft, and the agents that work on them.

mod proof;
mod word;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use donewhen_shared::agent::Agents;
use donewhen_shared::agent::{AgentTask, Caller};
use donewhen_shared::brief::{self, Bundle};
use donewhen_shared::checkout::{Checkout, Stash};
use donewhen_shared::git::Repo;
use donewhen_shared::pixels::is_image;
use donewhen_shared::role::Role;
use donewhen_shared::settings::Settings;
use donewhen_shared::{Result, files, skills, text};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::bench::Bench;
use crate::draft::{self, Draft, INTERVIEW};
use crate::notes::{Desk, Notes};
use crate::project::Project;
use crate::trial::Trial;
use crate::ui::Ui;

const SKILLS: [(Role, &str); 3] = [
    (Role::Interviewer, include_str!("../../skills/interviewer.md")),
    (Role::Drafter, include_str!("../../skills/drafter.md")),
    (Role::BriefReviewer, include_str!("../../skills/brief-reviewer.md")),
];
/// Of each script that the drafter left among the assets, when an agent is shown the brief.
const LONGEST_QUOTED_ASSET: usize = 6000;

pub struct Studio<'a> {
    pub ui: &'a Ui,
    pub notes: Notes,
    pub draft: Draft,
    pub caller: Caller,
    desk: &'a Desk,
    bench: &'a Bench,
    /// Where the brief will lie.
    out: PathBuf,
    project: Project,
    /// Where the agents stand.
    checkout: Checkout,
    /// The latest dry run, and the digest of the draft that it was of.
    trial: (Trial, String),
    /// The commands that the user has agreed to run.
    approved: BTreeSet<String>,
}

/// What a studio is made from.
pub struct Parts<'a> {
    pub ui: &'a Ui,
    pub desk: &'a Desk,
    pub bench: &'a Bench,
    pub agents: Agents,
    pub settings: &'a Settings,
    /// The user's own folder.
    pub folder: &'a Path,
    pub out: &'a Path,
}

/// Refuses a project's skill that cannot be used, before anything is asked or paid.
pub fn check_skills(repo: &Repo) -> Result<()> {
    SKILLS
        .iter()
        .try_for_each(|(role, built_in)| skills::load(&repo.root, *role, built_in).map(drop))
}

impl<'a> Studio<'a> {
    /// Goes on from the draft on the desk, if there is one.
    pub fn new(parts: Parts<'a>, notes: Notes) -> Result<Self> {
        let Parts { ui, desk, bench, agents, settings, folder, out } = parts;
        let (repo, spinner) = (&bench.repo, ui.spin("Reading the project"));
        let within = folder.strip_prefix(&repo.root).unwrap_or(Path::new(""));
        let project = Project::survey(repo, &bench.base, within)?;
        let checkout = bench.checkout("agents", Bundle::default())?;
        drop(spinner);
        ui.say(&format!("{} Agent: {}.", project.summary, agents.name()));
        let mut caller = Caller::new(agents, &bench.cancel);
        caller.budget_usd = settings.run.budget;
        let (draft, out, trial, approved) =
            (desk.draft()?, out.into(), <_>::default(), <_>::default());
        Ok(Self { ui, notes, draft, caller, desk, bench, out, project, checkout, trial, approved })
    }

    pub fn keep_notes(&self) -> Result<()> {
        self.desk.keep_notes(&self.notes)
    }

    fn set_draft(&mut self, draft: Draft) -> Result<()> {
        self.draft = draft;
        self.desk.keep_draft(&self.draft)
    }

    /// The draft as it is to be written, with its interview.md.
    pub fn finished(&self) -> Draft {
        let transcript = self.checkout.checkouts().secrets().mask(&self.notes.transcript());
        let mut draft = self.draft.clone();
        let asset = brief::Asset { bytes: transcript.into(), executable: false };
        draft.assets.insert(INTERVIEW.into(), asset);
        draft
    }

    /// Asks for JSON. The inner error says why two replies could not be used.
    pub fn ask<T: DeserializeOwned + JsonSchema>(
        &mut self,
        role: Role,
        label: &str,
        task: &str,
        fault: impl Fn(&T) -> Option<String>,
    ) -> Result<std::result::Result<T, String>> {
        let spinner = self.ui.spin(label);
        let request = self.request(role, task)?;
        self.minding_the_stash(|caller| caller.ask(&request, fault, &|news| spinner.hear(news)))
    }

    fn minding_the_stash<T>(&mut self, call: impl FnOnce(&mut Caller) -> Result<T>) -> Result<T> {
        let stash = Stash::note(&self.bench.repo)?;
        let reply = call(&mut self.caller);
        let notices = stash.restore(&self.bench.repo, self.checkout.checkouts())?;
        notices.iter().for_each(|notice| self.ui.warn(notice));
        reply
    }

    /// Has the drafter write the brief, or write it again. A reply that is no brief never takes
    /// the place of one; its start is returned.
    fn call_drafter(&mut self, label: &str, task: &str) -> Result<Option<String>> {
        let spinner = self.ui.spin(label);
        let request = self.request(Role::Drafter, task)?;
        let reply =
            self.minding_the_stash(|caller| caller.call(&request, &|news| spinner.hear(news)))?;
        let mut text = draft::from_reply(&reply);
        // An agent with tools may write the file, and only say so.
        let written = self.checkout.path().join(self.out.file_name().unwrap_or_default());
        let tracked =
            self.bench.repo.entry(&self.bench.base, written.file_name().unwrap_or_default())?;
        if tracked.is_none() && !draft::is_a_brief(&text) {
            text = draft::read_text(&written, 1 << 20).unwrap_or(text);
        }
        if !draft::is_a_brief(&text) && draft::is_a_brief(&self.draft.text) {
            return Ok(Some(text::one_line(&reply, 200)));
        }
        let folder = self.assets_folder()?;
        // A link could bring any file of the user's into a commit.
        files::below(&folder)
            .iter()
            .filter(|it| it.is_symlink())
            .try_for_each(|it| files::remove(it))?;
        let mut assets = draft::read_assets(&folder)?;
        assets.remove(INTERVIEW);
        let given = self.draft.assets.iter().filter(|(name, _)| self.notes.given.contains(*name));
        assets.extend(given.map(|(name, asset)| (name.clone(), asset.clone())));
        self.set_draft(Draft { text, assets }).map(|()| None)
    }

    /// A call in a checkout that holds nothing of the last call's but the assets.
    fn request(&mut self, role: Role, task: &str) -> Result<AgentTask> {
        self.checkout.move_to(&self.bench.base)?;
        let (folder, root) = (self.assets_folder()?, self.checkout.path());
        files::remove(&folder)?;
        files::create_folder(&folder)?;
        draft::write_assets(&self.draft.assets, &folder)?;
        let relative = folder.strip_prefix(root).unwrap_or(&folder).display();

        let built_in = SKILLS.iter().find(|it| it.0 == role).map_or("", |it| it.1);
        let skill = skills::load(&self.bench.repo.root, role, built_in)?;
        let mut assets = format!("# Assets\n\n`$ASSETS` is `{relative}` here.\n");
        let mut attachments = Vec::new();
        for (name, asset) in &self.draft.assets {
            let whose = if self.notes.given.contains(name) { ", from the user" } else { "" };
            assets += &format!("- $ASSETS/{name}{whose}\n");
            attachments.extend(is_image(&asset.bytes).then(|| format!("{relative}/{name}")));
        }
        let wishes = self.notes.wishes();
        let prompt =
            [skill.trim(), self.project.survey.trim(), assets.trim(), wishes.trim(), task.trim()];
        let prompt = prompt.join("\n\n") + "\n";
        Ok(AgentTask { attachments, ..AgentTask::new(role, root, self.checkout.env(), prompt) })
    }

    fn assets_folder(&self) -> Result<PathBuf> {
        Ok(self.checkout.own_folder()?.join("assets"))
    }

    /// The text files among the assets that did not come from the user: scripts and fixtures.
    fn drafted_assets(&self) -> impl Iterator<Item = (String, &str)> {
        let ours = self.draft.assets.iter().filter(|(name, _)| !self.notes.given.contains(*name));
        ours.filter_map(|(name, it)| {
            Some((format!("$ASSETS/{name}"), str::from_utf8(&it.bytes).ok()?))
        })
    }

    fn quoted_draft(&self) -> String {
        let asset = |(name, body): (String, &str)| {
            format!(
                "\n{name}:\n\n{}",
                text::fenced("text", &text::clip(body, LONGEST_QUOTED_ASSET))
            )
        };
        let assets: String = self.drafted_assets().take(20).map(asset).collect();
        format!("# The brief so far\n\n{}{assets}", text::fenced("markdown", &self.draft.text))
    }
}
