//! Listens for signals. The first ends the agents and leaves the work resumable. A second Ctrl-C
//! exits at once, and leaves the clean-up to the watchdogs.

use std::process::Command;
use std::sync::{Arc, OnceLock};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::cancel::Cancel;
use crate::{Context, Result};

#[derive(Clone, Default)]
pub struct Interrupt {
    pub cancel: Cancel,
    signal: Arc<OnceLock<i32>>,
}

impl Interrupt {
    pub fn listen() -> Result<Self> {
        let wanted = [SIGINT, SIGTERM].into_iter().chain((!under_nohup()).then_some(SIGHUP));
        let mut signals = Signals::new(wanted).context("listen for signals")?;
        let interrupt = Self::default();
        let listener = interrupt.clone();
        std::thread::spawn(move || {
            for signal in signals.forever() {
                if listener.signal.set(signal).is_err() && signal == SIGINT {
                    std::process::exit(128 + signal);
                }
                listener.cancel.set();
            }
        });
        Ok(interrupt)
    }

    pub fn signal(&self) -> Option<i32> {
        self.signal.get().copied()
    }

    pub fn exit_code(&self) -> Option<u8> {
        self.signal().map(|signal| 128 + signal as u8)
    }
}

/// A child inherits an ignored signal, so a shell that survives its own SIGHUP shows that it is
/// ignored here. Asking the system directly would need `unsafe`.
fn under_nohup() -> bool {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", "kill -HUP $$"]).env_clear().output().is_ok_and(|it| it.status.success())
}
