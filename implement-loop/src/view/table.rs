//! Each definition across the rounds. Lines come styled, for the caller to strip if it must.

use std::time::Duration;

use console::{Alignment, Style, measure_text_width, pad_str, truncate_str};
use donewhen_shared::record::{DefinitionInfo, Round, RoundKind, Standing, State, Status, Verdict};
use donewhen_shared::text;

use super::{Activity, LiveStatus, dollars};

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
const MOST_WARNINGS: usize = 3;

pub fn paint(text: &str, style: Style) -> String {
    style.force_styling(true).apply_to(text).to_string()
}

/// The table with what is going on now, made to fit the terminal.
pub fn live(state: &State, live: &LiveStatus, (rows, columns): (usize, usize)) -> Vec<String> {
    let layout = Layout::new(state, live, columns);
    let general = live.activities.iter().filter(|it| layout.is_general(it));
    let mut footer: Vec<_> =
        general.map(|it| format!("{} {}", layout.spinner(), describe(it))).collect();
    let notices = |warning: &String| state.notices.iter().any(|(_, notice)| notice == warning);
    let warnings: Vec<_> = super::warnings(state).into_iter().filter(|it| !notices(it)).collect();
    let recent = &warnings[warnings.len().saturating_sub(MOST_WARNINGS)..];
    footer.extend(
        recent
            .iter()
            .map(|it| paint(&format!("! {}", text::one_line(it, 300)), Style::new().yellow())),
    );
    let mut lines = layout.lines(rows.saturating_sub(footer.len() + 4).max(1));
    lines.extend(footer);
    lines.truncate(rows.saturating_sub(1).max(1));
    let fit =
        |line: &String| truncate_str(line, columns.saturating_sub(1).max(1), "…").into_owned();
    let colour = |line: String| match console::colors_enabled_stderr() {
        true => line,
        false => console::strip_ansi_codes(&line).into_owned(),
    };
    lines.iter().map(fit).map(colour).collect()
}

/// The table alone, with every definition.
pub fn still(state: &State, live: &LiveStatus, columns: usize) -> Vec<String> {
    let lines = Layout::new(state, live, columns).lines(usize::MAX);
    lines.iter().map(|line| truncate_str(line, columns, "…").into_owned()).collect()
}

/// A verdict in one character.
pub fn mark(verdict: Option<&Verdict>) -> &'static str {
    match verdict.map(|it| (it.status, it.reused)) {
        None | Some((Status::Pending, _)) => "·",
        Some((Status::Pass, _)) => "✓",
        Some((_, true)) => "–",
        Some((Status::Fail, _)) => "✗",
        Some((Status::Unverified, _)) => "?",
    }
}

pub fn column_name(round: &Round) -> String {
    match round.kind {
        RoundKind::Polish => "p".into(),
        RoundKind::Repair => "r".into(),
        RoundKind::Baseline | RoundKind::Build => round.number.to_string(),
    }
}

/// The rounds worth a column: not a polish that changed nothing, nor a round that never began.
pub fn columns(state: &State) -> Vec<&Round> {
    let shown = |round: &&Round| round.verdicts().is_some() || state.conclusion.is_none();
    state.each_round().filter(shown).collect()
}

/// The line of a gap that most likely says what is wrong.
pub fn gist(gap: &str) -> String {
    let lines: Vec<_> = gap.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let telling = |line: &&&str| {
        let line = line.to_lowercase();
        ["want", "expect", "assert", "error"].iter().any(|it| line.contains(it))
    };
    text::one_line(lines.iter().find(telling).or(lines.first()).unwrap_or(&""), 200)
}

fn describe(activity: &Activity) -> String {
    let detail =
        if activity.detail.is_empty() { String::new() } else { format!(": {}", activity.detail) };
    text::one_line(&format!("{}{detail}", activity.label), 300)
}

struct Layout<'a> {
    state: &'a State,
    live: &'a LiveStatus,
    rounds: Vec<&'a Round>,
    name_width: usize,
    cell_width: usize,
}

impl<'a> Layout<'a> {
    fn new(state: &'a State, live: &'a LiveStatus, width: usize) -> Self {
        let mut rounds = columns(state);
        let cell_width = rounds.iter().map(|it| column_name(it).len() + 1).max().unwrap_or(2);
        let rounds = rounds.split_off(rounds.len().saturating_sub((width / 4 / cell_width).max(2)));
        let names = state.start.definitions.iter().map(name).chain([title(state)]);
        let widest = names.map(|name| measure_text_width(&name)).max().unwrap_or(0);
        Self { state, live, rounds, name_width: widest.min(width * 2 / 5).max(4), cell_width }
    }

