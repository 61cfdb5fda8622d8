//! What the user sees. Every view is drawn from the run's events.

pub mod card;
mod columns;
mod narrate;
pub mod page;
pub mod report;
mod screen;
pub mod table;

use std::io::Write;

use donewhen_shared::record::{Outcome, RoundKind, State};
use donewhen_shared::text;

pub use columns::columns;
pub use donewhen_shared::text::dollars;
pub use narrate::narrate;
pub use screen::{Activity, ActivityGuard, LiveStatus, Screen};

/// Prints a result. A reader that has gone is no reason to fail.
pub fn print(text: &str) {
    let _ = writeln!(std::io::stdout(), "{text}");
}

/// Prints progress, or an error.
pub fn tell(text: &str) {
    let _ = writeln!(std::io::stderr(), "{text}");
}

pub fn print_json(value: &impl serde::Serialize) {
    print(&serde_json::to_string(value).unwrap_or_default());
}

/// How the run stands, and why, in a sentence.
pub fn headline(state: &State, outcome: Outcome) -> String {
    let all = state.start.definitions.len();
    let rounds = text::count(state.played().count(), "round");
    let score = format!(
        "{} of {} met after {rounds}",
        state.passing(state.result()),
        text::count(all, "definition")
    );
    let why = match outcome {
        Outcome::Done => return format!("Done: {score}."),
        Outcome::NothingToDo => {
            return "Nothing to do: no check is red, so no agent was called.".into();
        }
        Outcome::Running => return format!("Running: {score}."),
        Outcome::Paused => return format!("Paused: {score}."),
        Outcome::Interrupted => return format!("Interrupted: {score}."),
        Outcome::Stuck => "stuck",
        Outcome::Impossible => "builders say that the rest is impossible",
        Outcome::Unverified => "the rest could not be verified",
        Outcome::RoundLimit => "out of rounds",
        Outcome::TimeLimit => "out of time",
        Outcome::CostLimit => "the budget is spent",
        Outcome::Stopped => "at your request",
    };
    format!("Stopped short, {why}: {score}.")
}

/// What a reviewer should know, oldest first.
pub fn warnings(state: &State) -> Vec<String> {
    let mut warnings = Vec::new();
    for round in state.each_round() {
        let name = round.name();
        let who = if round.kind == RoundKind::Polish { "a polisher" } else { "the builder" };
        let notices = state.notices.iter().filter(|(number, _)| *number == round.number);
        warnings.extend(notices.map(|(_, notice)| notice.clone()));
        for work in round.work().filter(|work| !work.put_back.is_empty()) {
            warnings
                .push(format!("{name}: {who} edited {}; put back", text::list(&work.put_back, 5)));
        }
        let surveys = round.checks.iter().chain(round.gate.as_ref().map(|gate| &gate.verdicts));
        for (id, _) in surveys.flatten().filter(|(_, verdict)| verdict.flaky) {
            warnings
                .push(format!("{name}: {id} is flaky: it failed, then passed on the same tree"));
        }
    }
    warnings.extend(state.result().gate.iter().flat_map(|gate| gate.tests.concerns.clone()));
    warnings
}
