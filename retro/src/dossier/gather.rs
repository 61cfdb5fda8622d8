//! Collecting the dossier's passages from the run branch and the project.

use donewhen_shared::brief::{self, Brief};
use donewhen_shared::ids::DefinitionId;
use donewhen_shared::record::{self, LandingResult, Progress, Round, State, Verdict, Work};
use donewhen_shared::role::Role;
use donewhen_shared::{Result, text};

use super::{Passage, Section};
use crate::edit::Purpose;
use crate::facts::{DefinitionFacts, Facts, name_rounds};
use crate::study::Study;
use crate::view::facts::{headline, history, spent};

pub const SIGNS: &str = "the signs";
const LONGEST_ENTRY: usize = 2000;
/// What is said of a definition that was met counts as this many rounds older.
const MET: usize = 4;

pub fn sections(study: &Study) -> Result<Vec<Section>> {
    let section = |title, weight, passages| Section { title, weight, passages };
    Ok(vec![
        section("Facts, counted by code", 4, facts(&study.facts)),
        section("The interview", 2, interview(study)),
        section("The brief", 4, brief(study)),
        section("The skills, as used", 2, skills(study)?),
        section("The project's own files", 2, project(study)),
        section("The record", 5, story(&study.record.state)),
    ])
}

fn facts(facts: &Facts) -> Vec<Passage> {
    let mut passages = vec![Passage::new("the facts", headline(facts))];
    let role = |it: &crate::facts::RoleFacts| format!("{}: {}", it.role, spent(&it.spent));
    passages.extend(facts.roles.iter().map(|it| Passage::new("the facts", role(it))));
    for it in &facts.definitions {
        let text = format!("{} ({}): {}; {}", it.id, it.state, history(it), spent(&it.spent));
        let (definitions, priority) = (
            vec![it.id.clone()],
            if it.state == donewhen_shared::record::DefinitionState::Pass { MET } else { 1 },
        );
        passages.push(Passage { definitions, priority, ..Passage::new("the facts", text) });
    }
    for signs in facts.signs.chunk_by(|a, b| a.kind == b.kind) {
        passages.extend(signs.iter().enumerate().map(|(priority, sign)| Passage {
            source: SIGNS.into(),
            text: format!("{}: {}", sign.kind.title(), sign.text),
            definitions: sign.definitions.clone(),
            spent: Some(sign.spent).filter(|it| it.calls > 0 || it.seconds > 0.0),
            priority,
        }));
    }
    passages
}

fn interview(study: &Study) -> Vec<Passage> {
    let asset =
        study.bundle.assets.iter().find(|(name, _)| name.eq_ignore_ascii_case("interview.md"));
    let held = asset.map(|(_, it)| Passage::new("the interview", text::decode_lossy(&it.bytes)));
    let goal = study.record.state.start.goal.as_ref().map(|it| Passage::new("the user's goal", it));
    goal.into_iter().chain(held).collect()
}

/// In pieces by definition, so that a quotation leads to one, and a long brief loses those that
/// gave no trouble.
fn brief(study: &Study) -> Vec<Passage> {
    let pieces = |source: String, text: &str, brief: &Brief| {
        let lines: Vec<_> = text.lines().collect();
        let starts = brief.definitions.iter().map(|it| (it.line.saturating_sub(1), Some(&it.id)));
        let starts: Vec<_> =
            [(0, None)].into_iter().chain(starts).chain([(lines.len(), None)]).collect();
        let piece = |pair: &[(usize, Option<&DefinitionId>)]| {
            let [(from, id), (to, _)] = *pair else { return None };
            let met = |it: &DefinitionFacts| {
                Some(&it.id) == id && it.state == donewhen_shared::record::DefinitionState::Pass
            };
            Some(Passage {
                definitions: id.cloned().into_iter().collect(),
                priority: usize::from(study.facts.definitions.iter().any(met)),
                ..Passage::new(&source, lines.get(from..to)?.join("\n"))
            })
        };
        starts.windows(2).filter_map(piece).collect::<Vec<_>>()
    };
    let (name, as_run) = (&study.targets.brief, text::decode_lossy(&study.bundle.source));
    let mut passages = pieces(name.clone(), &as_run, &study.bundle.brief);
    let now = study.targets.get(name).map(|it| it.document.text());
    if let Some(now) = now.ok().filter(|now| *now != as_run) {
        passages.extend(pieces(changed_since(name), &now, &brief::parse(now.as_bytes()).brief));
    }
    passages
}

/// Of the roles that were called, since no other can have done harm.
fn skills(study: &Study) -> Result<Vec<Passage>> {
    let mut passages = Vec::new();
    for role in study.facts.roles.iter().map(|it| it.role) {
        let skill = study.record.text(&record::skill_file(role))?.unwrap_or_default();
        let priority = usize::from(role != Role::Builder);
        passages.push(Passage { priority, ..Passage::new(format!("the {role}'s skill"), skill) });
    }
    Ok(passages)
}

