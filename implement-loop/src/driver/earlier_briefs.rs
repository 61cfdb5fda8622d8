//! Finds the briefs that `After` and `Keeps` name, among those that have landed.

use std::path::{Path, PathBuf};

use donewhen_shared::git::Repo;
use donewhen_shared::ids::Stamp;
use donewhen_shared::{Error, Result, record, text};

use crate::store::saved_brief::{BriefOrigin, in_project};

/// People write a path from the brief's own folder, or from the project's root.
pub fn places(repo: &Repo, origin: &BriefOrigin, typed: &str) -> [PathBuf; 2] {
    [origin.path.parent().unwrap_or(Path::new("")), &repo.root].map(|folder| folder.join(typed))
}

/// The run that landed it done. Its file is often gone by then.
pub fn landed(repo: &Repo, origin: &BriefOrigin, typed: &str) -> Result<Option<Stamp>> {
    for path in places(repo, origin, typed) {
        let (Some(name), source) = (in_project(repo, &path), std::fs::read(&path).ok()) else {
            continue;
        };
        let stamp = record::landed_done(repo, name.as_ref(), source.as_deref())?;
        if stamp.is_some() || source.is_some() {
            return Ok(stamp);
        }
    }
    Ok(None)
}

/// The runs of the briefs that `Keeps` names.
pub fn kept_runs<'a>(
    repo: &Repo,
    origin: &BriefOrigin,
    names: impl IntoIterator<Item = &'a String>,
) -> Result<Vec<Stamp>> {
    let find = |typed: &String| {
        landed(repo, origin, typed)?.ok_or_else(|| {
            Error::usage(format!(
                "`Keeps` names {}, which has not landed done here",
                text::one_line(typed, 200)
            ))
            .hint("run that one first, or give both to `implement-loop queue`")
        })
    };
    names.into_iter().map(find).collect()
}
