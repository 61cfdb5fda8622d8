//! Runs `Setup` so that what it starts, such as a database, goes on running under the watchdog.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::script::{Script, ScriptResult};
use crate::cancel::Cancel;
use crate::process::Runner;
use crate::{Error, Result, files};

/// The watchdog ends all that a command started once it exits. So this command runs `Setup`,
/// makes the file `$0` to say that it succeeded, and stays. It outlasts a `pkill sleep`.
const HOLDER: &str = r#""$@" || exit; : > "$0"; while sleep 86400 || [ $? -gt 128 ]; do :; done"#;
const LIFETIME: Duration = Duration::from_secs(365 * 24 * 3600);

/// What a `Setup` that succeeded has left running. It ends when this is dropped.
pub(super) struct Services {
    /// The `$PORT` that `Setup` had.
    pub port: u16,
    stop: Cancel,
    thread: Option<JoinHandle<Result<ScriptResult>>>,
}

impl Services {
    /// Runs `setup`, and returns its result only if it failed. `signal` is a path for our own use.
    pub fn start(
        mut setup: Script,
        port: u16,
        runner: &Runner,
        cancel: &Cancel,
        signal: &Path,
    ) -> Result<std::result::Result<Self, ScriptResult>> {
        files::remove(signal)?;
        let (timeout, stop, runner) = (setup.job.timeout, cancel.child(), runner.clone());
        let holder = ["-c".into(), HOLDER.into(), signal.into(), setup.job.program.clone().into()];
        setup.job.args.splice(..0, holder);
        (setup.job.timeout, setup.job.cancel) = (LIFETIME, stop.clone());
        let thread = Some(std::thread::spawn(move || setup.run(&runner)));
        let (mut services, started) = (Self { port, stop, thread }, Instant::now());
        while services.are_running() && !signal.exists() && started.elapsed() < timeout {
            std::thread::sleep(Duration::from_millis(5));
        }
        if signal.exists() {
            return Ok(Ok(services));
        }
        let result = services.end().filter(|_| !cancel.is_set());
        let mut result = result.unwrap_or_else(|| Err(Error::failed("interrupted")))?;
        result.timeout = timeout;
        Ok(Err(result))
    }

    pub fn are_running(&self) -> bool {
        self.thread.as_ref().is_some_and(|thread| !thread.is_finished())
    }

    fn end(&mut self) -> Option<Result<ScriptResult>> {
        self.stop.set();
        self.thread.take()?.join().ok()
    }
}

impl Drop for Services {
    fn drop(&mut self) {
        self.end();
    }
}

/// The files and folders in `checkout` that a process has open, or runs in. Only Linux can tell.
pub(super) fn paths_in_use(checkout: &Path) -> BTreeSet<PathBuf> {
    let Ok(checkout) = checkout.canonicalize() else { return BTreeSet::new() };
    let links = |process: PathBuf| {
        [files::children(&process.join("fd")), vec![process.join("cwd")]].concat()
    };
    let inside =
        |link: PathBuf| Some(link.read_link().ok()?.strip_prefix(&checkout).ok()?.to_owned());
    files::children(Path::new("/proc")).into_iter().flat_map(links).filter_map(inside).collect()
}
