//! Writes one brief: from the user's words to a committed brief.

use std::path::Path;

use donewhen_shared::agent::Agents;
use donewhen_shared::brief::{SPEC, assets_folder};
use donewhen_shared::git::Repo;
use donewhen_shared::record;
use donewhen_shared::settings::{NeededCommands, Settings};
use donewhen_shared::{Error, Result, files, text};

use super::cli::DraftingArgs;
use super::context::ProcessContext;
use super::local_assets::LocalAssets;
use super::publish::{self, Publisher};
use crate::draft::{BriefDraft, INTERVIEW};
use crate::drafting::{Drafting, User, check_skills};
use crate::dry_run::{ScratchCheckouts, brief_paths};
use crate::interview;
use crate::notes::{DraftStore, Notes};
use crate::ui::{self, Menu, NO, Ui, YES};
use crate::user_assets::UserAssets;

/// It exists only once the repository and the settings are usable.
pub struct WriteSession<'a> {
    pub context: &'a ProcessContext,
    args: &'a DraftingArgs,
    pub repo: Repo,
    pub settings: Settings,
    agents: Agents,
    pub ui: Ui,
    /// The brief's path, as the user would type it.
    pub name: String,
    pub store: DraftStore,
}

impl<'a> WriteSession<'a> {
    pub fn open(
        context: &'a ProcessContext,
        args: &'a DraftingArgs,
        out: Option<&Path>,
    ) -> Result<Self> {
        let repo = context.repo()?;
        let settings = Settings::load(&context.flags, &context.env, Some(&repo.root))?;
        let out = context.brief_path(out, &repo.root)?;
        let name = context.display(&out);
        if out == assets_folder(&out) || out.starts_with(&repo.common) {
            return Err(Error::usage(format!("a brief cannot be {name}"))
                .hint("name a Markdown file in the project"));
        }
        // Git would commit the link, and leave out what was written through it.
        if let Some(link) = [out.clone(), assets_folder(&out)].iter().find(|it| it.is_symlink()) {
            return Err(Error::usage(format!("{} is a symbolic link", context.display(link)))
                .hint("name the real brief with --out, or put a copy in the link's place"));
        }
        if !args.no_commit {
            publish::check_ready(&repo)?;
        }
        check_skills(&repo)?;
        let ui = if args.yes { Ui::unattended } else { Ui::attended };
        let ui = ui(&context.env, &context.interrupt.cancel);
        let settings = settings.approved(NeededCommands::Agents, |question| {
            Ok(ui.is_at_terminal() && ui.confirm(question, "No", "Yes, allow it")?)
        })?;
        let agents = Agents::new(&settings, &context.env, &context.runner)?;
        let store = DraftStore::open(&repo, &out)?;
        Ok(Self { context, args, repo, settings, agents, ui, name, store })
    }

    /// The notes of an unfinished brief, if the user wants to go on with it.
    pub fn resume(&self, wanted: &Notes) -> Result<Option<Notes>> {
        let Some(saved) = self.store.notes() else { return Ok(None) };
        let is_empty = !wanted.has_goal() && wanted.changes.is_empty();
        let is_same = match wanted.changes.first() {
            Some(change) => saved.changes.first() == Some(change),
            None if saved.goal.is_empty() && saved.changes.first() == Some(&wanted.goal) => true,
            None => (&saved.goal, &saved.spec) == (&wanted.goal, &wanted.spec),
        };
        let progress = match (self.store.draft_path.exists(), saved.answers.len()) {
            (true, _) => "a draft".to_owned(),
            (false, 0) if is_empty && saved.has_goal() => "no answer yet".to_owned(),
            (false, 0) => return Ok(None),
            (false, answers) => text::count(answers, "answer"),
        };
        let unfinished = format!("\"{}\", with {progress}", saved.subject());
        let question = format!("Go on with {unfinished}?");
        let menu = Menu { recommended: usize::from(!is_empty && !is_same), ..Menu::new(&question) };
        let menu = menu.item(true, "Yes, go on", YES).item(false, "No, start afresh", NO);
        let resumes = self.ui.choose(&menu)?;
        if resumes && !self.ui.is_attended() {
            self.ui.say(&format!("Going on with {unfinished}."));
        }
        Ok(resumes.then_some(saved))
    }

