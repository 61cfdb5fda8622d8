//! Who plays each role: the settings, resolved once before anything is spent.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::builtin::{Builtin, PRESETS, Preset, Server};
use super::catalog::{self, Kind};
use super::command::Command;
use super::prices::Prices;
use super::program::{Make, Probe, Program};
use super::{Agent, Role, sandbox, ventilation};
use crate::env::Env;
use crate::process::Runner;
use crate::settings::{Key, Settings, Shape};
use crate::{Error, Result, text};

const EFFORT: Shape = Shape::Choice(&["low", "medium", "high", "xhigh", "max"]);

/// The settings that choose and configure agents.
pub fn keys() -> Vec<Key> {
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
    keys
}

#[derive(Clone)]
pub struct Crew {
    name: String,
    seats: BTreeMap<Role, Seat>,
    fallback: Option<Seat>,
    warnings: Vec<String>,
}

/// The agent, model and effort for one call.
#[derive(Clone)]
pub struct Assignment {
    pub agent: Arc<dyn Agent>,
    pub model: Option<String>,
    pub effort: String,
    pub reason: String,
}

#[derive(Clone)]
struct Seat {
    agent: Arc<dyn Agent>,
    /// Cheap, mid-range and strong.
    models: Option<[String; 3]>,
    /// A fixed effort, and the setting that fixed it.
    effort: Option<(String, String)>,
    /// `None` for an agent that reports its own cost.
    prices: Option<Prices>,
}

impl Crew {
    pub fn new(settings: &Settings, env: &Env, runner: &Runner) -> Result<Self> {
        let main = match Choice::read(settings, "")? {
            Some(choice) => choice,
            None if settings.text("base-url").is_some() => {
                Choice::Named(crate::settings::ANY_SERVER)
            }
            None => Choice::Named(catalog::first_ready(env, runner)?),
        };
        let (builtins, mut warnings) = (BTreeMap::new(), BTreeMap::new());
        let is_builtin = PRESETS.iter().any(|preset| main == Choice::Named(&preset.name));
        if settings.text("base-url").is_some() && !is_builtin {
            let warning = "`base-url` is ignored: the main agent is not the built-in one";
            warnings.insert("base-url", Some(warning.into()));
        }
        let mut hiring = Hiring { settings, env, runner, main, builtins, warnings };
        let mut seats = BTreeMap::new();
        for role in Role::ALL {
            // A comparer is a judge with two things to look at.
            let judge = (role == Role::Comparer).then_some("judge-".to_owned());
            let prefixes: Vec<_> = [format!("{role}-")].into_iter().chain(judge).collect();
            seats.insert(role, hiring.seat(&prefixes)?);
        }
        let fallback = Choice::read(settings, "fallback-")?;
        let fallback = fallback.map(|_| hiring.seat(&["fallback-".into()])).transpose()?;
        let name = match hiring.main {
            Choice::Named(name) => name.into(),
            Choice::Command(_) => "command".into(),
        };
        let warnings = hiring.warnings.into_values().flatten().collect();
        let crew = Self { name, seats, fallback, warnings };
        if settings.text("budget").is_some() {
            crew.require_prices()?;
        }
        Ok(crew)
    }

    /// One agent in every role.
    pub fn single(agent: Arc<dyn Agent>) -> Self {
        let name = agent.name().into();
        let seat = Seat { agent, models: None, effort: None, prices: None };
        let seats = Role::ALL.map(|role| (role, seat.clone())).into();
        Self { name, seats, fallback: None, warnings: Vec::new() }
    }

    /// The main agent's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What to tell the user once, before the first call.
    pub fn warnings(&self) -> Vec<String> {
        self.warnings.clone()
    }

    /// The warnings, for a caller that tells them before the run would.
    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }

    /// `failures` is how often builders have failed at the definition.
    pub fn assign(&self, role: Role, failures: u32) -> Assignment {
        self.seats[&role].assign(role, failures)
    }

    /// Who takes the call while the role's own agent is at a limit.
    pub fn fallback(&self, role: Role, failures: u32) -> Option<Assignment> {
        let assignment = self.fallback.as_ref()?.assign(role, failures);
        let limited = self.seats[&role].agent.name();
        let reason = format!("{}; {limited} is at its limit", assignment.reason);
        Some(Assignment { reason, ..assignment })
    }

    /// What a million of the role's tokens cost, in words.
    pub fn price(&self, role: Role) -> String {
        self.seats[&role].price(role).unwrap_or("unknown".into())
    }

    fn require_prices(&self) -> Result<()> {
        let fallbacks = self.fallback.iter().flat_map(|seat| Role::ALL.map(|role| (role, seat)));
        let mut all = self.seats.iter().map(|(role, seat)| (*role, seat)).chain(fallbacks);
        let Some((role, seat)) = all.find(|(role, seat)| seat.price(*role).is_none()) else {
            return Ok(());
        };
        let (what, first, model) = match seat.assign(role, 0).model {
            Some(model) => (model.clone(), "", model),
            None => {
                (format!("{}'s model", seat.agent.name()), "name it with --model, ", "MODEL".into())
            }
        };
        let example = text::shell_word(&format!("{model}=3,15"));
        Err(Error::usage(format!("--budget cannot be kept: the price of {what} is unknown")).hint(
            format!("{first}give dollars per million tokens in and out (--prices {example}), or limit the run with --time"),
        ))
    }
}

impl Seat {
    fn assign(&self, role: Role, failures: u32) -> Assignment {
        let rung = ventilation::rung(role, failures);
        let model = self.models.as_ref().map(|models| models[rung.tier as usize].clone());
        let (effort, reason) = match &self.effort {
            Some((effort, setting)) => (effort.clone(), format!("set by `{setting}`")),
            None => (rung.effort.into(), rung.reason),
        };
        Assignment { agent: self.agent.clone(), model, effort, reason }
    }

