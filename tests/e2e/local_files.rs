//! Files that git ignores, that hold a secret or that lie outside the project enter no commit.

use crate::harness::{Project, has, lacks};
use crate::helpers::remote::{history, other_machine, stamp, with_origin};

const CUSTOMER: &str = "Ada Madeup, 12 Madeup Road, Madeupton";

#[test]
fn an_ignored_asset_reaches_the_checks_and_no_commit_and_another_machine_asks_for_it() {
    let project = with_origin(&[r#"cat "$ASSETS/customers.csv" "$ASSETS/.env"; test -f done"#]);
    project.write(".git/info/exclude", "*.csv\n").write("deliverable.assets/public.txt", "Public.");
    let supply = |project: &Project| {
        project.write("deliverable.assets/customers.csv", CUSTOMER);
        project.write("deliverable.assets/.env", "HOST=Madeup.example");
    };
    supply(&project);
    project.builder(r#"echo "I read: $(cat "$ASSETS/customers.csv")""#);
    project.run(&["--push", "--rounds=1", "--commit-assets"]).exits(3).says("git ignores it");
    project.sh("rm -r deliverable.assets");
    project.run(&["resume", "--rounds=1"]).exits(3);
    has(&project.prompt("builder", 1), CUSTOMER);
    has(&project.noted("prompts/builder-2"), "Madeup.example");
    has(&history(&project), "Public.");
    lacks(&history(&project), "Madeup");

    let (other, stamp) = (other_machine(&project, ""), stamp(&project));
    other.run(&["report", "--html=-"]).exits(0);
    other.run(&["verify"]).exits(1).says("customers.csv");
    other.run(&["resume", &stamp, "--rounds=1"]).exits(1).says("deliverable.assets/customers.csv");
    supply(&other);
    other.builder("touch done").run(&["resume", &stamp, "--rounds=1"]).exits(0);
    lacks(&history(&other), "Madeup");
}

#[test]
fn a_target_from_outside_is_committed_only_with_the_flag_and_judges_still_see_all() {
    for (flags, is_committed) in [(&[][..], false), (&["--commit-assets"], true)] {
        let project = Project::new();
        std::fs::write(project.scratch.join("target.txt"), CUSTOMER).unwrap();
        let capture = r#"test -f done && cat "$T/target.txt""#;
        let definition = format!(
            "### D1: Alike\n- Target: ../scratch/target.txt\n```sh capture\n{capture}\n```\n"
        );
        project.write("deliverable.md", format!("# Job\n## Definitions of done\n{definition}"));
        project.role("judge", r#"echo '{"evidence":"seen","score":10,"gap":""}'"#);
        project.commit().builder("touch done").run(flags).exits(0);
        has(&project.prompt("judge", 1), CUSTOMER);
        lacks(&project.prompt("judge", 1), "[masked");
        assert_eq!(history(&project).contains("Madeup"), is_committed);
    }
}
