//! A finding that has passed verification, and how findings are compared and ranked.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use donewhen_shared::ids::{DefinitionId, Stamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use crate::edit::Edit;
use crate::facts::Spending;
use crate::replay::Replay;

#[derive(
    Clone, PartialEq, Serialize, Deserialize, JsonSchema, Display, EnumString, VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum RootCause {
    Discussion,
    Skill,
    Deliverable,
    Project,
    Model,
}

#[derive(Clone, PartialEq, PartialOrd, Serialize, Deserialize, JsonSchema, Display, EnumString)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Impact {
    #[strum(to_string = "low", serialize = "minor")]
    Low,
    Medium,
    #[strum(to_string = "high", serialize = "major", serialize = "critical")]
    High,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RetroFinding {
    pub cause: RootCause,
    pub severity: Impact,
    pub summary: String,
    pub quote: String,
    /// Where the quotation was found.
    pub source: String,
    /// Its fields are empty if the finding has no edit.
    #[serde(flatten)]
    pub edit: Edit,
    /// Why the edit that the agent proposed is not offered.
    pub edit_refused: Option<String>,
    pub definitions: Vec<DefinitionId>,
    pub spent: Spending,
    /// The share of the run's money or time that `spent` is, from 0 to 1.
    pub share: f64,
    /// The other runs whose retros made the same finding.
    pub seen_in: Vec<Stamp>,
    #[serde(skip_deserializing)]
    pub replay: Option<Replay>,
}

impl RetroFinding {
    pub fn edit(&self) -> Option<&Edit> {
        Some(&self.edit).filter(|it| !it.file.is_empty())
    }

    /// Only the fields that the agent writes.
    pub fn as_proposed(&self) -> serde_json::Value {
        let Self { cause, severity, summary, quote, edit: Edit { file, old, new }, .. } = self;
        serde_json::json!({
            "cause": cause, "severity": severity, "summary": summary, "quote": quote,
            "file": file, "old": old, "new": new,
        })
    }

    /// A model words the same point differently each time, so one similar field is enough.
    pub fn is_repeat_of(&self, other: &Self) -> bool {
        let same_edit = self.edit().is_some()
            && self.edit.file == other.edit.file
            && word_overlap(&self.edit.new, &other.edit.new) >= 0.9;
        let same_point = word_overlap(&self.summary, &other.summary) >= 0.6
            || word_overlap(&self.quote, &other.quote) >= 0.9;
        same_edit || (self.cause == other.cause && same_point)
    }

    /// Sorts repeats first, and then the costliest. The agent's severity only breaks ties.
    pub fn rank(&self, other: &Self) -> Ordering {
        let key = |it: &Self| (it.seen_in.len(), it.share, it.spent.calls, it.severity.clone());
        key(other).partial_cmp(&key(self)).unwrap_or(Ordering::Equal)
    }
}

/// The share of their words that two texts have in common.
fn word_overlap(a: &str, b: &str) -> f64 {
    let words = |text: &str| -> BTreeSet<String> {
        let words = text.split(|c: char| !c.is_alphanumeric());
        words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
    };
    let (a, b) = (words(a), words(b));
    a.intersection(&b).count() as f64 / a.union(&b).count().max(1) as f64
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn finding(cause: &str, summary: &str, quote: &str) -> RetroFinding {
        let fields = json!({
            "cause": cause, "severity": "low", "summary": summary, "quote": quote, "source": "",
            "definitions": [], "spent": {}, "share": 0, "seen_in": [],
        });
        serde_json::from_value(fields).unwrap()
    }

    #[test]
    fn a_repeat_may_be_reworded_but_keeps_its_cause() {
        let first = finding("project", "Builders did not know that tests need a database.", "one");
        for (cause, summary, quote, alike) in [
            ("project", "The builders did not know the tests need a database", "two", true),
            ("project", "No database.", "One.", true),
            ("project", "Builders did not know the lint rules.", "two", false),
            ("model", "Builders did not know that tests need a database.", "one", false),
        ] {
            assert_eq!(first.is_repeat_of(&finding(cause, summary, quote)), alike, "{summary}");
        }
    }
}
