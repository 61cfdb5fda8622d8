//! The agents that there are, and which of them this machine can use.

use serde::Serialize;

use super::builtin::{PRESETS, Preset};
use super::program::{MAKES, Make, Probe};
use crate::env::Env;
use crate::process::Runner;
use crate::{Error, Result, text};

#[derive(Clone, Copy)]
pub enum Kind {
    Program(&'static Make),
    Builtin(&'static Preset),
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
    Kind::all().map(|kind| kind.look(env, runner))
}

/// What an agent needs on a machine with no login: its npm package, and any one of these keys.
pub fn needs(name: &str) -> Result<(Option<&'static str>, Vec<&'static str>)> {
    Ok(match Kind::named(name)? {
        Kind::Program(make) => (Some(make.package), make.keys.to_vec()),
        Kind::Builtin(preset) => (None, vec![&preset.key]),
    })
}

/// The first agent that is ready, or failing that, the first that may be.
pub fn first_ready(env: &Env, runner: &Runner) -> Result<&'static str> {
    let mut seen = Vec::new();
    for found in survey(env, runner) {
        if found.readiness == Readiness::Ready {
            return Ok(found.name);
        }
        seen.push(found);
    }
    let with = |readiness| seen.iter().filter(move |found| found.readiness == readiness);
    if let Some(found) = with(Readiness::Untested).next() {
        return Ok(found.name);
    }
    let mut ways = vec!["any one of these will do:".to_owned()];
    ways.extend(with(Readiness::LoggedOut).map(|it| format!("{} is {}", it.name, it.detail)));
    ways.extend([
        format!("install Claude Code (`npm install -g {}`) and log in;", MAKES[0].package),
        "  codex, opencode and gemini work too".into(),
        "export ANTHROPIC_API_KEY or OPENAI_API_KEY, for the built-in agent".into(),
        "use a local model: --agent ollama --model NAME".into(),
        "use any program that answers a prompt: --agent-command CMD".into(),
    ]);
    Err(Error::usage("no coding agent is ready").hint(ways.join("\n  ")))
}

impl Kind {
    fn all() -> impl Iterator<Item = Self> {
        MAKES.iter().map(|make| Self::Program(make)).chain(PRESETS.iter().map(Self::Builtin))
    }

    pub fn named(name: &str) -> Result<Self> {
        Self::all().find(|kind| kind.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
            let names: Vec<_> = Self::all().map(Self::name).collect();
            let hint = match text::nearest(name, names.iter().copied()) {
                Some(nearest) => format!("did you mean `{nearest}`?"),
                None => format!("choose from {}; or use --agent-command", names.join(", ")),
            };
            Error::usage(format!("there is no agent `{}`", text::one_line(name, 60))).hint(hint)
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Program(make) => make.name,
            Self::Builtin(preset) => &preset.name,
        }
    }

    fn look(self, env: &Env, runner: &Runner) -> Found {
        let (readiness, detail) = match self {
            Self::Program(make) => look_for_program(make, env, runner),
            Self::Builtin(preset) => look_for_server(preset, env),
        };
        Found { name: self.name(), readiness, detail }
    }
}

fn look_for_program(make: &Make, env: &Env, runner: &Runner) -> (Readiness, String) {
    let Some(path) = env.which(make.name) else {
        return (Readiness::Missing, format!("not installed: `npm install -g {}`", make.package));
    };
    match (make.is_logged_in)(&Probe { path: &path, env, runner }) {
        Some(true) => (Readiness::Ready, format!("{}, logged in", path.display())),
        Some(false) => (Readiness::LoggedOut, format!("not logged in: run `{}`", make.login)),
        None => (Readiness::Untested, format!("{}, login not known", path.display())),
    }
}

/// Asks no server anything: a key is sent only once its agent has been chosen.
fn look_for_server(preset: &Preset, env: &Env) -> (Readiness, String) {
    match [preset.key.clone(), preset.url_variable()].iter().find(|name| env.get(name).is_some()) {
        Some(variable) => (Readiness::Ready, format!("built in, {variable} is set")),
        None if preset.local => {
            (Readiness::Missing, format!("--agent {} uses {}", preset.name, preset.url))
        }
        None => (Readiness::Missing, format!("needs {}", preset.key)),
    }
}