    fn spinner(&self) -> String {
        paint(SPINNER[(self.live.elapsed_ms / 100) as usize % SPINNER.len()], Style::new().cyan())
    }

    /// The gate's work and a polisher's concern every definition, so they get a line of their own.
    fn is_general(&self, activity: &Activity) -> bool {
        let on_all = activity.definitions.len() == self.state.start.definitions.len();
        activity.definitions.is_empty()
            || (on_all && activity.definitions.len() > 1 && !activity.label.starts_with("building"))
    }

    fn lines(&self, most_rows: usize) -> Vec<String> {
        let (state, standings) = (self.state, self.state.standings());
        let cell =
            |round: &&Round| format!("{:>width$}", column_name(round), width = self.cell_width);
        let numbers: String = self.rounds.iter().map(cell).collect();
        let mut lines = vec![
            format!(
                "{}   {}",
                paint(&self.padded(&title(state)), Style::new().bold()),
                self.progress()
            ),
            format!("{}  {}", self.padded(""), paint(&numbers, Style::new().dim())),
        ];
        let mut shown: Vec<_> = state.start.definitions.iter().collect();
        if shown.len() > most_rows {
            shown.sort_by_key(|it| state.last_checked().passes(&it.id));
        }
        let hidden = shown.split_off(shown.len().min(most_rows)).len();
        lines.extend(shown.into_iter().map(|it| self.row(it, &standings[&it.id])));
        lines.extend((hidden > 0).then(|| format!("and {hidden} more")));
        lines
    }

    fn padded(&self, text: &str) -> String {
        let cut = truncate_str(text, self.name_width, "…");
        pad_str(&cut, self.name_width, Alignment::Left, None).into_owned()
    }

    fn progress(&self) -> String {
        let (state, limits) = (self.state, self.state.limits);
        let of = |limit: Option<String>| limit.map(|it| format!(" of {it}")).unwrap_or_default();
        let time = |ms| text::duration(Duration::from_secs(ms / 1000));
        let most = limits.rounds.map(|most| format!("/{most}")).unwrap_or_default();
        let stage = match state.latest() {
            _ if state.conclusion.is_some() => format!("round {}{most}", state.played().count()),
            round if round.kind == RoundKind::Build => format!("{}{most}", round.name()),
            round => round.name(),
        };
        let mut parts =
            vec![stage, format!("{}{}", time(self.live.elapsed_ms), of(limits.time_ms.map(time)))];
        parts.extend(
            state
                .cost_usd()
                .map(|it| format!("{}{}", dollars(it), of(limits.budget_usd.map(dollars)))),
        );
        parts.join("   ")
    }

    fn row(&self, definition: &DefinitionInfo, standing: &Standing) -> String {
        let (id, activities) = (&definition.id, &self.live.activities);
        let activity =
            activities.iter().rfind(|it| it.definitions.contains(id) && !self.is_general(it));
        let cell = |round: &&Round| {
            let verdict = round.verdict(id);
            let current = round.number == self.state.latest().number;
            let mark = match verdict.map(|it| it.status) {
                _ if current && activity.is_some() => self.spinner(),
                None if round.verdicts().is_none() => " ".into(),
                Some(Status::Pass)
                    if verdict.is_some_and(|it| it.reused) && round.gate.is_none() =>
                {
                    paint("–", Style::new().green())
                }
                Some(Status::Pass) => paint(mark(verdict), Style::new().green()),
                Some(Status::Fail) => paint(mark(verdict), Style::new().red()),
                _ => mark(verdict).into(),
            };
            format!("{}{mark}", " ".repeat(self.cell_width - 1))
        };
        let cells: String = self.rounds.iter().map(cell).collect();
        let remark = activity.map_or_else(|| self.remark(definition, standing), describe);
        format!("{}  {cells}   {remark}", self.padded(&name(definition))).trim_end().to_owned()
    }

    fn remark(&self, definition: &DefinitionInfo, standing: &Standing) -> String {
        let verdict = self.state.result().verdict(&definition.id);
        let Some(verdict) = verdict.filter(|it| !it.passes() && it.status != Status::Pending)
        else {
            let guard = self.state.is_guard(&definition.id);
            return if guard { paint("guard", Style::new().dim()) } else { String::new() };
        };
        let gist = gist(&verdict.gap);
        match (standing.aside, standing.same_gap) {
            (Some(aside), _) => format!("{}: {gist}", aside),
            (None, ..2) => gist,
            (None, same) => format!("(same gap {same} of {}) {gist}", definition.patience),
        }
    }
}

fn title(state: &State) -> String {
    text::one_line(&state.start.title, 200)
}

fn name(definition: &DefinitionInfo) -> String {
    text::one_line(&format!("{} {}", definition.id, definition.title), 200)
}
