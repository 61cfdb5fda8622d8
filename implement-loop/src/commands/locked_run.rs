//! Locks an existing run and reads it, for the commands that write to its record.

use std::fs::File;

use donewhen_shared::Result;
use donewhen_shared::git::Repo;
use donewhen_shared::process::Interrupt;
use donewhen_shared::record::Record;
use donewhen_shared::settings::Settings;

use super::context::CommandContext;
use crate::cli::RunArg;
use crate::driver::Run;
use crate::remote::{self, Remote};
use crate::store::RunFiles;

pub struct LockedRun {
    pub repo: Repo,
    pub record: Record,
    pub settings: Settings,
    pub lock: File,
}

impl LockedRun {
    pub fn take(context: &CommandContext, run: &RunArg) -> Result<Self> {
        let repo = context.repo()?;
        // The project's file was frozen with the run's settings, so later edits do not count.
        let settings = context.settings(None)?;
        let mut found = Record::find(&repo, run.stamp.as_deref());
        if found.is_err() && settings.run.push {
            let branch = repo.current_branch()?.unwrap_or_default();
            Remote::find(&repo, &settings, &branch)?.fetch_runs()?;
            found = Record::find(&repo, run.stamp.as_deref());
        }
        let stamp = found?.state.start.stamp.clone();
        let files = RunFiles::of(&repo, &stamp);
        let lock = files.lock()?;
        // The run may have recorded more before we got the lock.
        let record = Record::find(&repo, Some(&stamp))?;
        let settings = match files.settings() {
            Some(frozen) => settings.thaw(&frozen)?,
            // The run started on another machine, and its commands did not come with it.
            None => context.settings(Some(&repo))?.thaw_shared(&record.state.start.settings)?,
        };
        Ok(Self { record: remote::catch_up(&repo, &settings, record)?, repo, settings, lock })
    }

    pub fn check_remote(&self) -> Result<()> {
        remote::preflight(&self.repo, &self.settings, &self.record.state.start.start_branch)
    }

    pub fn reopen(&self) -> Result<Run> {
        Run::reopen(self.repo.clone(), &self.record, self.settings.clone(), Interrupt::listen()?)
    }
}
