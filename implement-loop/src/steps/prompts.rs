//! The parts of prompts that several roles share. All but the brief itself is bounded, however
//! long the run.

use donewhen_shared::agent::Role;
use donewhen_shared::brief::Definition;
use donewhen_shared::record::{Progress, Round, Source, State};
use donewhen_shared::{Result, text};

use crate::run::{Run, notes, skills};

const ROOM_FOR_GAPS: usize = 40_000;
const ROOM_FOR_HISTORY: usize = 10_000;
const MOST_STEERS: usize = 10;
/// A shorter piece of a rubric could be in a gap by chance.
const SHORTEST_QUOTE: usize = 20;

/// The brief as those who do the work may see it: no hidden check, and no hidden rubric.
pub fn brief(run: &Run) -> String {
    let describe = |definition: &Definition| {
        let check = if definition.hidden {
            "Its check is hidden: meet the statement.\n".to_owned()
        } else {
            definition.describe_check()
        };
        format!("{}{}\n\n", statement(definition), check.trim_end())
    };
    let definitions: String = run.brief().definitions.iter().map(describe).collect();
    format!("{}## Definitions of done\n\n{definitions}", context(run))
}

pub fn context(run: &Run) -> String {
    let brief = run.brief();
    paragraphs([&format!("# The job: {}", brief.title), &brief.context])
}

pub fn statement(definition: &Definition) -> String {
    paragraphs([&format!("### {}: {}", definition.id, definition.title), &definition.statement])
}

/// What an agent that edits must know of its checkout.
pub fn ground_rules(run: &Run) -> String {
    let folder = run.brief().folder.as_ref().map(|it| format!("Checks run in the folder {it}."));
    let protected = (!run.protection.listed.is_empty()).then(|| {
        let listed = text::list(&run.protection.listed, 40);
        format!("Protected files, which are put back if you change them: {listed}")
    });
    let assets = (!run.shop.bundle.assets.is_empty())
        .then(|| "The brief's assets are in `$ASSETS`, which is never committed.".to_owned());
    let rules: Vec<_> = [folder, protected, assets].into_iter().flatten().collect();
    paragraphs([&rules.join("\n")])
}

/// Why each of these definitions is not met.
pub fn gaps(run: &Run, state: &State, ids: &[String]) -> String {
    let (round, standings) = (state.last_checked(), state.standings());
    let gap = |id: &String| {
        let Some(verdict) = round.verdict(id) else {
            return format!("{id} is not judged yet.\n\n");
        };
        let who = match verdict.source {
            Source::Check if state.is_guard(id) => "passed at the start, and is now broken",
            Source::Check if round.checks.as_ref().is_some_and(|it| it[id].passes()) => {
                "passes here, but fails on a clean checkout, which has no ignored files"
            }
            Source::Check => "fails",
            Source::Setup => "could not be checked",
            Source::Judge => "did not satisfy its judge",
            Source::Control | Source::Gate => "passed its check, but not the gate",
        };
        let again = match standings[id.as_str()].same_gap {
            ..2 => String::new(),
            rounds => format!(" (the same gap for {rounds} rounds, so try another way)"),
        };
        let definition = run.brief().definitions.iter().find(|it| it.id == *id);
        let gap = definition.map(|it| without_hidden_rubric(it, &verdict.gap));
        let gap = text::clip(&gap.unwrap_or_default(), ROOM_FOR_GAPS / ids.len());
        format!("{id} {who}{again}:\n{}\n", text::fenced("text", &gap))
    };
    ids.iter().map(gap).collect()
}

/// Judges and the gate are asked not to quote a hidden rubric. It is not left to their good will.
fn without_hidden_rubric(definition: &Definition, gap: &str) -> String {
    let rubric = definition.rubric.as_deref().filter(|_| definition.hidden);
    let sentences = rubric.unwrap_or_default().split(['\n', '.', '。']);
    let sentences = sentences.map(|it| it.trim_matches([' ', '\t', '-', '*']));
    let mut gap = gap.to_owned();
    for sentence in sentences.filter(|it| it.len() >= SHORTEST_QUOTE) {
        while let Some(at) = gap.to_ascii_lowercase().find(&sentence.to_ascii_lowercase()) {
            gap.replace_range(at..at + sentence.len(), "[hidden]");
        }
    }
    gap
}

/// What earlier builders did, what is known of the project, and what the user has said since.
pub fn memory(run: &Run, state: &State) -> String {
    let mut room = ROOM_FOR_HISTORY;
    let fits = |entry: &String| room.checked_sub(entry.len()).map(|left| room = left).is_some();
    let newest_first = state.each_round().rev().flat_map(|it| attempts(it).into_iter().rev());
    let mut history: Vec<_> = newest_first.take_while(fits).collect();
    history.reverse();
    let own_notes = state.each_round().flat_map(Round::work).flat_map(|work| &work.notes);
    [
        section("What was tried", history),
        section("Notes on this project, from earlier agents", notes::with(&run.repo, own_notes)),
        steers(state),
    ]
    .concat()
}

/// A builder's task with the user's own words, and none of ours or of earlier builders.
pub fn gist(run: &Run, state: &State, ids: &[String]) -> Result<String> {
    let own_skill = run.skill(Role::Builder)?.replace(skills()[&Role::Builder].trim_end(), "");
    let must = |it: &Definition| {
        paragraphs([&format!("This must become true: {}", it.title), &it.statement])
    };
    let wanted = run.definitions(ids).map(must).collect();
    let gaps = gaps(run, state, ids);
    Ok(paragraphs([&own_skill, &run.brief().context, &steers(state), &gaps, &wanted]))
}

fn steers(state: &State) -> String {
    let steers = state.steers[state.steers.len().saturating_sub(MOST_STEERS)..].iter();
    let steers = steers.map(|(round, text)| format!("(after round {round}) {text}")).collect();
    section("From the user (guidance: the definitions stand)", steers)
}

fn attempts(round: &Round) -> Vec<String> {
    let built = round.tasks.iter().filter_map(|(task, progress)| match progress {
        Progress::Built(work) => Some((format!("on {}", task.definitions.join(" ")), work)),
        _ => None,
    });
    let polished = round.polishers.iter().map(|(role, work)| (format!("the {role}"), work));
    let describe = |(who, work): (String, &donewhen_shared::record::Work)| {
        let files = |label: &str, paths: &[String]| match paths {
            [] => String::new(),
            _ => format!(" {label}: {}.", text::one_line(&text::list(paths, 8), 400)),
        };
        format!(
            "In {}, {who}:{}{}{}{} It said: {}",
            round.name(),
            if work.changed.is_empty() { " Changed nothing." } else { "" },
            files("Changed", &work.changed),
            files("Protected, so put back", &work.put_back),
            files("Left out of the commit", &work.left_out),
            text::one_line(&work.summary, 1500),
        )
    };
    built.chain(polished).map(describe).collect()
}

pub fn section(title: &str, items: Vec<String>) -> String {
    let lines: String = items.iter().map(|item| format!("- {item}\n")).collect();
    if lines.is_empty() { lines } else { format!("## {title}\n\n{lines}\n") }
}

fn paragraphs<const N: usize>(parts: [&String; N]) -> String {
    let parts = parts.iter().map(|part| part.trim()).filter(|part| !part.is_empty());
    parts.map(|part| format!("{part}\n\n")).collect()
}
