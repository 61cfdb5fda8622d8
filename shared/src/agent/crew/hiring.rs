//! From the settings to a crew, once, before anything is spent.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Crew, Seat};
use crate::agent::builtin::{Builtin, PRESETS, Preset, Server};
use crate::agent::catalog::{self, Kind};
use crate::agent::command::Command;
use crate::agent::prices::Prices;
use crate::agent::program::{Make, Probe, Program};
use crate::agent::{Role, sandbox};
use crate::env::Env;
use crate::process::Runner;
use crate::settings::Settings;
use crate::{Error, Result};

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
