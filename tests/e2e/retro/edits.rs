//! Findings must quote the record, and their edits must make a patch that git applies.

use serde_json::json;

use super::{GAP, RETRO, field_of_each, finding, project, reply, stuck_run, with_summary};
use crate::harness::{Project, has, lacks};

#[test]
fn a_finding_needs_a_true_quotation_and_one_cause() {
    let project = project();
    stuck_run(&project);
    project.set_findings(&[]).retro(&[]).exits(0);
    let own_skill = project.prompt("retro", 0).lines().next().unwrap().to_owned();
    let edit = ["AGENTS.md", "", "Invented."];
    project.set_findings(&[
        finding("project", "the build server was on fire", edit),
        finding("project", "", edit),
        finding("project", &own_skill, edit),
        finding("skill, model", GAP, edit),
        finding("Model", "got nothing,\n  wanted a file", ["", "", ""]),
    ]);

    let finished = project.retro(&["--json"]);

    finished.says("Dropped 3 findings whose quotation").says("Dropped 1 finding with no summary");
    let result = finished.exits(0).json();
    assert_eq!(field_of_each(&result["findings"], "cause"), ["model"]);
    assert_eq!((&result["dropped"], &result["patch"]), (&json!(4), &json!(null)));
    assert_eq!(project.calls_of("retro"), 1 + 2, "the faulty reply is asked for again");
    assert_eq!(project.retro(&["--patch"]).exits(0).says("the patch is empty").stdout, "");
}

