//! Decides which files of a new run's brief stay on this machine, and not on the run branch.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use donewhen_shared::brief::{self, Bundle};
use donewhen_shared::git::Repo;
use donewhen_shared::record::{self, LOCAL_LIST, WhyLocal};
use donewhen_shared::secrets::Secrets;
use donewhen_shared::{Result, text};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum BriefFile {
    Brief,
    Asset(String),
    /// A target, a reference or a source of dates, by its path as typed.
    Input(String),
}

/// Each with the reason, or with none if the brief's list of local files names it.
pub type LocalFiles = BTreeMap<BriefFile, Option<WhyLocal>>;

/// `brief_path` need not exist: the assets of a brief that `auto` drafted lie nowhere.
pub fn find(
    repo: &Repo,
    secrets: &Secrets,
    bundle: &Bundle,
    brief_path: &Path,
    commit_assets: bool,
) -> Result<LocalFiles> {
    let folder = brief::assets_folder(brief_path);
    let assets = bundle.assets.iter();
    let assets =
        assets.map(|(name, it)| (BriefFile::Asset(name.clone()), folder.join(name), &it.bytes));
    let inputs = bundle.inputs.iter().map(|(typed, bytes)| {
        (BriefFile::Input(typed.clone()), locate(repo, bundle, brief_path, typed), bytes)
    });
    let all: Vec<_> = assets.chain(inputs).collect();
    let files: Vec<_> = all.iter().map(|(_, path, bytes)| (path.clone(), &bytes[..])).collect();
    let mut local = LocalFiles::new();
    for ((file, path, _), why) in all.iter().zip(record::why_local(repo, secrets, &files)?) {
        let is_waived = why == Some(WhyLocal::Outside) && (commit_assets || !path.exists());
        local.extend(why.filter(|_| !is_waived).map(|why| (file.clone(), Some(why))));
    }
    for name in record::listed_as_local(bundle.assets.get(LOCAL_LIST)) {
        local.entry(BriefFile::Asset(name)).or_default();
    }
    // A target is often one of the assets.
    let local_copy = |bytes: &Vec<u8>| {
        all.iter().filter(|it| it.2 == bytes).find_map(|(file, ..)| local.get(file).copied())
    };
    let inputs = all.iter().filter(|(file, ..)| matches!(file, BriefFile::Input(_)));
    let copies: Vec<_> =
        inputs.filter_map(|(file, _, bytes)| Some((file.clone(), local_copy(bytes)?))).collect();
    local.extend(copies);
    if !secrets.find_certain(&text::decode_lossy(&bundle.source)).is_empty() {
        let brief = [(brief_path.to_owned(), &bundle.source[..])];
        let why = record::why_local(repo, secrets, &brief)?[0];
        local.extend(why.map(|why| (BriefFile::Brief, Some(why))));
    }
    Ok(local)
}

/// Where the brief's loader found an input.
fn locate(repo: &Repo, bundle: &Bundle, brief_path: &Path, typed: &str) -> PathBuf {
    if let Some(name) = typed.strip_prefix("$ASSETS/").or(typed.strip_prefix("${ASSETS}/")) {
        return brief::assets_folder(brief_path).join(name.trim_start_matches('/'));
    }
    let commands_folder = repo.root.join(bundle.brief.folder.as_deref().unwrap_or_default());
    let bases = [brief_path.parent().unwrap_or(brief_path), &commands_folder, &repo.root];
    bases.iter().map(|base| base.join(typed)).find(|path| path.exists()).unwrap_or_default()
}

/// A line for the user about each reason.
pub fn notices(local: &LocalFiles) -> Vec<String> {
    let mut by_reason = BTreeMap::<String, Vec<&str>>::new();
    for (file, why) in local {
        let why = why.map_or(format!("{LOCAL_LIST} names it"), |why| why.to_string());
        by_reason.entry(why).or_default().push(match file {
            BriefFile::Brief => "the brief",
            BriefFile::Asset(name) | BriefFile::Input(name) => name,
        });
    }
    let notice = |(why, names): (String, Vec<&str>)| {
        format!("kept on this machine and in no commit, since {why}: {}", text::list(&names, 5))
    };
    by_reason.into_iter().map(notice).collect()
}
