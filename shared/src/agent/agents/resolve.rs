//! Turns the settings into agents, once, before anything is spent.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Agents, Seat};
use crate::agent::builtin::{Builtin, PRESETS, Preset, Server};
use crate::agent::catalog::{self, Kind};
use crate::agent::command::Command;
use crate::agent::prices::Prices;
use crate::agent::program::{Make, Probe, Program};
use crate::agent::sandbox;
use crate::env::Env;
use crate::process::Runner;
use crate::role::Role;
use crate::settings::{AgentChoice, Protocol, Settings};
use crate::{Error, Result};

impl Agents {
    pub fn new(settings: &Settings, env: &Env, runner: &Runner) -> Result<Self> {
        let chosen = &settings.agents;
        let main = match Choice::read(&chosen.main)? {
            Some(choice) => choice,
            None if chosen.base_url.is_some() => Choice::Named(crate::settings::ANY_SERVER),
            None => Choice::Named(catalog::first_ready(env, runner)?),
        };
        let (builtins, mut warnings) = (BTreeMap::new(), BTreeMap::new());
        let is_builtin = PRESETS.iter().any(|preset| main == Choice::Named(&preset.name));
        if chosen.base_url.is_some() && !is_builtin {
            let warning = "`base-url` is ignored: the main agent is not the built-in one";
            warnings.insert("base-url", Some(warning.into()));
        }
        let mut resolver = Resolver { settings, env, runner, main, builtins, warnings };
        let mut seats = BTreeMap::new();
        for role in Role::all() {
            // A comparer is a judge with two things to look at.
            let judge = (role == Role::Comparer).then(|| &chosen.roles[&Role::Judge]);
            let own: Vec<_> = [&chosen.roles[&role]].into_iter().chain(judge).collect();
            seats.insert(role, resolver.seat(&own)?);
        }
        let fallback = Choice::read(&chosen.fallback)?;
        let fallback = fallback.map(|_| resolver.seat(&[&chosen.fallback])).transpose()?;
        let name = match resolver.main {
            Choice::Named(name) => name.into(),
            Choice::Command(_) => "command".into(),
        };
        let warnings = resolver.warnings.into_values().flatten().collect();
        let agents = Self {
            name,
            seats,
            fallback,
            warnings,
            settings: chosen.clone(),
            runner: runner.clone(),
        };
        if settings.run.budget.is_some() {
            agents.require_prices()?;
        }
        Ok(agents)
    }
}

#[derive(Clone, PartialEq)]
enum Choice {
    Named(&'static str),
    Command(String),
}

impl Choice {
    fn read(chosen: &AgentChoice) -> Result<Option<Self>> {
        Ok(match &chosen.agent {
            Some(name) => Some(Self::Named(Kind::named(name)?.name())),
            None => chosen.agent_command.clone().map(Self::Command),
        })
    }
}

struct Resolver<'a> {
    settings: &'a Settings,
    env: &'a Env,
    runner: &'a Runner,
    main: Choice,
    builtins: BTreeMap<&'static str, Seat>,
    /// By subject, so that each is looked into once.
    warnings: BTreeMap<&'static str, Option<String>>,
}

impl Resolver<'_> {
    /// For each setting, the first of `own` that has it counts, and then the general one.
    fn seat(&mut self, mut own: &[&AgentChoice]) -> Result<Seat> {
        let (general, mut choice) = (&self.settings.agents.main, self.main.clone());
        for (index, chosen) in own.iter().enumerate() {
            if let Some(agent) = Choice::read(chosen)? {
                (own, choice) = (&own[..=index], agent);
                break;
            }
        }
        // Another agent would not know the main one's model or arguments.
        let inherited = Some(general).filter(|_| choice == self.main);
        let args =
            [inherited.and_then(|it| it.args.clone()), own.iter().find_map(|it| it.args.clone())];
        let args = args.into_iter().flatten().flatten().collect();
        let mut seat = match choice {
            Choice::Command(line) => {
                let agent = Arc::new(Command { line, args });
                Seat { agent, models: None, effort: None, prices: None }
            }
            Choice::Named(name) => self.hire(Kind::named(name)?, args)?,
        };
        if let Some(model) = own.iter().copied().chain(inherited).find_map(|it| it.model.clone()) {
            seat.models = Some([model.clone(), model.clone(), model]);
        }
        let effort = |it: &AgentChoice| Some((it.effort?, format!("{}effort", it.prefix)));
        Ok(Seat { effort: own.iter().copied().chain([general]).find_map(effort), ..seat })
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
        let server =
            Server::new(preset, settings.agents.base_url.as_deref().filter(|_| is_main), self.env)?;
        let wants_sandbox = settings.agents.sandbox && settings.agents.protocol == Protocol::Tools;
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
