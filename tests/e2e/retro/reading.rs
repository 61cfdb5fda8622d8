//! The run branch is all that a retro needs, and what the agent gets of it is bounded.

use rustix::process::Signal;
use serde_json::json;

use super::{GAP, RETRO, field_of_each, finding, project, stuck_run};
use crate::harness::{Project, has, lacks};

#[test]
fn a_cost_that_some_call_did_not_report_is_a_lower_bound() {
    let project = Project::new();
    project.brief(&["test -f answer"]).builder("touch answer; echo 'COST 0.5' >&2");
    project.run(&["--no-polish"]).exits(0);

    project.retro(&["--facts"]).says("2 agent calls, for at least $0.50");
}

#[test]
fn the_facts_need_no_agent() {
    let mut project = project();
    project.retro(&[]).exits(2).says("this repository has no run");
    project.retro(&["--all"]).exits(2).says("this repository has no run");
    stuck_run(&project);
    project.env.remove("DONEWHEN_AGENT_COMMAND");

    let page = project.retro(&["--facts"]);
    let result = project.retro_json(&["--facts", &project.run_branch()]);

    page.exits(0).says("0 of 1 definition met after 3 rounds").says("3 agent calls, for $1.50");
    page.says("D1 Statement 1  ✗ ✗ ✗ ✗  stuck").says("In rounds 1-3, no file changed ($1.50)");
    assert_eq!(result["findings"], json!([]));
    let definition = &result["facts"]["definitions"][0];
    assert_eq!(definition["verdicts"], json!(["fail", "fail", "fail", "fail"]));
    assert_eq!((&definition["cost_usd"], &definition["input_tokens"]), (&json!(1.5), &json!(null)));
    project.retro(&["--agent", "claude"]).exits(2).says("`retro --facts` needs no agent");
    project.retro(&["20200101-000000"]).exits(2).says("there is no run 20200101-000000");
    project.retro(&["--facts", "--patch"]).exits(2);
}

#[test]
fn a_fresh_clone_will_do_even_a_shallow_one() {
    let mut project = project();
    project.brief(&["echo 'wanted two'\ntest -f 2"]).builder("touch $LOOP_ROUND").run(&[]).exits(0);
    project.set_findings(&[finding(
        "deliverable",
        "wanted two",
        ["deliverable.md", "-f 2", "-f 1"],
    )]);
    let (facts, origin) = (project.retro_json(&["--facts"]), project.root.clone());
    let commits = project.sh(&format!("git rev-list --count {}", project.run_branch()));
    let shallow = format!("--no-single-branch --depth {}", commits.parse::<u32>().unwrap() - 1);

    for (name, options) in [("whole", ""), ("shallow", &shallow)] {
        project
            .sh(&format!("git clone -q --no-local {options} '{}' \"$T/{name}\"", origin.display()));
        project.root = project.scratch.join(name);
        assert_eq!(project.sh("git branch --list 'implement-loop/*'"), "");
        assert_eq!(project.retro_json(&["--facts"]), facts);
        project.retro(&[]).exits(0).says("The new check would have passed round 1.");
        project.apply_patch();
    }
    let tips = "--no-local --no-single-branch --depth 1";
    project.sh(&format!("git clone -q {tips} '{}' \"$T/tips\"", origin.display()));
    project.root = project.scratch.join("tips");
    project.retro(&[]).exits(0).says("+ test -f 1").says("`git fetch --unshallow` gets it");
}

#[test]
fn a_run_that_died_can_be_read() {
    let project = project();
    project.brief(&[r"printf 'caf\303 \377\000 \033[31mred 語\n'; test -f done"]);
    project.builder(r#"once first || { touch "$T/working"; sleep 600; }"#);
    let running = project.start(&[]);
    project.wait_for("working");
    running.signal(Signal::KILL);
    running.wait();
    project.set_findings(&[finding("model", "red 語", [""; 3])]);

    let result = project.retro_json(&[]);

    assert_eq!(result["facts"]["outcome"], "interrupted");
    assert_eq!(result["facts"]["definitions"][0]["verdicts"], json!(["fail", "fail"]));
    assert_eq!(field_of_each(&result["findings"], "quote"), ["red 語"]);
}

#[test]
fn the_agent_gets_a_little_of_everything_however_much_there_is() {
    let mut project = project();
    let filler =
        |name: &str| format!("{name} begins\n{}{name} ends\n", "Some words. \n".repeat(15_000));
    project
        .set("API_TOKEN", "hunter2-hunter2")
        .write("deliverable.assets/interview.md", filler("Talk"));
    project.write("AGENTS.md", format!("hunter2-hunter2\n{}", filler("Rules")));
    project.write(".donewhen/skills/builder.md", filler("Skill"));
    project.write(".donewhen/skills/retro.md", "Answer in French.");
    project.brief_with(&filler("Prose"), &["seq 3000\necho \"the gap $(cat n)\"\nfalse"]);
    project.builder(r#"echo "is $LOOP_ROUND" > n; seq 2000; echo "Builder $LOOP_ROUND here.""#);
    project.run(&["--rounds", "12"]).exits(3);
    project.set_findings(&[]);

    for (options, most) in [(&[][..], 125_000), (&["--context", "16000"], 37_000)] {
        project.retro(options).exits(0).says("No findings.");
        let prompt = project.prompt("retro", 0);
        assert!(prompt.len() < most, "{}", prompt.len());
        for part in [
            "Answer in French.",
            "round-limit",
            "Talk ends",
            "Prose begins",
            "seq 3000",
            "Skill ends",
            "Rules ends",
            "Builder 12 here.",
            "the gap is 12",
        ] {
            has(&prompt, part);
        }
        lacks(&prompt, "hunter2");
    }
}

#[test]
fn an_interrupted_retro_ends_its_agent() {
    let project = project();
    stuck_run(&project);
    project.role("retro", r#"echo $$ > "$T/pid"; touch "$T/thinking"; sleep 600"#);
    let running = project.launch(&mut project.command(RETRO));
    project.wait_for("thinking");
    running.signal(Signal::TERM);

    running.wait().exits(143).says(GAP);
    project.sh(r#"! kill -0 "$(cat "$T/pid")""#);
}
