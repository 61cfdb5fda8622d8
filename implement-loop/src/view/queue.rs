//! A queue's live table and its closing card.

use std::collections::BTreeMap;

use console::{Alignment, Style, measure_text_width, pad_str, truncate_str};
use donewhen_shared::record::{Outcome, Summary};
use donewhen_shared::text;

use super::columns::score;
use super::screen::LiveStatus;
use super::table::{self, paint, spinner, strip_unless};
use super::wording::time;
use crate::policy::queue::{Phase, QueueState, Slot, reason_to_wait};

pub struct QueueView<'a> {
    pub state: &'a QueueState,
    pub elapsed_ms: u64,
    pub is_running: bool,
    /// These two are by entry. A row says more if its run's summary is there.
    pub live: BTreeMap<usize, LiveStatus>,
    pub summaries: BTreeMap<usize, Summary>,
}

impl QueueView<'_> {
    /// Fitted to a terminal on stderr. Of too many rows, it shows those around the first that runs.
    pub fn live(&self, (height, width): (usize, usize)) -> Vec<String> {
        let (room, all) = (height.saturating_sub(3).max(1), self.state.slots.len());
        let first = self
            .live
            .keys()
            .next()
            .map_or(0, |it| it.saturating_sub(room / 3))
            .min(all.saturating_sub(room));
        let mut lines = vec![self.heading()];
        lines.extend((first..all).take(room).map(|entry| self.row(entry, width)));
        lines.extend((all > room).then(|| format!("and {} more", all - room)));
        let (colour, width) = (console::colors_enabled_stderr(), width.saturating_sub(1).max(1));
        lines.iter().map(|line| strip_unless(colour, &truncate_str(line, width, "…"))).collect()
    }

    /// Every row, and why each entry that has no run has none. It is always in colour.
    pub fn card(&self, width: usize) -> String {
        let entries = || 0..self.state.slots.len();
        let rows =
            entries().map(|entry| truncate_str(&self.row(entry, width), width, "…").into_owned());
        let failure = |entry: usize| {
            let why = text::clip(self.state.slots[entry].failure.as_ref()?, 1000);
            Some(text::printable(&format!("\n{}: {why}", self.state.plan.entries[entry].name)))
        };
        let lines = [self.heading()].into_iter().chain(rows).chain(entries().filter_map(failure));
        lines.collect::<Vec<_>>().join("\n")
    }

    /// Why an entry has no run.
    pub fn reason(&self, entry: usize) -> String {
        let waits = || reason_to_wait(self.state, entry, self.elapsed_ms);
        self.state.slots[entry]
            .failure
            .clone()
            .or_else(waits)
            .unwrap_or("the queue was interrupted".into())
    }

    fn heading(&self) -> String {
        let (state, limits) = (self.state, self.state.limits);
        let of = |limit: Option<String>| limit.map(|it| format!(" of {it}")).unwrap_or_default();
        let clock = |ms| time(ms / 1000 * 1000);
        let cost_of = |(entry, slot): (usize, &Slot)| {
            self.live.get(&entry).map_or(slot.cost(), |live| slot.wasted + live.cost)
        };
        let cost = state.plan.cost + state.slots.iter().enumerate().map(cost_of).sum();
        let cost =
            cost.usd.map(|_| format!("   {cost}{}", of(limits.budget_usd.map(text::dollars))));
        let (done, all) = (state.slots.iter().filter(|it| it.is_done()).count(), state.slots.len());
        let title = paint(&format!("Queue {}", state.plan.id), Style::new().bold());
        let (elapsed, most) = (clock(self.elapsed_ms), of(limits.time_ms.map(clock)));
        format!("{title}   {done} of {all} done   {elapsed}{most}{}", cost.unwrap_or_default())
    }

    fn row(&self, entry: usize, width: usize) -> String {
        let entries = &self.state.plan.entries;
        let label = |entry: usize| {
            text::one_line(&format!("{} {}", entries[entry].name, entries[entry].title), 200)
        };
        let widest = (0..entries.len()).map(|it| measure_text_width(&label(it))).max().unwrap_or(0);
        let room = widest.min(width * 9 / 20);
        let (mark, words) = self.standing(entry);
        let label = truncate_str(&label(entry), room, "…").into_owned();
        format!(
            "{mark} {}  {}",
            pad_str(&label, room, Alignment::Left, None),
            text::one_line(&words, 300)
        )
    }

    fn standing(&self, entry: usize) -> (String, String) {
        let slot = &self.state.slots[entry];
        if let Some(LiveStatus { progress, activities, .. }) = self.live.get(&entry) {
            let is_drafting = slot.stamp.is_none() && self.state.plan.entries[entry].goal.is_some();
            let activity = activities.last().map(|it| format!(": {}", table::describe(it)));
            let words = match progress.as_str() {
                "" if is_drafting => "drafting its brief".into(),
                "" => "starting".into(),
                _ => format!("{progress}{}", activity.unwrap_or_default()),
            };
            return (spinner(self.elapsed_ms), words);
        }
        let Some(result) = slot
            .result
            .as_ref()
            .filter(|_| !matches!(slot.phase, Phase::Running | Phase::Interrupted))
        else {
            let earlier = self.state.plan.entries[entry]
                .after
                .iter()
                .find(|it| !self.state.slots[**it].is_on_branch());
            let words = match (slot.phase, earlier) {
                (Phase::Ended, _) => {
                    return (paint("✗", Style::new().red()), "could not start".into());
                }
                (Phase::Running | Phase::Interrupted, _) => Outcome::Interrupted.to_string(),
                (_, Some(it)) if self.is_running => {
                    format!("after {}", self.state.plan.entries[*it].name)
                }
                _ if self.is_running => "waiting".into(),
                (_, Some(it)) => format!("skipped: it needs {}", self.state.plan.entries[*it].name),
                _ => format!("skipped: {}", self.reason(entry)),
            };
            return (paint("·", Style::new().dim()), words);
        };
        let summary = self.summaries.get(&entry);
        let concerns = summary.map(|it| it.concerns.len()).filter(|count| *count > 0);
        let landing = match (&result.commit, summary.and_then(|it| it.pull_request.as_ref())) {
            (_, Some(url)) => {
                Some(format!("pull request #{}", url.rsplit('/').next().unwrap_or(url)))
            }
            (Some(commit), _) => Some(format!("landed {commit:.7}")),
            _ => (!result.is_on_branch).then(|| "not landed".into()),
        };
        let words = [
            Some(result.outcome.to_string()),
            summary.map(score),
            landing,
            concerns.map(|it| text::count(it, "concern")),
        ];
        let mark = if slot.is_done() {
            paint("✓", Style::new().green())
        } else {
            paint("✗", Style::new().red())
        };
        (mark, words.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}
