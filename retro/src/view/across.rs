//! All runs on one page.

use console::style;
use donewhen_shared::text;

use super::{money, table, time, wrap};
use crate::across::Across;
use crate::finding::Finding;

const MOST_FINDINGS: usize = 10;

pub fn page(across: &Across, findings: &[Finding]) -> String {
    let heading = ["Run", "outcome", "rounds", "met", "time", "cost", "per met"];
    let mut rows = vec![heading.map(str::to_owned).into()];
    for run in &across.runs {
        rows.push(vec![
            text::one_line(&format!("{} {}", run.stamp, run.title), 200),
            run.outcome.to_string(),
            run.rounds.to_string(),
            format!("{}/{}", run.met, run.definitions - run.guards),
            time(run.seconds),
            money(run.cost_usd),
            if run.met == 0 { "-".into() } else { money(run.cost_usd_per_met) },
        ]);
    }
    let mut lines = vec![table(&rows, 2)];
    lines.extend(across.unreadable.iter().map(|why| wrap("Left out: ", why)));
    lines.push(match across.recurring_signs[..] {
        [] => "\nNo sign recurs.".into(),
        _ => format!("\n{}", style("Signs that recur").bold()),
    });
    for sign in &across.recurring_signs {
        let how_often = format!("{} of {} runs", sign.runs.len(), across.runs.len());
        lines.push(format!("{}: {how_often}", style(sign.kind.title()).yellow()));
        lines.push(wrap("  latest: ", &sign.example));
    }
    if !findings.is_empty() {
        lines.push(format!("\n{}", style("What their retros found").bold()));
    }
    for finding in findings.iter().take(MOST_FINDINGS) {
        let when = match &finding.seen_in[..] {
            [stamp] => stamp.to_string(),
            several => format!("repeated in {} retros", several.len()),
        };
        lines.push(wrap(
            "  - ",
            &format!("{}, {when}: {}", finding.cause.to_string(), finding.summary),
        ));
    }
    if findings.len() > MOST_FINDINGS {
        lines.push(format!("  - and {} more, which --json lists", findings.len() - MOST_FINDINGS));
    }
    lines.join("\n")
}
