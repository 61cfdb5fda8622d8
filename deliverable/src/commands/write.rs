//! `deliverable` and `deliverable revise`: from the user's words to a committed brief.

use std::path::PathBuf;

use donewhen_shared::agent::Agents;
use donewhen_shared::brief::{self, assets_folder};
use donewhen_shared::git::Repo;
use donewhen_shared::settings::Settings;
use donewhen_shared::{Error, Result, files, text};

use super::{Invocation, start};
use crate::bench::{Bench, own_paths};
use crate::draft::{Draft, INTERVIEW};
use crate::inputs::{Brought, Spec};
use crate::notes::{Desk, Notes};
use crate::publish::{self, Publisher};
use crate::studio::{self, Parts, Studio};
use crate::ui::{self, Choice, Menu, NO, Ui, YES};

/// One sitting at one brief, with all that could be refused checked.
struct Sitting<'a> {
    call: &'a Invocation,
    repo: Repo,
    settings: Settings,
    agents: Agents,
    ui: Ui,
    out: PathBuf,
    /// `out`, as the user would type it.
    name: String,
    desk: Desk,
}

pub fn write(call: &Invocation) -> Result<u8> {
    let goal = call.words("goal");
    refuse_slip(call, &goal)?;
    let spec = call.args.get_one::<PathBuf>("from").map(|path| Spec::read(path)).transpose()?;
    let brought = Brought::read(call.args.get_many("asset").into_iter().flatten())?;
    let sitting = Sitting::open(call)?;
    let wanted = Notes { goal, spec, ..Notes::default() };
    let notes = match sitting.resume(&wanted)? {
        Some(notes) => Some(notes),
        None if !wanted.has_goal() && !sitting.ui.is_attended() => {
            return Err(Error::usage("--yes needs a goal").hint("give one, or a spec with --from"));
        }
        None if sitting.out.exists() => sitting.begin_over_a_brief(wanted)?,
        None => Some(sitting.begin(wanted, Draft::read(&sitting.out)?)?),
    };
    notes.map_or(Ok(0), |notes| sitting.see_through(notes, brought))
}

pub fn revise(call: &Invocation) -> Result<u8> {
    let change = call.words("text");
    if change.is_empty() {
        return Err(
            Error::usage("no change was named").hint("deliverable revise \"what to change\"")
        );
    }
    let brought = Brought::read(call.args.get_many("asset").into_iter().flatten())?;
    let sitting = Sitting::open(call)?;
    if !sitting.out.exists() {
        return Err(Error::usage(format!("there is no brief {}", sitting.name))
            .hint("write one with `deliverable`, or name it with --out"));
    }
    let wanted = Notes { changes: vec![change], ..Notes::default() };
    let notes = match sitting.resume(&wanted)? {
        Some(notes) => notes,
        None => sitting.begin_revision(wanted)?,
    };
    sitting.see_through(notes, brought)
}

/// One word that is nearly a command, or is a file, was hardly meant as a goal.
fn refuse_slip(call: &Invocation, goal: &str) -> Result<()> {
    let hint = match text::nearest(goal, ["check", "revise", "new"]) {
        _ if goal.is_empty() || goal.contains(char::is_whitespace) => return Ok(()),
        _ if call.folder.join(goal).is_file() => format!("--from {}", text::shell_word(goal)),
        Some(command) => command.to_owned(),
        None => return Ok(()),
    };
    Err(Error::usage(format!("\"{goal}\" does not read like a goal"))
        .hint(format!("did you mean `deliverable {hint}`?")))
}

impl<'a> Sitting<'a> {
    fn open(call: &'a Invocation) -> Result<Self> {
        let repo = call.repo()?;
        let settings = Settings::load(&call.args, &call.env, Some(&repo.root))?;
        let out = call.brief("out", &repo.root)?;
        let name = call.shown(&out);
        if out == assets_folder(&out) || out.starts_with(&repo.common) {
            return Err(Error::usage(format!("a brief cannot be {name}"))
                .hint("name a Markdown file in the project"));
        }
        // Git would commit the link, and leave out what was written through it.
        if let Some(link) = [out.clone(), assets_folder(&out)].iter().find(|it| it.is_symlink()) {
            return Err(Error::usage(format!("{} is a symbolic link", call.shown(link)))
                .hint("name the real brief with --out, or put a copy in the link's place"));
        }
        if !call.flag("no-commit") {
            publish::check_ready(&repo)?;
        }
        studio::check_skills(&repo)?;
        let agents = Agents::new(&settings, &call.env, &call.runner)?;
        let ui = if call.flag("yes") { Ui::unattended } else { Ui::attended };
        let (ui, desk) = (ui(&call.env, &call.interrupt.cancel), Desk::of(&repo, &out)?);
        Ok(Self { call, repo, settings, agents, ui, out, name, desk })
    }

