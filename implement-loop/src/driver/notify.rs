//! `--notify`: the user's command for a run that has ended, has paused, or has a question.

use std::time::Duration;

use donewhen_shared::process::Job;
use donewhen_shared::record::{State, Summary};
use donewhen_shared::text;

use crate::run::RunContext;
use crate::view;

const TIMEOUT: Duration = Duration::from_secs(60);

pub fn notify(context: &RunContext, state: &State) {
    let summary = state.summary(false);
    let story = [vec![view::headline(state, summary.outcome)], view::card::story(state, &summary)];
    send(context, &summary, &summary.outcome.to_string(), &story.concat().join(" "));
}

/// Tells of the questions that came after the first `told`.
pub fn notify_of_questions(context: &RunContext, state: &State, told: usize) {
    for (_, question) in state.questions.iter().skip(told) {
        send(context, &state.summary(true), "question", &question.to_string());
    }
}

/// What a brief or a model wrote reaches the command as variables and stdin, never as shell.
fn send(context: &RunContext, summary: &Summary, outcome: &str, message: &str) {
    let Some(command) = &context.settings.run.notify else { return };
    let env = (context.repo.env.clone().with("LOOP_OUTCOME", outcome))
        .with("LOOP_STAMP", &summary.stamp)
        .with("LOOP_TITLE", text::one_line(&summary.title, 200))
        .with("LOOP_MESSAGE", text::one_line(message, 500));
    let mut job =
        Job::new("sh", &context.repo.root, env, TIMEOUT).args(["-c", command]).unconfined();
    job.stdin = serde_json::to_vec(summary).unwrap_or_default();
    let failure = match context.repo.runner.run(job) {
        Ok(output) => (!output.success()).then(|| output.stderr.text()),
        Err(error) => Some(error.message),
    };
    if let Some(why) = failure {
        view::tell(&format!("! the notify command failed. {}", text::one_line(&why, 300)));
    }
}
