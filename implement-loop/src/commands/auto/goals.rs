//! The goals that `auto` was given in this clone, also those that never became a run.

use std::path::PathBuf;

use donewhen_shared::git::Repo;
use donewhen_shared::ids::Stamp;
use donewhen_shared::record::Record;
use donewhen_shared::{Context, Error, Result, files, text};
use serde::{Deserialize, Serialize};

use crate::commands::Invocation;
use crate::store::RunFiles;
use crate::view;

#[derive(Clone, Serialize, Deserialize)]
pub struct Goal {
    pub goal: String,
    pub time: Option<String>,
    stamp: Option<Stamp>,
}

/// Numbered from 1, oldest first, so that a number never changes.
pub struct Goals {
    repo: Repo,
    file: PathBuf,
}

impl Goals {
    pub fn of(repo: &Repo) -> Self {
        Self { file: repo.private_folder().join("goals.json"), repo: repo.clone() }
    }

    /// Returns its number.
    pub fn add(&self, goal: &str, time: Option<String>) -> Result<usize> {
        self.change(|goals| goals.push(Goal { goal: goal.into(), time, stamp: None }))
    }

    pub fn link(&self, number: usize, stamp: &Stamp) -> Result<()> {
        let link = |goal: &mut Goal| goal.stamp = Some(stamp.clone());
        self.change(|goals| goals.get_mut(number - 1).into_iter().for_each(link)).map(drop)
    }

    /// The goal of this number, or else the last.
    pub fn find(&self, number: Option<usize>) -> Result<Goal> {
        let goals = self.all()?;
        let index = number.unwrap_or(goals.len()).checked_sub(1);
        index.and_then(|index| goals.get(index)).cloned().ok_or_else(|| match number {
            Some(number) => Error::usage(format!("there is no goal #{number}"))
                .hint("`implement-loop auto history` lists them"),
            None => Error::usage("there is no earlier goal").hint("implement-loop auto \"GOAL\""),
        })
    }

    pub fn print(&self, call: &Invocation) -> Result<u8> {
        let (mut entries, mut lines) = (Vec::new(), Vec::new());
        for (index, Goal { goal, time, stamp }) in self.all()?.into_iter().enumerate().rev() {
            let outcome = stamp.as_ref().and_then(|stamp| {
                let state = Record::find(&self.repo, Some(stamp)).ok()?.state;
                Some(state.outcome(RunFiles::of(&self.repo, stamp).is_running()).to_string())
            });
            let [run, ended, limit] =
                [stamp.as_deref(), outcome.as_deref(), time.as_deref()].map(|it| it.unwrap_or("-"));
            let number = index + 1;
            lines.push(format!(
                "#{number:<3} {run:17} {ended:13} {limit:4} {}",
                text::one_line(&goal, 100)
            ));
            entries.push(serde_json::json!({"number": number, "goal": goal, "time": time, "stamp": stamp, "outcome": outcome}));
        }
        if call.flag("json") {
            view::print_json(&entries);
        } else if lines.is_empty() {
            view::print("No goals yet. `implement-loop auto \"GOAL\"` starts on one.");
        } else {
            view::print(&lines.join("\n"));
        }
        Ok(0)
    }

    fn all(&self) -> Result<Vec<Goal>> {
        let Ok(bytes) = std::fs::read(&self.file) else { return Ok(Vec::new()) };
        serde_json::from_slice(&bytes)
            .context(format_args!("read {}", self.file.display()))
            .map_err(|error| error.hint("remove that file; it holds only `auto history`"))
    }

    /// Returns how many there are then.
    fn change(&self, change: impl FnOnce(&mut Vec<Goal>)) -> Result<usize> {
        let _alone = files::lock(&self.file.with_extension("lock"))?;
        let mut goals = self.all()?;
        change(&mut goals);
        files::replace(&self.file, serde_json::to_vec(&goals).context("save the goal")?)?;
        Ok(goals.len())
    }
}