    /// `None` if the user would rather keep the brief that is there.
    pub fn begin_at_existing_brief(&self, mut wanted: Notes) -> Result<Option<Notes>> {
        #[derive(Clone, PartialEq)]
        enum ExistingBrief {
            Keep,
            Revise,
            Replace,
        }
        let name = &self.name;
        if !self.ui.is_attended() {
            return Err(Error::usage(format!("{name} exists already"))
                .hint("change it with `deliverable revise TEXT`, or name another with --out"));
        }
        let title = text::one_line(&BriefDraft::read(&self.store.out)?.parse().title, 60);
        let question = format!("{name} exists already (\"{title}\"). What now?");
        let menu = Menu::new(&question)
            .item(ExistingBrief::Keep, "Leave it as it is", &["keep", "n", "no"])
            .item(ExistingBrief::Revise, "Revise it", &["revise"])
            .item(ExistingBrief::Replace, "Replace it with a new brief", &["replace"]);
        match self.ui.choose(&menu)? {
            ExistingBrief::Keep => {
                ui::print(&format!("Left {name} as it is. --out names another brief."));
                Ok(None)
            }
            ExistingBrief::Replace => self.begin(wanted, BriefDraft::default()).map(Some),
            ExistingBrief::Revise => {
                let mut change = std::mem::take(&mut wanted.goal);
                while change.is_empty() {
                    self.ui.show_question("What should change?", "");
                    change = self.ui.read()?;
                }
                self.begin_revision(Notes { changes: vec![change], ..wanted }).map(Some)
            }
        }
    }

    pub fn begin_revision(&self, wanted: Notes) -> Result<Notes> {
        let mut draft = BriefDraft::read(&self.store.out)?;
        let earlier = draft.assets.remove(INTERVIEW).map(|it| it.bytes).unwrap_or_default();
        let earlier = String::from_utf8_lossy(&earlier).into_owned();
        self.begin(Notes { earlier, interview_over: true, ..wanted }, draft)
    }

    pub fn begin(&self, mut notes: Notes, mut draft: BriefDraft) -> Result<Notes> {
        draft.assets.remove(INTERVIEW);
        // The drafter may change the scripts of a brief that is being revised, but no other asset.
        let local = record::listed_as_local(draft.assets.get(record::LOCAL_LIST));
        let given = draft.assets.iter().filter(|(name, asset)| {
            let is_private = local.contains(*name) || *name == record::LOCAL_LIST;
            let is_spec = name.split('.').next() == Some(SPEC);
            draft.text.is_empty() || is_private || is_spec || str::from_utf8(&asset.bytes).is_err()
        });
        notes.given = given.map(|(name, _)| name.clone()).collect();
        notes.overwrites = BriefDraft::read(&self.store.out)?.digest();
        self.set_aside_unfinished()?;
        self.store.save_draft(&draft)?;
        Ok(notes)
    }

    fn set_aside_unfinished(&self) -> Result<()> {
        let has_work = |it: &Notes| !it.answers.is_empty() || self.store.draft_path.exists();
        if let Some(notes) = self.store.notes().filter(has_work) {
            let draft = self.store.draft().unwrap_or_default().with_interview(notes.transcript()?);
            self.keep_copy(&draft, &format!("The unfinished \"{}\"", notes.subject()))?;
        }
        self.store.clear()
    }

    fn keep_copy(&self, draft: &BriefDraft, what: &str) -> Result<()> {
        let folder = self.repo.private_folder().join("replaced").join(&draft.digest()[8..]);
        files::remove(&folder)?;
        let copy = folder.join(self.store.out.file_name().unwrap_or_default());
        draft.write_over(&BriefDraft::default(), &copy)?;
        self.ui.say(&format!("{what} is kept in {}", self.context.display(&folder)));
        Ok(())
    }

