//! The table of each definition's verdicts, round by round, for a terminal.

use console::{Alignment, Style, measure_text_width, pad_str, truncate_str};
use donewhen_shared::record::{DefinitionInfo, Round, RoundKind, Standing, State, Status, Verdict};
use donewhen_shared::role::Role;
use donewhen_shared::text::{self, dollars};

use super::screen::{Activity, LiveStatus};
use super::wording::{gist, time, warnings};

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
const MOST_WARNINGS: usize = 3;

pub fn paint(text: &str, style: Style) -> String {
    style.force_styling(true).apply_to(text).to_string()
}

pub fn spinner(elapsed_ms: u64) -> String {
    paint(SPINNER[(elapsed_ms / 100) as usize % SPINNER.len()], Style::new().cyan())
}

pub fn strip_unless(colour: bool, text: &str) -> String {
    if colour { text.into() } else { console::strip_ansi_codes(text).into() }
}

/// The table with what is going on now, fitted to a terminal on stderr.
pub fn live(state: &State, live: &LiveStatus, (height, width): (usize, usize)) -> Vec<String> {
    let table = RoundTable::new(state, live, width);
    let general = live.activities.iter().filter(|it| table.has_own_line(it));
    let mut footer: Vec<_> =
        general.map(|it| format!("{} {}", table.spinner(), describe(it))).collect();
    // Notices are printed above the table as they happen.
    let warnings = warnings(state, &[]);
    for warning in &warnings[warnings.len().saturating_sub(MOST_WARNINGS)..] {
        footer.push(paint(&format!("! {}", text::one_line(warning, 300)), Style::new().yellow()));
    }
    let mut lines = table.lines(height.saturating_sub(footer.len() + 4).max(1));
    lines.extend(footer);
    lines.truncate(height.saturating_sub(1).max(1));
    let (colour, width) = (console::colors_enabled_stderr(), width.saturating_sub(1).max(1));
    lines.iter().map(|line| strip_unless(colour, &truncate_str(line, width, "…"))).collect()
}

/// The table alone, with every definition, and always in colour.
pub fn still(state: &State, live: &LiveStatus, width: usize) -> Vec<String> {
    let lines = RoundTable::new(state, live, width).lines(usize::MAX);
    lines.iter().map(|line| truncate_str(line, width, "…").into_owned()).collect()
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
        RoundKind::Carried => "w".into(),
        RoundKind::Baseline | RoundKind::Build => round.number.to_string(),
    }
}

/// Leaves out a polish that changed nothing, and a round that never began.
pub fn shown_rounds(state: &State) -> Vec<&Round> {
    let shown = |round: &&Round| round.verdicts().is_some() || state.conclusion.is_none();
    state.each_round().filter(shown).collect()
}

pub fn describe(Activity { label, detail, .. }: &Activity) -> String {
    let separator = if detail.is_empty() { "" } else { ": " };
    text::one_line(&format!("{label}{separator}{detail}"), 300)
}

struct RoundTable<'a> {
    state: &'a State,
    live: &'a LiveStatus,
    rounds: Vec<&'a Round>,
    name_width: usize,
    cell_width: usize,
}

impl<'a> RoundTable<'a> {
    fn new(state: &'a State, live: &'a LiveStatus, width: usize) -> Self {
        let mut rounds = shown_rounds(state);
        let cell_width = rounds.iter().map(|it| column_name(it).len() + 1).max().unwrap_or(2);
        let rounds = rounds.split_off(rounds.len().saturating_sub((width / 4 / cell_width).max(2)));
        let names = state.start.definitions.iter().map(name).chain([title(state)]);
        let widest = names.map(|name| measure_text_width(&name)).max().unwrap_or(0);
        Self { state, live, rounds, name_width: widest.min(width * 2 / 5).max(4), cell_width }
    }

    fn spinner(&self) -> String {
        spinner(self.live.elapsed_ms)
    }

    /// The gate's work and a polisher's concern every definition, so they get a line of their own.
    fn has_own_line(&self, activity: &Activity) -> bool {
        let count = activity.definitions.len();
        let on_all = count > 1 && count == self.state.start.definitions.len();
        count == 0 || (on_all && activity.role != Some(Role::Builder))
    }

