//! What a run needs a person for.

use donewhen_shared::record::{Concern, LandingResult, Outcome, State};

#[derive(Debug, PartialEq)]
pub enum Need {
    Conflict,
    /// With why.
    Refused(String),
    /// It has work that is worth landing. With why that did not land.
    Unlanded(String),
    Unpushed,
    Paused(String),
    Interrupted,
    /// It was interrupted on its way to a stop.
    Stopping,
    /// A steer or an amendment waits for a `resume`.
    Unread,
    StoppedShort(Outcome),
    Question(Concern),
}

/// What only this machine knows of a run.
#[derive(Clone, Copy)]
pub struct LocalFacts {
    pub is_running: bool,
    pub has_news: bool,
    pub owes_push: bool,
}

pub fn needs(state: &State, local: LocalFacts) -> Vec<Need> {
    let outcome = state.outcome(local.is_running);
    let is_worth_landing = super::landing::has_work_to_land(state);
    let need = match (&state.landing_result, &state.pause) {
        _ if local.is_running => None,
        (None, Some((message, _))) => Some(Need::Paused(message.clone())),
        (None, _) if state.halt.is_some_and(|it| it.outcome == Outcome::Stopped) => {
            Some(Need::Stopping)
        }
        (None, _) => Some(Need::Interrupted),
        _ if local.has_news && !outcome.is_success() => Some(Need::Unread),
        _ if state.conflict.is_some() => Some(Need::Conflict),
        (Some(LandingResult::Refused(why)), _) => Some(Need::Refused(why.clone())),
        _ if local.owes_push => Some(Need::Unpushed),
        (Some(LandingResult::Skipped(why)), _) if is_worth_landing && !state.is_on_its_branch => {
            Some(Need::Unlanded(why.clone()))
        }
        _ => (!outcome.is_success()).then_some(Need::StoppedShort(outcome)),
    };
    need.into_iter().chain(state.open_questions().map(Need::Question)).collect()
}

impl Need {
    /// Whether `clean` may take it off the list, since no work would be forgotten.
    pub fn is_advice(&self) -> bool {
        matches!(self, Self::StoppedShort(_) | Self::Question(_))
    }
}
