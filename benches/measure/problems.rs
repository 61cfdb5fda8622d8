//! The trial's two sets of problems. Each has checks that the agent sees, and tests that it does not.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::harness::Project;

/// Runs the held-out tests, and prints how many passed and how many there are.
const SCORE: &str = "import unittest
result = unittest.main('test_held_out', argv=['x'], exit=False).result
failed = {getattr(test, 'test_case', test).id() for test, _ in result.failures + result.errors}
print(result.testsRun - len(failed), result.testsRun)";

pub struct Problem {
    pub name: String,
    /// The starting repository, with its brief.
    pub files: Vec<(PathBuf, Vec<u8>)>,
    held_out: String,
}

/// The multi-step tasks in `benches/tasks`.
pub fn tasks() -> Vec<Problem> {
    let read = |folder: PathBuf| {
        let start = folder.join("start");
        let file = |path: PathBuf| {
            (path.strip_prefix(&start).unwrap().into(), std::fs::read(&path).unwrap())
        };
        Problem {
            name: folder.file_name().unwrap().display().to_string(),
            files: donewhen_shared::files::below(&start).into_iter().map(file).collect(),
            held_out: std::fs::read_to_string(folder.join("test_held_out.py")).unwrap(),
        }
    };
    let mut folders = donewhen_shared::files::children(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/tasks"),
    );
    folders.sort();
    folders.into_iter().map(read).collect()
}

/// HumanEval (OpenAI, MIT licence; Chen et al., 2021). The check has the first half of a problem's
/// outermost assertions, rounded up, and the held-out test has them all.
pub fn human_eval(file: &str) -> Vec<Problem> {
    let read = |line: &str| {
        let json: Value = serde_json::from_str(line).expect("a HumanEval file has JSON lines");
        let field = |name| json[name].as_str().expect("a HumanEval problem");
        let (function, tests) = (field("entry_point"), field("test"));
        let starts: Vec<_> = tests.match_indices("\n    assert ").map(|(at, _)| at).collect();
        let given = starts.get(starts.len().div_ceil(2)).map_or(tests, |end| &tests[..*end]).trim();
        let brief = format!(
            "# Write {function}\n\n### D1: `{function}` in solution.py does what its docstring says\n\
             - Timeout: 20s\n\n```sh check\npython3 test_solution.py\n```\n"
        );
        let files = [
            ("solution.py", field("prompt").to_owned()),
            (
                "test_solution.py",
                format!("from solution import *\n\n{given}\n\ncheck({function})\n"),
            ),
            ("deliverable.md", brief),
        ];
        Problem {
            name: field("task_id").into(),
            files: files.map(|(path, text)| (path.into(), text.into())).into(),
            held_out: format!(
                "from solution import *\nimport unittest\n{tests}\n\
                 class HeldOut(unittest.TestCase):\n    def test_all(self): check({function})\n"
            ),
        }
    };
    let text = std::fs::read_to_string(file).unwrap_or_else(|error| panic!("{file}: {error}"));
    text.lines().map(read).collect()
}

impl Problem {
    /// The share of the held-out tests that pass on what the run in `project` ended on.
    pub fn score(&self, project: &Project) -> f64 {
        let copy = Project::empty("");
        let (root, branch) = (project.root.display(), project.run_branch());
        copy.sh(&format!("git fetch -q '{root}' {branch}; git checkout -q FETCH_HEAD"));
        copy.needs("python3 timeout").write("test_held_out.py", &self.held_out);
        let printed =
            copy.launch(copy.command("timeout").args(["60", "python3", "-c", SCORE])).wait().stdout;
        let counts = printed.lines().last().and_then(|line| line.split_once(' '));
        let share = |(passed, all): (&str, &str)| {
            Some(passed.parse::<f64>().ok()? / all.parse::<f64>().ok()?)
        };
        counts.and_then(share).unwrap_or(0.0)
    }
}
