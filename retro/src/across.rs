//! All of a project's runs side by side, and what recurs among them.

use donewhen_shared::ids::Stamp;
use std::collections::BTreeMap;

use donewhen_shared::Result;
use donewhen_shared::git::Repo;
use donewhen_shared::record::{self, Outcome, Record};
use serde::Serialize;

use crate::facts::{Facts, SignKind};
use crate::finding::Finding;
use crate::memory::Remembered;

#[derive(Debug, Default, Serialize)]
pub struct Across {
    /// Newest first.
    pub runs: Vec<Run>,
    /// Those of two runs or more, the commonest first.
    pub recurring_signs: Vec<Recurring>,
    /// Why each run that is missing could not be read.
    pub unreadable: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Run {
    pub stamp: Stamp,
    pub title: String,
    pub outcome: Outcome,
    pub rounds: usize,
    pub seconds: f64,
    pub definitions: usize,
    /// Those that it turned from failing to passing. A guard costs nothing to meet.
    pub met: usize,
    pub guards: usize,
    pub cost_usd: Option<f64>,
    pub cost_usd_per_met: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct Recurring {
    pub kind: SignKind,
    pub runs: Vec<Stamp>,
    /// From the latest of them.
    pub example: String,
}

impl Across {
    pub fn read(repo: &Repo) -> Result<Self> {
        let (mut across, mut signs) = (Self::default(), BTreeMap::new());
        for run in record::runs(repo)? {
            let facts = match Record::open(repo, &run) {
                Ok(record) => Facts::of(&record.entries, &record.state),
                Err(error) => {
                    across.unreadable.push(error.message);
                    continue;
                }
            };
            for sign in facts.signs.chunk_by(|a, b| a.kind == b.kind).map(|same| &same[0]) {
                let first =
                    || Recurring { kind: sign.kind, runs: Vec::new(), example: sign.text.clone() };
                signs.entry(sign.kind).or_insert_with(first).runs.push(run.stamp.clone());
            }
            across.runs.push(Run::of(facts));
        }
        across.recurring_signs = signs.into_values().filter(|it| it.runs.len() > 1).collect();
        across.recurring_signs.sort_by_key(|it| std::cmp::Reverse(it.runs.len()));
        Ok(across)
    }
}

impl Run {
    fn of(facts: Facts) -> Self {
        let met = facts.passing().filter(|it| !it.guard).count();
        let per_met = |cost: f64| (cost / met as f64 * 1e6).round() / 1e6;
        Self {
            outcome: facts.outcome,
            rounds: facts.rounds,
            seconds: facts.seconds,
            definitions: facts.definitions.len(),
            met,
            guards: facts.definitions.iter().filter(|it| it.guard).count(),
            cost_usd: facts.cost_usd,
            cost_usd_per_met: facts.cost_usd.filter(|_| met > 0).map(per_met),
            stamp: facts.stamp,
            title: facts.title,
        }
    }
}

/// Each point that any retro made, once, in its latest words, with every run that it was made of.
pub fn merge(retros: Vec<Remembered>) -> Vec<Finding> {
    let mut merged: Vec<Finding> = Vec::new();
    for Remembered { stamp, findings } in retros {
        for finding in findings {
            let is_repeat =
                |it: &&mut Finding| !it.seen_in.contains(&stamp) && it.is_like(&finding);
            match merged.iter_mut().find(is_repeat) {
                Some(known) => known.seen_in.push(stamp.clone()),
                None => merged.push(Finding { seen_in: vec![stamp.clone()], ..finding }),
            }
        }
    }
    merged.sort_by(Finding::rank);
    merged
}
