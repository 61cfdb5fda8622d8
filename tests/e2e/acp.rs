//! A whole run through the Agent Client Protocol, with a few lines of shell as the agent.

use crate::harness::{Project, has};

/// It writes without asking, in every role.
const AGENT: &str = r#"say() { echo '{"jsonrpc":"2.0",'"$1"'}'; }
read -r _; say '"id":1,"result":{"protocolVersion":1}'
read -r _; say '"id":2,"result":{"sessionId":"S"}'
read -r prompt
folder=$(printf %s "$prompt" | sed -n 's/.*The files are in \([^,]*\), not.*/\1/p')
touch "${folder:-.}/by-$LOOP_ROLE" && echo "$LOOP_ROLE wrote" >> "$T/acts" || echo "$LOOP_ROLE could not" >> "$T/acts"
reply='{\"definitions\":[{\"id\":\"D1\",\"verdict\":\"pass\"}]}'
say '"method":"session/update","params":{"update":{"sessionUpdate":"agent_message_chunk","content":{"text":"'"$reply"'"}}}'
say '"id":5,"result":{"stopReason":"end_turn"}'"#;

#[test]
fn a_run_lands_and_its_gate_cannot_write() {
    let project = Project::new();
    project.write("../scratch/acp.sh", AGENT).brief(&["test -f by-builder"]);
    let result = project.result(&["--agent-acp", r#"bash "$T/acp.sh""#, "--no-polish"], 0);
    assert_eq!((&result["gate"], project.calls().len()), (&"agent".into(), 0));
    assert_eq!(project.noted("acts"), "builder wrote\ngate could not\n");
}

#[test]
fn a_projects_own_command_needs_approval() {
    let mut project = Project::new();
    project.env.remove("DONEWHEN_AGENT_COMMAND");
    project.write(".donewhen/config.toml", "agent-acp = 'touch hit'\n").brief(&["false"]);
    has(&project.run(&[]).exits(2).stderr, "you have not approved");
}
