//! The user's ignored files that `.worktreeinclude` names. Each checkout gets a copy.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::git::{Repo, fields, path_from};
use crate::{Context, Result, files};

pub(super) fn find(repo: &Repo) -> Result<BTreeSet<PathBuf>> {
    let Ok(patterns) = files::read(&repo.root.join(".worktreeinclude"), usize::MAX) else {
        return Ok(BTreeSet::new());
    };
    let patterns = crate::text::decode(&patterns).map_or(patterns, String::into_bytes);
    let file = tempfile::NamedTempFile::new().context("make a temporary file")?;
    files::write(file.path(), patterns)?;
    let untracked = |filter: &[&std::ffi::OsStr]| -> Result<BTreeSet<PathBuf>> {
        let listing = repo.git(&["ls-files", "-z", "--others"]).args(filter).bytes()?;
        Ok(fields(&listing).map(path_from).collect())
    };
    let named =
        untracked(&["--ignored".as_ref(), "--exclude-from".as_ref(), file.path().as_ref()])?;
    Ok(&named - &untracked(&["--exclude-standard".as_ref()])?)
}

pub(super) fn copy(paths: &BTreeSet<PathBuf>, root: &Path, checkout: &Path) -> Result<()> {
    for path in paths {
        let (source, target) = (root.join(path), checkout.join(path));
        if target.symlink_metadata().is_ok() {
            continue;
        }
        target.parent().map(files::create_folder).transpose()?;
        // A link that leaves the project is copied as a file: a write must not reach it.
        let leaves = |link: &PathBuf| {
            let inside = |real: PathBuf| real.starts_with(root);
            link.is_absolute() || !source.canonicalize().is_ok_and(inside)
        };
        let copied = match fs::read_link(&source).ok().filter(|link| !leaves(link)) {
            Some(link) => std::os::unix::fs::symlink(link, &target),
            None if source.is_file() => fs::copy(&source, &target).map(drop),
            None => Ok(()),
        };
        copied.context(format_args!("copy {}", source.display()))?;
    }
    Ok(())
}
