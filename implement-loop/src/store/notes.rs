//! Builders' `NOTE:` lines, shared among a project's runs. One a line, for the user to edit.

use std::path::PathBuf;

use donewhen_shared::git::Repo;
use donewhen_shared::secrets::Secrets;
use donewhen_shared::{Result, files, text};

const MOST: usize = 40;

fn path(repo: &Repo) -> PathBuf {
    repo.private_folder().join("notes.md")
}

/// The latest of the project's notes and of `more`, oldest first, each once.
pub fn with<'a>(
    repo: &Repo,
    secrets: &Secrets,
    more: impl IntoIterator<Item = &'a String>,
) -> Vec<String> {
    let stored = text::decode(&std::fs::read(path(repo)).unwrap_or_default()).unwrap_or_default();
    let stored = secrets.unmask(&stored);
    let stored = stored.lines().map(|line| text::one_line(line.trim_start_matches("- "), 400));
    let mut notes = Vec::new();
    for note in stored.chain(more.into_iter().cloned()).filter(|note| !note.is_empty()) {
        notes.retain(|earlier| *earlier != note);
        notes.push(note);
    }
    notes.split_off(notes.len().saturating_sub(MOST))
}

pub fn share(repo: &Repo, notes: &[String]) -> Result<()> {
    if notes.is_empty() {
        return Ok(());
    }
    let _alone = files::lock(&repo.private_folder().join("notes.lock"))?;
    let lines: String =
        with(repo, &Secrets::default(), notes).iter().map(|note| format!("- {note}\n")).collect();
    files::replace(&path(repo), lines)
}
