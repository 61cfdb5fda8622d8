//! Reading committed trees and blobs by id. git2 does it a hundred times faster than a process;
//! git takes over for what git2 cannot open or find (reftable, SHA-256, a partial clone).

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;

use super::{Change, Repo, TreeEntry, path_from};
use crate::Result;
use crate::ids::TreeOrCommit;

pub(super) struct Objects(Option<Mutex<git2::Repository>>);

impl Objects {
    pub fn open(git_folder: &Path) -> Self {
        // Its cache would keep every round's trees, up to 256 MB.
        git2::opts::enable_caching(false);
        Self(git2::Repository::open_bare(git_folder).ok().map(Mutex::new))
    }

    fn with<T>(&self, read: impl FnOnce(&git2::Repository) -> Option<T>) -> Option<T> {
        read(&*self.0.as_ref()?.lock().ok()?)
    }

    /// The files whose entries differ between two trees, in git's order.
    pub fn changes(&self, from: &str, to: &str) -> Option<Vec<Change>> {
        let mut changes = Vec::new();
        let trees = [Some(full_id(from)?), Some(full_id(to)?)];
        self.with(|objects| compare(objects, trees, b"", &mut changes))?;
        Some(changes)
    }
}

fn compare(
    objects: &git2::Repository,
    trees: [Option<git2::Oid>; 2],
    folder: &[u8],
    changes: &mut Vec<Change>,
) -> Option<()> {
    let mut entries = BTreeMap::<Vec<u8>, [Option<(u32, git2::Oid)>; 2]>::new();
    for (side, id) in trees.into_iter().enumerate() {
        for entry in id.map(|id| objects.find_tree(id)).transpose().ok()?.iter().flatten() {
            // The slash sorts a folder as git does, and tells it from a file of the same name.
            let slash = if entry.kind() == Some(git2::ObjectType::Tree) { "/" } else { "" };
            let path = [folder, entry.name_bytes(), slash.as_bytes()].concat();
            entries.entry(path).or_default()[side] = Some((entry.filemode() as u32, entry.id()));
        }
    }
    for (path, sides) in entries.into_iter().filter(|(_, [before, after])| before != after) {
        if path.ends_with(b"/") {
            compare(objects, sides.map(|side| side.map(|(_, id)| id)), &path, changes)?;
        } else {
            let [before, after] =
                sides.map(|side| side.map(|(mode, id)| TreeEntry { mode, id: id.to_string() }));
            changes.push(Change { path: path_from(&path), before, after });
        }
    }
    Some(())
}

/// git2 would pad a short id, or a name that looks like one, with zeros.
fn full_id(id: &str) -> Option<git2::Oid> {
    (id.len() == 40).then(|| id.parse().ok()).flatten()
}

impl Repo {
    /// The file or folder at `path` in a tree or commit.
    pub fn entry(
        &self,
        tree: &impl TreeOrCommit,
        path: impl AsRef<Path>,
    ) -> Result<Option<TreeEntry>> {
        let path = path.as_ref();
        let found = self.objects.with(|objects| {
            let tree = objects.find_object(full_id(tree)?, None).ok()?.peel_to_tree().ok()?;
            match tree.get_path(path) {
                Ok(it) => {
                    Some(Some(TreeEntry { mode: it.filemode() as u32, id: it.id().to_string() }))
                }
                Err(error) => (error.class() == git2::ErrorClass::Tree).then_some(None),
            }
        });
        match found {
            Some(entry) => Ok(entry),
            None => Ok(self.list(&[tree, "--"], Some(path))?.into_values().next()),
        }
    }

    pub fn blob(&self, id: &str) -> Result<Vec<u8>> {
        let found = self.objects.with(|it| Some(it.find_blob(full_id(id)?).ok()?.content().into()));
        found.map_or_else(|| self.git(&["cat-file", "blob", id]).supervised().bytes(), Ok)
    }

    /// The file at `path` in a tree or commit, as it is stored.
    pub fn read(
        &self,
        tree: &impl TreeOrCommit,
        path: impl AsRef<Path>,
    ) -> Result<Option<Vec<u8>>> {
        self.entry(tree, path)?.filter(TreeEntry::is_file).map(|it| self.blob(&it.id)).transpose()
    }
}
