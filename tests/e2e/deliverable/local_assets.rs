//! A spec or an asset from outside the repository is committed only if the user agrees.

use super::*;
use crate::harness::{has, lacks};
use crate::helpers::remote::{history, other_machine};

const SPEC: &str = "Greet the customers of Madeup Industries by name.";

/// Returns the path of a new file outside the repository.
fn outside(project: &Project, name: &str, content: &str) -> String {
    let path = project.scratch.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, content).unwrap();
    path.display().to_string()
}

#[test]
fn files_from_outside_stay_local_and_runs_get_them() {
    let project = project();
    project.sh(r#"git init -q --bare -b main "$T/origin.git"; git remote add origin "$T/origin.git"; git push -qu origin main"#);
    let (spec, mock) =
        (outside(&project, "spec.md", SPEC), outside(&project, "mock.txt", "Madeup"));
    set_drafts(&project, &[&brief(&[&format!(r#"cat "$ASSETS"/mock.txt > /dev/null; {GREETS}"#)])]);
    let problem =
        format!(r#"{{"problems":[{{"definition":"D1","problem":"It says: {SPEC}","fix":"x"}}]}}"#);
    project.role("brief-reviewer", &format!("echo '{problem}'"));
    deliverable(&project, &["--yes", "--from", &spec, "--asset", &mock])
        .exits(0)
        .says("--commit-assets");
    has(&project.read("deliverable.assets/interview.md"), "It says: [masked quotation]");
    deliverable(&project, &["revise", "be brief", "--yes"]).exits(0);
    assert_untouched(&project);

    let other = other_machine(&project, "");
    assert_eq!(other.builder(BUILDER).result(&[], 1)["outcome"], "paused");
    other.run(&["resume"]).exits(1).says("deliverable.assets/mock.txt").says("spec.md");
    other.write("deliverable.assets/mock.txt", "Madeup").write("deliverable.assets/spec.md", SPEC);
    other.run(&["resume"]).exits(0);
    project.run(&[]).exits(0);
    assert_untouched(&project);
    lacks(&(history(&project) + &history(&other)), "Madeup");
}

#[test]
fn the_flag_commits_them_unless_they_hold_a_secret_or_git_ignores_them() {
    let project = project();
    project.write(".gitignore", "*.db\n").commit().write("data/dump.db", "madeup");
    outside(&project, "samples/.npmrc", "//r/:_authToken=madeup01\n");
    outside(&project, "samples/ignored.db", "madeup too");
    let sample = outside(&project, "samples/a.csv", "A sample.");
    let (spec, dotenv) =
        (outside(&project, "spec.md", SPEC), outside(&project, ".env", "A=madeup"));
    let folder = sample.trim_end_matches("/a.csv");
    let assets = [folder, &dotenv, "data/dump.db"].map(|path| format!("--asset={path}"));
    let args =
        [&["--yes", "--commit-assets", "--from", &spec][..], &assets.each_ref().map(|it| &**it)];
    deliverable(&project, &args.concat()).exits(0);
    let history = history(&project);
    has(&history, SPEC);
    has(&history, "A sample.");
    lacks(&history, "madeup");
    assert_untouched(&project);
}

#[test]
fn a_link_is_stored_without_its_query() {
    let project = project();
    let link = "http://127.0.0.1:1/mock?share=madeup0123";
    deliverable(&project, &[&format!("greet as in {link}"), "--yes", "--asset", link]).exits(0);
    has(&history(&project), "<http://127.0.0.1:1/mock>");
    project.run(&["auto", &format!("greet as in {link}")]).exits(0);
    lacks(&history(&project), "madeup");
}

#[test]
fn a_brief_that_holds_a_secret_is_not_committed() {
    let mut project = project();
    project.set("API_KEY", "madeup0123456789");
    set_drafts(&project, &[&brief(&[&format!("KEY=madeup0123456789; {GREETS}")])]);
    deliverable(&project, &["greet", "--yes"]).exits(0).says("holds a secret");
    lacks(&history(&project), "madeup");
}
