//! Building: a fresh builder for each task, each lane in a checkout of its own.

use std::collections::BTreeMap;
use std::sync::Mutex;

use donewhen_shared::agent::Role;
use donewhen_shared::checkout::{Audience, Checkout};
use donewhen_shared::git::{Change, Merge};
use donewhen_shared::record::{Event, Progress, State, Task, Work};
use donewhen_shared::{Result, text};

use super::{MAIN_CHECKOUT, pictures, prompts, side_by_side};
use crate::run::{Answered, Errand, Run, held, notes};

const MOST_PATHS: usize = 50;

pub fn jobs(run: &Run) -> usize {
    run.settings.number("jobs").unwrap_or(1)
}

pub fn build(run: &Run, tasks: &[usize]) -> Result<()> {
    let (state, merging) = (run.state(), Mutex::new(()));
    let (round, lanes) = (state.latest(), jobs(run));
    side_by_side(lanes, |lane| {
        // A task always gets the same lane, where `resume` finds its half-finished work.
        for &task in tasks.iter().filter(|task| *task % lanes == lane) {
            let name =
                format!("{MAIN_CHECKOUT}{}", if lane == 0 { "".into() } else { lane.to_string() });
            let redo = matches!(round.tasks[task].1, Progress::Conflicted { .. });
            let job =
                format!("round {} task {task}{}", round.number, if redo { " again" } else { "" });
            let tree = run.journal().state.latest().tree.clone();
            let salvaged = salvage(run, &tree, &round.tasks[task].1)?;
            let (mut checkout, resumed) = take_up(run, &name, &salvaged, &job)?;
            let from = if redo { tree } else { checkout.tree().to_owned() };
            let errand = errand(run, &run.state(), task, &checkout, resumed)?;
            let Some(work) = edit(run, &mut checkout, &errand)? else { return Ok(()) };
            let _alone = held(&merging);
            merge(run, round.number, task, from, work)?;
        }
        Ok(())
    })
}

/// `tree` with the files of a first attempt that did not conflict: a patch in a prompt cannot
/// carry a picture, or a long file.
fn salvage(run: &Run, tree: &str, progress: &Progress) -> Result<String> {
    let Progress::Conflicted { from, work } = progress else { return Ok(tree.to_owned()) };
    let clashes = match run.repo.merge_trees(from, tree, &work.tree)? {
        Merge::Clean(merged) => return Ok(merged),
        Merge::Conflicts(paths) => paths,
    };
    let changes = run.repo.changes(from, &work.tree)?.into_iter();
    let undone: Vec<_> =
        changes.filter(|it| clashes.contains(&it.name())).map(|it| (it.path, it.before)).collect();
    Ok(match run.repo.merge_trees(from, tree, &run.repo.edit_tree(&work.tree, &undone)?)? {
        Merge::Clean(merged) => merged,
        Merge::Conflicts(_) => tree.to_owned(),
    })
}

/// A checkout of `tree` ready for an agent. If it holds half of this very job, that is kept, and
/// the flag says so.
pub fn take_up(run: &Run, name: &str, tree: &str, job: &str) -> Result<(Checkout, bool)> {
    let _doing = run.screen.begin(&[], "preparing a checkout");
    let mut checkout = run.shop.kept(name, tree)?;
    let resumed = checkout.go_back_to(job)?;
    if !resumed {
        checkout.move_to(tree)?;
        // If Setup fails, that is already the gap.
        checkout.prepare()?;
        checkout.begin(job)?;
    }
    checkout.lay_assets(Audience::Builders)?;
    let half_done = resumed && !checkout.snapshot()?.changes.is_empty();
    Ok((checkout, half_done))
}

/// Lets an agent edit the checkout, and collects what it left. `None` if the run is stopping and
/// there is nothing to collect.
pub fn edit(run: &Run, checkout: &mut Checkout, errand: &Errand) -> Result<Option<Work>> {
    let from = checkout.tree().to_owned();
    let mut changed_files = || Ok(!checkout.snapshot()?.changes.is_empty());
    let answered = run.minding_the_stash(|| run.call(errand, &mut changed_files))?;
    let (answered, snapshot) = (answered?, checkout.snapshot()?);
    let reply = match answered {
        Answered::Reply(reply) => text::printable(&reply),
        Answered::Cut(why) => format!("(It was cut short: {why})"),
        Answered::Halted if snapshot.changes.is_empty() => return Ok(None),
        Answered::Halted => "(It was cut short.)".to_owned(),
    };
    if snapshot.is_staged {
        checkout.leave_at(&snapshot.tree);
    }
    let enforced = run.protection.enforce(&run.repo, &run.start, &snapshot.tree)?;
    let changes = match enforced.put_back[..] {
        [] => snapshot.changes,
        _ => run.repo.changes(&from, &enforced.tree)?,
    };
    let (notes, impossible) = read_marked_lines(&reply, &errand.definitions);
    let first = |paths: Vec<String>| paths.into_iter().take(MOST_PATHS).collect();
    let work = Work {
        tree: enforced.tree,
        summary: text::clip(reply.trim(), 2000),
        changed_count: changes.len(),
        changed: first(changes.iter().map(Change::name).collect()),
        put_back: first(enforced.put_back),
        left_out: first(snapshot.left_out),
        notes,
        impossible,
    };
    if !work.left_out.is_empty() {
        run.notice(&format!("left out of every commit: {}", text::list(&work.left_out, 8)))?;
    }
    let masked: Vec<_> = work.notes.iter().map(|it| run.journal().secrets.mask(it)).collect();
    notes::share(&run.repo, &masked)?;
    Ok(Some(work))
}