    /// The notes of an unfinished sitting, if the user wants to go on with it.
    fn resume(&self, wanted: &Notes) -> Result<Option<Notes>> {
        let Some(saved) = self.desk.notes() else { return Ok(None) };
        let is_bare = !wanted.has_goal() && wanted.changes.is_empty();
        let is_same = match wanted.changes.first() {
            Some(change) => saved.changes.first() == Some(change),
            None if saved.goal.is_empty() && saved.changes.first() == Some(&wanted.goal) => true,
            None => (&saved.goal, &saved.spec) == (&wanted.goal, &wanted.spec),
        };
        let progress = match (self.desk.brief.exists(), saved.answers.len()) {
            (true, _) => "a draft".to_owned(),
            (false, 0) if is_bare && saved.has_goal() => "no answer yet".to_owned(),
            (false, 0) => return Ok(None),
            (false, answers) => text::count(answers, "answer"),
        };
        let unfinished = format!("\"{}\", with {progress}", saved.subject());
        let choices =
            vec![Choice::new(true, "Yes, go on", YES), Choice::new(false, "No, start afresh", NO)];
        let question = format!("Go on with {unfinished}?");
        let menu = Menu {
            recommended: usize::from(!is_bare && !is_same),
            ..Menu::new(&question, choices)
        };
        let goes_on = self.ui.choose(&menu)?.0;
        if goes_on && !self.ui.is_attended() {
            self.ui.say(&format!("Going on with {unfinished}."));
        }
        Ok(goes_on.then_some(saved))
    }

    /// `None` if the user would rather keep the brief that is there.
    fn begin_over_a_brief(&self, mut wanted: Notes) -> Result<Option<Notes>> {
        #[derive(Clone, PartialEq)]
        enum Way {
            Keep,
            Revise,
            Replace,
        }
        let name = &self.name;
        if !self.ui.is_attended() {
            return Err(Error::usage(format!("{name} exists already"))
                .hint("change it with `deliverable revise TEXT`, or name another with --out"));
        }
        let title = brief::parse(Draft::read(&self.out)?.text.as_bytes()).brief.title;
        let question =
            format!("{name} exists already (\"{}\"). What now?", text::one_line(&title, 60));
        let choices = vec![
            Choice::new(Way::Keep, "Leave it as it is", &["keep", "n", "no"]),
            Choice::new(Way::Revise, "Revise it", &["revise"]),
            Choice::new(Way::Replace, "Replace it with a new brief", &["replace"]),
        ];
        match self.ui.choose(&Menu::new(&question, choices))?.0 {
            Way::Keep => {
                ui::print(&format!("Left {name} as it is. --out names another brief."));
                Ok(None)
            }
            Way::Replace => self.begin(wanted, Draft::default()).map(Some),
            Way::Revise => {
                let mut change = std::mem::take(&mut wanted.goal);
                while change.is_empty() {
                    self.ui.pose("What should change?", "");
                    change = self.ui.read()?;
                }
                self.begin_revision(Notes { changes: vec![change], ..wanted }).map(Some)
            }
        }
    }

    fn begin_revision(&self, wanted: Notes) -> Result<Notes> {
        let mut draft = Draft::read(&self.out)?;
        let earlier = draft.assets.remove(INTERVIEW).map(|it| it.bytes).unwrap_or_default();
        let earlier = String::from_utf8_lossy(&earlier).into_owned();
        self.begin(Notes { earlier, interview_over: true, ..wanted }, draft)
    }

    fn begin(&self, mut notes: Notes, mut draft: Draft) -> Result<Notes> {
        draft.assets.remove(INTERVIEW);
        // The scripts of a brief under revision are the drafter's to change; all else is not.
        let is_given = |bytes: &[u8]| draft.text.is_empty() || str::from_utf8(bytes).is_err();
        let given = draft.assets.iter().filter(|(_, asset)| is_given(&asset.bytes));
        notes.given = given.map(|(name, _)| name.clone()).collect();
        notes.overwrites = Draft::read(&self.out)?.digest();
        self.set_aside_unfinished()?;
        self.desk.keep_draft(&draft)?;
        Ok(notes)
    }

