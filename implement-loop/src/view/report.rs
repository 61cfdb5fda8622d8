//! A run's report in Markdown.

use std::collections::BTreeSet;

use donewhen_shared::record::{Cost, DefinitionSummary, Round, State, Summary, Work};
use donewhen_shared::text::{self, markdown_line};

use super::wording::{
    concern_lines, headline, steer_lines, test_changes, time, unmet_state, warnings,
};
use super::{card, table};

pub fn markdown(state: &State, running: bool) -> String {
    let summary = state.summary(running);
    let story = card::story(state, &summary);
    [
        format!("# {}\n\n", markdown_line(&summary.title)),
        format!("**{}**\n\n", headline(state, summary.outcome)),
        story.iter().map(|line| format!("{}\n\n", markdown_line(line))).collect(),
        definitions(state, &summary),
        gaps(&summary),
        list("Concerns", concern_lines(state)),
        list("Your steers", steer_lines(state)),
        list("Worth a look", warnings(state, &state.notices)),
        list("Changes to tests and runner settings", test_changes(state).to_vec()),
        list("What the gate saw", evidence(state.result())),
        list("Rounds", state.each_round().flat_map(changes_in).collect()),
        calls(state, &summary),
    ]
    .concat()
}

fn definitions(state: &State, summary: &Summary) -> String {
    let rounds = table::shown_rounds(state);
    let names: String = rounds.iter().map(|it| format!(" {} |", table::column_name(it))).collect();
    let mut grid = format!("| Definition | State |{names}\n|{}\n", "---|".repeat(rounds.len() + 2));
    for DefinitionSummary { id, title, state: result, .. } in &summary.definitions {
        let marks = rounds.iter().map(|round| format!(" {} |", table::mark(round.verdict(id))));
        let guard = if state.is_guard(id) { " (guard)" } else { "" };
        let name = markdown_line(&format!("{id}: {title}"));
        grid += &format!("| {name} | {result}{guard} |{}\n", marks.collect::<String>());
    }
    grid + "\nRound 0 is the baseline, `p` the polish, `r` a repair of it, and `w` the work so far, checked again after an \
        amendment or a merge. `·` has no result, and `–` is a capture as before.\n\n"
}

fn gaps(summary: &Summary) -> String {
    let gap = |definition @ DefinitionSummary { id, title, gap, .. }: &DefinitionSummary| {
        let heading = markdown_line(&format!("{id}: {title} ({})", unmet_state(definition)));
        let gap = text::fenced("text", &text::printable(gap.as_ref()?));
        Some(format!("### {heading}\n\n{gap}\n"))
    };
    let gaps: String = summary.definitions.iter().filter_map(gap).collect();
    if gaps.is_empty() { gaps } else { format!("## What is not met\n\n{gaps}") }
}

fn evidence(round: &Round) -> Vec<String> {
    let rulings = round.gate.iter().flat_map(|gate| &gate.rulings);
    let rulings = rulings.filter(|(_, ruling)| !ruling.evidence.is_empty());
    rulings.map(|(id, ruling)| format!("{id}: {}", text::one_line(&ruling.evidence, 600))).collect()
}

fn changes_in(round: &Round) -> Vec<String> {
    let describe = |work: &Work| {
        let changed = match work.changed_count {
            0 => "nothing".into(),
            count @ 7.. => text::count(count, "file"),
            _ => work.changed.join(", "),
        };
        let quote = text::one_line(&work.summary, 400);
        let quote = if quote.is_empty() { quote } else { format!(" In its own words: {quote}") };
        format!("In {}, an agent changed {changed}.{quote}", round.name())
    };
    round.describe().into_iter().chain(round.work().map(describe)).collect()
}

fn calls(state: &State, summary: &Summary) -> String {
    let mut section =
        "## Time and cost\n\n| Role | Calls | Time | Cost |\n|---|---|---|---|\n".to_owned();
    for role in state.calls.iter().map(|call| call.role).collect::<BTreeSet<_>>() {
        let calls = state.calls.iter().filter(|call| call.role == role);
        let spent = Cost::of(calls.clone().map(|it| &**it));
        let took = time(calls.clone().map(|it| it.took_ms).sum());
        section += &format!("| {role} | {} | {took} | {spent} |\n", calls.count());
    }
    let (calls, took) = (summary.agent_calls, time(state.elapsed_ms));
    format!("{section}| the whole run | {calls} | {took} | {} |\n", summary.cost)
}

fn list(title: &str, items: Vec<String>) -> String {
    let lines: String = items.iter().map(|item| format!("- {}\n", markdown_line(item))).collect();
    if lines.is_empty() { lines } else { format!("## {title}\n\n{lines}\n") }
}
