//! Choosing agents, models and efforts.

use super::*;

fn plan(agents: &Agents, role: Role, failures: u32) -> String {
    let it = agents.assign(role, failures);
    assert!(!it.reason.is_empty());
    format!("{} {} {}", it.agent.name(), it.model.as_deref().unwrap_or("-"), it.effort)
}

fn refusal(bench: &Bench, settings: &[(&str, &str)]) -> String {
    let error = bench.agents(settings).err().expect("a refusal");
    assert_eq!(error.exit_code(), 2);
    error.render()
}

#[test]
fn builders_climb_on_one_model() {
    let agents = Bench::new().with_program("claude", "").agents(&[("agent", "Claude")]).unwrap();
    let steps = [0, 1, 2, 9].map(|failures| plan(&agents, Role::Builder, failures));
    assert_eq!(steps, ["low", "high", "xhigh", "xhigh"].map(|it| format!("claude opus {it}")));
    assert_eq!(plan(&agents, Role::Capturer, 0), "claude haiku medium");
    assert_eq!(plan(&agents, Role::Judge, 2), "claude sonnet medium");
    assert_eq!(plan(&agents, Role::Gate, 0), "claude opus xhigh");
    assert!(agents.fallback(Role::Builder, 0).is_none());
}

#[test]
fn a_role_can_have_its_own_agent() {
    let bench = Bench::new().with_program("claude", "").with_program("codex", "");
    let settings = [
        ("agent", "claude"),
        ("model", "fable"),
        ("judge-agent", "codex"),
        ("gate-model", "opus"),
        ("gate-effort", "max"),
        ("fallback-agent-command", "true"),
    ];
    let agents = bench.agents(&settings).unwrap();
    assert_eq!(plan(&agents, Role::Capturer, 0), "claude fable medium");
    assert_eq!(plan(&agents, Role::Comparer, 0), "codex - medium");
    assert_eq!(plan(&agents, Role::Gate, 0), "claude opus max");
    let fallback = agents.fallback(Role::Builder, 1).unwrap();
    assert_eq!(
        (fallback.agent.name(), fallback.model, fallback.effort),
        ("command", None, Effort::High)
    );
}

#[test]
fn the_nearer_of_agent_and_agent_command_wins() {
    let bench = Bench::new().with_program("claude", "");
    bench.write(".donewhen/config.toml", "agent-command = 'true'");
    let name = |env: &Env| {
        let settings = Settings::load(&Default::default(), env, Some(&bench.folder)).unwrap();
        let settings = settings.approve_commands().unwrap();
        Agents::new(&settings, env, &Runner::default()).unwrap().name().to_owned()
    };
    bench.write("../.config/donewhen/config.toml", "agent = 'claude'");
    assert_eq!(name(&bench.env), "command");
    assert_eq!(name(&bench.env.clone().with("DONEWHEN_AGENT", "claude")), "claude");
}

#[test]
fn the_first_that_is_logged_in_is_taken() {
    let script = r#"echo '{"loggedIn": false}'"#;
    let bench = Bench::new().with_program("claude", script);
    let said = refusal(&bench, &[]);
    assert!(said.contains("claude auth login") && said.contains("--agent-command"), "{said}");
    assert_eq!(bench.with_program("codex", script).agents(&[]).unwrap().name(), "codex");
}

#[test]
fn what_cannot_work_is_refused_at_the_start() {
    let bench = Bench::new().with_program("codex", "");
    assert!(refusal(&bench, &[("agent", "claude")]).contains("npm install"));
    assert!(refusal(&bench, &[("agent", "codx")]).contains("did you mean `codex`"));
    let budget = [("budget", "5"), ("agent", "codex"), ("model", "m"), ("prices", "m=1,2")];
    assert!(refusal(&bench, &budget[..2]).contains("--model"));
    assert!(refusal(&bench, &budget[..3]).contains("the price of m is unknown"));
    assert_eq!(bench.agents(&budget).unwrap().price(Role::Gate), "$1 in, $2 out");
    assert!(bench.agents(&[("budget", "5"), ("agent-command", "true")]).is_ok());
}

#[test]
fn a_login_is_used_before_an_exported_key_unless_the_user_chooses_the_key() {
    for (method, billing, key) in
        [("claude.ai", "login", ""), ("claude.ai", "key", "made-up"), ("none", "login", "made-up")]
    {
        let script = format!(
            r#"[ "$1" = auth ] || printf %s "$ANTHROPIC_API_KEY" > key
            [ "$ANTHROPIC_API_KEY" ] || echo '{{"authMethod": "{method}"}}'"#
        );
        let bench =
            Bench::new().with_program("claude", &script).with("ANTHROPIC_API_KEY", "made-up");
        let settings = [("agent", "claude"), ("billing", billing)];
        bench.ask(&settings, bench.call(Role::Builder));
        assert_eq!(bench.read("key"), key);
        let warnings = bench.agents(&settings).unwrap().warnings();
        assert_eq!(warnings.len(), usize::from(key.is_empty()));
        assert!(
            warnings.iter().all(|it| it.contains("ANTHROPIC_API_KEY") && !it.contains("made-up"))
        );
    }
}
