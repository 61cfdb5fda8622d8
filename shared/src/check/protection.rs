//! Protected files, which are put back before anything is checked or committed.

use std::collections::BTreeSet;
use std::path::Path;

use crate::Result;
use crate::brief::{Brief, protected_set};
use crate::git::{Change, Repo};
use crate::ids::{DefinitionId, TreeId};
use crate::record::Start;
use crate::test_results::files::{is_test_file, is_test_folder};

const SETTINGS_FOLDER: &str = ".donewhen";

pub struct Protection {
    files: BTreeSet<String>,
    /// Test folders that a check names: files there may change or move, but not vanish.
    folders: BTreeSet<String>,
    /// The files whose exit code is a check's verdict, be they test scripts or not.
    pub(super) verdict_scripts: Vec<(DefinitionId, String)>,
    /// Files that a check names and takes no verdict from. Unless it hands them to a test runner, they
    /// are product, whatever their name.
    pub(super) product: Vec<(DefinitionId, String)>,
    /// What builders are told: the brief's patterns and the test scripts.
    pub listed: Vec<String>,
}

pub struct Enforced {
    pub tree: TreeId,
    pub put_back: Vec<String>,
}

impl Protection {
    pub fn new(repo: &Repo, start: &Start, brief: &Brief) -> Result<Self> {
        let tracked = repo.files(&start.base, None)?.into_keys();
        let tracked: BTreeSet<String> = tracked.map(|it| it.to_string_lossy().into()).collect();
        let (mut scripts, mut folders, mut verdict_scripts) =
            (BTreeSet::new(), BTreeSet::new(), Vec::new());
        let mut product = Vec::new();
        let definitions = brief.definitions.iter().filter(|it| !it.tooling);
        for definition in definitions {
            let named = definition.named_files(brief, &tracked);
            let is_declared =
                |path: &&String| definition.product.iter().any(|it| Path::new(path).ends_with(it));
            let is_examined = |path: &&String| {
                is_test_file(path) && !path.rsplit_once('/').is_some_and(|it| is_test_folder(it.0))
            };
            let others = named.paths.difference(&named.verdict_scripts);
            product.extend(
                others
                    .filter(|it| is_declared(it) || is_examined(it))
                    .map(|it| (definition.id.clone(), it.clone())),
            );
            scripts.extend(named.test_scripts);
            verdict_scripts
                .extend(named.verdict_scripts.into_iter().map(|it| (definition.id.clone(), it)));
            folders.extend(named.folders);
        }
        // In a brief with a Folder, people write paths from either place.
        let patterns = protected_set(&brief.protected);
        let folder = format!("{}/", brief.folder.as_deref().unwrap_or_default());
        let is_listed = |path: &String| {
            patterns.is_match(path)
                || path.strip_prefix(&folder).is_some_and(|it| patterns.is_match(it))
        };
        let listed = brief.protected.iter().chain(&scripts).cloned().collect();
        let files = tracked.into_iter().filter(is_listed).chain(scripts).collect();
        Ok(Self { files, folders, verdict_scripts, product, listed })
    }

    /// The tree with every protected file as it was at the start.
    pub fn enforce(&self, repo: &Repo, start: &Start, tree: &TreeId) -> Result<Enforced> {
        let changes = repo.changes(&start.base, tree)?;
        let deleted_test = |change: &Change| {
            change.after.is_none() && self.folders.iter().any(|it| change.path.starts_with(it))
        };
        let any_deleted = changes.iter().any(deleted_test);
        let moves = if any_deleted { repo.moves(&start.base, tree)? } else { Default::default() };
        // A test renamed to where no runner will find it is as good as deleted.
        let moved = |change: &Change| {
            moves.get(&change.path).is_some_and(|to| {
                is_test_file(&to.to_string_lossy()) && to.extension() == change.path.extension()
            })
        };
        let forbidden = |change: &Change| {
            self.files.contains(&change.name())
                || change.path.starts_with(SETTINGS_FOLDER)
                || start.reserved().iter().any(|it| change.path.starts_with(it))
                || (deleted_test(change) && !moved(change))
        };
        let undone: Vec<_> = changes.into_iter().filter(forbidden).collect();
        let put_back = undone.iter().map(Change::name).collect();
        let edits: Vec<_> = undone.into_iter().map(|it| (it.path, it.before)).collect();
        Ok(Enforced { tree: repo.edit_tree(tree, &edits)?, put_back })
    }
}
