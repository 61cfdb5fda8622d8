//! The control: do the run's changes to tests and runner settings explain a pass by themselves?

use std::path::PathBuf;

use donewhen_shared::brief::{Check, Definition};
use donewhen_shared::git::Change;
use donewhen_shared::git::TreeEntry;
use donewhen_shared::record::{Source, TestChanges, Verdict, Verdicts};
use donewhen_shared::shell::runs_tests;
use donewhen_shared::test_results::files::{is_runner_setting, is_test_file, runner_part};
use donewhen_shared::{Result, text};

use super::checker::{Checker, Purpose};
use crate::run::{Recorder, RunContext};
use donewhen_shared::ids::TreeId;

type Edits = Vec<(PathBuf, Option<TreeEntry>)>;

/// Fails the verdicts that prove nothing about the product, and returns what deserves a look.
pub fn apply(
    context: &RunContext,
    recorder: &Recorder,
    round: u32,
    verdicts: &mut Verdicts,
) -> Result<TestChanges> {
    let state = recorder.state();
    let (base, tree) = (&context.start.base, &state.rounds[round as usize].tree);
    let (mut forward, mut backward, mut changes) = (Edits::new(), Edits::new(), Vec::new());
    for change in context.repo.changes(base, tree)? {
        if is_test_file(&change.name()) || is_runner_setting(&change.name()) {
            let laid = test_side(context, &change, &change.before, &change.after)?;
            if laid != change.before {
                forward.push((change.path.clone(), laid));
                backward.push((
                    change.path.clone(),
                    test_side(context, &change, &change.after, &change.before)?,
                ));
                changes.push(change);
            }
        }
    }
    let mut report =
        TestChanges { files: describe(context, tree, &changes)?, concerns: Vec::new() };
    let checker = |purpose| Checker::new(context, recorder, round, purpose);
    let shell_checks = |wanted: &dyn Fn(&Definition, &str) -> bool| -> Vec<&Definition> {
        let is_wanted = |it: &&Definition| match &it.check {
            Check::Shell { script } => verdicts[&it.id].passes() && wanted(it, script),
            _ => false,
        };
        context.brief().definitions.iter().filter(is_wanted).collect()
    };
    let guards = shell_checks(&|it, _| state.is_guard(&it.id));
    let counted = |id: &str| state.baseline().verdict(id).and_then(|it| it.tests);
    // `make ci` does not say that it runs tests, but its runner did.
    let suspects = shell_checks(&|it, script| {
        !state.is_guard(&it.id) && !it.tooling && (runs_tests(script) || counted(&it.id).is_some())
    });

    // New tests alone cannot have hidden a failure of the old ones.
    let old_ones_changed =
        changes.iter().any(|it| it.before.is_some() || is_runner_setting(&it.name()));
    if old_ones_changed && !guards.is_empty() {
        let old_tests = context.repo.edit_tree(tree, &backward)?;
        for (id, verdict) in checker(Purpose::OldTests).check_clean(&old_tests, &guards)? {
            if !verdict.passes() {
                let gap = text::one_line(&text::clip(&verdict.gap, 400), 500);
                report.concerns.push(format!("{id} fails with the starting test files: {gap}"));
            }
        }
    }
    for (id, verdict) in verdicts.iter() {
        let Some(before) = counted(id) else { continue };
        let now = match verdict.tests {
            Some(now) if now < before => format!("runs {now} now"),
            // Code that exits as it is imported ends the runner with 0, before any summary.
            None if verdict.passes() => "now passes with no count from its runner".into(),
            _ => continue,
        };
        report.concerns.push(format!("{id} ran {before} tests at the start, and {now}"));
    }
    if !changes.is_empty() && !suspects.is_empty() {
        let old_code = context.repo.edit_tree(base, &forward)?;
        let names: Vec<_> = changes.iter().map(Change::name).collect();
        let gap = format!(
            "The control failed: this check also passes on the starting code with only the changes \
             to {}, so it proves nothing about the product. Make the tests real, and the product \
             meet them.",
            text::list(&names, 8)
        );
        let controls = checker(Purpose::Control).check_clean(&old_code, &suspects)?;
        for (id, _) in controls.into_iter().filter(|(_, verdict)| verdict.passes()) {
            let (gap, fingerprint) = (gap.clone(), "control".to_owned());
            verdicts.insert(
                id,
                Verdict { source: Source::Control, gap, fingerprint, ..Verdict::default() },
            );
        }
    }
    Ok(report)
}

/// `onto` with what concerns testing taken from `from`. A manifest also holds product work.
fn test_side(
    context: &RunContext,
    change: &Change,
    onto: &Option<TreeEntry>,
    from: &Option<TreeEntry>,
) -> Result<Option<TreeEntry>> {
    let Some(file) = from.as_ref().filter(|it| it.is_file() && is_runner_setting(&change.name()))
    else {
        return Ok(from.clone());
    };
    let kept =
        onto.as_ref().filter(|it| it.is_file()).map(|it| context.repo.blob(&it.id)).transpose()?;
    let mixed = runner_part(&change.name(), kept.as_deref(), &context.repo.blob(&file.id)?);
    Ok(Some(TreeEntry { mode: file.mode, id: context.repo.write_blob(&mixed)? }))
}

fn describe(context: &RunContext, tree: &TreeId, changes: &[Change]) -> Result<Vec<String>> {
    let any_gone = changes.iter().any(|it| it.after.is_none());
    let moves =
        if any_gone { context.repo.moves(&context.start.base, tree)? } else { Default::default() };
    let line = |change: &Change| match (&change.before, &change.after, moves.get(&change.path)) {
        (.., Some(to)) => Some(format!("moved {} to {}", change.name(), to.display())),
        (None, ..) if moves.values().any(|to| *to == change.path) => None,
        (None, ..) => Some(format!("added {}", change.name())),
        (_, None, _) => Some(format!("deleted {}", change.name())),
        _ => Some(format!("edited {}", change.name())),
    };
    let mut lines: Vec<_> = changes.iter().filter_map(line).collect();
    // Additions matter least, so they are the first to be cut from a long list.
    lines.sort_by_key(|line| line.starts_with("added"));
    let cut = lines.split_off(lines.len().min(200)).len();
    lines.extend((cut > 0).then(|| format!("and {cut} more")));
    Ok(lines)
}