    /// Drafts, writes and commits the brief.
    pub fn write(&self, notes: Notes, assets: UserAssets) -> Result<()> {
        let Self { context, args, repo, ui, store, .. } = self;
        let brief = self.with_drafting(notes, assets, |drafting| {
            interview::run(drafting)?;
            drafting.draft_until_accepted()?;
            let ((draft, notes), secrets) = (drafting.result(), drafting.secrets());
            let (out, commit_assets) = (&*store.out, args.commit_assets);
            LocalAssets { repo, ui, out, secrets, commit_assets }.finish(draft, notes)
        })?;
        self.save(&brief.draft)?;
        store.clear()?;
        if let Some(paths) = brief_paths(repo, &store.out).filter(|_| !args.no_commit) {
            let publisher = Publisher { repo, ui, cancel: &context.interrupt.cancel, paths };
            let commit = publisher.commit(&brief)?;
            commit.filter(|_| !args.no_push).map(|it| publisher.push(&it)).transpose()?;
        }
        Ok(())
    }

    pub fn with_drafting<T>(
        &self,
        mut notes: Notes,
        assets: UserAssets,
        work: impl FnOnce(&mut Drafting) -> Result<T>,
    ) -> Result<T> {
        let Self { context, repo, settings, agents, ui, store, .. } = self;
        let mut draft = store.draft()?;
        let spinner = assets.has_links().then(|| ui.spin("Fetching your links"));
        let warnings = assets.add_to(repo, &mut draft.assets, &mut notes)?;
        drop(spinner);
        store.save_draft(&draft)?;
        store.save_notes(&notes)?;

        let cancel = &context.interrupt.cancel;
        let scratch = &ScratchCheckouts::new(repo, "HEAD", Some(&store.out), settings, cancel)?;
        let mut drafting = Drafting::new(ui, store, scratch, agents, settings, &context.folder)?;
        drafting.caller.budget_usd = settings.run.budget.map(|it| it - context.spent.get().known());
        let warnings = [warnings, agents.warnings()].concat();
        warnings.iter().chain(&scratch.uncommitted_warning()?).for_each(|warning| ui.warn(warning));
        let (result, cost) = (work(&mut drafting), drafting.caller.cost());
        if cost.usd.is_some() {
            ui.say(&format!("{} cost {cost}.", text::count(drafting.caller.calls().len(), "call")));
        }
        context.spent.set(context.spent.get() + cost);
        cost.add_to_drafting(repo).and(result)
    }

    /// Writes the brief. What it replaces is kept, since git may not have it.
    fn save(&self, draft: &BriefDraft) -> Result<()> {
        let (old, name) = (BriefDraft::read(&self.store.out)?, &self.name);
        if self.store.notes().is_none_or(|notes| notes.overwrites != old.digest()) {
            let changed = format!("{name} or its assets changed in the meantime");
            if !self.ui.confirm(&format!("{changed}. Overwrite that?"), "No", "Yes")? {
                return Err(Error::failed(format!("{changed}, so nothing was overwritten")));
            }
        }
        if !old.text.is_empty() {
            self.keep_copy(&old, "The old brief")?;
        } else if old.assets.iter().any(|(name, asset)| draft.assets.get(name) != Some(asset)) {
            self.keep_copy(&old, "The old assets folder")?;
        }
        draft.write_over(&old, &self.store.out)?;
        let assets = self.context.display(&assets_folder(&self.store.out));
        ui::print(&format!("Wrote {name} and {assets}/."));
        Ok(())
    }

    /// Tells of the `command` that goes on, if the error has left something unfinished.
    pub fn with_resume_hint(&self, error: Error, command: &str) -> Error {
        if self.store.notes().is_none() {
            return error;
        }
        let resume = format!("nothing is lost: `{command}` goes on from here");
        let hint =
            error.hint.as_ref().map_or(resume.clone(), |hint| format!("{hint}\nhint: {resume}"));
        error.hint(hint)
    }
}
