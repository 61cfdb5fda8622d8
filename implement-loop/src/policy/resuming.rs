//! A run's limits, and what `resume` does with a run.

use donewhen_shared::record::{LandingResult, Limits, Outcome, State, Withheld};
use donewhen_shared::settings::{Name, Protocol, Retry, Settings};

const ROUNDS_TO_MERGE: u32 = 3;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Purpose {
    GoOn,
    /// There is a reason to go on even after a stop, such as a steer or an amendment.
    TakeNews,
    Merge,
}

#[derive(Debug, PartialEq)]
pub enum Resumption {
    /// The run has ended, and was given no higher limit.
    ShowResult,
    /// More of one thing is no use to a run that has also used up this one.
    UsedUp(Name),
    /// `extended` means that a run which stopped short gets more rounds.
    Continue { limits: Limits, extended: bool },
}

/// `auto` has no limit on rounds unless it is given one.
pub fn first_limits(settings: &Settings, is_auto: bool) -> Limits {
    let run = &settings.run;
    Limits {
        rounds: Some(run.rounds).filter(|_| !is_auto || settings.is_flag(Name::Rounds)),
        time_ms: run.time.map(|time| time.as_millis() as u64),
        budget_usd: run.budget,
        gate: run.gate,
        polish: run.polish,
        retry: match run.retry {
            // A builder that cannot run anything is most often a small model, whose repairs fix little.
            Retry::Auto if settings.agents.protocol == Protocol::Files => Retry::Fresh,
            retry => retry,
        },
        attempts: run.attempts,
        jobs: run.jobs,
    }
}

/// A run that has only its landing left resumes even where no agent is installed.
pub fn needs_agents(state: &State, extended: bool) -> bool {
    extended || state.conclusion.is_none()
}

/// Whether a builder may still be called, now or after a `resume`, and so read a steer.
pub fn can_be_steered(state: &State) -> bool {
    !state.conclusion.is_some_and(|it| it.outcome.is_success())
}

/// Whether it has finished work that its branch lacks.
pub fn can_be_merged(state: &State) -> bool {
    state.conclusion.is_some_and(|it| it.worth_landing) && !state.is_on_its_branch
}

/// Why a queue resumes this run. `None` if it is only to finish, so that new limits must not extend it.
pub fn in_a_queue(state: &State, goes_on: bool) -> Option<Purpose> {
    let is_cut_off = |it| matches!(it, Outcome::Stopped | Outcome::TimeLimit | Outcome::CostLimit);
    match state.conclusion.map(|it| it.outcome).or(state.halt.map(|it| it.outcome)) {
        _ if state.conflict.is_some() => Some(Purpose::Merge),
        None => Some(Purpose::GoOn),
        Some(outcome) => (goes_on && is_cut_off(outcome)).then_some(Purpose::TakeNews),
    }
}

/// A limit given to `resume` is how much more the run may use.
pub fn resume(state: &State, elapsed_ms: u64, settings: &Settings, purpose: Purpose) -> Resumption {
    let stopped_short =
        can_be_steered(state) && (state.conclusion.is_some() || state.halt.is_some());
    let given_more =
        [Name::Rounds, Name::Time, Name::Budget].iter().any(|it| settings.is_flag(*it));
    let has_news = purpose == Purpose::TakeNews || state.has_unread_steer();
    let extended = purpose == Purpose::Merge
        || (stopped_short && (given_more || (has_news && state.conclusion.is_some())));
    let ended =
        matches!(state.landing_result, Some(LandingResult::Landed | LandingResult::Skipped(_)));
    if ended && !extended {
        return Resumption::ShowResult;
    }
    let (asked, played) = (first_limits(settings, false), state.played().count() as u32);
    let Limits { rounds, time_ms, budget_usd, .. } = state.limits;
    let mut limits = Limits { rounds, time_ms, budget_usd, ..asked };
    if settings.is_flag(Name::Rounds) {
        limits.rounds = asked.rounds.map(|more| played + more);
    }
    if purpose == Purpose::Merge && !settings.is_flag(Name::Rounds) {
        limits.rounds = rounds.map(|most| most.max(played + ROUNDS_TO_MERGE));
    }
    if settings.is_flag(Name::Time) {
        limits.time_ms = asked.time_ms.map(|more| elapsed_ms + more);
    }
    if settings.is_flag(Name::Budget) {
        limits.budget_usd = asked.budget_usd.map(|more| state.cost_usd().unwrap_or(0.0) + more);
    }
    // Reading what was built takes a call, and no round.
    let is_unread = state.conclusion.is_some_and(|it| it.withheld == Some(Withheld::Unread));
    let used_up = [
        (Name::Rounds, !is_unread && limits.rounds.is_some_and(|most| played >= most)),
        (Name::Time, !is_unread && limits.time_ms.is_some_and(|most| elapsed_ms >= most)),
        (
            Name::Budget,
            limits.budget_usd.zip(state.cost_usd()).is_some_and(|(most, cost)| cost >= most),
        ),
    ];
    // A new brief or a steer is taken even so, and the run then says what it lacks.
    let is_refused = extended && (!has_news || purpose == Purpose::Merge);
    match used_up.into_iter().find(|(_, used_up)| is_refused && *used_up) {
        Some((name, _)) => Resumption::UsedUp(name),
        None => Resumption::Continue { limits, extended },
    }
}
