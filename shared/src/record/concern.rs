//! Concerns: what code saw and cannot judge. They never fail a check, and are never dropped.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::ids::DefinitionId;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Concern {
    pub definition: Option<DefinitionId>,
    pub kind: ConcernKind,
    pub text: String,
    /// Why the gate's agent let it stand.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ruling: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum ConcernKind {
    /// A test that passed at the start fails on the new code in its starting form, or is gone.
    ChangedTest,
    /// The work changed a script whose exit code is a check's verdict.
    ChangedCheck,
    /// The brief says that nobody confirmed this.
    Assumption,
    /// A builder asked this, and no steer has followed.
    Question,
    #[serde(other)]
    Note,
}

impl Concern {
    pub fn new(
        definition: Option<&DefinitionId>,
        kind: ConcernKind,
        text: impl Into<String>,
    ) -> Self {
        Self { definition: definition.cloned(), kind, text: text.into(), ruling: None }
    }

    pub fn note(text: impl Into<String>) -> Self {
        Self::new(None, ConcernKind::Note, text)
    }

    /// Whether the gate's agent must rule on it.
    pub fn needs_ruling(&self) -> bool {
        matches!(self.kind, ConcernKind::ChangedTest | ConcernKind::ChangedCheck)
    }
}

/// One line, as the card, the reports and the commit show it.
impl fmt::Display for Concern {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let about = self.definition.as_ref().map(|id| format!(" in {id}")).unwrap_or_default();
        let ruling =
            self.ruling.as_ref().map(|why| format!(" (The gate: {why})")).unwrap_or_default();
        let line = format!("{}{about}: {}{ruling}", self.kind, self.text);
        formatter.write_str(&crate::text::one_line(&line, usize::MAX))
    }
}
