//! The locks in the folder of a run or a queue. The system drops a lock when its holder dies, so
//! none is ever stale.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use donewhen_shared::cancel::Cancel;
use donewhen_shared::{Error, Result, files};

/// A look at the lock by `status` holds it for an instant.
const LOCK_PATIENCE: Duration = Duration::from_millis(500);
const LEFTOVER_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub struct ProcessLock<'a>(pub(super) &'a Path);

impl ProcessLock<'_> {
    /// Takes it, once all that an earlier process started has gone.
    pub(super) fn take(self, is_taken: impl FnOnce() -> Error) -> Result<File> {
        let lock = files::lock_file(&self.0.join("lock"))?;
        if !files::lock_within(&lock, LOCK_PATIENCE, &Cancel::default()) {
            return Err(is_taken());
        }
        if !files::lock_within(
            &files::lock_file(&self.busy())?,
            LEFTOVER_PATIENCE,
            &Cancel::default(),
        ) {
            return Err(Error::failed("a command that was started earlier has not ended yet")
                .hint("try again in a moment"));
        }
        Ok(lock)
    }

    pub fn is_running(self) -> bool {
        File::open(self.0.join("lock")).is_ok_and(|lock| lock.try_lock_shared().is_err())
    }

    /// The file that each process that the holder starts keeps locked.
    pub fn busy(self) -> PathBuf {
        self.0.join("busy")
    }

    /// What the holder prints, if it is detached.
    pub fn log(self) -> PathBuf {
        self.0.join("output.log")
    }
}
