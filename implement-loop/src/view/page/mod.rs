//! The report as one page, with no script and nothing to load. `maud` escapes every value, so
//! only the style sheet is written as it is.

mod cells;
mod diff;
mod evidence;
mod timeline;

use donewhen_shared::ids::DefinitionId;
use donewhen_shared::record::{
    DefinitionState, DefinitionSummary, LandingResult, Outcome, Record, Round, State, Status,
    Summary,
};
use donewhen_shared::{Result, text};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::wording::{gist, headline, steer_lines, test_changes, time, warnings};
use super::{card, table};
use cells::{line, tone};
pub use diff::FileDiff;

const STYLE: &str = include_str!("style.css");
/// Should escaping ever fail, the browser still runs nothing and asks no server.
const POLICY: &str = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'";

pub fn render(record: &Record, running: bool, diff: &Result<Vec<FileDiff>>) -> Result<String> {
    let state = &record.state;
    let summary = state.summary(running);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (line(&summary.title)) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                (outcome(state, &summary))
                (attention(state, &summary))
                (rounds(state, &summary))
                (timeline::section(record))
                (evidence::section(record, &summary)?)
                (diff::section(state, diff))
                footer {
                    "To run the hard checks yourself, with no model: "
                    code { "implement-loop verify " (line(&summary.stamp)) }
                }
            }
        }
    };
    Ok(page.into_string())
}

fn outcome(state: &State, summary: &Summary) -> Markup {
    let tone = match summary.outcome {
        _ if matches!(state.landing_result, Some(LandingResult::Refused(_))) => "doubt",
        Outcome::Done | Outcome::NothingToDo => "good",
        Outcome::Running | Outcome::Paused | Outcome::Interrupted => "doubt",
        _ => "bad",
    };
    let facts = [
        ("Time", time(state.elapsed_ms)),
        ("Cost", summary.cost.to_string()),
        ("Agent calls", summary.agent_calls.to_string()),
        ("Agent", line(&state.start.agent)),
        ("Polish", summary.polish.to_string()),
        ("Run", line(&summary.stamp)),
    ];
    html! {
        header {
            h1 dir="auto" { (line(&summary.title)) }
            div .outcome .(tone) {
                strong { (headline(state, summary.outcome)) }
                @for sentence in card::story(state, summary) { p { (text::printable(&sentence)) } }
            }
            dl .facts { @for (name, value) in facts { div { dt { (name) } dd { (value) } } } }
        }
    }
}

fn attention(state: &State, summary: &Summary) -> Markup {
    let unmet: Vec<_> =
        summary.definitions.iter().filter(|it| it.state != DefinitionState::Pass).collect();
    let mut notes: Vec<_> = state.concerns().iter().map(|it| format!("concern: {it}")).collect();
    notes.extend(warnings(state, &state.notices));
    notes.extend(test_changes(state).iter().map(|it| format!("tests and runner settings: {it}")));
    html! {
        section #attention {
            h2 { "Worth a look" }
            @if unmet.is_empty() && notes.is_empty() {
                p .quiet { "The run noted nothing." }
            }
            ul .notes {
                @for DefinitionSummary { id, state, gap, .. } in unmet {
                    li .(tone(*state)) {
                        a href={ "#" (id) } { (line(id)) } " "
                        @if *state == DefinitionState::Fail { "fails" } @else { "is " (state) }
                        @if let Some(gap) = gap { ": " (gist(gap)) }
                    }
                }
                @for note in notes { li .doubt { (line(&note)) } }
            }
        }
    }
}

fn rounds(state: &State, summary: &Summary) -> Markup {
    let columns = table::shown_rounds(state);
    let cell = |round: &Round, id: &DefinitionId| {
        let verdict = round.verdict(id);
        let (tone, result) = match verdict.map(|it| it.status) {
            Some(Status::Pass) => ("good", "passes"),
            Some(Status::Fail) => ("bad", "fails"),
            Some(Status::Unverified) => ("doubt", "unverified"),
            Some(Status::Pending) | None => ("quiet", "not checked"),
        };
        html! { td .mark .(tone) title={ (round.name()) ": " (result) } { (table::mark(verdict)) } }
    };
    html! {
        section #rounds {
            h2 { "Definitions by round" }
            div .scroll {
                table .grid {
                    tr {
                        th { "Definition" }
                        th { "State" }
                        @for round in &columns {
                            th .mark title=(round.name()) { (table::column_name(round)) }
                        }
                    }
                    @for DefinitionSummary { id, title, state: result, .. } in &summary.definitions {
                        tr {
                            th scope="row" {
                                a href={ "#" (id) } { (line(id)) } " " (line(title))
                                @if state.is_guard(id) { " " span .tag { "guard" } }
                            }
                            td { span .tag .(tone(*result)) { (result) } }
                            @for round in &columns { (cell(round, id)) }
                        }
                    }
                }
            }
            p .quiet {
                "0 is the baseline, p the polish, r a repair of it, w the work so far after a change. "
                "– is a capture as before, ? is unverified, · was not checked."
            }
            @if !state.steers.is_empty() {
                h3 { "Your steers" }
                ul { @for steer in steer_lines(state) { li { (line(&steer)) } } }
            }
            ul .quiet { @for sentence in columns.iter().filter_map(|it| it.describe()) { li { (sentence) } } }
        }
    }
}
