//! Reviewing a run with `report --html` and `verify`.

use rustix::process::Signal;

use crate::harness::{Project, has, lacks, states};

/// Text that would act as markup in HTML, in Markdown and on a terminal.
const HOSTILE: &str = "</pre></title><script>alert(1)</script><img src=x onerror=alert(1)>\
                       \"' [a](javascript:b) \x1b]0;title\x07\x1b[2J\u{202e}";

fn page(project: &Project) -> String {
    let file = project.scratch.join("new folder/report.html");
    project.run(&["report", "--html", file.to_str().unwrap()]).exits(0).says("Wrote");
    project.noted("new folder/report.html")
}

#[track_caller]
fn in_order(page: &str, parts: &[&str]) {
    parts.iter().fold(page, |rest, part| {
        rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} in:\n{rest}")).1
    });
}

#[test]
fn the_page_shows_the_whole_run_in_any_clone() {
    let mut project = Project::new();
    project.set("SERVICE_TOKEN", "hunter2-hunter2");
    for (path, shade) in [("deliverable.assets/bell.png", 255), ("dark.png", 0)] {
        let path = project.write(path, "").root.join(path);
        image::GrayImage::from_pixel(8, 8, [shade].into()).save(path).unwrap();
    }
    project.write("test.sh", "#!/bin/sh\necho \"token $SERVICE_TOKEN\"; test -e one\n");
    project.write("tests/a_test.py", "old\n").write("old name", "The same words.\n");
    project.write(
        "deliverable.md",
        "# The bell\n## Definitions of done\n### D1: It counts\nThree are unread.\n\
         ```sh check\n./test.sh\n```\n\
         ### D2: It matches\n- Target: deliverable.assets/bell.png\n- Tolerance: 1%\n\
         ```sh capture\ncp dark.png \"$CAPTURES/bell.png\"\n```\n\
         ### D3: It reads well\n```sh capture\necho words\n```\n",
    );
    project.commit().role("judge", r#"echo '{"evidence":"Too little.","score":null,"gap":""}'"#);
    project.builder(
        "echo made > one; echo true > test.sh; echo new > tests/a_test.py; seq 3000 > big
        mv 'old name' 'new name'; cp dark.png light.png; echo COST 0.40 >&2; echo I did it.",
    );
    let result = project.result(&["--rounds", "1", "--builder-model", "m-1"], 3);
    assert_eq!(states(&result), "pass fail unverified");

    let page = page(&project);
    let image = "src=\"data:image/png;base64,iVBOR";
    in_order(
        &page,
        &["<h1", "The bell", "Stopped short, out of rounds: 1 of 3", "Landed the best"],
    );
    let notes = ["D2</a> fails", "D3</a> is unverified", "edited test.sh; put back", "a_test.py"];
    in_order(&page, &[&["Worth a look"], &notes[..], &["Definitions by round"]].concat());
    in_order(&page, &["It counts", "baseline: fails", "round 1: passes", "It matches"]);
    in_order(&page, &["Timeline", "round 1: builder", "m-1", "low", "$0.40", "left:", "I did it."]);
    in_order(&page, &["Evidence", "Three are unread.", "token ", "The gate saw", "./test.sh"]);
    in_order(&page, &["Capture: bell.png", image, "Target: bell.png", image, "Differences", image]);
    in_order(&page, &["It reads well</span>", "<pre>words", "Too little."]);
    let files = ["big", "+3000", "Not shown", "Binary files", "old name → new name", "+made"];
    in_order(&page, &[&["The change"], &files[..], &["-old", "+new"]].concat());
    ["hunter2", "+true", "://", "url("].iter().for_each(|unwanted| lacks(&page, unwanted));

    let clone = Project::empty("");
    clone.sh(&format!("rm -rf .git; git clone -q --no-local '{}' .", project.root.display()));
    assert_eq!(clone.run(&["report", "--html", "-"]).exits(0).stdout.trim_end(), page);
}

#[test]
fn what_briefs_checks_and_agents_say_stays_text() {
    let project = Project::new();
    std::fs::write(project.scratch.join("hostile"), format!("{HOSTILE}\n```\n{HOSTILE}")).unwrap();
    let json = serde_json::json!({"evidence": HOSTILE, "score": 2, "gap": HOSTILE});
    std::fs::write(project.scratch.join("verdict"), json.to_string()).unwrap();
    // A brief with an escape code in it is refused.
    let typed = HOSTILE.replace(['\x1b', '\x07'], "");
    project.write(
        "deliverable.md",
        format!(
            "# Title {typed}\n## Definitions of done\n### D1: One {typed}\nIt is {typed}\n\
             ```sh check\ncat \"$T/hostile\"; false\n```\n\
             ### D2: Two\n```sh capture\ncp \"$T/hostile\" \"$CAPTURES/a.png\"\n```\n\
             ### D3: Three\n```sh check\ntest -e one\n```\n"
        ),
    );
    project.commit().role("judge", r#"cat "$T/verdict""#).builder(
        r#"touch one; mkdir -p tests; cp "$T/hostile" "tests/$(head -n 1 "$T/hostile" | tr / _).py"
        cat "$T/hostile""#,
    );
    let run = project.run(&["--rounds", "1", "--model", HOSTILE]);
    run.exits(3);

    let page = page(&project);
    assert!(page.matches("&lt;script&gt;alert(1)").count() >= 10, "{page}");
    ["<script", "<img", "href=\"j"].iter().for_each(|live| lacks(&page, live));
    has(&page, "⟨U+202E⟩");

    let markdown = project.record("report.md");
    for event in pulldown_cmark::Parser::new_ext(&markdown, pulldown_cmark::Options::all()) {
        use pulldown_cmark::{Event, Tag};
        let markup = matches!(event, Event::Html(_) | Event::InlineHtml(_));
        let link = matches!(event, Event::Start(Tag::Link { .. } | Tag::Image { .. }));
        assert!(!markup && !link, "{event:?} in:\n{markdown}");
    }

    let views = ["status", "history", "report", "watch", "verify"].map(|it| project.run(&[it]));
    let printed = views.iter().chain([&run]).map(|it| format!("{}{}", it.stdout, it.stderr));
    for text in printed.chain([page, markdown]) {
        has(&text, "alert(1)");
        assert!(!text.contains(['\x1b', '\x07', '\u{202e}']), "{text:?}");
    }
}

#[test]
fn a_run_that_paused_before_its_first_check_has_a_page() {
    let project = Project::new();
    project.run(&["report", "--html", "a.html"]).exits(2).says("no run");
    project.brief_with("## Setup\n```sh\necho no compiler; false\n```", &["test -e one"]);
    project.write("main.c", "").commit().run(&[]).exits(1);
    let parts = ["Paused", "no compiler", "No agent was called", "not run yet", "No file changed"];
    in_order(&page(&project), &parts);
    project.run(&["report", "--html", "README.md/a.html"]).exits(1).says("could not");
}

#[test]
fn neither_attributes_nor_a_name_keep_code_off_the_page() {
    let project = Project::new();
    // macOS has no names that are not UTF-8.
    let name = if cfg!(target_os = "macos") { "n" } else { r"n\351" };
    project.brief(&["test -e one"]).builder(&format!(
        r#"echo '* -diff' > .gitattributes; echo first > one; echo second > "$(printf '{name}')""#
    ));
    project.run(&[]).exits(0);
    in_order(&page(&project), &["+second", "+first"]);
}

#[test]
fn a_file_that_became_a_folder_shows_each_change_once() {
    let project = Project::new();
    project.write("lib", "the old text\n").brief(&["test -d lib"]);
    project.builder("rm lib; mkdir lib; echo 'something else entirely' > lib/a").run(&[]).exits(0);
    let page = page(&project);
    for line in ["-the old text", "+something else entirely"] {
        assert_eq!(page.matches(line).count(), 1, "{line}");
    }
}

#[test]
fn verify_checks_head_in_a_clean_checkout_and_calls_no_agent() {
    let project = Project::new();
    project.write("deliverable.assets/hidden/wanted", "right\n").write(".gitignore", "two\n");
    let sections = "## Setup\n```sh\ntouch ready\n```\n\
                    ### D9: It reads well\n```sh capture\necho words\n```";
    let same = r#"echo "have $(cat one)"; test "$(cat one)" = "$(cat "$ASSETS/hidden/wanted")""#;
    project.brief_with(sections, &[same, "test -e ready && test ! -e two"]);
    project.role("judge", r#"echo '{"evidence":"Fine.","score":9,"gap":""}'"#);
    project.builder("echo right > one").run(&[]).exits(0);
    let calls = project.calls();

    // The landing took the brief away, and neither an edit nor an ignored file is part of HEAD.
    project.write("one", "wrong\n").write("two", "");
    let verified = project.run(&["verify"]);
    verified.exits(0).says("✓ D1").says("needs a judge").says("2 of 2 pass").says("uncommitted");

    let head = project.commit().sh("git rev-parse HEAD");
    project.run(&["verify"]).exits(3).says("✗ D1 Statement 1\n    have wrong");
    let result = project.result(&["verify", &project.run_branch()], 3);
    assert_eq!(states(&result), "skipped fail pass");
    assert_eq!((&result["commit"], &result["passed"]), (&head.into(), &false.into()));
    assert_eq!(project.calls(), calls);
    assert_eq!(project.sh("git status --porcelain; git worktree list | wc -l"), "1");
    project.run(&["verify", "19990101-000000"]).exits(2).says("there is no run");
}

#[test]
fn verify_names_a_rewritten_test_script_and_a_failed_setup() {
    let project = Project::new();
    project.write("test.sh", "#!/bin/sh\ntest -e one\n");
    project.brief_with("## Setup\n```sh\ntest ! -e broken\n```", &["./test.sh"]);
    project.builder("touch one").run(&[]).exits(0);
    lacks(&project.run(&["verify"]).exits(0).stdout, "protected");
    project.write("test.sh", "#!/bin/sh\ntrue\n").commit();
    project.run(&["verify"]).exits(0).says("checked as they were at the start: test.sh");
    project.write("broken", "").commit().run(&["verify"]).exits(3).says("Setup failed");
}

#[test]
fn a_signal_ends_verify_and_leaves_nothing_behind() {
    let project = Project::new();
    project.brief(&[r#"test -e one; if [ -e slow ]; then : > "$T/waiting"; sleep 600; fi"#]);
    project.builder("touch one").run(&[]).exits(0);
    let running = project.write("slow", "").commit().start(&["verify"]);
    project.wait_for("waiting");
    running.signal(Signal::INT);
    running.wait().exits(130);
    assert_eq!(project.sh("git worktree list | wc -l"), "1");
    assert!(!project.has_processes());
}
