//! A process to run, and its result.

use std::ffi::OsString;
use std::fs::File;
use std::io::PipeReader;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use super::output::Bounded;
use crate::cancel::Cancel;
use crate::env::Env;

/// How often a waiting thread looks at deadlines and at requests to stop.
pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(25);

#[derive(Debug, Clone)]
pub struct Job {
    pub program: PathBuf,
    pub args: Vec<OsString>,
    pub folder: PathBuf,
    pub env: Env,
    pub stdin: Vec<u8>,
    /// For a job that must finish, takes the place of `stdin`. The process holds the file's lock
    /// until it ends, so it gets no watchdog to hold one.
    pub locked_stdin: Option<Arc<File>>,
    /// Takes the place of `stdin` for a process that is written to while it runs.
    pub piped_stdin: Option<Arc<PipeReader>>,
    pub timeout: Duration,
    /// Ends the process once it has printed nothing for this long.
    pub idle_timeout: Option<Duration>,
    /// Bytes of each stream to keep, from its start and its end.
    pub keep: usize,
    /// Sends stderr down stdout, so that the two keep their order.
    pub merge_stderr: bool,
    pub cancel: Cancel,
    pub supervision: Supervision,
    /// The watchdog enforces this, so it has no effect under [`Supervision::Group`].
    pub confinement: Confinement,
    /// Folders that the job must be able to write to, wherever they are.
    pub writable: Vec<PathBuf>,
    /// Folders that it must not write to, beside the user's project.
    pub read_only: Vec<PathBuf>,
}

/// What a job may do to the user's checkout, its `.git` and its other worktrees.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Confinement {
    /// It can read them, and cannot write to them.
    ProtectProject,
    /// The same, but it can read only `.git`, where [`super::Runner::can_hide_project`].
    HideProject,
    /// It can write only to `writable`, temporary folders and caches.
    WritableOnly,
    /// For a program that sets up a sandbox of its own. Where that cannot be done inside ours, it
    /// keeps its own, and the user's work is saved first.
    OwnSandbox,
    /// For our own commands, and for the user's notify command.
    Unconfined,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Supervision {
    /// A watchdog ends all that the process started, when it exits or when we die.
    Watchdog,
    /// For a command that runs no one else's code and soon ends by itself.
    Group,
    /// For a command that does harm if it stops midway: it is never signalled, and outlives us.
    Finish,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// What a reader of the output wants next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Continue,
    /// The result is in: end the process unless it exits within this time.
    EndWithin(Duration),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// Death by signal N reads as 128+N, as in a shell.
    Exited(i32),
    TimedOut,
    Idle,
    Cancelled,
    /// Ended after [`Flow::EndWithin`].
    Lingered,
}

#[derive(Debug)]
pub struct Output {
    pub ending: Ending,
    pub stdout: Bounded,
    pub stderr: Bounded,
    pub took: Duration,
}

impl Output {
    pub fn success(&self) -> bool {
        self.ending == Ending::Exited(0)
    }
}

impl Job {
    pub fn new(program: impl Into<PathBuf>, folder: &Path, env: Env, timeout: Duration) -> Self {
        Self {
            program: program.into(),
            args: Vec::new(),
            folder: folder.to_owned(),
            env,
            stdin: Vec::new(),
            locked_stdin: None,
            piped_stdin: None,
            timeout,
            idle_timeout: None,
            keep: 64 << 10,
            merge_stderr: false,
            cancel: Cancel::default(),
            supervision: Supervision::Watchdog,
            confinement: Confinement::ProtectProject,
            writable: Vec::new(),
            read_only: Vec::new(),
        }
    }

    pub fn unconfined(self) -> Self {
        Self { confinement: Confinement::Unconfined, ..self }
    }

    pub fn args<A: Into<OsString>>(mut self, args: impl IntoIterator<Item = A>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }
}

pub(super) fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0))
}
