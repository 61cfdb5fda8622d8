//! When a run halts, and when a call may start.

use std::time::Duration;

use donewhen_shared::ErrorKind;
use donewhen_shared::record::{Halt, Outcome, State};
use donewhen_shared::settings::RunSettings;

/// A halted run waits no longer than this to call its gate again.
const LONGEST_WAIT_AT_GATE: Duration = Duration::from_secs(60);

/// What a call is for. `stop` and `--time` end the work, and the gate still reads what there is.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Phase {
    Work,
    Gate,
}

/// What to do, beside recording it, when a halt takes effect.
#[derive(Debug, PartialEq)]
pub struct Effects {
    pub end_agents: bool,
    pub commit: bool,
}

#[derive(Debug, PartialEq)]
pub enum Admission {
    Start { dollars_left: Option<f64> },
    Wait,
    Halted,
}

pub fn halted_at_once(state: &State) -> bool {
    state.halt.is_some_and(|halt| halt.at_once)
}

/// The halt that `--time` or `--budget` calls for now, unless the run is halted already.
pub fn limit_reached(state: &State, elapsed_ms: u64) -> Option<Halt> {
    let outcome = if state.limits.time_ms.is_some_and(|most| elapsed_ms >= most) {
        Outcome::TimeLimit
    } else {
        dollars_left(state).filter(|left| *left <= 0.0).map(|_| Outcome::CostLimit)?
    };
    Some(Halt { outcome, at_once: true }).filter(|halt| effects(state, *halt).is_some())
}

/// `None` if the halt changes nothing: the run has concluded, or is halting as fast already.
pub fn effects(state: &State, halt: Halt) -> Option<Effects> {
    let is_new = state.halt.is_none_or(|earlier| halt.at_once && !earlier.at_once);
    // Calls that the budget let start are paid for, so they may finish. Each is committed with its
    // work, and the halt goes along.
    let lets_calls_finish = halt.outcome == Outcome::CostLimit;
    (is_new && state.conclusion.is_none()).then_some(Effects {
        end_agents: halt.at_once && !lets_calls_finish,
        commit: !lets_calls_finish,
    })
}

/// Whether to give up a call rather than wait so long after its failure.
pub fn gives_up_waiting(state: &State, phase: Phase, wait: Duration) -> bool {
    state.halt.is_some() && (phase == Phase::Work || wait > LONGEST_WAIT_AT_GATE)
}

pub fn bars_calls(state: &State, phase: Phase) -> bool {
    match phase {
        Phase::Work => halted_at_once(state),
        Phase::Gate => dollars_left(state).is_some_and(|left| left <= 0.0),
    }
}

/// Near the budget, calls go one at a time, so that several cannot overshoot it together.
pub fn admit(state: &State, phase: Phase, under_way: usize) -> Admission {
    let dollars_left = dollars_left(state);
    let dearest = state.calls.iter().filter_map(|it| it.usage.cost_usd).reduce(f64::max);
    let has_room = |left| dearest.is_some_and(|cost| cost * (under_way as f64) < left);
    if bars_calls(state, phase) {
        Admission::Halted
    } else if under_way == 0 || dollars_left.is_none_or(has_room) {
        Admission::Start { dollars_left }
    } else {
        Admission::Wait
    }
}

/// Whether an error undoes the run instead of pausing it: the baseline has found the brief unfit,
/// and nothing has been paid for or pushed.
pub fn is_refusal(state: &State, settings: &RunSettings, error: ErrorKind) -> bool {
    error == ErrorKind::Usage
        && state.baseline().checks.is_none()
        && state.calls.is_empty()
        && state.revisions.is_empty()
        && !settings.push
}

fn dollars_left(state: &State) -> Option<f64> {
    state.limits.budget_usd.map(|budget| budget - state.cost_usd().unwrap_or(0.0))
}
