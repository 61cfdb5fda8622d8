//! Each call to an agent, and each wait, as a bar on the run's clock.

use donewhen_shared::record::{CallRecord, Event, Record};
use donewhen_shared::text;
use maud::{Markup, html};

use super::cells::line;
use crate::view::wording::{cost, time};

/// A longer list would push the evidence out of sight, so it starts folded.
const MOST_SHOWN: usize = 24;
const LONGEST_REPLY: usize = 3000;

pub fn section(record: &Record) -> Markup {
    let whole = record.state.elapsed_ms.max(1) as f64;
    let bar = |from_ms: u64, ms: u64, tone: &str| {
        let percent = |ms: u64| (ms as f64 / whole * 100.0).min(100.0);
        let (left, width) = (percent(from_ms), percent(ms));
        let place = format!("left:{left:.2}%;width:{:.2}%", width.min(100.0 - left));
        html! { span .track { span .bar .(tone) style=(place) {} } }
    };
    let mut rows = Vec::new();
    for entry in &record.entries {
        match &entry.event {
            Event::Called(call) => {
                let from = entry.elapsed_ms.saturating_sub(call.took_ms);
                let edits = if call.role.edits() { "edits" } else { "reads" };
                let tone = if call.failure.is_some() { "bad" } else { edits };
                rows.push((from, call_row(record, call, bar(from, call.took_ms, tone))));
            }
            Event::Waited { ms, failure } => {
                let cells = ["waiting", "", "", &time(*ms), ""].map(String::from);
                let why = html! { p { (line(&failure.message)) } };
                rows.push((entry.elapsed_ms, row(cells, bar(entry.elapsed_ms, *ms, "doubt"), why)));
            }
            _ => {}
        }
    }
    rows.sort_by_key(|(from, _)| *from);
    let list = html! {
        div .calls {
            div .call .quiet {
                span { "Call" } span { "Model" } span { "Effort" } span { "Time" } span { "Cost" }
                span .axis { span { "0" } span { (time(record.state.elapsed_ms)) } }
            }
            @for (_, row) in &rows { (row) }
        }
        p .quiet {
            "Blue calls may edit, purple ones only read, red ones failed; checks run in between. "
            "Open a call for its reply."
        }
    };
    html! {
        section #timeline {
            h2 { "Timeline" }
            @match rows.len() {
                0 => p .quiet { "No agent was called." },
                1..=MOST_SHOWN => (list),
                _ => details { summary { (text::count(record.state.calls.len(), "call")) } (list) },
            }
        }
    }
}

fn call_row(record: &Record, call: &CallRecord, bar: Markup) -> Markup {
    let stage = record.state.round(call.round).map(|round| round.name());
    let stage = stage.unwrap_or_else(|| format!("round {}", call.round));
    let failed = if call.failure.is_some() { " (failed)" } else { "" };
    let cells = [
        format!("{stage}: {} {}{failed}", call.role, text::list(&call.definitions, 4)),
        call.model.clone().unwrap_or_else(|| call.agent.clone()),
        call.effort.to_string(),
        time(call.took_ms),
        cost(call.usage.cost_usd),
    ];
    let reply = record.text(&call.reply).ok().flatten().unwrap_or_default();
    let more = html! {
        p .quiet { "Why this model and effort: " (line(&call.reason)) }
        @if let Some(failure) = &call.failure { p .bad { (line(&failure.message)) } }
        @if !reply.trim().is_empty() {
            pre { (text::printable(&text::clip(reply.trim(), LONGEST_REPLY))) }
        }
    };
    row(cells, bar, more)
}

fn row(cells: [String; 5], bar: Markup, more: Markup) -> Markup {
    html! {
        details {
            summary .call { @for cell in cells { span { (line(&cell)) } } (bar) }
            div .more { (more) }
        }
    }
}
