//! Whether a result lands, where, and what the exit code says about it.

use donewhen_shared::record::{LandingResult, Outcome, Source, State, Withheld};
use donewhen_shared::settings::{LandMode, RunSettings};

/// What `implement-loop land` does with a run.
#[derive(Debug, PartialEq)]
pub enum LandCommand {
    Land,
    /// It has landed, or has nothing to land.
    ShowResult,
    RefuseUnfinished,
}

/// Why the result is not to land, if it is not. With no `mode`, the user has asked for it to land.
pub fn reason_to_skip(state: &State, mode: Option<LandMode>) -> Option<String> {
    let vetoed = Vec::from_iter(state.vetoes(state.result()).into_keys().map(|id| id.as_str()));
    let veto = format!("the gate's agent vetoed the work on {}", vetoed.join(", "));
    if is_only_vetoed(state) {
        return mode.map(|_| veto);
    }
    if !has_work_to_land(state) {
        let to_beat =
            if state.landings.is_empty() { "the starting code" } else { "what landed before" };
        let broken = state.ids().filter(|id| state.is_guard(id) && !state.result().passes(id));
        let broken = match broken.map(|id| id.as_str()).collect::<Vec<_>>().join(", ") {
            ids if ids.is_empty() => ids,
            ids => format!("; the last one does not pass {ids}, which passed at the start"),
        };
        return Some(format!("no round improved on {to_beat}{broken}"));
    }
    let (mode, result) = (mode?, state.result());
    if let Some(withheld) = state.conclusion?.withheld {
        return Some(match withheld {
            Withheld::Unread => {
                "a limit was reached before the gate, so no agent has read the work".into()
            }
            Withheld::Steer => "no builder has had your last steer".into(),
            Withheld::Veto => veto,
            Withheld::Harm => format!(
                "the gate found that the unfinished work does harm: {}",
                result.gate.as_ref()?.harm.as_ref()?.trim_end_matches('.')
            ),
        });
    }
    match mode {
        LandMode::Never => Some("--land never".into()),
        LandMode::Done if !is_done(state) => Some("--land done, and not everything passes".into()),
        LandMode::Done | LandMode::Best => None,
    }
}

/// Whether there is a result that the user could want on their branch.
pub fn has_work_to_land(state: &State) -> bool {
    state.conclusion.is_some_and(|it| it.worth_landing) || is_only_vetoed(state)
}

/// Whether every check passes on the result, and yet vetoes leave it no better than the start.
fn is_only_vetoed(state: &State) -> bool {
    let result = state.result();
    let check_passes =
        |id| result.verdict(id).is_some_and(|it| it.passes() || it.source == Source::Gate);
    state.conclusion.is_some_and(|it| !it.worth_landing)
        && !state.vetoes(result).is_empty()
        && state.ids().all(|id| check_passes(id))
}

pub fn on_land_command(state: &State) -> LandCommand {
    match (state.conclusion, &state.landing_result) {
        (None, _) => LandCommand::RefuseUnfinished,
        (_, Some(LandingResult::Landed)) => LandCommand::ShowResult,
        (_, Some(_)) if !has_work_to_land(state) => LandCommand::ShowResult,
        _ => LandCommand::Land,
    }
}

/// A committed brief that is met has done its job, so the commit removes it.
pub fn removes_brief(state: &State, settings: &RunSettings) -> bool {
    is_done(state) && state.start.brief_committed && !settings.keep_brief
}

/// The branch of the run's pull request. A run that has one stays with it.
pub fn proposal_branch(state: &State, settings: &RunSettings) -> Option<String> {
    let wanted = settings.pr && state.landings.is_empty();
    let made = state.proposal.as_ref().map(|proposal| proposal.branch.clone());
    made.or(wanted.then(|| format!("donewhen/{}", state.start.stamp)))
}

/// Whether the run has nothing left to do: it succeeded, and no landing is still to be tried.
pub fn is_over(state: &State) -> bool {
    exit_code(state) == 0
}

pub fn exit_code(state: &State) -> u8 {
    match &state.landing_result {
        None => 1,
        Some(LandingResult::Refused(_)) => 4,
        Some(_) if state.outcome(false).is_success() => 0,
        Some(_) => 3,
    }
}

/// `land` succeeds by landing, even if the run stopped short.
pub fn exit_code_of_land(state: &State) -> u8 {
    if state.landing_result == Some(LandingResult::Landed) { 0 } else { exit_code(state) }
}

pub fn uses_remote(state: &State, settings: &RunSettings) -> bool {
    settings.push || state.proposal.is_some()
}

fn is_done(state: &State) -> bool {
    state.conclusion.is_some_and(|it| it.outcome == Outcome::Done)
}
