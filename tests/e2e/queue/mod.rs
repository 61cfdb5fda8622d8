//! `implement-loop queue`.

mod crashes;

use rustix::process::Signal;
use serde_json::Value;

use crate::harness::{Project, has, wait_until};
use crate::helpers::remote::WAIT;

const MAKE: &str = r#"touch $(grep -o 'made-[a-z]' "$PROMPT" | head -n 1); echo COST 0.40 >&2"#;

/// Commits a brief `NAME.md` for each job, given as its name, the lines under its title, and more for its check.
fn with_jobs(jobs: &[(&str, &str, &str)]) -> Project {
    let mut project = Project::new();
    for (name, options, more) in jobs {
        let check = format!("test -f made-{name}\n{more}");
        project.write(
            &format!("{name}.md"),
            format!("# Job {name}\n{options}\n\n### D1: Made\n```sh check\n{check}\n```\n"),
        );
    }
    project.set("DONEWHEN_POLISH", "false").commit().builder(MAKE);
    project
}

fn plain(names: &[&'static str]) -> Project {
    with_jobs(&Vec::from_iter(names.iter().map(|name| (*name, "", ""))))
}

fn outcomes(list: &Value) -> String {
    Vec::from_iter(list.as_array().unwrap().iter().map(|run| run["outcome"].as_str().unwrap()))
        .join(" ")
}

fn landed(project: &Project) -> String {
    project.sh("git log --reverse --format=%s --grep=^Implement-Loop: main --").replace('\n', ", ")
}

#[test]
fn briefs_run_in_order_but_for_after_and_keep_each_others_promises() {
    let project = with_jobs(&[
        ("a", "", ""),
        ("b", "", ""),
        ("c", "- Keeps: a.md", ""),
        ("d", "- After: b.md", ""),
    ]);
    let list = project.result(&["queue", "c.md", "b.md", "a.md", "./b.md"], 0);
    assert_eq!(
        (outcomes(&list), landed(&project)),
        ("done done done".into(), "Job b, Job a, Job c".into())
    );
    assert_eq!(
        list[0]["definitions"][1]["id"],
        format!("{}/D1", list[2]["stamp"].as_str().unwrap())
    );
    // By now, landing has removed the file that it names.
    project.run(&["queue", "d.md"]).exits(0).says("1 of 1 done");
}

#[test]
fn a_stuck_or_refused_brief_holds_up_only_those_that_need_it() {
    let broken_setup = "## Setup\n```sh\ntest -f ../ready || test -f \"$T/ready\"\n```";
    let project = with_jobs(&[
        ("a", "", "false"),
        ("b", broken_setup, ""),
        ("c", "- After: a.md", ""),
        ("d", "", ""),
    ]);
    project.write("code", "").commit();
    let finished =
        project.run(&["queue", "a.md", "b.md", "c.md", "d.md", "--rounds", "1", "--json"]);
    assert_eq!(
        outcomes(&finished.exits(3).says("skipped: it needs a.md").json()),
        "round-limit paused skipped done"
    );
    has(&project.run(&["status"]).stdout, "implement-loop queue --resume");

    project.sh(r#"touch "$T/ready""#);
    assert_eq!(
        outcomes(&project.result(&["queue", "--resume"], 3)),
        "round-limit done skipped done"
    );
    assert_eq!(project.calls_of("builder"), 3);
}

#[test]
fn one_budget_and_one_time_cover_all_of_it() {
    let project = plain(&["a", "b", "c", "d"]);
    let list = project.result(&["queue", "a.md", "b.md", "c.md", "d.md", "--budget", "1"], 3);
    assert_eq!(
        (outcomes(&list), project.calls_of("builder")),
        ("done done cost-limit skipped".into(), 3)
    );
    assert_eq!(list[3]["reason"], "no budget is left");
    assert_eq!(
        outcomes(&project.result(&["queue", "--resume", "--budget", "5"], 0)),
        "done done done done"
    );
    assert_eq!(project.calls_of("builder"), 4);

    let project = plain(&["a", "b"]);
    let list = project.builder("sleep 600").result(&["queue", "a.md", "b.md", "--time", "2s"], 3);
    assert_eq!(outcomes(&list), "time-limit skipped");
}

#[test]
fn every_problem_is_named_before_any_call() {
    let project = with_jobs(&[
        ("a", "- After: b.md", ""),
        ("b", "- After: a.md", ""),
        ("c", "- After: gone.md, e.md", ""),
        ("e", "", ""),
    ]);
    project.write("d.md", "# Job d\n### D1: No check\n");
    let refused = project.run(&["queue", "a.md", "b.md", "c.md", "d.md", "f.md"]);
    refused
        .exits(2)
        .says("circle through a.md")
        .says("gone.md, which has not landed done; there is no such file");
    refused
        .says("e.md, which has not landed done; add it")
        .says("d.md has the errors above")
        .says("f.md does not exist");
    project.run(&["queue", "--resume"]).exits(2).says("has no queue");
    assert!(project.calls().is_empty());
}

#[test]
fn runs_go_side_by_side_and_a_conflict_is_merged() {
    let project = plain(&["a", "b"]);
    project.builder(&format!(
        r#"if grep -q '^<<<<<<< ' README.md; then echo both > README.md; exit; fi
        {MAKE}; echo made-* > README.md; touch "$T/at-$$"
        until [ $(ls "$T" | grep -c ^at-) = 2 ]; do sleep 0.05; done"#
    ));
    assert_eq!(
        outcomes(&project.result(&["queue", "a.md", "b.md", "--jobs", "2"], 0)),
        "done done"
    );
    assert_eq!((project.read("README.md"), project.landed().len()), ("both\n".into(), 2));
}

#[test]
fn a_detached_queue_stays_on_its_branch_and_can_be_watched_stopped_and_resumed() {
    let project = plain(&["a", "b"]);
    project
        .builder(&format!("{WAIT}; {MAKE}"))
        .run(&["queue", "a.md", "b.md", "--detach"])
        .exits(0);
    project.wait_for("waiting");
    project.run(&["queue", "--resume"]).exits(2).says("already running");
    project.run(&["status"]).says("0 of 2 done").says("b.md Job b  waiting");
    let watching = project.start(&["watch"]);
    project.run(&["stop"]).exits(0).says("starts nothing more");
    project.sh(r#"git switch -qc elsewhere; git rm -q b.md; git commit -qm Mine; touch "$T/go""#);

    watching.wait().exits(3).says("skipped: you stopped the queue");
    project.run(&["queue", "--resume"]).exits(0);
    assert_eq!(
        (landed(&project), project.sh("git log -1 --format=%s")),
        ("Job a, Job b".into(), "Mine".into())
    );
    project.run(&["clean"]).exits(0).says("cleaned queue");
}

#[test]
fn a_signal_ends_its_runs_and_resume_all_goes_on_with_the_queue() {
    for signal in [Signal::INT, Signal::KILL] {
        let project = plain(&["a", "b"]);
        project.builder(&format!("once first && {{ {WAIT}; }}; {MAKE}"));
        let running = project.start(&["queue", "a.md", "b.md"]);
        project.wait_for("waiting");
        running.signal(signal);
        running.wait().exits(128 + signal.as_raw());
        wait_until("the last process", || !project.has_processes());
        project.run(&["clean"]).says("kept    queue");

        assert_eq!(outcomes(&project.result(&["resume", "--all"], 0)), "done done");
        assert_eq!(project.result(&["history"], 0).as_array().unwrap().len(), 2);
    }
}
