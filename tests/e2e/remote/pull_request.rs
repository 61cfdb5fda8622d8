//! `--pr`.

use crate::harness::{has, lacks};
use crate::helpers::remote::*;

#[test]
fn the_one_commit_goes_to_a_branch_of_its_own_with_the_report_as_its_body() {
    let project = with_origin(&["test -e one"]);
    install_fake_gh(&project);
    let (pushed, title) =
        (origin_git(&project, "rev-parse main"), "--web $(touch hit) `touch hit` 'x'");
    let mine = project.write("unpushed", "").commit().sh("git rev-parse main");
    project.builder("touch one; echo 'Fixes #12, closes GH-13, resolved: https://example.com/issues/14 @everyone <img src=x>'");
    let result = project.result(&["--pr", &format!("--message={title}")], 0);

    let branch = format!("donewhen/{}", stamp(&project));
    assert_eq!(result["pull_request"], "https://example.com/pull/1");
    assert_eq!(result["commit"], origin_git(&project, &format!("rev-list main..{branch}")));
    assert_eq!(origin_git(&project, &format!("ls-tree --name-only {branch}")), "README.md\none");
    assert_eq!(
        origin_git(&project, "branch --format='%(refname:short)'"),
        format!("{branch}\nmain")
    );
    assert_eq!(
        (origin_git(&project, "rev-parse main"), project.sh("git rev-parse main")),
        (pushed, mine)
    );
    let created = format!("create\n--base=main\n--head={branch}\n--title={title}\n--body-file=-\n");
    assert!(project.noted("gh").ends_with(&created), "{}", project.noted("gh"));
    let body = project.noted("gh-create");
    has(&body, "**Done: 1 of 1 definition met");
    ["#12", "GH-13", "resolved: https:", "@everyone", " <img"]
        .iter()
        .for_each(|live| lacks(&body, live));
    assert_eq!(project.sh("git status --porcelain"), "");

    let asked = project.noted("gh");
    project.run(&["resume"]).exits(0).says(&format!("on {branch}")).says("Pull request: https://");
    assert_eq!(project.noted("gh"), asked);
}

#[test]
fn a_run_that_stops_short_opens_a_draft_and_an_extension_makes_it_ready() {
    let first = with_origin(&["test -e one", "test -e two"]);
    install_fake_gh(&first);
    first.builder("touch one").run(&["--pr", "--push", "--rounds", "1"]).exits(3);
    has(&first.noted("gh"), "--title=The job (1/2)\n--body-file=-\n--draft\n");

    let second = other_machine(&first, "");
    install_fake_gh(&second);
    second.builder("touch two").sh(r#"touch "$T/gh-create""#);
    second.run(&["resume", "--push", "--rounds", "1"]).exits(0);
    let branch = format!("donewhen/{}", stamp(&first));
    assert_eq!(
        origin_git(&first, &format!("log --format=%s main..{branch}")),
        "The job\nThe job (1/2)"
    );
    let asked = second.noted("gh").replace('\n', " ");
    has(&asked, "api repos/{owner}/{repo}/pulls/1 --hostname=example.com --method=PATCH");
    has(&asked, &format!("pr ready {branch}"));
    let fields: serde_json::Value = serde_json::from_str(&second.noted("gh-api")).unwrap();
    assert_eq!(fields["title"], "The job");
    has(fields["body"].as_str().unwrap(), "Done: 2 of 2");
    lacks(&second.noted("gh"), "create");
}

#[test]
fn a_pull_request_that_could_not_be_opened_is_opened_later() {
    let project = with_origin(&["test -e one"]);
    project.builder("touch one").run(&["--pr"]).exits(2).says("`gh`, which is not on PATH");
    assert_eq!(project.run_branch(), "");
    install_fake_gh(&project);
    project.sh(r#"touch "$T/gh-fails"; mv "$T/origin.git" "$T/away""#);
    project.run(&["--pr"]).exits(4).says("origin cannot be reached");
    project.sh(r#"mv "$T/away" "$T/origin.git""#);
    project.run(&["resume"]).exits(4).says("gh auth login").says("implement-loop push");
    project.sh(r#"rm "$T/gh-fails""#);
    assert_eq!(project.run(&["push"]).exits(0).stdout, "https://example.com/pull/1\n");
    let branch = format!("donewhen/{}", stamp(&project));
    assert_eq!(origin_git(&project, &format!("log --format=%s main..{branch}")), "The job");
    // The user asked for a pull request, not for the prompts and replies to be published.
    lacks(&origin_git(&project, "for-each-ref"), "implement-loop/");
}

#[test]
fn a_start_branch_that_the_remote_lacks_is_named() {
    let project = with_origin(&["test -e one"]);
    install_fake_gh(&project);
    project.builder("touch one").sh("git switch -q -c feature");
    project.run(&["--pr"]).exits(4).says("git push origin feature");
    project.sh("git push -q origin feature");
    project.run(&["land"]).exits(0);
    has(&project.noted("gh"), "--base=feature\n");
}
