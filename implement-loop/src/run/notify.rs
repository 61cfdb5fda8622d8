//! `--notify`: the user's command for a run that has ended or paused.

use std::time::Duration;

use donewhen_shared::process::Job;
use donewhen_shared::record::{State, word};
use donewhen_shared::text;

use super::Run;
use crate::view;

const TIMEOUT: Duration = Duration::from_secs(60);

/// What a brief or a model wrote reaches the command as variables and stdin, never as shell.
pub fn notify(run: &Run, state: &State) {
    let Some(command) = run.settings.text("notify") else { return };
    let summary = state.summary(false);
    let story = [vec![view::headline(state, summary.outcome)], view::card::story(state, &summary)];
    let env = (run.repo.env.clone().with("LOOP_OUTCOME", word(summary.outcome)))
        .with("LOOP_STAMP", &summary.stamp)
        .with("LOOP_TITLE", text::one_line(&summary.title, 200))
        .with("LOOP_MESSAGE", text::one_line(&story.concat().join(" "), 500));
    let mut job = Job::new("sh", &run.repo.root, env, TIMEOUT).args(["-c", command]);
    job.stdin = serde_json::to_vec(&summary).unwrap_or_default();
    let failure = match run.repo.runner.run(job) {
        Ok(output) => (!output.success()).then(|| output.stderr.text()),
        Err(error) => Some(error.message),
    };
    if let Some(why) = failure {
        view::tell(&format!("! the notify command failed. {}", text::one_line(&why, 300)));
    }
}
