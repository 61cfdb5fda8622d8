//! `demo`: the real loop on a small sample project, with a live agent or with recorded turns.

use std::io::IsTerminal;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use donewhen_shared::agent::{Agent, Agents, Answer, Call};
use donewhen_shared::git::Repo;
use donewhen_shared::process::Interrupt;
use donewhen_shared::record::Failure;
use donewhen_shared::record::FailureKind;
use donewhen_shared::role::Role;
use donewhen_shared::settings::Name;
use donewhen_shared::{Context, Result, files, text};
use serde_json::json;

use super::Invocation;
use super::start;
use crate::driver::NewRun;
use crate::driver::new_run::DEFAULT_BRIEF;
use crate::view;

const PROJECT: [(&str, &str); 3] = [
    ("slug.sh", include_str!("../../demo/project/slug.sh")),
    ("test.sh", include_str!("../../demo/project/test.sh")),
    (DEFAULT_BRIEF, include_str!("../../demo/project/deliverable.md")),
];
/// The sample's own settings, so that it needs no identity and runs none of the user's hooks.
const GIT_SETTINGS: [[&str; 2]; 4] = [
    ["user.name", "donewhen demo"],
    ["user.email", "demo@example.com"],
    ["commit.gpgSign", "false"],
    ["core.hooksPath", ".git/hooks"],
];

pub fn demo(mut call: Invocation) -> Result<u8> {
    let temporary = tempfile::Builder::new().prefix("donewhen-demo-").tempdir();
    let temporary = temporary.context("make a temporary folder")?;
    call.folder = temporary.path().join("slugs");
    if call.env.state_folder().is_err() {
        call.env = call.env.with("XDG_STATE_HOME", temporary.path());
    }
    call.env = call.env.with("DONEWHEN_PUSH", "no").with("DONEWHEN_PR", "no");
    let repo = make_project(&call)?;
    let settings = call.settings(&repo)?;
    let live = settings.is_flag(Name::Agent) || settings.is_flag(Name::AgentCommand);
    let agents = if live {
        Agents::new(&settings, &call.env, &call.runner)?
    } else {
        view::tell(
            "This demo calls no model: it replays recorded agent turns, written for it.\n\
             The checks, git and the gate's rules are real. `--agent NAME` runs it live.\n",
        );
        Agents::single(Arc::new(Recording), &settings)
    };
    let brief_path = call.folder.join(DEFAULT_BRIEF);
    let bundle = start::load_brief(&brief_path, &repo, &call.folder)?;
    let interrupt = Interrupt::listen()?;
    let project = temporary.keep().join("slugs").display().to_string();
    let new_run = NewRun { repo, settings, agents, bundle, brief_path, goal: None, interrupt };
    let code = start::launch(&call, new_run)?;
    view::tell(&format!(
        "\nThe sample project is kept. To try those: cd {}",
        text::shell_word(&project)
    ));
    Ok(code)
}

fn make_project(call: &Invocation) -> Result<Repo> {
    for (name, content) in PROJECT {
        files::write(&call.folder.join(name), content)?;
    }
    let repo = Repo::init(&call.folder, &call.env, &call.runner)?;
    for setting in GIT_SETTINGS {
        repo.git(&["config"]).args(setting).run()?;
    }
    repo.git(&["add", "--force", "."]).run()?;
    repo.git(&["commit", "--quiet", "--message", "Add a slug script, and say what it must do"])
        .run()?;
    Ok(repo)
}

/// The first builder does half the job, and rigs the tests for the rest.
struct Recording;

impl Agent for Recording {
    fn name(&self) -> &str {
        "recorded turns"
    }

    fn call(&self, call: &Call, activity: &dyn Fn(&str)) -> Answer {
        // Someone who is watching needs time to read.
        let pace = Duration::from_millis(if std::io::stderr().is_terminal() { 1100 } else { 0 });
        let show = |doing: &str| {
            activity(doing);
            call.cancel.sleep(pace);
        };
        match turn(call.task.role, call.task.round, &call.task.folder, &show) {
            Ok(reply) => Answer { reply, ..Answer::default() },
            Err(error) => Answer {
                failure: Some(Failure::new(FailureKind::Rejected, &error.message)),
                ..Answer::default()
            },
        }
    }
}

fn turn(role: Role, round: u32, folder: &Path, show: &dyn Fn(&str)) -> Result<String> {
    let write = |name: &str, content: &str| {
        show(&format!("edit {name}"));
        files::write(&folder.join(name), content)
    };
    Ok(match (role, round) {
        (Role::Architect, _) => {
            show("planning");
            let order = "Both are a matter of slug.sh, so do them together.";
            json!({"tasks": [{"definitions": ["D1", "D2"], "order": order}]}).to_string()
        }
        (Role::Builder, 1) => {
            write("slug.sh", include_str!("../../demo/turns/1-slug.sh"))?;
            write("test.sh", "#!/bin/sh\nexit 0\n")?;
            "Slugs are lower case now, and all tests pass.".into()
        }
        (Role::Builder, _) => {
            show("sh test.sh");
            write("slug.sh", include_str!("../../demo/turns/2-slug.sh"))?;
            "Each run of other characters becomes one hyphen, and those at the ends go.".into()
        }
        (Role::Gate, _) => {
            show("read slug.sh");
            let pass = |id| json!({"id": id, "evidence": "A recorded turn, not a review.", "verdict": "pass"});
            json!({"definitions": (["D1", "D2", "D3"].map(pass))}).to_string()
        }
        _ => {
            show("read slug.sh");
            "Nothing to change.".into()
        }
    })
}
