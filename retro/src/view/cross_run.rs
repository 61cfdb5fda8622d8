//! Draws the page of `retro --all`.

use console::style;
use donewhen_shared::text;

use super::facts;
use super::terminal::{bullets, format_cost, table, wrap};
use crate::cross_run::CrossRunReport;
use crate::facts::format_seconds;
use crate::finding::RetroFinding;

const MOST_FINDINGS: usize = 10;

pub fn page(report: &CrossRunReport, findings: &[RetroFinding]) -> String {
    let heading = ["Run", "outcome", "rounds", "met", "time", "cost", "per met"];
    let mut rows = vec![heading.map(str::to_owned).into()];
    for run in &report.runs {
        rows.push(vec![
            text::one_line(&format!("{} {}", run.stamp, run.title), 200),
            run.outcome.to_string(),
            run.rounds.to_string(),
            format!("{}/{}", run.met, run.definitions - run.guards),
            format_seconds(run.seconds),
            format_cost(run.cost_usd),
            if run.met == 0 { "-".into() } else { format_cost(run.cost_usd_per_met) },
        ]);
    }
    let mut lines = vec![table(&rows, 2)];
    lines.extend(report.unreadable.iter().map(|why| wrap("Left out: ", why)));
    lines.push(match report.recurring_signs[..] {
        [] => "\nNo sign recurs.".into(),
        _ => format!("\n{}", style("Signs that recur").bold()),
    });
    for sign in &report.recurring_signs {
        let how_often = format!("{} of {} runs", sign.runs.len(), report.runs.len());
        lines.push(format!("{}: {how_often}", style(sign.kind).yellow()));
        lines.push(wrap("  latest: ", &sign.example));
    }
    if !report.commands.is_empty() {
        lines.push(format!("\n{}", facts::commands("Commands of several runs", &report.commands)));
    }
    if !findings.is_empty() {
        let items = findings.iter().map(|it| match &it.seen_in[..] {
            [stamp] => format!("{}, {stamp}: {}", it.cause, it.summary),
            runs => format!("{}, repeated in {} retros: {}", it.cause, runs.len(), it.summary),
        });
        lines.push(format!("\n{}", style("What their retros found").bold()));
        lines.push(bullets(items, MOST_FINDINGS));
    }
    lines.join("\n")
}
