//! The real agent programs install the plugin, and its hook holds them to a brief. Their model is a
//! script that says it is done until it is told otherwise.

use crate::harness::{Project, has};
use crate::real_agents::{CLAUDE, CODEX, COPILOT, Program, connect, project_with};
use crate::server::{Server, say};

/// `settings` is a file of the user's with a `setting` in it, which must outlast all this.
fn hold_to_a_brief(program: &'static Program, args: &[&str], settings: &str, setting: &str) {
    let server = Server::start(|request, _| {
        let is_told =
            request.mentions("GAP-42") && !request.body.to_string().contains(program.result_mark);
        if is_told { (program.shell)("touch made") } else { say("All done.") }
    });
    let mut project = project_with(program.name);
    connect(&mut project, program, &server);
    std::os::unix::fs::symlink(
        env!("CARGO_BIN_EXE_implement-loop"),
        project.scratch.join("bin/implement-loop"),
    )
    .unwrap();
    let old = std::fs::read_to_string(project.home.join(settings)).unwrap_or_default();
    project
        .write(&format!("../home/{settings}"), format!("{setting}\n{old}"))
        .brief(&["echo GAP-$((6 * 7))\ntest -f made"]);
    let work = |project: &Project| {
        project.launch(project.command(program.name).args(args)).wait().exits(0);
    };

    let install = || {
        project
            .run(&["plugin", "--install"])
            .exits(0)
            .says(&format!("{}: installed", program.name));
    };
    let kept_settings = || has(&project.read(&format!("../home/{settings}")), "MY_OWN");
    project.run(&["hook", "arm"]).exits(0);

    install();
    for _ in 0..2 {
        project.run(&["plugin", "--uninstall"]).exits(0).says("removed.");
    }
    work(&project);
    assert!(!project.root.join("made").exists(), "the hook outlasted the plugin");
    kept_settings();

    install();
    install();
    work(&project);
    assert!(project.root.join("made").exists(), "the hook did not hold it");
    project.run(&["hook", "disarm"]).says("not armed");
    assert!(server.requests().iter().any(|it| it.mentions("retro")), "no skill was offered");
    kept_settings();
}

#[test]
fn claude_code() {
    hold_to_a_brief(
        &CLAUDE,
        &["-p", "Build it", "--allowedTools", "Bash"],
        ".claude/settings.json",
        r#"{"env":{"MY_OWN":"1"}}"#,
    );
}

#[test]
fn codex() {
    let args = ["exec", "--dangerously-bypass-hook-trust", "--sandbox=workspace-write", "Build it"];
    hold_to_a_brief(&CODEX, &args, ".codex/config.toml", "developer_instructions = 'MY_OWN'");
}

#[test]
fn copilot() {
    hold_to_a_brief(
        &COPILOT,
        &["-p", "Build it", "--allow-all-tools"],
        ".copilot/settings.json",
        r#"{"companyAnnouncements":["MY_OWN"]}"#,
    );
}

#[test]
fn claude_code_finds_no_fault_in_the_plugin() {
    let project = project_with("claude");
    project.run(&["plugin", "market"]).exits(0);
    project.sh("claude plugin validate --strict market");
}
