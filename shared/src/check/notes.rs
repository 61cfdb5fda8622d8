//! What the user should hear about a change, although no check can fail it.

use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::brief::Brief;
use crate::git::{Change, Repo, TreeEntry};
use crate::record::Concern;
use crate::test_results::is_test_file;
use crate::{Result, text};

const MOST_NAMES: usize = 20;
const SOURCE_ENDINGS: [&str; 10] =
    ["rs", "py", "go", "js", "jsx", "mjs", "cjs", "ts", "tsx", "mts"];
/// The usual ways for code to ask whether a test runner has loaded it.
const ASKS_IF_TESTED: &str = concat!(
    r"(?-u)cfg!\(test\)|cfg\(not\(test\)\)|testing\.Testing\(\)|PYTEST_(?:CURRENT_TEST|VERSION)|JEST_WORKER_ID|env\.VITEST",
    r#"|NODE_TEST_CONTEXT|["'](?:pytest|unittest)["'] (?:not )?in sys\.modules|NODE_ENV *[!=]==? *["']test["']"#,
);

pub(super) fn on(repo: &Repo, brief: &Brief, changes: &[Change]) -> Result<Vec<Concern>> {
    let folder = brief.folder.as_deref().unwrap_or_default();
    let outside: Vec<_> =
        changes.iter().filter(|it| !it.path.starts_with(folder)).map(Change::name).collect();
    let notes = [
        (format!("the work changed files outside {folder}"), outside),
        ("the work added code that acts differently under test, so tests may not show what users get".into(), newly_asking(repo, changes)?),
    ];
    let note = |(what, names): (String, Vec<String>)| {
        (!names.is_empty())
            .then(|| Concern::note(format!("{what}: {}", text::list(&names, MOST_NAMES))))
    };
    Ok(notes.into_iter().filter_map(note).collect())
}

/// The product files that ask more often than before, unless such code has only moved.
fn newly_asking(repo: &Repo, changes: &[Change]) -> Result<Vec<String>> {
    static ASKS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(ASKS_IF_TESTED).expect("the pattern is valid"));
    let count = |entry: &Option<TreeEntry>| match entry.as_ref().filter(|it| it.is_file()) {
        Some(entry) => repo.blob(&entry.id).map(|bytes| ASKS.find_iter(&bytes).count() as isize),
        None => Ok(0),
    };
    let is_product = |it: &&Change| {
        it.path.extension().is_some_and(|ending| SOURCE_ENDINGS.iter().any(|it| ending == *it))
            && !is_test_file(&it.name())
    };
    let (mut names, mut added) = (Vec::new(), 0);
    for change in changes.iter().filter(is_product) {
        let more = count(&change.after)? - count(&change.before)?;
        names.extend((more > 0).then(|| change.name()));
        added += more;
    }
    Ok(if added > 0 { names } else { Vec::new() })
}
