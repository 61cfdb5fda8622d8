//! Reads test results from what runners print, line by line and in bounded memory.

mod rules;
mod state;

use std::collections::BTreeMap;
use std::sync::{LazyLock, OnceLock};

use regex::bytes::{Regex, RegexSet};

use super::report::{TestReport, TestRunner};
use crate::text;
use rules::RULES;
use state::{MatchedLine, OutputState};

const MAX_LINE_BYTES: usize = 2000;
const MAX_PACKAGES: usize = 200;

#[derive(Debug, Default)]
pub(super) struct OutputReader {
    state: OutputState,
    /// `pnpm -r` mixes the lines of its packages, and starts each with the package's label.
    packages: BTreeMap<String, OutputState>,
}

impl OutputReader {
    pub fn read(&mut self, line: &str) {
        let line = &line[..line.floor_char_boundary(MAX_LINE_BYTES)];
        if line.contains(['\x1b', '\r']) {
            return text::printable(line).lines().for_each(|line| self.read(line));
        }
        if let Some((label, _)) = line.split_once("$ ")
            && label.split(' ').nth(1).is_some_and(|script| script.starts_with("test"))
            && self.packages.len() < MAX_PACKAGES
        {
            self.packages.entry(label.to_owned()).or_default();
        }
        let labelled = line.split_once(": ");
        match labelled.and_then(|(label, rest)| Some((self.packages.get_mut(label)?, rest))) {
            Some((state, rest)) => apply_rules(state, rest.trim_end()),
            None => apply_rules(&mut self.state, line.trim_end()),
        }
    }

    /// Each run of a runner, and a report that holds only the texts of the failures.
    pub fn finish(self) -> (Vec<(TestRunner, TestReport)>, TestReport) {
        let (mut runs, mut texts) = (Vec::new(), TestReport::default());
        for state in self.packages.into_values().chain([self.state]) {
            let (more_runs, more_texts) = state.finish();
            runs.extend(more_runs);
            texts.merge(more_texts);
        }
        (runs, texts)
    }
}

/// Runners print lines that look alike, so every rule that matches is applied. What a rule notes
/// counts only once its runner's summary comes.
fn apply_rules(state: &mut OutputState, line: &str) {
    fn source(pattern: &str) -> String {
        format!("(?-u)^(?:{pattern})")
    }
    static ANY: LazyLock<RegexSet> =
        LazyLock::new(|| RegexSet::new(RULES.iter().map(|it| source(it.1))).expect("valid rules"));
    static EACH: [OnceLock<Regex>; RULES.len()] = [const { OnceLock::new() }; RULES.len()];

    let quoting = state.quoting;
    let matches = ANY.matches(line.as_bytes());
    let applies = |index: &usize| quoting.is_none_or(|runner| runner == RULES[*index].0);
    let matching: Vec<_> = matches.iter().filter(applies).collect();
    state.start_line(line, !matching.is_empty());
    if matching.is_empty() {
        rules::other_line(state, line);
    }
    for index in matching {
        let (runner, pattern, rule) = RULES[index];
        let regex = EACH[index].get_or_init(|| Regex::new(&source(pattern)).expect("a valid rule"));
        if let Some(groups) = regex.captures(line.as_bytes()) {
            state.runner = Some(runner);
            rule(state, &MatchedLine { text: line, groups });
        }
    }
}
