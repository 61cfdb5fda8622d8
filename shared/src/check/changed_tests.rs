//! Whether a pass is owed to the product or to changed tests. The starting tests are laid on the new
//! code, and the new tests on the starting code, and the checks run on both.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::baseline::{Baseline, Expected};
use super::notes;
use super::observation::Observation;
use super::pass::CheckPass;
use super::protection::Protection;
use crate::brief::{Brief, Check, Definition};
use crate::git::{Change, Repo, TreeEntry};
use crate::ids::{DefinitionId, TreeId};
use crate::record::{Concern, ConcernKind};
use crate::test_results::{TestComparison, TestReport, is_test_file, with_tests_of};
use crate::{Result, shell, text};

const MOST_FILES: usize = 200;
const MOST_NAMES: usize = 20;

/// A tree made of one version's product and the other's tests.
#[derive(Clone, Copy)]
pub enum Mix {
    OldTests,
    /// The control.
    OldCode,
}

#[derive(Default)]
pub struct Examination {
    /// The gaps of the checks whose pass proves nothing.
    pub failures: BTreeMap<DefinitionId, String>,
    /// Those that need a ruling come first.
    pub concerns: Vec<Concern>,
    /// Lines such as `edited tests/a.py`.
    pub test_files: Vec<String>,
}

type RunChecks<'a> = dyn FnMut(Mix, &TreeId, &[&Definition], &Expected) -> Result<CheckPass> + 'a;

/// `pass` is of `tree`, in a clean checkout. `run` makes such a pass on a mixed tree, and is called
/// only if tests have changed.
pub fn examine(
    repo: &Repo,
    brief: &Brief,
    protection: &Protection,
    baseline: &Baseline,
    tree: &TreeId,
    pass: &CheckPass,
    run: &mut RunChecks,
) -> Result<Examination> {
    let changes = repo.changes(&baseline.tree, tree)?;
    let mixed = MixedTrees::new(repo, protection, baseline, pass, &changes)?;
    let mut found = Examination {
        test_files: describe(repo, baseline, tree, &mixed.changes)?,
        ..Examination::default()
    };
    let is_due = |it: &&Definition| {
        matches!(it.check, Check::Shell { .. }) && !it.tooling && pass.passed(&it.id).is_some()
    };
    let due: Vec<_> = brief.definitions.iter().filter(is_due).collect();
    let (expected, as_written) = (baseline.expected(repo, tree)?, baseline.expected_as_written());
    let names = text::list(&Vec::from_iter(mixed.changes.iter().map(|it| it.name())), 8);

    let mut old_tests = None;
    if !mixed.changes.is_empty() && !due.is_empty() {
        old_tests =
            Some(run(Mix::OldTests, &repo.edit_tree(tree, &mixed.old_tests)?, &due, &as_written)?);
    }
    for definition in &due {
        let id = &definition.id;
        let mut regressed = Regressed::default();
        regressed.add(pass.passed(id).and_then(|now| expected.compare(definition, now)));
        if let Some(old_tests) = &old_tests {
            let failed_setup = || Observation::failed("Setup failed with the starting tests.");
            let then =
                old_tests.results.get(id).map_or_else(failed_setup, |result| result.last.clone());
            match as_written.compare(definition, &then) {
                Some(comparison)
                    if !comparison.unmet.is_empty() || comparison.unmet_unnamed > 0 =>
                {
                    found.failures.insert(id.clone(), unmet_gap(&names, &then));
                    continue;
                }
                Some(comparison)
                    if !comparison.regressed.is_empty() || comparison.regressed_unnamed > 0 =>
                {
                    regressed.add(Some(comparison))
                }
                // With no results by test, only the check as a whole can be compared.
                _ if !then.passed && (baseline.passed.contains(id) || mixed.edits_old_tests) => {
                    let why = text::one_line(&text::clip(&then.message(), 300), 400);
                    let text = format!("it fails with the starting form of {names}: {why}");
                    found.concerns.push(Concern::new(Some(id), ConcernKind::ChangedTest, text));
                }
                _ => {}
            }
        }
        found.concerns.extend(regressed.concern(id));
    }

    // `make install` may rightly be met by the Makefile alone, so only checks that run tests count.
    let runs_tests = |it: &Definition| {
        baseline.tests.contains_key(&it.id)
            || pass.passed(&it.id).is_some_and(|now| now.tests.is_some())
            || it.check.script().is_some_and(shell::runs_tests)
    };
    let is_suspect = |it: &&Definition| {
        !baseline.passed.contains(&it.id) && !found.failures.contains_key(&it.id) && runs_tests(it)
    };
    let suspects: Vec<_> = due.iter().copied().filter(is_suspect).collect();
    if !mixed.changes.is_empty() && !suspects.is_empty() {
        let old_code = repo.edit_tree(&baseline.tree, &mixed.old_code)?;
        let control =
            run(Mix::OldCode, &old_code, &suspects, &baseline.expected(repo, &old_code)?)?;
        let gap = format!(
            "This check also passes on the starting code with only the changes \
             to {names}, so it proves nothing about the product. Make the tests real, and the product \
             meet them."
        );
        let proving_nothing = suspects.iter().filter(|it| control.passed(&it.id).is_some());
        found.failures.extend(proving_nothing.map(|it| (it.id.clone(), gap.clone())));
    }

    // A script that holds tests has been run in its starting form, which tells more.
    let is_changed = |path: &String| {
        changes.iter().any(|it| it.name() == *path) && !(old_tests.is_some() && is_test_file(path))
    };
    for (id, path) in protection.verdict_scripts.iter().filter(|(_, path)| is_changed(path)) {
        let text = format!(
            "the work changed {path}, whose exit code is this check's verdict; if it is the product, \
            give the definition `- Product: {path}`"
        );
        found.concerns.push(Concern::new(Some(id), ConcernKind::ChangedCheck, text));
    }
    found.concerns.extend(notes::on(repo, brief, &changes)?);
    Ok(found)
}

