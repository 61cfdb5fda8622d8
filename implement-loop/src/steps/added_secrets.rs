//! Keeps secrets out of the code. Each is replaced by a mark as the work is collected, so no tree of
//! the run holds it, and a tree with a mark fails until a builder has taken the mark out.

use std::collections::BTreeSet;

use donewhen_shared::git::{Change, TreeEntry};
use donewhen_shared::ids::TreeId;
use donewhen_shared::record::State;
use donewhen_shared::role::Role;
use donewhen_shared::secrets::map_text;
use donewhen_shared::{Result, text};

use crate::run::{Recorder, RunContext};

/// `tree`, which `role` made from `from`, without the secrets that it added.
pub fn remove(
    context: &RunContext,
    recorder: &Recorder,
    role: Role,
    from: &TreeId,
    tree: TreeId,
) -> Result<TreeId> {
    let (repo, secrets) = (&context.repo, &recorder.masking.secrets);
    let (mut values, mut files) = (BTreeSet::new(), Vec::new());
    for (change, entry) in written_files(context, from, &tree)? {
        let bytes = repo.blob(&entry.id)?;
        let text = String::from_utf8_lossy(&bytes);
        let found = secrets.find_certain(&text);
        values.extend(found.iter().map(|it| text[it.range.clone()].to_owned()));
        files.extend((!found.is_empty()).then_some((change, entry)));
    }
    if files.is_empty() {
        return Ok(tree);
    }
    let (public, mut edits) = (in_starting_tree(context, &values)?, Vec::new());
    let replace = |text: &str| {
        let mut text = text.to_owned();
        for found in secrets.find_certain(&text).into_iter().rev() {
            if !text[found.range.clone()].lines().all(|line| public.contains(line)) {
                text.replace_range(found.range, &format!("[{}{}", found.label, mark_end(context)));
            }
        }
        text
    };
    for (change, entry) in files {
        let bytes = repo.blob(&entry.id)?;
        let marked = map_text(&bytes, replace);
        if marked != bytes {
            edits.push((change.path, Some(TreeEntry { id: repo.write_blob(&marked)?, ..entry })));
        }
    }
    if edits.is_empty() {
        return Ok(tree);
    }
    let names: Vec<_> = edits.iter().map(|(path, _)| path.display().to_string()).collect();
    let wrote = format!("the {role} wrote a secret into {}", text::list(&names, 5));
    // A polished tree goes straight to the gate, and nothing is lost without the polish.
    if role != Role::Builder {
        recorder.notice(&format!("{wrote}, so its changes are dropped"))?;
        return Ok(from.clone());
    }
    recorder.notice(&format!("{wrote}; the value is in no commit"))?;
    repo.edit_tree(&tree, &edits)
}

/// What is wrong with the latest tree, if it has a mark.
pub fn gap(context: &RunContext, state: &State) -> Result<Option<String>> {
    let (end, mut names) = (mark_end(context), Vec::new());
    for (change, entry) in written_files(context, &state.start.base, &state.latest().tree)? {
        let is_marked = String::from_utf8_lossy(&context.repo.blob(&entry.id)?).contains(&end);
        names.extend(is_marked.then(|| change.name()));
    }
    Ok((!names.is_empty()).then(|| format!(
        "A secret was written into {}, and none may be committed. It now reads `[NAME{end}`. Replace \
         that: read the value from the environment, or use a placeholder that is shaped like no key.",
        text::list(&names, 20)
    )))
}

/// The stamp keeps a project's own text from being taken for a mark.
fn mark_end(context: &RunContext) -> String {
    format!(" removed in run {}]", context.start.stamp)
}

fn written_files(
    context: &RunContext,
    from: &TreeId,
    to: &TreeId,
) -> Result<impl Iterator<Item = (Change, TreeEntry)>> {
    Ok(context.repo.changes(from, to)?.into_iter().filter_map(|change| {
        let entry = change.after.clone().filter(TreeEntry::is_file)?;
        Some((change, entry))
    }))
}

/// A text that holds each of `values` that the project had at the start.
fn in_starting_tree(context: &RunContext, values: &BTreeSet<String>) -> Result<String> {
    let start = &context.start;
    let lines = values.iter().flat_map(|value| value.lines()).filter(|line| !line.is_empty());
    // On stdin, where no list of processes shows them.
    let patterns: String = lines.map(|line| format!("{line}\n")).collect();
    let commit = start.base_commit().map_or(start.base.as_str(), |it| it.as_str());
    let grep = context.repo.git(&["grep", "--no-color", "-ahoF", "-f", "-", commit, "--"]);
    Ok(grep.stdin(patterns).supervised().optional()?.unwrap_or_default())
}
