//! A queue of briefs. As with a run, its state is a fold over stored events, and its next step a
//! pure function of that state.

mod next;
mod state;
#[cfg(test)]
mod tests;

pub use next::{QueueStep, has_goals_left, in_circles, is_interrupted, next, reason_to_wait};
pub use state::{
    Entry, Goal, Phase, QueueEvent, QueueLimits, QueuePlan, QueueState, RunResult, Slot,
};
