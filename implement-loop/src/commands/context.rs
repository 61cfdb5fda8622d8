//! What every command starts from: the folder, the environment, and the flags that are settings.

use std::io::IsTerminal;
use std::path::PathBuf;

use clap::ArgMatches;
use console::Term;
use donewhen_shared::agent::Agents;
use donewhen_shared::env::Env;
use donewhen_shared::git::Repo;
use donewhen_shared::process::Runner;
use donewhen_shared::settings::{Name, NeededCommands, Settings};
use donewhen_shared::{Context, Error, OrLog, Result};

use crate::{store, view};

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

    /// The project's settings with none of the user's own over them.
    pub fn project_settings(&self, repo: &Repo) -> Result<Settings> {
        let kept = self.env.iter().filter(|(name, _)| *name == "HOME" || *name == "XDG_STATE_HOME");
        Settings::load(&ArgMatches::default(), &Env::new(kept), Some(&repo.root))
    }

    pub fn agents(&self, settings: &Settings) -> Result<Agents> {
        let settings = settings.clone().approved(NeededCommands::Agents, |_| Ok(false))?;
        Agents::new(&settings, &self.env, &self.runner)
    }
}

/// The settings for driving a run, once the user has had their say on those that are not theirs.
pub fn settings_to_run_with(settings: Settings) -> Result<Settings> {
    for (name, origin) in settings.ignored_switches() {
        let place = origin.describe(name.as_str());
        // Going on would push the work to the very branch that a pull request was to protect.
        if *name == Name::Pr && settings.run.push {
            return Err(Error::usage(format!(
                "{place} asks for a pull request, which only you can"
            ))
            .hint("pass --pr, or --no-pr to push to your branch"));
        }
        view::tell(&format!(
            "! {place} is not followed: only you can turn that on, as with --{name}"
        ));
    }
    settings.approved(NeededCommands::All, |question| Ok(confirm(question)))
}

/// No, unless a user at a terminal says yes.
fn confirm(question: &str) -> bool {
    let terminal = Term::stderr();
    if !terminal.is_term() || !std::io::stdin().is_terminal() {
        return false;
    }
    terminal.write_str(&format!("{question} [y/N] ")).or_log("ask a question");
    terminal.read_line().is_ok_and(|it| ["y", "yes"].contains(&&*it.trim().to_lowercase()))
}
