//! Puts a brief into a run's record, at the start or with an amendment.

use std::path::Path;

use donewhen_shared::brief::{self, Asset, Bundle};
use donewhen_shared::git::Repo;
use donewhen_shared::ids::{CommitId, Stamp};
use donewhen_shared::record::{self, DefinitionInfo, Start};
use donewhen_shared::settings::Settings;
use donewhen_shared::{Result, browser, text};

use super::local_files::{BriefFile, LocalFiles};
use crate::store::Journal;
use crate::store::saved_brief::BriefOrigin;

pub const DEFAULT_BRIEF: &str = "deliverable.md";

/// The brief with the promises that it keeps, or why no run could take it here.
pub fn complete(
    repo: &Repo,
    settings: &Settings,
    bundle: Bundle,
    keeps: &[Stamp],
) -> Result<Bundle> {
    let bundle = record::with_promises(repo, bundle, keeps)?;
    if bundle.brief.definitions.iter().any(|it| it.check.is_screenshot()) {
        browser::find(&repo.env, settings.run.browser.as_deref())?;
    }
    Ok(bundle)
}

/// As much of a run's first event as the commit and the brief decide.
pub(super) fn start_at(
    repo: &Repo,
    start_commit: Option<CommitId>,
    bundle: &Bundle,
    origin: &BriefOrigin,
) -> Result<Start> {
    let tree = repo.tree_of(start_commit.as_ref())?;
    let assets_of =
        |brief: &str| brief::assets_folder(brief.as_ref()).to_string_lossy().into_owned();
    let brief = match &origin.in_project {
        Some(path) => path.clone(),
        None if repo
            .entry(&tree, DEFAULT_BRIEF)?
            .or(repo.entry(&tree, assets_of(DEFAULT_BRIEF))?)
            .is_some() =>
        {
            format!("{}/{DEFAULT_BRIEF}", record::FOLDER)
        }
        None => DEFAULT_BRIEF.into(),
    };
    let (assets, version) = (assets_of(&brief), env!("CARGO_PKG_VERSION").into());
    let base = repo.without(&tree, &[&brief, &assets, record::FOLDER])?;
    let start = Start {
        format: record::FORMAT,
        version,
        start_commit,
        base,
        brief,
        assets,
        ..Start::default()
    };
    Ok(with_brief(start, bundle, origin))
}

pub(super) fn with_brief(start: Start, bundle: &Bundle, origin: &BriefOrigin) -> Start {
    let copy = |(index, typed): (usize, &String)| {
        let name = Path::new(typed).file_name().unwrap_or_default().to_string_lossy();
        (typed.clone(), format!("inputs/{}-{name}", index + 1))
    };
    let definition = |it: &brief::Definition| DefinitionInfo {
        id: it.id.clone(),
        title: it.title.clone(),
        kind: it.check.kind(),
        patience: it.patience,
        sealed: it.sealed,
    };
    let commit = origin.commit.clone().filter(|_| origin.in_project.as_ref() == Some(&start.brief));
    Start {
        title: bundle.brief.title.clone(),
        brief_committed: commit.is_some(),
        brief_commit: commit.filter(|it| Some(it) != start.start_commit.as_ref()),
        inputs: bundle.inputs.keys().enumerate().map(copy).collect(),
        definitions: bundle.brief.definitions.iter().map(definition).collect(),
        assumptions: bundle.brief.assumptions.clone(),
        closes: bundle.brief.links.closes.clone(),
        ..start
    }
}

pub(super) fn add_files(journal: &mut Journal, start: &Start, bundle: &Bundle, local: &LocalFiles) {
    let plain = |bytes: &Vec<u8>| Asset { bytes: bytes.clone(), executable: false };
    let assets =
        bundle.assets.iter().map(|(name, it)| (BriefFile::Asset(name.clone()), it.clone()));
    let inputs =
        bundle.inputs.iter().map(|(typed, it)| (BriefFile::Input(typed.clone()), plain(it)));
    for (file, content) in assets.chain(inputs).chain([(BriefFile::Brief, plain(&bundle.source))]) {
        let path = path_on_branch(start, &file);
        if !local.contains_key(&file) {
            journal.freeze(&path, content.bytes, content.executable);
            continue;
        }
        // Any clone must be able to read a run's definitions.
        if file == BriefFile::Brief {
            let masked = journal.masking.text(&text::decode_lossy(&content.bytes));
            journal.freeze(&path, masked.into(), false);
        }
        journal.keep_local(&path, content);
    }
}

pub(super) fn path_on_branch(start: &Start, file: &BriefFile) -> String {
    match file {
        BriefFile::Brief => start.brief.clone(),
        BriefFile::Asset(name) => format!("{}/{name}", start.assets),
        BriefFile::Input(typed) => format!("{}/{}", record::FOLDER, start.inputs[typed]),
    }
}
