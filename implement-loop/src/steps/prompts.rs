//! The values that fill the templates in `prompts/`. All but the brief itself is bounded, however
//! long the run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use donewhen_shared::brief::{Definition, is_hidden_asset};
use donewhen_shared::check::SERVE_LOG;
use donewhen_shared::ids::{DefinitionId, TreeId};
use donewhen_shared::record::{GateKind, Progress, Round, State, Work};
use donewhen_shared::role::Role;
use donewhen_shared::settings::{Protocol, Retry};
use donewhen_shared::{Result, template, text};
use regex::Regex;
use serde::Serialize;
use serde_json::{Value, json};

use super::gate_diff;
use crate::run::{Recorder, RunContext, skills};
use crate::store::notes;

const TEMPLATES: [(&str, &str); 8] = [
    ("architect", include_str!("../../prompts/architect.md.j2")),
    ("builder", include_str!("../../prompts/builder.md.j2")),
    ("capturer", include_str!("../../prompts/capturer.md.j2")),
    ("explainer", include_str!("../../prompts/explainer.md.j2")),
    ("gate", include_str!("../../prompts/gate.md.j2")),
    ("judge", include_str!("../../prompts/judge.md.j2")),
    ("parts", include_str!("../../prompts/parts.md.j2")),
    ("polisher", include_str!("../../prompts/polisher.md.j2")),
];
const ROOM_FOR_GAPS: usize = 40_000;
const ROOM_FOR_HISTORY: usize = 10_000;
const ROOM_FOR_OUTPUT: usize = 30_000;
const ROOM_FOR_SPEC: usize = 6000;
const SHORTEST_REPEAT: usize = 40;
const MOST_STEERS: usize = 10;
/// A shorter piece of a rubric could be in a gap by chance.
const SHORTEST_QUOTE: usize = 20;

/// A file in a judge's folder.
#[derive(Serialize)]
pub struct Evidence<'a> {
    pub name: &'a str,
    pub about: &'a str,
    /// `None` for an image, which is attached.
    pub text: Option<String>,
}

pub fn architect(
    context: &RunContext,
    recorder: &Recorder,
    parent: u32,
    open: &[DefinitionId],
) -> Result<String> {
    let state = recorder.state();
    let values = json!({
        "job": job(context),
        "memory": memory(context, recorder, &state, &state.rounds[parent as usize]),
        "open": open,
        "jobs": context.settings.run.jobs,
        "gaps": gaps(context, &state, &state.rounds[parent as usize], open),
    });
    render(recorder, Role::Architect, "architect", values)
}

/// For the task at `index` of the latest round.
pub fn builder(
    context: &RunContext,
    recorder: &Recorder,
    index: usize,
    pictures: &[String],
    dropped: Option<String>,
    resumed: bool,
) -> Result<String> {
    let state = recorder.state();
    let (task, progress) = &state.latest().tasks[index];
    let first_attempt = match progress {
        Progress::Conflicted { from, work } => Some(context.repo.diff(from, &work.tree, 60_000)?),
        _ => None,
    };
    let values = json!({
        "job": job(context),
        "memory": memory(context, recorder, &state, state.latest()),
        "task": task,
        "after_polish": state.polish().is_some(),
        "gaps": gaps(context, &state, state.parent_of(state.latest()), &task.definitions),
        "pictures": pictures,
        "dropped": dropped,
        "resumed": resumed,
        "first_attempt": first_attempt,
    });
    render(recorder, Role::Builder, "builder", values)
}

pub fn polisher(
    context: &RunContext,
    recorder: &Recorder,
    role: Role,
    range: &str,
    tree: &TreeId,
) -> Result<String> {
    let diff = context.repo.diff(&context.start.base, tree, 40_000)?;
    render(recorder, role, "polisher", json!({"job": job(context), "range": range, "diff": diff}))
}

pub fn capturer(
    context: &RunContext,
    recorder: &Recorder,
    definition: &Definition,
    steps: &str,
    captures: &Path,
) -> Result<String> {
    let values = json!({
        "definition": describe(definition),
        "steps": steps.trim(),
        "served": context.brief().serve.is_some(),
        "captures": captures.to_string_lossy(),
    });
    render(recorder, Role::Capturer, "capturer", values)
}

pub fn judge(
    recorder: &Recorder,
    role: Role,
    definition: &Definition,
    evidence: &[Evidence],
) -> Result<String> {
    let values = json!({"definition": describe(definition), "rubric": definition.rubric, "evidence": evidence});
    render(recorder, role, "judge", values)
}

pub fn explainer(recorder: &Recorder, definition: &Definition, gap: &str) -> Result<String> {
    let check = definition.describe_check();
    let values = json!({"definition": describe(definition), "check": check.trim_end(), "gap": gap});
    render(recorder, Role::Explainer, "explainer", values)
}