    fn price(&self, role: Role) -> Option<String> {
        match &self.prices {
            None => Some("as reported".into()),
            Some(prices) => {
                prices.get(self.assign(role, 0).model.as_deref()).map(|price| price.to_string())
            }
        }
    }
}

#[derive(Clone, PartialEq)]
enum Choice {
    Named(&'static str),
    Command(String),
}

impl Choice {
    fn read(settings: &Settings, prefix: &str) -> Result<Option<Self>> {
        let (agent, command) = (format!("{prefix}agent"), format!("{prefix}agent-command"));
        let rank = |name| settings.origin(name).map(|origin| origin.rank());
        match (settings.text(&agent), settings.text(&command)) {
            // A run freezes both, when one of them had overruled the other.
            (_, Some(line)) if rank(&command) >= rank(&agent) => {
                Ok(Some(Self::Command(line.into())))
            }
            (Some(name), _) => Ok(Some(Self::Named(Kind::named(name)?.name()))),
            _ => Ok(None),
        }
    }
}

struct Hiring<'a> {
    settings: &'a Settings,
    env: &'a Env,
    runner: &'a Runner,
    main: Choice,
    builtins: BTreeMap<&'static str, Seat>,
    /// By subject, so that each is looked into once.
    warnings: BTreeMap<&'static str, Option<String>>,
}

impl Hiring<'_> {
    /// Of the settings that start with `prefixes`, the first that is set counts.
    fn seat(&mut self, prefixes: &[String]) -> Result<Seat> {
        let settings = self.settings;
        let (mut prefixes, mut choice) = (prefixes, self.main.clone());
        for (index, prefix) in prefixes.iter().enumerate() {
            if let Some(own) = Choice::read(settings, prefix)? {
                (prefixes, choice) = (&prefixes[..=index], own);
                break;
            }
        }
        // Another agent would not know the main one's model or arguments.
        let is_main = choice == self.main;
        let setting = |name: &str, general: bool| {
            let own = prefixes.iter().map(|prefix| format!("{prefix}{name}"));
            let mut names = own.chain(general.then(|| name.to_owned()));
            names.find_map(|name| Some((settings.text(&name)?.to_owned(), name)))
        };
        let mut args = if is_main { settings.words("agent-args") } else { Vec::new() };
        args.extend(
            setting("args", false).map(|(_, name)| settings.words(&name)).unwrap_or_default(),
        );
        let mut seat = match choice {
            Choice::Command(line) => {
                let agent = Arc::new(Command { line, args });
                Seat { agent, models: None, effort: None, prices: None }
            }
            Choice::Named(name) => self.hire(Kind::named(name)?, args)?,
        };
        if let Some((model, _)) = setting("model", is_main) {
            seat.models = Some([model.clone(), model.clone(), model]);
        }
        Ok(Seat { effort: setting("effort", true), ..seat })
    }

    fn hire(&mut self, kind: Kind, args: Vec<String>) -> Result<Seat> {
        match kind {
            Kind::Program(make) => self.hire_program(make, args),
            Kind::Builtin(preset) => self.hire_builtin(preset),
        }
    }

    fn hire_program(&mut self, make: &'static Make, args: Vec<String>) -> Result<Seat> {
        let (name, env, runner) = (make.name, self.env, self.runner);
        let path = env.which(name).ok_or_else(|| {
            Error::usage(format!("`{name}` is not on PATH"))
                .hint(format!("install it with `npm install -g {}`", make.package))
        })?;
        self.warnings.entry(name).or_insert_with(|| {
            let key = (make.shadowing_key)(&Probe { path: &path, env, runner })?;
            Some(format!(
                "{key} is set, so {name} bills that key and not your subscription; \
                 unset it to use the subscription"
            ))
        });
        let (prices, writable) =
            (Prices::load(self.settings)?, sandbox::writable(self.settings, env)?);
        Ok(Seat {
            prices: (!make.reports_cost).then(|| prices.clone()),
            agent: Arc::new(Program { make, path, args, prices, writable }),
            models: make.models.map(|all| all.map(String::from)),
            effort: None,
        })
    }

    fn hire_builtin(&mut self, preset: &'static Preset) -> Result<Seat> {
        // Roles share one, and with it what it learns about the server.
        if let Some(seat) = self.builtins.get(preset.name.as_str()) {
            return Ok(seat.clone());
        }
        let settings = self.settings;
        // Another service's key must not go to the main one's server.
        let is_main = self.main == Choice::Named(&preset.name);
        let server = Server::new(preset, settings.text("base-url").filter(|_| is_main), self.env)?;
        let wants_sandbox = settings.is_on("sandbox") && settings.text("protocol") != Some("files");
        let is_confined = wants_sandbox && sandbox::is_available();
        if wants_sandbox && !is_confined {
            let warning =
                "this system has no Landlock, so the agent's commands run with no sandbox";
            self.warnings.insert("sandbox", Some(warning.into()));
        }
        let writable = Some(sandbox::writable(settings, self.env)?).filter(|_| is_confined);
        let prices = if preset.local { Prices::free() } else { Prices::load(settings)? };
        let seat = Seat {
            prices: (!preset.reports_cost).then(|| prices.clone()),
            models: server.models.clone(),
            agent: Arc::new(Builtin::new(server, settings, prices, writable)),
            effort: None,
        };
        self.builtins.insert(&preset.name, seat.clone());
        Ok(seat)
    }
}
