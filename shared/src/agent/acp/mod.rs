//! Agents that speak version 1 of the Agent Client Protocol: JSON-RPC on stdin and stdout, a message
//! a line. The protocol's own crate needs an async runtime, and a call here is one short exchange.

mod messages;
mod programs;
mod session;

use std::io::Write;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use serde_json::Value;

use super::call::{Agent, Answer, Call};
use super::prices::Prices;
use crate::process::{Ending, Flow, Job, Lines, Stream};
use crate::record::{Failure, FailureKind};
use crate::role::Role;
use crate::{Context, Result, files, text};
pub use programs::{ACP_PROGRAMS, AcpProgram};
use session::Session;

/// How long a program may keep running once its input is closed.
const GRACE: Duration = Duration::from_secs(5);
const MAX_MESSAGE_BYTES: usize = 8 << 20;

pub struct AcpAgent {
    /// `None` for the user's own command.
    pub program: Option<&'static AcpProgram>,
    /// Shell. The `args` are its `"$@"`.
    pub line: String,
    pub args: Vec<String>,
    pub prices: Prices,
}

impl Agent for AcpAgent {
    fn name(&self) -> &str {
        self.program.map_or("acp", |program| program.name)
    }

    fn call(&self, call: &Call, activity: &dyn Fn(&str)) -> Answer {
        let mut answer =
            self.run(call, activity).unwrap_or_else(|error| Failure::from(error).into());
        if let Some(failure) = answer.failure.as_mut().filter(|it| it.hint.is_none()) {
            failure.hint = match (failure.cause, self.program) {
                (FailureKind::Login, Some(program)) => {
                    Some(format!("log in with `{}`", program.login))
                }
                (FailureKind::Login, None) => {
                    Some("log in to the program that --agent-acp runs".into())
                }
                (FailureKind::Rejected, _) => Some("check --model and --agent-args".into()),
                (FailureKind::Credit, _) => Some("add credit to the agent's account".into()),
                (FailureKind::Transient, None) => Some(
                    "does the command speak the Agent Client Protocol on stdin and stdout?".into(),
                ),
                _ => None,
            };
        }
        answer
    }
}

impl AcpAgent {
    fn run(&self, call: &Call, activity: &dyn Fn(&str)) -> Result<Answer> {
        let (mut job, empty, mut prompt) =
            (self.job(call), files::temporary_folder()?, call.task.prompt.clone());
        // An agent obeys the instructions in the folder that it starts in, which a builder may have written.
        if call.task.role == Role::Gate {
            job.folder = empty.path().to_owned();
            prompt += &format!(
                "\n\nThe files are in {}, not in your working folder. They cannot be changed.\n",
                call.task.folder.display()
            );
        }
        let (pipe, mut input) = std::io::pipe().context("make a pipe")?;
        job.piped_stdin = Some(Arc::new(pipe));
        let (sender, outgoing) = mpsc::channel::<Value>();
        // A long prompt fills the pipe, and the agent's output must be read meanwhile.
        std::thread::spawn(move || outgoing.iter().try_for_each(|it| writeln!(input, "{it}")));
        let picks_model = self.program.is_none_or(|it| it.model_flag.is_none());
        let mut session = Session::start(
            call,
            &job.folder,
            prompt + &call.schema_instruction(),
            picks_model,
            sender,
        );

        let mut lines = Lines::new(MAX_MESSAGE_BYTES);
        let output = call.stream(job, &mut |stream, bytes| {
            if stream == Stream::Stderr || session.is_over() {
                return Flow::Continue;
            }
            lines.push(bytes, |line| {
                if let Some(doing) = session.read(line).filter(|it| !it.trim().is_empty()) {
                    activity(&text::one_line(&doing, 200));
                }
            });
            if session.is_over() { Flow::EndWithin(GRACE) } else { Flow::Continue }
        })?;
        lines.finish(|line| drop(session.read(line)));
        let was_over = session.is_over();
        let mut answer = session.finish(self.prices.get(call.model.as_deref()));
        if !was_over || (output.ending == Ending::Cancelled && answer.failure.is_some()) {
            answer.failure = Some(call.early_end(&output));
        }
        Ok(answer)
    }

    fn job(&self, call: &Call) -> Job {
        let shell = call.task.env.which("sh").unwrap_or("/bin/sh".into());
        let model = self.program.and_then(|it| it.model_flag).zip(call.model.as_ref());
        let mut job = (call.job(shell).args(["-c", &self.line, "sh"]))
            .args(model.map(|(flag, model)| format!("{flag}={model}")))
            .args(&self.args);
        // Some agents write without asking.
        job.read_only.extend((!call.task.role.edits()).then(|| call.task.folder.clone()));
        job
    }
}
