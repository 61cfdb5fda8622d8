//! The crash sweep: a run with an architect, parallel builders, a conflict, a judge and polish
//! is killed, then resumed. `CRASH_SWEEP=full` makes it the long one.

use std::time::{Duration, Instant};

use rustix::process::Signal;

use crate::harness::{Project, wait_until};

const BRIEF: &str = "# The job
### D1: One\n```sh check\ntest -f D1\n```
### D2: Two\n```sh check\ntest -f D2\n```
### D3: Three\n```sh capture\necho \"draft $(cat D3)\"\n```\n";

/// Kills the run before or after one of the git commands that store a step or land the commit.
const GIT: &str = r#"#!/bin/sh
case " $* " in *" fast-import "* | *" --ff-only "*) ;; *) exec "$T/git" "$@" ;; esac
boundary() {
    echo >> "$T/boundaries"
    [ "$(wc -l < "$T/boundaries")" -eq "${CRASH_AT:-0}" ] || return 0
    kill -9 "$(cat "$T/pid")"
    exit 1
}
boundary; "$T/git" "$@" || exit; boundary
"#;

const SHOW_USER_WORK: &str =
    "git status --short; git diff; git diff --cached; git stash list; cat mine";

fn is_full() -> bool {
    std::env::var("CRASH_SWEEP").is_ok_and(|it| it == "full")
}

fn project() -> Project {
    let mut project = Project::new();
    project.set("DONEWHEN_JOBS", "2").write("deliverable.md", BRIEF).commit();
    project.sh("echo stashed > README.md; git stash -q; echo staged > README.md; git add README.md
        echo unstaged > README.md; echo untracked > mine");
    project.role("all", "sleep 600 &");
    let task = |id| format!(r#"{{"definitions":["{id}"],"order":""}}"#);
    let tasks = ["D1", "D2", "D3"].map(task).join(",");
    project.role("architect", &format!(r#"echo '{{"tasks":[{tasks}]}}'"#));
    project.builder(
        "echo $LOOP_ROUND > $LOOP_DEFINITIONS; [ $LOOP_DEFINITIONS = D3 ] || echo D[12] > list",
    );
    project.role(
        "judge",
        r#"grep -rq 'draft 2' . "$PROMPT" && score=9 || score=4
        echo '{"evidence":"read it","score":'$score',"gap":"go on"}'"#,
    );
    project.role("simplifier", "echo tidy > tidy");
    project
}

/// The result of a run that was not killed, which each resumed run must match.
struct ReferenceRun {
    tree: String,
    calls: usize,
    boundaries: usize,
    took: Duration,
}

impl ReferenceRun {
    fn run() -> Self {
        let (project, started) = (with_boundaries(), Instant::now());
        let finished = project.run(&["--json"]);
        let result = finished.exits(0).says("conflict").json();
        assert_eq!((&result["rounds"], &result["polish"]), (&2.into(), &"kept".into()));
        Self {
            took: started.elapsed(),
            tree: project.sh("git rev-parse 'main^{tree}'"),
            calls: project.calls().len(),
            boundaries: project.noted("boundaries").lines().count(),
        }
    }

    fn assert_resume_matches(&self, project: &Project, users: &str, crash: &str) {
        let has_begun = !project.run_branch().is_empty();
        let finished = project.run(if has_begun { &["resume"] } else { &[] });
        assert_eq!(finished.code, 0, "{crash}: {finished:?}");
        assert_eq!(project.sh("git rev-parse 'main^{tree}'"), self.tree, "{crash}");
        assert_eq!(project.sh("git rev-list --count main"), "3", "{crash}");
        assert_eq!(project.sh("git fsck --strict --no-dangling 2>&1"), "", "{crash}");
        assert_eq!(project.sh(SHOW_USER_WORK), users, "{crash}");
        // Only the calls that were running are repeated, and at most two run at once.
        assert!(project.calls().len() <= self.calls + 2, "{crash}: {:?}", project.calls());
        wait_until(&format!("{crash}: the last process"), || !project.has_processes());
    }
}

fn with_boundaries() -> Project {
    let project = project();
    project.sh(r#"mv "$T/bin/git" "$T/git""#);
    project.write("../scratch/bin/git", GIT);
    project
}

#[test]
fn killed_at_a_step_boundary() {
    let reference = ReferenceRun::run();
    assert!(reference.boundaries > 30);
    // Every third boundary falls before and after a step in turn. The landing is always tested.
    let due = |at: &usize| is_full() || at.is_multiple_of(3) || at + 4 > reference.boundaries;
    for at in (1..=reference.boundaries).filter(due) {
        let project = with_boundaries();
        let users = project.sh(SHOW_USER_WORK);
        let mut command = project.command("sh");
        command.args(["-c", r#"echo $$ > "$T/pid"; exec "$0""#]).env("CRASH_AT", at.to_string());
        project.launch(command.arg(env!("CARGO_BIN_EXE_implement-loop"))).wait().exits(137);
        reference.assert_resume_matches(&project, &users, &format!("boundary {at}"));
    }
}

#[test]
fn killed_at_a_random_moment() {
    let (reference, mut random) = (ReferenceRun::run(), fastrand::Rng::with_seed(1));
    let (wanted, mut hits) = (if is_full() { 200 } else { 10 }, 0);
    let mut span = reference.took;
    while hits < wanted {
        let project = project();
        let users = project.sh(SHOW_USER_WORK);
        let signal = random.choice([Signal::KILL, Signal::KILL, Signal::KILL, Signal::TERM]);
        let moment = span.mul_f64(random.f64());
        let running = project.start(&[]);
        std::thread::sleep(moment);
        running.signal(signal.unwrap());
        if running.wait().code > 128 {
            hits += 1;
        } else {
            // It had ended already, so runs are quicker than the one that was timed.
            span = span.mul_f64(0.9);
        }
        reference.assert_resume_matches(&project, &users, &format!("{signal:?} at {moment:?}"));
    }
}
