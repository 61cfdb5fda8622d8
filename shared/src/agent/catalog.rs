//! Lists the supported agents, and finds which of them this machine can use.

use serde::Serialize;

use super::acp::{ACP_PROGRAMS, AcpProgram};
use super::builtin::{PRESETS, Preset};
use super::program::{Probe, ProgramSpec, SPECS};
use crate::env::Env;
use crate::process::Runner;
use crate::{Error, Result, text};

#[derive(Clone, Copy)]
pub enum AgentKind {
    Program(&'static ProgramSpec),
    Builtin(&'static Preset),
    Acp(&'static AcpProgram),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Readiness {
    Ready,
    /// Installed, but only a call would tell whether it is logged in.
    Untested,
    LoggedOut,
    Missing,
}

#[derive(Debug, Clone, Serialize)]
pub struct Found {
    pub name: &'static str,
    pub readiness: Readiness,
    /// Where it is, or what would make it ready.
    pub detail: String,
}

/// Every agent, in the order in which they are tried. Each is looked at only when asked for.
pub fn survey<'a>(env: &'a Env, runner: &'a Runner) -> impl Iterator<Item = Found> + 'a {
    AgentKind::all().map(|kind| kind.check(env, runner))
}

/// What an agent needs on a machine with no login: its npm package, and any one of these keys.
pub fn needs(name: &str) -> Result<(Option<&'static str>, Vec<&'static str>)> {
    Ok(match AgentKind::named(name)? {
        AgentKind::Program(spec) => (Some(spec.package), spec.keys.to_vec()),
        AgentKind::Builtin(preset) => (None, vec![&preset.key]),
        AgentKind::Acp(program) => {
            program.in_ci.map(|(package, key)| (Some(package), vec![key])).ok_or_else(|| {
                Error::usage(format!("a workflow cannot install {name} or log in to it"))
                    .hint("name another with --agent")
            })?
        }
    })
}

/// The first agent that is ready, or failing that, the first that may be.
pub fn first_ready(env: &Env, runner: &Runner) -> Result<&'static str> {
    let mut not_ready = Vec::new();
    for found in survey(env, runner) {
        if found.readiness == Readiness::Ready {
            return Ok(found.name);
        }
        not_ready.push(found);
    }
    let with = |readiness| not_ready.iter().filter(move |found| found.readiness == readiness);
    if let Some(found) = with(Readiness::Untested).next() {
        return Ok(found.name);
    }
    let mut options = vec!["any one of these will do:".to_owned()];
    options.extend(with(Readiness::LoggedOut).map(|it| format!("{} is {}", it.name, it.detail)));
    options.extend([
        format!("install Claude Code (`{}`) and log in;", SPECS[0].install_command()),
        "  codex, opencode, gemini, copilot, cursor, kiro and goose work too".into(),
        "export ANTHROPIC_API_KEY or OPENAI_API_KEY, for the built-in agent".into(),
        "use a local model: --agent ollama --model NAME".into(),
        "use any program that answers a prompt: --agent-command CMD".into(),
    ]);
    Err(Error::usage("no coding agent is ready").hint(options.join("\n  ")))
}

impl AgentKind {
    fn all() -> impl Iterator<Item = Self> {
        let programs = SPECS.iter().map(|spec| Self::Program(spec));
        programs.chain(PRESETS.iter().map(Self::Builtin)).chain(ACP_PROGRAMS.iter().map(Self::Acp))
    }

    pub fn named(name: &str) -> Result<Self> {
        Self::all().find(|kind| kind.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
            let names: Vec<_> = Self::all().map(Self::name).collect();
            let hint = match text::nearest(name, names.iter().copied()) {
                Some(nearest) => format!("did you mean `{nearest}`?"),
                None => format!(
                    "choose from {}; or use --agent-acp or --agent-command",
                    names.join(", ")
                ),
            };
            Error::usage(format!("there is no agent `{}`", text::one_line(name, 60))).hint(hint)
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Program(spec) => spec.name,
            Self::Builtin(preset) => &preset.name,
            Self::Acp(program) => program.name,
        }
    }

    fn check(self, env: &Env, runner: &Runner) -> Found {
        let (readiness, detail) = match self {
            Self::Program(spec) => check_program(spec, env, runner),
            Self::Builtin(preset) => check_server(preset, env),
            Self::Acp(AcpProgram { command: [program, _], .. }) => match env.which(program) {
                Some(path) => (Readiness::Untested, format!("{}, login not known", path.display())),
                None => (Readiness::Missing, format!("`{program}` is not on PATH")),
            },
        };
        Found { name: self.name(), readiness, detail }
    }
}

fn check_program(spec: &ProgramSpec, env: &Env, runner: &Runner) -> (Readiness, String) {
    let Some(path) = env.which(spec.name) else {
        return (Readiness::Missing, format!("not installed: `{}`", spec.install_command()));
    };
    match (spec.is_logged_in)(&Probe { path: &path, env, runner }) {
        Some(true) => (Readiness::Ready, format!("{}, logged in", path.display())),
        Some(false) => (Readiness::LoggedOut, format!("not logged in: run `{}`", spec.login)),
        None => (Readiness::Untested, format!("{}, login not known", path.display())),
    }
}

/// Sends no request, because a key is sent only once its agent has been chosen.
fn check_server(preset: &Preset, env: &Env) -> (Readiness, String) {
    match [preset.key.clone(), preset.url_variable()].iter().find(|name| env.get(name).is_some()) {
        Some(variable) => (Readiness::Ready, format!("built in, {variable} is set")),
        None if preset.local => {
            (Readiness::Missing, format!("--agent {} uses {}", preset.name, preset.url))
        }
        None => (Readiness::Missing, format!("needs {}", preset.key)),
    }
}
