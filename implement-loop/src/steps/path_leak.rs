//! Work that holds the path of a builder's checkout passes even in a clean one, until the run
//! ends and that checkout goes.

use donewhen_shared::brief::{Definition, Kind};
use donewhen_shared::git::TreeEntry;
use donewhen_shared::record::{Verdict, Verdicts};
use donewhen_shared::{Result, text};

use super::checker::{Checker, Purpose};
use crate::run::{Recorder, RunContext};
use donewhen_shared::ids::TreeId;

/// Fails the hard checks that no longer pass once such paths lead nowhere.
pub fn fail_dependents(
    context: &RunContext,
    recorder: &Recorder,
    round: u32,
    tree: &TreeId,
    verdicts: &mut Verdicts,
) -> Result<()> {
    let (repo, base) = (&context.repo, &context.start.base);
    let mark = format!("/{}-work", context.start.stamp);
    // Unlike `git grep`, this also reads links.
    let search = ["diff-tree", "-r", "--name-only", "-z", &format!("-S{mark}"), base, tree];
    let found = repo.git(&search).text()?;
    let names: Vec<String> = found.split_terminator('\0').map(Into::into).collect();
    if names.is_empty() {
        return Ok(());
    }
    let mut edits = Vec::new();
    for change in repo.changes(base, tree)?.into_iter().filter(|it| names.contains(&it.name())) {
        let Some(entry) = change.after else { continue };
        let mut bytes = repo.blob(&entry.id)?;
        for end in mark.len()..=bytes.len() {
            if bytes[..end].ends_with(mark.as_bytes()) {
                bytes[end - 1] = b'_';
            }
        }
        edits.push((change.path, Some(TreeEntry { id: repo.write_blob(&bytes)?, ..entry })));
    }
    let is_due = |it: &&Definition| it.check.kind() == Kind::Hard && verdicts[&it.id].passes();
    let due: Vec<_> = context.brief().definitions.iter().filter(is_due).collect();
    let checker = Checker::new(context, recorder, round, Purpose::Paths);
    let gap = format!(
        "This passes only through the absolute path of the builder's checkout, in {}. That \
         checkout goes when the run ends: use a relative path.",
        text::list(&names, 8)
    );
    for (id, verdict) in checker.check_clean(&repo.edit_tree(tree, &edits)?, &due)? {
        if !verdict.passes() {
            verdicts.insert(id, Verdict { gap: gap.clone(), ..verdict });
        }
    }
    Ok(())
}
