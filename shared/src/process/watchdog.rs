//! The watchdog: a copy of the program that stands between it and one command. It ends all that
//! the command started when the command exits, when told to, or when the program dies.
//!
//! This file is the edge of a process of its own, so it reads arguments and reports on stderr.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use rustix::process::{self, Pid, WaitOptions};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::descendants::Finder;
use super::{Supervision, TICK};
use crate::env::Env;

/// Its own name keeps it alive through a `pkill implement-loop`.
const NAME: &str = "donewhen-watchdog";
const FLAG: &str = "--internal-watchdog";
const SURVEY_EVERY: Duration = Duration::from_secs(1);

pub(super) fn command(
    watchdog: &Path,
    supervision: Supervision,
    busy_lock: Option<&Path>,
    program: &Path,
) -> Command {
    let mode = if supervision == Supervision::Finish { "finish" } else { "guard" };
    let mut command = Command::new(watchdog);
    command.arg0(NAME).args([FLAG, mode, &std::process::id().to_string()]);
    command.arg(busy_lock.unwrap_or(Path::new(""))).arg(program);
    command
}

/// Returns the command's exit code if this process was started as a watchdog.
pub(crate) fn serve_as_watchdog_if_asked() -> Option<ExitCode> {
    let args: Vec<OsString> = std::env::args_os().skip(1).collect();
    let [flag, mode, owner, busy_lock, program, args @ ..] = &args[..] else { return None };
    if flag != FLAG {
        return None;
    }
    let owner = owner.to_str()?.parse().ok().and_then(Pid::from_raw);
    let mut command = Command::new(program);
    command.args(args);
    let code = watch(command, mode == "finish", owner, Path::new(busy_lock));
    Some(ExitCode::from(code.unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "could not start {}: {error}", program.display());
        127
    })))
}

fn watch(
    mut command: Command,
    must_finish: bool,
    owner: Option<Pid>,
    busy_lock: &Path,
) -> io::Result<u8> {
    // A new session has no terminal, and is out of reach of signals to the owner's group.
    process::setsid()?;
    let told_to_end = Arc::new(AtomicBool::new(false));
    for signal in [SIGTERM, SIGINT, SIGHUP] {
        signal_hook::flag::register(signal, told_to_end.clone())?;
    }
    let _busy = File::open(busy_lock).and_then(|file| file.lock_shared().map(|()| file));
    let unwanted = || told_to_end.load(Ordering::SeqCst) || process::getppid() != owner;
    if unwanted() {
        return Ok(143);
    }
    if must_finish {
        return Ok(super::exit_code(command.status()?) as u8);
    }

    let mut finder = Finder::for_this_process(&Env::new(std::env::vars_os()));
    let child = Pid::from_child(&command.env(finder.mark(), "1").process_group(0).spawn()?);
    let (sender, exit) = mpsc::channel();
    // Adopted orphans are ours to reap too.
    std::thread::spawn(move || {
        loop {
            match process::wait(WaitOptions::empty()) {
                Ok(Some((pid, status))) if pid == child => {
                    let signalled = status.terminating_signal().map(|signal| 128 + signal);
                    let _ = sender.send(status.exit_status().or(signalled).unwrap_or(1) as u8);
                }
                Ok(_) | Err(rustix::io::Errno::INTR) => {}
                Err(_) => break,
            }
        }
    });
    let mut surveyed = Instant::now();
    let code = loop {
        match exit.recv_timeout(TICK) {
            Ok(code) => break code,
            Err(_) if unwanted() => break 143,
            Err(_) if surveyed.elapsed() >= SURVEY_EVERY => {
                finder.survey();
                surveyed = Instant::now();
            }
            Err(_) => {}
        }
    };
    finder.end_all();
    Ok(code)
}
