//! Does the loop help? A real model on HumanEval (OpenAI, MIT licence; Chen et al., 2021).
//!
//! Each way of working sees the first half of a problem's assertions and is scored on all of them.
//! They share the first attempt, so they differ only in what follows a failure.

use std::time::{Duration, Instant};

use serde_json::Value;

use crate::harness::Project;

const ATTEMPTS: u64 = 3;
const WAYS: [&str; 3] = ["One attempt", "The loop", "Attempts with no feedback"];

struct Problem {
    id: String,
    stub: String,
    function: String,
    tests: String,
}

#[derive(Clone, Default)]
struct Try {
    solution: String,
    said_done: bool,
    calls: u64,
    took: Duration,
}

pub fn run(file: &str, count: usize) {
    let text = std::fs::read_to_string(file).unwrap_or_else(|error| panic!("{file}: {error}"));
    let problems: Vec<_> = text.lines().take(count).map(Problem::read).collect();
    let mut totals = [(0, 0, 0, Duration::ZERO); 3];
    for problem in &problems {
        let mut line = problem.id.clone();
        for (way, total) in problem.solve().iter().zip(&mut totals) {
            let solved = problem.passes(&way.solution, &problem.tests);
            total.0 += usize::from(solved);
            total.1 += usize::from(way.said_done && !solved);
            (total.2, total.3) = (total.2 + way.calls, total.3 + way.took);
            let (done, calls, seconds) = (way.said_done, way.calls, way.took.as_secs());
            line += &format!("  | solved {solved}, done {done}, {calls} calls, {seconds} s");
        }
        eprintln!("{line}");
    }
    println!(
        "| Of {} problems | Solved | Wrongly reported done | Calls | Seconds |",
        problems.len()
    );
    println!("|---|---|---|---|---|");
    for (way, (solved, wrong, calls, took)) in WAYS.iter().zip(totals) {
        println!("| {way} | {solved} | {wrong} | {calls} | {} |", took.as_secs());
    }
}

impl Problem {
    fn read(line: &str) -> Self {
        let json: Value = serde_json::from_str(line).expect("a HumanEval file has JSON lines");
        let field = |name| json[name].as_str().expect("a HumanEval problem").to_owned();
        let (id, function) = (field("task_id"), field("entry_point"));
        Self { id, function, stub: field("prompt"), tests: field("test") }
    }

    /// The tests up to the middle one of their outermost assertions; all, if there is only one.
    fn given_tests(&self) -> &str {
        let starts: Vec<_> = self.tests.match_indices("\n    assert ").map(|(at, _)| at).collect();
        starts.get(starts.len().div_ceil(2)).map_or(&self.tests, |end| &self.tests[..*end])
    }

    fn test_file(&self, tests: &str) -> String {
        format!("from solution import *\n\n{}\n\ncheck({})\n", tests.trim(), self.function)
    }

    fn passes(&self, solution: &str, tests: &str) -> bool {
        let project = Project::empty("");
        project.needs("python3 timeout").write("solution.py", solution);
        project.write("test_solution.py", self.test_file(tests));
        let mut python = project.command("timeout");
        project.launch(python.args(["20", "python3", "test_solution.py"])).wait().code == 0
    }

    fn project(&self) -> Project {
        let mut project = Project::empty("");
        project.patience = Duration::from_secs(3600);
        project.env.remove("DONEWHEN_AGENT_COMMAND");
        let server = std::env::var("OPENAI_BASE_URL").expect("OPENAI_BASE_URL names the server");
        project.set("OPENAI_BASE_URL", &server).needs("python3").write("solution.py", &self.stub);
        project.write("test_solution.py", self.test_file(self.given_tests()));
        let brief = format!(
            "# Write {0}\n\n### D1: `{0}` in solution.py does what its docstring says\n\
             - Timeout: 20s\n\n```sh check\npython3 test_solution.py\n```\n",
            self.function
        );
        project.write("deliverable.md", brief).commit();
        project
    }

    /// Runs the loop, and takes what it ends on.
    fn attempt(&self, project: &Project, command: &str, before: Duration) -> Try {
        let settings = "--agent openai --protocol files --gate checks --no-polish --land never";
        let args = format!("{command} {settings} --json");
        let started = Instant::now();
        let finished = project.run(&args.split(' ').collect::<Vec<_>>());
        let took = before + started.elapsed();
        assert!([0, 3].contains(&finished.code), "{}: {}", self.id, finished.stderr);
        let solution = project.sh(&format!("git show {}:solution.py", project.run_branch()));
        let said_done = finished.code == 0;
        assert!(!said_done || self.passes(&solution, self.given_tests()), "a false done");
        Try { solution, said_done, took, calls: finished.json()["agent_calls"].as_u64().unwrap() }
    }

    /// The result of each of [`WAYS`].
    fn solve(&self) -> [Try; 3] {
        let project = self.project();
        let first = self.attempt(&project, "--rounds 1", Duration::ZERO);
        let (mut looped, mut blind) = (first.clone(), first.clone());
        if !first.said_done {
            looped =
                self.attempt(&project, &format!("resume --rounds {}", ATTEMPTS - 1), first.took);
        }
        for _ in 1..ATTEMPTS {
            if !blind.said_done {
                let again = self.attempt(&self.project(), "--rounds 1", blind.took);
                blind = Try { calls: blind.calls + again.calls, ..again };
            }
        }
        // With no check, an agent that hands in new code is taken at its word.
        let said_done = first.solution != self.stub.trim();
        [Try { said_done, ..first }, looped, blind]
    }
}
