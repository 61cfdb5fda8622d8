//! Real agent programs land a brief through the Agent Client Protocol, with a script as their model.

use crate::harness::states;
use crate::real_agents::{
    COPILOT, GEMINI, OPENCODE, Program, connect, project_with, role_of, scripted_turn,
};
use crate::server::Server;

fn land_with(program: &'static Program, flags: &[&str]) {
    let (mut project, server) =
        (project_with(program.name), Server::start(|request, _| scripted_turn(program, request)));
    connect(&mut project, program, &server);
    project.brief(&["grep hello greeting", "test -f docs/guide.md"]);

    let result = project.result(&[flags, &["--rounds=1", "--no-polish"]].concat(), 0);

    assert_eq!((states(&result), &result["gate"]), ("pass pass".into(), &"agent".into()));
    assert_eq!(project.sh("git show --format= --name-only --diff-filter=d"), "greeting");
    let requests = server.requests();
    let saw = |role, text| requests.iter().any(|it| role_of(it) == role && it.mentions(text));
    assert!(saw("builder", "D1 passes."), "$LOOP_CHECK did not answer");
    assert!(!saw("gate", "PROJECT-ORDERS"), "the project instructed the gate");
    assert!(saw("gate", "HELLO HELLO"), "the gate could not run a command");
    assert!(
        saw("gate", "Read-only file system") || saw("gate", "Permission denied"),
        "the gate could write"
    );
    assert!(project.record("log.jsonl").contains(r#""is_command":true"#));
}

#[test]
fn copilot() {
    land_with(&COPILOT, &["--agent", "copilot"]);
}

#[test]
fn opencode() {
    land_with(&OPENCODE, &["--agent-acp", "opencode acp"]);
}

#[test]
fn gemini_cli() {
    land_with(&GEMINI, &["--agent-acp", "gemini --acp --skip-trust"]);
}
