//! Turns the settings into agents, once, before anything is spent.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::assignment::RoleAgent;
use crate::agent::acp::{AcpAgent, AcpProgram};
use crate::agent::builtin::{ApiServer, BuiltinAgent, BuiltinConfig, PRESETS, Preset};
use crate::agent::catalog::{self, AgentKind};
use crate::agent::command::CommandAgent;
use crate::agent::ladder;
use crate::agent::prices::Prices;
use crate::agent::program::{Probe, ProgramAgent, ProgramConfig, ProgramSpec};
use crate::env::Env;
use crate::process::{Mechanism, Runner};
use crate::role::Role;
use crate::settings::{AgentChoice, Billing, Protocol, Settings};
use crate::{Error, Result};

#[derive(Clone, PartialEq)]
enum AgentSource {
    Named(&'static str),
    Command(String),
    Acp(String),
}

impl AgentSource {
    fn read(chosen: &AgentChoice) -> Result<Option<Self>> {
        Ok(match &chosen.agent {
            Some(name) => Some(Self::Named(AgentKind::named(name)?.name())),
            None => chosen
                .agent_command
                .clone()
                .map(Self::Command)
                .or(chosen.agent_acp.clone().map(Self::Acp)),
        })
    }
}

pub struct Resolver<'a> {
    settings: &'a Settings,
    env: &'a Env,
    runner: &'a Runner,
    main: AgentSource,
    builtins: BTreeMap<&'static str, RoleAgent>,
    /// For each program, the exported key that it is not given, so that it uses its login.
    unused_keys: BTreeMap<&'static str, Option<&'static str>>,
    /// By subject, so that each is given once.
    warnings: BTreeMap<&'static str, String>,
}

impl<'a> Resolver<'a> {
    pub fn new(settings: &'a Settings, env: &'a Env, runner: &'a Runner) -> Result<Self> {
        let has_url = settings.agents.base_url.is_some();
        let main = match AgentSource::read(&settings.agents.main)? {
            Some(source) => source,
            None if has_url => AgentSource::Named(crate::settings::ANY_SERVER),
            None => AgentSource::Named(catalog::first_ready(env, runner)?),
        };
        let mut warnings = BTreeMap::new();
        if has_url && !PRESETS.iter().any(|preset| main == AgentSource::Named(&preset.name)) {
            let warning = "`base-url` is ignored: the main agent is not the built-in one";
            warnings.insert("base-url", warning.into());
        }
        let (builtins, unused_keys) = Default::default();
        Ok(Self { settings, env, runner, main, builtins, unused_keys, warnings })
    }

