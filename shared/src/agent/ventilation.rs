//! How much model and how much thought each call gets, unless the settings say.

use super::Role;

/// An index into an agent's three models.
#[derive(Debug, Clone, Copy)]
pub enum Tier {
    Cheap,
    Mid,
    Strong,
}

pub struct Rung {
    pub tier: Tier,
    pub effort: &'static str,
    pub reason: String,
}

pub fn rung(role: Role, failures: u32) -> Rung {
    use Role::*;
    use Tier::*;
    let (tier, effort, reason) = match role {
        Builder if failures == 0 => (Strong, "low", "a first try"),
        Builder => {
            let effort = if failures == 1 { "high" } else { "xhigh" };
            let reason = format!("after {}", crate::text::count(failures as usize, "failure"));
            return Rung { tier: Strong, effort, reason };
        }
        Interviewer => (Strong, "low", "someone is waiting for each question"),
        Drafter => (Strong, "high", "the whole run rests on the brief"),
        BriefReviewer => (Mid, "high", "a second reading of a short text"),
        Architect => (Strong, "medium", "one short call steers a round"),
        Capturer => (Cheap, "medium", "it follows written steps"),
        Judge | Comparer => (Mid, "medium", "it scores one piece of evidence"),
        Gate => (Strong, "xhigh", "it has the last word"),
        Simplifier => (Strong, "medium", "it must keep the behaviour"),
        CodeReviewer => (Strong, "high", "it looks for what the checks missed"),
        Retro => (Strong, "medium", "one call reads the whole run"),
    };
    Rung { tier, effort, reason: reason.into() }
}
