//! Driving a run, here or in the background, and telling the user how it ended.

use std::fs::File;

use console::Term;
use donewhen_shared::Result;
use donewhen_shared::agent::Agents;
use donewhen_shared::record::State;

use super::Invocation;
use super::detach::detach;
use crate::driver::Run;
use crate::view::LiveStatus;
use crate::{driver, policy, view};

pub fn drive(call: &Invocation, run: Run, agents: &Result<Agents>, lock: File) -> Result<u8> {
    if call.flag("detach") {
        return detach(call, &run, lock);
    }
    let driven = run.drive(agents);
    let sent = driver::send(&run);
    let state = run.recorder.state();
    let interrupted = run.context.interrupt.exit_code().filter(|_| driven.is_err());
    let code = sent.tell(show(call, &state));
    if interrupted.is_none() {
        run.context.screen.bell();
        driver::notify(&run.context, &state);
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
    policy::landing::exit_code(state)
}

pub fn print_card(state: &State, live: Option<&LiveStatus>) {
    view::print(&card(state, live, &Term::stdout(), console::colors_enabled()));
}

fn card(state: &State, live: Option<&LiveStatus>, terminal: &Term, colour: bool) -> String {
    let columns = terminal.size_checked().map_or(120, |(_, columns)| columns.into());
    view::card::render(state, live, columns, colour)
}
