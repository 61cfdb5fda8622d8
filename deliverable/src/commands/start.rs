//! Offering to start the loop on a brief that has just been written.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use donewhen_shared::settings::{Origin, Settings, Shape};
use donewhen_shared::{Error, Result};

use super::Invocation;
use crate::ui::{self, Choice, Menu, NO, Ui, YES};

const PROGRAM: &str = "implement-loop";

pub fn offer(
    call: &Invocation,
    ui: &Ui,
    settings: &Settings,
    brief: &Path,
    root: &Path,
) -> Result<u8> {
    let choices = vec![
        Choice::new(None, "Not now", NO),
        Choice::new(Some(None), "Yes, here", YES),
        Choice::new(Some(Some("--detach")), "Yes, in the background", &["detach"]),
    ];
    // The brief is written, so an answer that never comes is no failure.
    let chosen = ui.choose(&Menu::new("Start the loop?", choices)).ok().and_then(|it| it.0);
    let Some(detach) = chosen else {
        ui::print(&format!("Start the run with: {PROGRAM}{}", call.named(brief, root)));
        return Ok(call.interrupt.exit_code().unwrap_or(0));
    };
    let beside = std::env::current_exe().ok().map(|it| it.with_file_name(PROGRAM));
    let mut command = Command::new(beside.filter(|it| it.is_file()).unwrap_or(PROGRAM.into()));
    let error = command.arg(brief).args(detach).args(typed_flags(settings)).exec();
    Err(Error::failed(format!("could not start {PROGRAM}: {error}"))
        .hint("the brief is written; run it yourself"))
}

/// The run uses the agent and the budget that the user named here.
fn typed_flags(settings: &Settings) -> Vec<String> {
    let keys = donewhen_shared::settings::keys();
    let typed = settings.iter().filter(|(.., origin)| **origin == Origin::Flag);
    let is_switch =
        |name| keys.iter().any(|key| key.name == name && matches!(key.shape, Shape::Switch));
    let flag = |(name, value, _)| match (is_switch(name), value) {
        (true, "true") => format!("--{name}"),
        (true, _) => format!("--no-{name}"),
        (false, _) => format!("--{name}={value}"),
    };
    typed.map(flag).collect()
}
