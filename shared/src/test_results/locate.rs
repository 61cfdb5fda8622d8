//! Turns what runners call a test's file into a path from the checkout's root.

use std::collections::HashMap;
use std::mem::take;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::files::file_name;
use super::report::TestReport;
use crate::text;

/// Where a check ran.
#[derive(Debug, Clone, Copy)]
pub struct CheckoutLayout<'a> {
    /// With links resolved, as runners print it.
    pub root: &'a Path,
    /// The folder that the check starts in, relative to the root.
    pub folder: &'a Path,
    /// The checkout's files, relative to the root.
    pub files: &'a [String],
}

/// Leaves nothing in the report that differs between two checkouts of one tree.
pub(super) fn locate(mut report: TestReport, layout: CheckoutLayout) -> TestReport {
    static ADDRESS: LazyLock<Regex> = LazyLock::new(|| text::pattern(" at 0x[0-9a-f]{6,}"));
    let root = format!("{}/", layout.root.display());
    let mut by_name: HashMap<_, Vec<&str>> = HashMap::new();
    layout.files.iter().for_each(|it| by_name.entry(file_name(it)).or_default().push(it));
    let exactly = |path: &str| {
        let candidates = by_name.get(file_name(path))?;
        let (from_folder, end) = (layout.folder.join(path), format!("/{path}"));
        let mut longer = candidates.iter().filter(|it| it.ends_with(&end));
        (candidates.iter().find(|it| Path::new(it) == from_folder))
            .or_else(|| candidates.iter().find(|it| **it == path))
            .or_else(|| longer.next().filter(|_| longer.next().is_none()))
            .map(|it| it.to_string())
    };
    let find = |file: &str| match file.strip_prefix(&root) {
        Some(path) => Some(path.to_owned()),
        None => [("", ""), (".py", "/__init__.py"), (".rs", "/main.rs"), (".java", ".kt")]
            .iter()
            .find_map(|(end, other)| exactly(&format!("{}{other}", file.strip_suffix(end)?))),
    };
    for (file, mut tests) in take(&mut report.files) {
        tests.retain(|_, names| !names.is_empty());
        for names in tests.values_mut() {
            for name in names.iter_mut().filter(|it| it.contains(&root) || it.contains(" at 0x")) {
                *name = ADDRESS.replace_all(&name.replace(&root, ""), "").into_owned();
            }
            names.sort();
        }
        report.add_tests(find(&file).unwrap_or(file), tests);
    }
    // unittest reports a test or a module that does not exist yet as a module that failed to load.
    let unknown = |file: String| if file.ends_with(".py") { String::new() } else { file };
    let unloaded = take(&mut report.unloaded).into_iter();
    report.unloaded = unloaded.map(|file| find(&file).unwrap_or_else(|| unknown(file))).collect();
    report.errors = report.errors.iter().map(|it| it.replace(&root, "")).collect();
    report.failure_texts.iter_mut().for_each(|it| *it = it.replace(&root, ""));
    report
}

/// Splits `tests.test_calc.Adding` into the file that it implies and the class.
pub(super) fn python_file(dotted: &str) -> (String, &str) {
    let is_class = |name: &str| name.trim_start_matches('_').starts_with(char::is_uppercase);
    let split = dotted.rsplit_once('.').filter(|(_, last)| is_class(last));
    let (module, class) = split.unwrap_or((dotted, ""));
    let is_known = !["", "__main__"].contains(&module);
    (if is_known { format!("{}.py", module.replace('.', "/")) } else { String::new() }, class)
}

pub(super) fn java_file(class: &str) -> String {
    format!("{}.java", class.split('$').next().unwrap_or(class).replace('.', "/"))
}

/// The file that nextest's `package::binary` implies, which only an integration test does.
pub(super) fn nextest_file(binary: &str) -> String {
    let test = binary.split_once("::").map(|(_, test)| test).filter(|it| !it.contains('/'));
    test.map(|test| format!("tests/{test}.rs")).unwrap_or_default()
}
