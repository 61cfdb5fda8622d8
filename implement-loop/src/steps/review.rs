//! The gate's second half: an agent reads the work, and may veto a definition.

use std::collections::BTreeMap;

use donewhen_shared::agent::{self, AgentTask, Asked};
use donewhen_shared::checkout::{Audience, Checkout};
use donewhen_shared::ids::DefinitionId;
use donewhen_shared::record::{Concern, Event, GateKind, Review, Round, Ruling, State, Status};
use donewhen_shared::role::Role;
use donewhen_shared::{Result, text};
use schemars::JsonSchema;
use serde::Deserialize;

use super::checker::{Checker, Purpose};
use super::reply::{cleaned, text_or_null};
use super::{pictures, prompts};
use crate::run::{Recorder, RunAgents, RunContext};

const MOST_PICTURES: usize = 12;
const MOST_NOTES: usize = 10;
const LONGEST_CHECK: usize = 4000;

type Rulings = BTreeMap<DefinitionId, Ruling>;

#[derive(Default, Deserialize, JsonSchema)]
struct GateReply {
    definitions: Vec<RepliedRuling>,
    #[serde(default)]
    concerns: Option<Vec<RepliedConcern>>,
    #[serde(default)]
    notes: Option<Vec<String>>,
    #[serde(default, deserialize_with = "text_or_null")]
    harm: String,
}

#[derive(Deserialize, JsonSchema)]
struct RepliedRuling {
    id: String,
    #[serde(default)]
    evidence: String,
    #[schemars(extend("enum" = ["pass", "fail", "unverified"]))]
    verdict: String,
    #[serde(default, deserialize_with = "text_or_null")]
    gap: String,
    #[serde(default, deserialize_with = "text_or_null")]
    check: String,
}

#[derive(Deserialize, JsonSchema)]
struct RepliedConcern {
    number: usize,
    #[serde(default, deserialize_with = "text_or_null")]
    reason: String,
    acceptable: bool,
}

/// If no call can be had, the ruling is recorded as one by the checks alone.
pub fn rule(
    context: &RunContext,
    recorder: &Recorder,
    agents: Option<&RunAgents>,
    round: u32,
    by: GateKind,
) -> Result<()> {
    let state = recorder.state();
    let gated = &state.rounds[round as usize];
    let reply = agents
        .filter(|_| by == GateKind::Agent)
        .map_or(Ok(None), |it| ask(context, recorder, it, gated))?;
    let (by, (mut rulings, review)) = match reply {
        Some(reply) => {
            (GateKind::Agent, (rulings(&state, gated, &reply), review(&state, gated, &reply)))
        }
        None => (GateKind::Checks, Default::default()),
    };
    drop_unconfirmed_checks(
        &Checker::new(context, recorder, round, Purpose::GateCheck),
        gated,
        &mut rulings,
    )?;
    recorder.record(Event::GateRuled { round, tree: gated.tree.clone(), by, rulings, review })
}

fn ask(
    context: &RunContext,
    recorder: &Recorder,
    agents: &RunAgents,
    round: &Round,
) -> Result<Option<GateReply>> {
    let state = recorder.state();
    if agents.is_barred()? {
        return Ok(None);
    }
    let mut checkout = context.checkouts.fresh("gate", &round.tree)?;
    // The agent may run the code. If Setup fails, so have the checks.
    checkout.prepare()?;
    checkout.lay_assets(Audience::Checks)?;
    let attachments = lay_pictures(recorder, &checkout, round)?;
    let prompt = prompts::gate(context, recorder, round, &attachments)?;
    let task = AgentTask {
        round: round.number,
        definitions: state.ids().cloned().collect(),
        attachments,
        ..AgentTask::new(Role::Gate, checkout.path(), checkout.env(), prompt)
    };
    let incomplete = |reply: &GateReply| {
        let rulings = rulings(&state, round, reply);
        let missing = state.ids().filter(|id| round.passes(id) && !rulings.contains_key(*id));
        let missing = missing.cloned().collect::<Vec<_>>().join(", ");
        if !missing.is_empty() {
            return Some(format!(
                "it has no verdict (pass, fail with evidence, or unverified) for {missing}"
            ));
        }
        let unruled = concerns(round, reply).position(|(_, ruling)| ruling.is_none())?;
        Some(format!("it does not rule on concern {}", unruled + 1))
    };
    Ok(match agent::ask(agents, &task, incomplete)? {
        Asked::Valid(reply) => Some(reply),
        Asked::Unusable { readable, .. } => Some(readable.unwrap_or_default()),
        Asked::Halted => None,
    })
}

