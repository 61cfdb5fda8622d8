//! The interview in plain lines, its inputs, and the dry run and review of a draft.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use rustix::process::Signal;

use super::*;
use crate::harness::{has, lacks};

const YES: [&str; 2] = ["greet people", "--yes"];

fn interview(project: &Project) -> String {
    project.read("deliverable.assets/interview.md")
}

#[test]
fn yes_takes_every_recommendation_after_reading_the_project() {
    let project = project();
    project.write("AGENTS.md", "Use POSIX sh.").write("test.sh", "#!/bin/sh\n").commit();
    deliverable(&project, &YES).exits(0).says("No definition runs the project's own tests");
    for known in ["Use POSIX sh.", "./test.sh", "Work of the user"] {
        has(&project.prompt("interviewer", 0), known);
    }
    has(&interview(&project), "Hello (recommended");
    assert_eq!(project.read("deliverable.md"), with_answers(&brief(&[GREETS])));
    assert_eq!(project.calls_of("builder"), 0);
    assert_untouched(&project);
}

#[test]
fn it_works_in_an_empty_repository() {
    let project = with_scripted_roles(Project::empty(""));
    deliverable(&project, &YES).exits(0).says("The project is empty");
    project.run(&[]).exits(0);
    assert_eq!(project.sh("git ls-files"), "greet.sh");
}

