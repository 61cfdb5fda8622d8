//! `doctor`: whether a run could start here, and with what. It calls no model and changes nothing.

use std::sync::LazyLock;

use donewhen_shared::agent::{self, Agents, Found, Readiness};
use donewhen_shared::git::{Git, Repo};
use donewhen_shared::role::Role;
use donewhen_shared::secrets::Secrets;
use donewhen_shared::settings::{Origin, Settings};
use donewhen_shared::{Error, ErrorKind, Result, text};
use regex::Regex;
use serde::Serialize;

use super::Invocation;
use crate::driver::new_run::start_branch;
use crate::view::{self, columns};

#[derive(Default, Serialize)]
struct Diagnosis {
    git: Option<String>,
    project: Option<String>,
    branch: Option<String>,
    sandbox: String,
    agents: Vec<Found>,
    /// The main agent that a run would take.
    agent: Option<String>,
    settings: Vec<Setting>,
    warnings: Vec<String>,
    /// What would keep a run from working, each with its remedy.
    problems: Vec<String>,
}

#[derive(Serialize)]
struct Setting {
    name: String,
    value: String,
    from: String,
}

pub fn doctor(call: &Invocation) -> Result<u8> {
    let mut diagnosis = Diagnosis {
        git: git_version(call),
        agents: agent::survey(&call.env, &call.runner).collect(),
        ..Diagnosis::default()
    };
    let repo = diagnosis.examine_project(call);
    let settings = Settings::load(&call.args, &call.env, repo.as_ref().map(|it| &*it.root));
    let settings = diagnosis.or_problem(settings);
    diagnosis.sandbox = sandbox(settings.as_ref()).into();
    if let Some(settings) = &settings {
        diagnosis.settings = in_force(settings, &Secrets::from_env(&call.env));
        if let Some(agents) = diagnosis.or_problem(Agents::new(settings, &call.env, &call.runner)) {
            diagnosis.examine_crew(&agents);
        }
    }
    if call.flag("json") {
        view::print_json(&diagnosis);
    } else {
        view::print(&diagnosis.in_words());
    }
    Ok(u8::from(!diagnosis.problems.is_empty()))
}

impl Diagnosis {
    fn or_problem<T>(&mut self, result: Result<T>) -> Option<T> {
        result.inspect_err(|error| self.problems.push(error.render())).ok()
    }

    fn examine_project(&mut self, call: &Invocation) -> Option<Repo> {
        let repo = match call.repo() {
            // Right after installing, people ask from anywhere.
            Err(error) if error.kind == ErrorKind::NotARepository => return None,
            repo => self.or_problem(repo)?,
        };
        self.project = Some(repo.root.display().to_string());
        self.branch = self.or_problem(start_branch(&repo));
        Some(repo)
    }

    fn examine_crew(&mut self, agents: &Agents) {
        self.agent = Some(agents.name().into());
        self.warnings = agents.warnings();
        let hired = Role::all().map(|role| agents.assign(role, 0));
        let hired: Vec<_> = hired.chain(agents.fallback(Role::Builder, 0)).collect();
        let is_hired = |found: &&Found| hired.iter().any(|it| it.agent.name() == found.name);
        for Found { name, readiness, detail } in self.agents.iter().filter(is_hired) {
            if *readiness == Readiness::LoggedOut {
                self.problems.push(Error::usage(format!("{name} is {detail}")).render());
            } else if *readiness == Readiness::Untested {
                self.warnings.push(format!("only a call can tell whether {name} is logged in"));
            }
        }
    }

    fn in_words(&self) -> String {
        let project = match (&self.project, &self.branch) {
            (Some(project), Some(branch)) => format!("{project}, on {branch}"),
            (Some(project), None) => project.clone(),
            (None, _) => "none here".into(),
        };
        let machine = [
            ["git", self.git.as_deref().unwrap_or("not found")],
            ["project", &project],
            ["sandbox", &self.sandbox],
        ];
        let agent = |it: &Found| {
            let mark = match it.readiness {
                Readiness::Ready => "✓",
                Readiness::Untested => "?",
                Readiness::LoggedOut => "✗",
                Readiness::Missing => "·",
            };
            [format!("{mark} {}", it.name), it.detail.clone()]
        };
        let setting = |it: &Setting| [it.name.clone(), it.value.clone(), it.from.clone()];
        let mut parts = vec![
            columns(&machine.map(|row| row.map(String::from))),
            format!("Agents\n{}", columns(&self.agents.iter().map(agent).collect::<Vec<_>>())),
        ];
        if !self.settings.is_empty() {
            let rows: Vec<_> = self.settings.iter().map(setting).collect();
            parts.push(format!("Settings\n{}", columns(&rows)));
        }
        parts.extend(self.warnings.iter().map(|warning| format!("! {warning}")));
        parts.extend(self.problems.clone());
        if let Some(agent) = self.agent.as_ref().filter(|_| self.problems.is_empty()) {
            let agent = if agent == "command" { "your agent-command" } else { agent };
            parts.push(format!("No problem found. A run would use {agent}."));
        }
        parts.join("\n\n")
    }
}

fn git_version(call: &Invocation) -> Option<String> {
    let said = Git::new(&call.runner, &call.env, &call.folder, &["version"]).text().ok()?;
    Some(said.trim().strip_prefix("git version ")?.to_owned())
}

fn sandbox(settings: Option<&Settings>) -> &'static str {
    if !agent::has_sandbox() {
        "none: this system has no Landlock, so the built-in agent's commands can write anywhere"
    } else if settings.is_some_and(|it| !it.agents.sandbox) {
        "turned off, so the built-in agent's commands can write anywhere"
    } else {
        "Landlock, for the built-in agent's commands"
    }
}

/// People paste this into bug reports, so it shows no secret that can be told as one.
fn in_force(settings: &Settings, secrets: &Secrets) -> Vec<Setting> {
    static IN_ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
        text::pattern(r"(://)(?:[^/\s]+@)?([^/?\s'\x22]*)([^?\s'\x22]*)(?:\?[^\s'\x22]*)?")
    });
    // A webhook has its password in its path.
    let shown = |name: &str| if name == "base-url" { "$1$2$3" } else { "$1$2" };
    let setting = |(name, value, origin): (&str, &str, &Origin)| Setting {
        name: name.into(),
        value: secrets.mask(&IN_ADDRESS.replace_all(value, shown(name))),
        from: origin.describe(name).replace(&format!("`{name}` in "), ""),
    };
    settings.iter().map(setting).collect()
}
