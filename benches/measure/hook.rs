//! What the stop hook costs an agent in a project where it is not armed.

use std::fs::File;
use std::process::Stdio;
use std::time::Instant;

use crate::rig::{median, repository};

pub fn run() {
    let project = repository(20_000);
    project.write("../scratch/event", serde_json::json!({"cwd": project.root}).to_string());
    let times = [(); 101].map(|()| {
        let mut command = project.command(env!("CARGO_BIN_EXE_implement-loop"));
        command.args(["hook", "stop"]).stdin(File::open(project.scratch.join("event")).unwrap());
        let started = Instant::now();
        assert!(command.stdout(Stdio::null()).status().unwrap().success());
        started.elapsed().as_secs_f64() * 1000.0
    });
    println!("`hook stop`, not armed: {:.1} ms.", median(&times));
}
