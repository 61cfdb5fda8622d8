//! Lets a builder or a polisher edit a checkout, and collects what it left.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use donewhen_shared::agent::{self, AgentTask, Answered};
use donewhen_shared::checkout::Checkout;
use donewhen_shared::git::Change;
use donewhen_shared::ids::DefinitionId;
use donewhen_shared::record::{Concern, Event, Work};
use donewhen_shared::{Result, text};

use super::added_secrets;
use super::loop_check::LoopCheck;
use super::work_checkout::WorkCheckout;
use crate::run::{Recorder, RunAgents, RunContext};
use crate::store::notes;

const MOST_PATHS: usize = 50;
const MOST_LINES: usize = 10;
const WRONG_CHECKOUT: &str = "(It changed nothing, and tried to write to the user's own checkout, \
    which is not allowed. Work only in the folder that you are started in.)\n";

/// `None` if the run is stopping and there is nothing to collect.
pub fn edit(
    context: &RunContext,
    recorder: &Recorder,
    agents: &RunAgents,
    checkout: &mut Checkout,
    for_checks: &mut WorkCheckout,
    mut task: AgentTask,
) -> Result<Option<Work>> {
    let from = checkout.tree().to_owned();
    let checkout = Mutex::new(checkout);
    let locked = || checkout.lock().unwrap_or_else(PoisonError::into_inner);
    let snapshot = || locked().snapshot();
    let loop_check = LoopCheck::offer(context, recorder, &mut task)?;
    let answered = loop_check.answer_during(for_checks, &|| locked().tree_so_far(), || {
        agent::call(agents, &task, &mut || Ok(!snapshot()?.changes.is_empty()))
    })?;
    let (snapshot, cut_short) = (snapshot()?, !matches!(answered, Answered::Reply(_)));
    let reply = match answered {
        Answered::Reply(reply) => text::printable(&reply),
        Answered::CutShort(why) => format!("(It was cut short: {why})"),
        Answered::Halted if snapshot.changes.is_empty() => return Ok(None),
        Answered::Halted => "(It was cut short.)".to_owned(),
    };
    let enforced = context.protection.enforce(&context.repo, &context.start, &snapshot.tree)?;
    let tree = added_secrets::remove(context, recorder, task.role, &from, enforced.tree)?;
    let changes = if tree == snapshot.tree {
        snapshot.changes
    } else {
        context.repo.changes(&from, &tree)?
    };
    let MarkedLines { notes, impossible, questions } = read_marked_lines(&reply, &task.definitions);
    for (definition, text) in questions {
        recorder.add(Event::Asked { definition, text })?;
    }
    let first = |paths: Vec<String>| paths.into_iter().take(MOST_PATHS).collect();
    let missed = changes.is_empty() && task.tried_users_checkout();
    let work = Work {
        tree,
        summary: if missed { WRONG_CHECKOUT } else { "" }.to_owned()
            + &text::clip(reply.trim(), 2000),
        cut_short,
        changed_count: changes.len(),
        changed: first(changes.iter().map(Change::name).collect()),
        put_back: first(enforced.put_back),
        left_out: first(snapshot.left_out),
        notes,
        impossible,
        steers: 0,
    };
    if !work.left_out.is_empty() {
        recorder.notice(&format!("left out of every commit: {}", text::list(&work.left_out, 8)))?;
    }
    for name in snapshot.submodules {
        let text =
            format!("work inside the submodule {name} is not in the commit, which cannot hold it");
        recorder.add(Event::Concerned(Concern::note(text)))?;
    }
    let masked: Vec<_> = work.notes.iter().map(|it| recorder.masking.text(it)).collect();
    notes::share(&context.repo, &masked)?;
    Ok(Some(work))
}

#[derive(Debug, Default, PartialEq)]
struct MarkedLines {
    notes: Vec<String>,
    impossible: BTreeMap<DefinitionId, String>,
    questions: Vec<(Option<DefinitionId>, String)>,
}

/// A reply's `NOTE:` and `QUESTION D3:` lines, and its `IMPOSSIBLE D3:` lines on its `own` definitions.
fn read_marked_lines(reply: &str, own: &[DefinitionId]) -> MarkedLines {
    let mut lines = MarkedLines::default();
    for (mark, words) in reply.lines().filter_map(|line| line.split_once(':')) {
        let mark = mark.trim_matches([' ', '\t', '-', '*', '`']);
        let words = text::one_line(words.trim_start_matches(['*', '`']), 400);
        let (mark, ids) = mark.split_once(' ').unwrap_or((mark, ""));
        let is_named =
            |id: &&DefinitionId| ids.split([' ', ',']).any(|it| it.eq_ignore_ascii_case(id));
        let mut named = own.iter().filter(is_named).cloned();
        match mark {
            "IMPOSSIBLE" => lines.impossible.extend(named.map(|id| (id, words.clone()))),
            _ if words.is_empty() => {}
            "NOTE" if ids.is_empty() && lines.notes.len() < MOST_LINES => lines.notes.push(words),
            "QUESTION" if lines.questions.len() < MOST_LINES => {
                lines.questions.push((named.next(), words))
            }
            _ => {}
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marked_lines_are_read_as_models_write_them() {
        let reply = "Done.\n- **NOTE:** tests need make\nNote: chatter\n**IMPOSSIBLE D1**: no key\n\
                     IMPOSSIBLE D9: not mine\nIt is not IMPOSSIBLE D2: at all\n- `QUESTION D2:` UTC?";
        let MarkedLines { notes, impossible, questions } =
            read_marked_lines(reply, &["D1", "D2"].map(DefinitionId::new));
        assert_eq!(questions, [(Some(DefinitionId::new("D2")), "UTC?".into())]);
        assert_eq!(notes, ["tests need make"]);
        assert_eq!(impossible, [(DefinitionId::new("D1"), "no key".into())].into());
    }

    #[test]
    fn an_echo_of_the_skill_claims_nothing() {
        let echo = include_str!("../../skills/builder.md");
        assert_eq!(read_marked_lines(echo, &[DefinitionId::new("D3")]), Default::default());
    }
}
