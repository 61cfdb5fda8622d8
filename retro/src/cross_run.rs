//! Compares all of a project's runs, and finds the signs and findings that recur.

use std::collections::BTreeMap;

use donewhen_shared::Result;
use donewhen_shared::git::Repo;
use donewhen_shared::ids::Stamp;
use donewhen_shared::record::{self, Outcome, Record};
use serde::Serialize;

use crate::facts::{CommandFacts, Facts, WarningKind, commands};
use crate::finding::RetroFinding;
use crate::store::StoredRetro;

#[derive(Default, Serialize)]
pub struct CrossRunReport {
    /// The newest comes first.
    pub runs: Vec<RunTotals>,
    /// The signs of two runs or more, with the most common first.
    pub recurring_signs: Vec<RecurringSign>,
    /// The commands that agents ran in two runs or more.
    pub commands: Vec<CommandFacts>,
    /// An error message for each run that could not be read.
    pub unreadable: Vec<String>,
}

#[derive(Serialize)]
pub struct RunTotals {
    pub stamp: Stamp,
    pub title: String,
    pub outcome: Outcome,
    pub rounds: usize,
    pub seconds: f64,
    pub definitions: usize,
    /// How many definitions the run turned from failing to passing. Guards do not count.
    pub met: usize,
    pub guards: usize,
    pub cost_usd: Option<f64>,
    pub cost_usd_per_met: Option<f64>,
}

#[derive(Serialize)]
pub struct RecurringSign {
    pub kind: WarningKind,
    pub runs: Vec<Stamp>,
    /// The sign's text in the latest of these runs.
    pub example: String,
}

impl CrossRunReport {
    pub fn read(repo: &Repo) -> Result<Self> {
        let (mut report, mut signs) = (Self::default(), BTreeMap::new());
        for run in record::runs(repo)? {
            let facts = match Record::open(repo, &run) {
                Ok(record) => {
                    report.commands.extend(commands::of(&record.state));
                    Facts::of(&record.entries, &record.state)
                }
                Err(error) => {
                    report.unreadable.push(error.message);
                    continue;
                }
            };
            for sign in facts.signs.chunk_by(|a, b| a.kind == b.kind).map(|same| &same[0]) {
                let new =
                    RecurringSign { kind: sign.kind, runs: vec![], example: sign.text.clone() };
                signs.entry(sign.kind).or_insert(new).runs.push(run.stamp.clone());
            }
            report.runs.push(RunTotals::of(facts));
        }
        report.commands = commands::ranked(report.commands, |it| it.runs > 1);
        report.recurring_signs = signs.into_values().filter(|it| it.runs.len() > 1).collect();
        report.recurring_signs.sort_by_key(|it| std::cmp::Reverse(it.runs.len()));
        Ok(report)
    }
}

impl RunTotals {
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

/// Lists each finding once, in its latest wording, with all the runs whose retros made it.
pub fn merge_findings(retros: Vec<StoredRetro>) -> Vec<RetroFinding> {
    let mut merged: Vec<RetroFinding> = Vec::new();
    for StoredRetro { stamp, findings } in retros {
        for finding in findings {
            let is_repeat =
                |it: &&mut RetroFinding| !it.seen_in.contains(&stamp) && it.is_repeat_of(&finding);
            match merged.iter_mut().find(is_repeat) {
                Some(known) => known.seen_in.push(stamp.clone()),
                None => merged.push(RetroFinding { seen_in: vec![stamp.clone()], ..finding }),
            }
        }
    }
    merged.sort_by(RetroFinding::rank);
    merged
}
