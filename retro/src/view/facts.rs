//! Draws the facts of one run.

use console::style;
use donewhen_shared::text;

use super::terminal::{bullets, format_cost, status_symbol, table, width, wrap};
use crate::facts::{CommandFacts, DefinitionFacts, Facts, Spending, format_seconds};

const MOST_OF_A_KIND: usize = 5;
const MOST_COMMANDS: usize = 8;
const MOST_STARTS: usize = 20;

pub fn page(facts: &Facts) -> String {
    let title = wrap("", &format!("{} (run {})", facts.title, facts.stamp));
    let mut head = format!("{}\n{}", style(title).bold(), wrap("", &facts.headline()));
    if let Some(why) = &facts.pause {
        head += &format!("\n{}", wrap("It paused: ", &text::one_line(why, 400)));
    }
    let starts = bullets(facts.starts.iter().cloned(), MOST_STARTS);
    let commands = commands("Commands that were repeated or that failed", &facts.commands);
    let parts = [
        head,
        verdicts(facts),
        starts,
        by_definition(facts),
        by_role(facts),
        commands,
        signs(facts),
    ];
    Vec::from_iter(parts.into_iter().filter(|it| !it.is_empty())).join("\n\n")
}

/// Empty if there are none.
pub fn commands(heading: &str, commands: &[CommandFacts]) -> String {
    let list = bullets(commands.iter().map(ToString::to_string), MOST_COMMANDS);
    if commands.is_empty() { String::new() } else { format!("{}\n{list}", style(heading).bold()) }
}

fn name(definition: &DefinitionFacts) -> String {
    text::one_line(&format!("{} {}", definition.id, definition.title), 200)
}

/// Draws a grid if the rounds fit the width, and otherwise describes them in words.
fn verdicts(facts: &Facts) -> String {
    let columns = facts.definitions.first().map_or(0, |it| it.verdicts.len());
    let cell = columns.saturating_sub(1).to_string().len();
    if columns * (cell + 1) > width().saturating_sub(30) {
        let line = |it: &DefinitionFacts| {
            let id = text::one_line(&it.id, 10);
            wrap(&format!("{id:<4} {:<11}", it.state), &it.history())
        };
        let lines: Vec<_> = facts.definitions.iter().map(line).collect();
        return format!("{}\n{}", style("By round").bold(), lines.join("\n"));
    }
    let numbers = Vec::from_iter((0..columns).map(|round| format!("{round:>cell$}")));
    let mut rows = vec![vec!["By round".into(), numbers.join(" "), String::new()]];
    for definition in &facts.definitions {
        let symbols = definition.verdicts.iter().map(|it| format!("{:>cell$}", status_symbol(*it)));
        let is_guard = definition.guard && definition.passes();
        let state = if is_guard { "guard".into() } else { definition.state.to_string() };
        rows.push(vec![name(definition), Vec::from_iter(symbols).join(" "), state]);
    }
    table(&rows, 3)
}

fn by_definition(facts: &Facts) -> String {
    let mut rows = vec![[heading("By definition"), vec!["checks".into()]].concat()];
    for definition in &facts.definitions {
        let checks = vec![format_seconds(definition.checking_seconds)];
        rows.push([row(name(definition), &definition.spent), checks].concat());
    }
    table(&rows, 1)
}

fn by_role(facts: &Facts) -> String {
    let mut rows = vec![heading("By role")];
    rows.extend(facts.roles.iter().map(|it| row(it.role.to_string(), &it.spent)));
    let others = [("(checks)", facts.checking_seconds), ("(waiting)", facts.waiting_seconds)];
    for (name, seconds) in others.into_iter().filter(|(_, seconds)| *seconds > 0.0) {
        rows.push([name, "", &format_seconds(seconds), "", ""].map(str::to_owned).into());
    }
    if rows.len() == 1 { String::new() } else { table(&rows, 1) }
}

fn heading(first: &str) -> Vec<String> {
    [first, "calls", "time", "tokens", "cost"].map(str::to_owned).into()
}

fn row(name: String, spent: &Spending) -> Vec<String> {
    if spent.calls == 0 {
        return [&name, "0", "", "", ""].map(str::to_owned).into();
    }
    let tokens = [spent.input_tokens, spent.output_tokens].into_iter().flatten();
    let tokens = match tokens.reduce(u64::saturating_add) {
        None => "?".into(),
        Some(tokens @ ..10_000) => tokens.to_string(),
        Some(tokens @ ..1_000_000) => format!("{}k", tokens / 1000),
        Some(tokens) => format!("{:.1}M", tokens as f64 / 1e6),
    };
    let time = format_seconds(spent.seconds);
    vec![name, spent.calls.to_string(), time, tokens, format_cost(spent.cost_usd)]
}

fn signs(facts: &Facts) -> String {
    let mut lines = Vec::new();
    for signs in facts.signs.chunk_by(|a, b| a.kind == b.kind) {
        lines.push(style(signs[0].kind).yellow().to_string());
        let items = signs.iter().map(|sign| match sign.spent.cost_usd {
            Some(cost) => format!("{} ({})", sign.text, text::dollars(cost)),
            None => sign.text.clone(),
        });
        lines.push(bullets(items, MOST_OF_A_KIND));
    }
    if lines.is_empty() { "No sign of trouble.".into() } else { lines.join("\n") }
}
