//! Who must read a tree, and whether it may then land by itself.

use donewhen_shared::record::{GateKind, Round, State, Withheld};

/// Who is still to rule on a round whose checks the gate has run.
///
/// A ruling by the checks alone, where an agent was wanted, says that no call could be had. The
/// agent is asked again once the run is no longer halted.
pub fn gate_ruling(state: &State, round: &Round) -> Option<GateKind> {
    // Only an agent can lift a veto, whatever `--gate` has become since.
    let wanted = if state.vetoes(round).is_empty() { state.limits.gate } else { GateKind::Agent };
    match (round.ruled_by(), wanted) {
        (None, _) => Some(wanted),
        (Some(GateKind::Checks), GateKind::Agent) if state.halt.is_none() => Some(wanted),
        _ => None,
    }
}

/// Why a round that has been through the gate must not land by itself.
pub fn withheld(state: &State, round: &Round) -> Option<Withheld> {
    let has_harm = round.gate.as_ref().is_some_and(|gate| gate.harm.is_some());
    if state.has_unread_steer() {
        Some(Withheld::Steer)
    } else if !state.vetoes(round).is_empty() {
        Some(Withheld::Veto)
    } else if state.limits.gate == GateKind::Agent && round.ruled_by() != Some(GateKind::Agent) {
        Some(Withheld::Unread)
    } else {
        has_harm.then_some(Withheld::Harm)
    }
}

/// Whether the run may be called done on this round's tree.
pub fn is_proven(state: &State, round: &Round) -> bool {
    round.ruled_by().is_some() && is_finished(state, round) && withheld(state, round).is_none()
}

/// Whether builders have nothing left to do on this round's tree.
pub fn is_finished(state: &State, round: &Round) -> bool {
    state.all_pass(round) && state.follows_steers(round)
}
