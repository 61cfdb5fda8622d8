//! Collects the prompt's excerpts from the run branch and the project.

use std::collections::BTreeSet;
use std::slice::from_ref;

use donewhen_shared::brief::{self, Brief};
use donewhen_shared::ids::DefinitionId;
use donewhen_shared::record::{self, LandingResult, Progress, Round, Source, State, Verdict, Work};
use donewhen_shared::role::Role;
use donewhen_shared::{Result, text};

use super::excerpt::{Excerpt, PromptSection};
use crate::edit::EditableKind;
use crate::facts::{Facts, name_rounds};
use crate::loaded_run::LoadedRun;

const LONGEST_ENTRY: usize = 2000;
/// An excerpt about a definition that was met is cut as if it were this many rounds older.
const MET_PENALTY: usize = 4;

pub fn sections(run: &LoadedRun) -> Result<Vec<PromptSection>> {
    Ok(vec![
        PromptSection { name: "facts", weight: 4, excerpts: facts(&run.facts) },
        PromptSection { name: "interview", weight: 2, excerpts: interview(run) },
        PromptSection { name: "brief", weight: 4, excerpts: brief(run) },
        PromptSection { name: "skills", weight: 2, excerpts: skills(run)? },
        PromptSection { name: "project", weight: 2, excerpts: project(run) },
        PromptSection { name: "record", weight: 5, excerpts: record(&run.record.state) },
    ])
}

fn facts(facts: &Facts) -> Vec<Excerpt> {
    let fact = |text| Excerpt::new("the facts", text);
    let mut excerpts = vec![fact(facts.headline())];
    excerpts.extend(facts.starts.iter().cloned().map(fact));
    excerpts.extend(facts.roles.iter().map(|it| fact(format!("{}: {}", it.role, it.spent))));
    excerpts.extend(facts.definitions.iter().map(|it| Excerpt {
        definitions: vec![it.id.clone()],
        priority: if it.passes() { MET_PENALTY } else { 1 },
        ..fact(format!("{} ({}): {}; {}", it.id, it.state, it.history(), it.spent))
    }));
    excerpts.extend(facts.commands.iter().enumerate().map(|(priority, command)| Excerpt {
        priority,
        ..Excerpt::new("the agents' commands", command.to_string())
    }));
    for signs in facts.signs.chunk_by(|a, b| a.kind == b.kind) {
        excerpts.extend(signs.iter().enumerate().map(|(priority, sign)| Excerpt {
            definitions: sign.definitions.clone(),
            is_sign: true,
            spent: Some(sign.spent).filter(|it| it.calls > 0 || it.seconds > 0.0),
            priority,
            ..Excerpt::new("the signs", format!("{}: {}", sign.kind, sign.text))
        }));
    }
    excerpts
}

fn interview(run: &LoadedRun) -> Vec<Excerpt> {
    let goal = run.record.state.start.goal.as_ref().map(|it| Excerpt::new("the user's goal", it));
    let asset = run.bundle.assets.iter().find(|it| it.0.eq_ignore_ascii_case("interview.md"));
    let notes = asset.map(|(_, it)| Excerpt::new("the interview", text::decode_lossy(&it.bytes)));
    goal.into_iter().chain(notes).collect()
}

fn brief(run: &LoadedRun) -> Vec<Excerpt> {
    let (name, as_run) = (&run.files.brief_name, text::decode_lossy(&run.bundle.source));
    let mut excerpts = split_brief(&run.facts, name, &as_run, &run.bundle.brief);
    let current = run.files.get(name).map(|it| it.contents.text());
    if let Some(current) = current.ok().filter(|it| *it != as_run) {
        let parsed = brief::parse(current.as_bytes()).brief;
        excerpts.extend(split_brief(&run.facts, &current_version(name), &current, &parsed));
    }
    excerpts
}

/// Each definition gets an excerpt of its own, so that a quotation can be traced to it, and so that
/// a long brief loses the met definitions first.
fn split_brief(facts: &Facts, source: &str, text: &str, brief: &Brief) -> Vec<Excerpt> {
    let lines: Vec<_> = text.lines().collect();
    let starts =
        brief.definitions.iter().filter_map(|it| Some((it.line.checked_sub(1)?, Some(&it.id))));
    let starts = Vec::from_iter([(0, None)].into_iter().chain(starts).chain([(lines.len(), None)]));
    let excerpts = starts.iter().zip(&starts[1..]).filter_map(|(&(from, id), &(to, _))| {
        Some(Excerpt {
            definitions: id.cloned().into_iter().collect(),
            priority: usize::from(facts.passing().any(|it| Some(&it.id) == id)),
            ..Excerpt::new(source, lines.get(from..to)?.join("\n"))
        })
    });
    excerpts.collect()
}

/// Only the roles that were called are included, since no other skill affected the run.
fn skills(run: &LoadedRun) -> Result<Vec<Excerpt>> {
    let excerpt = |role| {
        let skill = run.record.text(&record::skill_file(role))?.unwrap_or_default();
        let priority = usize::from(role != Role::Builder);
        Ok(Excerpt { priority, ..Excerpt::new(format!("the {role}'s skill"), skill) })
    };
    run.facts.roles.iter().map(|it| excerpt(it.role)).collect()
}

