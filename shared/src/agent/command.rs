//! Runs `--agent-command`: any shell command that takes a prompt on stdin and replies on stdout.

use super::call::{Agent, Answer, Call};
use super::classify;
use crate::process::{Ending, Flow, Lines, Stream};
use crate::record::{Failure, Usage};
use crate::{Context, Result, files, text};

/// Room for the largest brief, and some words around it.
const MAX_REPLY_BYTES: usize = 1280 << 10;

pub struct CommandAgent {
    pub line: String,
    /// The command's `"$@"`.
    pub args: Vec<String>,
}

impl Agent for CommandAgent {
    fn name(&self) -> &str {
        "command"
    }

    fn reports_start(&self) -> bool {
        false
    }

    fn call(&self, call: &Call, activity: &dyn Fn(&str)) -> Answer {
        self.run(call, activity).unwrap_or_else(|error| Failure::from(error).into())
    }
}

impl CommandAgent {
    fn run(&self, call: &Call, activity: &dyn Fn(&str)) -> Result<Answer> {
        let shell = call.task.env.which("sh").unwrap_or("/bin/sh".into());
        let mut job = call.job(shell).args(["-c", &self.line, "sh"]).args(&self.args);
        job.stdin = call.task.prompt.clone().into();
        job.keep = MAX_REPLY_BYTES;
        job.env = (job.env.without(&["LOOP_SCHEMA"]))
            .with("LOOP_ROUND", call.task.round.to_string())
            .with("LOOP_DEFINITIONS", call.task.definitions.join(" "))
            .with("LOOP_MODEL", call.model.as_deref().unwrap_or_default())
            .with("LOOP_EFFORT", call.effort.to_string());
        let scratch = files::temporary_folder()?;
        if let Some(schema) = &call.task.schema {
            let path = scratch.path().join("schema.json");
            std::fs::write(&path, schema.to_string()).context("write the reply's schema")?;
            job.env = job.env.with("LOOP_SCHEMA", path);
        }

        let (mut lines, mut cost_usd) = (Lines::new(400), None);
        let mut count = |dollars| *cost_usd.get_or_insert(0.0) += dollars;
        let output = call.stream(job, &mut |stream, bytes| {
            if stream == Stream::Stderr {
                let mut latest = String::new();
                lines.push(bytes, |line| match cost(line) {
                    Some(dollars) => count(dollars),
                    None => line.clone_into(&mut latest),
                });
                if !latest.trim().is_empty() {
                    activity(&text::one_line(&latest, 200));
                }
            }
            Flow::Continue
        })?;
        lines.finish(|line| cost(line).into_iter().for_each(&mut count));

        let failure = match output.ending {
            Ending::Exited(code @ 1..) => {
                let stderr = output.stderr.text();
                let errors: Vec<_> = stderr.lines().filter(|line| cost(line).is_none()).collect();
                let hint = "fix what --agent-command runs, or its login or credit";
                Some(classify::from_exit(code, &errors.join("\n")).hint(hint))
            }
            ending => call.interruption(ending),
        };
        let usage = Usage { cost_usd, ..Usage::default() };
        Ok(Answer { reply: output.stdout.text(), failure, usage, ..Answer::default() })
    }
}

fn cost(line: &str) -> Option<f64> {
    let dollars = line.trim().strip_prefix("COST ")?.trim().trim_start_matches('$').parse().ok();
    dollars.filter(|dollars: &f64| dollars.is_finite() && *dollars >= 0.0)
}