#[test]
fn an_edit_that_breaks_a_rule_is_not_offered() {
    let project = project();
    project
        .write("AGENTS.md", "one\none\n")
        .write(".donewhen/config.toml", "[judge]\neffort = \"low\"\n");
    project.sh(r#"echo 'Private words.' > "$T/outside"; ln -s "$T/outside" CLAUDE.md"#);
    stuck_run(&project);
    let long = "word ".repeat(1000);
    let cases = [
        (["README.md", "A project.", "Ours."], "may not touch"),
        ([".donewhen/skills/../../README.md", "", "x"], "may not touch"),
        ([".donewhen/skills/nobody.md", "", "x"], "may not touch"),
        (["CLAUDE.md", "", "x"], "leads out of the project"),
        (["AGENTS.md", "one", "two"], "more than once"),
        (["AGENTS.md", "three", "two"], "not in the file"),
        (["AGENTS.md", "", &long], "not small"),
        (["AGENTS.md", "", "a\x1b[8m hidden"], "control characters"),
        ([".donewhen/skills/builder.full.md", "", "Be good."], "replace the whole skill"),
        ([".donewhen/config.toml", "", "rounds = 9"], "no setting `judge-rounds`"),
        (["deliverable.md", "```sh check", "```text"], "would break the brief"),
    ];
    project.set_findings(&cases.map(|(edit, why)| {
        with_summary(&format!("{why} {edit:?}"), finding("project", GAP, edit))
    }));

    let result = project.retro_json(&[]);

    assert_eq!(field_of_each(&result["findings"], "file"), [""; 11]);
    for (refusal, (_, why)) in field_of_each(&result["findings"], "edit_refused").iter().zip(cases)
    {
        has(refusal.as_str().unwrap(), why);
    }
    assert_eq!(result["patch"], json!(null));
    lacks(&project.prompt("retro", 0), "Private words.");
}

#[test]
fn the_costliest_finding_comes_first_whatever_the_agent_thinks() {
    let project = project();
    project.brief(&["echo 'wanted one'\ntest -f 1", "echo \"wanted $(ls)\"\ntest -f 3"]);
    project.builder("touch $LOOP_ROUND; echo 'COST 1' >&2").run(&[]).exits(0);
    let mut cheap =
        with_summary("The first was vague.", finding("deliverable", "wanted one", [""; 3]));
    cheap["severity"] = "high".into();
    project.set_findings(&[
        cheap,
        with_summary("D2 took long.", finding("model", "Statement 1", [""; 3])),
    ]);

    let findings = &project.retro_json(&[])["findings"];

    assert_eq!(field_of_each(findings, "definitions"), [json!(["D2"]), json!(["D1"])]);
    assert_eq!(field_of_each(findings, "share"), [0.83, 0.17]);
}

#[test]
fn patches_apply_to_files_as_people_save_them() {
    let project = project();
    stuck_run(&project);
    let edits = [["AGENTS.md", "one\ntwo", "uno\ndos"], ["./AGENTS.md", "", "fin"]];
    project.set_findings(&edits.map(|edit| finding("project", GAP, edit)));
    for (mark, newline) in [("", "\n"), ("", "\r\n"), ("", "\r"), ("\u{feff}", "\r\n")] {
        for end in ["", "\n"] {
            let saved = |text: &str| format!("{mark}{text}").replace('\n', newline).into_bytes();
            project.write("AGENTS.md", saved(&format!("é\none\ntwo{end}"))).apply_patch();
            let patched = std::fs::read(project.root.join("AGENTS.md")).unwrap();
            assert_eq!(patched, saved("é\nuno\ndos\nfin\n"), "{mark:?} {newline:?} {end:?}");
        }
    }
    // Git itself may convert the line endings.
    project.write("AGENTS.md", "one\r\ntwo\r\n").sh("git config core.autocrlf true");
    project.commit().apply_patch();
    assert_eq!(project.read("AGENTS.md"), "uno\r\ndos\r\nfin\r\n");
}

#[test]
fn a_link_is_followed_a_clash_is_left_out_and_the_line_works_from_a_folder() {
    let project = project();
    project.write("AGENTS.md", "Use npm.\n").write("src/a", "").sh("ln -s AGENTS.md CLAUDE.md");
    stuck_run(&project);
    let edits = [["CLAUDE.md", "npm", "bun"], ["AGENTS.md", "Use npm", "Use yarn"]];
    project.set_findings(&edits.map(|edit| finding("project", GAP, edit)));

    let printed = project.sh(&format!("cd src; '{RETRO}' 2>&1"));

    has(&printed, "Left out of the patch: an edit to AGENTS.md");
    project.sh(&format!("cd src; {}", printed.lines().last().unwrap()));
    assert_eq!(project.sh("test -L CLAUDE.md; cat AGENTS.md"), "Use bun.");
}

#[test]
fn a_brief_that_the_landing_removed_comes_back_with_its_assets() {
    let project = Project::empty("--object-format=sha256");
    let brief = "# Job\r\n\r\n### D1: It works\r\n```sh check\r\n\"$ASSETS/try it.sh\"\r\n```";
    let image = b"\x89PNG\0\xff\r\n";
    project.write("my jobs/é.md", brief).write("my jobs/é.assets/a.png", image);
    project.write("my jobs/é.assets/try it.sh", "#!/bin/sh\ntest -f work\n").commit();
    project.builder("touch work").run(&["my jobs/é.md"]).exits(0);
    assert_eq!(project.sh("ls"), "work");
    project.set_findings(&[finding(
        "deliverable",
        "It works",
        ["my jobs/é.md", "works", "works well"],
    )]);

    project.retro(&[]).exits(0).says("The patch brings back my jobs/é.md, amended.");
    project.apply_patch();

    assert_eq!(project.read("my jobs/é.md"), brief.replace("works", "works well"));
    assert_eq!(std::fs::read(project.root.join("my jobs/é.assets/a.png")).unwrap(), image);
    project.sh("ASSETS='my jobs/é.assets'; \"$ASSETS/try it.sh\"");
}

#[test]
fn a_brief_is_edited_as_it_is_now_unless_it_is_another_job() {
    let project = project();
    stuck_run(&project);
    project.set_findings(&[finding("deliverable", GAP, ["deliverable.md", "", "One more thing."])]);
    project.sh("echo 'Mine.' >> deliverable.md");
    project.apply_patch();
    has(&project.read("deliverable.md"), "Mine.\nOne more thing.\n");
    has(&project.prompt("retro", 0), "Mine.");

    project.write("deliverable.md", "# Next\n\n### D1: Other\n```sh check\nfalse\n```\n");
    project.retro(&[]).exits(0).says("now holds another job").says("no edit to apply");
}

#[test]
fn a_models_words_cannot_drive_the_terminal_and_no_json_is_an_error() {
    let project = project();
    stuck_run(&project);
    let loud = with_summary("Look\x1b[2J here\x07.", finding("model", GAP, ["\x1b[1m", "", "x"]));
    project.role("retro", &format!("echo 'Here you are:'\n{}", reply(&[loud])));
    lacks(&project.retro(&[]).exits(0).says("Look here.").stdout, "\x1b");

    project.role("retro", "echo 'All fine.'");
    project.retro(&[]).exits(1).says("Outcome: stuck").says("twice gave no usable findings");
}

#[test]
fn null_fields_cost_no_finding_and_an_edit_below_a_file_is_withheld() {
    let project = project();
    stuck_run(&project);
    let mut sloppy = finding("project", GAP, [".claude/CLAUDE.md", "", "Make the file."]);
    (sloppy["severity"], sloppy["old"]) = (json!(null), json!(null));
    project.write(".claude", "").set_findings(&[sloppy]);
    let result = project.retro_json(&[]);
    has(result["findings"][0]["edit_refused"].as_str().unwrap(), "can hold no file");
    assert_eq!(result["patch"], json!(null));
}

#[test]
fn a_utf16_file_is_shown_to_the_agent_but_never_patched() {
    let project = project();
    stuck_run(&project);
    // With no byte-order mark, English text in UTF-16 is also valid UTF-8.
    for text in ["\u{feff}Été.\r\n", "Summer.\n"] {
        project.write("AGENTS.md", Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes)));
        let quote = text.trim_start_matches('\u{feff}');
        project.set_findings(&[finding("project", quote, ["AGENTS.md", "", "More."])]);
        let finished = project.retro(&["--patch"]);
        finished.exits(0).says("is to a UTF-16 file; save that as UTF-8");
        assert_eq!(finished.stdout, "");
    }
}

#[test]
fn a_brief_that_comes_back_under_another_name_still_finds_its_assets() {
    let project = project();
    project.write("deliverable.md", "# Another job").commit();
    let brief = "# Job\n### D1: Dates hold\n```document notes.md\ndates-from: deliverable.assets/a.txt\n```\n";
    project.write("../deliverable.md", brief).write("../deliverable.assets/a.txt", "2026-01-01");
    project.builder("true").run(&["../deliverable.md", "--rounds", "1"]).exits(3);
    let facts = &project.retro_json(&["--facts"])["facts"];
    let name = format!("deliverable-{}", facts["stamp"].as_str().unwrap());
    let file = format!("{name}.md");
    project
        .set_findings(&[finding("deliverable", "Dates hold", [&file, "hold", "agree"])])
        .apply_patch();
    has(&project.read(&file), &format!("dates-from: {name}.assets/a.txt"));
    assert_eq!(project.read(&format!("{name}.assets/a.txt")), "2026-01-01");
}
