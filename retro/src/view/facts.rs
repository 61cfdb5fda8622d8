//! The facts of one run, as a page and in words.

use console::style;
use donewhen_shared::record::Outcome;
use donewhen_shared::text;

use super::{mark, money, table, time, width, wrap};
use crate::facts::{DefinitionFacts, Facts, Spent, name_rounds};

const MOST_OF_A_KIND: usize = 5;

pub fn page(facts: &Facts) -> String {
    let title = wrap("", &format!("{} (run {})", facts.title, facts.stamp));
    let mut head = format!("{}\n{}", style(title).bold(), wrap("", &headline(facts)));
    if let Some(why) = &facts.pause {
        head += &format!("\n{}", wrap("It paused: ", &text::one_line(why, 400)));
    }
    let parts = [head, verdicts(facts), by_definition(facts), by_role(facts), signs(facts)];
    Vec::from_iter(parts.into_iter().filter(|it| !it.is_empty())).join("\n\n")
}

pub fn headline(facts: &Facts) -> String {
    let outcome = match facts.outcome {
        Outcome::Interrupted => "unfinished (interrupted, or still running)".into(),
        outcome => outcome.to_string(),
    };
    format!(
        "Outcome: {outcome}. {} of {} met after {}, in {} and {}{}.",
        facts.passing().count(),
        text::count(facts.definitions.len(), "definition"),
        text::count(facts.rounds, "round"),
        time(facts.seconds),
        text::count(facts.agent_calls, "agent call"),
        facts.cost_usd.map(|it| format!(", for {}", text::dollars(it))).unwrap_or_default(),
    )
}

/// `fail in rounds 0-2, pass in round 3`.
pub fn history(definition: &DefinitionFacts) -> String {
    let verdicts: Vec<_> = (0..).zip(&definition.verdicts).collect();
    let stretches = verdicts.chunk_by(|a, b| a.1 == b.1).filter_map(|stretch| {
        let rounds: Vec<_> = stretch.iter().map(|(round, _)| *round).collect();
        Some(format!("{} in {}", (*stretch[0].1)?.to_string(), name_rounds(&rounds)))
    });
    let mut stretches: Vec<_> = stretches.collect();
    if stretches.len() > 6 {
        stretches.splice(2..stretches.len() - 3, ["…".into()]);
    }
    if stretches.is_empty() { "never checked".into() } else { stretches.join(", ") }
}

/// `3 calls, 12m, $1.50`.
pub fn spent(spent: &Spent) -> String {
    let cost = spent.cost_usd.map(|it| format!(", {}", text::dollars(it))).unwrap_or_default();
    format!("{}, {}{cost}", text::count(spent.calls, "call"), time(spent.seconds))
}

fn name(definition: &DefinitionFacts) -> String {
    text::one_line(&format!("{} {}", definition.id, definition.title), 200)
}

/// A grid while the rounds fit across the page, and words after that.
fn verdicts(facts: &Facts) -> String {
    let columns = facts.definitions.first().map_or(0, |it| it.verdicts.len());
    let cell = columns.saturating_sub(1).to_string().len();
    if columns * (cell + 1) > width().saturating_sub(30) {
        let line = |it: &DefinitionFacts| {
            let id = text::one_line(&it.id, 10);
            wrap(&format!("{id:<4} {:<11}", it.state), &history(it))
        };
        let lines: Vec<_> = facts.definitions.iter().map(line).collect();
        return format!("{}\n{}", style("By round").bold(), lines.join("\n"));
    }
    let numbers = Vec::from_iter((0..columns).map(|round| format!("{round:>cell$}")));
    let mut rows = vec![vec!["By round".into(), numbers.join(" "), String::new()]];
    for definition in &facts.definitions {
        let marks = definition.verdicts.iter().map(|it| format!("{:>cell$}", mark(*it)));
        let state = if definition.guard
            && definition.state == donewhen_shared::record::DefinitionState::Pass
        {
            "guard".to_owned()
        } else {
            definition.state.to_string()
        };
        rows.push(vec![name(definition), Vec::from_iter(marks).join(" "), state]);
    }
    table(&rows, 3)
}

fn by_definition(facts: &Facts) -> String {
    let mut rows = vec![[heading("By definition"), vec!["checks".into()]].concat()];
    for it in &facts.definitions {
        rows.push([row(name(it), &it.spent), vec![time(it.checking_seconds)]].concat());
    }
    table(&rows, 1)
}

fn by_role(facts: &Facts) -> String {
    let mut rows = vec![heading("By role")];
    rows.extend(facts.roles.iter().map(|it| row(it.role.to_string(), &it.spent)));
    for (name, seconds) in
        [("(checks)", facts.checking_seconds), ("(waiting)", facts.waiting_seconds)]
    {
        if seconds > 0.0 {
            rows.push([name, "", &time(seconds), "", ""].map(str::to_owned).into());
        }
    }
    if rows.len() == 1 { String::new() } else { table(&rows, 1) }
}

fn heading(first: &str) -> Vec<String> {
    [first, "calls", "time", "tokens", "cost"].map(str::to_owned).into()
}

fn row(name: String, spent: &Spent) -> Vec<String> {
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
    vec![name, spent.calls.to_string(), time(spent.seconds), tokens, money(spent.cost_usd)]
}

fn signs(facts: &Facts) -> String {
    let mut lines = Vec::new();
    for same in facts.signs.chunk_by(|a, b| a.kind == b.kind) {
        lines.push(style(same[0].kind.title()).yellow().to_string());
        for sign in same.iter().take(MOST_OF_A_KIND) {
            let cost = sign.spent.cost_usd.map(|it| format!(" ({})", text::dollars(it)));
            lines.push(wrap("  - ", &format!("{}{}", sign.text, cost.unwrap_or_default())));
        }
        if let Some(more) = same.len().checked_sub(MOST_OF_A_KIND).filter(|it| *it > 0) {
            lines.push(format!("  - and {more} more, which --json lists"));
        }
    }
    if lines.is_empty() { "No sign of trouble.".into() } else { lines.join("\n") }
}
