//! The gate: every check again on a clean checkout, the control, then an agent that may veto.

use std::collections::BTreeMap;

use donewhen_shared::agent::Role;
use donewhen_shared::brief::Definition;
use donewhen_shared::checkout::Audience;
use donewhen_shared::record::{Event, GateKind, Round, Ruling, Source, State, Status};
use donewhen_shared::{Result, text};
use schemars::JsonSchema;
use serde::Deserialize;

use super::check::Survey;
use super::reply::words;
use super::{control, pictures, prompts, tether};
use crate::run::{Asked, Errand, Run};

const ROOM_FOR_OUTPUT: usize = 30_000;
const ROOM_FOR_DIFF: usize = 80_000;
const MOST_PICTURES: usize = 12;

#[derive(Deserialize, JsonSchema)]
struct Reply {
    definitions: Vec<Finding>,
}

#[derive(Deserialize, JsonSchema)]
struct Finding {
    id: String,
    #[serde(default)]
    evidence: String,
    #[schemars(extend("enum" = ["pass", "fail", "unverified"]))]
    verdict: String,
    #[serde(default)]
    gap: Option<String>,
}

pub fn check(run: &Run, round: u32, agents: bool) -> Result<()> {
    let state = run.state();
    let tree = state.rounds[round as usize].tree.clone();
    let own = state.round(round).filter(|it| it.verdicts().is_some());
    let earlier = own.or(Some(state.last_checked()));
    let survey = Survey { run, round, name: "gate", earlier, agents };
    let mut verdicts = survey.of_clean(&tree, &run.brief().definitions)?;
    tether::cut(run, round, &tree, &mut verdicts)?;
    let tests = control::apply(run, &state, round, &mut verdicts)?;
    run.record(Event::GateChecked { round, tree, verdicts, tests })
}

pub fn rule(run: &Run, round: u32, by: GateKind) -> Result<()> {
    let state = run.state();
    let gated = &state.rounds[round as usize];
    let rulings =
        if by == GateKind::Agent { ask(run, &state, gated)? } else { Some(BTreeMap::new()) };
    // With none the run is stopping, and the policy will ask for a gate with no agent.
    let Some(rulings) = rulings else { return Ok(()) };
    run.record(Event::GateRuled { round, tree: gated.tree.clone(), by, rulings })
}

fn ask(run: &Run, state: &State, round: &Round) -> Result<Option<BTreeMap<String, Ruling>>> {
    let checkout = run.shop.fresh("gate", &round.tree)?;
    checkout.lay_assets(Audience::Checks)?;
    let verdicts =
        run.brief().definitions.iter().filter_map(|it| Some((it, round.verdict(&it.id)?)));
    let mut attachments = pictures::lay(run, &checkout, verdicts.filter(|(_, it)| it.passes()))?;
    attachments.truncate(MOST_PICTURES);
    let prompt = prompt(run, state, round, &attachments)?;
    let errand = Errand {
        definitions: state.ids().map(Into::into).collect(),
        attachments,
        ..Errand::new(Role::Gate, round.number, checkout.path(), checkout.env(), prompt)
    };
    let incomplete = |reply: &Reply| {
        let rulings = rulings(state, reply);
        let missing = state.ids().filter(|id| round.passes(id) && !rulings.contains_key(*id));
        let missing = missing.collect::<Vec<_>>().join(", ");
        (!missing.is_empty()).then(|| {
            format!("it has no verdict (pass, fail with evidence, or unverified) for {missing}")
        })
    };
    let asked = run.minding_the_stash(|| run.ask(&errand, incomplete))?;
    Ok(match asked? {
        Asked::Valid(reply) | Asked::Unusable(Some(reply)) => Some(rulings(state, &reply)),
        Asked::Unusable(None) => Some(BTreeMap::new()),
        Asked::Halted => None,
    })
}

/// The usable verdicts on real definitions. Of two on one definition, the harsher stands.
fn rulings(state: &State, reply: &Reply) -> BTreeMap<String, Ruling> {
    let mut rulings = BTreeMap::<String, Ruling>::new();
    for finding in &reply.definitions {
        let (evidence, gap) =
            (words(&finding.evidence), words(finding.gap.as_deref().unwrap_or("")));
        let gap = if gap.is_empty() { evidence.clone() } else { gap };
        let (status, gap) = match &*finding.verdict.trim().to_lowercase() {
            "pass" => (Status::Pass, String::new()),
            "fail" if !gap.is_empty() => (Status::Fail, gap),
            "unverified" => (Status::Unverified, format!("The gate could not verify this. {gap}")),
            _ => continue,
        };
        if let Some(id) = state.ids().find(|id| id.eq_ignore_ascii_case(finding.id.trim()))
            && rulings.get(id).is_none_or(|earlier| earlier.status == Status::Pass)
        {
            rulings.insert(id.to_owned(), Ruling { status, evidence, gap });
        }
    }
    rulings
}

/// Holds no word of a builder's, but for what is in the code.
fn prompt(run: &Run, state: &State, round: &Round, pictures: &[String]) -> Result<String> {
    let mut prompt = format!("{}## Definitions of done\n\n", prompts::context(run));
    for definition in &run.brief().definitions {
        prompt += &prompts::statement(definition);
        prompt += if definition.hidden { "This check is hidden from builders.\n" } else { "" };
        prompt += &format!("{}\n\n", definition.describe_check().trim_end());
        prompt += &result(run, state, round, definition)?;
    }
    prompt += &prompts::section("Pictures", pictures.to_vec());
    if let Some(gate) = &round.gate {
        prompt +=
            &prompts::section("Changes to tests and runner settings", gate.tests.files.clone());
        prompt += &prompts::section("Warnings from the control", gate.tests.concerns.clone());
    }
    let diff = run.repo.diff(&run.start.base, &round.tree, ROOM_FOR_DIFF)?;
    Ok(format!("{prompt}## The diff\n\n{}", text::fenced("diff", &diff)))
}

fn result(run: &Run, state: &State, round: &Round, definition: &Definition) -> Result<String> {
    let id = &definition.id;
    let Some(verdict) = round.verdict(id).filter(|it| it.passes()) else {
        return Ok("Result: failed. That stands, whatever you say.\n\n".into());
    };
    let mut result = match verdict.score {
        Some(score) => format!("Result: passed; a judge scored it {score}.\n"),
        None if state.is_guard(id) => "Result: passed, as it did before the work.\n".into(),
        None => "Result: passed.\n".into(),
    };
    let printed = verdict.output.as_ref().map(|path| run.journal().read(path)).transpose()?;
    if let Some(printed) = printed.flatten() {
        let room = (ROOM_FOR_OUTPUT / run.brief().definitions.len()).min(4000);
        result += &text::fenced("text", &text::clip(&String::from_utf8_lossy(&printed), room));
    }
    // Or a builder could get past a veto by changing nothing until a gate is careless.
    let same_tree = state.each_round().filter(|it| it.tree == round.tree);
    let mut verdicts = same_tree.filter_map(|it| it.verdict(id));
    if let Some(veto) = verdicts.rfind(|it| it.source == Source::Gate && it.status == Status::Fail)
    {
        result += &format!(
            "An earlier gate refused this very code. Overrule it only with evidence. It said: {}\n",
            text::one_line(&veto.gap, 1000)
        );
    }
    Ok(result + "\n")
}
