//! `--push` and `--pr`: all that leaves this machine. No push is ever forced, so the remote is
//! what decides between two machines.

mod git;
pub mod issues;
mod mirror;
mod other_machine;
pub mod pull_request;

use donewhen_shared::Result;
use donewhen_shared::git::Repo;
use donewhen_shared::settings::Settings;

pub use git::{Pushed, Remote};
pub use mirror::Mirror;
pub use other_machine::{catch_up, running_elsewhere, set_aside};

/// Refuses, before anything is created, what would otherwise fail at the end of the night.
pub fn preflight(repo: &Repo, settings: &Settings, start_branch: &str) -> Result<()> {
    if settings.run.push || settings.run.pr {
        Remote::find(repo, settings, start_branch)?;
    }
    if settings.run.pr { pull_request::find_gh(repo).map(drop) } else { Ok(()) }
}
