//! Running a brief's shell in a checkout: checks, `Setup`, `Teardown` and `Serve`.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

use super::Checkout;
use crate::cancel::Cancel;
use crate::env::Env;
use crate::process::{Ending, Flow, Job, Lines, Runner};
use crate::test_results::count::TestCount;
use crate::{Context, Error, Result, files, text};

const SERVE_PATIENCE: Duration = Duration::from_secs(180);
const SERVE_LIFETIME: Duration = Duration::from_secs(7 * 24 * 3600);

/// How a script went.
#[derive(Debug, Clone)]
pub struct ScriptResult {
    pub ending: Ending,
    /// Both streams: printable, bounded, and with no path that differs between checkouts.
    pub output: String,
    /// How many tests its runners say that they ran.
    pub tests: Option<u64>,
    pub took: Duration,
    pub(super) timeout: Duration,
}

/// A running `Serve`, which ends when dropped.
struct Server {
    stop: Cancel,
    thread: Option<JoinHandle<Result<ScriptResult>>>,
}

pub(super) struct Script {
    pub job: Job,
    /// An argument could not hold a long script.
    file: NamedTempFile,
}

impl ScriptResult {
    pub fn succeeded(&self) -> bool {
        self.ending == Ending::Exited(0)
    }

    pub fn describe_ending(&self) -> String {
        match self.ending {
            Ending::Exited(code) => format!("exit code {code}"),
            _ => format!("ended at its time limit of {}", text::duration(self.timeout)),
        }
    }

    /// What it printed, then how it ended.
    pub fn report(&self) -> String {
        let report = format!("{}\n[{}]", self.output.trim_end(), self.describe_ending());
        report.trim_start_matches('\n').to_owned()
    }
}

impl Script {
    pub fn new(source: &str, folder: &Path, env: Env, timeout: Duration) -> Result<Self> {
        let file = NamedTempFile::new().context("make a temporary file")?;
        files::write(file.path(), format!("{source}\n"))?;
        let (shell, options) = match env.which("bash") {
            Some(bash) => (bash, &["-eo", "pipefail"][..]),
            None => (env.which("sh").unwrap_or("/bin/sh".into()), &["-e"][..]),
        };
        let mut job = Job::new(shell, folder, env, timeout).args(options).args([file.path()]);
        job.merge_stderr = true;
        Ok(Self { job, file })
    }

    pub fn run(self, runner: &Runner) -> Result<ScriptResult> {
        let assets = super::provision::assets_name(&self.job.env);
        let (timeout, folder) = (self.job.timeout, self.job.folder.display().to_string());
        let (mut lines, mut tests) = (Lines::new(2000), TestCount::default());
        let output = runner.stream(self.job, &mut |_, bytes| {
            lines.push(bytes, |line| tests.read(line));
            Flow::Continue
        })?;
        lines.finish(|line| tests.read(line));
        let printed =
            (output.stdout.text().replace(&*self.file.path().to_string_lossy(), "script"))
                .replace(&assets, super::provision::USUAL_ASSETS)
                .replace(&format!("{folder}/"), "")
                .replace(&folder, ".");
        let (ending, took) = (output.ending, output.took);
        Ok(ScriptResult { ending, output: printed, tests: tests.total(), took, timeout })
    }
}

impl Checkout {
    /// Runs shell in the brief's folder. Being cancelled is an error, never a result.
    pub fn run(
        &mut self,
        source: &str,
        timeout: Duration,
        extra: &[(&str, &Path)],
    ) -> Result<ScriptResult> {
        let env = extra.iter().fold(self.env(), |env, (name, value)| env.with(name, value));
        self.holds = None;
        files::create_folder(&self.folder())?;
        let mut script = Script::new(source, &self.folder(), env, timeout)?;
        script.job.cancel = self.checkouts.cancel.clone();
        let ran = script.run(&self.checkouts.repo.runner)?;
        if self.checkouts.cancel.is_set() { Err(Error::failed("interrupted")) } else { Ok(ran) }
    }

    /// Calls `work` while the brief's `Serve`, if it has one, is up. `work` is told if the server
    /// did not come up, and why.
    pub fn serving<T, E: From<Error>>(
        &mut self,
        work: impl FnOnce(&mut Self, Option<&str>) -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        let Some(source) = self.checkouts.bundle.brief.serve.clone() else {
            return work(self, None);
        };
        self.port = free_port()?;
        // A server that the script put in the background lives as long as the script does.
        let source = format!("{source}\nwait");
        let mut script = Script::new(&source, &self.folder(), self.env(), SERVE_LIFETIME)?;
        let stop = self.checkouts.cancel.child();
        script.job.cancel = stop.clone();
        let runner = self.checkouts.repo.runner.clone();
        let thread = Some(std::thread::spawn(move || script.run(&runner)));
        let mut server = Server { stop, thread };
        let failure =
            server.await_port(self.port, SERVE_PATIENCE.min(self.checkouts.setup_timeout))?;
        self.served = self.stamp_changes()?.into_keys().map(Into::into).collect();
        let result = work(self, failure.as_deref());
        drop(server);
        self.served.clear();
        self.undo()?;
        result
    }
}

impl Server {
    fn await_port(&mut self, port: u16, patience: Duration) -> Result<Option<String>> {
        let addresses: [SocketAddr; 2] =
            [(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()];
        let answers = |address| TcpStream::connect_timeout(address, Duration::from_secs(1)).is_ok();
        let started = Instant::now();
        while started.elapsed() < patience
            && self.thread.as_ref().is_some_and(|it| !it.is_finished())
        {
            if addresses.iter().any(answers) {
                return Ok(None);
            }
            std::thread::sleep(Duration::from_millis(25));
        }
        let ran = self.end().transpose()?;
        let how = match ran.as_ref().map(|ran| ran.ending) {
            Some(Ending::Exited(code)) => format!("it ended first, with exit code {code}"),
            _ => format!("it had {}", text::duration(patience)),
        };
        let output = ran.map(|ran| ran.output).unwrap_or_default();
        Ok(Some(format!(
            "Serve never answered on $PORT: {how}. It printed:\n{}",
            text::clip(&output.replace(&port.to_string(), "$PORT"), 2000)
        )))
    }

    fn end(&mut self) -> Option<Result<ScriptResult>> {
        self.stop.set();
        self.thread.take()?.join().ok()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.end();
    }
}

pub(super) fn free_port() -> Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
    Ok(listener.and_then(|it| it.local_addr()).context("find a free port")?.port())
}
