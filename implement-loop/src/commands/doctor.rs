//! `doctor`: whether a run could start here, and with what. It calls no model and changes nothing.

use donewhen_shared::agent::{self, Agents, Found, Readiness};
use donewhen_shared::git::{Git, Repo};
use donewhen_shared::process::Mechanism;
use donewhen_shared::role::Role;
use donewhen_shared::secrets::Secrets;
use donewhen_shared::settings::{Name, Origin, PROJECT_FILE, Settings};
use donewhen_shared::{Error, ErrorKind, Result, text};
use serde::Serialize;

use super::context::CommandContext;
use crate::driver::new_run::start_branch;
use crate::view::{Format, columns};

#[derive(Default, Serialize)]
struct DoctorReport {
    git: Option<String>,
    project: Option<String>,
    branch: Option<String>,
    sandbox: &'static str,
    agents: Vec<Found>,
    /// The main agent that a run would take.
    agent: Option<String>,
    settings: Vec<ShownSetting>,
    warnings: Vec<String>,
    /// What would keep a run from working, each with its remedy.
    problems: Vec<String>,
}

#[derive(Serialize)]
struct ShownSetting {
    name: String,
    value: String,
    from: String,
}

pub fn doctor(context: &CommandContext, format: Format) -> Result<u8> {
    let mut report = DoctorReport {
        git: git_version(context),
        agents: agent::survey(&context.env, &context.runner).collect(),
        ..DoctorReport::default()
    };
    let repo = report.examine_project(context);
    let settings = report.or_problem(context.settings(repo.as_ref()));
    let mechanism = report.or_problem(context.runner.mechanism());
    report.sandbox = sandbox(mechanism, settings.as_ref());
    if let Some(settings) = &settings {
        report.settings = shown_settings(settings, &Secrets::from_env(&context.env));
        report.examine_agents(context.agents(settings));
    }
    format.print(&report, &report.render());
    Ok(u8::from(!report.problems.is_empty()))
}

impl DoctorReport {
    fn or_problem<T>(&mut self, result: Result<T>) -> Option<T> {
        result.inspect_err(|error| self.problems.push(error.render())).ok()
    }

    fn examine_project(&mut self, context: &CommandContext) -> Option<Repo> {
        let repo = match context.repo() {
            // People run `doctor` outside a project right after installing.
            Err(error) if error.kind == ErrorKind::NotARepository => return None,
            repo => self.or_problem(repo)?,
        };
        self.project = Some(repo.root.display().to_string());
        self.branch = self.or_problem(start_branch(&repo));
        Some(repo)
    }

    fn examine_agents(&mut self, agents: Result<Agents>) {
        let Some(agents) = self.or_problem(agents) else { return };
        self.agent = Some(agents.name().into());
        self.warnings = agents.warnings();
        let assignments = Role::all().map(|role| agents.assign(role, 0));
        let assignments: Vec<_> = assignments.chain(agents.fallback(Role::Builder, 0)).collect();
        let is_used = |found: &&Found| assignments.iter().any(|it| it.agent.name() == found.name);
        for Found { name, readiness, detail } in self.agents.iter().filter(is_used) {
            if *readiness == Readiness::LoggedOut {
                self.problems.push(Error::usage(format!("{name} is {detail}")).render());
            } else if *readiness == Readiness::Untested {
                self.warnings.push(format!("only a call can tell whether {name} is logged in"));
            }
        }
    }

    fn render(&self) -> String {
        let on_branch = self.branch.as_ref().map(|it| format!(", on {it}")).unwrap_or_default();
        let project = format!("{}{on_branch}", self.project.as_deref().unwrap_or("none here"));
        let machine = [
            ["git", self.git.as_deref().unwrap_or("not found")],
            ["project", &project],
            ["sandbox", self.sandbox],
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
        let setting = |it: &ShownSetting| [it.name.clone(), it.value.clone(), it.from.clone()];
        let mut parts = vec![
            columns(machine.map(|row| row.map(String::from))),
            format!("Agents\n{}", columns(self.agents.iter().map(agent))),
        ];
        if !self.settings.is_empty() {
            parts.push(format!("Settings\n{}", columns(self.settings.iter().map(setting))));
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

fn git_version(context: &CommandContext) -> Option<String> {
    let git = Git::new(&context.runner, &context.env, &context.folder, &["version"]);
    Some(git.text().ok()?.trim().strip_prefix("git version ")?.to_owned())
}

fn sandbox(mechanism: Option<Mechanism>, settings: Option<&Settings>) -> &'static str {
    match mechanism {
        _ if settings.is_some_and(|it| !it.agents.sandbox) => {
            "turned off, so your uncommitted work is saved before each command"
        }
        Some(Mechanism::Namespace) => "a mount namespace",
        Some(Mechanism::Bwrap) => "bubblewrap",
        Some(Mechanism::Landlock) => "Landlock",
        Some(Mechanism::SandboxExec) => "sandbox-exec",
        Some(Mechanism::SavedCopy) => "none, so your uncommitted work is saved before each command",
        None => "unknown",
    }
}

/// People paste this into bug reports, so known secrets and the private parts of URLs are hidden.
fn shown_settings(settings: &Settings, secrets: &Secrets) -> Vec<ShownSetting> {
    let url = text::pattern(r"(://)(?:[^/\s]+@)?([^/?\s'\x22]*)([^?\s'\x22]*)(?:\?[^\s'\x22]*)?");
    // A webhook's path is its password, so only the model server's path is shown.
    let kept_parts = |name: &str| if name == Name::BaseUrl.as_str() { "$1$2$3" } else { "$1$2" };
    let setting = |(name, value, origin): (&str, &str, &Origin)| ShownSetting {
        name: name.into(),
        value: secrets.mask(&url.replace_all(value, kept_parts(name))),
        from: match origin {
            Origin::UserFile(path) => path.display().to_string(),
            Origin::ProjectFile => PROJECT_FILE.into(),
            _ => origin.describe(name),
        },
    };
    settings.iter().map(setting).collect()
}
