//! The time to make a run's first checkout, history and all, beside `git worktree add`.

use std::sync::Arc;
use std::time::Instant;

use donewhen_shared::checkout::Checkouts;
use donewhen_shared::env::Env;
use donewhen_shared::git::Repo;
use donewhen_shared::process::Runner;

use crate::rig::{median, repository};

const FILES: usize = 20_000;
/// The two take turns, so that a slow minute of the machine falls on both.
const TURNS: usize = 9;

pub fn run() {
    let project = repository(FILES);
    project.brief(&["false"]);
    let repo = Repo::discover(&project.root, &Env::new(&project.env), &Runner::default()).unwrap();
    let (start, reserved) = (repo.resolve("HEAD").unwrap(), ["deliverable.md"]);
    let base = repo.without(&repo.tree_of(start.as_ref()).unwrap(), &reserved).unwrap();
    let (mut bare, mut ours) = (Vec::new(), Vec::new());
    // Nothing is removed until the end, since a file system is slow just after a large removal.
    for turn in 0..TURNS {
        let began = Instant::now();
        let worktree = project.scratch.join(format!("linked-{turn}"));
        repo.git(&["worktree", "add", "--quiet", "--detach"]).args([worktree]).run().unwrap();
        bare.push(began.elapsed().as_secs_f64() * 1000.0);

        let began = Instant::now();
        let folder = project.scratch.join(format!("own-{turn}"));
        let checkouts =
            Checkouts::new(&repo, Arc::default(), &base, start.as_ref(), &reserved, folder);
        checkouts.unwrap().kept("work", &base).unwrap();
        ours.push(began.elapsed().as_secs_f64() * 1000.0);
    }
    let (bare, ours) = (median(&bare), median(&ours));
    println!("| Files | `git worktree add` | A checkout | Ratio |\n|---|---|---|---|");
    println!("| {FILES} | {bare:.0} ms | {ours:.0} ms | {:.2} |", ours / bare);
}
