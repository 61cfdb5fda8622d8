//! What a brief hands on beside its definitions: assumptions, and the promises of earlier runs.

use crate::harness::{Project, has, states};

const QUICK: [&str; 3] = ["--no-polish", "--gate", "checks"];

/// Lands a brief whose one check needs `name`, by a script among its assets. Returns the stamp.
fn land(project: &Project, name: &str, under_title: &str, builder: &str) -> String {
    write(project, name, under_title);
    project.builder(builder).result(&QUICK, 0)["stamp"].as_str().unwrap().to_owned()
}

fn write(project: &Project, name: &str, under_title: &str) {
    project.write("deliverable.assets/check.sh", format!("ls {name}"));
    project.brief_with(under_title, &[r#"sh "$ASSETS/check.sh""#]);
}

#[test]
fn an_assumption_is_a_concern_of_the_run_and_no_demand() {
    let project = Project::new();
    let sections = "## Assumptions\n- Empty values\n  count as unset.\n- Names are ASCII.";
    project.brief_with(sections, &["test -f answer"]).builder("touch answer");

    let result = project.result(&[], 0);

    let concern = serde_json::json!({"definition": null, "kind": "assumption", "text": "Empty values count as unset."});
    assert_eq!((&result["concerns"][0], project.calls_of("gate")), (&concern, 1));
    has(&project.sh("git log -1 --format=%b"), "- assumption: Names are ASCII.");
}

#[test]
fn kept_promises_are_guards_with_their_own_assets_and_folder_and_are_handed_on() {
    let project = Project::new();
    project.write("web/index", "");
    let first = land(&project, "one", "- Folder: web", "touch web/one");
    let second = land(&project, "two", &format!("- Keeps: {first}"), "touch two");
    project.sh(&format!("git branch -qD implement-loop/{first}"));
    write(&project, "three", &format!("- Keeps: {second}"));
    project.builder("touch three; if once wreck; then rm web/one; else touch web/one; fi");

    let broken = project.result(&["--rounds", "1"], 3);

    assert_eq!((states(&broken).as_str(), project.landed().len()), ("pass pass fail", 2));
    assert_eq!(broken["definitions"][2]["id"], format!("{first}/D1"));
    project.sh(&format!("git branch -qD implement-loop/{second}"));
    project.run(&["resume", "--rounds", "1"]).exits(0);
    has(
        &project.prompt("builder", 2),
        &format!("{first}/D1 passed at the start, and is now broken"),
    );
    assert_eq!(project.sh("echo $(git ls-files)"), "README.md three two web/index web/one");
    project.launch(&mut project.command(env!("CARGO_BIN_EXE_retro"))).wait().says(&first);
}

#[test]
fn a_kept_statement_is_not_masked_for_quoting_a_local_spec() {
    let (project, statement) = (Project::new(), "Amounts are exact to the cent, and never rounded");
    project.write(".gitignore", "spec.md\n").write("deliverable.assets/spec.md", statement);
    let brief = format!("# One\n### D1: {statement}\n```sh check\nls one\n```\n");
    project.write("deliverable.md", brief).commit();
    let first = &project.builder("touch one").result(&QUICK, 0)["stamp"];

    land(&project, "two", &format!("- Keeps: {}", first.as_str().unwrap()), "touch two");

    has(&project.sh("git log -1 --format=%b"), "/D1: Amounts are exact to the cent");
}

#[test]
fn a_kept_promise_brings_its_setup_and_its_protected_files_and_must_hold_at_the_start() {
    let project = Project::new();
    let sections = "## Setup\n```sh\ntouch installed\n```\n## Protected\n- wanted";
    project.write("wanted", "good\n").brief_with(sections, &["ls installed; grep -f wanted got"]);
    let first =
        project.builder("echo good > got").result(&QUICK, 0)["stamp"].as_str().unwrap().to_owned();
    write(&project, "two", &format!("- Keeps: {first}\n## Setup\n```sh\ntouch other\n```"));

    let result =
        project.builder("touch two; echo bad > got; cp got wanted").result(&["--rounds", "1"], 3);

    assert_eq!((states(&result).as_str(), project.landed().len()), ("pass fail", 1));
    project
        .write("got", "bad\n")
        .commit()
        .run(&[])
        .exits(2)
        .says("cannot be kept, since it fails already");
}

#[test]
fn a_kept_runs_local_files_stay_out_of_every_commit() {
    let project = Project::new();
    project
        .write(".git/info/exclude", "/deliverable.assets/private\ninterview.md\n")
        .write("deliverable.assets/interview.md", "");
    project
        .write("deliverable.assets/private", "PRIVATE-FIGURES\n")
        .brief(&[r#"test -s "$ASSETS/private"; ls one"#]);
    let first =
        project.builder("touch one").result(&QUICK, 0)["stamp"].as_str().unwrap().to_owned();
    project.sh("rm -rf deliverable.assets");

    land(&project, "two", &format!("- Keeps: {first}"), "touch two");

    assert_eq!(project.sh("git log --all -p | grep -c PRIVATE-FIGURES || true"), "0");
}

#[test]
fn keeping_an_unknown_run_is_refused_before_anything_is_made() {
    let project = Project::new();
    write(&project, "one", "- Keeps: 20260101-120000");
    project.run(&[]).exits(2).says("`Keeps` cannot be used");
    project
        .launch(project.command(env!("CARGO_BIN_EXE_deliverable")).arg("check"))
        .wait()
        .exits(2)
        .says("`Keeps` cannot be used");
    assert_eq!(project.run_branch(), "");
}

#[test]
fn verify_all_checks_each_promise_of_every_landed_run_once() {
    let project = Project::new();
    project.run(&["verify", "--all"]).exits(3).says("Nothing was verified");
    let first = land(&project, "one", "", "touch one");
    land(&project, "two", &format!("- Keeps: {first}"), "touch two");
    project.run(&["verify", "--all"]).exits(0);
    land(&project, "three", "", "touch three; rm one");

    project.run(&["verify"]).exits(0);
    let all = project.result(&["verify", "--all"], 3);

    assert_eq!(
        Vec::from_iter(all.as_array().unwrap().iter().map(states)),
        ["fail", "pass", "pass"]
    );
}

#[test]
fn a_spec_or_a_screenshot_with_no_browser_is_refused_with_the_way_on() {
    let project = Project::new();
    project.write(
        "deliverable.md",
        "# Export\n\n## Acceptance criteria\n- [ ] Orders export as CSV\n",
    );
    project.run(&[]).exits(2).says("deliverable --from");
    project.write(
        "deliverable.md",
        "# Page\n## Serve\n```sh\nserve\n```\n### D1: Neat\n```screenshot\nurl: /\n```\n",
    );
    project.run(&["--browser", "netscape"]).exits(2).says("the browser `netscape` was not found");
    assert_eq!((project.run_branch().as_str(), project.calls().len()), ("", 0));
}
