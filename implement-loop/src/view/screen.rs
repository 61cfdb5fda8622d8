//! Progress on stderr: a table that is redrawn on a terminal, plain lines anywhere else.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::{Mutex, MutexGuard, PoisonError};

use console::Term;
use donewhen_shared::env::Env;
use donewhen_shared::ids::DefinitionId;
use donewhen_shared::record::{Cost, State};
use donewhen_shared::role::Role;
use donewhen_shared::{OrLog, text};
use serde::{Deserialize, Serialize};

/// Something that the run is doing now.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Activity {
    pub definitions: Vec<DefinitionId>,
    /// The role that is being called, if this is a call.
    #[serde(default)]
    pub role: Option<Role>,
    pub label: String,
    pub detail: String,
}

/// What a running loop tells other terminals.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LiveStatus {
    pub elapsed_ms: u64,
    pub activities: Vec<Activity>,
    /// Such as `round 2, 1/3`.
    pub progress: String,
    pub cost: Cost,
}

impl LiveStatus {
    pub fn of(state: &State, elapsed_ms: u64, activities: Vec<Activity>) -> Self {
        let (passing, all) = (state.passing(state.result()), state.start.definitions.len());
        let progress = format!("{}, {passing}/{all}", state.latest().name());
        Self { elapsed_ms, activities, progress, cost: state.cost() }
    }
}

#[derive(Default)]
pub struct Screen {
    live: bool,
    /// Each activity gets a line as it begins, and events get none.
    tells_activities: bool,
    /// The width of each line of the table that is on the screen.
    drawn: Mutex<Vec<usize>>,
    activities: Mutex<BTreeMap<u64, Activity>>,
}

/// Shows an activity until it is dropped.
pub struct ActivityGuard<'a> {
    screen: &'a Screen,
    key: u64,
}

impl Screen {
    pub fn on_stderr(env: &Env) -> Self {
        let capable = env.get("TERM") != Some("dumb") && env.get("CI").is_none();
        Self { live: capable && Term::stderr().is_term(), ..Self::default() }
    }

    pub fn of_activities() -> Self {
        Self { tells_activities: true, ..Self::default() }
    }

    pub fn is_live(&self) -> bool {
        self.live
    }

    /// Rows and columns.
    pub fn size(&self) -> (usize, usize) {
        let (rows, columns) = Term::stderr().size();
        (rows.into(), columns.into())
    }

    pub fn begin(&self, definitions: &[DefinitionId], label: &str) -> ActivityGuard<'_> {
        self.begin_as(None, definitions, label)
    }

    pub fn begin_as(
        &self,
        role: Option<Role>,
        ids: &[DefinitionId],
        label: &str,
    ) -> ActivityGuard<'_> {
        if self.tells_activities {
            self.say(format!("{label} {}", ids.join(" ")).trim_end());
        }
        let mut activities = lock(&self.activities);
        let key = activities.last_key_value().map_or(0, |(last, _)| last + 1);
        let (definitions, label) = (ids.into(), label.into());
        activities.insert(key, Activity { definitions, role, label, detail: String::new() });
        ActivityGuard { screen: self, key }
    }

    pub fn activities(&self) -> Vec<Activity> {
        lock(&self.activities).values().cloned().collect()
    }

    /// Replaces the table. Each line must fit the terminal.
    pub fn draw(&self, lines: &[String]) {
        let table: String = lines.iter().map(|line| format!("{line}\x1b[K\n")).collect();
        self.replace(&table, lines.iter().map(|line| console::measure_text_width(line)).collect());
    }

    pub fn clear(&self) {
        self.replace("", Vec::new());
    }

    /// Prints a line that stays when the table is redrawn.
    pub fn say(&self, line: &str) {
        self.clear();
        self.replace(&format!("{}\n", text::printable(line)), Vec::new());
    }

    /// Prints a line on a terminal only. A pipe gets it from [`Self::log`].
    pub fn above_table(&self, line: &str) {
        if self.live {
            self.say(line);
        }
    }

    /// Prints lines to a pipe only. A terminal has the table instead.
    pub fn log(&self, lines: &[String]) {
        self.log_at(jiff::Timestamp::now(), lines);
    }

    pub fn log_at(&self, at: jiff::Timestamp, lines: &[String]) {
        let at = at.to_zoned_datetime(jiff::tz::TimeZone::system());
        for line in lines.iter().filter(|_| !self.live && !self.tells_activities) {
            self.say(&format!("{} {line}", at.strftime("%H:%M:%S")));
        }
    }

    pub fn bell(&self) {
        if self.live {
            self.replace("\x07", Vec::new());
        }
    }

    fn replace(&self, output: &str, widths: Vec<usize>) {
        let mut drawn = lock(&self.drawn);
        let output = if drawn.is_empty() {
            output.to_owned()
        } else {
            // A terminal that was narrowed has wrapped what we drew.
            let columns = self.size().1.max(1);
            let rows: usize = drawn.iter().map(|width| width.div_ceil(columns).max(1)).sum();
            format!("\r\x1b[{rows}A{output}\x1b[J")
        };
        std::io::stderr().write_all(output.as_bytes()).or_log("write to stderr");
        *drawn = widths;
    }
}

impl ActivityGuard<'_> {
    pub fn detail(&self, detail: &str) {
        if let Some(activity) = lock(&self.screen.activities).get_mut(&self.key) {
            activity.detail = text::one_line(detail, 200);
        }
    }
}

impl Drop for ActivityGuard<'_> {
    fn drop(&mut self) {
        lock(&self.screen.activities).remove(&self.key);
    }
}

/// A thread that panics ends the process, so a poisoned lock is never seen.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
