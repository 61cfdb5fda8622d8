//! The errors that several builders ran into, each of whom had to find out afresh.

use donewhen_shared::ids::DefinitionId;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::LazyLock;

use donewhen_shared::check::gap::fingerprint;
use donewhen_shared::record::{Progress, Source, State, Verdict};
use donewhen_shared::text;
use regex::Regex;

/// Errors of the surroundings. A runner's own "1 test failed" is the same line for any fault.
static OBSTACLE: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(
        "(?i-u)not found|no such file|permission denied|connection refused|cannot find|\
         no module named|not installed|is not set|already in use|ECONNREFUSED|ENOENT|EACCES",
    )
});

/// A builder that quotes an error, as against one that talks about errors.
static QUOTED: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r"(?i-u)(error|exception|fatal)(\[\w+\])?: "));

#[derive(Default)]
pub struct Encounter {
    pub line: String,
    /// Each as its round and task.
    pub builders: BTreeSet<(u32, usize)>,
    pub definitions: BTreeSet<DefinitionId>,
}

/// A builder met the errors that it reports, and those that its work was left with.
pub fn shared_by_builders(state: &State) -> Vec<Encounter> {
    let mut encounters: BTreeMap<String, Encounter> = BTreeMap::new();
    let mut keys: HashMap<&str, String> = HashMap::new();
    for round in state.each_round() {
        for (index, (task, progress)) in round.tasks.iter().enumerate() {
            let Progress::Built(work) = progress else { continue };
            let mut meet = |key: String, line: &str, ids: &[DefinitionId]| {
                let first = || Encounter { line: text::one_line(line, 200), ..Default::default() };
                let encounter = encounters.entry(key).or_insert_with(first);
                encounter.builders.insert((round.number, index));
                encounter.definitions.extend(ids.iter().cloned());
            };
            let mut key = |line| keys.entry(line).or_insert_with(|| fingerprint(line)).clone();
            let is_error = |line: &&str| OBSTACLE.is_match(line) || QUOTED.is_match(line);
            for line in work.summary.lines().filter(is_error) {
                meet(key(line), line, &task.definitions);
            }
            for id in &task.definitions {
                let Some(verdict) = round.verdict(id).filter(|it| is_printed(it)) else { continue };
                let own = std::slice::from_ref(id);
                match first_match(&OBSTACLE, &verdict.gap) {
                    Some(line) => meet(key(line), line, own),
                    None => meet(verdict.fingerprint.clone(), last_words(&verdict.gap), own),
                }
            }
        }
    }
    encounters.into_values().filter(|it| it.builders.len() > 1).collect()
}

/// Whether a check failed and gave the builder no word of why.
pub fn is_silent(verdict: &Verdict) -> bool {
    verdict.source == Source::Check && verdict.gap.trim_start().starts_with("[exit code")
}

fn is_printed(verdict: &Verdict) -> bool {
    let by_shell = matches!(verdict.source, Source::Check | Source::Setup);
    by_shell && !verdict.fingerprint.is_empty() && !is_silent(verdict)
}

fn first_match<'a>(pattern: &Regex, text: &'a str) -> Option<&'a str> {
    let start = text[..pattern.find(text)?.start()].rfind('\n').map_or(0, |at| at + 1);
    text[start..].lines().next()
}

/// The last line that a check printed before its exit code.
pub fn last_words(gap: &str) -> &str {
    let said = |line: &&str| !line.is_empty() && !line.starts_with("[exit code");
    gap.lines().map(str::trim).rfind(said).unwrap_or(gap.trim())
}
