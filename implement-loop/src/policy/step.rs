//! The steps that the policy can ask for.

use donewhen_shared::ids::DefinitionId;
use donewhen_shared::record::{Conclusion, GateKind, Origin};
use donewhen_shared::role::Role;

#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    Plan(NewRound),
    /// Builds these tasks of the latest round, in parallel if `--jobs` allows.
    Build {
        tasks: Vec<usize>,
    },
    /// Builds these attempts at the latest round's one task, in parallel.
    Attempt {
        attempts: Vec<usize>,
    },
    /// Makes this attempt the latest round's work.
    Pick {
        attempt: usize,
    },
    /// Checks the latest round's tree; the first time, that is the baseline.
    Check,
    /// Judges the captures that wait for a judge.
    Judge {
        round: u32,
        at_gate: bool,
    },
    /// Puts into words why these sealed checks fail in this round.
    Explain {
        round: u32,
        ids: Vec<DefinitionId>,
    },
    GateChecks {
        round: u32,
    },
    GateRuling {
        round: u32,
        by: GateKind,
    },
    Polish(Role),
    Conclude(Conclusion),
    Land,
    End,
}

/// A round to open for these definitions, on the tree of round `parent`.
#[derive(Debug, Clone, PartialEq)]
pub struct NewRound {
    pub parent: u32,
    pub origin: Origin,
    pub open: Vec<DefinitionId>,
    pub architect: bool,
    pub attempts: usize,
    pub ends_polish: bool,
}
