//! One question, as the interviewer writes it in JSON.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MOST_OPTIONS: usize = 6;
const MOST_MILESTONES: usize = 12;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Question {
    pub question: String,
    pub why: String,
    pub options: Vec<String>,
    pub recommended: Option<usize>,
    /// The labels of own answer, back and enough, in the user's language.
    pub menu: Vec<String>,
    pub done: bool,
    /// With `done`, the parts of a large goal, if the prompt asked for them.
    pub milestones: Vec<Milestone>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Milestone {
    pub title: String,
    pub goal: String,
}

impl Question {
    /// Why the interviewer must be asked again, if it must.
    pub fn fault(&self) -> Option<String> {
        let is_blank = |it: &Milestone| it.title.trim().is_empty() || it.goal.trim().is_empty();
        let fault = if self.milestones.len() > MOST_MILESTONES {
            "it has more than twelve milestones"
        } else if self.milestones.len() > 1 && self.milestones.iter().any(is_blank) {
            "a milestone lacks its title or its goal"
        } else if self.done {
            return None;
        } else if self.question.trim().is_empty() {
            "it has no question, and `done` is not true"
        } else if !self.is_open() && self.options.iter().any(|it| it.trim().is_empty()) {
            "an option is empty"
        } else if self.options.len() > MOST_OPTIONS {
            "it has more than four options"
        } else if self.recommended.is_some_and(|it| it >= self.options.len().max(1)) {
            "`recommended` is not the place of an option, counted from 0"
        } else {
            return None;
        };
        Some(fault.into())
    }

    /// Whether it has no options, or only the blank one from the prompt's example.
    pub fn is_open(&self) -> bool {
        self.options.iter().all(|option| option.trim().is_empty())
    }
}
