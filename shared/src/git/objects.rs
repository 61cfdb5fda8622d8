//! Reads committed trees and blobs by id. git2 does it a hundred times faster than a process;
//! git takes over for what git2 cannot open or find (reftable, SHA-256, a partial clone).

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::command::path_from;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TreeEntry {
    pub mode: u32,
    pub id: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    pub path: PathBuf,
    pub before: Option<TreeEntry>,
    pub after: Option<TreeEntry>,
}

impl TreeEntry {
    pub fn is_file(&self) -> bool {
        self.mode & 0o100_000 != 0 && !self.is_submodule()
    }

    pub fn is_submodule(&self) -> bool {
        self.mode == 0o160_000
    }

    pub(super) fn parse(mode: &str, id: &str) -> Option<Self> {
        let mode = u32::from_str_radix(mode, 8).ok().filter(|mode| *mode != 0)?;
        Some(Self { mode, id: id.to_owned() })
    }
}

impl Change {
    /// The path, for matching and showing.
    pub fn name(&self) -> String {
        self.path.to_string_lossy().into_owned()
    }
}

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

    /// The outer `None` means that git2 cannot tell, and the inner one that nothing is at `path`.
    pub fn entry(&self, tree: &str, path: &Path) -> Option<Option<TreeEntry>> {
        self.with(|objects| {
            let tree = objects.find_object(full_id(tree)?, None).ok()?.peel_to_tree().ok()?;
            match tree.get_path(path) {
                Ok(entry) => Some(Some(TreeEntry {
                    mode: entry.filemode() as u32,
                    id: entry.id().to_string(),
                })),
                Err(error) => (error.class() == git2::ErrorClass::Tree).then_some(None),
            }
        })
    }

    pub fn blob(&self, id: &str) -> Option<Vec<u8>> {
        self.with(|objects| Some(objects.find_blob(full_id(id)?).ok()?.content().into()))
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
