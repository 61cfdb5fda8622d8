//! Checks a round's tree, in the checkout that its builder used.

use donewhen_shared::record::{Event, Source};
use donewhen_shared::{Error, Result};

use super::checker::{Checker, Purpose, setup_gap};
use super::hints;
use super::work_checkout::WorkCheckout;
use crate::policy;
use crate::run::{Recorder, RunAgents, RunContext};

pub fn check(
    context: &RunContext,
    recorder: &Recorder,
    agents: &RunAgents,
    lane: &mut WorkCheckout,
) -> Result<()> {
    let state = recorder.state();
    let (round, tree) = (state.latest().number, state.latest().tree.clone());
    let checkout = lane.at(context, &tree)?;
    let checker = Checker {
        earlier: Some(state.parent_of(state.latest())),
        agents: Some(agents),
        ..Checker::new(context, recorder, round, Purpose::Check)
    };
    let definitions = context.brief().definitions.iter();
    let due: Vec<_> =
        definitions.filter(|it| policy::checks::is_due(round, it.check.kind())).collect();
    let verdicts = checker.check(checkout, &due)?;
    if round == 0 {
        hints::after_baseline(context, recorder, checkout, &verdicts)?;
        // In an empty project, `Setup` cannot work until a builder has written something.
        if !context.checkouts.project_is_empty() {
            let failed_setup = match verdicts.values().next() {
                Some(verdict) => (verdict.source == Source::Setup).then(|| verdict.gap.clone()),
                None => checkout.prepare()?.as_ref().map(setup_gap),
            };
            let hint = "fix the machine and resume, or fix `Setup` and start a new run";
            failed_setup.map_or(Ok(()), |gap| Err(Error::failed(gap).hint(hint)))?;
        }
    }
    recorder.record(Event::Checked { round, tree, verdicts })
}
