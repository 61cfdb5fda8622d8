//! The watchdog: a copy of the program that stands between it and one command. It confines the
//! command, and ends all that it started when it exits, when told to, or when the program dies.
//!
//! It is a process of its own, so unlike the rest of this crate it reads arguments and prints.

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

use super::descendants::DescendantFinder;
use super::job::{POLL_INTERVAL, Supervision, exit_code};
use super::sandbox::Restriction;
use crate::OrLog;
use crate::env::Env;

/// Its own name keeps it alive through a `pkill implement-loop`.
const NAME: &str = "donewhen-watchdog";
const FLAG: &str = "--internal-watchdog";
const SCAN_INTERVAL: Duration = Duration::from_secs(1);

pub(super) fn command(
    watchdog: &Path,
    supervision: Supervision,
    busy_lock: Option<&Path>,
    restriction: Option<&Restriction>,
    program: &Path,
) -> Command {
    let mode = if supervision == Supervision::Finish { "finish" } else { "guard" };
    let mut command = Command::new(watchdog);
    command.arg0(NAME).args([FLAG, mode, &std::process::id().to_string()]);
    command.arg(busy_lock.unwrap_or(Path::new("")));
    command.args(restriction.iter().flat_map(|it| it.to_args())).arg("--").arg(program);
    command
}

/// Returns the command's exit code if this process was started as a watchdog.
pub(crate) fn serve_as_watchdog_if_asked() -> Option<ExitCode> {
    let args: Vec<OsString> = std::env::args_os().skip(1).collect();
    let [flag, mode, owner, busy_lock, rest @ ..] = &args[..] else { return None };
    if flag != FLAG {
        return None;
    }
    let owner = owner.to_str()?.parse().ok().and_then(Pid::from_raw);
    let (restriction, rest) = rest.split_at(rest.iter().position(|arg| arg == "--")?);
    let [_, program, args @ ..] = rest else { return None };
    let command = match restriction {
        [] => Ok(Command::new(program)),
        _ => Restriction::from_args(restriction)?.command(program),
    };
    let code = command.and_then(|mut command| {
        command.args(args);
        watch(command, mode == "finish", owner, Path::new(busy_lock))
    });
    Some(ExitCode::from(code.unwrap_or_else(|error| {
        writeln!(io::stderr(), "could not start {}: {error}", program.display()).or_log("print");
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
    let must_end = || told_to_end.load(Ordering::SeqCst) || process::getppid() != owner;
    if must_end() {
        return Ok(143);
    }
    if must_finish {
        return Ok(exit_code(command.status()?) as u8);
    }

    let mut finder = DescendantFinder::for_this_process(&Env::new(std::env::vars_os()));
    let child = Pid::from_child(&command.env(finder.mark(), "1").process_group(0).spawn()?);
    finder.include_group(child);
    let (sender, exit) = mpsc::channel();
    // Adopted orphans are ours to reap too.
    std::thread::spawn(move || {
        loop {
            match process::wait(WaitOptions::empty()) {
                Ok(Some((pid, status))) if pid == child => {
                    let signalled = status.terminating_signal().map(|signal| 128 + signal);
                    let code = status.exit_status().or(signalled).unwrap_or(1) as u8;
                    sender.send(code).or_log("report an exit that nobody waits for");
                }
                Ok(_) | Err(rustix::io::Errno::INTR) => {}
                Err(_) => break,
            }
        }
    });
    let mut last_scan = Instant::now();
    let code = loop {
        match exit.recv_timeout(POLL_INTERVAL) {
            Ok(code) => break code,
            Err(_) if must_end() => break 143,
            Err(_) if last_scan.elapsed() >= SCAN_INTERVAL => {
                finder.remember_living();
                last_scan = Instant::now();
            }
            Err(_) => {}
        }
    };
    finder.end_all();
    Ok(code)
}
