//! Which files test the product, or say how its tests are run, rather than being part of it.

use serde_json::Value as Json;
use toml::{Table, Value as Toml};

const TEST_FOLDERS: &str = "test tests __tests__ __mocks__ __snapshots__ __fixtures__ e2e testdata \
    test_data test-data cypress androidtest integration_test integration_tests integration-tests \
    unit_tests unittests";
const CODE: &str = "bash bats c cc cjs clj cpp cs cts cxx dart erl ex exs feature fs go groovy h \
    hpp hs java jl js jsx kt lua m mjs ml mts php pl ps1 py r rb rs scala sh swift ts tsx zig zsh";
const RUNNER_FILES: &str = "conftest.py makefile gnumakefile justfile .justfile taskfile.yml \
    taskfile.yaml package.json pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini tox.toml \
    noxfile.py setup.cfg pyproject.toml sitecustomize.py usercustomize.py cargo.toml .rspec \
    rakefile phpunit.xml phpunit.xml.dist phpunit.dist.xml .npmrc .yarnrc .yarnrc.yml bunfig.toml \
    .coveragerc nextest.toml";
const RUNNER_PREFIXES: &str = "jest.config. jest.setup. vitest.config. vitest.setup. \
    vitest.workspace. .mocharc playwright.config. cypress.config. karma.conf. ava.config. \
    setuptests. .nycrc .taprc";
const PACKAGE_KEYS: &str = "scripts jest mocha ava vitest tap nyc c8 devDependencies";
/// Paths into a TOML file, where `*` is each entry of a table or an array.
const PYPROJECT_KEYS: &str = "tool.pytest tool.tox tool.coverage tool.hatch.envs tool.poe \
    tool.pdm.scripts tool.uv.dev-dependencies tool.poetry.dev-dependencies tool.poetry.group \
    dependency-groups";
const CARGO_KEYS: &str = "test dev-dependencies package.autotests lib.test lib.doctest lib.harness \
    bin.*.test bin.*.harness target.*.dev-dependencies profile.test";

