//! An event in plain lines, for a pipe. The first line is also its commit's subject.

use std::time::Duration;

use donewhen_shared::record::{Event, GateKind, Round, State, Status, Verdicts, Work};
use donewhen_shared::text;

use super::table::gist;

/// `state` has the event in it.
pub fn narrate(event: &Event, state: &State) -> Vec<String> {
    let round = |number: &u32| state.round(*number).unwrap_or(state.latest());
    let lines = match event {
        Event::Started(start) => vec![format!("start: {}", start.title)],
        Event::Resumed { extended: true, .. } => vec!["resumed, with more room".into()],
        Event::Resumed { .. } => vec!["resumed".into()],
        Event::Planned { round: number, tasks, .. } => {
            let tasks: Vec<_> = tasks.iter().map(|task| task.definitions.join(" ")).collect();
            vec![format!("{}: to build: {}", round(number).name(), tasks.join("; "))]
        }
        Event::Built { round: number, work, .. } => worked(&round(number).name(), "builder", work),
        Event::Conflicted { round: number, task, .. } => {
            vec![format!(
                "{}: task {} conflicts, and will be redone",
                round(number).name(),
                task + 1
            )]
        }
        Event::Polished { role, work } => worked("polish", role.name(), work),
        Event::Checked { round: number, .. } => {
            checked(state, &round(number).name(), round(number).checks.as_ref())
        }
        Event::GateChecked { round: number, .. } => {
            checked(state, &format!("gate, {}", round(number).name()), round(number).verdicts())
        }
        Event::Judged { id, judgement, .. } => {
            let score = judgement.score.map(|it| format!(", {it} of 10")).unwrap_or_default();
            vec![format!("judged {id}: {}{score}", judgement.status)]
        }
        Event::GateRuled { round: number, by, .. } => ruled(state, round(number), *by),
        Event::Waited { ms, failure } => {
            let wait = text::duration(Duration::from_millis(*ms));
            vec![format!("waiting {wait} after a failed call: {}", failure.message)]
        }
        Event::Steered { text } => vec![format!("steered: {text}")],
        Event::Halted(halt) if halt.at_once => vec![format!("stopping: {}", halt.outcome)],
        Event::Halted(_) => vec!["stopping after this round".into()],
        Event::Noticed { text } => vec![format!("! {text}")],
        Event::Paused { message, .. } => {
            vec![format!("paused: {}", message.lines().next().unwrap_or(""))]
        }
        Event::Interrupted { signal } => vec![format!("interrupted by signal {signal}")],
        Event::Concluded(conclusion) => vec![format!("outcome: {}", conclusion.outcome)],
        Event::Landed { commit, .. } => {
            vec![format!("landed {commit:.7} on {}", state.landing_branch())]
        }
        Event::Proposed(it) => it.url.iter().map(|url| format!("pull request: {url}")).collect(),
        Event::NotLanded { reason, .. } => {
            vec![format!("not landed: {}", reason.lines().next().unwrap_or(""))]
        }
        Event::Called(_) | Event::Unknown => Vec::new(),
    };
    let line = |line: &String| {
        let indent = if line.starts_with(' ') { "  " } else { "" };
        format!("{indent}{}", text::one_line(line, 700))
    };
    lines.iter().map(line).collect()
}

fn worked(stage: &str, who: &str, work: &Work) -> Vec<String> {
    let mut lines =
        vec![format!("{stage}: the {who} changed {}", text::count(work.changed_count, "file"))];
    if !work.put_back.is_empty() {
        lines.push(format!(
            "! {stage}: the {who} edited {}; put back",
            text::list(&work.put_back, 5)
        ));
    }
    lines.extend(
        work.impossible.iter().map(|(id, why)| format!("  {id} is called impossible: {why}")),
    );
    lines
}

fn checked(state: &State, stage: &str, verdicts: Option<&Verdicts>) -> Vec<String> {
    let verdicts: Vec<_> = state.ids().filter_map(|id| Some((id, verdicts?.get(id)?))).collect();
    let having = |status| verdicts.iter().filter(move |(_, it)| it.status == status);
    let judging = match having(Status::Pending).count() {
        0 => String::new(),
        pending => format!(", {pending} to judge"),
    };
    let tally =
        format!("{stage}: {} of {} pass{judging}", having(Status::Pass).count(), verdicts.len());
    let gaps = having(Status::Fail).map(|(id, it)| format!("  {id} fails: {}", gist(&it.gap)));
    [tally].into_iter().chain(gaps).collect()
}

fn ruled(state: &State, round: &Round, by: GateKind) -> Vec<String> {
    let how = if by == GateKind::Checks { ", by checks alone" } else { "" };
    checked(state, &format!("gate's verdict{how}"), round.verdicts())
}
