//! Sentences and figures about a run that the table, the card and both reports share.

use std::time::Duration;

use donewhen_shared::record::{
    DefinitionState, DefinitionSummary, Outcome, RoundKind, Source, State, Work,
};
use donewhen_shared::text;

pub fn time(ms: u64) -> String {
    text::duration(Duration::from_millis(ms))
}

pub fn cost(usd: Option<f64>) -> String {
    usd.map_or("unknown".into(), text::dollars)
}

/// How the run stands, and why, in a sentence.
pub fn headline(state: &State, outcome: Outcome) -> String {
    let status = match outcome {
        Outcome::NothingToDo => {
            return "Nothing to do: no check is red, so no agent was called.".into();
        }
        Outcome::Done => "Done",
        Outcome::Running => "Running",
        Outcome::Paused => "Paused",
        Outcome::Interrupted => "Interrupted",
        Outcome::Stuck => "Stopped short, stuck",
        Outcome::Impossible => "Stopped short, builders say that the rest is impossible",
        Outcome::Unverified => "Stopped short, the rest could not be verified",
        Outcome::RoundLimit => "Stopped short, out of rounds",
        Outcome::TimeLimit => "Stopped short, out of time",
        Outcome::CostLimit => "Stopped short, the budget is spent",
        Outcome::Stopped => "Stopped short, at your request",
    };
    let all = text::count(state.start.definitions.len(), "definition");
    let rounds = text::count(state.played().count(), "round");
    format!("{status}: {} of {all} met after {rounds}.", state.passing(state.result()))
}

/// What a reviewer should know, oldest first, with each of `notices` in the place of its round.
pub fn warnings(state: &State, notices: &[(u32, String)]) -> Vec<String> {
    let mut warnings = Vec::new();
    for round in state.each_round() {
        let name = round.name();
        let who = if round.kind == RoundKind::Polish { "a polisher" } else { "the builder" };
        let notices = notices.iter().filter(|(number, _)| *number == round.number);
        warnings.extend(notices.map(|(_, notice)| notice.clone()));
        warnings.extend(round.work().filter_map(|work| put_back(&name, who, work)));
        let verdicts = round.checks.iter().chain(round.gate.as_ref().map(|gate| &gate.verdicts));
        let flaky = |id| format!("{name}: {id} is flaky: it failed, then passed on the same tree");
        warnings.extend(verdicts.flatten().filter(|(_, it)| it.flaky).map(|(id, _)| flaky(id)));
    }
    warnings
}

pub fn steer_lines(state: &State) -> Vec<String> {
    state.steers.iter().map(|(round, text)| format!("After round {round}: {text}")).collect()
}

pub fn concern_lines(state: &State) -> Vec<String> {
    state.concerns().iter().map(ToString::to_string).collect()
}

/// Names the protected files that `who` edited, if there are any.
pub fn put_back(stage: &str, who: &str, work: &Work) -> Option<String> {
    let files = text::list(&work.put_back, 5);
    (!work.put_back.is_empty()).then(|| format!("{stage}: {who} edited {files}; put back"))
}

/// The tests and runner settings that the gate saw changed.
pub fn test_changes(state: &State) -> &[String] {
    state.result().gate.as_ref().map_or(&[], |gate| &gate.test_files)
}

/// The line of a gap that most likely says what is wrong.
pub fn gist(gap: &str) -> String {
    let mut lines = gap.lines().map(str::trim).filter(|line| !line.is_empty());
    let words = ["want", "expect", "assert", "error"];
    let mut failures = lines.clone().filter(|line| !line.starts_with("ok "));
    let likely = failures.find(|line| words.iter().any(|it| line.to_lowercase().contains(it)));
    text::one_line(likely.or(lines.next()).unwrap_or_default(), 200)
}

/// A veto would otherwise read as a check that fails.
pub fn unmet_state(definition: &DefinitionSummary) -> String {
    let is_veto =
        definition.source == Some(Source::Gate) && definition.state != DefinitionState::Unverified;
    let why = if is_veto { "; its check passed, but the gate's agent vetoed it" } else { "" };
    format!("{}{why}", definition.state)
}
