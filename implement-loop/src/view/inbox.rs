//! The list of what waits for the user, each with its command.

use donewhen_shared::record::{Outcome, State};
use donewhen_shared::text;

use crate::policy::needs::Need;
use crate::policy::queue::QueueState;

const WIDTH: usize = 79;

pub struct InboxItem {
    subject: String,
    why: String,
    command: String,
}

impl InboxItem {
    pub fn of_run(state: &State, need: &Need) -> Self {
        let (stamp, branch) = (&state.start.stamp, state.landing_branch());
        let on_run = |command: &str| format!("{command} {stamp}");
        let first_line = |text: &str| text.lines().next().unwrap_or_default().to_owned();
        let (why, command) = match need {
            Need::Conflict => {
                (format!("it conflicts with {branch}"), on_run("resume") + " --merge")
            }
            Need::Refused(why) => {
                (format!("it could not land: {}", first_line(why)), on_run("land"))
            }
            Need::Unlanded(why) => (format!("it has not landed: {why}"), on_run("land")),
            Need::Unpushed => ("it is not all pushed".into(), on_run("push")),
            Need::Paused(why) => (format!("it paused: {}", first_line(why)), on_run("resume")),
            Need::Interrupted => ("it was interrupted".into(), on_run("resume")),
            Need::Stopping => (
                "you stopped it, and it was interrupted before it could end".into(),
                on_run("resume"),
            ),
            Need::Unread => ("your steer or amendment waits for it".into(), on_run("resume")),
            Need::StoppedShort(outcome) => {
                (format!("it stopped short ({outcome})"), on_run("status"))
            }
            Need::Question(question) if state.outcome(false) == Outcome::Done => {
                (question.to_string(), on_run("report"))
            }
            Need::Question(question) => (question.to_string(), on_run("steer \"ANSWER\"")),
        };
        Self { subject: text::one_line(&state.start.title, 60), why, command }
    }

    /// `None` if each of its briefs has had its run.
    pub fn of_queue(state: &QueueState) -> Option<Self> {
        let (left, all) = (state.left_to_run().count(), text::count(state.slots.len(), "brief"));
        (left > 0).then(|| Self {
            subject: format!("A queue of {all}"),
            why: match state.slots.iter().any(|it| it.result.is_some() && !it.is_on_branch()) {
                true => format!("{left} still to run; first finish any run that they need"),
                false => format!("{left} still to run"),
            },
            command: format!("queue --resume {}", state.plan.id),
        })
    }
}

/// Empty if nothing waits.
pub fn render(items: &[InboxItem]) -> String {
    let item = |InboxItem { subject, why, command }: &InboxItem| {
        let options = textwrap::Options::new(WIDTH).initial_indent("- ").subsequent_indent("  ");
        let words = textwrap::fill(&text::one_line(&format!("{subject}: {why}"), 600), options);
        format!("\n{words}\n    implement-loop {}", text::one_line(command, 200))
    };
    let list: String = items.iter().map(item).collect();
    if list.is_empty() { list } else { format!("Waiting for you:{list}") }
}
