//! The stash is the one piece of the user's uncommitted work that a linked worktree shares.

use std::time::SystemTime;

use super::Checkouts;
use crate::git::Repo;
use crate::{Result, files};

/// The user's stash before an agent was let loose.
pub struct Stash {
    entries: Vec<StashEntry>,
    index_changed: Option<SystemTime>,
}

#[derive(PartialEq)]
struct StashEntry {
    commit: crate::ids::CommitId,
    parent: crate::ids::CommitId,
    message: String,
}

impl Stash {
    pub fn note(repo: &Repo) -> Result<Self> {
        let entries = list(repo)?;
        let index_changed = if entries.is_empty() { None } else { index_changed(repo)? };
        Ok(Self { entries, index_changed })
    }

    /// Drops what the agent stashed, and brings back what it dropped. Returns what to tell the
    /// user.
    pub fn restore(self, repo: &Repo, checkouts: &Checkouts) -> Result<Vec<String>> {
        let mut notices = Vec::new();
        if list(repo)? == self.entries {
            return Ok(notices);
        }
        let _alone = files::lock(&repo.private_folder().join("stash.lock"))?;
        let now = list(repo)?;
        for (position, entry) in now.iter().enumerate().rev() {
            let new = !self.entries.contains(entry);
            if new && repo.is_ancestor(checkouts.base_commit(), &entry.parent)? {
                repo.git(&["stash", "drop", "--quiet", &format!("stash@{{{position}}}")]).run()?;
            }
        }
        // If the user has been at work in their checkout, they may well have popped it themselves.
        let user_was_away = index_changed(repo)? == self.index_changed;
        for StashEntry { commit, parent, message } in self.entries.iter().rev() {
            let still_there = now.iter().any(|entry| entry.commit == *commit);
            if still_there || repo.is_ancestor(checkouts.base_commit(), parent)? {
                continue;
            }
            if user_was_away {
                repo.git(&["stash", "store", "--quiet", "--message", message, commit]).run()?;
                notices.push(format!(
                    "your stash \"{message}\" was dropped while an agent worked, and is put back"
                ));
            } else {
                notices.push(format!(
                    "your stash \"{message}\" went while an agent worked; if that was not you, \
                     `git stash store {commit}` brings it back"
                ));
            }
        }
        Ok(notices)
    }
}

fn list(repo: &Repo) -> Result<Vec<StashEntry>> {
    // Most projects have no stash, and this is asked twice for each call.
    if ["logs/refs/stash", "reftable"].iter().all(|it| !repo.common.join(it).exists()) {
        return Ok(Vec::new());
    }
    let listing = repo.git(&["stash", "list", "--no-show-signature", "--format=%H %P%x09%gs"]);
    let parse = |line: &str| {
        let (commits, message) = line.split_once('\t')?;
        let mut commits = commits.split(' ').map(crate::ids::CommitId::new);
        Some(StashEntry {
            commit: commits.next()?,
            parent: commits.next()?,
            message: message.into(),
        })
    };
    Ok(listing.text()?.lines().filter_map(parse).collect())
}

fn index_changed(repo: &Repo) -> Result<Option<SystemTime>> {
    Ok(repo.git_path("index")?.metadata().and_then(|it| it.modified()).ok())
}
