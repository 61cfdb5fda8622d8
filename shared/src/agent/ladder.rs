//! Chooses the model and the effort for each role, where the settings do not.

use strum::VariantNames;

use crate::role::{Effort, Role};
use crate::{Error, Result, text};

/// An index into an agent's three models.
#[derive(Debug, Clone, Copy)]
pub enum Tier {
    Cheap,
    Mid,
    Strong,
}

pub struct LadderStep {
    pub tier: Tier,
    pub effort: Effort,
    pub reason: String,
}

pub fn step(role: Role, failures: u32) -> LadderStep {
    use Effort::*;
    use Role::*;
    use Tier::*;
    let (tier, effort, reason) = match role {
        Builder if failures == 0 => (Strong, Low, "a first try"),
        Builder => {
            let effort = if failures == 1 { High } else { Xhigh };
            let reason = format!("after {}", text::count(failures as usize, "failure"));
            return LadderStep { tier: Strong, effort, reason };
        }
        Interviewer => (Strong, Low, "someone is waiting for each question"),
        Drafter => (Strong, High, "the whole run rests on the brief"),
        BriefReviewer => (Mid, High, "a second reading of a short text"),
        Shortcutter => (Strong, Low, "it stands in for a builder's first try"),
        Architect => (Strong, Medium, "one short call steers a round"),
        Capturer => (Cheap, Medium, "it follows written steps"),
        Judge | Comparer => (Mid, Medium, "it scores one piece of evidence"),
        Gate => (Strong, Xhigh, "it has the last word"),
        Simplifier => (Strong, Medium, "it must keep the behaviour"),
        CodeReviewer => (Strong, High, "it looks for what the checks missed"),
        Explainer => (Cheap, Low, "it puts one failure into words"),
        Retro => (Strong, Medium, "one call reads the whole run"),
    };
    LadderStep { tier, effort, reason: reason.into() }
}

/// Reads the `ladder` setting. A model's name may hold a colon, as in `qwen3:8b:high`.
pub fn parse(words: &[String]) -> Result<Vec<(String, Effort)>> {
    let read = |step: &str| {
        let (model, effort) = step.rsplit_once(':').filter(|(model, _)| !model.is_empty())?;
        Some((model.to_owned(), effort.to_lowercase().parse().ok()?))
    };
    let refuse = |step| {
        let efforts = Effort::VARIANTS.join(", ");
        Error::usage(format!(
            "`ladder` has `{}`, which is not MODEL:EFFORT",
            text::one_line(step, 80)
        ))
        .hint(format!("write it as \"sonnet:low opus:high\"; the efforts are {efforts}"))
    };
    let steps = words.iter().flat_map(|word| word.split(',')).filter(|step| !step.is_empty());
    steps.map(|step| read(step).ok_or_else(|| refuse(step))).collect()
}
