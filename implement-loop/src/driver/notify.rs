//! `--notify`: the user's command for a run that has ended or paused.

use std::time::Duration;

use donewhen_shared::process::Job;
use donewhen_shared::record::State;
use donewhen_shared::text;

use crate::run::RunContext;
use crate::view;

const TIMEOUT: Duration = Duration::from_secs(60);

/// What a brief or a model wrote reaches the command as variables and stdin, never as shell.
pub fn notify(context: &RunContext, state: &State) {
    let Some(command) = &context.settings.run.notify else { return };
    let summary = state.summary(false);
    let story = [vec![view::headline(state, summary.outcome)], view::card::story(state, &summary)];
    let env = (context.repo.env.clone().with("LOOP_OUTCOME", summary.outcome.to_string()))
        .with("LOOP_STAMP", &summary.stamp)
        .with("LOOP_TITLE", text::one_line(&summary.title, 200))
        .with("LOOP_MESSAGE", text::one_line(&story.concat().join(" "), 500));
    let mut job =
        Job::new("sh", &context.repo.root, env, TIMEOUT).args(["-c", command]).unconfined();
    job.stdin = serde_json::to_vec(&summary).unwrap_or_default();
    let failure = match context.repo.runner.run(job) {
        Ok(output) => (!output.success()).then(|| output.stderr.text()),
        Err(error) => Some(error.message),
    };
    if let Some(why) = failure {
        view::tell(&format!("! the notify command failed. {}", text::one_line(&why, 300)));
    }
}
