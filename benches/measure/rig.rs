//! A repository of a given size, and a builder that takes no time.

use std::time::Duration;

use crate::harness::{Finished, Project};

/// Counts up in a tracked file, and notes when it began and ended. It starts no process.
pub const INSTANT_BUILDER: &str = r#"began=$EPOCHREALTIME
read -r count < progress
echo $((count + 1)) > progress
echo "$began $EPOCHREALTIME" >> "$T/times"
"#;

/// Small source files, a hundred to a folder, committed and packed as after a clone.
pub fn repository(files: usize) -> Project {
    let mut project = Project::empty("");
    project.patience = Duration::from_secs(4 * 3600);
    project.sh("git config --global gc.auto 0");
    for number in 1..files {
        let path = format!("src/{}/{}/{number}.py", number / 10_000, number / 100);
        project.write(&path, format!("VALUE = {number}\n").repeat(20));
    }
    project.write("progress", "0\n").commit().sh("git gc --quiet");
    project
}

/// A check with a new gap each round, which passes at the last.
pub fn check_for(rounds: usize) -> String {
    format!("read -r count < progress\necho \"at $count\"\ntest $count -ge {rounds}")
}

/// Runs the loop with bash for an agent, which finds the loop's process id in `$T/pid`.
pub fn run_loop(project: &Project, agent: &str, rounds: usize) -> Finished {
    project.write("../scratch/instant.sh", agent);
    let mut command = project.command("sh");
    command.args(["-c", r#"echo $$ > "$T/pid"; exec "$@""#, "sh"]);
    command.args([env!("CARGO_BIN_EXE_implement-loop"), "--gate", "checks", "--no-polish"]);
    command.args(["--agent-command", r#"exec bash "$T/instant.sh""#]);
    let finished = project.launch(command.args(["--rounds", &rounds.to_string()])).wait();
    finished.exits(0);
    finished
}

/// The lines of numbers in a file under `$T`.
pub fn numbers(project: &Project, file: &str) -> Vec<Vec<f64>> {
    let line = |line: &str| line.split_whitespace().map(|it| it.parse().unwrap()).collect();
    project.noted(file).lines().map(line).collect()
}

/// Milliseconds from each builder's exit to the next one's start.
pub fn gaps(project: &Project) -> Vec<f64> {
    numbers(project, "times").windows(2).map(|pair| (pair[1][0] - pair[0][1]) * 1000.0).collect()
}

pub fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[sorted.len() / 2]
}
