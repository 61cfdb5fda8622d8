//! Describes how to call one agent CLI: its name, login command, keys and models.

use std::path::Path;
use std::time::Duration;

use super::attempt::Attempt;
use crate::Result;
use crate::agent::call::Answer;
use crate::env::Env;
use crate::process::{Ending, Job, Output, Runner};

pub struct ProgramSpec {
    pub name: &'static str,
    pub package: &'static str,
    pub login: &'static str,
    /// Variables that can take the place of a login.
    pub keys: &'static [&'static str],
    /// Cheap, mid-range and strong. `None` leaves the choice to the user's own configuration.
    pub models: Option<[&'static str; 3]>,
    pub reports_cost: bool,
    /// `None` if only a call to the model would tell.
    pub is_logged_in: fn(&Probe) -> Option<bool>,
    /// An exported key that the program prefers to the subscription that it is logged in to.
    pub shadowing_key: fn(&Probe) -> Option<&'static str>,
    pub(super) run: fn(&Attempt) -> Result<Answer>,
}

impl ProgramSpec {
    /// From version 12, npm runs a package's install script only if it is told to.
    pub fn install_command(&self) -> String {
        format!("npm install -g {0} --allow-scripts={0}", self.package)
    }
}

/// Runs a program's status commands, which call no model.
pub struct Probe<'a> {
    pub path: &'a Path,
    pub env: &'a Env,
    pub runner: &'a Runner,
}

impl Probe<'_> {
    pub(super) fn run(&self, args: &[&str], without: &[&str]) -> Option<Output> {
        // Starting in `/` keeps the program from running a project's hooks.
        let (folder, env) = (Path::new("/"), self.env.clone().without(without));
        let job = Job::new(self.path, folder, env, Duration::from_secs(20)).args(args);
        self.runner.run(job).ok().filter(|output| matches!(output.ending, Ending::Exited(_)))
    }
}
