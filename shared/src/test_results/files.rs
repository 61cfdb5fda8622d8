//! Which files test the product, or say how its tests are run, rather than being part of it.

const TEST_FOLDERS: &str = "test tests __tests__ __mocks__ __snapshots__ __fixtures__ __image_snapshots__ e2e testdata \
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
    if among(&extension, "snap ambr golden") || folder.ends_with("-snapshots") {
        return true;
    }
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

pub(super) fn is_javascript(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|it| among(it.1, "js cjs mjs jsx ts cts mts tsx"))
}

/// Whether a title that a runner printed is a test file. A suite may be named after a product file.
pub(super) fn is_javascript_test(title: &str) -> bool {
    let is_absolute = title.starts_with('/') && title.matches('/').count() > 2;
    is_javascript(title) && (is_absolute || (!title.contains(' ') && is_test_file(title)))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_told_apart() {
        let tests = "tests/a.json a/__tests__/b.js spec/a.rb test_x.py x_test.go x.test.ts \
            x.spec.js XTest.java test.sh run_tests.sh check.sh check.py check_x.sh verify.sh \
            scripts/ci.sh run-checks.sh script/cibuild src/snapshots/a.snap";
        let settings = "a/conftest.py Makefile web/package.json jest.config.mjs .mocharc.yml \
            .cargo/config.toml Cargo.toml pytest.py unittest/__main__.py";
        let product = "contest.py latest.js check_links.py docs/spec.md spec/openapi.yaml \
            src/check.rs src/spec.rs Contest.java config.toml app/pytest.py test.md .sh ci-deploy.sh";
        for path in [tests, settings, product].join(" ").split(' ') {
            assert_eq!(is_test_file(path), among(path, tests), "{path}");
            assert_eq!(is_runner_setting(path), among(path, settings), "{path}");
        }
    }
}