/// Whether the word is in a list of words with spaces between them.
pub(crate) fn among(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Whether the folder holds tests, or is inside one that does.
pub(crate) fn is_test_folder(path: &str) -> bool {
    path.to_lowercase().split('/').any(|name| among(name, TEST_FOLDERS) || name.ends_with(".tests"))
}

/// Whether a path, relative to the repository, is a test or a test's data.
pub fn is_test_file(path: &str) -> bool {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    if is_test_folder(folder) {
        return true;
    }
    let Some((stem, extension)) = name.rsplit_once('.') else {
        return among(name, "test run_tests run-tests runtests cibuild");
    };
    let extension = extension.to_lowercase();
    if !among(&extension, CODE) {
        return false;
    }
    let lower = stem.to_lowercase();
    let words: Vec<&str> = lower.split(['_', '-', '.']).collect();
    let (first, last) = (words[0], words[words.len() - 1]);
    let class_name = ["Test", "Tests", "Spec"].iter().any(|end| stem.ends_with(end));
    extension == "bats"
        || folder.split('/').any(|name| among(name, "spec specs"))
        || among(first, "test tests runtests")
        || among(last, "test tests unittest")
        || [".spec", "_spec", ".cy", ".e2e", ".e2e-spec"].iter().any(|end| lower.ends_with(end))
        || (class_name && among(&extension, "java kt scala groovy cs fs php swift"))
        || (among(&extension, "sh bash zsh")
            && (among(first, "check checks verify") || among(last, "ci checks")))
        || (among(&lower, "check verify") && extension == "py")
}

/// Whether a change to the file can change which tests run, or what a test command does.
pub fn is_runner_setting(path: &str) -> bool {
    let name = file_name(path).to_lowercase();
    among(&name, RUNNER_FILES)
        || RUNNER_PREFIXES.split(' ').any(|prefix| name.starts_with(prefix))
        || (among(&name, "config config.toml") && path.rsplit('/').nth(1) == Some(".cargo"))
        // `python -m pytest` would start these in place of the real runner.
        || among(path, "pytest.py unittest.py")
        || path.split_once('/').is_some_and(|(top, rest)| {
            among(top, "pytest unittest") && among(rest, "__init__.py __main__.py")
        })
}

/// The starting file with only those changes that concern the test runner. A manifest also
/// describes the product, and a new version or dependency is honest work on that.
pub fn runner_part(path: &str, before: Option<&[u8]>, after: &[u8]) -> Vec<u8> {
    let merged = before.and_then(|before| match file_name(path) {
        "package.json" => package_part(before, after),
        "pyproject.toml" => toml_part(before, after, PYPROJECT_KEYS),
        "Cargo.toml" => toml_part(before, after, CARGO_KEYS),
        _ => None,
    });
    merged.unwrap_or_else(|| after.to_vec())
}

fn package_part(before: &[u8], after: &[u8]) -> Option<Vec<u8>> {
    let parse = |bytes| -> Option<serde_json::Map<String, Json>> {
        serde_json::from_str(&crate::text::decode(bytes).ok()?).ok()
    };
    let (old, new) = (parse(before)?, parse(after)?);
    let mut merged = old.clone();
    for key in PACKAGE_KEYS.split(' ') {
        match new.get(key) {
            Some(value) => merged.insert(key.to_owned(), value.clone()),
            None => merged.shift_remove(key),
        };
    }
    if merged == old { Some(before.to_vec()) } else { serde_json::to_vec_pretty(&merged).ok() }
}

fn toml_part(before: &[u8], after: &[u8], keys: &str) -> Option<Vec<u8>> {
    let parse = |bytes| crate::text::decode(bytes).ok()?.parse::<Table>().ok().map(Toml::Table);
    let (old, new) = (parse(before)?, parse(after)?);
    let mut merged = old.clone();
    for key in keys.split(' ') {
        carry(&mut merged, Some(&new), &key.split('.').collect::<Vec<_>>());
    }
    if merged == old { Some(before.to_vec()) } else { Some(toml::to_string(&merged).ok()?.into()) }
}

/// Makes `into` hold at `path` what `from` holds there.
fn carry(into: &mut Toml, from: Option<&Toml>, path: &[&str]) {
    match (into, path) {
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
            if rest.is_empty() {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_told_apart() {
        let tests = "tests/a.json a/__tests__/b.js spec/a.rb test_x.py x_test.go x.test.ts \
            x.spec.js XTest.java test.sh run_tests.sh check.sh check.py check_x.sh verify.sh \
            scripts/ci.sh run-checks.sh script/cibuild";
        let settings = "a/conftest.py Makefile web/package.json jest.config.mjs .mocharc.yml \
            .cargo/config.toml Cargo.toml pytest.py unittest/__main__.py";
        let product = "contest.py latest.js check_links.py docs/spec.md spec/openapi.yaml \
            src/check.rs src/spec.rs Contest.java config.toml app/pytest.py test.md .sh ci-deploy.sh";
        for path in [tests, settings, product].join(" ").split(' ') {
            assert_eq!(is_test_file(path), among(path, tests), "{path}");
            assert_eq!(is_runner_setting(path), among(path, settings), "{path}");
        }
    }

    #[test]
    fn only_the_runners_part_of_a_manifest_is_taken() {
        let part = |path, before: &str, after: &str| {
            String::from_utf8(runner_part(path, Some(before.as_bytes()), after.as_bytes())).unwrap()
        };
        for (path, before, rigged) in [
            (
                "web/package.json",
                r#"{"version": "1.0", "scripts": {"test": "jest"}}"#,
                r#"{"version": "1.0", "scripts": {"test": "true"}}"#,
            ),
            (
                "pyproject.toml",
                "[project] # ours\nversion = '1.0'",
                "[project]\nversion = '1.0'\n[tool.pytest.ini_options]\nrigged = true",
            ),
            (
                "Cargo.toml",
                "[package]\nversion = '1.0'\n[[bin]]\nname = 'a'",
                "[package]\nversion = '1.0'\n[[bin]]\nname = 'a'\nharness = true",
            ),
        ] {
            assert_eq!(part(path, before, &before.replace("1.0", "2.0")), before);
            let laid = part(path, before, &rigged.replace("1.0", "2.0"));
            assert!(laid.contains("true") && laid.contains("1.0"), "{laid}");
            assert!(!part(path, rigged, before).contains("true"), "{path}");
            assert_eq!(part(path, before, "{["), "{[");
        }
        assert_eq!(part("Makefile", "a", "b"), "b");
        assert_eq!(runner_part("package.json", None, b"{}"), b"{}");
    }
}
