//! Starts a job, reads its output, and ends it when its time is up.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};
use tempfile::tempfile;

use super::descendants::DescendantFinder;
use super::job::{
    Confinement, Ending, Flow, Job, Output, POLL_INTERVAL, Stream, Supervision, exit_code,
};
use super::output::Bounded;
use super::sandbox::{Mechanism, Restriction, Sandbox};
use super::watchdog;
use crate::env::Env;
use crate::{Context, Error, OrLog, Result};

/// How long a pipe may stay open, and silent, after its process has gone.
const DRAIN: Duration = Duration::from_millis(500);

/// Starts processes.
#[derive(Debug, Clone, Default)]
pub struct Runner {
    watchdog: Option<PathBuf>,
    busy_lock: Option<PathBuf>,
    pub sandbox: Arc<Sandbox>,
}

enum ChildEvent {
    Data(Stream, Vec<u8>),
    Closed,
    Exited(std::io::Result<ExitStatus>),
}

impl Runner {
    /// A runner whose watchdogs are copies of this program, which must call
    /// [`crate::program::start`] first thing. The default runner, for unit tests, has none.
    pub fn for_this_program(env: &Env) -> Result<Self> {
        // This link still works after an upgrade has replaced the program in mid-run.
        let link = Path::new("/proc/self/exe");
        let program = if link.exists() { Ok(link.to_owned()) } else { std::env::current_exe() };
        let watchdog = Some(program.context("find this program")?);
        Ok(Self { watchdog, busy_lock: None, sandbox: Arc::new(Sandbox::new(env)) })
    }

    /// Each watchdog holds a shared lock on this file until all its processes are gone, so
    /// whoever takes over after a crash can wait for that.
    pub fn with_busy_lock(self, path: PathBuf) -> Self {
        Self { busy_lock: Some(path), ..self }
    }

    /// How jobs are confined. The first call finds that out.
    pub fn mechanism(&self) -> Result<Mechanism> {
        match self.watchdog {
            Some(_) => self.sandbox.mechanism(&|job, restriction| self.probe(job, restriction)),
            None => Ok(Mechanism::SavedCopy),
        }
    }

    /// Whether [`Confinement::HideProject`] hides anything here.
    pub fn can_hide_project(&self) -> bool {
        self.mechanism().is_ok_and(|it| it != Mechanism::SavedCopy) && self.sandbox.is_hideable()
    }

    pub fn run(&self, job: Job) -> Result<Output> {
        self.stream(job, &mut |_, _| Flow::Continue)
    }

    /// Runs a job, and shows `reader` the output as it comes.
    pub fn stream(
        &self,
        mut job: Job,
        reader: &mut dyn FnMut(Stream, &[u8]) -> Flow,
    ) -> Result<Output> {
        if job.confinement == Confinement::Unconfined || self.watchdog_for(&job).is_none() {
            return self.execute(job, None, reader);
        }
        match self.sandbox.restriction(&mut job, &|job, it| self.probe(job, it))? {
            Some(restriction) => self.execute(job, Some(&restriction), reader),
            None => self.sandbox.with_saved_copy(|| self.execute(job, None, reader))?,
        }
    }

    fn probe(&self, job: Job, restriction: &Restriction) -> bool {
        let output = self.execute(job, Some(restriction), &mut |_, _| Flow::Continue);
        let complaint = output.as_ref().map(|output| output.stderr.text());
        tracing::debug!(mechanism = %restriction.mechanism, ?complaint, "probed");
        output.is_ok_and(|output| output.success())
    }