    fn set_aside_unfinished(&self) -> Result<()> {
        let has_work = |it: &Notes| !it.answers.is_empty() || self.desk.brief.exists();
        if let Some(notes) = self.desk.notes().filter(has_work) {
            let mut draft = self.desk.draft().unwrap_or_default();
            let asset = brief::Asset { bytes: notes.transcript().into(), executable: false };
            draft.assets.insert(INTERVIEW.into(), asset);
            self.keep_copy(&draft, &format!("The unfinished \"{}\"", notes.subject()))?;
        }
        self.desk.clear()
    }

    fn keep_copy(&self, draft: &Draft, what: &str) -> Result<()> {
        let folder = self.repo.private_folder().join("replaced").join(&draft.digest()[8..]);
        files::remove(&folder)?;
        let copy = folder.join(self.out.file_name().unwrap_or_default());
        draft.write_over(&Draft::default(), &copy)?;
        self.ui.say(&format!("{what} is kept in {}", self.call.shown(&folder)));
        Ok(())
    }

    fn see_through(self, notes: Notes, brought: Brought) -> Result<u8> {
        let settled = self.settle(notes, brought).and_then(|it| self.save(&it).map(|()| it));
        let draft = settled.map_err(|error| self.with_way_back(error))?;
        let Self { call, repo, settings, ui, out, desk, .. } = self;
        desk.clear()?;
        if let Some(paths) = own_paths(&repo, &out).filter(|_| !call.flag("no-commit")) {
            let publisher =
                Publisher { repo: &repo, ui: &ui, cancel: &call.interrupt.cancel, paths };
            let title = brief::parse(draft.text.as_bytes()).brief.title;
            let commit = publisher.commit(&title, draft.assets.keys())?;
            commit.filter(|_| !call.flag("no-push")).map(|it| publisher.push(&it)).transpose()?;
        }
        start::offer(call, &ui, &settings, &out, &repo.root)
    }

    fn settle(&self, mut notes: Notes, brought: Brought) -> Result<Draft> {
        let Self { call, repo, settings, ui, out, desk, .. } = self;
        let mut draft = desk.draft()?;
        let spinner = brought.has_links().then(|| ui.spin("Fetching your links"));
        let (names, warnings) = brought.add_to(&mut draft.assets);
        drop(spinner);
        notes.given.extend(names);
        desk.keep_draft(&draft)?;
        desk.keep_notes(&notes)?;

        let bench = &Bench::new(repo, Some(out), settings, &call.interrupt.cancel)?;
        let parts = Parts {
            ui,
            desk,
            bench,
            agents: self.agents.clone(),
            settings,
            folder: &call.folder,
            out,
        };
        let mut studio = Studio::new(parts, notes)?;
        let warnings = [warnings, self.agents.warnings()].concat();
        warnings.iter().chain(&bench.unseen_work()?).for_each(|warning| ui.warn(warning));
        studio.interview()?;
        studio.settle()?;
        if let Some(dollars) = studio.caller.cost_usd() {
            ui.say(&format!(
                "{} cost {}.",
                text::count(studio.caller.calls().len(), "call"),
                text::dollars(dollars)
            ));
        }
        Ok(studio.finished())
    }

    /// Writes the brief. What it replaces is kept, since git may not have it.
    fn save(&self, draft: &Draft) -> Result<()> {
        let (old, name) = (Draft::read(&self.out)?, &self.name);
        if self.desk.notes().is_none_or(|notes| notes.overwrites != old.digest()) {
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
        draft.write_over(&old, &self.out)?;
        ui::print(&format!("Wrote {name} and {}/.", self.call.shown(&assets_folder(&self.out))));
        Ok(())
    }

    fn with_way_back(&self, error: Error) -> Error {
        let named = self.call.named(&self.out, &self.repo.root);
        let out = if named.is_empty() { named } else { format!(" --out{named}") };
        let way = format!("nothing is lost: `deliverable{out}` goes on from here");
        let hint = error.hint.as_ref().map_or(way.clone(), |hint| format!("{hint}\nhint: {way}"));
        error.hint(hint)
    }
}
