//! The gate: every check again on a clean checkout, the control, then an agent that may veto.

use std::collections::BTreeMap;

use donewhen_shared::Result;
use donewhen_shared::agent::{self, AgentTask, Asked};
use donewhen_shared::checkout::Audience;
use donewhen_shared::ids::DefinitionId;
use donewhen_shared::record::{Event, GateKind, Round, Ruling, State, Status};
use donewhen_shared::role::Role;
use schemars::JsonSchema;
use serde::Deserialize;

use super::checker::{Checker, Purpose};
use super::reply::cleaned;
use super::{control, path_leak, pictures, prompts};
use crate::run::{Recorder, RunAgents, RunContext};

const MOST_PICTURES: usize = 12;

#[derive(Deserialize, JsonSchema)]
struct GateReply {
    definitions: Vec<RepliedRuling>,
}

#[derive(Deserialize, JsonSchema)]
struct RepliedRuling {
    id: String,
    #[serde(default)]
    evidence: String,
    #[schemars(extend("enum" = ["pass", "fail", "unverified"]))]
    verdict: String,
    #[serde(default)]
    gap: Option<String>,
}

pub fn check(
    context: &RunContext,
    recorder: &Recorder,
    agents: Option<&RunAgents>,
    round: u32,
) -> Result<()> {
    let state = recorder.state();
    let tree = state.rounds[round as usize].tree.clone();
    let own = state.round(round).filter(|it| it.verdicts().is_some());
    let earlier = own.or(Some(state.last_checked()));
    let checker =
        Checker { earlier, agents, ..Checker::new(context, recorder, round, Purpose::Gate) };
    let mut verdicts = checker.check_clean(&tree, &Vec::from_iter(&context.brief().definitions))?;
    path_leak::fail_dependents(context, recorder, round, &tree, &mut verdicts)?;
    let tests = control::apply(context, recorder, round, &mut verdicts)?;
    recorder.record(Event::GateChecked { round, tree, verdicts, tests })
}

pub fn rule(
    context: &RunContext,
    recorder: &Recorder,
    agents: &RunAgents,
    round: u32,
    by: GateKind,
) -> Result<()> {
    let state = recorder.state();
    let gated = &state.rounds[round as usize];
    let rulings = if by == GateKind::Agent {
        ask(context, recorder, agents, &state, gated)?
    } else {
        Some(BTreeMap::new())
    };
    // With none the run is stopping, and the policy will ask for a gate with no agent.
    let Some(rulings) = rulings else { return Ok(()) };
    recorder.record(Event::GateRuled { round, tree: gated.tree.clone(), by, rulings })
}

fn ask(
    context: &RunContext,
    recorder: &Recorder,
    agents: &RunAgents,
    state: &State,
    round: &Round,
) -> Result<Option<BTreeMap<DefinitionId, Ruling>>> {
    let checkout = context.checkouts.fresh("gate", &round.tree)?;
    checkout.lay_assets(Audience::Checks)?;
    let verdicts =
        context.brief().definitions.iter().filter_map(|it| Some((it, round.verdict(&it.id)?)));
    let mut attachments =
        pictures::lay(recorder, &checkout, verdicts.filter(|(_, it)| it.passes()))?;
    attachments.truncate(MOST_PICTURES);
    let prompt = prompts::gate(context, recorder, round, &attachments)?;
    let task = AgentTask {
        round: round.number,
        definitions: state.ids().cloned().collect(),
        attachments,
        ..AgentTask::new(Role::Gate, checkout.path(), checkout.env(), prompt)
    };
    let incomplete = |reply: &GateReply| {
        let rulings = rulings(state, reply);
        let missing = state.ids().filter(|id| round.passes(id) && !rulings.contains_key(*id));
        let missing = missing.cloned().collect::<Vec<_>>().join(", ");
        (!missing.is_empty()).then(|| {
            format!("it has no verdict (pass, fail with evidence, or unverified) for {missing}")
        })
    };
    Ok(match agent::ask(agents, &task, incomplete)? {
        Asked::Valid(reply) | Asked::Unusable { readable: Some(reply), .. } => {
            Some(rulings(state, &reply))
        }
        Asked::Unusable { .. } => Some(BTreeMap::new()),
        Asked::Halted => None,
    })
}

/// The usable verdicts on real definitions. Of two on one definition, the harsher stands.
fn rulings(state: &State, reply: &GateReply) -> BTreeMap<DefinitionId, Ruling> {
    let mut rulings = BTreeMap::<DefinitionId, Ruling>::new();
    for replied in &reply.definitions {
        let (evidence, gap) =
            (cleaned(&replied.evidence), cleaned(replied.gap.as_deref().unwrap_or("")));
        let gap = if gap.is_empty() { evidence.clone() } else { gap };
        let (status, gap) = match &*replied.verdict.trim().to_lowercase() {
            "pass" => (Status::Pass, String::new()),
            "fail" if !gap.is_empty() => (Status::Fail, gap),
            "unverified" => (Status::Unverified, format!("The gate could not verify this. {gap}")),
            _ => continue,
        };
        if let Some(id) = state.ids().find(|id| id.eq_ignore_ascii_case(replied.id.trim()))
            && rulings.get(id).is_none_or(|earlier| earlier.status == Status::Pass)
        {
            rulings.insert(id.to_owned(), Ruling { status, evidence, gap });
        }
    }
    rulings
}
