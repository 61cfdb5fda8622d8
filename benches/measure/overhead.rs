//! The time from one builder's exit to the next one's start: one check and one commit a round.

use serde_json::json;

use crate::harness::Project;
use crate::rig::{INSTANT_BUILDER, check_for, gaps, median, repository, run_loop};

const ROUNDS: usize = 30;
/// The tools take turns, so that a slow minute of the machine falls on all of them.
const TURNS: usize = 3;

pub fn run(loopd: Option<&str>) {
    println!(
        "| Files | Bare git | implement-loop | loopd | Ratio to loopd |\n|---|---|---|---|---|"
    );
    for files in [100, 20_000] {
        let (mut bare, mut ours, mut theirs) = (Vec::new(), Vec::new(), Vec::new());
        let measure = |play: &dyn Fn(&Project)| {
            let project = repository(files);
            play(&project);
            let gaps = gaps(&project);
            assert_eq!(gaps.len(), ROUNDS - 1);
            gaps
        };
        for _ in 0..TURNS {
            bare.extend(measure(&bare_git));
            ours.extend(measure(&implement_loop));
            theirs.extend(loopd.into_iter().flat_map(|it| measure(&|project| peer(project, it))));
        }
        let (bare, ours) = (median(&bare), median(&ours));
        let theirs = loopd.map(|_| median(&theirs));
        let theirs = theirs.map_or("- | -".into(), |it| format!("{it:.0} ms | {:.2}", ours / it));
        println!("| {files} | {bare:.0} ms | {ours:.0} ms | {theirs} |");
    }
}

fn bare_git(project: &Project) {
    project.write("../scratch/instant.sh", INSTANT_BUILDER).sh(&format!(
        r#"for round in $(seq {ROUNDS}); do
            bash "$T/instant.sh"; git add -A && git commit -qm "Round $round"
        done"#
    ));
}

fn implement_loop(project: &Project) {
    run_loop(project.brief(&[&check_for(ROUNDS)]), INSTANT_BUILDER, ROUNDS);
}

/// loopd gets a plan of one step a round from a stand-in for Claude Code, which answers by the
/// schema that it is asked for. Its optional calls are off.
fn peer(project: &Project, program: &str) {
    let step = |round| {
        let step = json!({
            "id": format!("s{round}"), "goal": "Count up", "acceptance_criteria": ["It counted"],
            "verify": [format!("read -r count < progress; test $count -ge {round}")],
        });
        json!({"op": "add", "step": step})
    };
    let plan = json!((1..=ROUNDS).map(step).collect::<Vec<_>>());
    let claude = format!(
        r#"#!/usr/bin/env bash
answer() {{ echo '{{"session_id":"s","result":"","structured_output":{{"reasoning":"So",'"$1"'}}}}'; }}
case "$*" in
*'"enum": ["plan"'*) answer '"verdict":"plan","plan_mutations":{plan}' ;;
*'"enum": ["dispatch"'*) answer '"verdict":"dispatch","next_prompt":"Count up"' ;;
*'"enum": ["accept"'*) answer '"verdict":"accept","commit_message":"Count up"' ;;
*'"enum": ["task_complete"'*) answer '"verdict":"task_complete","final_verify":["test -s progress"]' ;;
*) {INSTANT_BUILDER} answer '"summary":"Counted"' ;;
esac"#
    );
    project.write("../scratch/bin/claude", claude);
    // Its `loopd` command is for people; the engine beside it runs unattended.
    let python = std::path::absolute(program).unwrap().with_file_name("python");
    let mut command = project.command(python);
    command.args(["-m", "orchestrator.run", "--repo", ".", "--no-forecast", "--yes", "Count up"]);
    command.env("CHECKPOINT_EVERY_REVIEWS", "1000").env("HANDOVER_BYTES_CAP", "100000000");
    for feature in ["ARCHITECTURE_ENABLED", "GITHUB_ENABLED", "CONFIDENCE_ENABLED"] {
        command.env(feature, "0");
    }
    project.launch(&mut command).wait().exits(0);
}