fn project(study: &Study) -> Vec<Passage> {
    let start = &study.record.state.start;
    let settings = start.settings.iter().map(|(name, value)| format!("{name} = {value}"));
    let mut passages =
        vec![Passage::new("the run's settings", Vec::from_iter(settings).join("\n"))];
    let mut shown = Vec::new();
    for target in study.targets.all().filter(|it| it.purpose != Purpose::Brief) {
        if shown.contains(&&target.path) {
            continue;
        }
        shown.push(&target.path);
        let now = target.document.text();
        // A shallow clone may lack the starting commit.
        let then = match (&start.start_commit, target.purpose) {
            (Some(commit), Purpose::Instructions) => {
                study.repo.read(commit, &target.path).ok().flatten()
            }
            _ => None,
        };
        match then.map(|it| text::decode_lossy(&it)).filter(|then| *then != now) {
            Some(then) => passages.extend([
                Passage::new(format!("{}, as the run had it", target.path), then),
                Passage::new(changed_since(&target.path), now),
            ]),
            None => passages.push(Passage::new(&target.path, now)),
        }
    }
    passages
}

fn changed_since(name: &str) -> String {
    format!("{name} as it is now, which an edit must match")
}

fn story(state: &State) -> Vec<Passage> {
    let mut passages = Vec::new();
    for round in state.each_round() {
        let (name, age) = (round.name(), state.rounds.len() - 1 - round.number as usize);
        let mut add = |source: String, ids: &[DefinitionId], text: &str| {
            let met = ids.iter().all(|id| state.result().passes(id));
            passages.push(Passage {
                definitions: ids.into(),
                priority: age + if met { MET } else { 0 },
                ..Passage::new(source, text::clip(text, LONGEST_ENTRY))
            });
        };
        for (task, progress) in &round.tasks {
            let (ids, on) = (&task.definitions, text::list(&task.definitions, 6));
            add(format!("the architect's order on {on}, {name}"), ids, &task.order);
            if let Progress::Built(work) = progress {
                add(format!("the builder on {on}, {name}"), ids, &account(work));
            }
        }
        for (role, work) in &round.polishers {
            add(format!("the {role}"), &[], &account(work));
        }
        for id in state.ids() {
            if let Some((verdict, rounds)) = stretch_ending(state, round, id) {
                let source =
                    format!("{id}'s {}, {}", verdict.source.to_string(), name_rounds(&rounds));
                add(source, &[id.clone()], &grounds(state, round, id, verdict));
            }
        }
        if let Some(tests) = round.gate.as_ref().map(|gate| &gate.tests) {
            let lines = [&tests.concerns[..], &tests.files].concat();
            add(format!("the changes to tests, {name}"), &[], &lines.join("\n"));
        }
    }
    let notices = state.notices.iter().map(|(_, notice)| notice.as_str());
    let refusal = match &state.landing_result {
        Some(LandingResult::Refused(why)) => Some(why.as_str()),
        _ => None,
    };
    let notices = notices.chain(refusal).chain(state.pause.as_ref().map(|it| it.0.as_str()));
    let notices = text::clip(&Vec::from_iter(notices).join("\n"), LONGEST_ENTRY);
    passages.push(Passage::new("the loop's notices", notices));
    passages
}

fn account(work: &Work) -> String {
    let changed =
        if work.changed.is_empty() { "nothing".into() } else { text::list(&work.changed, 8) };
    format!("{}\n[changed {changed}]", work.summary).trim_start().to_owned()
}

/// A gap that stood for several rounds is told once, at the last of them.
fn stretch_ending<'a>(
    state: &State,
    round: &'a Round,
    id: &str,
) -> Option<(&'a Verdict, Vec<u32>)> {
    let verdict = round.verdict(id).filter(|it| !it.passes())?;
    let same = |other: &&Round| {
        other.verdict(id).is_some_and(|it| {
            let by_code = matches!(it.source, record::Source::Check | record::Source::Setup);
            !it.passes()
                && (it.gap == verdict.gap || by_code && it.fingerprint == verdict.fingerprint)
        })
    };
    if state.round(round.number + 1).is_some_and(|next| same(&next)) {
        return None;
    }
    let so_far = (0..=round.number).filter_map(|number| state.round(number));
    let mut rounds: Vec<_> = so_far.rev().take_while(same).map(|it| it.number).collect();
    rounds.reverse();
    Some((verdict, rounds))
}

/// The gap, and what the judge or the gate says that it saw.
fn grounds(state: &State, round: &Round, id: &str, verdict: &Verdict) -> String {
    let judged = verdict.capture.as_ref().and_then(|it| state.judgements.get(it));
    let ruled = round.gate.as_ref().and_then(|gate| gate.rulings.get(id));
    let evidence = ruled.map(|it| &it.evidence).or(judged.map(|it| &it.evidence));
    format!("{}\n{}", verdict.gap, evidence.map_or("", String::as_str)).trim_end().to_owned()
}
