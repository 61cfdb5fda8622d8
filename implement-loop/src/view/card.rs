//! The closing card: what happened, why, and what to type next.

use console::Style;
use donewhen_shared::record::{
    GateKind, LandingResult, Outcome, Polish, Source, State, Summary, Withheld,
};
use donewhen_shared::{text, wrap};

use super::output::Format;
use super::screen::LiveStatus;
use super::table::{self, paint};
use super::wording::{headline, test_changes, unmet_state, warnings};
use crate::policy::landing::has_work_to_land;

const GAP_LINES: usize = 8;
const MOST_WARNINGS: usize = 12;

/// `live` is the status of a run that is running on this machine.
pub fn print(format: Format, state: &State, summary: &Summary, live: Option<LiveStatus>) {
    let (width, coloured) = format.terminal();
    let live = live.unwrap_or(LiveStatus::of(state, state.elapsed_ms, Vec::new()));
    let refused = matches!(state.landing_result, Some(LandingResult::Refused(_)));
    let (green, yellow) = (Style::new().green(), Style::new().yellow());
    let colour = if summary.outcome.is_success() && !refused { green } else { yellow.clone() };
    let headline = paint(&headline(state, summary.outcome), colour.bold());
    let plain = |lines: Vec<String>| text::printable(&lines.join("\n"));
    let blocks = [
        table::still(state, &live, width).join("\n"),
        format!("{headline}\n{}", plain(story(state, summary))),
        plain(gaps(summary)),
        paint(&plain(warning_lines(state, format.columns())), yellow),
        plain(next_commands(state, summary)),
    ];
    let visible = blocks.iter().filter(|it| !console::strip_ansi_codes(it).trim().is_empty());
    let card = visible.map(|it| it.trim_end()).collect::<Vec<_>>().join("\n\n");
    format.print_both(summary, &table::strip_unless(coloured, &card));
}

/// What became of the work, a sentence a line.
pub fn story(state: &State, summary: &Summary) -> Vec<String> {
    let (branch, mut lines) = (state.landing_branch(), Vec::new());
    if let (Outcome::Paused, Some((message, hint))) = (summary.outcome, &state.pause) {
        lines.push(message.clone());
        lines.extend(hint.as_ref().map(|hint| format!("hint: {hint}")));
    }
    match (&state.landing_result, &summary.commit) {
        (Some(LandingResult::Landed), Some(commit)) if summary.outcome == Outcome::Done => {
            lines.push(format!("Landed {commit:.7} on {branch}."));
        }
        (Some(LandingResult::Landed), Some(commit)) => {
            let round = state.result().name();
            lines.push(format!("Landed the best tree, from {round}, as {commit:.7} on {branch}."));
        }
        (Some(LandingResult::Refused(why)), _) => {
            lines.push(format!("Could not land, so {branch} and your files are untouched: {why}"));
        }
        (Some(LandingResult::Skipped(why)), _) if summary.outcome != Outcome::NothingToDo => {
            lines.push(format!("Nothing landed: {why}."));
        }
        _ => {}
    }
    lines.extend(summary.pull_request.as_ref().map(|url| format!("Pull request: {url}")));
    let is_unread = state.conclusion.is_some_and(|it| it.withheld == Some(Withheld::Unread));
    let is_told = is_unread && state.landings.is_empty();
    if state.result().ruled_by() == Some(GateKind::Checks) && !is_told {
        lines.push("The gate ran the checks alone: no agent read the diff.".into());
    }
    lines.extend(state.revisions.iter().map(|it| it.sentence.clone()));
    match summary.polish {
        Polish::Reverted => lines.push("Polish did not pass the gate, so it was left out.".into()),
        Polish::Repaired => lines.push("Polish broke a check, which was then repaired.".into()),
        _ => {}
    }
    lines
}

