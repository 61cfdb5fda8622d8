//! A finding: what the agent claims, once code has held it to account.

use donewhen_shared::ids::{DefinitionId, Stamp};
use std::cmp::Ordering;
use std::collections::BTreeSet;

use donewhen_shared::text;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::dossier::Dossier;
use crate::edit::Edit;
use crate::facts::{Ledger, Spent};
use crate::replay::Replay;
use crate::study::Study;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Cause {
    Discussion,
    Skill,
    Deliverable,
    Project,
    Model,
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Severity {
    Low,
    Medium,
    High,
}

// The schema is strict and the reading is not, so that one bad claim does not cost the others.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Claim {
    #[schemars(with = "Cause")]
    cause: String,
    #[schemars(with = "Severity")]
    severity: String,
    summary: String,
    quote: String,
    #[schemars(with = "String")]
    file: Option<String>,
    #[schemars(with = "String")]
    old: Option<String>,
    #[schemars(with = "String")]
    new: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Finding {
    pub cause: Cause,
    pub severity: Severity,
    pub summary: String,
    pub quote: String,
    /// Where the quotation was found.
    pub source: String,
    /// Empty if it has none.
    #[serde(flatten)]
    pub edit: Edit,
    /// Why the edit that the agent proposed is not offered.
    pub edit_refused: Option<String>,
    pub definitions: Vec<DefinitionId>,
    pub spent: Spent,
    /// Of the run's money or time, from 0 to 1.
    pub share: f64,
    /// The other runs whose retro made it too.
    pub seen_in: Vec<Stamp>,
    #[serde(skip_deserializing)]
    pub replay: Option<Replay>,
}

/// Why a claim is not shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dropped {
    Unquoted,
    Malformed,
}

impl Claim {
    /// What is wrong with its shape, in words for the agent.
    pub fn fault(&self) -> Option<String> {
        if self.cause().is_none() {
            let typed = text::one_line(&self.cause, 40);
            let causes = "discussion, skill, deliverable, project, model";
            return Some(format!("a cause is \"{typed}\", and must be exactly one of {causes}"));
        }
        self.summary.trim().is_empty().then(|| "a finding has no summary".into())
    }

    pub fn vet(self, study: &Study, dossier: &Dossier) -> Result<Finding, Dropped> {
        let cause = self.cause().filter(|_| self.fault().is_none()).ok_or(Dropped::Malformed)?;
        let passage = dossier.find(&self.quote).ok_or(Dropped::Unquoted)?;
        let (edit, state) = (self.edit(), &study.record.state);
        let edit_refused = match study.targets.draft().apply(&edit) {
            Err(why) if !(edit.old.is_empty() && edit.new.is_empty()) => {
                let file = text::one_line(&edit.file, 100);
                Some(format!("The agent's edit ({file}) {why}."))
            }
            _ => None,
        };
        let usable = edit_refused.is_none() && edit.old != edit.new;
        let named: Vec<_> = self.summary.split(|c: char| !c.is_ascii_alphanumeric()).collect();
        let mut definitions: Vec<_> =
            state.ids().filter(|id| named.contains(&id.as_str())).cloned().collect();
        if definitions.is_empty() {
            definitions = passage.definitions.clone();
        }
        let on_definitions =
            || (!definitions.is_empty()).then(|| Ledger(state).on(|_| true, &definitions));
        let spent = passage.spent.or_else(on_definitions).unwrap_or_default();
        Ok(Finding {
            cause,
            severity: self.severity(),
            summary: text::one_line(&self.summary, 600),
            quote: text::clip(text::printable(&self.quote).trim(), 1000),
            source: passage.source.clone(),
            edit: if usable { edit } else { Edit::default() },
            edit_refused,
            share: study.facts.share(&spent),
            definitions,
            spent,
            seen_in: Vec::new(),
            replay: None,
        })
    }

    fn cause(&self) -> Option<Cause> {
        serde_json::from_value(self.cause.trim().to_lowercase().into()).ok()
    }

    fn severity(&self) -> Severity {
        match self.severity.trim().to_lowercase().as_str() {
            "high" | "critical" | "major" => Severity::High,
            "low" | "minor" => Severity::Low,
            _ => Severity::Medium,
        }
    }

    fn edit(&self) -> Edit {
        let plain = |text: &Option<String>| text.as_deref().unwrap_or("").replace("\r\n", "\n");
        let file = plain(&self.file).trim().trim_start_matches("./").to_owned();
        Edit { file, old: plain(&self.old), new: plain(&self.new) }
    }
}

impl Finding {
    pub fn edit(&self) -> Option<&Edit> {
        Some(&self.edit).filter(|it| !it.file.is_empty())
    }

    /// As the agent would have written it.
    pub fn as_claim(&self) -> serde_json::Value {
        let Edit { file, old, new } = &self.edit;
        serde_json::json!({
            "cause": self.cause.to_string(), "severity": self.severity.to_string(), "summary": self.summary,
            "quote": self.quote, "file": file, "old": old, "new": new,
        })
    }

    /// A model words the same point differently each time, so any one likeness will do.
    pub fn is_like(&self, other: &Self) -> bool {
        let same_edit = self.edit().is_some()
            && self.edit.file == other.edit.file
            && overlap(&self.edit.new, &other.edit.new) >= 0.9;
        let same_point = overlap(&self.summary, &other.summary) >= 0.6
            || overlap(&self.quote, &other.quote) >= 0.9;
        same_edit || (self.cause == other.cause && same_point)
    }

    /// A repeat comes first, then the costliest. The agent's own view only breaks ties.
    pub fn rank(&self, other: &Self) -> Ordering {
        let key = |it: &Self| (it.seen_in.len(), it.share, it.spent.calls, it.severity);
        key(other).partial_cmp(&key(self)).unwrap_or(Ordering::Equal)
    }
}

/// The share of their words that two texts have in common.
fn overlap(a: &str, b: &str) -> f64 {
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

    fn finding(cause: &str, summary: &str, quote: &str) -> Finding {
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
            assert_eq!(first.is_like(&finding(cause, summary, quote)), alike, "{summary}");
        }
    }

    #[test]
    fn the_schema_names_the_causes() {
        let schema = donewhen_shared::agent::schema_of::<Claim>();
        let causes = json!(["discussion", "skill", "deliverable", "project", "model"]);
        assert_eq!(schema["properties"]["cause"]["enum"], causes);
        let fields = json!(["cause", "severity", "summary", "quote", "file", "old", "new"]);
        assert_eq!(schema["required"], fields);
    }
}
