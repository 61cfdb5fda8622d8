//! The settings that there are, with their defaults and their help.

use super::{Key, Shape};
use crate::agent::Role;

const EFFORT: Shape = Shape::Choice(&["low", "medium", "high", "xhigh", "max"]);

/// Every setting of the three programs, which share their files.
pub fn keys() -> Vec<Key> {
    [run_keys(), agent_keys()].concat()
}

/// The settings of a run.
pub fn run_keys() -> Vec<Key> {
    use Shape::*;
    vec![
        Key::new("rounds", Count(10_000), "Stop after this many rounds").default("8"),
        Key::new("time", Span, "Stop after this long, such as 4h or 30m"),
        Key::new("budget", Dollars, "Start no agent call once this much is spent"),
        Key::new("jobs", Count(32), "Builders that may work side by side").default("1"),
        Key::new("gate", Choice(&["agent", "checks"]), "`checks` gates with no agent")
            .default("agent"),
        Key::new("polish", Switch, "Skip the simplifier and the code reviewer").default("true"),
        Key::new("land", Choice(&["best", "done", "never"]), "What may land").default("best"),
        Key::new("message", Text("TEXT"), "The commit's subject, in place of the brief's title"),
        Key::new("keep-brief", Switch, "Leave a committed brief in place").default("false"),
        Key::new("push", Switch, "Push the run branch after each step, and the commit that lands")
            .default("false"),
        Key::new("pr", Switch, "Land on a branch of its own, and open a pull request")
            .default("false"),
        Key::new("remote", Text("NAME"), "Where to push [default: the branch's own, or origin]")
            .personal(),
        Key::new("notify", Text("CMD"), "A command to run when the run ends or pauses"),
        Key::new("setup-timeout", Span, "The deadline of Setup, Teardown and commit hooks")
            .default("30m"),
        Key::new("sign-timeout", Span, "How long signing the commit may take").default("1m"),
    ]
}

fn call_keys() -> Vec<Key> {
    use Shape::*;
    vec![
        Key::new("retry-delay", Delay, "The first wait after a failed call").default("15s"),
        Key::new("idle-timeout", Span, "End an agent that is silent this long").default("20m"),
        Key::new("call-timeout", Span, "End an agent that takes this long").default("2h"),
    ]
}

/// The settings that choose agents, and bound their calls.
pub fn agent_keys() -> Vec<Key> {
    use Shape::*;
    let agents = "claude, codex, opencode, gemini, anthropic, openai or a preset such as ollama";
    let mut keys = vec![
        Key::new("agent", Text("NAME"), agents),
        Key::new("agent-command", Text("CMD"), "A command that answers the prompt on its stdin"),
        Key::new("model", Text("MODEL"), "One model for every role"),
        Key::new("effort", EFFORT, "One effort for every call"),
        Key::new("agent-args", Words, "More arguments for the agent's program"),
        Key::new("fallback-agent", Text("NAME"), "The agent that takes over during a usage limit"),
        Key::new("protocol", Choice(&["tools", "files"]), "`files` suits a model with no tools")
            .default("tools"),
        Key::new("base-url", Text("URL"), "The built-in agent's server").personal(),
        Key::new(
            "context",
            Count(10_000_000),
            "The tokens that the built-in agent's model can hold",
        ),
        Key::new("sandbox", Switch, "Let the built-in agent's commands write anywhere")
            .default("true")
            .personal(),
        Key::new("writable", Words, "More folders that sandboxed commands may write to").personal(),
        Key::new("prices", Words, "MODEL=INPUT,OUTPUT in dollars per million tokens"),
    ];
    for seat in Role::ALL.map(Role::name).into_iter().chain(["fallback"]) {
        let own = [
            ("agent", Text("NAME")),
            ("agent-command", Text("CMD")),
            ("model", Text("MODEL")),
            ("effort", EFFORT),
            ("args", Words),
        ];
        let own = own.map(|(name, shape)| Key::new(format!("{seat}-{name}"), shape, ""));
        keys.extend(own.into_iter().filter(|key| key.name != "fallback-agent"));
    }
    keys.extend(call_keys());
    keys
}
