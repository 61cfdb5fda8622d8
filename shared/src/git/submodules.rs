//! Copies the user's submodules into a checkout, and sees whether an agent has worked in one.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::index::PrivateIndex;
use super::repo::Repo;
use crate::ids::TreeId;
use crate::{Result, files, text};

/// The paths that `.gitmodules` names in a folder.
pub fn declared_submodules(folder: &Path) -> BTreeSet<PathBuf> {
    let bytes = files::read(&folder.join(".gitmodules"), 1 << 20).unwrap_or_default();
    let path = |line: &str| {
        let (key, value) = line.split_once('=')?;
        (key.trim() == "path").then(|| value.trim().trim_matches('"').into())
    };
    text::decode_lossy(&bytes).lines().filter_map(path).collect()
}

impl PrivateIndex {
    /// The path and the commit of each submodule of `tree`.
    pub fn submodules(&self, tree: &TreeId) -> Result<Vec<(PathBuf, TreeId)>> {
        if self.repo.entry(tree, ".gitmodules")?.is_none() {
            return Ok(Vec::new());
        }
        let entries = self.repo.files(tree, None)?.into_iter().filter(|(_, it)| it.is_submodule());
        Ok(entries.map(|(path, entry)| (path, TreeId::new(entry.id))).collect())
    }

    /// Gives each empty submodule that the user has checked out a copy from theirs: no network is
    /// needed, and their settings do not change as `submodule update --init` would change them.
    pub fn fill_submodules(&self, tree: &TreeId) -> Result<()> {
        for (path, commit) in self.submodules(tree)? {
            let target = self.work_tree.join(&path);
            if target.is_symlink() || !files::children(&target).is_empty() {
                continue;
            }
            files::create_folder(&target)?;
            let Some(inner) = self.of_submodule(&path)? else { continue };
            let clone = ["clone", "--quiet", "--shared", "--no-checkout", "--origin=origin"];
            let clone = self.repo.git_in(&self.repo.root, &clone);
            let clone = clone.args(["--config=remote.origin.pushurl=/dev/null"]);
            clone.args([&inner.repo.root, &target]).supervised().run()?;
            inner.check_out(&commit).map_err(|error| {
                error.hint("run `git submodule update --recursive` in your checkout")
            })?;
            inner.share()?;
            self.repo.git_in(&target, &["update-ref", "--no-deref", "HEAD", &commit]).run()?;
            inner.fill_submodules(&commit)?;
        }
        Ok(())
    }

    /// Whether the submodule at `path` differs from `commit` by something done since a given time.
    pub fn has_submodule_work(
        &self,
        path: &Path,
        commit: &TreeId,
        since: SystemTime,
    ) -> Result<bool> {
        let is_recent = |file: &Path| {
            file.symlink_metadata().and_then(|it| it.modified()).map_or(true, |time| time >= since)
        };
        let folder = self.work_tree.join(path);
        let Some(inner) = self.of_submodule(path)?.filter(|it| it.file.exists()) else {
            // `Setup` may have filled this one, and we have no index for it.
            let content = files::below(&folder);
            let mut content = content.iter().filter(|it| !it.starts_with(folder.join(".git")));
            return Ok(content.any(|it| is_recent(it)));
        };
        if !folder.is_dir() || inner.status()?.iter().any(|it| is_recent(&folder.join(&it.path))) {
            return Ok(true);
        }
        for (path, commit) in inner.submodules(commit)? {
            if inner.has_submodule_work(&path, &commit, since)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// `None` if the user has not checked this submodule out.
    fn of_submodule(&self, path: &Path) -> Result<Option<Self>> {
        let source = self.repo.root.join(path);
        if !source.join(".git").exists() {
            return Ok(None);
        }
        Ok(Some(Self {
            repo: Repo::discover(&source, &self.repo.env, &self.repo.runner)?,
            file: self.file.with_extension(text::digest(source.as_os_str().as_encoded_bytes())),
            work_tree: self.work_tree.join(path),
        }))
    }
}
