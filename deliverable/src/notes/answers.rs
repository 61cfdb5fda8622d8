//! The user's goal, answers and requests. They are saved at each step, so nothing is asked twice.

use std::collections::{BTreeMap, BTreeSet};

use donewhen_shared::ids::DefinitionId;
use donewhen_shared::record::WhyLocal;
use donewhen_shared::{Result, template, text};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::question::{Milestone, Question};
use super::spec::Spec;

const WISHES: (&str, &str) = ("wishes", include_str!("../../prompts/wishes.md.j2"));

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    pub goal: String,
    pub spec: Option<Spec>,
    /// Its name among the assets, once it is there.
    pub spec_asset: Option<String>,
    /// The user's own assets, which the drafter cannot change.
    pub given: BTreeSet<String>,
    /// Those of them that `--asset` named for this brief.
    pub newly_given: BTreeSet<String>,
    /// Why an asset or the spec must not be committed, going by where it came from.
    pub local_assets: BTreeMap<String, WhyLocal>,
    pub local_spec: Option<WhyLocal>,
    pub answers: Vec<InterviewAnswer>,
    /// The question that waits for an answer.
    pub pending: Option<Question>,
    pub interview_over: bool,
    pub splitting: Splitting,
    /// Two or more, if the goal was split.
    pub milestones: Vec<Milestone>,
    /// The one that this brief is for. In the notes of a whole goal, the next to be written.
    pub milestone: usize,
    /// The file of the milestone before it, if that one has not landed.
    pub after: Option<String>,
    /// The interview.md of a brief that is being revised.
    pub earlier: String,
    /// What the user asked to have changed, and how many of these the draft has.
    pub changes: Vec<String>,
    pub changes_made: usize,
    pub reviewed: bool,
    /// What the reviewer found.
    pub concerns: Vec<String>,
    /// Whether the draft changed after the review.
    pub concerns_heeded: bool,
    /// The wrong builds that got through a draft.
    pub shortcuts: Vec<Shortcut>,
    pub shortcuts_tried: bool,
    /// The digest of the brief and assets that the user agreed to have overwritten.
    pub overwrites: String,
}

/// Whether the goal is to be split into milestones.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Splitting {
    #[default]
    Never,
    IfLarge,
    Always,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct InterviewAnswer {
    pub question: Question,
    pub words: String,
    /// Whether it is the recommendation, taken without asking the user.
    pub assumed: bool,
}

/// A statement that a wrong build broke while the checks passed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Shortcut {
    pub definition: DefinitionId,
    /// In the shortcutter's words.
    pub wrong: String,
    /// The first lines of the build.
    pub lines: Vec<String>,
    /// The check that fails on that build now.
    pub stopped_by: Option<String>,
}

impl Notes {
    /// The answers that nobody gave, as items for `## Assumptions`.
    pub fn assumed(&self) -> Vec<String> {
        let item = |it: &InterviewAnswer| {
            text::one_line(&format!("{} → {}", it.question.question, it.words), 1000)
        };
        self.answers.iter().filter(|it| it.assumed).map(item).collect()
    }

    pub fn has_goal(&self) -> bool {
        !self.goal.is_empty() || self.spec.is_some() || !self.answers.is_empty()
    }

    /// What the job is about, in a few words.
    pub fn subject(&self) -> String {
        let candidates = [
            self.milestones.get(self.milestone).map(|it| &it.title),
            Some(&self.goal),
            self.spec.as_ref().map(|spec| &spec.name),
            self.answers.first().map(|answer| &answer.words),
            self.changes.first(),
        ];
        let subject = candidates.into_iter().flatten().find(|it| !it.is_empty());
        text::one_line(subject.map_or("", String::as_str), 60)
    }

    /// What the user wants, as Markdown for the prompts.
    pub fn wishes(&self) -> Result<String> {
        self.render(&[])
    }

    /// The text of interview.md: the wishes, and what the reviewer found.
    pub fn transcript(&self) -> Result<String> {
        self.render(&self.concerns)
    }

    fn render(&self, concerns: &[String]) -> Result<String> {
        let questions: Vec<_> =
            self.answers.iter().map(|it| text::one_line(&it.question.question, 1000)).collect();
        let values = json!({"notes": self, "questions": questions, "concerns": concerns});
        template::render(&[WISHES], WISHES.0, values)
    }
}
