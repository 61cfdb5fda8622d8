//! Writing, committing and pushing a brief, without touching the user's other work.

use super::*;
use crate::harness::has;

const YES: [&str; 2] = ["greet people", "--yes"];
/// Input that answers both questions, then approves the commands and the brief.
const AGREE: &str = "\n\n\n\n";

fn with_upstream() -> Project {
    let project = project();
    project.sh(r#"git init -q --bare "$T/origin"; git remote add origin "$T/origin"; git push -qu origin main"#);
    project
}

fn is_pushed(project: &Project) -> bool {
    project.sh(r#"git -C "$T/origin" rev-parse main"#) == project.sh("git rev-parse HEAD")
}

#[test]
fn the_brief_alone_is_committed_and_pushed() {
    let project = with_upstream();
    project.write("staged", "1").write("README.md", "Edited.").write("untracked", "");
    project.sh("git add staged; echo 2 >> staged");
    let state = "git status --porcelain; git diff; git diff --cached";
    let before = project.sh(state);
    deliverable(&project, &YES)
        .exits(0)
        .says("without your uncommitted work")
        .says("Pushed to origin/main");
    assert_eq!(project.sh(state), before);
    assert_eq!(
        project.sh("git show --name-only --format=%s"),
        "Add the brief \"Greet by name\"\n\ndeliverable.assets/interview.md\ndeliverable.md"
    );
    assert!(is_pushed(&project));
}

#[test]
fn nothing_else_is_published_unasked() {
    let hook =
        "echo 'touch stray; git add stray' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit";
    for (prepare, said) in [
        ("git commit -q --allow-empty -m Private", "would also publish 1 other commit"),
        ("git switch -qc topic --track origin/main", "not named like topic"),
        ("git remote add fork ../fork; git config remote.pushDefault fork", "goes to fork"),
        (hook, "a hook added stray"),
    ] {
        let project = with_upstream();
        project.sh(prepare);
        deliverable(&project, &YES).exits(0).says(said);
        assert!(!is_pushed(&project));
    }
    let project = with_upstream();
    project.sh("git commit -q --allow-empty -m Private");
    deliverable_with_input(&project, &["greet"], &format!("{AGREE}yes\n"))
        .exits(0)
        .says("Push to origin/main, though");
    assert!(is_pushed(&project));
}

#[test]
fn a_failed_push_or_commit_loses_nothing() {
    let project = with_upstream();
    project.sh(r#"rm -rf "$T/origin""#);
    deliverable(&project, &YES).exits(0).says("The push failed");
    has(&project.sh("git show HEAD:deliverable.md"), GREETS);
    project.write(".git/hooks/pre-commit", "#!/bin/sh\necho Not today; exit 1\n");
    deliverable(&project, &["greet", "--yes", "--out", "docs/a [1].md"]).exits(1).says("Not today");
    has(&project.read("docs/a [1].md"), GREETS);
    assert_eq!(project.sh("git status --porcelain"), "?? docs/");
}

#[test]
fn flags_and_gitignore_hold_back_the_commit_or_the_push() {
    let project = with_upstream();
    deliverable(&project, &["greet", "-y", "--no-commit", "--out", "a.md"])
        .exits(0)
        .says("implement-loop a.md");
    project.write(".git/info/exclude", "b.*\n");
    deliverable(&project, &["greet", "-y", "--out", "b.md"]).exits(0).says("told to ignore b.md");
    assert!(is_pushed(&project));
    deliverable(&project, &["greet", "-y", "--no-push"]).exits(0);
    assert!(!is_pushed(&project));
    assert_eq!(project.sh("git status --porcelain"), "?? a.assets/\n?? a.md");
}

#[test]
fn an_existing_brief_is_never_overwritten_unasked() {
    let project = project();
    project.write("deliverable.md", "# Mine\n").write("deliverable.assets/old.txt", "Old.");
    deliverable(&project, &YES).exits(2).says("exists already");
    deliverable_with_input(&project, &["greet"], "\n")
        .exits(0)
        .says("Left deliverable.md as it is");
    assert_eq!((project.read("deliverable.md"), project.calls().len()), ("# Mine\n".into(), 0));
    deliverable_with_input(&project, &["greet"], &format!("replace\n{AGREE}"))
        .exits(0)
        .says("The old brief is kept");
    assert_eq!(project.sh("cd .git/donewhen/replaced/*; cat *.md */old.txt"), "# Mine\nOld.");
    assert_eq!(project.sh("ls deliverable.assets"), "interview.md");

    project.role("all", r#"echo "echo '# Meanwhile' > b.md" | as-user"#);
    deliverable(&project, &["greet", "-y", "--out", "b.md"])
        .exits(1)
        .says("changed in the meantime");
    assert_eq!(project.read("b.md"), "# Meanwhile\n");
}

#[test]
fn revise_shows_a_diff_and_keeps_the_interview() {
    let project = project();
    project.write("docs/look.txt", "Plain.").commit();
    let judged = "\n### D9: Looks right\n- Reference: look.txt\n```sh capture\necho Hi\n```\n";
    let [first, second] = [&[GREETS][..], &[GREETS, "./greet.sh Bo"]].map(|it| brief(it) + judged);
    set_drafts(&project, &[&first, &second]);
    deliverable(&project, &["greet", "-y", "--out", "docs/job.md"]).exits(0);
    let args = ["revise", "greet Bo too", "-y", "--out", "docs/job.md"];
    deliverable(&project, &args).exits(0).says("+./greet.sh Bo").says("Revise the brief");
    has(&project.prompt("drafter", 0), first.trim());
    assert_eq!(project.read("docs/job.md"), second);
    let interview = project.read("docs/job.assets/interview.md");
    has(&interview, "Which word greets?");
    has(&interview, "- greet Bo too");
    assert_untouched(&project);
}

#[test]
fn a_reply_that_is_no_brief_never_takes_the_place_of_one() {
    let project = project();
    project.write("deliverable.md", brief(&[GREETS])).commit();
    set_drafts(&project, &["Which Bo?"]);
    deliverable(&project, &["revise", "greet Bo", "-y"]).exits(1).says("and said: Which Bo?");
    assert_eq!(project.calls_of("drafter"), 2);
    assert_untouched(&project);
    deliverable_with_input(&project, &[], "yes\nyes\naccept\n").exits(0).says("made no change");
    assert_eq!(project.read("deliverable.md"), brief(&[GREETS]));
}

#[test]
fn a_drafter_may_write_the_file_in_place_of_replying() {
    let project = project();
    project.role("drafter", r#"cp "$T/drafts/0" deliverable.md; echo I wrote it."#);
    deliverable(&project, &YES).exits(0);
    assert_eq!(project.read("deliverable.md"), with_answers(&brief(&[GREETS])));
}

#[test]
fn the_users_own_edit_is_tried_and_not_sent_to_the_drafter() {
    let mut project = project();
    project.set("EDITOR", r#"cp "$T/edited""#);
    fs::write(project.scratch.join("edited"), brief(&["frobnicate"]).replace('\n', "\r\n"))
        .unwrap();
    let finished = deliverable_with_input(&project, &["greet"], "enough\n\nedit\n\naccept\n");
    finished.exits(0).says("`frobnicate` is not installed").says("A run would fail");
    assert_eq!(project.read("deliverable.md"), brief(&["frobnicate"]));
    assert_eq!(project.calls_of("drafter"), 1);
}

#[test]
fn the_loop_starts_with_the_agent_that_was_named() {
    let mut project = project();
    let agent = project.env.remove("DONEWHEN_AGENT_COMMAND").unwrap();
    deliverable_with_input(
        &project,
        &["greet", "--agent-command", &agent],
        &format!("{AGREE}yes\n"),
    )
    .exits(0);
    assert_eq!(project.landed().len(), 1);
}

#[test]
fn secrets_and_caches_among_the_assets_are_not_committed() {
    let project = project();
    project.write(".gitignore", ".env.local\n").write("deliverable.assets/.env.local", "KEY=mine");
    project.sh(r#"mkdir "$T/mock"; cd "$T/mock"; touch .env .env.example"#);
    let drafter = r#"mkdir -p "$ASSETS/.venv"; touch "$ASSETS/.venv/x"; cat "$T/drafts/0""#;
    let mock = project.scratch.join("mock");
    project.role("drafter", drafter);
    deliverable(
        &project,
        &["greet", "--yes", "--commit-assets", "--asset", mock.to_str().unwrap()],
    )
    .exits(0)
    .says(".env.local stays on this machine");
    assert_eq!(
        project.sh("git ls-files deliverable.assets | cut -d/ -f2-"),
        "interview.md\nlocal-files.txt\nmock/.env.example"
    );
    assert_eq!(project.sh("ls -A deliverable.assets/mock"), ".env.example");
    assert_eq!(project.read("deliverable.assets/.env.local"), "KEY=mine");
}

#[test]
fn starting_afresh_keeps_a_copy_of_every_earlier_word() {
    let project = project();
    project.write("deliverable.assets/interview.md", "An old interview.");
    deliverable_with_input(&project, &["wave"], "My own answer.\n").exits(2);
    deliverable(&project, &YES).exits(0).says("The unfinished \"wave\" is kept in");
    let kept = project.sh("cat .git/donewhen/replaced/*/deliverable.assets/interview.md");
    has(&kept, "My own answer.");
    has(&kept, "An old interview.");
}

#[test]
fn a_revision_keeps_the_line_endings_and_refuses_a_link() {
    let project = project();
    project.write("real.md", brief(&["false"]).replace('\n', "\r\n"));
    project.sh("ln -s real.md deliverable.md; git add .; git commit -qm Brief");
    deliverable(&project, &["revise", "greet", "--yes"]).exits(2).says("is a symbolic link");
    deliverable(&project, &["revise", "greet", "--yes", "--out", "real.md"]).exits(0);
    assert_eq!(project.read("real.md"), brief(&[GREETS]).replace('\n', "\r\n"));
}

#[test]
fn an_agent_cannot_reach_the_users_stash() {
    for role in ["interviewer", "drafter"] {
        let project = project();
        let before =
            project.write("README.md", "Mine.").sh("git stash -q; git stash list --format=%H");
        project.role("all", &format!("[ $LOOP_ROLE != {role} ] || git stash clear"));
        deliverable(&project, &YES).exits(0);
        assert_eq!(project.sh("git stash list --format=%H"), before);
    }
}
