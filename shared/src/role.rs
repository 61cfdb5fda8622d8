//! The roles that agents play, and how hard they are asked to think.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray, VariantNames};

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
    Display,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Role {
    Interviewer,
    Drafter,
    BriefReviewer,
    Shortcutter,
    Architect,
    Builder,
    Capturer,
    Judge,
    Comparer,
    Gate,
    Simplifier,
    CodeReviewer,
    Explainer,
    Retro,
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
    Display,
    IntoStaticStr,
    VariantNames,
    EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Effort {
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

impl Role {
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        Self::VARIANTS.iter().copied()
    }

    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether the role may run commands and change files.
    pub fn edits(self) -> bool {
        use Role::*;
        matches!(self, Drafter | Shortcutter | Builder | Capturer | Simplifier | CodeReviewer)
    }

    /// Whether the role may run commands. The gate does so in a checkout that is thrown away.
    pub fn runs_commands(self) -> bool {
        self.edits() || self == Self::Gate
    }

    /// Whether the role gets any tool. Those that do not have all they need in the prompt.
    pub fn has_tools(self) -> bool {
        !matches!(self, Self::Architect | Self::Explainer | Self::Retro)
    }
}
