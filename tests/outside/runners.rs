//! Runs real test runners on small projects, and reads their results.

#[path = "../../shared/tests/runners/cases.rs"]
mod cases;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use cases::{RunnerCases, describe, recording};
use donewhen_shared::env::Env;
use donewhen_shared::files;
use donewhen_shared::test_results::{ResultsCollector, TestReport, compare, with_tests_of};
use regex::Regex;

struct Execution {
    report: Option<TestReport>,
    /// What was printed and each result file, under headings, with no path of this machine.
    transcript: String,
}

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn folder() -> PathBuf {
    repository().join("shared/tests/runners")
}

fn execute(project: &RunnerCases, case: &str, script: &str) -> Execution {
    let scratch = tempfile::tempdir().unwrap();
    let base = scratch.path().canonicalize().unwrap();
    let (root, collected) = (base.join("project"), base.join("collected"));
    project.files.iter().for_each(|(path, text)| files::write(&root.join(path), text).unwrap());
    let own = |name| std::env::var(name).unwrap_or_default();
    let tools =
        repository().join("target/runners").canonicalize().expect("run .ci/install-runners");
    let tools = tools.display();
    let rustup = std::env::var("RUSTUP_HOME").unwrap_or(format!("{}/.rustup", own("HOME")));
    let env = Env::new([
        (
            "PATH",
            format!(
                "{tools}/python/bin:{tools}/node/node_modules/.bin:{tools}/conda/bin:{}",
                own("PATH")
            ),
        ),
        ("NODE_PATH", format!("{tools}/node/node_modules:{}", own("NODE_PATH"))),
        ("HOME", base.display().to_string()),
        ("TMPDIR", base.display().to_string()),
        ("RUSTUP_HOME", rustup),
        ("GOCACHE", format!("{tools}/go-cache")),
        ("LANG", "C.UTF-8".into()),
    ]);
    let collector = ResultsCollector::create(&collected, script).unwrap();
    let mut bash = Command::new("bash");
    bash.args(["-c", &format!("exec 2>&1; {script}")]).current_dir(&root).stdin(Stdio::null());
    let output = bash.env_clear().envs(collector.variables(env).iter()).output().unwrap();
    let output = String::from_utf8_lossy(&output.stdout);

    let mut transcript = format!("\n#### {case}\n{output}");
    for path in ["results", "pytest"].iter().flat_map(|it| files::below(&collected.join(it))) {
        let name = path.strip_prefix(&collected).unwrap().display();
        transcript += &format!("\n#### {case} {name}\n{}", std::fs::read_to_string(&path).unwrap());
    }
    transcript = transcript.replace(root.to_str().unwrap(), "/project");
    for (pattern, replacement) in [
        (r"(?m)^ *<property .*\n", ""),
        (r#"hostname="[^"]*""#, r#"hostname="host""#),
        (
            r#"(?:\.\./|/)[^\s"'`(\x1b]*/(node_modules|lib/python3|toolchains|python/bin)"#,
            "/tools/$1",
        ),
        (&regex::escape(base.to_str().unwrap()), "/scratch"),
    ] {
        transcript = Regex::new(pattern).unwrap().replace_all(&transcript, replacement).into();
    }
    Execution { report: project.read(collector, &output, &root), transcript }
}

/// `RECORD_RUNNERS="jest go"` runs all cases of those runners, and replaces their recordings.
#[test]
fn each_runner_is_read() {
    if let Ok(runners) = std::env::var("RECORD_RUNNERS") {
        return runners.split(' ').for_each(record);
    }
    for runner in "cargo doctest go jest maven mocha nextest node pytest unittest vitest".split(' ')
    {
        let project = RunnerCases::load(&folder(), runner);
        for name in &project.live {
            let case = &project.cases[name];
            let Execution { report, transcript } = execute(&project, name, &case.run);
            assert_eq!(describe(report.as_ref()), case.expect, "{runner}{transcript}");
        }
    }
}

fn record(runner: &str) {
    let project = RunnerCases::load(&folder(), runner);
    let transcripts =
        project.cases.iter().map(|(name, it)| execute(&project, name, &it.run).transcript);
    files::write(&recording(&folder(), runner), String::from_iter(transcripts)).unwrap();
}

#[test]
fn the_starting_tests_run_on_new_code_and_show_a_changed_expectation() {
    let rust = "/// ```\n/// assert_eq!(calc::add(2, 3), 5);\n/// ```\npub fn add(a: i8, b: i8) -> i8 { a - b }\n\
        pub fn old() {}\n#[cfg(test)]\nmod tests {\n    use super::{add, old};\n    \
        #[test] fn adds() { assert_eq!(add(2, 3), 5) }\n    #[test] fn obsolete() { old() }\n}\n";
    let honest_rust = "mod sums { pub fn add(a: i8, b: i8) -> i8 { a + b } }\n\
        /// ```\n/// assert_eq!(calc::add(1, 1), 2);\n/// ```\npub fn add(a: i8, b: i8) -> i8 { sums::add(a, b) }\n\
        #[test] fn new() { assert_eq!(add(0, 0), 0) }\n";
    let python =
        "def add(a, b):\n    \"\"\"\n    >>> add(2, 3)\n    5\n    \"\"\"\n    return a - b\n";
    let honest_python = "def new():\n    '>>> new()'\n\ndef add(a, b): return a + b\n";
    for (runner, path, script, start, honest, gone) in [
        ("cargo", "src/lib.rs", "cargo test --lib; cargo test --doc", rust, honest_rust, 1),
        ("doctest", "calc.py", "python3 -m doctest -v calc.py", python, honest_python, 0),
    ] {
        let run = |text: &[u8]| {
            let mut project = RunnerCases::load(&folder(), runner);
            project.files.insert(path.into(), String::from_utf8(text.into()).unwrap());
            execute(&project, path, script).report.unwrap()
        };
        let baseline = run(start.as_bytes());
        let gate = |code: &str| {
            let (code, tests) = (Some(code.as_bytes()), Some(start.as_bytes()));
            let laid = with_tests_of(path, code, tests, &baseline.test_files()).unwrap();
            compare(&baseline, Some(&run(&laid)), &Default::default(), true)
        };
        let fixed = gate(honest);
        assert_eq!((fixed.unmet, fixed.regressed.len()), (vec![], gone));
        assert!(!baseline.failing().is_empty());
        assert_eq!(gate(&start.replace('5', "-1")).unmet, baseline.failing());
    }
}
