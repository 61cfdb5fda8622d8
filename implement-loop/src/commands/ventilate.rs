//! `ventilate`: which model and effort each call would get, and how each has done so far.

use std::collections::BTreeMap;

use donewhen_shared::agent::{Agents, Assignment};
use donewhen_shared::git::Repo;
use donewhen_shared::record::{self, CallRecord, Record, State};
use donewhen_shared::role::{Effort, Role};
use donewhen_shared::{Result, text};
use serde::Serialize;
use serde_json::json;

use super::context::CommandContext;
use crate::view::{self, Format, columns};

/// The agent, model and effort that a role is called with.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct CallSetup {
    role: Role,
    agent: String,
    model: Option<String>,
    effort: Effort,
}

/// A row of either table.
#[derive(Serialize)]
struct SetupRow<T> {
    #[serde(flatten)]
    setup: CallSetup,
    #[serde(flatten)]
    details: T,
}

#[derive(Serialize)]
struct PriceAndReason {
    price: String,
    reason: String,
}

#[derive(Default, Serialize)]
struct CallTotals {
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

pub fn ventilate(context: &CommandContext, format: Format) -> Result<u8> {
    let repo = context.repo().ok();
    let agents = context.agents(&context.settings(repo.as_ref())?)?;
    agents.warnings().iter().for_each(|warning| view::tell(&format!("! {warning}")));
    let (runs, past) = repo.as_ref().map(past_calls).transpose()?.unwrap_or_default();
    let (plan, fallback) = (planned_calls(&agents), agents.fallback(Role::Builder, 0));
    let fallback = fallback.as_ref().map(|it| it.agent.name());
    let mut lines = vec![plan_table(&plan)];
    lines.extend(fallback.map(|name| format!("During a usage limit, {name} takes over.")));
    lines.push(match past.is_empty() {
        true => "\nNo run has called an agent here yet.".into(),
        false => format!("\nIn {} here:\n{}", text::count(runs, "run"), past_table(&past)),
    });
    let result = json!({"plan": plan, "fallback": fallback, "runs": runs, "past": past});
    format.print(&result, &lines.join("\n"));
    Ok(0)
}

impl CallSetup {
    fn of(call: &CallRecord) -> Self {
        let CallRecord { role, agent, model, effort, .. } = call;
        Self { role: *role, agent: agent.clone(), model: model.clone(), effort: *effort }
    }

    fn cells(&self) -> [String; 4] {
        let model = self.model.as_deref().unwrap_or("(its own)");
        [self.role.name(), &self.agent, model, self.effort.into()].map(Into::into)
    }
}

fn planned_calls(agents: &Agents) -> Vec<SetupRow<PriceAndReason>> {
    let row = |(role, failures)| {
        let Assignment { agent, model, effort, reason } = agents.assign(role, failures);
        let setup = CallSetup { role, agent: agent.name().into(), model, effort };
        SetupRow { setup, details: PriceAndReason { price: agents.price(role), reason } }
    };
    let tries = Role::all().flat_map(|role| [0, 1, 2].map(|failures| (role, failures)));
    let mut plan: Vec<_> = tries.map(row).collect();
    // Only a builder's model and effort change after a failure.
    plan.dedup_by(|later, earlier| later.setup == earlier.setup);
    plan
}

/// How many runs could be read, and what their calls add up to.
fn past_calls(repo: &Repo) -> Result<(usize, Vec<SetupRow<CallTotals>>)> {
    let (runs, mut totals) = (record::runs(repo)?, BTreeMap::new());
    let open = |run| Record::open(repo, run).inspect_err(|it| view::tell(&it.render())).ok();
    let count = runs.iter().filter_map(open).map(|it| add_run(&mut totals, &it.state)).count();
    Ok((count, totals.into_iter().map(|(setup, details)| SetupRow { setup, details }).collect()))
}

fn add_run(all_totals: &mut BTreeMap<CallSetup, CallTotals>, state: &State) {
    // If a builder was called again for a definition, the last call gets the credit.
    let mut builders = BTreeMap::new();
    for call in &state.calls {
        let totals = all_totals.entry(CallSetup::of(call)).or_default();
        totals.calls += 1;
        totals.failed += usize::from(call.failure.is_some());
        totals.took_ms = totals.took_ms.saturating_add(call.took_ms);
        match call.usage.cost_usd {
            Some(cost) => *totals.cost_usd.get_or_insert(0.0) += cost,
            None => totals.unpriced += usize::from(call.failure.is_none()),
        }
        if call.role == Role::Builder {
            builders.extend(call.definitions.iter().map(|id| ((call.round, id), call)));
        }
    }
    for ((round, id), call) in builders {
        if let Some(verdict) = state.round(round).and_then(|it| it.verdict(id)) {
            let totals = all_totals.entry(CallSetup::of(call)).or_default();
            totals.tried += 1;
            totals.solved += usize::from(verdict.passes());
        }
    }
}

fn plan_table(plan: &[SetupRow<PriceAndReason>]) -> String {
    let head = ["Role", "Agent", "Model", "Effort", "Per 1M tokens", "Why"].map(String::from);
    let rows = plan.iter().map(|SetupRow { setup, details }| {
        let [role, agent, model, effort] = setup.cells();
        [role, agent, model, effort, details.price.clone(), details.reason.clone()]
    });
    columns([head].into_iter().chain(rows))
}

fn past_table(past: &[SetupRow<CallTotals>]) -> String {
    let head = ["Role", "Agent", "Model", "Effort", "Calls", "Solved", "Time", "Cost"];
    let rows = past.iter().map(|SetupRow { setup, details }| {
        let [role, agent, model, effort] = setup.cells();
        let CallTotals { calls, failed, tried, solved, took_ms, cost_usd, unpriced } = *details;
        let calls =
            if failed > 0 { format!("{calls} ({failed} failed)") } else { calls.to_string() };
        let solved = if tried > 0 { format!("{solved} of {tried}") } else { "-".into() };
        let mut cost = view::cost(cost_usd);
        if cost_usd.is_some() && unpriced > 0 {
            cost += &format!(", and {unpriced} unknown");
        }
        [role, agent, model, effort, calls, solved, view::time(took_ms), cost]
    });
    columns([head.map(String::from)].into_iter().chain(rows))
}
