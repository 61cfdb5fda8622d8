//! Keeps the brief's `Serve` up while checks run, and knows whether it still is.

use std::collections::VecDeque;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::lifecycle::Checkout;
use super::script::{Script, ScriptResult, free_port};
use crate::cancel::Cancel;
use crate::{Result, text};

const LONGEST_START: Duration = Duration::from_secs(180);
const LIFETIME: Duration = Duration::from_secs(7 * 24 * 3600);
const LINES_OF_LOG: usize = 40;

/// The brief's `Serve`, if it has one. It ends when this is dropped.
#[derive(Default)]
pub struct Served {
    port: u16,
    stop: Cancel,
    thread: Option<JoinHandle<Result<ScriptResult>>>,
    log: Arc<Mutex<VecDeque<String>>>,
    folder: String,
    /// Why it never answered.
    failed_start: Option<String>,
}

impl Checkout {
    /// Calls `work` once `Serve` answers, or has failed to.
    pub fn serving<T>(&mut self, work: impl FnOnce(&mut Self, &Served) -> Result<T>) -> Result<T> {
        let Some(source) = self.checkouts.bundle.brief.serve.clone() else {
            return work(self, &Served::default());
        };
        (self.port, self.holds) = (free_port()?, None);
        // A server that the script put in the background lives as long as the script does.
        let mut script =
            Script::new(&format!("{source}\nwait"), &self.folder(), self.env(), LIFETIME)?;
        let (stop, log) =
            (self.checkouts.cancel.child(), Arc::<Mutex<VecDeque<String>>>::default());
        (script.job.cancel, script.job.confinement) = (stop.clone(), self.check_confinement);
        let (runner, lines) = (self.checkouts.repo.runner.clone(), log.clone());
        let thread = Some(std::thread::spawn(move || {
            script.stream(&runner, &mut |line| {
                let mut lines = lines.lock().unwrap_or_else(PoisonError::into_inner);
                lines.push_back(line.to_owned());
                let excess = lines.len().saturating_sub(LINES_OF_LOG);
                lines.drain(..excess);
            })
        }));
        let folder = format!("{}/", self.folder().display());
        let mut served = Served { port: self.port, stop, thread, log, folder, failed_start: None };
        served.wait_for_port(LONGEST_START.min(self.checkouts.setup_timeout))?;
        self.served = self.stamp_changes()?.into_keys().map(Into::into).collect();
        let result = work(self, &served);
        drop(served);
        self.served.clear();
        self.undo()?;
        result
    }
}

impl Served {
    /// Why the server is not up now, with what it printed. `None` too if the brief has no `Serve`.
    pub fn failure(&self) -> Option<String> {
        let has_died = || self.thread.is_some() && !self.answers();
        let died = || {
            has_died()
                .then(|| format!("Serve no longer answers on $PORT. It printed:\n{}", self.log()))
        };
        self.failed_start.clone().or_else(died)
    }

    /// The end of what it has printed.
    pub fn log(&self) -> String {
        if self.thread.is_some() {
            // A server often closes the connection first, and prints its traceback after.
            std::thread::sleep(Duration::from_millis(100));
        }
        let lines = Vec::from_iter(self.log.lock().unwrap_or_else(PoisonError::into_inner).clone());
        self.tidied(&text::printable(&lines.join("\n")))
    }

    fn wait_for_port(&mut self, timeout: Duration) -> Result<()> {
        let started = Instant::now();
        while started.elapsed() < timeout
            && self.thread.as_ref().is_some_and(|it| !it.is_finished())
        {
            if self.answers() {
                return Ok(());
            }
            std::thread::sleep(Duration::from_millis(25));
        }
        let result = self.end().transpose()?;
        let how = match result.as_ref().map(|result| result.ending) {
            Some(crate::process::Ending::Exited(code)) => {
                format!("it ended first, with exit code {code}")
            }
            _ => format!("it had {}", text::duration(timeout)),
        };
        let output = self.tidied(&result.map(|result| result.output).unwrap_or_default());
        self.failed_start = Some(format!(
            "Serve never answered on $PORT: {how}. It printed:\n{}",
            output.trim_end()
        ));
        Ok(())
    }

    fn answers(&self) -> bool {
        let addresses: [SocketAddr; 2] =
            [(Ipv4Addr::LOCALHOST, self.port).into(), (Ipv6Addr::LOCALHOST, self.port).into()];
        addresses
            .iter()
            .any(|address| TcpStream::connect_timeout(address, Duration::from_secs(1)).is_ok())
    }

    /// Without what differs from one checkout to the next.
    fn tidied(&self, output: &str) -> String {
        text::clip(&output.replace(&self.port.to_string(), "$PORT").replace(&self.folder, ""), 2000)
    }

    fn end(&mut self) -> Option<Result<ScriptResult>> {
        self.stop.set();
        self.thread.take()?.join().ok()
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.end();
    }
}
