//! Other people's coding agents, run headless with the user's own login. Each prints a stream of
//! JSON events, and only its final event counts as success: all of them can exit 0 on a failure.

mod claude;
mod codex;
mod gemini;
mod opencode;

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

use super::classify;
use super::prices::Prices;
use crate::agent::call::Agent;
use crate::agent::call::Answer;
use crate::agent::call::Call;
use crate::env::Env;
use crate::process::{Ending, Flow, Job, Lines, Output, Runner, Stream};
use crate::record::Failure;
use crate::record::FailureKind;
use crate::{Context, Result, text};

/// In the order in which they are tried.
pub static MAKES: [&Make; 4] = [&claude::MAKE, &codex::MAKE, &opencode::MAKE, &gemini::MAKE];

/// How long a program may live on after its final event.
const GRACE: Duration = Duration::from_secs(5);
const LONGEST_EVENT: usize = 8 << 20;

/// What sets one program apart.
pub struct Make {
    pub name: &'static str,
    pub package: &'static str,
    pub login: &'static str,
    /// Variables that can take the place of a login.
    pub keys: &'static [&'static str],
    /// Cheap, mid-range and strong. `None` leaves the choice to the user's own configuration.
    pub models: Option<[&'static str; 3]>,
    pub reports_cost: bool,
    /// `None` if it cannot be told without a call.
    pub is_logged_in: fn(&Probe) -> Option<bool>,
    /// An exported key that the program prefers to the subscription that it is logged in to.
    pub shadowing_key: fn(&Probe) -> Option<&'static str>,
    attempt: fn(&Attempt) -> Result<Answer>,
}

/// Asks a program about itself.
pub struct Probe<'a> {
    pub path: &'a Path,
    pub env: &'a Env,
    pub runner: &'a Runner,
}

impl Probe<'_> {
    fn ask(&self, args: &[&str], without: &[&str]) -> Option<Output> {
        // Away from any project, whose settings are not to be run for a question.
        let (folder, env) = (Path::new("/"), self.env.clone().without(without));
        let job = Job::new(self.path, folder, env, Duration::from_secs(20)).args(args);
        self.runner.run(job).ok().filter(|output| matches!(output.ending, Ending::Exited(_)))
    }
}

pub struct Program {
    pub make: &'static Make,
    pub path: PathBuf,
    pub args: Vec<String>,
    pub prices: Prices,
    /// What the user lets a sandboxed command write to, besides the checkout.
    pub writable: Vec<PathBuf>,
}

impl Agent for Program {
    fn name(&self) -> &str {
        self.make.name
    }

    fn call(&self, call: &Call, activity: &dyn Fn(&str)) -> Answer {
        let attempt = |scratch: tempfile::TempDir| {
            (self.make.attempt)(&Attempt { program: self, call, scratch: scratch.path(), activity })
        };
        let attempted = call.scratch().and_then(attempt);
        let mut answer = attempted.unwrap_or_else(|error| Failure::from(error).into());
        if let Some(failure) = answer.failure.as_mut().filter(|it| it.hint.is_none()) {
            let Make { name, login, package, .. } = self.make;
            failure.hint = match failure.cause {
                FailureKind::Login => Some(format!("log in with `{login}`")),
                FailureKind::Credit => Some(format!("add credit to the account that {name} uses")),
                FailureKind::Rejected => Some(format!(
                    "check --model and --agent-args, or update {name}: `npm install -g {package}`"
                )),
                _ => None,
            };
        }
        answer
    }
}

/// One call to a program.
struct Attempt<'a> {
    program: &'a Program,
    call: &'a Call,
    scratch: &'a Path,
    activity: &'a dyn Fn(&str),
}

/// What a stream has said so far.
#[derive(Default)]
struct Heard {
    answer: Answer,
    /// The final event has come.
    finished: bool,
    /// Nothing more is wanted from the program.
    abandoned: bool,
    doing: Option<String>,
}

impl Attempt<'_> {
    fn job(&self) -> Job {
        self.call.job(&self.program.path)
    }

    fn file(&self, name: &str, content: &str) -> Result<PathBuf> {
        let path = self.scratch.join(name);
        std::fs::write(&path, content).context(format_args!("write {}", path.display()))?;
        Ok(path)
    }

    /// Moves a reading role to an empty folder, for a program that cannot be kept from obeying
    /// the one that it starts in. Returns the words that send it back to `files`.
    fn stand_outside(&self, job: &mut Job, files: &Path) -> Result<String> {
        job.folder = self.scratch.join("empty");
        std::fs::create_dir(&job.folder).context("make a temporary folder")?;
        let words = format!(
            "\n\nThe files are in {}, not in your working folder. Read them by their full paths.\n",
            files.display()
        );
        Ok(if self.call.task.role.has_tools() { words } else { String::new() })
    }

    /// Runs the program with the user's arguments last, and has `read` follow its events.
    fn follow(
        &self,
        job: Job,
        mut read: impl FnMut(&Value, &mut Heard),
    ) -> Result<(Answer, Ending)> {
        let (mut lines, mut heard) = (Lines::new(LONGEST_EVENT), Heard::default());
        let mut hear = |line: &str, heard: &mut Heard| {
            if let Ok(event) = serde_json::from_str(line) {
                read(&event, heard);
            }
            if let Some(doing) = heard.doing.take().filter(|it| !it.trim().is_empty()) {
                (self.activity)(&text::one_line(&doing, 200));
            }
        };
        let job = job.args(&self.program.args);
        let output = self.call.runner.stream(job, &mut |stream, bytes| {
            if stream == Stream::Stderr {
                return Flow::Continue;
            }
            let had_finished = heard.finished;
            lines.push(bytes, |line| hear(line, &mut heard));
            match (had_finished, heard.finished) {
                _ if heard.abandoned => Flow::EndWithin(Duration::ZERO),
                (false, true) => Flow::EndWithin(GRACE),
                // It has taken up work again.
                (true, false) => Flow::EndWithin(self.call.timeout),
                _ => Flow::Continue,
            }
        })?;
        lines.finish(|line| hear(line, &mut heard));

        let Heard { mut answer, finished, .. } = heard;
        if output.ending == Ending::Cancelled && (!finished || answer.failure.is_some()) {
            answer.failure = Some(Failure::cancelled());
        } else if !finished && answer.failure.is_none() {
            answer.failure = Some(match output.ending {
                Ending::Exited(code @ 1..) => classify::from_exit(code, &output.stderr.text()),
                ending => (self.call.cut_short(ending))
                    .unwrap_or(Failure::new(FailureKind::Transient, "ended without a result")),
            });
        }
        Ok((answer, output.ending))
    }
}

/// `--flag=VALUE`, which no value can turn into another flag.
fn flag(name: &str, value: impl AsRef<std::ffi::OsStr>) -> std::ffi::OsString {
    let mut flag = std::ffi::OsString::from(format!("--{name}="));
    flag.push(value);
    flag
}
