//! Makes a file from the product of one version and the tests of another.

use std::collections::BTreeSet;

use super::files::{file_name, is_javascript, is_runner_setting, is_test_file, is_test_folder};
use super::inline::{InlineTests, lay};
use super::manifest::{CARGO_KEYS, PYPROJECT_KEYS, package_json, setup_cfg, toml_file};

/// The file with its product part from `code` and its test part from `tests`. `None` is no file.
/// If the two have the same test part, the result is `code`, byte for byte.
pub fn with_tests_of(
    path: &str,
    code: Option<&[u8]>,
    tests: Option<&[u8]>,
    reported_test_files: &BTreeSet<String>,
) -> Option<Vec<u8>> {
    let (name, whole) = (file_name(path), || tests.map(<[u8]>::to_vec));
    let in_test_folder = is_test_folder(path.strip_suffix(name).unwrap_or(""));
    // `src/test_report.rs` is a module of the product, whatever its name suggests.
    let is_module = name.starts_with("test_") && name.ends_with(".rs") && !in_test_folder;
    if code == tests || (is_test_file(path) && !is_module) {
        return whole();
    }
    let [code_text, tests_text] = [code, tests].map(|it| str::from_utf8(it.unwrap_or_default()));
    let (Ok(code_text), Ok(tests_text)) = (code_text, tests_text) else {
        let is_test = is_runner_setting(path) || reported_test_files.contains(path);
        return if is_test { whole() } else { code.map(<[u8]>::to_vec) };
    };
    let texts = [code_text, tests_text];
    let holds = |words: &[&str]| texts.iter().any(|text| words.iter().any(|it| text.contains(it)));
    let is_python = name.ends_with(".py");
    let is_vite_config = name.starts_with("vite.config.");
    let has_vitest_block = is_javascript(name) && holds(&["import.meta.vitest"]);
    // pytest reports a product module for its doctests, or for failing to load while it seeks them.
    let is_python_test = holds(&["TestCase"]) || (holds(&["def test_"]) && !holds(&[">>>"]));
    let is_inline = name.ends_with(".rs") || (is_python && !is_python_test) || has_vitest_block;
    let lay_inline = |[code, tests]: [InlineTests; 2]| Some(lay(&code, &tests));
    let laid = match name {
        "package.json" => package_json(code_text, tests_text),
        "pyproject.toml" => toml_file(code_text, tests_text, PYPROJECT_KEYS),
        "setup.cfg" => Some(setup_cfg(code_text, tests_text)),
        // Test targets without a package are no valid manifest.
        "Cargo.toml" => toml_file(code.map(|_| code_text)?, tests_text, CARGO_KEYS),
        _ if is_runner_setting(path) => None,
        _ if reported_test_files.contains(path) && !is_inline => None,
        _ if code.is_none() => {
            let sets_tests =
                is_vite_config && InlineTests::javascript(tests_text, true).has_tests();
            return whole().filter(|_| sets_tests);
        }
        _ if name.ends_with(".rs") => lay_inline(texts.map(InlineTests::rust)),
        _ if is_python && holds(&[">>>"]) => lay_inline(texts.map(InlineTests::python)),
        _ if is_vite_config || has_vitest_block => {
            lay_inline(texts.map(|text| InlineTests::javascript(text, is_vite_config)))
        }
        _ => Some(code_text.to_owned()),
    };
    match laid {
        Some(text) => (code.is_some() || !text.is_empty()).then(|| text.into_bytes()),
        None => whole(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn laid(path: &str, code: Option<&str>, tests: Option<&str>) -> Option<String> {
        let reported = ["cases.py", "calc.py", "src/lib.rs", "guide.md"].map(String::from).into();
        let laid =
            with_tests_of(path, code.map(str::as_bytes), tests.map(str::as_bytes), &reported);
        laid.map(|bytes| String::from_utf8(bytes).unwrap())
    }

    fn squeezed(text: &str) -> String {
        text.split_whitespace().collect()
    }

    #[test]
    fn most_files_are_wholly_one_or_the_other() {
        let tests = "tests/a.json a.test.js src/tests.rs src/a.snap conftest.py tox.ini Makefile \
            guide.md tests/app/Cargo.toml";
        let product = "app.py calc.py src/lib.rs src/test_report.rs README.md logo.png";
        for (code, other) in [(Some("a"), Some("b")), (None, Some("b")), (Some("a"), None)] {
            for (paths, expected) in [(tests, other), (product, code)] {
                for path in paths.split(' ') {
                    assert_eq!(laid(path, code, other).as_deref(), expected, "{path}");
                }
            }
        }
    }

    #[test]
    fn a_file_in_which_a_runner_reported_tests_is_a_test() {
        let (new, old) = (Some("def test_a(): pass"), Some("def test_a(): assert f()"));
        assert_eq!(laid("cases.py", new, old).as_deref(), old);
        assert_eq!(laid("other.py", new, old).as_deref(), new);
    }

    /// In each of these, `PRODUCT` is in the product part and `TEST` in the test part.
    const MIXED: [(&str, &str); 13] = [
        (
            "web/package.json",
            r#"{"version": "PRODUCT", "scripts": {"build": "PRODUCT", "test": "TEST"}}"#,
        ),
        ("package.json", r#"{"main": "PRODUCT", "jest": {"testMatch": ["TEST"]}}"#),
        ("pyproject.toml", "[project]\nname = \"PRODUCT\"\n[tool.pytest]\naddopts = \"TEST\"\n"),
        ("Cargo.toml", "[package]\nname = \"PRODUCT\"\n[[test]]\nname = \"TEST\"\n"),
        ("setup.cfg", "[metadata]\nname = PRODUCT\n[tool:pytest]\naddopts = TEST\n"),
        (
            "calc.py",
            "class A:\n    @cached\n    def f():\n        '''Adds.\n\n        >>> f('a')\n        'TEST'\n        '''\n        return PRODUCT\n",
        ),
        ("calc.py", "\"\"\">>> f()\nTEST\"\"\"\ndef f():\n    \"PRODUCT\"\n"),
        (
            "src/lib.rs",
            "fn f() { PRODUCT(\"}\", '{') }\n#[cfg(test)]\nmod tests { #[test] fn t() { TEST } }\n",
        ),
        (
            "src/a.rs",
            "mod inner {\n#[tokio::test]\nasync fn t() { TEST }\n#[cfg(not(test))]\nfn f() { PRODUCT }\n}\n",
        ),
        (
            "src/a.rs",
            "//! ```\n//! TEST\n//! ```\n\n/// PRODUCT\nstruct A;\nimpl A {\n/// ```\n/// TEST\n/// ```\n#[inline]\nfn f() { PRODUCT }\n}\n",
        ),
        (
            "vite.config.ts",
            "export default defineConfig({ base: 'PRODUCT', test: { exclude: ['}', 'TEST'] }, x: { test: /PRODUCT/ } })",
        ),
        ("vite.config.js", "export default { base: 'PRODUCT', test: { exclude: ['TEST'] } }"),
        (
            "src/a.ts",
            "export const a = PRODUCT\nif (import.meta.vitest) { it('a', () => { TEST }) }\n",
        ),
    ];

    #[test]
    fn each_part_of_a_mixed_file_comes_from_its_side() {
        for (path, template) in MIXED {
            let version =
                |product, test| template.replace("PRODUCT", product).replace("TEST", test);
            let (new, old) = (version("new_code", "new_test"), version("old_code", "old_test"));
            let both = laid(path, Some(&new), Some(&old)).unwrap();
            assert_eq!(squeezed(&both), squeezed(&version("new_code", "old_test")));
            let same_tests = version("old_code", "new_test");
            assert_eq!(laid(path, Some(&new), Some(&same_tests)).unwrap(), new);
            let no_tests = laid(path, Some(&new), None).unwrap();
            assert!(no_tests.contains("new_code") && !no_tests.contains("new_test"), "{no_tests}");
            let restored = laid(path, Some(&no_tests), Some(&old)).unwrap();
            assert!(restored.contains("old_test") && !restored.contains("old_code"), "{restored}");
        }
    }

    #[test]
    fn honest_changes_leave_a_file_that_works() {
        for (path, code, tests, expected) in [
            // Each side's tests keep their dependencies.
            (
                "Cargo.toml",
                "[dev-dependencies]\na = \"2\"",
                "[dev-dependencies]\na = \"1\"\nb = \"1\"",
                "[dev-dependencies]\na = \"2\"\nb = \"1\"",
            ),
            (
                "Cargo.toml",
                "[dev-dependencies]\nnew = '1' # Ours.",
                "",
                "[dev-dependencies]\nnew = '1' # Ours.",
            ),
            (
                "pyproject.toml",
                "[dependency-groups]\ndev = ['a>2']",
                "[dependency-groups]\ndev = ['a>1', 'b']",
                "[dependency-groups]\ndev = [\"a>2\", \"b\"]",
            ),
            (
                "package.json",
                "{}",
                r#"{"devDependencies": {"a": "1"}}"#,
                r#"{"devDependencies": {"a": "1"}}"#,
            ),
            // A function moved within the file takes its example along.
            (
                "a.rs",
                "fn b() {}\n/// ```\n/// new\n/// ```\nfn a() {}",
                "/// ```\n/// old\n/// ```\nfn a() {}\nfn b() {}",
                "fn b() {}\n/// ```\n/// old\n/// ```\nfn a() {}",
            ),
            // A function that left the file takes along the tests that use it.
            (
                "a.rs",
                "fn stays() {}",
                "fn stays() {} fn left() {} #[cfg(test)] mod t { use super::{left, stays}; fn help() { left() } #[test] fn a() { help() } #[test] fn b() { stays().left() } }",
                "fn stays() {} #[cfg(test)] mod t { use super::{stays}; #[test] fn b() { stays().left() } }",
            ),
            (
                "a.rs",
                "#[cfg(test)] mod t { use crate::b::{f, g}; #[test] fn t() { f() } }",
                "fn f() {} #[cfg(test)] mod t { use super::*; #[test] fn t() { f() } }",
                "#[cfg(test)] mod t { use super::*; #[test] fn t() { f() } } #[cfg(test)] use crate::b::f;",
            ),
            (
                "a.rs",
                "pub use b::f;",
                "fn f() {} #[test] fn t() { f() }",
                "pub use b::f; #[test] fn t() { f() }",
            ),
            (
                "a.rs",
                "fn f() { now() } #[cfg(test)] fn now() {}",
                "fn f() {}",
                "fn f() { now() } #[cfg(test)] fn now() {}",
            ),
            (
                "a.py",
                "def f(): return 2",
                "def f():\n    '>>> f()'\n    return 1",
                "def f(): '>>> f()'; return 2",
            ),
            ("a.py", "def f(): 'Adds. >>> f()'", "", "def f(): 'Adds. '"),
            ("a.py", "def g(): pass", "def f():\n    '>>> f()'", "def g(): pass"),
            (
                "a.py",
                "def f():\n    '''Adds.\n    >>> f()\n    'a'\n    '''",
                "",
                "def f():\n    '''Adds.\n    '''",
            ),
            (
                "vite.config.js",
                "export default { a: 1 }",
                "export default { test: { b: 2 } }",
                "export default { test: { b: 2 }, a: 1 }",
            ),
            // A manifest that cannot be split is taken whole.
            ("package.json", "{}", "{[", "{["),
        ] {
            let laid = laid(path, Some(code), Some(tests)).unwrap();
            assert_eq!(squeezed(&laid), squeezed(expected), "{laid}");
        }
    }

    #[test]
    fn a_new_manifest_brings_only_its_test_settings() {
        assert_eq!(laid("pyproject.toml", None, Some("[project]\nname = 'a'")), None);
        assert_eq!(laid("Cargo.toml", None, Some("[[test]]\nname = 'a'")), None);
        let settings = laid("setup.cfg", None, Some("[metadata]\n[tool:pytest]\na = b"));
        assert_eq!(settings.unwrap(), "[tool:pytest]\na = b\n");
    }

    proptest! {
        #![proptest_config(crate::seeded::config(256))]

        #[test]
        fn no_damaged_file_panics(
            (path, text) in prop::sample::select(&MIXED[..]),
            cut in any::<[prop::sample::Index; 2]>(),
            noise in "[{}()'\"/é\n#]{0,3}",
        ) {
            let [start, end] = cut.map(|it| it.index(text.len()));
            let damaged = format!("{}{noise}{}", &text[..start], &text[end..]);
            prop_assert!(laid(path, Some(&damaged), Some(text)).is_some());
            prop_assert!(laid(path, Some(text), Some(&damaged)).is_some());
        }
    }
}
