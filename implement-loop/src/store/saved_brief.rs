//! A brief that is put by until a run takes it, so that later edits and branch switches do not count.

use std::path::{Path, PathBuf};

use donewhen_shared::brief::{self, Bundle};
use donewhen_shared::git::Repo;
use donewhen_shared::ids::CommitId;
use donewhen_shared::{Context, Error, Result, files, record};
use serde::{Deserialize, Serialize};

use super::json::{read_json, write_json};

/// It is written last, so a folder that has it is whole.
const INDEX: &str = "index.json";

/// Where a brief came from.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct BriefOrigin {
    /// It need not exist: a brief that was drafted for a run lies nowhere.
    pub path: PathBuf,
    /// The same from the project's root, if it is in the project.
    pub in_project: Option<String>,
    /// A commit that has the brief just as it is.
    pub commit: Option<CommitId>,
    /// Whether the run branch may hold its files from outside the repository.
    pub commit_assets: bool,
}

impl BriefOrigin {
    pub fn of(repo: &Repo, path: &Path, commit_assets: bool) -> Result<Self> {
        let (in_project, mut commit) = (in_project(repo, path), None);
        if let Some((brief, head)) = in_project.as_ref().zip(repo.resolve("HEAD")?)
            && repo.entry(&head, brief)?.is_some()
            && repo.uncommitted(&[brief])?.is_empty()
        {
            commit = Some(head);
        }
        Ok(Self { path: path.to_owned(), in_project, commit, commit_assets })
    }
}

/// The path from the project's root. The file need not exist, nor its folders.
pub fn in_project(repo: &Repo, path: &Path) -> Option<String> {
    let real = |above: &Path| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?));
    let path = path.ancestors().skip(1).find_map(real)?;
    let relative = path.strip_prefix(repo.root.canonicalize().ok()?).ok()?;
    let is_hidden = relative.iter().any(|part| part == ".git" || part == record::FOLDER);
    relative.to_str().filter(|_| !is_hidden).map(str::to_owned)
}

pub fn save(folder: &Path, bundle: &Bundle, origin: &BriefOrigin) -> Result<()> {
    files::remove(folder)?;
    files::replace(&folder.join("brief"), &bundle.source)?;
    for (number, asset) in bundle.assets.values().enumerate() {
        asset.write(&folder.join(format!("asset-{number}")))?;
    }
    for (number, bytes) in bundle.inputs.values().enumerate() {
        files::write(&folder.join(format!("input-{number}")), bytes)?;
    }
    let [assets, inputs] =
        [Vec::from_iter(bundle.assets.keys()), Vec::from_iter(bundle.inputs.keys())];
    write_json(&folder.join(INDEX), &(origin, assets, inputs))
}

pub fn is_saved(folder: &Path) -> bool {
    folder.join(INDEX).exists()
}

pub fn load(folder: &Path) -> Result<(Bundle, BriefOrigin)> {
    let damaged =
        || Error::failed(format!("the copy of the brief in {} is damaged", folder.display()));
    let (origin, assets, inputs): (_, Vec<String>, Vec<String>) =
        read_json(&folder.join(INDEX)).ok_or_else(damaged)?;
    let source = std::fs::read(folder.join("brief")).context("read the copy of the brief")?;
    let mut bundle = Bundle { brief: brief::read(&source), source, ..Bundle::default() };
    let read =
        |kind, number| record::read_local(folder, &format!("{kind}-{number}")).ok_or_else(damaged);
    for (number, name) in assets.into_iter().enumerate() {
        bundle.assets.insert(name, read("asset", number)?);
    }
    for (number, typed) in inputs.into_iter().enumerate() {
        bundle.inputs.insert(typed, read("input", number)?.bytes);
    }
    Ok((bundle, origin))
}
