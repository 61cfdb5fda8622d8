//! How the checks went on the starting tree, and what later trees owe to that.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::observation::Observation;
use crate::Result;
use crate::brief::Definition;
use crate::git::Repo;
use crate::ids::{DefinitionId, TreeId};
use crate::test_results::{TestComparison, TestReport, compare};
use crate::text;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Baseline {
    pub tree: TreeId,
    pub passed: Vec<DefinitionId>,
    pub tests: BTreeMap<DefinitionId, TestReport>,
}

/// What the checks on one tree are held to.
pub struct Expected<'a> {
    baseline: &'a Baseline,
    /// The files that git sees as moved since the baseline, from old path to new.
    moves: BTreeMap<String, String>,
    /// Whether the tree has the very tests of the baseline.
    same_tests: bool,
}

impl Baseline {
    /// For a tree whose tests may have changed.
    pub fn expected(&self, repo: &Repo, tree: &TreeId) -> Result<Expected<'_>> {
        let may_have_moved = !self.tests.is_empty()
            && repo.changes(&self.tree, tree)?.iter().any(|it| it.after.is_none());
        let moves = if may_have_moved { repo.moves(&self.tree, tree)? } else { BTreeMap::new() };
        let name = |path: std::path::PathBuf| path.to_string_lossy().into_owned();
        let moves = moves.into_iter().map(|(old, new)| (name(old), name(new))).collect();
        Ok(Expected { baseline: self, moves, same_tests: false })
    }

    /// For a tree on which the starting tests were laid.
    pub fn expected_as_written(&self) -> Expected<'_> {
        Expected { baseline: self, moves: BTreeMap::new(), same_tests: true }
    }
}

impl Expected<'_> {
    /// `None` if no runner reported at the baseline, or if the job is the tests themselves.
    pub fn compare(&self, definition: &Definition, now: &Observation) -> Option<TestComparison> {
        let before = self.baseline.tests.get(&definition.id).filter(|_| !definition.tooling)?;
        Some(compare(before, now.tests.as_ref(), &self.moves, self.same_tests))
    }

    /// Fails a check, whatever its exit code, unless all that failed at the baseline is seen to pass.
    pub(super) fn hold(&self, definition: &Definition, now: &mut Observation) {
        let Some(comparison) = self.compare(definition, now).filter(|_| now.passed) else { return };
        now.unmet_tests = comparison.unmet.iter().map(ToString::to_string).collect();
        let unmet = comparison.unmet.len() + comparison.unmet_unnamed as usize;
        if comparison.vanished {
            now.fail("exit code 0, but the test runner reported tests at the start, and none now; it must run to its end, and print its results or leave them in $RESULTS");
        } else if unmet > 0 {
            now.fail(&format!(
                "exit code 0, but {} that failed at the start did not pass: skipped, deselected, renamed and deleted all count as failing",
                text::count(unmet, "test")
            ));
        }
    }
}
