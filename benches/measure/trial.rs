//! Does the loop help? Any agent works on the same problems in four ways. They share the first
//! attempt, so they differ only in what follows a failure.

use std::time::{Duration, Instant};

use clap::{Parser, ValueEnum};

use crate::harness::Project;
use crate::problems::{self, Problem};

#[derive(Parser)]
#[command(name = "trial")]
struct Trial {
    /// `tasks`, or a file of HumanEval problems
    set: String,
    /// Leave out this many problems at the start
    #[arg(long, default_value_t = 0)]
    skip: usize,
    /// Take no more problems than this
    #[arg(long)]
    take: Option<usize>,
    /// The most rounds, or attempts, for one problem
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(2..))]
    tries: u32,
    #[arg(long, value_delimiter = ',', default_value = "once,retries,repair,auto")]
    ways: Vec<Way>,
    /// Flags of implement-loop that choose the agent, such as `--agent claude`
    #[arg(allow_hyphen_values = true)]
    flags: Vec<String>,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum Way {
    /// One attempt, taken at its word
    Once,
    /// New attempts that know nothing of each other, until the checks pass
    Retries,
    Repair,
    Auto,
}

#[derive(Clone, Copy)]
struct Try {
    /// The share of the held-out tests that pass.
    score: f64,
    definitions_met: usize,
    said_done: bool,
    rounds: u64,
    calls: u64,
    tokens: Option<u64>,
    seconds: f64,
}

pub fn run(args: &[String]) {
    let trial = Trial::parse_from(args);
    let all =
        if trial.set == "tasks" { problems::tasks() } else { problems::human_eval(&trial.set) };
    let chosen = all.iter().skip(trial.skip).take(trial.take.unwrap_or(usize::MAX));
    let results: Vec<_> = chosen.map(|problem| trial.solve(problem)).collect();
    println!(
        "| Of {} problems | Solved | Wrongly done | Held-out score | Calls | Tokens | Seconds |",
        results.len()
    );
    println!("|---|---|---|---|---|---|---|");
    for (index, way) in trial.ways.iter().enumerate() {
        let tries = || results.iter().map(|tries| tries[index]);
        let solved = tries().filter(|it| it.score == 1.0).count();
        let wrong = tries().filter(|it| it.said_done && it.score < 1.0).count();
        let score = tries().map(|it| it.score).sum::<f64>() * 100.0 / results.len() as f64;
        let calls: u64 = tries().map(|it| it.calls).sum();
        let tokens = tries().map(|it| it.tokens).sum::<Option<u64>>();
        let tokens = tokens.map_or("unknown".into(), |it| it.to_string());
        let seconds: f64 = tries().map(|it| it.seconds).sum();
        println!(
            "| {way:?} | {solved} | {wrong} | {score:.0}% | {calls} | {tokens} | {seconds:.0} |"
        );
    }
}

impl Trial {
    /// The result of each way.
    fn solve(&self, problem: &Problem) -> Vec<Try> {
        let project = start_of(problem);
        let first = self.run_loop(problem, &project, &["--rounds", "1"]);
        let go_on = |retry| {
            let (copy, rounds) = (with_the_users_agent(), (self.tries - 1).to_string());
            copy.sh(&format!("rm -rf .git; cp -R '{}/.' .", project.root.display()));
            let last =
                self.run_loop(problem, &copy, &["resume", "--rounds", &rounds, "--retry", retry]);
            Try { seconds: first.seconds + last.seconds, ..last }
        };
        let retry = |so_far: Try, _| {
            if so_far.said_done {
                return so_far;
            }
            let again = self.run_loop(problem, &start_of(problem), &["--rounds", "1"]);
            Try {
                rounds: so_far.rounds + again.rounds,
                calls: so_far.calls + again.calls,
                tokens: so_far.tokens.zip(again.tokens).map(|(a, b)| a + b),
                seconds: so_far.seconds + again.seconds,
                ..if again.definitions_met >= so_far.definitions_met { again } else { so_far }
            }
        };
        let work = |way: &Way| {
            let result = match way {
                Way::Once => Try { said_done: true, ..first },
                _ if first.said_done => first,
                Way::Retries => (1..self.tries).fold(first, retry),
                Way::Repair => go_on("repair"),
                Way::Auto => go_on("auto"),
            };
            let Try { score, said_done, rounds, calls, .. } = result;
            eprintln!(
                "{} {way:?}: score {score:.2}, done {said_done}, {rounds} rounds, {calls} calls",
                problem.name
            );
            result
        };
        self.ways.iter().map(work).collect()
    }

    fn run_loop(&self, problem: &Problem, project: &Project, args: &[&str]) -> Try {
        let flags = self.flags.iter().map(String::as_str).chain(["--land", "never", "--json"]);
        let started = Instant::now();
        let finished = project.run(&Vec::from_iter(args.iter().copied().chain(flags)));
        let seconds = started.elapsed().as_secs_f64();
        assert!([0, 3].contains(&finished.code), "{}: {}", problem.name, finished.stderr);
        let mut retro = project.command(env!("CARGO_BIN_EXE_retro"));
        let facts = &project.launch(retro.args(["--facts", "--json"])).wait().json()["facts"];
        let all = |list: &str| facts[list].as_array().unwrap().iter();
        let tokens = |role: &serde_json::Value| {
            Some(role["input_tokens"].as_u64()? + role["output_tokens"].as_u64()?)
        };
        Try {
            score: problem.score(project),
            definitions_met: all("definitions").filter(|it| it["state"] == "pass").count(),
            said_done: finished.code == 0,
            rounds: facts["rounds"].as_u64().unwrap(),
            calls: facts["agent_calls"].as_u64().unwrap(),
            tokens: all("roles").map(tokens).sum(),
            seconds,
        }
    }
}

/// Unlike a test's project, it has the caller's environment, since their agent needs its login.
fn with_the_users_agent() -> Project {
    let mut project = Project::empty("");
    project.patience = Duration::from_secs(24 * 3600);
    project.env = std::env::vars().collect();
    project.set("DONEWHEN_GATE", "checks").set("DONEWHEN_POLISH", "false");
    project.sh("git config user.name Trial; git config user.email trial@example.com");
    project
}

fn start_of(problem: &Problem) -> Project {
    let project = with_the_users_agent();
    for (path, bytes) in &problem.files {
        project.write(path.to_str().unwrap(), bytes);
    }
    project.commit();
    project
}
