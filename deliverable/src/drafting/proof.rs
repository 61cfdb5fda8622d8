//! Takes a draft through the dry run and the review, and sends it back until it is sound.

use donewhen_shared::brief::Bundle;
use donewhen_shared::role::Role;
use donewhen_shared::{Error, Result, text};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::agents::DrafterTask;
use super::state::Drafting;
use super::user::{ApprovalReply, about};
use crate::dry_run::DryRun;

const MOST_REDRAFTS: usize = 3;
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

    /// The finished brief, as a run takes it.
    pub fn bundle(&mut self) -> Result<Bundle> {
        let (transcript, mut secrets) = (self.notes.transcript()?, self.secrets());
        secrets.add_links(&transcript);
        self.set_draft(self.draft.clone().with_interview(secrets.mask(&transcript)))?;
        self.load()?.map_err(|_| Error::failed("the draft has changed since it was tried"))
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
        if self.notes.reviewed || !self.dry_run.is_sound() {
            return Ok(());
        }
        self.notes.concerns = self.review()?;
        if !self.notes.concerns.is_empty() {
            self.fix_concerns(&mut redrafts)?;
        }
        self.notes.reviewed = true;
        self.save_notes()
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

    /// Has the drafter fix what the reviewer found. An unsound result never replaces a sound draft.
    fn fix_concerns(&mut self, redrafts: &mut usize) -> Result<()> {
        let (draft, dry_run) = (self.draft.clone(), self.dry_run.clone());
        let changes = self.notes.changes.len();
        self.user.say("\nThe checks work, but a reviewer sends the draft back:");
        self.notes.concerns.iter().for_each(|it| self.user.warn(it));
        self.call_drafter(DrafterTask::FixConcerns)?;
        self.fix_problems(redrafts)?;
        if !self.dry_run.is_sound() && changes == self.notes.changes.len() {
            self.user.warn("The new draft has problems of its own, so the one before it stands.");
            (self.dry_run, self.tried_digest) = (dry_run, Some(draft.digest()));
            self.set_draft(draft.clone())?;
        }
        self.notes.concerns_heeded = self.draft != draft;
        Ok(())
    }
}