fn merge(run: &Run, round: u32, task: usize, from: String, work: Work) -> Result<()> {
    let current = run.journal().state.latest().tree.clone();
    match run.repo.merge_trees(&from, &current, &work.tree)? {
        Merge::Clean(tree) => run.record(Event::Built { round, task, work: Work { tree, ..work } }),
        Merge::Conflicts(_) => run.record(Event::Conflicted { round, task, from, work }),
    }
}

fn errand(
    run: &Run,
    state: &State,
    task: usize,
    checkout: &Checkout,
    resumed: bool,
) -> Result<Errand> {
    let round = state.latest();
    let (Task { definitions, order }, progress) = &round.tasks[task];
    let mut prompt =
        [prompts::brief(run), prompts::ground_rules(run), prompts::memory(run, state)].concat();
    prompt += &format!("# Your task: {}\n\n", definitions.join(", "));
    if !order.is_empty() {
        prompt += &format!("{order}\n\n");
    }
    if state.polish().is_some() {
        prompt += "Everything passed until a clean-up broke these. Mend what it broke.\n\n";
    }
    prompt += &prompts::gaps(run, state, definitions);
    let shown = run.definitions(definitions).filter(|it| !it.hidden);
    let verdicts = shown.filter_map(|it| Some((it, state.last_checked().verdict(&it.id)?)));
    let attachments = pictures::lay(run, checkout, verdicts)?;
    prompt += &prompts::section("Pictures of the gaps (differences are red)", attachments.clone());
    if resumed {
        prompt += "A builder was interrupted here. Its unfinished work is in the folder.\n\n";
    }
    if let Progress::Conflicted { from, work } = progress {
        let patch = text::fenced("diff", &run.repo.diff(from, &work.tree, 60_000)?);
        prompt += &format!(
            "This task was built once, but conflicted with another's work, which is now in the \
             folder, beside what merged cleanly. Fit the rest in. The first attempt:\n{patch}\n"
        );
    }
    let standings = state.standings();
    let failures = definitions.iter().map(|id| standings[id.as_str()].failures).max();
    Ok(Errand {
        definitions: definitions.clone(),
        gist: Some(prompts::gist(run, state, definitions)?),
        attachments,
        failures: failures.unwrap_or(0),
        ..Errand::new(Role::Builder, round.number, checkout.path(), checkout.env(), prompt)
    })
}

/// A reply's `NOTE:` lines, and its `IMPOSSIBLE D3:` lines on the builder's own definitions.
fn read_marked_lines(reply: &str, own: &[String]) -> (Vec<String>, BTreeMap<String, String>) {
    let (mut notes, mut impossible) = (Vec::new(), BTreeMap::new());
    for (mark, said) in reply.lines().filter_map(|line| line.split_once(':')) {
        let mark = mark.trim_matches([' ', '\t', '-', '*', '`']);
        let said = text::one_line(said.trim_start_matches(['*', '`']), 400);
        if mark == "NOTE" && !said.is_empty() && notes.len() < 10 {
            notes.push(said);
        } else if let Some(ids) = mark.strip_prefix("IMPOSSIBLE ") {
            let named =
                own.iter().filter(|id| ids.split([' ', ',']).any(|it| it.eq_ignore_ascii_case(id)));
            impossible.extend(named.map(|id| (id.clone(), said.clone())));
        }
    }
    (notes, impossible)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marked_lines_are_read_as_models_write_them() {
        let reply = "Done.\n- **NOTE:** tests need make\nNote: chatter\n**IMPOSSIBLE D1**: no key\n\
                     IMPOSSIBLE D9: not mine\nIt is not IMPOSSIBLE D2: at all";
        let (notes, impossible) = read_marked_lines(reply, &["D1".into(), "D2".into()]);
        assert_eq!(notes, ["tests need make"]);
        assert_eq!(impossible, [("D1".into(), "no key".into())].into());
    }

    #[test]
    fn an_echo_of_the_skill_claims_nothing() {
        let echo = crate::run::skills()[&Role::Builder];
        assert_eq!(read_marked_lines(echo, &["D3".into()]), Default::default());
    }
}
