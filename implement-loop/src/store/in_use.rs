//! Tells whether the user has a branch checked out. It is asked before each commit of a run, so it
//! reads git's files and starts no process where it can.

use std::path::Path;
use std::time::Duration;

use donewhen_shared::git::Repo;
use donewhen_shared::{Result, files};

/// An older lock on an index is an open editor or a leftover, and not a `git switch`.
const LONGEST_SWITCH: Duration = Duration::from_secs(5);

pub fn is_checked_out(repo: &Repo, branch: &str) -> Result<bool> {
    let mut folders = files::children(&repo.common.join("worktrees"));
    folders.push(repo.common.clone());
    // `git switch` reads the branch first and writes HEAD last, and holds the index in between.
    while folders.iter().any(|folder| is_recent(&folder.join("index.lock"))) {
        std::thread::sleep(Duration::from_millis(50));
    }
    if repo.is_being_rebased(branch) {
        return Ok(true);
    }
    if repo.common.join("reftable").exists() {
        return Ok(repo.checkout_of(branch)?.is_some());
    }
    let wanted = format!("ref: refs/heads/{branch}");
    let mut heads = folders.iter().flat_map(|folder| std::fs::read_to_string(folder.join("HEAD")));
    Ok(heads.any(|head| head.trim_end() == wanted))
}

fn is_recent(file: &Path) -> bool {
    let written = file.metadata().and_then(|it| it.modified());
    written.is_ok_and(|time| time.elapsed().is_ok_and(|age| age < LONGEST_SWITCH))
}
