//! Runs an agent CLI once, and reads its stream of JSON events. Only the final event counts as
//! success, because each of these programs can exit 0 on a failure.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;

use crate::agent::call::{Answer, Call};
use crate::agent::prices::Prices;
use crate::process::{Ending, Flow, Job, Lines, Stream};
use crate::record::Failure;
use crate::{Result, files, text};

/// How long a program may keep running after its final event.
const GRACE: Duration = Duration::from_secs(5);
const MAX_EVENT_BYTES: usize = 8 << 20;

/// Where a program is installed, and the user's settings for it.
pub struct ProgramConfig {
    pub path: PathBuf,
    pub args: Vec<String>,
    pub prices: Prices,
    /// An exported key that the program would prefer to the user's login.
    pub unused_key: Option<&'static str>,
}

pub struct Attempt<'a> {
    pub config: &'a ProgramConfig,
    pub call: &'a Call,
    /// A private folder outside the call's own, for the files that configure the program.
    pub scratch: &'a Path,
    pub activity: &'a dyn Fn(&str),
}

/// What the events have reported so far.
#[derive(Default)]
pub struct StreamState {
    pub answer: Answer,
    /// The final event has arrived.
    pub finished: bool,
    /// The program is to be ended at once.
    pub abandoned: bool,
    /// A line for the live view.
    pub activity: Option<String>,
}

impl Attempt<'_> {
    pub fn job(&self) -> Job {
        let mut job = self.call.job(&self.config.path);
        job.env = job.env.without(self.config.unused_key.as_slice());
        job
    }

    pub fn file(&self, name: &str, content: &str) -> Result<PathBuf> {
        let path = self.scratch.join(name);
        files::write(&path, content).map(|()| path)
    }

    /// For a program that always loads the settings of the folder that it starts in. Returns the
    /// addition to the prompt that says where the `project` is.
    pub fn start_in_empty_folder(&self, job: &mut Job, project: &Path) -> Result<String> {
        job.folder = self.scratch.join("empty");
        files::create_folder(&job.folder)?;
        let note = format!(
            "\n\nThe files are in {}, not in your working folder. Read them by their full paths.\n",
            project.display()
        );
        Ok(if self.call.task.role.has_tools() { note } else { String::new() })
    }

    /// Runs the job with the user's arguments last. A line that is no `Event` is skipped.
    pub fn stream<Event: DeserializeOwned>(
        &self,
        job: Job,
        mut on_event: impl FnMut(Event, &mut StreamState),
    ) -> Result<(Answer, Ending)> {
        let (mut lines, mut state) = (Lines::new(MAX_EVENT_BYTES), StreamState::default());
        let mut on_line = |line: &str, state: &mut StreamState| {
            if let Ok(event) = serde_json::from_str(line).and_then(serde_json::from_value) {
                on_event(event, state);
            }
            if let Some(activity) = state.activity.take().filter(|it| !it.trim().is_empty()) {
                (self.activity)(&text::one_line(&activity, 200));
            }
        };
        let output = self.call.stream(job.args(&self.config.args), &mut |stream, bytes| {
            if stream == Stream::Stderr {
                return Flow::Continue;
            }
            let had_finished = state.finished;
            lines.push(bytes, |line| on_line(line, &mut state));
            match (had_finished, state.finished) {
                _ if state.abandoned => Flow::EndWithin(Duration::ZERO),
                (false, true) => Flow::EndWithin(GRACE),
                // The program has started another turn.
                (true, false) => Flow::EndWithin(self.call.timeout),
                _ => Flow::Continue,
            }
        })?;
        lines.finish(|line| on_line(line, &mut state));

        let StreamState { mut answer, finished, .. } = state;
        if output.ending == Ending::Cancelled && (!finished || answer.failure.is_some()) {
            answer.failure = Some(Failure::cancelled());
        } else if !finished && answer.failure.is_none() {
            answer.failure = Some(self.call.early_end(&output));
        }
        Ok((answer, output.ending))
    }
}

/// `--flag=VALUE`, which no value can turn into another flag.
pub fn flag(name: &str, value: impl AsRef<OsStr>) -> OsString {
    [format!("--{name}=").as_ref(), value.as_ref()].join(OsStr::new(""))
}
