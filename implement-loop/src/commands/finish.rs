//! Seeing a run through, here or in the background, and telling the user how it ended.

use std::fs::File;

use console::Term;
use donewhen_shared::Result;
use donewhen_shared::record::{Handoff, State};

use super::Invocation;
use super::detach::detach;
use crate::run::Run;
use crate::run::home::Pulse;
use crate::run::notify::notify;
use crate::view;

pub fn see_through(call: &Invocation, run: Run, lock: File) -> Result<u8> {
    if call.flag("detach") {
        return detach(call, &run, lock);
    }
    let driven = run.drive();
    let sent = crate::remote::send(&run);
    let state = run.state();
    let interrupted = run.interrupt.exit_code().filter(|_| driven.is_err());
    let code = sent.tell(show(call, &state));
    if interrupted.is_none() {
        run.screen.bell();
        notify(&run, &state);
    }
    Ok(interrupted.unwrap_or(if driven.is_err() { 1 } else { code }))
}

/// Prints the closing card, or the JSON, and returns the exit code that goes with it.
pub fn show(call: &Invocation, state: &State) -> u8 {
    if call.flag("json") {
        view::tell(&format!(
            "\n{}",
            card(state, None, &Term::stderr(), console::colors_enabled_stderr())
        ));
        view::print_json(&state.summary(false));
    } else {
        view::tell("");
        print_card(state, None);
    }
    match (&state.handoff, state.outcome(false)) {
        (None, _) => 1,
        (Some(Handoff::Refused(_)), _) => 4,
        (_, outcome) if outcome.is_success() => 0,
        _ => 3,
    }
}

pub fn print_card(state: &State, pulse: Option<&Pulse>) {
    view::print(&card(state, pulse, &Term::stdout(), console::colors_enabled()));
}

fn card(state: &State, pulse: Option<&Pulse>, terminal: &Term, colour: bool) -> String {
    let columns = terminal.size_checked().map_or(120, |(_, columns)| columns.into());
    view::card::render(state, pulse, columns, colour)
}
