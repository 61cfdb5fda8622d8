//! What a queue adds to each of its runs, and how `status` does with many stored runs.

use std::time::Instant;

use crate::harness::Project;
use crate::probe::megabytes;
use crate::rig::{median, numbers, repository};

const BRIEFS: usize = 100;
const SINGLE_RUNS: usize = 15;
const STORED_RUNS: usize = 1000;
const QUICK: [&str; 3] = ["--gate", "checks", "--no-polish"];
/// Also notes the resident memory of the process that `$T/pid` names.
const BUILDER: &str = r#"touch $(grep -o 'made-[0-9]*' "$PROMPT" | head -n 1)
sed -n 's/^VmRSS:[^0-9]*\([0-9]*\).*/\1/p' "/proc/$(cat "$T/pid")/status" >> "$T/memory""#;

pub fn run() {
    let (project, names) = with_briefs();
    let single =
        median(&Vec::from_iter(names[..SINGLE_RUNS].iter().map(|it| seconds(&project, &[it]))));
    let (project, names) = with_briefs();
    let each = seconds(
        &project,
        &Vec::from_iter(["queue"].into_iter().chain(names.iter().map(|it| &**it))),
    ) / BRIEFS as f64;
    println!(
        "A single run: {single:.2} s. In a queue of {BRIEFS}: {each:.2} s, or {:.2} times that.",
        each / single
    );
    let memory = numbers(&project, "memory");
    let [tenth, last] = [9, BRIEFS - 1].map(|at| megabytes(memory[at][0]));
    println!("The queue's memory: {tenth:.1} MB at its tenth brief, and {last:.1} MB at its last.");
    copy_into_the_past(&project);
    println!(
        "`status` with {STORED_RUNS} runs: {:.0} ms.",
        1000.0
            * median(&[(); 9].map(|()| {
                let started = Instant::now();
                project.run(&["status"]).exits(0);
                started.elapsed().as_secs_f64()
            }))
    );
}

fn with_briefs() -> (Project, Vec<String>) {
    let (project, names) =
        (repository(100), Vec::from_iter((0..BRIEFS).map(|it| format!("briefs/{it}.md"))));
    for (number, name) in names.iter().enumerate() {
        project.write(
            name,
            format!("# Job {number}\n### D1: Made\n```sh check\ntest -f made-{number}\n```\n"),
        );
    }
    project.commit().builder(BUILDER);
    (project, names)
}

fn seconds(project: &Project, args: &[&str]) -> f64 {
    let (mut command, started) = (project.command("sh"), Instant::now());
    command.args([
        "-c",
        r#"echo $$ > "$T/pid"; exec "$0" "$@""#,
        env!("CARGO_BIN_EXE_implement-loop"),
    ]);
    project.launch(command.args(args).args(QUICK)).wait().exits(0);
    started.elapsed().as_secs_f64()
}

/// Gives a run's branch and folder more stamps, ten to a day.
fn copy_into_the_past(project: &Project) {
    let branch = project.run_branch();
    let stamp =
        |it: usize| format!("2020{:02}{:02}-1200{:02}", it / 280 + 1, it / 10 % 28 + 1, it % 10);
    let stamps = Vec::from_iter((0..STORED_RUNS - BRIEFS).map(stamp)).join(" ");
    project.sh(&format!(
        "cd .git/donewhen/runs; for stamp in {stamps}; do cp -R {} $stamp; echo create refs/heads/implement-loop/$stamp {branch}; done |
        git update-ref --stdin",
        branch.replace("implement-loop/", "")
    ));
}
