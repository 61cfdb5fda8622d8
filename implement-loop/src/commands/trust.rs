//! `trust`: approves the commands that a project's settings name.

use donewhen_shared::Result;
use donewhen_shared::record::Record;

use super::context::CommandContext;
use crate::view;

pub fn trust(context: &CommandContext, stamp: Option<&str>) -> Result<u8> {
    let repo = context.repo()?;
    // Without the user's own variables, which would hide the project's command only for now.
    let mut settings = context.project_settings(&repo)?;
    if stamp.is_some() {
        settings = settings.thaw_shared(&Record::find(&repo, stamp)?.state.start.settings)?;
    }
    let commands = settings.unapproved_commands();
    settings.approve_commands()?;
    view::print(&match commands[..] {
        [] => "No command waits for your approval.".to_owned(),
        _ => format!("Approved for this project:\n  {}", commands.join("\n  ")),
    });
    Ok(0)
}
