//! Takes a draft through the dry run, the review and a wrong build, and sends it back until it is sound.

use donewhen_shared::role::Role;
use donewhen_shared::{Result, text};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::agents::DrafterTask;
use super::state::Drafting;
use super::user::{ApprovalReply, about};
use crate::dry_run::DryRun;
use crate::notes::Shortcut;
use crate::shortcuts::WrongBuild;

const MOST_REDRAFTS: usize = 3;
const MOST_TIGHTENINGS: usize = 2;
const MOST_CONCERNS: usize = 12;

#[derive(Deserialize, JsonSchema)]
struct Review {
    problems: Vec<Concern>,
}

#[derive(Deserialize, JsonSchema)]
struct Concern {
    #[serde(default)]
    definition: Option<String>,
    problem: String,
}

impl Drafting<'_> {
    /// Drafts, tries and shows the brief, until the user accepts it.
    pub fn draft_until_accepted(&mut self) -> Result<()> {
        self.prove()?;
        loop {
            match self.approve_brief()? {
                ApprovalReply::Accept => return Ok(()),
                // The drafter is not called, because it might undo the user's edit.
                ApprovalReply::Edit => self.try_draft()?,
                ApprovalReply::Retry => {
                    self.tried_digest = None;
                    self.prove()?;
                }
                _ => self.prove()?,
            }
        }
    }

    /// Takes the steps that are left before the user's approval. The draft may still be unsound.
    fn prove(&mut self) -> Result<()> {
        if self.draft.text.is_empty() {
            let lines = self.notes.spec.iter().flat_map(|spec| spec.lines_for_a_person());
            self.call_drafter(DrafterTask::Write { lines_for_a_person: lines.collect() })?;
        }
        self.make_changes()?;
        let mut redrafts = 0;
        self.fix_problems(&mut redrafts)?;
        if !self.notes.reviewed && self.dry_run.is_sound() {
            self.notes.concerns = self.review()?;
            if !self.notes.concerns.is_empty() {
                self.user.say("\nThe checks work, but a reviewer sends the draft back:");
                self.notes.concerns.iter().for_each(|it| self.user.warn(it));
                self.notes.concerns_heeded =
                    self.redraft(DrafterTask::FixConcerns, &mut redrafts)?;
            }
            self.notes.reviewed = true;
            self.save_notes()?;
        }
        if self.tries_shortcuts && !self.notes.shortcuts_tried && self.dry_run.is_sound() {
            self.notes.shortcuts = self.stop_shortcuts()?;
            self.notes.shortcuts_tried = true;
        }
        self.save_notes()
    }

    /// Has wrong builds written, and sends the draft back for each that gets through.
    fn stop_shortcuts(&mut self) -> Result<Vec<Shortcut>> {
        let mut builds = Vec::<WrongBuild>::new();
        for _ in 0..MOST_TIGHTENINGS {
            if !builds.iter().any(WrongBuild::gets_through) {
                let spinner = self.user.spin("Trying to fool the checks");
                let written =
                    WrongBuild::write(self.scratch, &self.caller, &self.dry_run.tried, &spinner)?;
                drop(spinner);
                match written {
                    Ok(build) if build.gets_through() => builds.push(build),
                    Ok(_) if builds.is_empty() => {
                        self.user.say("\nNo wrong build got through the checks.")
                    }
                    Ok(_) => {
                        self.user.say("\nThe new checks stop that build, and no other got through.")
                    }
                    Err(why) => self.user.warn(&format!("No wrong build was tried ({why}).")),
                }
            }
            let Some(build) = builds.iter().find(|it| it.gets_through()) else { break };
            let shortcuts: Vec<_> =
                build.shortcuts.iter().filter(|it| it.stopped_by.is_none()).collect();
            self.user.say("\nA wrong build passes the checks, so the draft goes back:");
            shortcuts.iter().for_each(|it| self.user.warn(&about(Some(&it.definition), &it.wrong)));
            let has_changed =
                self.redraft(DrafterTask::StopShortcuts { shortcuts, diff: &build.diff }, &mut 0)?;
            if !self.dry_run.is_sound() {
                break;
            }
            for build in builds.iter_mut().filter(|_| has_changed) {
                build.try_again(
                    self.scratch,
                    &self.dry_run.tried,
                    &self.user.spin("Trying the wrong build again"),
                )?;
            }
        }
        Ok(builds.into_iter().flat_map(|it| it.shortcuts).collect())
    }

    /// Tries the draft, and sends it back while it is unsound and tries are left.
    fn fix_problems(&mut self, redrafts: &mut usize) -> Result<()> {
        self.try_draft()?;
        while !self.dry_run.is_sound() && *redrafts < MOST_REDRAFTS {
            *redrafts += 1;
            let tries = format!("{redrafts} of {MOST_REDRAFTS}");
            self.user.say(&format!("\nThe draft goes back to the drafter ({tries}):"));
            for error in self.dry_run.problems.iter().filter(|it| it.is_error()) {
                self.user.warn(&about(error.definition.as_deref(), &error.message));
            }
            self.call_drafter(DrafterTask::FixProblems)?;
            self.try_draft()?;
        }
        Ok(())
    }

    /// Lints the draft and, once the user has approved its commands, runs its checks.
    fn try_draft(&mut self) -> Result<()> {
        while self.tried_digest != Some(self.draft.digest()) {
            self.dry_run = match self.load()? {
                Err(problems) => DryRun::of_problems(problems),
                Ok(bundle) if self.approve_commands(&bundle.brief)? => {
                    DryRun::run(self.scratch, &bundle, &self.dry_run, |it| self.user.spin(it))?
                }
                Ok(_) => continue,
            };
            self.tried_digest = Some(self.draft.digest());
        }
        Ok(())
    }

    fn review(&mut self) -> Result<Vec<String>> {
        let (role, task) = (Role::BriefReviewer, json!({"omissions": self.omissions()}));
        let review = self.ask(role, "Reviewing the brief", task, |_: &Review| None)?;
        let warn = |why: &String| self.user.warn(&format!("The brief was not reviewed ({why})."));
        let mut concerns = review.inspect_err(warn).map(|it| it.problems).unwrap_or_default();
        concerns.retain(|it| !it.problem.trim().is_empty());
        let lines = concerns.iter().map(|it| about(it.definition.as_deref(), &it.problem));
        Ok(lines.take(MOST_CONCERNS).map(|line| text::one_line(&line, 800)).collect())
    }

    /// Has the drafter improve a sound draft, which an unsound result never replaces. Returns whether
    /// the draft changed.
    fn redraft(&mut self, task: DrafterTask, redrafts: &mut usize) -> Result<bool> {
        let (draft, dry_run) = (self.draft.clone(), self.dry_run.clone());
        let changes = self.notes.changes.len();
        self.call_drafter(task)?;
        self.fix_problems(redrafts)?;
        if !self.dry_run.is_sound() && changes == self.notes.changes.len() {
            self.user.warn("The new draft has problems of its own, so the one before it stands.");
            (self.dry_run, self.tried_digest) = (dry_run, Some(draft.digest()));
            self.set_draft(draft.clone())?;
        }
        Ok(self.draft != draft)
    }
}
