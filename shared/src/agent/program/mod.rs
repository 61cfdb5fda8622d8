//! Agents that are other makers' CLIs, run headless with the user's own login.

mod attempt;
mod claude;
mod codex;
mod gemini;
mod opencode;
mod spec;

use attempt::Attempt;
pub use attempt::ProgramConfig;
pub use spec::{Probe, ProgramSpec};

use super::call::{Agent, Answer, Call};
use crate::files;
use crate::record::{Failure, FailureKind};

/// In the order in which they are tried.
pub static SPECS: [&ProgramSpec; 4] = [&claude::SPEC, &codex::SPEC, &opencode::SPEC, &gemini::SPEC];

pub struct ProgramAgent {
    pub spec: &'static ProgramSpec,
    pub config: ProgramConfig,
}

impl Agent for ProgramAgent {
    fn name(&self) -> &str {
        self.spec.name
    }

    fn call(&self, call: &Call, activity: &dyn Fn(&str)) -> Answer {
        let ProgramSpec { name, login, run, .. } = self.spec;
        let outcome = files::temporary_folder().and_then(|scratch| {
            run(&Attempt { config: &self.config, call, scratch: scratch.path(), activity })
        });
        let mut answer = outcome.unwrap_or_else(|error| Failure::from(error).into());
        if let Some(failure) = answer.failure.as_mut().filter(|it| it.hint.is_none()) {
            failure.hint = match failure.cause {
                FailureKind::Login => Some(format!("log in with `{login}`")),
                FailureKind::Credit => Some(format!("add credit to the account that {name} uses")),
                FailureKind::Rejected => Some(format!(
                    "check --model and --agent-args, or update {name}: `{}`",
                    self.spec.install_command()
                )),
                _ => None,
            };
        }
        answer
    }
}
