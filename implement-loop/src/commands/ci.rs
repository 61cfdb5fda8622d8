//! `ci github`: writes the workflow that runs pushed briefs.

use std::collections::BTreeSet;

use donewhen_shared::settings::{Name, Origin, Settings};
use donewhen_shared::{Error, Result, agent, files, text};

use super::Invocation;
use crate::view;

const TEMPLATE: &str = include_str!("../../ci/github.yml");
/// The workflow starts its next job by this file's name.
const WORKFLOW: &str = ".github/workflows/donewhen.yml";
const USUAL_AGENT: &str = "claude";

/// What a job needs beside the project.
#[derive(Default)]
struct Supplies {
    packages: BTreeSet<&'static str>,
    keys: BTreeSet<&'static str>,
    /// Lines of `env`.
    settings: Vec<String>,
}

pub fn ci(call: &Invocation) -> Result<u8> {
    let repo = call.repo()?;
    let supplies = supplies(&call.settings(&repo)?)?;
    let (path, workflow) = (repo.root.join(WORKFLOW), workflow(&supplies));
    let differs = |old: Vec<u8>| text::decode(&old).as_ref() != Ok(&workflow);
    if std::fs::read(&path).is_ok_and(differs) && !call.flag("force") {
        return Err(Error::usage(format!("{WORKFLOW} exists, and would change"))
            .hint("--force replaces it, and any edits of yours in it"));
    }
    files::write(&path, workflow)?;
    let secrets: String =
        supplies.keys.iter().map(|key| format!("  gh secret set {key}\n")).collect();
    let choice = if supplies.keys.len() > 1 { " (of the secrets, those that you use)" } else { "" };
    view::print(&format!(
        "Wrote {WORKFLOW}. Before the first run{choice}:\n\n{secrets}  \
         gh variable set DONEWHEN_SOURCE --body URL   # the git URL to install donewhen from\n\n\
         Commit the workflow to your default branch. From then on, pushing a deliverable.md,\n\
         a NAME.deliverable.md or a deliverables/NAME.md starts a run, with your keys."
    ));
    Ok(0)
}

/// A job sees the project's settings, but neither the user's own nor these flags.
fn supplies(settings: &Settings) -> Result<Supplies> {
    let mut supplies = Supplies::default();
    let in_project = |name| settings.origin(name) == Some(&Origin::ProjectFile);
    let frozen = settings.freeze();
    let by_command = in_project(Name::AgentCommand) && !settings.is_flag(Name::Agent);
    let main =
        (!by_command).then(|| frozen.get(Name::Agent.as_str()).map_or(USUAL_AGENT, String::as_str));
    let seats = settings
        .iter()
        .filter(|(name, _, origin)| name.ends_with("-agent") && **origin == Origin::ProjectFile);
    for name in main.into_iter().chain(seats.map(|(_, agent, _)| agent)) {
        let (package, keys) = agent::needs(name)?;
        supplies.packages.extend(package);
        supplies.keys.extend(keys);
    }
    // `needs` has refused any name that is not an agent's, so this is a plain word.
    let own = main.filter(|_| !in_project(Name::Agent));
    supplies.settings.extend(own.map(|name| format!("DONEWHEN_AGENT: {name}")));
    if settings.is_flag(Name::Pr) {
        supplies.settings.push(format!("DONEWHEN_PR: '{}'", settings.run.pr));
    }
    Ok(supplies)
}

fn workflow(supplies: &Supplies) -> String {
    let installs = supplies.packages.iter().map(|it| format!("npm install --global {it}"));
    let keys = supplies.keys.iter().map(|key| format!("{key}: ${{{{ secrets.{key} }}}}"));
    let variables: Vec<_> = supplies.settings.iter().cloned().chain(keys).collect();
    let fill = |line: &str| {
        let (indent, content) = line.split_at(line.len() - line.trim_start().len());
        let lines = match content {
            "# AGENT PROGRAMS" => installs.clone().collect(),
            "# AGENT SETTINGS AND KEYS" => variables.clone(),
            _ => vec![content.to_owned()],
        };
        lines.iter().map(|line| format!("{indent}{line}\n")).collect::<String>()
    };
    TEMPLATE.lines().map(fill).collect()
}
