//! Turns edits into a patch for `git apply`. Git writes the patch, in a temporary repository,
//! because a brief's assets may be binary.

use donewhen_shared::brief::{self, Bundle};
use donewhen_shared::git::{Repo, TreeEntry};
use donewhen_shared::{Result, files};

use super::files::{EditableFiles, EditableKind, resolve};
use super::pending::{Edit, PendingEdits};

#[derive(Default)]
pub struct Patch {
    pub bytes: Vec<u8>,
    /// Whether the patch recreates a brief that the landing removed.
    pub restores_brief: bool,
    /// A message for each edit that could not be included.
    pub left_out: Vec<String>,
}

impl Patch {
    /// If two edits conflict, the earlier one is included.
    pub fn new(
        repo: &Repo,
        files: &EditableFiles,
        bundle: &Bundle,
        edits: &[Edit],
    ) -> Result<Self> {
        let (mut patch, mut pending) = (Self::default(), PendingEdits::new(files));
        patch.left_out.extend(edits.iter().filter_map(|edit| {
            let why = pending.apply(edit).err()?;
            Some(format!("Left out of the patch: an edit to {} that {why}.", edit.file))
        }));
        if pending.changed.is_empty() {
            return Ok(patch);
        }
        let folder = files::temporary_folder()?;
        // A binary patch holds object ids, so both repositories must use the same hash function.
        let hash = repo.git(&["rev-parse", "--show-object-format"]).text()?;
        let env = repo.env.clone().with("GIT_DEFAULT_HASH", hash).without(&["GIT_DIFF_OPTS"]);
        let scratch = Repo::init(folder.path(), &env, &repo.runner)?;
        let entry = |path: &str, bytes: &[u8], executable: bool| {
            let mode = if executable { 0o100_755 } else { 0o100_644 };
            scratch.write_blob(bytes).map(|id| (path.into(), Some(TreeEntry { mode, id })))
        };
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for (path, (file, edited)) in &pending.changed {
            after.push(entry(path, edited.raw.as_bytes(), file.executable)?);
            if file.exists {
                before.push(entry(path, file.contents.raw.as_bytes(), file.executable)?);
            } else if file.kind == EditableKind::Brief {
                patch.restores_brief = true;
                // The landing removed the assets too, and the brief cannot run without them.
                let assets = brief::assets_folder(path.as_ref());
                for (name, asset) in &bundle.assets {
                    let path = resolve(&files.root, &assets.join(name).to_string_lossy());
                    if let Some(path) = path.filter(|it| !files.root.join(it).exists()) {
                        after.push(entry(&path, &asset.bytes, asset.executable)?);
                    }
                }
            }
        }
        let empty = scratch.tree_of(None)?;
        let trees = [scratch.edit_tree(&empty, &before)?, scratch.edit_tree(&empty, &after)?];
        let diff = scratch.git(&["diff-tree", "-r", "--patch", "--binary", "--no-renames"]);
        Ok(Self { bytes: diff.args(&trees).bytes()?, ..patch })
    }
}
