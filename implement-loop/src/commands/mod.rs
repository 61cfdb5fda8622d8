//! The commands. Each returns the exit code.

mod all_projects;
mod auto;
mod ci;
mod clean;
mod control;
mod demo;
mod detach;
mod doctor;
mod finish;
mod other_machine;
mod push;
mod resume;
mod start;
mod status;
mod ventilate;
mod verify;

use std::path::PathBuf;

use clap::ArgMatches;
use donewhen_shared::env::Env;
use donewhen_shared::git::Repo;
use donewhen_shared::process::Runner;
use donewhen_shared::record::Record;
use donewhen_shared::settings::Settings;
use donewhen_shared::{Context, Result};

/// What the program was given, read once.
pub struct Invocation {
    pub args: ArgMatches,
    pub env: Env,
    pub folder: PathBuf,
    pub runner: Runner,
}

pub fn dispatch(mut args: ArgMatches) -> Result<u8> {
    let (name, args) = args.remove_subcommand().unwrap_or((String::new(), args));
    let call = Invocation {
        args,
        env: Env::new(std::env::vars_os()),
        folder: std::env::current_dir().context("find the current folder")?,
        runner: Runner::for_this_program()?,
    };
    match name.as_str() {
        "auto" => auto::auto(&call),
        "resume" if call.flag("all") => all_projects::resume(&call),
        "resume" => resume::resume(&call),
        "land" => resume::land(&call),
        "push" => push::push(&call),
        "status" => status::status(&call),
        "watch" => status::watch(&call),
        "history" => status::history(&call),
        "report" => status::report(&call),
        "verify" => verify::verify(&call),
        "ci" => ci::ci(&call),
        "steer" => control::steer(&call),
        "skip" => control::skip(&call),
        "stop" if call.flag("all") => all_projects::stop(&call),
        "stop" => control::stop(&call),
        "doctor" => doctor::doctor(&call),
        "ventilate" => ventilate::ventilate(&call),
        "clean" => clean::clean(&call),
        "demo" => demo::demo(call),
        _ => start::start(&call),
    }
}

impl Invocation {
    /// False also for a flag that this command does not have.
    pub fn flag(&self, name: &str) -> bool {
        matches!(self.args.try_get_one::<bool>(name), Ok(Some(true)))
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.args.try_get_one::<String>(name).ok().flatten().map(String::as_str)
    }

    pub fn repo(&self) -> Result<Repo> {
        Repo::discover(&self.folder, &self.env, &self.runner)
    }

    pub fn settings(&self, repo: &Repo) -> Result<Settings> {
        Settings::load(&self.args, &self.env, Some(&repo.root))
    }

    /// The run that was named, or else the latest.
    pub fn record(&self, repo: &Repo) -> Result<Record> {
        Record::find(repo, self.text("stamp"))
    }
}
