//! Splits a manifest into what describes the product and what concerns the test runner.

use serde_json::{Map, Value as Json};
use toml::{Table, Value as Toml};

use super::files::among;

const PACKAGE_KEYS: &str = "jest mocha ava vitest tap nyc c8 jest-junit";
/// A script is a test script if its name or its command has one of these words.
const TEST_WORDS: &str = "test tests pretest posttest spec e2e unit integration check ci verify \
    smoke coverage lint typecheck jest vitest mocha ava tap playwright cypress";
/// Paths into a TOML file, where `*` is each entry of a table or an array. Under a path that ends
/// in `+` are the tests' dependencies: those of both sides stay, so that either side's tests run.
pub(super) const PYPROJECT_KEYS: &str = "tool.pytest tool.tox tool.coverage tool.hatch.envs \
    tool.poe tool.pdm.scripts project.entry-points.pytest11 tool.uv.dev-dependencies.+ \
    tool.poetry.dev-dependencies.+ tool.poetry.group.*.dependencies.+ dependency-groups.*.+ \
    project.optional-dependencies.test.+ project.optional-dependencies.dev.+";
pub(super) const CARGO_KEYS: &str = "test package.autotests lib.test lib.doctest lib.harness \
    bin.*.test bin.*.harness profile.test dev-dependencies.+ target.*.dev-dependencies.+";
const SETUP_SECTIONS: [&str; 5] = ["[tool:pytest", "[coverage:", "[tox:", "[testenv", "[nosetests"];

/// Each of these returns `None` if a side cannot be parsed. An empty text is a missing file.
pub(super) fn package_json(code: &str, tests: &str) -> Option<String> {
    let parse = |text: &str| {
        serde_json::from_str::<Map<_, _>>(if text.is_empty() { "{}" } else { text }).ok()
    };
    let (original, tests) = (parse(code)?, parse(tests)?);
    let table = |from: &Map<_, Json>, key| {
        from.get(key).and_then(Json::as_object).cloned().unwrap_or_default()
    };
    let mut laid = original.clone();
    laid.retain(|key, _| !among(key, PACKAGE_KEYS));
    laid.extend(tests.clone().into_iter().filter(|(key, _)| among(key, PACKAGE_KEYS)));

    let (mut scripts, test_scripts) = (table(&original, "scripts"), table(&tests, "scripts"));
    let is_for_tests = |name: &str| {
        let command = test_scripts.get(name).and_then(Json::as_str).unwrap_or("");
        let mut words = [name, command].into_iter().flat_map(|it| it.split([' ', ':', '-', '_']));
        words.any(|word| among(word, TEST_WORDS))
    };
    scripts.retain(|name, _| !is_for_tests(name));
    scripts.extend(test_scripts.clone().into_iter().filter(|(name, _)| is_for_tests(name)));
    let mut dependencies = table(&tests, "devDependencies");
    dependencies.extend(table(&original, "devDependencies"));
    for (key, entries) in [("scripts", scripts), ("devDependencies", dependencies)] {
        if entries != table(&original, key) {
            laid.insert(key.to_owned(), entries.into());
        }
    }
    if laid == original { Some(code.to_owned()) } else { serde_json::to_string_pretty(&laid).ok() }
}

pub(super) fn toml_file(code: &str, tests: &str, keys: &str) -> Option<String> {
    let parse = |text: &str| text.parse::<Table>().ok().map(Toml::Table);
    let (original, tests) = (parse(code)?, parse(tests)?);
    let mut laid = original.clone();
    for key in keys.split(' ') {
        carry(&mut laid, Some(&tests), &key.split('.').collect::<Vec<_>>());
    }
    if laid == original { Some(code.to_owned()) } else { toml::to_string(&laid).ok() }
}

pub(super) fn setup_cfg(code: &str, tests: &str) -> String {
    let split = |text: &str| {
        let (mut parts, mut is_for_tests) = ([String::new(), String::new()], false);
        for line in text.lines() {
            if line.starts_with('[') {
                is_for_tests = SETUP_SECTIONS.iter().any(|it| line.starts_with(it));
            }
            parts[usize::from(is_for_tests)].extend([line, "\n"]);
        }
        parts
    };
    let ([product, old], [_, new]) = (split(code), split(tests));
    if old.trim() == new.trim() { code.to_owned() } else { product + &new }
}

/// Makes `into` hold at `path` what `from` holds there.
fn carry(into: &mut Toml, from: Option<&Toml>, path: &[&str]) {
    match (into, path) {
        (Toml::Table(table), ["+"]) => {
            for (name, value) in from.and_then(Toml::as_table).into_iter().flatten() {
                table.entry(name).or_insert(value.clone());
            }
        }
        (Toml::Array(entries), ["+"]) => {
            let package = |entry: &Toml| match entry.as_str() {
                Some(it) => it.split(|c| "<>=!~[;@ ".contains(c)).take(1).collect(),
                None => entry.to_string(),
            };
            for entry in from.and_then(Toml::as_array).into_iter().flatten() {
                if !entries.iter().any(|known| package(known) == package(entry)) {
                    entries.push(entry.clone());
                }
            }
        }
        (Toml::Array(entries), ["*", rest @ ..]) => {
            for entry in entries {
                let mut others = from.and_then(Toml::as_array).into_iter().flatten();
                let namesake = others.find(|other| other.get("name") == entry.get("name"));
                carry(entry, namesake, rest);
            }
        }
        (into @ Toml::Table(_), ["*", rest @ ..]) => {
            let tables = [Some(&*into), from].into_iter().flatten().filter_map(Toml::as_table);
            for key in tables.flat_map(Table::keys).cloned().collect::<Vec<_>>() {
                carry(into, from, &[&[key.as_str()], rest].concat());
            }
        }
        (Toml::Table(table), [key, rest @ ..]) => {
            let from = from.and_then(|from| from.get(*key));
            if rest.is_empty() || (rest == ["+"] && !table.contains_key(*key)) {
                table.remove(*key);
                table.extend(from.map(|value| ((*key).to_owned(), value.clone())));
            } else if let Some(inner) = table.get_mut(*key) {
                carry(inner, from, rest);
            } else {
                let mut inner = Toml::Table(Table::new());
                carry(&mut inner, from, rest);
                if inner != Toml::Table(Table::new()) {
                    table.insert((*key).to_owned(), inner);
                }
            }
        }
        _ => {}
    }
}