fn gaps(summary: &Summary) -> Vec<String> {
    let mut lines = Vec::new();
    let ended =
        !matches!(summary.outcome, Outcome::Running | Outcome::Paused | Outcome::Interrupted);
    for definition in summary.definitions.iter().filter(|_| ended) {
        let Some(gap) = &definition.gap else { continue };
        let title = text::one_line(&definition.title, 200);
        lines.push(format!("{} {title} ({})", definition.id, unmet_state(definition)));
        let mut gap: Vec<_> = gap.lines().filter(|line| !line.trim().is_empty()).collect();
        if gap.len() > GAP_LINES + 1 {
            gap.splice(GAP_LINES / 2..gap.len() - GAP_LINES / 2, ["…"]);
        }
        lines.extend(gap.iter().map(|line| format!("    {}", text::one_line(line, 400))));
        if definition.source == Some(Source::Control) {
            lines.push("    If the job is the tests themselves, give it `- Tooling: yes`.".into());
        }
    }
    lines
}

/// Off a terminal each stays on one line, so that it can be searched for.
fn warning_lines(state: &State, columns: Option<usize>) -> Vec<String> {
    let mut warnings = warnings(state, &state.notices);
    let earlier = warnings.len().saturating_sub(MOST_WARNINGS);
    warnings.splice(..earlier, (earlier > 0).then(|| format!("{earlier} more in the report")));
    warnings.extend(state.concerns().iter().map(|concern| format!("concern: {concern}")));
    if let files @ [_, ..] = test_changes(state) {
        warnings.push(format!("tests and runner settings: {}", text::list(files, 6)));
    }
    let lines = warnings.iter().map(|warning| text::one_line(warning, 2000));
    lines.map(|it| columns.map_or(format!("! {it}"), |at| wrap::hanging("! ", &it, at))).collect()
}

fn next_commands(state: &State, summary: &Summary) -> Vec<String> {
    let on_run = |command: &str| format!("implement-loop {command} {}", summary.stamp);
    let mut commands = Vec::new();
    match (&state.landing_result, &summary.commit) {
        (Some(LandingResult::Landed), Some(commit)) => {
            commands.push((format!("git show {commit:.7}"), "review it"));
            let undo = (format!("git revert {commit:.7}"), "undo it");
            commands.extend(state.proposal.is_none().then_some(undo));
        }
        (Some(LandingResult::Refused(_)), _) => {
            let merge = (format!("{} --merge", on_run("resume")), "have a builder merge it");
            commands.extend(state.conflict.as_ref().map(|_| merge));
            commands.push((on_run("land"), "try again"));
        }
        (Some(_), _) if has_work_to_land(state) => {
            let withheld =
                state.conclusion.is_some_and(|it| it.withheld.is_some() || !it.worth_landing);
            commands
                .push((on_run("land"), if withheld { "land it all the same" } else { "land it" }));
        }
        _ => {}
    }
    let extend = |more: &str| format!("{} {more}", on_run("resume"));
    if matches!(summary.outcome, Outcome::Stuck | Outcome::Impossible) {
        commands.push((on_run("amend"), "after an edit of the brief"));
    }
    commands.extend(match summary.outcome {
        Outcome::Done | Outcome::NothingToDo => None,
        Outcome::Running => Some((on_run("watch"), "follow it")),
        Outcome::Paused | Outcome::Interrupted => Some((on_run("resume"), "go on")),
        Outcome::TimeLimit => Some((extend("--time 1h"), "go on for longer")),
        Outcome::CostLimit => Some((extend("--budget 10"), "spend more")),
        _ => Some((extend("--rounds 4"), "try some more")),
    });
    if state.conclusion.is_some_and(|it| !it.outcome.is_success()) {
        commands.push((format!("retro {}", summary.stamp), "what to change"));
    }
    if summary.outcome != Outcome::NothingToDo {
        commands.push((on_run("report"), "the whole story"));
    }
    let width = commands.iter().map(|(command, _)| command.len()).max().unwrap_or(0);
    commands.iter().map(|(command, why)| format!("  {command:width$}   # {why}")).collect()
}