#[test]
fn answers_are_lines_and_no_command_runs_without_consent() {
    let project = project();
    set_drafts(&project, &[&brief(&[r#"touch "$T/ran"; false"#])]);
    let finished =
        deliverable_with_input(&project, &["greet"], "1\r\nback\nBonjour, ça va ?\nenough\n");
    finished.exits(2).says(r#"touch "$T/ran""#).says("stdin ended").says("nothing is lost");
    assert!(!project.scratch.join("ran").exists());
    assert_untouched(&project);
    deliverable_with_input(&project, &[], "\nyes\naccept\n")
        .exits(0)
        .says("with a draft")
        .says("D1 fails without a word");
    assert!(project.scratch.join("ran").exists());
    has(&interview(&project), "- Which word greets?\n\n  Bonjour, ça va ?\n");
    lacks(&interview(&project), "no name");
    assert_eq!(project.calls_of("drafter"), 1);
}

#[test]
fn with_no_goal_it_asks_for_one() {
    let project = project();
    deliverable(&project, &["--yes"]).exits(2).says("needs a goal");
    project.role("interviewer", "echo nonsense");
    deliverable_with_input(&project, &[], "enough\nGreet people\n\n\n")
        .exits(0)
        .says("A goal is needed first");
    has(&project.prompt("drafter", 0), "Greet people");
}

#[test]
fn a_secret_is_not_committed_and_a_model_cannot_drive_the_terminal() {
    let mut project = project();
    project.set("SHOP_TOKEN", "made-up-1234");
    project.write(".gitignore", ".env").write(".worktreeinclude", ".env").commit();
    project.write(".env", "SHOP_KEY=made-up-5678");
    project.role(
        "interviewer",
        r#"printf %s '{"question":"Key\u001b[2J?","options":["A\u001b]0;x\u0007"]}'"#,
    );
    let finished =
        deliverable_with_input(&project, &["greet"], "Use made-up-1234 or made-up-5678\n\n\n");
    lacks(&finished.exits(0).says("? Key?").stderr, "\x1b");
    has(&interview(&project), "Use ");
    lacks(&interview(&project), "made-up-");
}

#[test]
fn an_interviewer_that_never_ends_is_stopped() {
    let project = project();
    project.role("interviewer", r#"echo '{"question":"'$$'?","options":["A"],"recommended":0}'"#);
    deliverable(&project, &YES).exits(0);
    assert_eq!(project.calls_of("interviewer"), 10);
}

#[test]
fn an_unsound_draft_goes_back_with_the_evidence_three_times_at_most() {
    let project = project();
    let unsound =
        ["I cannot.".to_owned(), brief(&["true"]), brief(&["if"]), brief(&["frobnicate"])];
    set_drafts(&project, &unsound.each_ref().map(String::as_str));
    deliverable(&project, &YES)
        .exits(2)
        .says("no check is red")
        .says("could not make the brief sound");
    assert_eq!((project.calls_of("drafter"), project.calls_of("brief-reviewer")), (4, 0));
    has(&project.prompt("drafter", 0), "syntax error");
    assert_untouched(&project);

    set_drafts(&project, &[&format!("Here it is:\n```markdown\n{}```\n", brief(&[GREETS]))]);
    deliverable(&project, &YES).exits(0).says("Going on with");
    has(&project.prompt("drafter", 0), "frobnicate: command not found");
    assert_eq!(project.read("deliverable.md"), with_answers(&brief(&[GREETS])));
}

#[test]
fn the_review_is_applied_unless_it_breaks_the_brief() {
    let (first, stricter) = (brief(&[GREETS]), brief(&[GREETS, "./greet.sh Bo"]));
    for (second, kept) in [(&stricter, &stricter), (&brief(&["true"]), &first)] {
        let project = project();
        let review =
            r#"echo '{"problems":[{"definition":"D1","problem":"One name can be hard-coded."}]}'"#;
        project.role("brief-reviewer", review);
        set_drafts(&project, &[&first, second]);
        let finished = deliverable(&project, &YES);
        assert_eq!(finished.exits(0).stderr.contains("Still open"), kept == &first);
        has(&project.prompt("brief-reviewer", 0), "greet.sh: No such file");
        has(&project.prompt("drafter", 0), "D1: One name can be hard-coded.");
        assert_eq!(project.read("deliverable.md"), with_answers(kept));
    }
}

#[test]
fn a_spec_reaches_every_role_and_what_needs_a_person_is_named() {
    let project = project();
    let spec = "\u{feff}## Critères\r\n- [x] Salue par le prénom\r\n- [ ] Validé par le client\r\n";
    project.write("spec.md", spec.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    let finished = deliverable(&project, &["--from", "spec.md", "--yes"]);
    finished.exits(0).says("\"Validé par le client\" seems to need a person");
    for role in ["interviewer", "drafter", "brief-reviewer"] {
        has(&project.prompt(role, 0), "- [x] Salue par le prénom\n");
    }
    has(&interview(&project), "Validé par le client");
}

#[test]
fn assets_come_from_files_links_and_the_drafter() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for head in ["200 OK\r\ncontent-type: image/svg+xml", "403 Forbidden"] {
            let mut stream = listener.accept().unwrap().0;
            BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
            write!(stream, "HTTP/1.1 {head}\r\ncontent-length: 6\r\n\r\n<svg/>").unwrap();
        }
    });
    let project = project();
    project.write(".gitignore", "*.png\n").commit().write("my mock.png", "mock");
    set_drafts(&project, &[&brief(&[r#"sh "$ASSETS/hidden/all.sh""#])]);
    let drafter = r#"mkdir "$ASSETS/hidden"; echo 'exit 1' > "$ASSETS/hidden/all.sh"; touch stray
        echo spoilt > "$ASSETS/my-mock.png"; ln -s "$HOME/.gitconfig" "$ASSETS/link"; cat "$T/drafts/0""#;
    project.role("drafter", drafter);
    let links = [format!("http://{address}/logo"), format!("http://me:hunter2@{address}/private")];
    let assets = ["--asset", "my mock.png", "--asset", &links[0], "--asset", &links[1]];
    deliverable(&project, &[&YES[..], &assets, &["--commit-assets"]].concat())
        .exits(0)
        .says("403 Forbidden");
    let committed = project.sh("cd deliverable.assets; git ls-files");
    assert_eq!(committed, "hidden/all.sh\ninterview.md\nlinks.md\nlocal-files.txt\nlogo.svg");
    assert_eq!(project.read("deliverable.assets/my-mock.png"), "mock");
    has(&project.read("deliverable.assets/links.md"), &format!("<http://{address}/private>"));
    has(&project.prompt("brief-reviewer", 0), "exit 1");
    assert_untouched(&project);
}

#[test]
fn bad_input_is_refused_before_any_call() {
    let project = project();
    project.write("empty.md", "\n").write("spec.pdf", b"%PDF-1.4\n\xff\xfe\xfd");
    File::create(project.root.join("huge.png")).unwrap().set_len(26 << 20).unwrap();
    for (args, said) in [
        (&["--from", "none.md"][..], "none.md does not exist"),
        (&["--from", "empty.md"], "is empty"),
        (&["--from", "spec.pdf"], "is not text"),
        (&["greet", "--asset", "huge.png"], "is over 25 MiB"),
        (&["greet", "--asset", "ftp://localhost/x"], "not a web address"),
        (&["greet", "--out", "."], "is a folder"),
        (&["chek"], "`deliverable check`"),
        (&["empty.md"], "`deliverable --from empty.md`"),
        (&["revise", "more"], "there is no brief"),
    ] {
        deliverable(&project, args).exits(2).says(said);
    }
    project.sh("git checkout -q --detach");
    deliverable(&project, &YES).exits(2).says("HEAD is detached");
    assert_eq!(project.calls(), [""; 0]);
}

#[test]
fn a_signal_or_a_kill_during_the_draft_loses_no_answer() {
    for (signal, code) in [(Signal::TERM, 143), (Signal::KILL, 137)] {
        let project = project();
        project.role("all", r#"if [ $LOOP_ROLE = drafter ] && once drafting; then sleep 600; fi"#);
        let running = project.launch(&mut command(&project, &YES));
        project.wait_for("once-drafting");
        deliverable(&project, &YES).exits(2).says("another `deliverable`");
        running.signal(signal);
        running.wait().exits(code);
        deliverable(&project, &["--yes"]).exits(0).says("with 2 answers");
        assert_eq!(project.calls_of("interviewer"), 3);
        assert_untouched(&project);
    }
}

#[test]
fn a_question_with_null_or_blank_fields_is_still_asked() {
    for fields in [r#""why":"","options":[""],"recommended":0"#, r#""why":null,"options":null"#] {
        let project = project();
        let question = format!(r#"echo '{{"question":"Which word?",{fields},"done":false}}'"#);
        let done = r#"echo '{"question":null,"done":true}'"#;
        project.role("interviewer", &format!("if once asked; then {question}; else {done}; fi"));
        deliverable_with_input(&project, &["greet"], "Hello\n\n\n").exits(0);
        has(&project.read("deliverable.assets/interview.md"), "- Which word?\n\n  Hello");
        assert_eq!(project.calls_of("interviewer"), 2);
    }
}

/// notes.json as version 0.1.0 saves it, with one answer given and one question pending.
const SAVED_NOTES: &str = r#"{"goal":"greet","spec":null,"given":[],"answers":[{"question":
{"question":"Which word greets?","why":"Checks need it.","options":["Hi","Hello"],"recommended":1,
"menu":[],"done":false},"words":"Howdy","assumed":false}],"pending":{"question":"In which case?",
"why":"","options":["Upper","Lower"],"recommended":0,"menu":[],"done":false},"interview_over":false,
"earlier":"","changes":[],"changes_made":0,"reviewed":false,"concerns":[],"concerns_heeded":false,
"overwrites":"cbf29ce484222325"}"#;

#[test]
fn an_interview_that_an_earlier_release_saved_is_resumed() {
    let project = project();
    deliverable_with_input(&project, &["greet"], "").exits(2);
    let notes = project.sh("ls .git/donewhen/drafts/*/notes.json");
    fs::write(project.root.join(notes), SAVED_NOTES).unwrap();
    deliverable_with_input(&project, &[], "yes\nLower\nenough\nyes\naccept\n")
        .exits(0)
        .says("with 1 answer");
    has(&interview(&project), "- Which word greets?\n\n  Howdy\n- In which case?\n\n  Lower\n");
}
