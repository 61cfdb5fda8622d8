use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Interviewer,
    Drafter,
    BriefReviewer,
    Architect,
    Builder,
    Capturer,
    Judge,
    Comparer,
    Gate,
    Simplifier,
    CodeReviewer,
    Retro,
}

impl Role {
    pub const ALL: [Self; 12] = [
        Self::Interviewer,
        Self::Drafter,
        Self::BriefReviewer,
        Self::Architect,
        Self::Builder,
        Self::Capturer,
        Self::Judge,
        Self::Comparer,
        Self::Gate,
        Self::Simplifier,
        Self::CodeReviewer,
        Self::Retro,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Interviewer => "interviewer",
            Self::Drafter => "drafter",
            Self::BriefReviewer => "brief-reviewer",
            Self::Architect => "architect",
            Self::Builder => "builder",
            Self::Capturer => "capturer",
            Self::Judge => "judge",
            Self::Comparer => "comparer",
            Self::Gate => "gate",
            Self::Simplifier => "simplifier",
            Self::CodeReviewer => "code-reviewer",
            Self::Retro => "retro",
        }
    }

    /// Whether the role may run commands and change files.
    pub fn edits(self) -> bool {
        use Role::*;
        matches!(self, Drafter | Builder | Capturer | Simplifier | CodeReviewer)
    }

    /// Whether the role gets any tool. Those that do not have all they need in the prompt.
    pub fn has_tools(self) -> bool {
        !matches!(self, Self::Architect | Self::Retro)
    }
}

impl std::fmt::Display for Role {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.pad(self.name())
    }
}
