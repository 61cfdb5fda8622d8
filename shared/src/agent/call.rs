//! One call to an agent: what it is asked, and what comes back.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::classify;
use super::tool_log::ToolLog;
use crate::cancel::Cancel;
use crate::env::Env;
use crate::ids::DefinitionId;
use crate::process::{Ending, Flow, Job, Lines, Output, Runner, Stream};
use crate::record::{Failure, FailureKind, Usage};
use crate::role::{Effort, Role};
use crate::{Result, text};

const LONGEST_SCANNED_LINE: usize = 64 << 10;
/// The activity of an agent that will report again as soon as its model starts to answer.
pub(super) const AWAITING_MODEL: &str = "waiting for the model";

pub trait Agent: Send + Sync {
    /// As `--agent` takes it; `command` for `--agent-command`.
    fn name(&self) -> &str;

    /// One call with a fresh context. `activity` is told what the agent is doing now.
    fn call(&self, call: &Call, activity: &dyn Fn(&str)) -> Answer;

    /// Whether `activity` is told as soon as the work begins.
    fn reports_start(&self) -> bool {
        true
    }
}

/// What a program wants of an agent. It may take several calls.
#[derive(Debug, Clone)]
pub struct AgentTask {
    pub role: Role,
    pub round: u32,
    pub definitions: Vec<DefinitionId>,
    /// With the role's skill at its start.
    pub prompt: String,
    pub folder: PathBuf,
    /// The whole environment, with `$ASSETS`, `$PORT` and their like already in it.
    pub env: Env,
    /// Evidence in `folder`, by relative path. Images must reach the model as images.
    pub attachments: Vec<String>,
    /// Folders outside `folder` that the role must write to, such as `$CAPTURES`.
    pub writable: Vec<PathBuf>,
    /// Set when the reply must be JSON.
    pub schema: Option<serde_json::Value>,
    /// For a polisher, the run's commits: `BASE..HEAD`.
    pub range: Option<String>,
    /// How often builders have failed at its definitions, which raises the effort.
    pub failures: u32,
    /// Takes the place of `call-timeout`.
    pub timeout: Option<Duration>,
    /// Set by a call whose output shows a refused write to the user's checkout.
    pub refused_write: Arc<AtomicBool>,
}

/// One attempt at a task, by one model.
#[derive(Debug, Clone)]
pub struct Call {
    pub task: AgentTask,
    pub model: Option<String>,
    pub effort: Effort,
    pub timeout: Duration,
    pub idle_timeout: Duration,
    pub dollars_left: Option<f64>,
    pub cancel: Cancel,
    pub runner: Runner,
}

impl AgentTask {
    pub fn new(role: Role, folder: &Path, env: Env, prompt: String) -> Self {
        Self {
            role,
            round: 0,
            definitions: Vec::new(),
            prompt,
            folder: folder.to_owned(),
            env: env.without(&["OLDPWD"]),
            attachments: Vec::new(),
            writable: Vec::new(),
            schema: None,
            range: None,
            failures: 0,
            timeout: None,
            refused_write: Arc::default(),
        }
    }

    /// Whether an agent at this task tried to write to the user's checkout, and was refused.
    pub fn tried_users_checkout(&self) -> bool {
        self.refused_write.load(Ordering::Relaxed)
    }
}

/// The result of a call. A failed call may still have a reply and a cost.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Answer {
    pub reply: String,
    pub failure: Option<Failure>,
    pub usage: Usage,
    /// Tools that the agent was refused, such as `Bash (touch b.txt)`.
    pub denied: Vec<String>,
    pub tools: ToolLog,
    /// What to tell the user once, such as a fall-back to another protocol.
    pub notices: Vec<String>,
}

impl From<Failure> for Answer {
    fn from(failure: Failure) -> Self {
        Self { failure: Some(failure), ..Self::default() }
    }
}

impl Call {
    /// A process in the call's folder, under its deadlines.
    pub(super) fn job(&self, program: impl Into<PathBuf>) -> Job {
        // Our stop hook may be installed in the agent, and stays silent where it finds this.
        let env = self.task.env.clone().with("LOOP_ROLE", self.task.role.name());
        let job = Job::new(program, &self.task.folder, env, self.timeout);
        let (cancel, writable) = (self.cancel.clone(), self.task.writable.clone());
        Job { idle_timeout: Some(self.idle_timeout), cancel, writable, ..job }
    }

    /// Runs an agent or one of its commands, and shows `reader` the output as it comes.
    pub(super) fn stream(
        &self,
        job: Job,
        reader: &mut dyn FnMut(Stream, &[u8]) -> Flow,
    ) -> Result<Output> {
        let mut lines = [Lines::new(LONGEST_SCANNED_LINE), Lines::new(LONGEST_SCANNED_LINE)];
        let scan = |line: &str| {
            if self.runner.sandbox.shows_refused_write(line) {
                self.task.refused_write.store(true, Ordering::Relaxed);
            }
        };
        let output = self.runner.stream(job, &mut |stream, bytes| {
            lines[stream as usize].push(bytes, scan);
            reader(stream, bytes)
        });
        lines.iter_mut().for_each(|rest| rest.finish(scan));
        output
    }

    /// The failure of a program that ended before it gave its result.
    pub(super) fn early_end(&self, output: &Output) -> Failure {
        match output.ending {
            Ending::Exited(code @ 1..) => classify::from_exit(code, &output.stderr.text()),
            ending => (self.interruption(ending))
                .unwrap_or(Failure::new(FailureKind::Transient, "ended without a result")),
        }
    }

    /// The failure, if a deadline or a cancellation ended the agent.
    pub(super) fn interruption(&self, ending: Ending) -> Option<Failure> {
        match ending {
            Ending::Cancelled => Some(Failure::cancelled()),
            Ending::TimedOut => Some(self.timeout_failure()),
            Ending::Idle => Some(self.idle_failure()),
            Ending::Exited(_) | Ending::Lingered => None,
        }
    }

    pub(super) fn timeout_failure(&self) -> Failure {
        let message = format!("timed out after {}", text::duration(self.timeout));
        Failure::new(FailureKind::Transient, &message).hint("--call-timeout gives it longer")
    }

    pub(super) fn idle_failure(&self) -> Failure {
        Failure::silence(self.idle_timeout)
    }

    /// For an agent that cannot be handed the schema any other way.
    pub(super) fn schema_instruction(&self) -> String {
        let render = |it| format!("\n\nReply with one JSON object that fits this schema:\n{it}\n");
        self.task.schema.as_ref().map(render).unwrap_or_default()
    }
}