    fn execute(
        &self,
        mut job: Job,
        restriction: Option<&Restriction>,
        reader: &mut dyn FnMut(Stream, &[u8]) -> Flow,
    ) -> Result<Output> {
        let command = self.command(&job, restriction)?;
        if job.supervision == Supervision::Finish {
            return Self::finish(command, &job);
        }
        let started = Instant::now();
        // The queue is short because the allocator keeps the memory that each thread once used.
        let (sender, events) = mpsc::sync_channel(1);
        let (mut child, mut open_pipes) = Self::spawn(command, &job, &sender)?;
        let process = Pid::from_child(&child);
        if let Some(mut stdin) = child.stdin.take() {
            let input = std::mem::take(&mut job.stdin);
            // A process is free not to read its input.
            std::thread::spawn(move || stdin.write_all(&input).ok());
        }
        std::thread::spawn(move || sender.send(ChildEvent::Exited(child.wait())).ok());

        let (mut stdout, mut stderr) = (Bounded::new(job.keep), Bounded::new(job.keep));
        let (mut last_output, mut linger_until) = (started, None);
        let (mut ended, mut exited) = (None, None::<(ExitStatus, Instant)>);
        while exited.is_none_or(|(_, at)| open_pipes > 0 && still_draining(at, last_output)) {
            match events.recv_timeout(POLL_INTERVAL) {
                Ok(ChildEvent::Data(stream, bytes)) => {
                    if stream == Stream::Stdout { &mut stdout } else { &mut stderr }.push(&bytes);
                    if let Flow::EndWithin(grace) = reader(stream, &bytes) {
                        linger_until = Some(Instant::now() + grace);
                    }
                    last_output = Instant::now();
                }
                Ok(ChildEvent::Closed) => open_pipes -= 1,
                Ok(ChildEvent::Exited(status)) => {
                    exited = Some((status.context("wait for a process")?, Instant::now()));
                }
                Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) => {}
            }
            if ended.is_none() && exited.is_none() {
                ended = reason_to_end(&job, started, last_output, linger_until);
                if ended.is_some() {
                    self.end(&job, process);
                }
            }
        }
        let status = exited.map(|(status, _)| status).unwrap_or_default();
        if self.watchdog_for(&job).is_some() && status.signal().is_some() {
            // Something killed the watchdog itself, so we end what it started.
            DescendantFinder::marked(&job.env, process).end_all();
        }
        let ending = ended.unwrap_or(Ending::Exited(exit_code(status)));
        tracing::debug!(program = ?job.program, ?ending, took = ?started.elapsed());
        Ok(Output { ending, stdout, stderr, took: started.elapsed() })
    }

    fn spawn(
        mut command: Command,
        job: &Job,
        sender: &SyncSender<ChildEvent>,
    ) -> Result<(Child, usize)> {
        let pipe = |stream| -> Result<std::io::PipeWriter> {
            let (reader, writer) = std::io::pipe().context("make a pipe")?;
            let sender = sender.clone();
            std::thread::spawn(move || forward(reader, stream, &sender));
            Ok(writer)
        };
        let stdout = pipe(Stream::Stdout)?;
        let (stderr, pipes) = if job.merge_stderr {
            (stdout.try_clone().context("make a pipe")?, 1)
        } else {
            (pipe(Stream::Stderr)?, 2)
        };
        let stdin = match &job.piped_stdin {
            Some(pipe) => pipe.try_clone().context("make a pipe")?.into(),
            None if job.stdin.is_empty() => Stdio::null(),
            None => Stdio::piped(),
        };
        let child = command.stdin(stdin).stdout(stdout).stderr(stderr).spawn();
        Ok((child.context(format_args!("start {}", job.program.display()))?, pipes))
    }

    /// Runs a job that must finish. It gets files, because pipes would break if we died.
    fn finish(mut command: Command, job: &Job) -> Result<Output> {
        let started = Instant::now();
        let read_back = |mut file: File| -> std::io::Result<Bounded> {
            let (mut printed, mut kept) = (Vec::new(), Bounded::new(job.keep));
            file.rewind()?;
            file.take(job.keep as u64).read_to_end(&mut printed)?;
            kept.push(&printed);
            Ok(kept)
        };
        let mut run = || -> std::io::Result<Output> {
            let stdin = match &job.locked_stdin {
                Some(file) => rewound(file)?,
                None => {
                    let mut file = tempfile()?;
                    file.write_all(&job.stdin)?;
                    rewound(&file)?
                }
            };
            let (stdout, stderr) = (tempfile()?, tempfile()?);
            command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
            let ending = Ending::Exited(exit_code(command.status()?));
            let (stdout, stderr) = (read_back(stdout)?, read_back(stderr)?);
            Ok(Output { ending, stdout, stderr, took: started.elapsed() })
        };
        run().context(format_args!("run {}", job.program.display()))
    }

    fn command(&self, job: &Job, restriction: Option<&Restriction>) -> Result<Command> {
        let program = match job.program.to_str().filter(|name| !name.contains('/')) {
            Some(name) => job.env.which(name).ok_or_else(|| {
                Error::failed(format!("`{name}` is not on PATH")).hint("install it, or fix PATH")
            })?,
            None => job.program.clone(),
        };
        let mut command = match self.watchdog_for(job) {
            Some(watchdog) => {
                let busy_lock = self.busy_lock.as_deref();
                watchdog::command(watchdog, job.supervision, busy_lock, restriction, &program)
            }
            None => {
                let mut command = Command::new(program);
                command.process_group(0);
                command
            }
        };
        command.args(&job.args).current_dir(&job.folder).env_clear().envs(job.env.iter());
        command.env("PWD", &job.folder);
        Ok(command)
    }

    fn watchdog_for(&self, job: &Job) -> Option<&Path> {
        let needs_one = job.supervision != Supervision::Group && job.locked_stdin.is_none();
        self.watchdog.as_deref().filter(|_| needs_one)
    }

    fn end(&self, job: &Job, process: Pid) {
        let signalled = match self.watchdog_for(job) {
            Some(_) => rustix::process::kill_process(process, Signal::TERM),
            None => rustix::process::kill_process_group(process, Signal::KILL),
        };
        signalled.or_log("signal a process that may just have exited");
    }
}

fn rewound(mut file: &File) -> std::io::Result<File> {
    file.rewind()?;
    file.try_clone()
}

fn reason_to_end(
    job: &Job,
    started: Instant,
    last_output: Instant,
    linger_until: Option<Instant>,
) -> Option<Ending> {
    if job.cancel.is_set() {
        Some(Ending::Cancelled)
    } else if linger_until.is_some_and(|deadline| Instant::now() >= deadline) {
        Some(Ending::Lingered)
    } else if started.elapsed() >= job.timeout {
        Some(Ending::TimedOut)
    } else {
        job.idle_timeout.filter(|idle| last_output.elapsed() >= *idle).map(|_| Ending::Idle)
    }
}

fn still_draining(exited: Instant, last_output: Instant) -> bool {
    exited.max(last_output).elapsed() < DRAIN && exited.elapsed() < DRAIN * 10
}

fn forward(mut pipe: impl Read, stream: Stream, sender: &SyncSender<ChildEvent>) {
    let mut buffer = vec![0; 64 << 10];
    loop {
        match pipe.read(&mut buffer) {
            Err(error) if error.kind() == std::io::ErrorKind::Interrupted => {}
            Ok(0) | Err(_) => break,
            Ok(length) => {
                if sender.send(ChildEvent::Data(stream, buffer[..length].to_vec())).is_err() {
                    return;
                }
            }
        }
    }
    sender.send(ChildEvent::Closed).or_log("report a pipe that closed late");
}
