//! Asks the user to approve the brief and its commands, and makes the changes that they ask for.

use donewhen_shared::brief::Brief;
use donewhen_shared::{Error, Result};

use super::agents::DrafterTask;
use super::state::Drafting;
use super::user::{ApprovalReply, ApprovalRequest};

impl Drafting<'_> {
    /// Shows the commands that are not yet approved. False if the user changed the draft instead.
    pub(super) fn approve_commands(&mut self, brief: &Brief) -> Result<bool> {
        let sections = brief.sections().map(|(name, script)| (name.to_owned(), script));
        let checks = (brief.definitions.iter())
            .filter_map(|it| Some((format!("{}: {}", it.id, it.title), it.check.script()?)));
        let commands: Vec<_> = (sections.chain(checks).chain(self.drafted_scripts()))
            .filter(|(_, source)| !self.approved_commands.contains(*source))
            .map(|(label, source)| (label, source.to_owned()))
            .collect();
        if commands.is_empty() || !self.user.is_attended() {
            return Ok(true);
        }
        let request = if self.approved_commands.is_empty() {
            self.user.say("\nThe brief is drafted. These commands will decide when it is done:");
            ApprovalRequest::FirstCommands
        } else {
            self.user.say("\nThe new draft has commands that you have not agreed to:");
            ApprovalRequest::ChangedCommands
        };
        commands.iter().for_each(|(label, source)| self.user.show_command(label, source));
        let is_approved = self.decide(request)? == ApprovalReply::Accept;
        if is_approved {
            self.approved_commands.extend(commands.into_iter().map(|(_, source)| source));
        }
        Ok(is_approved)
    }

    /// Shows the brief with the results of its dry run, and asks what to do with it.
    pub(super) fn approve_brief(&mut self) -> Result<ApprovalReply> {
        self.user.show_brief(&self.draft, &self.dry_run);
        self.omissions().iter().for_each(|omission| self.user.warn(omission));
        for concern in self.notes.concerns.iter().filter(|_| !self.notes.concerns_heeded) {
            self.user.warn(&format!("Still open, from the reviewer: {concern}"));
        }
        self.user.show_shortcuts(&self.notes.shortcuts);
        if let Some(run) =
            self.project.landed.first().filter(|_| self.draft.parse().links.kept_runs.is_empty())
        {
            self.user.say(&format!(
                "If this follows up \"{}\", `- Keeps: {}` under the title keeps its promises.",
                run.title, run.stamp
            ));
        }
        if self.dry_run.is_sound() {
            self.decide(ApprovalRequest::SoundBrief)
        } else if self.user.is_attended() {
            self.decide(ApprovalRequest::UnsoundBrief { passes_lint: self.load()?.is_ok() })
        } else {
            Err(Error::usage("the drafter could not make the brief sound, so none was written"))
        }
    }

    /// Asks the user, and carries out a change, an edit or a stop.
    fn decide(&mut self, request: ApprovalRequest) -> Result<ApprovalReply> {
        let reply = self.user.decide(request)?;
        match &reply {
            ApprovalReply::Accept | ApprovalReply::Retry => {}
            ApprovalReply::Stop => {
                return Err(Error::failed("you stopped before the brief was written"));
            }
            ApprovalReply::Edit => match self.user.edit(&self.draft, &self.store.draft_path)? {
                Some(edited) => self.draft = edited,
                None => {
                    self.store.save_draft(&self.draft)?;
                    return self.decide(request);
                }
            },
            ApprovalReply::Change(change) => {
                self.notes.changes.push(change.clone());
                self.save_notes()?;
                self.make_changes()?;
            }
        }
        Ok(reply)
    }

    /// Has the drafter make the changes that the user asked for, and shows the difference.
    pub(super) fn make_changes(&mut self) -> Result<()> {
        let changes = &self.notes.changes.get(self.notes.changes_made..).unwrap_or(&[]).to_vec();
        if changes.is_empty() {
            return Ok(());
        }
        let before = self.draft.clone();
        let mut refusal = self.call_drafter(DrafterTask::Change { changes, is_repeated: false })?;
        if refusal.is_some() {
            refusal = self.call_drafter(DrafterTask::Change { changes, is_repeated: true })?;
        }
        if let Some(refusal) = refusal {
            let message = format!("the drafter made no change, and said: {refusal}");
            if !self.user.is_attended() {
                return Err(Error::failed(message));
            }
            self.user.warn(&message);
            self.notes.changes.truncate(self.notes.changes_made);
            return self.save_notes();
        }
        // The user has read the reviewer's concerns by now, and this change may answer them.
        self.notes.concerns_heeded = true;
        self.notes.changes_made = self.notes.changes.len();
        self.user.show_diff(&before, &self.draft);
        self.save_notes()
    }
}
