//! What every command starts from: the folder, the environment, and the flags that are settings.

use std::path::PathBuf;

use clap::ArgMatches;
use donewhen_shared::agent::Agents;
use donewhen_shared::env::Env;
use donewhen_shared::git::Repo;
use donewhen_shared::process::Runner;
use donewhen_shared::settings::Settings;
use donewhen_shared::{Context, OrLog, Result};

use crate::store;

#[derive(Clone)]
pub struct CommandContext {
    pub env: Env,
    pub folder: PathBuf,
    pub runner: Runner,
    setting_flags: ArgMatches,
}

impl CommandContext {
    pub fn new(mut matches: ArgMatches) -> Result<Self> {
        let env = Env::new(std::env::vars_os());
        Ok(Self {
            folder: std::env::current_dir().context("find the current folder")?,
            runner: Runner::for_this_program(&env)?,
            env,
            setting_flags: matches.remove_subcommand().map_or(matches, |(_, flags)| flags),
        })
    }

    pub fn repo(&self) -> Result<Repo> {
        let repo = Repo::discover(&self.folder, &self.env, &self.runner)?;
        store::catch_up_branches(&repo).or_log("bring the run branches up to date");
        Ok(repo)
    }

    /// With no `project`, no project's settings file is read.
    pub fn settings(&self, project: Option<&Repo>) -> Result<Settings> {
        let root = project.map(|repo| &*repo.root);
        let settings = Settings::load(&self.setting_flags, &self.env, root)?;
        self.runner.sandbox.configure(settings.agents.sandbox, &settings.agents.writable)?;
        Ok(settings)
    }

    pub fn agents(&self, settings: &Settings) -> Result<Agents> {
        Agents::new(settings, &self.env, &self.runner)
    }
}