fn lay_pictures(recorder: &Recorder, checkout: &Checkout, round: &Round) -> Result<Vec<String>> {
    let definitions = checkout.checkouts().bundle.brief.definitions.iter();
    let passing =
        definitions.filter_map(|it| Some((it, round.verdict(&it.id).filter(|it| it.passes())?)));
    let mut pictures = pictures::lay(recorder, checkout, passing)?;
    pictures.truncate(MOST_PICTURES);
    Ok(pictures)
}

/// The concerns that need a ruling, which stand first among the gate's, each with the reply's.
fn concerns<'a>(
    round: &'a Round,
    reply: &'a GateReply,
) -> impl Iterator<Item = (&'a Concern, Option<&'a RepliedConcern>)> {
    let concerns = round.gate.iter().flat_map(|gate| &gate.concerns).filter(|it| it.needs_ruling());
    let ruling = |number| reply.concerns.iter().flatten().find(|it| it.number == number);
    concerns.zip(1..).map(move |(concern, number)| (concern, ruling(number)))
}

/// The usable verdicts on real definitions. Of two on one definition, the harsher stands.
fn rulings(state: &State, round: &Round, reply: &GateReply) -> Rulings {
    let on_definition = |replied: &RepliedRuling| {
        let (evidence, gap) = (cleaned(&replied.evidence), cleaned(&replied.gap));
        let gap = if gap.is_empty() { evidence.clone() } else { gap };
        let (status, gap) = match &*replied.verdict.trim().to_lowercase() {
            "pass" => (Status::Pass, String::new()),
            "fail" if !gap.is_empty() => (Status::Fail, gap),
            "unverified" => (Status::Unverified, format!("The gate could not verify this. {gap}")),
            _ => return None,
        };
        let id = state.ids().find(|id| id.eq_ignore_ascii_case(replied.id.trim()))?;
        let check = Some(text::printable(replied.check.trim())).filter(|check| {
            status == Status::Fail && round.passes(id) && (1..=LONGEST_CHECK).contains(&check.len())
        });
        Some((id, Ruling { status, evidence, gap, check }))
    };
    let on_concerns = concerns(round, reply).filter_map(|(concern, ruling)| {
        let evidence = cleaned(&ruling.filter(|it| !it.acceptable)?.reason);
        let gap = format!("{}. The gate does not accept that. {evidence}", concern.text);
        Some((
            concern.definition.as_ref()?,
            Ruling { status: Status::Fail, evidence, gap, check: None },
        ))
    });
    let mut rulings = Rulings::new();
    for (id, ruling) in reply.definitions.iter().filter_map(on_definition).chain(on_concerns) {
        if rulings.get(id).is_none_or(|earlier| earlier.status == Status::Pass) {
            rulings.insert(id.clone(), ruling);
        }
    }
    rulings
}

fn review(state: &State, round: &Round, reply: &GateReply) -> Review {
    let line = |text: &String| Some(text::one_line(text, 600)).filter(|it| !it.is_empty());
    let mut notes: Vec<_> =
        reply.notes.iter().flatten().filter_map(line).take(MOST_NOTES).collect();
    // Harm is about unfinished work. Where every check passes, only a veto can hold the work back.
    let mut harm = line(&reply.harm);
    notes.extend(harm.take_if(|_| state.all_pass(round)));
    let ruling = |(_, ruling): (_, Option<&RepliedConcern>)| match ruling {
        Some(ruling) => line(&ruling.reason),
        None => Some("no ruling, though it was asked twice".to_owned()),
    };
    Review { notes, harm, on_concerns: concerns(round, reply).map(ruling).collect() }
}

/// A gate's check counts only once code has seen it fail, by itself, on the vetoed tree.
fn drop_unconfirmed_checks(checker: &Checker, round: &Round, rulings: &mut Rulings) -> Result<()> {
    for definition in &checker.context.brief().definitions {
        let Some(ruling) = rulings.get_mut(&definition.id) else { continue };
        let Some(script) = ruling.check.take() else { continue };
        match checker.reason_to_refuse(&round.tree, definition, &script)? {
            None => ruling.check = Some(script),
            Some(why) => checker.recorder.notice(&format!(
                "{}: the gate's own check is not used, since {why}",
                definition.id
            ))?,
        }
    }
    Ok(())
}
