//! Offers to start the loop on a brief that has just been written.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use donewhen_shared::settings::{Origin, Settings, Shape};
use donewhen_shared::{Error, Result};

use super::context::ProcessContext;
use crate::ui::{self, Menu, NO, Ui, YES};

const PROGRAM: &str = "implement-loop";

pub fn offer(
    context: &ProcessContext,
    ui: &Ui,
    settings: &Settings,
    brief: &Path,
    root: &Path,
) -> Result<u8> {
    let menu = Menu::new("Start the loop?")
        .item(None, "Not now", NO)
        .item(Some(None), "Yes, here", YES)
        .item(Some(Some("--detach")), "Yes, in the background", &["detach"]);
    // The brief is written, so an answer that never comes is no failure.
    let Some(detach) = ui.choose(&menu).ok().flatten() else {
        ui::print(&format!("Start the run with: {PROGRAM}{}", context.brief_argument(brief, root)));
        return Ok(context.interrupt.exit_code().unwrap_or(0));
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
