//! The goals that `auto` was given in this clone, also those that never became a run.

use std::path::PathBuf;

use donewhen_deliverable::Wishes;
use donewhen_shared::git::Repo;
use donewhen_shared::ids::Stamp;
use donewhen_shared::record::Record;
use donewhen_shared::{Context, Error, Result, files, text};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::store::{QueueFiles, RunFiles};
use crate::view::Format;

#[derive(Clone, Serialize, Deserialize)]
pub struct SavedGoal {
    pub goal: String,
    pub time: Option<String>,
    stamp: Option<Stamp>,
    /// With the spec, if there was one.
    #[serde(default)]
    wishes: Option<Wishes>,
    /// In place of a stamp, for a goal that was split.
    #[serde(default)]
    queue: Option<Stamp>,
}

impl SavedGoal {
    pub fn wishes(&self) -> Wishes {
        self.wishes.clone().unwrap_or_else(|| Wishes::default().with_goal(&self.goal))
    }
}

/// Goals are numbered from 1, oldest first, so that a number never changes.
pub struct GoalHistory(PathBuf);

impl GoalHistory {
    pub fn of(repo: &Repo) -> Self {
        Self(repo.private_folder().join("goals.json"))
    }

    /// Returns the goal's number.
    pub fn add(&self, wishes: &Wishes, time: Option<String>) -> Result<usize> {
        let (goal, wishes) = (wishes.goal(), Some(wishes.clone()));
        self.change(|goals| goals.push(SavedGoal { goal, time, stamp: None, wishes, queue: None }))
    }

    pub fn set_run(&self, number: usize, stamp: &Stamp) -> Result<()> {
        let set = |goal: &mut SavedGoal| goal.stamp = Some(stamp.clone());
        self.change(|goals| goals.get_mut(number - 1).into_iter().for_each(set)).map(drop)
    }

    pub fn set_queue(&self, number: usize, id: &Stamp) -> Result<()> {
        let set = |goal: &mut SavedGoal| goal.queue = Some(id.clone());
        self.change(|goals| goals.get_mut(number - 1).into_iter().for_each(set)).map(drop)
    }

    /// The goal of this number, or else the last.
    pub fn find(&self, number: Option<usize>) -> Result<SavedGoal> {
        let goals = self.all()?;
        let index = number.unwrap_or(goals.len()).checked_sub(1);
        index.and_then(|index| goals.get(index)).cloned().ok_or_else(|| match number {
            Some(number) => Error::usage(format!("there is no goal #{number}"))
                .hint("`implement-loop auto history` lists them"),
            None => Error::usage("there is no earlier goal").hint("implement-loop auto \"GOAL\""),
        })
    }

    pub fn print(&self, repo: &Repo, format: Format) -> Result<()> {
        let (mut entries, mut lines) = (Vec::new(), Vec::new());
        for (index, SavedGoal { goal, time, stamp, queue, .. }) in
            self.all()?.into_iter().enumerate().rev()
        {
            // The last milestone that has begun tells how the goal stands.
            let slots =
                queue.and_then(|id| QueueFiles::named(repo, &id).ok()).map(|it| it.state().slots);
            let stamp = stamp.or(slots.into_iter().flatten().rev().find_map(|it| it.stamp));
            let outcome = stamp.as_ref().and_then(|stamp| {
                let state = Record::find(repo, Some(stamp)).ok()?.state;
                Some(state.outcome(RunFiles::of(repo, stamp).is_running()).to_string())
            });
            let [run, ended, limit] =
                [stamp.as_deref(), outcome.as_deref(), time.as_deref()].map(|it| it.unwrap_or("-"));
            let (number, short_goal) = (index + 1, text::one_line(&goal, 100));
            lines.push(format!("#{number:<3} {run:17} {ended:13} {limit:4} {short_goal}"));
            entries.push(json!({
                "number": number, "goal": goal, "time": time, "stamp": stamp, "outcome": outcome
            }));
        }
        let none = "No goals yet. `implement-loop auto \"GOAL\"` starts on one.";
        format.print(&entries, &if lines.is_empty() { none.into() } else { lines.join("\n") });
        Ok(())
    }

    fn all(&self) -> Result<Vec<SavedGoal>> {
        let Ok(bytes) = std::fs::read(&self.0) else { return Ok(Vec::new()) };
        serde_json::from_slice(&bytes)
            .context(format_args!("read {}", self.0.display()))
            .map_err(|error| error.hint("remove that file; it holds only `auto history`"))
    }

    /// Returns how many goals there are after the change.
    fn change(&self, change: impl FnOnce(&mut Vec<SavedGoal>)) -> Result<usize> {
        let _lock = files::lock(&self.0.with_extension("lock"))?;
        let mut goals = self.all()?;
        change(&mut goals);
        files::replace(&self.0, serde_json::to_vec(&goals).context("save the goal")?)?;
        Ok(goals.len())
    }
}
