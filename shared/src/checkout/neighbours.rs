//! Dependencies that lie beside the repository, such as `file:../lib`. Each checkout gets links to
//! them at the same relative paths.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::junk;
use crate::git::{Repo, path_from};
use crate::ids::TreeId;
use crate::{Context, Result, files};

const LARGEST_FILE: usize = 4 << 20;
const LINK_MODE: u32 = 0o120_000;
static UPWARD_PATH: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?:\.\.[/\\])+[\w@.+/\\-]+").expect("the pattern is valid"));

#[derive(Clone)]
pub(super) struct Neighbours {
    root: PathBuf,
    /// The highest folder that a path climbs to.
    top: PathBuf,
    /// The files and folders to link to. Each is a child of a folder above the project.
    pub targets: BTreeSet<PathBuf>,
}

impl Neighbours {
    /// Those that the starting tree names in a manifest, a link or a file at its top. Nothing else
    /// of the user's is put within a builder's reach.
    pub fn of(repo: &Repo, base: &TreeId) -> Result<Self> {
        let top = repo.root.parent().unwrap_or(&repo.root).to_owned();
        let mut neighbours = Self { root: repo.root.clone(), top, targets: BTreeSet::new() };
        for (path, entry) in repo.files(base, None)? {
            let folder = path.parent().unwrap_or(&path);
            let is_at_top =
                folder.as_os_str().is_empty() && !path.to_string_lossy().ends_with(".md");
            if is_at_top || entry.mode == LINK_MODE || junk::is_manifest(&path) {
                // The user's copy is at hand, where a partial clone might have to fetch ours.
                let path = repo.root.join(&path);
                let link = path.read_link().map(|it| it.into_os_string().into_encoded_bytes());
                let text = link.or_else(|_| files::read(&path, LARGEST_FILE)).unwrap_or_default();
                neighbours.add(&repo.root.join(folder), &text);
            }
        }
        Ok(neighbours)
    }

    /// Adds those that `text` names by a path from `folder`, and their own.
    pub fn add(&mut self, folder: &Path, text: &[u8]) {
        for found in UPWARD_PATH.find_iter(text) {
            let slashes = found.as_bytes().iter().map(|it| if *it == b'\\' { b'/' } else { *it });
            let (mut path, mut highest) = (folder.to_owned(), self.top.clone());
            for component in path_from(&Vec::from_iter(slashes)).components() {
                if component == Component::ParentDir {
                    path.pop();
                } else {
                    path.push(component);
                }
                if highest.starts_with(&path) {
                    highest.clone_from(&path);
                }
            }
            let target = path.ancestors().take_while(|it| !self.root.starts_with(it)).last();
            let Some(target) = target.filter(|_| !path.starts_with(&self.root) && path.exists())
            else {
                continue;
            };
            self.top = highest;
            if self.targets.insert(target.to_owned()) {
                for manifest in files::children(&path).iter().filter(|it| junk::is_manifest(it)) {
                    self.add(&path, &files::read(manifest, LARGEST_FILE).unwrap_or_default());
                }
            }
        }
    }

    /// Makes the links in `top`. Returns the path from there to the folder for the checkout.
    pub fn link(&self, top: &Path) -> Result<PathBuf> {
        let relative =
            |path: &Path| path.strip_prefix(&self.top).unwrap_or(Path::new("")).to_owned();
        for target in &self.targets {
            let link = top.join(relative(target));
            link.parent().map(files::create_folder).transpose()?;
            std::os::unix::fs::symlink(target, &link)
                .context(format_args!("link to {}", target.display()))?;
        }
        Ok(relative(self.root.parent().unwrap_or(&self.root)))
    }
}
