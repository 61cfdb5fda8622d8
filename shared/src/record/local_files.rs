//! The files of a brief that stay on this machine and enter no commit, and where a run keeps them.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::event::FOLDER;
use crate::brief::Asset;
use crate::git::Repo;
use crate::ids::Stamp;
use crate::secrets::{Secrets, is_dotenv};
use crate::{Result, files, text};

/// The asset that names the local ones, one a line, so that another clone knows what it lacks.
pub const LOCAL_LIST: &str = "local-files.txt";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum WhyLocal {
    #[strum(to_string = "it may hold a secret")]
    Secret,
    #[strum(to_string = "git ignores it")]
    Ignored,
    /// The only reason that the user can waive.
    #[strum(to_string = "it comes from outside the repository (--commit-assets commits it)")]
    Outside,
}

/// Holds a run's local files, each at the path that it would have on the run branch.
pub fn local_folder(repo: &Repo, stamp: &Stamp) -> PathBuf {
    repo.private_folder().join("runs").join(stamp.as_str()).join("local")
}

/// A file in a folder of local files.
pub fn read_local(folder: &Path, path: &str) -> Option<Asset> {
    let path = below(folder, path)?;
    let executable = path.metadata().ok()?.permissions().mode() & 0o100 != 0;
    Some(Asset { bytes: files::read(&path, usize::MAX).ok()?, executable })
}

/// The local files of one of the record's folders, by name.
pub fn read_local_folder(local: &Path, path: &str) -> BTreeMap<String, Vec<u8>> {
    let Some(folder) = below(&local.join(FOLDER), path) else { return BTreeMap::new() };
    let read = |file: PathBuf| {
        let name = file.strip_prefix(&folder).ok()?.to_string_lossy().into_owned();
        Some((name, std::fs::read(&file).ok()?))
    };
    files::below(&folder).into_iter().filter_map(read).collect()
}

/// `None` for a path that leaves the folder, as one from a fetched record could.
fn below(folder: &Path, path: &str) -> Option<PathBuf> {
    let is_plain = Path::new(path).components().all(|it| matches!(it, Component::Normal(_)));
    is_plain.then(|| folder.join(path))
}

/// The names in [`LOCAL_LIST`].
pub fn listed_as_local(list: Option<&Asset>) -> BTreeSet<String> {
    let list = text::decode_lossy(list.map_or(&[], |list| &list.bytes));
    list.lines().filter(|it| !it.is_empty() && !it.starts_with('#')).map(Into::into).collect()
}

/// Why each of these files, given by path and content, must not be committed, if it must not.
pub fn why_local(
    repo: &Repo,
    secrets: &Secrets,
    files: &[(PathBuf, &[u8])],
) -> Result<Vec<Option<WhyLocal>>> {
    let inside: Vec<_> = files.iter().map(|(path, _)| in_project(repo, path)).collect();
    let ignored = ignored(repo, inside.iter().flatten())?;
    let head = if inside.iter().any(Option::is_some) { repo.resolve("HEAD")? } else { None };
    let judge = |((path, bytes), inside): (&(PathBuf, &[u8]), &Option<PathBuf>)| {
        let committed = head.as_ref().zip(inside.as_ref());
        let committed = committed.map(|(head, path)| repo.read(head, path)).transpose()?.flatten();
        let is_dotenv = is_dotenv(&path.file_name().unwrap_or_default().to_string_lossy());
        Ok(match (inside, committed) {
            (_, Some(stored)) if stored == *bytes => None,
            (_, Some(stored)) if stored.starts_with(b"\0GITCRYPT") => Some(WhyLocal::Secret),
            _ if is_dotenv || secrets.are_in(bytes) => Some(WhyLocal::Secret),
            (None, _) if secrets.may_be_in(bytes) => Some(WhyLocal::Secret),
            (None, _) => Some(WhyLocal::Outside),
            (Some(path), None) => ignored.contains(path).then_some(WhyLocal::Ignored),
            (Some(_), Some(_)) => None,
        })
    };
    files.iter().zip(&inside).map(judge).collect()
}

/// The path from the project's root, after any links. The file need not exist yet.
fn in_project(repo: &Repo, path: &Path) -> Option<PathBuf> {
    let real = path.canonicalize().unwrap_or(path.to_owned());
    let relative = real.strip_prefix(repo.root.canonicalize().ok()?).ok()?;
    relative.iter().all(|part| part != ".git").then(|| relative.to_owned())
}

fn ignored<'a>(repo: &Repo, paths: impl Iterator<Item = &'a PathBuf>) -> Result<BTreeSet<PathBuf>> {
    let paths: Vec<_> = paths.map(|path| Path::new(".").join(path)).collect();
    if paths.is_empty() {
        return Ok(BTreeSet::new());
    }
    // This command refuses literal pathspecs, which `usual_hooks` leaves off.
    let git = repo.git(&["check-ignore", "--no-index", "-z", "--stdin"]).usual_hooks();
    let listing = git.stdin_paths(&paths).optional()?.unwrap_or_default();
    Ok(listing.split('\0').filter_map(|it| it.strip_prefix("./")).map(Into::into).collect())
}