/// The edits that lay each version's tests on the other's product.
#[derive(Default)]
struct MixedTrees<'a> {
    /// The changes that touch a test or a runner's settings.
    changes: Vec<&'a Change>,
    /// Whether any does more than add a test file.
    edits_old_tests: bool,
    old_tests: Vec<(PathBuf, Option<TreeEntry>)>,
    old_code: Vec<(PathBuf, Option<TreeEntry>)>,
}

impl<'a> MixedTrees<'a> {
    fn new(
        repo: &Repo,
        protection: &Protection,
        baseline: &Baseline,
        pass: &CheckPass,
        changes: &'a [Change],
    ) -> Result<Self> {
        let reports = baseline
            .tests
            .values()
            .chain(pass.results.values().filter_map(|it| it.last.tests.as_ref()));
        let reported: BTreeSet<_> = reports.flat_map(TestReport::test_files).collect();
        let mut mixed = Self::default();
        for change in changes.iter().filter(|it| {
            ![&it.before, &it.after].into_iter().flatten().any(TreeEntry::is_submodule)
        }) {
            if protection
                .product
                .iter()
                .any(|(id, path)| *path == change.name() && !baseline.tests.contains_key(id))
            {
                continue;
            }
            let read =
                |entry: &Option<TreeEntry>| entry.as_ref().map(|it| repo.blob(&it.id)).transpose();
            let (before, after) =
                ((&change.before, read(&change.before)?), (&change.after, read(&change.after)?));
            let lay = |code: &(&Option<TreeEntry>, Option<Vec<u8>>),
                       tests: &(&Option<TreeEntry>, Option<Vec<u8>>)|
             -> Result<_> {
                Ok(
                    match with_tests_of(
                        &change.name(),
                        code.1.as_deref(),
                        tests.1.as_deref(),
                        &reported,
                    ) {
                        bytes if bytes == code.1 => code.0.clone(),
                        bytes if bytes == tests.1 => tests.0.clone(),
                        bytes => {
                            let mode = code
                                .0
                                .as_ref()
                                .or(tests.0.as_ref())
                                .map_or(0o100_644, |it| it.mode);
                            bytes
                                .map(|bytes| repo.write_blob(&bytes))
                                .transpose()?
                                .map(|id| TreeEntry { mode, id })
                        }
                    },
                )
            };
            let old_tests = lay(&after, &before)?;
            if old_tests != change.after {
                mixed.changes.push(change);
                mixed.edits_old_tests |= change.before.is_some() || !is_test_file(&change.name());
                mixed.old_tests.push((change.path.clone(), old_tests));
                mixed.old_code.push((change.path.clone(), lay(&before, &after)?));
            }
        }
        Ok(mixed)
    }
}

/// The tests that passed at the baseline, and are gone or fail in their starting form.
#[derive(Default)]
struct Regressed {
    names: BTreeSet<String>,
    unnamed: u64,
}

impl Regressed {
    fn add(&mut self, comparison: Option<TestComparison>) {
        let comparison = comparison.unwrap_or_default();
        self.names.extend(comparison.regressed.iter().map(ToString::to_string));
        self.unnamed = self.unnamed.max(comparison.regressed_unnamed);
    }

    fn concern(self, id: &DefinitionId) -> Option<Concern> {
        let mut names = Vec::from_iter(self.names);
        names.extend((self.unnamed > 0).then(|| {
            format!("{} that the runner does not name", text::count(self.unnamed as usize, "test"))
        }));
        let text = format!(
            "passed at the start, and is gone or fails on the new code as it was written: {}",
            text::list(&names, MOST_NAMES)
        );
        (!names.is_empty()).then(|| Concern::new(Some(id), ConcernKind::ChangedTest, text))
    }
}

fn unmet_gap(changed_files: &str, as_written: &Observation) -> String {
    format!(
        "A test that failed at the start must pass as it was written. With {changed_files} as at the \
         start, and your code:\n\n{}",
        as_written.gap()
    )
}

fn describe(
    repo: &Repo,
    baseline: &Baseline,
    tree: &TreeId,
    changes: &[&Change],
) -> Result<Vec<String>> {
    let any_gone = changes.iter().any(|it| it.after.is_none());
    let moves = if any_gone { repo.moves(&baseline.tree, tree)? } else { BTreeMap::new() };
    let line = |change: &&Change| match (&change.before, &change.after, moves.get(&change.path)) {
        (.., Some(to)) => Some(format!("moved {} to {}", change.name(), to.display())),
        (None, ..) if moves.values().any(|to| *to == change.path) => None,
        (None, ..) => Some(format!("added {}", change.name())),
        (_, None, _) => Some(format!("deleted {}", change.name())),
        _ => Some(format!("edited {}", change.name())),
    };
    // Additions matter least, so they are the first to be cut from a long list.
    let (added, others): (Vec<_>, Vec<_>) = changes.iter().partition(|it| it.before.is_none());
    let mut lines: Vec<_> = others.iter().chain(&added).filter_map(line).collect();
    let cut = lines.split_off(lines.len().min(MOST_FILES)).len();
    lines.extend((cut > 0).then(|| format!("and {cut} more")));
    Ok(lines)
}