    pub fn main_name(&self) -> &'static str {
        match self.main {
            AgentSource::Named(name) => name,
            AgentSource::Command(_) => "command",
            AgentSource::Acp(_) => "acp",
        }
    }

    pub fn warnings(self) -> Vec<String> {
        self.warnings.into_values().collect()
    }

    pub fn for_role(&mut self, role: Role) -> Result<RoleAgent> {
        let roles = &self.settings.agents.roles;
        match role {
            Role::Comparer => self.resolve(&[&roles[&role], &roles[&Role::Judge]]),
            Role::Builder => {
                let ladder = ladder::parse(&self.settings.agents.ladder)?;
                Ok(RoleAgent { ladder, ..self.resolve(&[&roles[&role]])? })
            }
            _ => self.resolve(&[&roles[&role]]),
        }
    }

    pub fn fallback(&mut self) -> Result<Option<RoleAgent>> {
        let fallback = &self.settings.agents.fallback;
        AgentSource::read(fallback)?.map(|_| self.resolve(&[fallback])).transpose()
    }

    /// For each setting, the first of `own` that has it counts, and then the general one.
    fn resolve(&mut self, mut own: &[&AgentChoice]) -> Result<RoleAgent> {
        let (general, mut source) = (&self.settings.agents.main, self.main.clone());
        for (index, chosen) in own.iter().enumerate() {
            if let Some(agent) = AgentSource::read(chosen)? {
                (own, source) = (&own[..=index], agent);
                break;
            }
        }
        // Another agent would not know the main one's model or arguments.
        let inherited = Some(general).filter(|_| source == self.main);
        let args =
            [inherited.and_then(|it| it.args.clone()), own.iter().find_map(|it| it.args.clone())];
        let args = args.into_iter().flatten().flatten().collect();
        let mut resolved = match source {
            AgentSource::Command(line) => RoleAgent::new(Arc::new(CommandAgent { line, args })),
            AgentSource::Acp(line) => self.acp(None, line, args)?,
            AgentSource::Named(name) => match AgentKind::named(name)? {
                AgentKind::Program(spec) => self.program(spec, args)?,
                AgentKind::Builtin(preset) => self.builtin(preset)?,
                AgentKind::Acp(program) => self.acp(
                    Some(program),
                    format!("exec {} \"$@\"", program.command.join(" ")),
                    args,
                )?,
            },
        };
        if let Some(model) = own.iter().copied().chain(inherited).find_map(|it| it.model.clone()) {
            resolved.models = Some([model.clone(), model.clone(), model]);
        }
        let effort = |it: &AgentChoice| Some((it.effort?, format!("{}effort", it.prefix)));
        Ok(RoleAgent { effort: own.iter().copied().chain([general]).find_map(effort), ..resolved })
    }

    fn program(&mut self, spec: &'static ProgramSpec, args: Vec<String>) -> Result<RoleAgent> {
        let (name, env, runner) = (spec.name, self.env, self.runner);
        let path = env.which(name).ok_or_else(|| {
            Error::usage(format!("`{name}` is not on PATH"))
                .hint(format!("install it with `{}`", spec.install_command()))
        })?;
        let prefers_login = self.settings.agents.billing == Billing::Login;
        let unused_key = *self.unused_keys.entry(name).or_insert_with(|| {
            prefers_login.then(|| (spec.shadowing_key)(&Probe { path: &path, env, runner }))?
        });
        if let Some(key) = unused_key {
            let note = format!("{name} uses your login, not {key}; `--billing key` uses the key");
            self.warnings.insert(name, note);
        }
        let prices = Prices::load(self.settings)?;
        Ok(RoleAgent {
            prices: (!spec.reports_cost).then(|| prices.clone()),
            agent: Arc::new(ProgramAgent {
                spec,
                config: ProgramConfig { path, args, prices, unused_key },
            }),
            models: spec.models.map(|all| all.map(String::from)),
            effort: None,
            ladder: Vec::new(),
        })
    }

    fn acp(
        &self,
        program: Option<&'static AcpProgram>,
        line: String,
        args: Vec<String>,
    ) -> Result<RoleAgent> {
        if let Some(AcpProgram { name, command: [file, _], .. }) =
            program.filter(|it| self.env.which(it.command[0]).is_none())
        {
            return Err(Error::usage(format!("`{file}` is not on PATH"))
                .hint(format!("install {name}'s command-line program")));
        }
        let prices = Prices::load(self.settings)?;
        Ok(RoleAgent {
            prices: Some(prices.clone()),
            ..RoleAgent::new(Arc::new(AcpAgent { program, line, args, prices }))
        })
    }

    fn builtin(&mut self, preset: &'static Preset) -> Result<RoleAgent> {
        // Roles share one agent, so that the limits of a server are found out only once.
        if let Some(resolved) = self.builtins.get(preset.name.as_str()) {
            return Ok(resolved.clone());
        }
        let settings = self.settings;
        // Another service's key must not go to the main one's server.
        let is_main = self.main == AgentSource::Named(&preset.name);
        let server = ApiServer::new(
            preset,
            settings.agents.base_url.as_deref().filter(|_| is_main),
            self.env,
        )?;
        let wants_sandbox = settings.agents.sandbox && settings.agents.protocol == Protocol::Tools;
        if wants_sandbox && self.runner.mechanism()? == Mechanism::SavedCopy {
            let warning = "this system has no sandbox, so the agent's commands can write anywhere";
            self.warnings.insert("sandbox", warning.into());
        }
        let prices = if preset.local { Prices::free() } else { Prices::load(settings)? };
        let settings = settings.agents.clone();
        let resolved = RoleAgent {
            prices: (!preset.reports_cost).then(|| prices.clone()),
            models: server.models.clone(),
            agent: Arc::new(BuiltinAgent::new(BuiltinConfig { server, settings, prices })),
            effort: None,
            ladder: Vec::new(),
        };
        self.builtins.insert(&preset.name, resolved.clone());
        Ok(resolved)
    }
}