/// Holds no word of a builder's, but for what is in the code.
pub fn gate(
    context: &RunContext,
    recorder: &Recorder,
    round: &Round,
    pictures: &[String],
) -> Result<String> {
    let (state, definitions) = (recorder.state(), &context.brief().definitions);
    let room = (ROOM_FOR_OUTPUT / definitions.len()).min(4000);
    let (repo, vetoes) = (&context.repo, state.vetoes(round));
    let mut told = Told::default();
    let result = |definition: &Definition| {
        let (id, verdict) =
            (&definition.id, round.verdict(&definition.id).filter(|it| it.passes()));
        let output = verdict.and_then(|it| it.output.as_ref()).map(|path| recorder.read(path));
        let output = output.transpose()?.flatten();
        let output = output.map(|bytes| text::clip(&String::from_utf8_lossy(&bytes), room));
        Ok(json!({
            "definition": describe(definition),
            "check": definition.describe_check().trim_end(),
            "passed": verdict.is_some(),
            "score": verdict.and_then(|it| it.score).map(|score| score.to_string()),
            "guard": state.is_guard(id),
            "same_as": output.as_ref().and_then(|text| told.earlier(id, text)),
            "output": output,
            "veto": vetoes.get(id).map(|gap| text::one_line(gap, 1000)),
        }))
    };
    let concerns = round.gate.iter().flat_map(|gate| &gate.concerns);
    // A diff across a merge would show other people's work as this job's.
    let merged_at = state.last_merge().map_or(0, |merge| merge.round);
    let is_read = |it: &&Round| it.ruled_by() == Some(GateKind::Agent) && it.number >= merged_at;
    let last_read = state.lineage(round).into_iter().rfind(is_read);
    let since_last_gate =
        last_read.map(|it| gate_diff::between(repo, &it.tree, &round.tree, 20_000));
    let values = json!({
        "job": job(context),
        "results": definitions.iter().map(result).collect::<Result<Vec<_>>>()?,
        "steers": steers(&state),
        "pictures": pictures,
        "test_files": round.gate.as_ref().map(|gate| &gate.test_files),
        "concerns": Vec::from_iter(concerns.filter(|it| it.needs_ruling()).map(ToString::to_string)),
        "since_last_gate": since_last_gate.transpose()?.map(|diff| diff.patch),
        "diff": gate_diff::between(repo, &context.start.base, &round.tree, 80_000)?,
    });
    render(recorder, Role::Gate, "gate", values)
}

fn render(recorder: &Recorder, role: Role, template: &str, mut values: Value) -> Result<String> {
    values["skill"] = skills::frozen(recorder, role)?.trim_end().into();
    template::render(&TEMPLATES, template, values)
}

/// The brief as those who do the work may see it.
fn job(context: &RunContext) -> Value {
    let (brief, protected) = (context.brief(), &context.protection.listed);
    let (spec, has_commands) =
        (context.bundle().spec(), context.settings.agents.protocol == Protocol::Tools);
    json!({
        "title": brief.title,
        "context": brief.context.trim(),
        "definitions": Vec::from_iter(brief.definitions.iter().map(describe)),
        "folder": brief.folder,
        "protected": (!protected.is_empty()).then(|| text::list(protected, 40)),
        "has_commands": has_commands,
        "has_assets": context.bundle().assets.keys().any(|name| !is_hidden_asset(name)),
        "spec": spec,
        "spec_text": spec.filter(|_| !has_commands).map(|name| text::clip(&text::decode_lossy(&context.bundle().assets[name].bytes), ROOM_FOR_SPEC)),
    })
}

/// A hidden check is left out here, so that no template can show it by mistake.
fn describe(definition: &Definition) -> Value {
    json!({
        "id": definition.id,
        "title": definition.title,
        "statement": definition.statement.trim(),
        "check": (!definition.hidden).then(|| definition.describe_check().trim_end().to_owned()),
    })
}

/// Why each of these definitions is not met in `round`.
fn gaps(context: &RunContext, state: &State, round: &Round, ids: &[DefinitionId]) -> Vec<Value> {
    let (standings, mut told) = (state.standings(), Told::default());
    let gap = |definition: &Definition| {
        let (id, verdict) = (&definition.id, round.verdict(&definition.id));
        let text = verdict.map(|verdict| match definition.sealed {
            true => round.explanations.get(id).cloned().unwrap_or_default(),
            false => told.without_known_log(without_hidden_rubric(definition, &verdict.gap)),
        });
        json!({
            "id": id,
            "source": verdict.map(|it| it.source),
            "guard": state.is_guard(id),
            "passed_here": round.checks.as_ref().and_then(|it| it.get(id)).is_some_and(|it| it.passes()),
            "rounds": standings[id].same_gap,
            "same_as": text.as_ref().and_then(|text| told.earlier(id, text)),
            "text": text.map(|text| text::clip(&text, ROOM_FOR_GAPS / ids.len())),
        })
    };
    context.definitions(ids).filter(|it| !round.passes(&it.id)).map(gap).collect()
}

