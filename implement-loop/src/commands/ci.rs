//! `ci github`: writes the workflow that runs pushed briefs.

use std::collections::BTreeSet;

use donewhen_shared::settings::{Name, Origin, Settings};
use donewhen_shared::{Error, Result, agent, files, text};

use super::context::CommandContext;
use crate::view;

const TEMPLATE: &str = include_str!("../../ci/github.yml");
/// The workflow starts its next job by this file's name.
const WORKFLOW: &str = ".github/workflows/donewhen.yml";
const DEFAULT_AGENT: &str = "claude";

/// What a CI job needs beside the project.
#[derive(Default)]
struct JobNeeds {
    install_commands: BTreeSet<String>,
    keys: BTreeSet<&'static str>,
    /// Lines of the job's `env`.
    variables: Vec<String>,
}

pub fn ci(context: &CommandContext, force: bool) -> Result<u8> {
    let repo = context.repo()?;
    let needs = job_needs(&context.settings(Some(&repo))?)?;
    let (path, workflow) = (repo.root.join(WORKFLOW), workflow(&needs));
    let differs = |old: Vec<u8>| text::decode(&old).as_ref() != Ok(&workflow);
    if !force && std::fs::read(&path).is_ok_and(differs) {
        return Err(Error::usage(format!("{WORKFLOW} exists, and would change"))
            .hint("--force replaces it, and any edits of yours in it"));
    }
    files::write(&path, workflow)?;
    let secrets: String = needs.keys.iter().map(|key| format!("  gh secret set {key}\n")).collect();
    let choice = if needs.keys.len() > 1 { " (of the secrets, those that you use)" } else { "" };
    view::print(&format!(
        "Wrote {WORKFLOW}. Before the first run{choice}:\n\n{secrets}  \
         gh variable set DONEWHEN_SOURCE --body URL   # the git URL to install donewhen from\n\n\
         Commit the workflow to your default branch. From then on, pushing a deliverable.md,\n\
         a NAME.deliverable.md or a deliverables/NAME.md starts a run, with your keys."
    ));
    Ok(0)
}

/// A job sees the project's settings, but neither the user's own nor this command's flags.
fn job_needs(settings: &Settings) -> Result<JobNeeds> {
    let mut needs = JobNeeds::default();
    let in_project = |name| settings.origin(name) == Some(&Origin::ProjectFile);
    let main_agent = settings.iter().find(|(name, ..)| *name == Name::Agent.as_str());
    let main_agent = main_agent.map_or(DEFAULT_AGENT, |(_, agent, _)| agent);
    let by_command = (in_project(Name::AgentCommand) || in_project(Name::AgentAcp))
        && !settings.is_flag(Name::Agent);
    let main_agent = (!by_command).then_some(main_agent);
    let from_project = settings.iter().filter(|(_, _, origin)| **origin == Origin::ProjectFile);
    let role_agents = from_project.filter(|(name, ..)| name.ends_with("-agent"));
    for name in main_agent.into_iter().chain(role_agents.map(|(_, agent, _)| agent)) {
        let (package, keys) = agent::needs(name)?;
        needs.install_commands.extend(package.map(|it| format!("npm install --global {it}")));
        needs.keys.extend(keys);
    }
    // `agent::needs` has refused any name that is not an agent's, so it needs no quoting.
    let chosen_here = main_agent.filter(|_| !in_project(Name::Agent));
    needs.variables.extend(chosen_here.map(|name| format!("DONEWHEN_AGENT: {name}")));
    if settings.is_flag(Name::Pr) {
        needs.variables.push(format!("DONEWHEN_PR: '{}'", settings.run.pr));
    } else if settings.ignored_switches().any(|(name, _)| *name == Name::Pr) {
        needs.variables.push("DONEWHEN_PR: 'true'".into());
    }
    needs.variables.extend(needs.keys.iter().map(|key| format!("{key}: ${{{{ secrets.{key} }}}}")));
    Ok(needs)
}

fn workflow(needs: &JobNeeds) -> String {
    let fill = |line: &str| {
        let (indent, content) = line.split_at(line.len() - line.trim_start().len());
        let lines = match content {
            "# AGENT PROGRAMS" => needs.install_commands.iter().cloned().collect(),
            "# AGENT SETTINGS AND KEYS" => needs.variables.clone(),
            _ => vec![content.to_owned()],
        };
        lines.iter().map(|line| format!("{indent}{line}\n")).collect::<String>()
    };
    TEMPLATE.lines().map(fill).collect()
}
