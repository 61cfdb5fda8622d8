//! `retro` compares several runs and notices findings that recur.

use serde_json::json;

use super::{GAP, field_of_each, finding, project, stuck_run, with_summary};
use crate::harness::has;

#[test]
fn runs_are_compared_and_a_repeated_finding_outranks_a_costlier_new_one() {
    let project = project();
    stuck_run(&project);
    let vague = |summary| with_summary(summary, finding("deliverable", "The job", [""; 3]));
    project.set_findings(&[vague("The title says nothing of the job.")]);
    let first = project.retro_json(&[]);
    let stamp = first["facts"]["stamp"].as_str().unwrap();
    // A second retro of the same run does not count as a repeat.
    assert_eq!(project.retro_json(&[])["findings"][0]["seen_in"], json!([]));
    project.brief(&[&format!("echo '{GAP}'\ntest -f done"), "test -f done", "true"]);
    project.builder("echo 'COST 2' >&2; once idle || touch done").run(&[]).exits(0);
    project
        .set_findings(&[finding("model", GAP, [""; 3]), vague("Again, the title says nothing.")]);

    let findings = &project.retro_json(&[])["findings"];

    assert_eq!(field_of_each(findings, "cause"), ["deliverable", "model"]);
    assert_eq!(field_of_each(findings, "seen_in"), [json!([stamp]), json!([])]);
    assert!(findings[0]["share"].as_f64() < findings[1]["share"].as_f64());
    has(&project.prompt("retro", 0), "- The title says nothing of the job.");
    project.retro(&[]).says(&format!("Seen before, in the retro of {stamp}."));

    project.sh("git branch implement-loop/20200101-000000 main");
    let calls = project.calls().len();
    let all = project.retro_json(&["--all"]);
    let runs = &all["facts"]["runs"];
    assert_eq!(field_of_each(runs, "rounds"), [2, 3]);
    assert_eq!(field_of_each(runs, "cost_usd_per_met"), [json!(2.0), json!(null)]);
    assert_eq!(field_of_each(&all["facts"]["recurring_signs"], "kind"), ["no-progress"]);
    assert_eq!(field_of_each(&all["findings"], "cause"), ["deliverable", "model"]);
    let page = project.retro(&["--all"]);
    page.exits(0).says("Rounds that moved nothing: 2 of 2 runs").says("repeated in 2 retros");
    page.says("Left out: the record of run 20200101-000000 is damaged");
    assert_eq!(project.calls().len(), calls);
}
