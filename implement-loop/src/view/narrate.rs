//! An event in plain lines, for a pipe. The first line is also the subject of its commit.

use donewhen_shared::record::{Event, GateKind, Origin, State, Status, Verdicts, Work};
use donewhen_shared::text;

use super::wording::{gist, put_back, time};

/// `state` already includes the event.
pub fn narrate(event: &Event, state: &State) -> Vec<String> {
    let round = |number: &u32| state.round(*number).unwrap_or(state.latest());
    let name = |number: &u32| round(number).name();
    let first_line = |text: &str| text.lines().next().unwrap_or_default().to_owned();
    let sentence = match event {
        Event::Explained { id, .. } => format!("explained why {id} fails"),
        Event::Concerned(concern) => format!("! concern: {concern}"),
        Event::Called(_) | Event::Unknown => return Vec::new(),
        Event::Attempted { round, attempt, work, .. } => {
            return worked(&format!("{}, attempt {}", name(round), attempt + 1), "builder", work);
        }
        Event::Picked { round: number, attempt } => match attempt {
            Some(attempt) if round(number).checks.is_some() => {
                format!("{}: attempt {} is the best", name(number), attempt + 1)
            }
            _ => return Vec::new(),
        },
        Event::Built { round, work, .. } => return worked(&name(round), "builder", work),
        Event::Polished { role, work } => return worked("polish", role.name(), work),
        Event::Checked { round: number, .. } => {
            let attempt = round(number).picked.map(|it| format!(", attempt {}", it + 1));
            let stage = name(number) + &attempt.unwrap_or_default();
            return checked(state, &stage, round(number).checks.as_ref());
        }
        Event::GateChecked { round: number, .. } => {
            return checked(state, &format!("gate, {}", name(number)), round(number).verdicts());
        }
        Event::GateRuled { round: number, by, .. } => {
            let how = if *by == GateKind::Checks { ", by checks alone" } else { "" };
            return checked(state, &format!("gate's verdict{how}"), round(number).verdicts());
        }
        Event::Started(start) => format!("start: {}", start.title),
        Event::Resumed { extended: true, limits } => match limits.budget_usd {
            Some(most) => format!("resumed, with a budget of {} in all", text::dollars(most)),
            None => "resumed, to do more".into(),
        },
        Event::Resumed { .. } => "resumed".into(),
        Event::Planned { round: number, tasks, .. } => {
            let tasks: Vec<_> = tasks.iter().map(|task| task.definitions.join(" ")).collect();
            let start = Some(round(number)).filter(|it| it.origin != Origin::Last);
            let start = start.map(|it| format!(", {}", it.describe_start())).unwrap_or_default();
            format!("{}: to build: {}{start}", name(number), tasks.join("; "))
        }
        Event::Conflicted { round, task, .. } => {
            format!("{}: task {} conflicts, and will be redone", name(round), task + 1)
        }
        Event::Judged { id, judgement, .. } => {
            let score = judgement.score.map(|it| format!(", {it} of 10")).unwrap_or_default();
            format!("judged {id}: {}{score}", judgement.status)
        }
        Event::Waited { ms, failure } => {
            format!("waiting {} after a failed call: {}", time(*ms), failure.message)
        }
        Event::Steered { text } => format!("steered: {text}"),
        Event::Asked { text, .. } => format!("! question: {text}"),
        Event::Amended { .. } | Event::Merged { .. } => {
            state.revisions.last().map(|it| it.sentence.clone()).unwrap_or_default()
        }
        Event::Halted(halt) if halt.at_once => format!("stopping: {}", halt.outcome),
        Event::Halted(_) => "stopping after this round".into(),
        Event::Noticed { text } => format!("! {text}"),
        Event::Paused { message, .. } => format!("paused: {}", first_line(message)),
        Event::Interrupted { signal } => format!("interrupted by signal {signal}"),
        Event::Concluded(conclusion) => format!("outcome: {}", conclusion.outcome),
        Event::Landed { commit, .. } => format!("landed {commit:.7} on {}", state.landing_branch()),
        Event::Proposed(proposal) => {
            return proposal.url.iter().map(|url| line(format!("pull request: {url}"))).collect();
        }
        Event::NotLanded { reason, .. } => format!("not landed: {}", first_line(reason)),
    };
    vec![line(sentence)]
}

fn worked(stage: &str, role: &str, work: &Work) -> Vec<String> {
    let (who, files) = (format!("the {role}"), text::count(work.changed_count, "file"));
    let mut lines = vec![line(format!("{stage}: {who} changed {files}"))];
    lines.extend(put_back(stage, &who, work).map(|warning| line(format!("! {warning}"))));
    let claims = work.impossible.iter();
    lines.extend(claims.map(|(id, why)| indented(format!("{id} is called impossible: {why}"))));
    lines
}

fn checked(state: &State, stage: &str, verdicts: Option<&Verdicts>) -> Vec<String> {
    let verdicts: Vec<_> = state.ids().filter_map(|id| Some((id, verdicts?.get(id)?))).collect();
    let having = |status| verdicts.iter().filter(move |(_, it)| it.status == status);
    let [passing, pending] = [Status::Pass, Status::Pending].map(|status| having(status).count());
    let to_judge = if pending > 0 { format!(", {pending} to judge") } else { String::new() };
    let score = line(format!("{stage}: {passing} of {} pass{to_judge}", verdicts.len()));
    let gaps = having(Status::Fail).map(|(id, it)| format!("{id} fails: {}", gist(&it.gap)));
    [score].into_iter().chain(gaps.map(indented)).collect()
}

fn line(sentence: String) -> String {
    text::one_line(&sentence, 700)
}

fn indented(sentence: String) -> String {
    format!("  {}", line(sentence))
}
