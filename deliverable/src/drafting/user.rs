//! All that drafting and the interview can show to the user or ask of them. `ui` implements it.

use std::path::Path;

use donewhen_shared::Result;

use crate::draft::BriefDraft;
use crate::dry_run::{DryRun, Spinner};
use crate::notes::{Notes, Question, Shortcut};

pub trait User {
    /// False if nobody is there, so that every recommendation is taken.
    fn is_attended(&self) -> bool;
    fn say(&self, message: &str);
    fn warn(&self, message: &str);
    fn spin(&self, label: &str) -> Spinner;
    fn show_brief(&self, draft: &BriefDraft, dry_run: &DryRun);
    fn show_command(&self, label: &str, source: &str);
    fn show_diff(&self, before: &BriefDraft, after: &BriefDraft);
    fn show_shortcuts(&self, shortcuts: &[Shortcut]);
    fn answer(&self, question: &Question, notes: &Notes) -> Result<InterviewReply>;
    fn decide(&self, request: ApprovalRequest) -> Result<ApprovalReply>;
    /// Lets the user edit the draft that is saved at `path`. `None` if it did not change.
    fn edit(&self, draft: &BriefDraft, path: &Path) -> Result<Option<BriefDraft>>;
}

#[derive(Debug, Clone, PartialEq)]
pub enum InterviewReply {
    Answer(String),
    AskAgain,
    Back,
    Enough,
}

#[derive(Debug, Clone, Copy)]
pub enum ApprovalRequest {
    FirstCommands,
    ChangedCommands,
    SoundBrief,
    UnsoundBrief { passes_lint: bool },
}

#[derive(Debug, Clone, PartialEq)]
pub enum ApprovalReply {
    Accept,
    Change(String),
    Edit,
    Retry,
    Stop,
}

/// A message with the id of its definition in front, if it has one.
pub fn about(definition: Option<&str>, message: &str) -> String {
    definition.filter(|id| !id.is_empty()).map_or(message.into(), |id| format!("{id}: {message}"))
}
