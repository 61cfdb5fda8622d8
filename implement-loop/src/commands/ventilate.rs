//! `ventilate`: which model and effort each call would get, and how each has done so far.

use std::collections::BTreeMap;
use std::time::Duration;

use donewhen_shared::agent::{Agents, Assignment};
use donewhen_shared::git::Repo;
use donewhen_shared::record::{self, CallRecord, Record, State};
use donewhen_shared::role::{Effort, Role};
use donewhen_shared::settings::Settings;
use donewhen_shared::{Result, text};
use serde::Serialize;

use super::Invocation;
use crate::view::{self, columns};

/// Who is called, and how hard they think.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct LadderStep {
    role: Role,
    agent: String,
    model: Option<String>,
    effort: Effort,
}

#[derive(Serialize)]
struct Planned {
    #[serde(flatten)]
    step: LadderStep,
    price: String,
    reason: String,
}

#[derive(Default, Serialize)]
struct Tally {
    calls: usize,
    failed: usize,
    /// Definitions that a builder was given, and those of them that passed in the same round.
    tried: usize,
    solved: usize,
    took_ms: u64,
    cost_usd: Option<f64>,
    /// Calls that succeeded, and that `cost_usd` leaves out.
    unpriced: usize,
}

#[derive(Serialize)]
struct Past {
    #[serde(flatten)]
    step: LadderStep,
    #[serde(flatten)]
    tally: Tally,
}

pub fn ventilate(call: &Invocation) -> Result<u8> {
    let repo = call.repo().ok();
    let settings = Settings::load(&call.args, &call.env, repo.as_ref().map(|it| &*it.root))?;
    let agents = Agents::new(&settings, &call.env, &call.runner)?;
    agents.warnings().iter().for_each(|warning| view::tell(&format!("! {warning}")));
    let (runs, past) = repo.as_ref().map(past).transpose()?.unwrap_or_default();
    let (plan, fallback) = (plan(&agents), agents.fallback(Role::Builder, 0));
    if call.flag("json") {
        let fallback = fallback.as_ref().map(|it| it.agent.name());
        view::print_json(
            &serde_json::json!({"plan": plan, "fallback": fallback, "runs": runs, "past": past}),
        );
        return Ok(0);
    }
    view::print(&plan_table(&plan));
    if let Some(fallback) = fallback {
        view::print(&format!("During a usage limit, {} takes over.", fallback.agent.name()));
    }
    view::print(&match past.is_empty() {
        true => "\nNo run has called an agent here yet.".into(),
        false => format!("\nIn {} here:\n{}", text::count(runs, "run"), past_table(&past)),
    });
    Ok(0)
}

impl LadderStep {
    fn new(role: Role, agent: &str, model: Option<&str>, effort: Effort) -> Self {
        Self { role, agent: agent.into(), model: model.map(Into::into), effort }
    }

    fn of(call: &CallRecord) -> Self {
        Self::new(call.role, &call.agent, call.model.as_deref(), call.effort)
    }

    fn cells(&self) -> [String; 4] {
        let model = self.model.as_deref().unwrap_or("(its own)");
        [self.role.name(), &self.agent, model, self.effort.into()].map(Into::into)
    }
}

fn plan(agents: &Agents) -> Vec<Planned> {
    let planned = |(role, failures)| {
        let Assignment { agent, model, effort, reason } = agents.assign(role, failures);
        let step = LadderStep::new(role, agent.name(), model.as_deref(), effort);
        Planned { step, price: agents.price(role), reason }
    };
    let tries = Role::all().flat_map(|role| [0, 1, 2].map(|failures| (role, failures)));
    let mut plan: Vec<_> = tries.map(planned).collect();
    // Only builders climb.
    plan.dedup_by(|later, earlier| later.step == earlier.step);
    plan
}

/// How many runs could be read, and what they add up to.
fn past(repo: &Repo) -> Result<(usize, Vec<Past>)> {
    let (mut runs, mut tallies) = (0, BTreeMap::new());
    for run in record::runs(repo)? {
        match Record::open(repo, &run) {
            Ok(record) => {
                runs += 1;
                add_run(&mut tallies, &record.state);
            }
            Err(error) => view::tell(&error.render()),
        }
    }
    Ok((runs, tallies.into_iter().map(|(step, tally)| Past { step, tally }).collect()))
}

fn add_run(tallies: &mut BTreeMap<LadderStep, Tally>, state: &State) {
    // Where a call was made again, the work is the last one's.
    let mut builders = BTreeMap::new();
    for call in &state.calls {
        let tally = tallies.entry(LadderStep::of(call)).or_default();
        tally.calls += 1;
        tally.failed += usize::from(call.failure.is_some());
        tally.took_ms = tally.took_ms.saturating_add(call.took_ms);
        match call.usage.cost_usd {
            Some(cost) => *tally.cost_usd.get_or_insert(0.0) += cost,
            None => tally.unpriced += usize::from(call.failure.is_none()),
        }
        if call.role == Role::Builder {
            builders.extend(call.definitions.iter().map(|id| ((call.round, id), call)));
        }
    }
    for ((round, id), call) in builders {
        if let Some(verdict) = state.round(round).and_then(|it| it.verdict(id)) {
            let tally = tallies.entry(LadderStep::of(call)).or_default();
            tally.tried += 1;
            tally.solved += usize::from(verdict.passes());
        }
    }
}

fn plan_table(plan: &[Planned]) -> String {
    let head = ["Role", "Agent", "Model", "Effort", "Per 1M tokens", "Why"].map(String::from);
    let row = |it: &Planned| {
        let [role, agent, model, effort] = it.step.cells();
        [role, agent, model, effort, it.price.clone(), it.reason.clone()]
    };
    columns(&[head].into_iter().chain(plan.iter().map(row)).collect::<Vec<_>>())
}

fn past_table(past: &[Past]) -> String {
    let head = ["Role", "Agent", "Model", "Effort", "Calls", "Solved", "Time", "Cost"];
    let row = |Past { step, tally }: &Past| {
        let [role, agent, model, effort] = step.cells();
        let calls = match tally.failed {
            0 => tally.calls.to_string(),
            failed => format!("{} ({failed} failed)", tally.calls),
        };
        let solved = match tally.tried {
            0 => "-".into(),
            tried => format!("{} of {tried}", tally.solved),
        };
        let cost = match (tally.cost_usd.map(view::dollars), tally.unpriced) {
            (None, _) => "unknown".into(),
            (Some(cost), 0) => cost,
            (Some(cost), unpriced) => format!("{cost}, and {unpriced} unknown"),
        };
        let time = text::duration(Duration::from_millis(tally.took_ms));
        [role, agent, model, effort, calls, solved, time, cost]
    };
    columns(&[head.map(String::from)].into_iter().chain(past.iter().map(row)).collect::<Vec<_>>())
}