fn project(run: &LoadedRun) -> Vec<Excerpt> {
    let (start, mut paths) = (&run.record.state.start, BTreeSet::new());
    let settings = start.settings.iter().map(|(name, value)| format!("{name} = {value}"));
    let mut excerpts =
        vec![Excerpt::new("the run's settings", Vec::from_iter(settings).join("\n"))];
    // Several names may be links to one file, which is shown once.
    for file in
        run.files.iter().filter(|it| it.kind != EditableKind::Brief && paths.insert(&it.path))
    {
        let current = file.contents.text();
        let commit =
            start.start_commit.as_ref().filter(|_| file.kind == EditableKind::Instructions);
        // A failure to read is ignored, because a shallow clone may lack the starting commit.
        let as_run = commit.and_then(|it| run.repo.read(it, &file.path).ok().flatten());
        match as_run.map(|it| text::decode_lossy(&it)).filter(|it| *it != current) {
            Some(as_run) => excerpts.extend([
                Excerpt::new(format!("{}, as the run had it", file.path), as_run),
                Excerpt::new(current_version(&file.path), current),
            ]),
            None => excerpts.push(Excerpt::new(&file.path, current)),
        }
    }
    excerpts
}

fn current_version(name: &str) -> String {
    format!("{name} as it is now, which an edit must match")
}

fn record(state: &State) -> Vec<Excerpt> {
    let mut excerpts = Vec::new();
    for round in state.each_round() {
        let (name, age) = (round.name(), state.rounds.len() - 1 - round.number as usize);
        let mut add = |source: String, ids: &[DefinitionId], text: &str| {
            let met = ids.iter().all(|id| state.result().passes(id));
            excerpts.push(Excerpt {
                definitions: ids.into(),
                priority: age + if met { MET_PENALTY } else { 0 },
                ..Excerpt::new(source, text::clip(text, LONGEST_ENTRY))
            });
        };
        for (task, progress) in &round.tasks {
            let (ids, names) = (&task.definitions, text::list(&task.definitions, 6));
            add(format!("the architect's order on {names}, {name}"), ids, &task.order);
            if let Progress::Built(work) = progress {
                add(format!("the builder on {names}, {name}"), ids, &describe_work(work));
            }
        }
        for (role, work) in &round.polishers {
            add(format!("the {role}"), &[], &describe_work(work));
        }
        for id in state.ids() {
            if let Some((verdict, rounds)) = failure_ending_at(state, round, id) {
                let source = format!("{id}'s {}, {}", verdict.source, name_rounds(&rounds));
                add(source, from_ref(id), &gap_and_evidence(state, round, id, verdict));
            }
        }
        if let Some(gate) = &round.gate {
            let lines = [
                Vec::from_iter(gate.concerns.iter().map(ToString::to_string)),
                gate.test_files.clone(),
            ]
            .concat();
            add(format!("the changes to tests, {name}"), &[], &lines.join("\n"));
        }
    }
    let mut notices: Vec<_> = state.notices.iter().map(|(_, notice)| notice.as_str()).collect();
    if let Some(LandingResult::Refused(why)) = &state.landing_result {
        notices.push(why);
    }
    notices.extend(state.pause.as_ref().map(|(message, _)| message.as_str()));
    excerpts
        .push(Excerpt::new("the loop's notices", text::clip(&notices.join("\n"), LONGEST_ENTRY)));
    excerpts
}

fn describe_work(work: &Work) -> String {
    let paths =
        if work.changed.is_empty() { "nothing".into() } else { text::list(&work.changed, 8) };
    format!("{}\n[changed {paths}]", work.summary).trim_start().to_owned()
}

/// A failure that lasted several rounds is reported once, at the last of them, with all its rounds.
fn failure_ending_at<'a>(
    state: &State,
    round: &'a Round,
    id: &DefinitionId,
) -> Option<(&'a Verdict, Vec<u32>)> {
    let verdict = round.verdict(id).filter(|it| !it.passes())?;
    let fails_alike = |number: &u32| {
        let other = state.round(*number).and_then(|it| it.verdict(id)).filter(|it| !it.passes());
        other.is_some_and(|other| {
            let by_shell = matches!(other.source, Source::Check | Source::Setup);
            other.gap == verdict.gap || by_shell && other.fingerprint == verdict.fingerprint
        })
    };
    if fails_alike(&(round.number + 1)) {
        return None;
    }
    let first = (0..=round.number).rev().take_while(fails_alike).last()?;
    Some((verdict, (first..=round.number).collect()))
}

/// The gap, followed by the evidence that the gate or the judge gave.
fn gap_and_evidence(state: &State, round: &Round, id: &DefinitionId, verdict: &Verdict) -> String {
    let judgement = verdict.capture.as_ref().and_then(|it| state.judgements.get(it));
    let ruling = round.gate.as_ref().and_then(|gate| gate.rulings.get(id));
    let evidence = ruling.map(|it| &it.evidence).or(judgement.map(|it| &it.evidence));
    format!("{}\n{}", verdict.gap, evidence.map_or("", String::as_str)).trim_end().to_owned()
}
