//! Finds the errors that more than one builder ran into.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use donewhen_shared::ids::DefinitionId;
use donewhen_shared::record::{Progress, Source, State, Verdict};
use donewhen_shared::text;
use regex::Regex;

use super::gap_migration::{is_silent, last_output_line};

/// Matches errors of the environment. A line such as "1 test failed" would match unrelated faults.
static ENVIRONMENT_ERROR: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(
        "(?i-u)not found|no such file|permission denied|connection refused|cannot find|\
         no module named|not installed|is not set|already in use|ECONNREFUSED|ENOENT|EACCES",
    )
});

/// Matches an error message that a builder quotes, but not a sentence about errors.
static QUOTED_ERROR: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r"(?i-u)(error|exception|fatal)(\[\w+\])?: "));

#[derive(Default)]
pub struct RepeatedError {
    pub line: String,
    /// The round and the task of each builder that ran into it.
    pub builders: BTreeSet<(u32, usize)>,
    pub definitions: BTreeSet<DefinitionId>,
}

/// An error counts for a builder if its summary reports it, or if a check printed it afterwards.
pub fn find(state: &State) -> Vec<RepeatedError> {
    let mut errors: BTreeMap<String, RepeatedError> = BTreeMap::new();
    // Times, ports and process ids differ from one builder to the next.
    let key = |line: &str| line.trim().replace(|it: char| it.is_ascii_digit(), "");
    for round in state.each_round() {
        for (index, (task, progress)) in round.tasks.iter().enumerate() {
            let Progress::Built(work) = progress else { continue };
            let mut add = |key: String, line: &str, ids: &[DefinitionId]| {
                let new =
                    || RepeatedError { line: text::one_line(line, 200), ..Default::default() };
                let error = errors.entry(key).or_insert_with(new);
                error.builders.insert((round.number, index));
                error.definitions.extend(ids.iter().cloned());
            };
            let is_error = |it: &&str| ENVIRONMENT_ERROR.is_match(it) || QUOTED_ERROR.is_match(it);
            for line in work.summary.lines().filter(is_error) {
                add(key(line), line, &task.definitions);
            }
            for id in &task.definitions {
                let Some(verdict) = round.verdict(id).filter(|it| has_output(it)) else { continue };
                let ids = std::slice::from_ref(id);
                match first_matching_line(&ENVIRONMENT_ERROR, &verdict.gap) {
                    Some(line) => add(key(line), line, ids),
                    None => add(verdict.fingerprint.clone(), last_output_line(verdict), ids),
                }
            }
        }
    }
    errors.into_values().filter(|it| it.builders.len() > 1).collect()
}

fn has_output(verdict: &Verdict) -> bool {
    let by_shell = matches!(verdict.source, Source::Check | Source::Setup);
    by_shell && !verdict.fingerprint.is_empty() && !is_silent(verdict)
}

fn first_matching_line<'a>(pattern: &Regex, text: &'a str) -> Option<&'a str> {
    let start = text[..pattern.find(text)?.start()].rfind('\n').map_or(0, |at| at + 1);
    text[start..].lines().next()
}
