//! What calls cost, and the project's list of those that no run's record holds.

use std::fmt;
use std::io::Write;
use std::iter::Sum;
use std::ops::Add;

use serde::{Deserialize, Serialize};

use super::call::CallRecord;
use crate::git::Repo;
use crate::{Context, Result, files, text};

const DRAFTING: &str = "drafting-costs.jsonl";

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Cost {
    /// The sum of the costs that agents reported; `None` if none did.
    pub usd: Option<f64>,
    /// A call that succeeded reported none.
    pub is_partial: bool,
}

impl Cost {
    pub fn of<'a>(calls: impl IntoIterator<Item = &'a CallRecord>) -> Self {
        let of_call = |CallRecord { usage, failure, .. }: &CallRecord| Self {
            usd: usage.cost_usd,
            is_partial: usage.cost_usd.is_none() && failure.is_none(),
        };
        calls.into_iter().map(of_call).sum()
    }

    /// What a budget counts.
    pub fn known(self) -> f64 {
        self.usd.unwrap_or(0.0)
    }

    /// What this clone has spent on briefs outside any run.
    pub fn of_drafting(repo: &Repo) -> Self {
        let lines = std::fs::read_to_string(repo.private_folder().join(DRAFTING));
        lines.unwrap_or_default().lines().filter_map(|line| serde_json::from_str(line).ok()).sum()
    }

    pub fn add_to_drafting(self, repo: &Repo) -> Result<()> {
        if self == Self::default() {
            return Ok(());
        }
        let line = serde_json::to_string(&self).context("write JSON")? + "\n";
        let mut file = files::lock_file(&repo.private_folder().join(DRAFTING))?;
        file.write_all(line.as_bytes()).context("note what drafting cost")
    }
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let usd = self.usd.into_iter().chain(other.usd).reduce(|a, b| a + b);
        Self { usd, is_partial: self.is_partial || other.is_partial }
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), Add::add)
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&match self.usd.map(text::dollars) {
            Some(dollars) if self.is_partial => format!("at least {dollars}"),
            Some(dollars) => dollars,
            None => "unknown".into(),
        })
    }
}
