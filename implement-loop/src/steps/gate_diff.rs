//! The diff as the gate's agent reads it: source before tests, with a fair share for each file.

use donewhen_shared::git::{Change, Repo};
use donewhen_shared::ids::TreeId;
use donewhen_shared::test_results::is_test_file;
use donewhen_shared::{Result, text};
use serde::Serialize;

const LOCK_FILES: [&str; 5] =
    ["package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "go.sum", "Package.resolved"];
const GENERATED_ENDINGS: [&str; 6] =
    [".lock", ".lockb", ".lockfile", ".min.js", ".min.css", ".map"];
const GENERATED_MARKS: [&str; 2] = ["@generated", "DO NOT EDIT"];
const LARGEST_PATCH: usize = 16 << 20;
const MOST_GENERATED: usize = 100;
/// A smaller part of a file's patch would say nothing.
const SMALLEST_SHARE: usize = 300;

#[derive(Serialize)]
pub struct GateDiff {
    pub patch: String,
    /// The names of the lock files and generated files that changed.
    pub generated: Vec<String>,
}

pub fn between(repo: &Repo, from: &TreeId, to: &TreeId, room: usize) -> Result<GateDiff> {
    let (mut generated, mut tests) = (Vec::new(), Vec::new());
    for change in repo.changes(from, to)? {
        if is_generated(repo, &change)? {
            generated.push((change.path, change.before));
        } else if is_test_file(&change.name()) {
            tests.push((change.path, change.before));
        }
    }
    let with_tests = repo.edit_tree(to, &generated)?;
    let source = repo.edit_tree(&with_tests, &tests)?;
    let patches =
        [repo.diff(from, &source, LARGEST_PATCH)?, repo.diff(&source, &with_tests, LARGEST_PATCH)?];
    let names = generated
        .iter()
        .take(MOST_GENERATED)
        .map(|(path, _)| text::one_line(&path.to_string_lossy(), 200));
    Ok(GateDiff { patch: share_room(patches.join("\n").trim(), room), generated: names.collect() })
}

/// A mark counts only if the file had it at the start, or a builder could hide its source with one.
fn is_generated(repo: &Repo, change: &Change) -> Result<bool> {
    let name = change.path.file_name().unwrap_or_default().to_string_lossy();
    if LOCK_FILES.contains(&&*name) || GENERATED_ENDINGS.iter().any(|ending| name.ends_with(ending))
    {
        return Ok(true);
    }
    let Some(before) = change.before.as_ref().filter(|it| it.is_file()) else { return Ok(false) };
    let bytes = repo.blob(&before.id)?;
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(500)]);
    Ok(GENERATED_MARKS.iter().any(|mark| start.contains(mark)))
}

/// Cuts the longest files' patches, so that a large file never pushes a small one out.
fn share_room(patch: &str, room: usize) -> String {
    const HEADER: &str = "\ndiff --git ";
    let files: Vec<_> = patch.split(HEADER).collect();
    let size_at = |share: usize| files.iter().map(|file| file.len().min(share)).sum::<usize>();
    let shares = std::iter::successors(Some(room), |share| Some(share * 9 / 10));
    let share = shares.take_while(|it| *it > SMALLEST_SHARE).find(|it| size_at(*it) <= room);
    let cut: Vec<_> =
        files.iter().map(|file| text::clip(file, share.unwrap_or(SMALLEST_SHARE))).collect();
    text::clip(&cut.join(HEADER), room + room / 4)
}

#[test]
fn a_large_file_never_pushes_a_small_one_out() {
    let file = |name: &str, size| format!("\ndiff --git {name}\n{}", "+line\n".repeat(size));
    let patch = [file("a", 9000), file("small", 50), file("z", 9000)].concat();
    let shared = share_room(&patch, 4000);
    assert!(shared.contains(&file("small", 50)) && shared.len() < 5000, "{shared}");
}