/// What a prompt holds so far.
#[derive(Default)]
struct Told {
    /// Each with the definition that it came from.
    texts: BTreeMap<String, DefinitionId>,
    /// Without their times.
    log_lines: BTreeSet<String>,
}

impl Told {
    /// Every gap ends with the log of the same server.
    fn without_known_log(&mut self, gap: String) -> String {
        let Some((failure, log)) = gap.rsplit_once(SERVE_LOG) else { return gap };
        static TIME: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"[0-9]+:[0-9]+:[0-9.,]+"));
        let key = |line: &str| TIME.replace_all(line, "").into_owned();
        let new: Vec<_> = log.lines().filter(|line| self.log_lines.insert(key(line))).collect();
        if new.is_empty() {
            failure.trim_end().into()
        } else {
            format!("{failure}{SERVE_LOG}{}", new.join("\n"))
        }
    }

    /// The definition for which the prompt already has this text, unless it is too short to matter.
    fn earlier(&mut self, id: &DefinitionId, text: &str) -> Option<DefinitionId> {
        let first = self.texts.entry(text.to_owned()).or_insert_with(|| id.clone());
        (first != id && text.len() > SHORTEST_REPEAT).then(|| first.clone())
    }
}

/// Judges and the gate are asked not to quote a hidden rubric. This makes sure of it.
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
/// Work that `on` did not grow from is marked as dropped, and `fresh` leaves it out.
fn memory(context: &RunContext, recorder: &Recorder, state: &State, on: &Round) -> Value {
    let kept: BTreeSet<_> = state.lineage(on).iter().map(|it| it.number).collect();
    let shown = |it: &&Round| kept.contains(&it.number) || state.limits.retry != Retry::Fresh;
    let mut room = ROOM_FOR_HISTORY;
    let fits =
        |it: &Value| room.checked_sub(it.to_string().len()).map(|left| room = left).is_some();
    let newest_first = state.each_round().rev().filter(shown);
    let newest_first =
        newest_first.flat_map(|it| attempts(it, kept.contains(&it.number)).into_iter().rev());
    let mut attempts: Vec<_> = newest_first.take_while(fits).collect();
    attempts.reverse();
    let own_notes = state.each_round().flat_map(Round::work).flat_map(|work| &work.notes);
    json!({
        "attempts": attempts,
        "notes": notes::with(&context.repo, &recorder.secrets, own_notes),
        "steers": steers(state),
    })
}

/// The last few, and all that no builder has had.
fn steers(state: &State) -> &[(u32, String)] {
    let read = state.each_round().flat_map(Round::work).map(|it| it.steers).max().unwrap_or(0);
    &state.steers[state.steers.len().saturating_sub(MOST_STEERS).min(read)..]
}

fn attempts(round: &Round, is_kept: bool) -> Vec<Value> {
    let built = round.tasks.iter().filter_map(|(task, progress)| match progress {
        Progress::Built(work) => Some((format!("on {}", task.definitions.join(" ")), work)),
        _ => None,
    });
    let polished = round.polishers.iter().map(|(role, work)| (format!("the {role}"), work));
    let files = |paths: &[String]| text::one_line(&text::list(paths, 8), 400);
    let describe = |(who, work): (String, &Work)| {
        let is_note =
            |line: &str| work.notes.iter().any(|note| line.contains("NOTE") && line.contains(note));
        let summary = Vec::from_iter(work.summary.lines().filter(|line| !is_note(line))).join("\n");
        json!({
            "round": round.name(),
            "dropped": !is_kept,
            "who": who,
            "changed": files(&work.changed),
            "put_back": files(&work.put_back),
            "left_out": files(&work.left_out),
            "summary": text::one_line(&summary, 1500),
        })
    };
    built.chain(polished).map(describe).collect()
}

#[test]
fn a_line_of_the_servers_log_is_told_once() {
    let mut told = Told::default();
    let mut tell = |log: &str| {
        told.without_known_log(format!("no\n\n{SERVE_LOG}{log}")).replace(SERVE_LOG, "")
    };
    assert_eq!(tell("10:00:01 GET / 200\n10:00:02 GET / 200"), "no\n\n10:00:01 GET / 200");
    assert_eq!(tell("10:00:03 GET / 200"), "no");
    assert_eq!(tell("10:00:03 GET / 200\n10:00:04 GET / 500"), "no\n\n10:00:04 GET / 500");
}
