//! `report.md`: the run for someone who was not there.

use std::collections::BTreeMap;
use std::time::Duration;

use donewhen_shared::record::{Round, State, Summary};
use donewhen_shared::text::{self, markdown_line};

use super::{card, dollars, table};

pub fn markdown(state: &State, running: bool) -> String {
    let summary = state.summary(running);
    let story = card::story(state, &summary)
        .into_iter()
        .map(|line| format!("{}\n\n", markdown_line(&line)));
    let tests = state.result().gate.iter().flat_map(|gate| gate.tests.files.clone());
    [
        format!("# {}\n\n", markdown_line(&summary.title)),
        format!("**{}**\n\n", super::headline(state, summary.outcome)),
        story.collect(),
        definitions(state, &summary),
        gaps(&summary),
        list("Worth a look", super::warnings(state)),
        list("Changes to tests and runner settings", tests.collect()),
        list("What the gate saw", evidence(state.result())),
        list("Rounds", state.each_round().flat_map(story_of).collect()),
        calls(state, &summary),
    ]
    .concat()
}

fn definitions(state: &State, summary: &Summary) -> String {
    let rounds = table::columns(state);
    let names: String =
        rounds.iter().map(|round| format!(" {} |", table::column_name(round))).collect();
    let mut grid =
        format!("| Definition | State |{names}\n|---|---|{}\n", "---|".repeat(rounds.len()));
    for definition in &summary.definitions {
        let id = &definition.id;
        let marks: String =
            rounds.iter().map(|it| format!(" {} |", table::mark(it.verdict(id)))).collect();
        let guard = if state.is_guard(id) { " (guard)" } else { "" };
        let name = markdown_line(&format!("{id}: {}", definition.title));
        grid += &format!("| {name} | {}{guard} |{marks}\n", definition.state);
    }
    grid + "\nRound 0 is the baseline, `p` the polish and `r` a repair. `–` is a capture as before.\n\n"
}

fn gaps(summary: &Summary) -> String {
    let gap = |it: &donewhen_shared::record::DefinitionSummary| {
        let heading = markdown_line(&format!("{}: {} ({})", it.id, it.title, it.state));
        Some(format!(
            "### {heading}\n\n{}\n",
            text::fenced("text", &text::printable(it.gap.as_ref()?))
        ))
    };
    let gaps: String = summary.definitions.iter().filter_map(gap).collect();
    if gaps.is_empty() { gaps } else { format!("## What is not met\n\n{gaps}") }
}

fn evidence(round: &Round) -> Vec<String> {
    let rulings =
        round.gate.iter().flat_map(|gate| &gate.rulings).filter(|(_, it)| !it.evidence.is_empty());
    rulings.map(|(id, ruling)| format!("{id}: {}", text::one_line(&ruling.evidence, 600))).collect()
}

fn story_of(round: &Round) -> Vec<String> {
    let tell = |work: &donewhen_shared::record::Work| {
        let changed = match work.changed_count {
            0 => "nothing".into(),
            count @ 7.. => text::count(count, "file"),
            _ => work.changed.join(", "),
        };
        let said = text::one_line(&work.summary, 400);
        let said = if said.is_empty() { said } else { format!(" In its own words: {said}") };
        format!("In {}, an agent changed {changed}.{said}", round.name())
    };
    round.work().map(tell).collect()
}

fn calls(state: &State, summary: &Summary) -> String {
    let mut by_role = BTreeMap::<_, Vec<_>>::new();
    for call in &state.calls {
        by_role.entry(call.role).or_default().push(call);
    }
    let cost = |cost: Option<f64>| cost.map_or("unknown".into(), dollars);
    let time = |ms| text::duration(Duration::from_millis(ms));
    let mut grid =
        "## Time and cost\n\n| Role | Calls | Time | Cost |\n|---|---|---|---|\n".to_owned();
    for (role, calls) in by_role {
        let spent = calls.iter().filter_map(|it| it.usage.cost_usd).reduce(|a, b| a + b);
        let took = time(calls.iter().map(|it| it.took_ms).sum());
        grid += &format!("| {role} | {} | {took} | {} |\n", calls.len(), cost(spent));
    }
    let (calls, took) = (summary.agent_calls, time(state.elapsed_ms));
    format!("{grid}| the whole run | {calls} | {took} | {} |\n", cost(summary.cost_usd))
}

fn list(title: &str, items: Vec<String>) -> String {
    let lines: String = items.iter().map(|item| format!("- {}\n", markdown_line(item))).collect();
    if lines.is_empty() { lines } else { format!("## {title}\n\n{lines}\n") }
}
