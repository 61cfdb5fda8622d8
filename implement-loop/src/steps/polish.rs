//! Polish: a simplifier, then a code reviewer, each on the run's whole diff.

use donewhen_shared::agent::Role;
use donewhen_shared::record::Event;
use donewhen_shared::{Result, text};

use super::{MAIN_CHECKOUT, build, prompts};
use crate::run::{Errand, Run};

pub fn polish(run: &Run, role: Role) -> Result<()> {
    let state = run.state();
    let tree = &state.latest().tree;
    let round = state.polish().map_or(state.rounds.len() as u32, |round| round.number);
    let (mut checkout, _) = build::take_up(run, MAIN_CHECKOUT, tree, role.name())?;
    let range = format!("{}..HEAD", run.shop.base_commit());
    let prompt = format!(
        "{}{}# The change: `git diff {range}`\n\n{}",
        prompts::brief(run),
        prompts::ground_rules(run),
        text::fenced("diff", &run.repo.diff(&run.start.base, tree, 40_000)?),
    );
    let errand = Errand {
        definitions: state.ids().map(Into::into).collect(),
        range: Some(range),
        ..Errand::new(role, round, checkout.path(), checkout.env(), prompt)
    };
    match build::edit(run, &mut checkout, &errand)? {
        Some(work) => run.record(Event::Polished { role, work }),
        None => Ok(()),
    }
}