    fn lines(&self, most_rows: usize) -> Vec<String> {
        let (state, standings) = (self.state, self.state.standings());
        let cell = |round: &&Round| format!("{:>1$}", column_name(round), self.cell_width);
        let numbers: String = self.rounds.iter().map(cell).collect();
        let title = paint(&self.padded(&title(state)), Style::new().bold());
        let mut lines = vec![
            format!("{title}   {}", self.progress()),
            format!("{}  {}", self.padded(""), paint(&numbers, Style::new().dim())),
        ];
        lines.extend(self.starts());
        let most_rows = (most_rows - (lines.len() - 2)).max(1);
        let mut shown: Vec<_> = state.start.definitions.iter().collect();
        if shown.len() > most_rows {
            shown.sort_by_key(|it| state.last_checked().passes(&it.id));
        }
        let hidden = shown.split_off(shown.len().min(most_rows)).len();
        lines.extend(shown.into_iter().map(|it| self.row(it, &standings[&it.id])));
        lines.extend((hidden > 0).then(|| format!("and {hidden} more")));
        lines
    }

    /// The round that each one started from, if any went back, and why the last of those did.
    fn starts(&self) -> Option<String> {
        let back = self.rounds.iter().rfind(|round| round.goes_back())?;
        let cell = |round: &&Round| {
            let parent = Some(round.parent.to_string()).filter(|_| round.kind == RoundKind::Build);
            format!("{:>1$}", parent.unwrap_or_default(), self.cell_width)
        };
        let (name, cells): (_, String) =
            (self.padded("started from"), self.rounds.iter().map(cell).collect());
        Some(paint(
            &format!("{name}  {cells}   {}: {}", back.number, back.origin.reason()),
            Style::new().dim(),
        ))
    }

    fn padded(&self, text: &str) -> String {
        let cut = truncate_str(text, self.name_width, "…");
        pad_str(&cut, self.name_width, Alignment::Left, None).into_owned()
    }

    fn progress(&self) -> String {
        let (state, limits) = (self.state, self.state.limits);
        let of = |limit: Option<String>| limit.map(|it| format!(" of {it}")).unwrap_or_default();
        let clock = |ms| time(ms / 1000 * 1000);
        let most = limits.rounds.map(|most| format!("/{most}")).unwrap_or_default();
        let stage = match state.latest() {
            _ if state.conclusion.is_some() => format!("round {}{most}", state.played().count()),
            round if round.most_attempts > 1 => {
                format!(
                    "{}{most}, {} of {} attempts built",
                    round.name(),
                    round.attempts.len(),
                    round.most_attempts
                )
            }
            round if round.kind == RoundKind::Build => format!("{}{most}", round.name()),
            round => round.name(),
        };
        let (elapsed, time_limit) = (clock(self.live.elapsed_ms), of(limits.time_ms.map(clock)));
        let budget = of(limits.budget_usd.map(dollars));
        let cost = state.cost_usd().map(|_| format!("   {}{budget}", state.cost()));
        format!("{stage}   {elapsed}{time_limit}{}", cost.unwrap_or_default())
    }

    fn row(&self, definition: &DefinitionInfo, standing: &Standing) -> String {
        let (id, activities) = (&definition.id, &self.live.activities);
        let activity =
            activities.iter().rfind(|it| it.definitions.contains(id) && !self.has_own_line(it));
        let cell = |round: &&Round| {
            let verdict = round.verdict(id);
            let current = round.number == self.state.latest().number;
            let (green, red) = (Style::new().green(), Style::new().red());
            let mark = match verdict.map(|it| (it.status, it.reused)) {
                _ if current && activity.is_some() => self.spinner(),
                None if round.verdicts().is_none() => " ".into(),
                Some((Status::Pass, true)) if round.gate.is_none() => paint("–", green),
                Some((Status::Pass, _)) => paint(mark(verdict), green),
                Some((Status::Fail, _)) => paint(mark(verdict), red),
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
            (Some(aside), _) => format!("{aside}: {gist}"),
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
