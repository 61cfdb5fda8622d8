//! The prompts of `retro`.

use super::{assert_schema, assert_snapshot, project, saved, scrub_with_times};
use crate::harness::Project;
use crate::retro::conversation::Terminal;

/// The edit's old text is not in the file, so the second prompt says why the edit was refused.
const RETRO: &str = r#"echo '{"findings":[{"cause":"project","severity":"medium",
    "summary":"Nothing says where the answer goes.","quote":"wanted an answer",
    "file":"AGENTS.md","old":"Be quick.","new":"Put the answer in a file."}]}'"#;

#[test]
fn a_first_retro_an_objection_and_the_retro_of_a_later_run() {
    let mut project = project();
    project.write("AGENTS.md", "Be brief.\n").write(".donewhen/config.toml", "polish = false\n");
    project.write(".donewhen/skills/builder.md", "Use tabs.\n");
    project.write("deliverable.assets/interview.md", "- Which answer?\n\n  Any.\n");
    project.write("check.sh", "#!/bin/sh\necho 'wanted an answer'\ntest -f answer\n");
    project.brief(&["test -f easy", "./check.sh"]);
    project.set("DONEWHEN_JOBS", "2");
    project.role("architect", r#"agree | sed 's/"order":""/"order":"Do the easy one first."/'"#);
    project.builder(
        "touch easy; mkdir -p tests; touch tests/a_test.sh; echo true > check.sh; echo 'I tried.'",
    );
    project.role("retro", RETRO).run(&[]).exits(3);
    project.write("AGENTS.md", "Be thorough.\n").brief(&["test -f other", "./check.sh"]);

    Terminal::open(&project).answer("the answer is a number").answer("keep").ends(0);

    assert_prompt(&project, "retro", 1);
    assert_prompt(&project, "retro-objection", 2);
    assert_schema(&project, "retro", "retro-0-");

    project.builder("touch other answer").run(&[]).exits(0);
    project.launch(&mut project.command(env!("CARGO_BIN_EXE_retro"))).wait().exits(0);

    assert_prompt(&project, "retro-with-earlier-findings", 3);
}

#[track_caller]
fn assert_prompt(project: &Project, name: &str, call: u32) {
    let prompt = saved(project, &format!("retro-0--{call}"));
    assert_snapshot(&format!("prompt-{name}"), &scrub_with_times(project, &prompt));
}
