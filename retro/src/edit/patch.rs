//! From edits to a patch for `git apply`. Git writes it, in a repository of our own, because a
//! brief may be UTF-16 and its assets images.

use std::path::PathBuf;

use donewhen_shared::brief::{self, Bundle};
use donewhen_shared::git::Repo;
use donewhen_shared::git::TreeEntry;
use donewhen_shared::{Context, Result};

use super::{Document, Draft, Purpose, resolve};

pub fn write(repo: &Repo, draft: &Draft, bundle: &Bundle) -> Result<Vec<u8>> {
    if draft.changed.is_empty() {
        return Ok(Vec::new());
    }
    let folder = tempfile::tempdir().context("make a temporary folder")?;
    // A binary patch names its contents by the hash that the project uses.
    let hash = repo.git(&["rev-parse", "--show-object-format"]).text()?;
    let env = repo.env.clone().with("GIT_DEFAULT_HASH", hash).without(&["GIT_DIFF_OPTS"]);
    let scratch = Repo::init(folder.path(), &env, &repo.runner)?;
    let file =
        |path: &str, bytes: &[u8], executable: bool| -> Result<(PathBuf, Option<TreeEntry>)> {
            let mode = if executable { 0o100_755 } else { 0o100_644 };
            Ok((path.into(), Some(TreeEntry { mode, id: scratch.write_blob(bytes)? })))
        };
    let (mut before, mut after) = (Vec::new(), Vec::new());
    for (path, (target, edited)) in &draft.changed {
        let bytes = if is_reencoded(repo, path)? { Document::utf8 } else { Document::bytes };
        after.push(file(path, &bytes(edited), target.executable)?);
        if target.exists {
            before.push(file(path, &bytes(&target.document), target.executable)?);
        } else if target.purpose == Purpose::Brief {
            // The landing took the assets too, and the brief cannot run without them.
            let (root, assets) = (&draft.targets.root, brief::assets_folder(path.as_ref()));
            for (name, asset) in &bundle.assets {
                let path = resolve(root, &assets.join(name).to_string_lossy());
                if let Some(path) = path.filter(|it| !root.join(it).exists()) {
                    after.push(file(&path, &asset.bytes, asset.executable)?);
                }
            }
        }
    }
    let empty = scratch.tree_of(None)?;
    let trees = [scratch.edit_tree(&empty, &before)?, scratch.edit_tree(&empty, &after)?];
    scratch.git(&["diff-tree", "-r", "--patch", "--binary", "--no-renames"]).args(&trees).bytes()
}

/// Whether `git apply` turns the file into UTF-8 before it patches it.
fn is_reencoded(repo: &Repo, path: &str) -> Result<bool> {
    let said = repo.git(&["check-attr", "working-tree-encoding", "--", path]).text()?;
    let encoding = said.rsplit(": ").next().unwrap_or_default().to_lowercase();
    Ok(encoding.replace('-', "").starts_with("utf16"))
}
