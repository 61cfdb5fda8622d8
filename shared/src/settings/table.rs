//! The settings that there are, with their defaults and their help.

use strum::VariantNames;

use super::key::{Key, Shape};
use crate::role::{Effort, Role};

const EFFORT: Shape = Shape::Choice(Effort::VARIANTS);

/// The settings that are not one role's own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Name {
    Rounds,
    Time,
    Budget,
    Jobs,
    Retry,
    Attempts,
    Gate,
    Polish,
    Land,
    Message,
    Signoff,
    KeepBrief,
    Push,
    Pr,
    Remote,
    Notify,
    Browser,
    Shortcuts,
    SetupTimeout,
    SignTimeout,
    RetryDelay,
    IdleTimeout,
    CallTimeout,
    Agent,
    AgentCommand,
    AgentAcp,
    Model,
    Effort,
    Ladder,
    AgentArgs,
    FallbackAgent,
    Protocol,
    BaseUrl,
    Context,
    Sandbox,
    Writable,
    Billing,
    Prices,
}

impl Name {
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    pub fn is_one_of(name: &str, names: &[Self]) -> bool {
        names.iter().any(|it| it.as_str() == name)
    }
}

/// Every setting of the three programs, which share their files.
pub fn keys() -> Vec<Key> {
    [run_keys(), agent_keys()].concat()
}

/// The settings of a run.
pub fn run_keys() -> Vec<Key> {
    use Shape::*;
    vec![
        Key::new(Name::Rounds, Count(10_000), "Stop after this many rounds").default("8"),
        Key::new(Name::Time, Span, "Stop after this long, such as 4h or 30m"),
        Key::new(Name::Budget, Dollars, "Start no agent call once this much is spent"),
        Key::new(Name::Jobs, Count(32), "Builders that may work in parallel").default("1"),
        Key::new(
            Name::Retry,
            Choice(&["auto", "repair", "fresh"]),
            "Where to start after a failure",
        )
        .default("auto"),
        Key::new(Name::Attempts, Count(32), "Independent builders in a round; the checks pick one")
            .default("1"),
        Key::new(Name::Gate, Choice(&["agent", "checks"]), "`checks` has no agent review the work")
            .default("agent"),
        Key::new(Name::Polish, Switch, "Skip the simplifier and the code reviewer").default("true"),
        Key::new(
            Name::Land,
            Choice(&["best", "done", "never"]),
            "Land the best work, only finished work, or nothing",
        )
        .default("best"),
        Key::new(
            Name::Message,
            Text("TEXT"),
            "The commit's subject, in place of the brief's title",
        ),
        Key::new(Name::Signoff, Switch, "Add your Signed-off-by line to the commit")
            .default("false"),
        Key::new(Name::KeepBrief, Switch, "Leave a committed brief in place").default("false"),
        Key::new(
            Name::Push,
            Switch,
            "Push the run branch after each step, and the commit that lands",
        )
        .default("false"),
        Key::new(Name::Pr, Switch, "Land on a branch of its own, and open a pull request")
            .default("false"),
        Key::new(
            Name::Remote,
            Text("NAME"),
            "Where to push [default: the branch's own, or origin]",
        )
        .personal(),
        Key::new(
            Name::Notify,
            Text("CMD"),
            "A command to run when the run ends, pauses or has a question",
        )
        .command(),
        Key::new(Name::Browser, Text("PROGRAM"), "The Chrome or Chromium that takes screenshots")
            .personal(),
        Key::new(Name::Shortcuts, Switch, "Do not try a drafted brief against a wrong build")
            .default("true"),
        Key::new(Name::SetupTimeout, Span, "The deadline of Setup, Teardown and commit hooks")
            .default("30m"),
        Key::new(Name::SignTimeout, Span, "How long signing the commit may take").default("1m"),
    ]
}

fn call_keys() -> Vec<Key> {
    use Shape::*;
    vec![
        Key::new(Name::RetryDelay, Delay, "The first wait after a failed call").default("15s"),
        Key::new(Name::IdleTimeout, Span, "End an agent that is silent this long").default("20m"),
        Key::new(Name::CallTimeout, Span, "End an agent that takes this long").default("2h"),
    ]
}

/// The settings that choose agents, and bound their calls.
pub fn agent_keys() -> Vec<Key> {
    use Shape::*;
    let agents = "claude, codex, copilot, anthropic, ollama or another that `doctor` lists";
    let mut keys = vec![
        Key::new(Name::Agent, Text("NAME"), agents),
        Key::new(Name::AgentCommand, Text("CMD"), "A command that answers the prompt on its stdin")
            .command(),
        Key::new(Name::AgentAcp, Text("CMD"), "A command that speaks the Agent Client Protocol")
            .command(),
        Key::new(Name::Model, Text("MODEL"), "One model for every role"),
        Key::new(Name::Effort, EFFORT, "One effort for every call"),
        Key::new(
            Name::Ladder,
            Words,
            "MODEL:EFFORT for the first builder, then after each failure",
        ),
        Key::new(Name::AgentArgs, Words, "More arguments for the agent's program").command(),
        Key::new(
            Name::FallbackAgent,
            Text("NAME"),
            "The agent that takes over during a usage limit",
        ),
        Key::new(
            Name::Protocol,
            Choice(&["tools", "files"]),
            "`files` suits a model with no tools",
        )
        .default("tools"),
        Key::new(Name::BaseUrl, Text("URL"), "The built-in agent's server").personal(),
        Key::new(
            Name::Context,
            Count(10_000_000),
            "The tokens that the built-in agent's model can hold",
        ),
        Key::new(
            Name::Sandbox,
            Switch,
            "Let agents and checks write anywhere, your checkout included",
        )
        .default("true")
        .personal(),
        Key::new(Name::Writable, Words, "More folders that sandboxed commands may write to")
            .personal(),
        Key::new(Name::Billing, Choice(&["login", "key"]), "Which pays, if an agent has both")
            .default("login")
            .personal(),
        Key::new(Name::Prices, Words, "MODEL=INPUT,OUTPUT in dollars per million tokens"),
    ];
    for prefix in Role::all().map(Role::name).chain(["fallback"]) {
        let own = [
            ("agent", Text("NAME")),
            ("agent-command", Text("CMD")),
            ("agent-acp", Text("CMD")),
            ("model", Text("MODEL")),
            ("effort", EFFORT),
            ("args", Words),
        ];
        let own = own.map(|(name, shape)| Key {
            is_command: matches!(name, "agent-command" | "agent-acp" | "args"),
            ..Key::new(format!("{prefix}-{name}"), shape, "")
        });
        keys.extend(own.into_iter().filter(|key| key.name != Name::FallbackAgent.as_str()));
    }
    keys.extend(call_keys());
    keys
}
