//! `demo`: the real loop on a small sample project, with a live agent or with recorded turns.

use std::io::IsTerminal;
use std::sync::Arc;
use std::time::Duration;

use donewhen_shared::agent::{Agent, AgentTask, Agents, Answer, Call};
use donewhen_shared::git::Repo;
use donewhen_shared::process::Interrupt;
use donewhen_shared::record::{Failure, FailureKind};
use donewhen_shared::role::Role;
use donewhen_shared::settings::Name;
use donewhen_shared::{Context, Result, files, text};
use serde_json::json;

use super::context::CommandContext;
use super::start;
use crate::cli::DriveArgs;
use crate::driver::NewRun;
use crate::driver::freeze::DEFAULT_BRIEF;
use crate::store::saved_brief::BriefOrigin;
use crate::view::{self, Format};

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

pub fn demo(mut context: CommandContext, format: Format) -> Result<u8> {
    let temporary = tempfile::Builder::new().prefix("donewhen-demo-").tempdir();
    let temporary = temporary.context("make a temporary folder")?;
    context.folder = temporary.path().join("slugs");
    if context.env.state_folder().is_err() {
        context.env = context.env.with("XDG_STATE_HOME", temporary.path());
    }
    context.env = context.env.with("DONEWHEN_PUSH", "no").with("DONEWHEN_PR", "no");
    let repo = make_project(&context)?;
    let settings = context.settings(Some(&repo))?;
    let agents = if [Name::Agent, Name::AgentCommand, Name::AgentAcp]
        .into_iter()
        .any(|it| settings.is_flag(it))
    {
        context.agents(&settings)?
    } else {
        view::tell(
            "This demo calls no model: it replays recorded agent turns, written for it.\n\
             The checks, git and the gate's rules are real. `--agent NAME` runs it live.\n",
        );
        Agents::single(Arc::new(RecordedAgent), &settings)
    };
    let brief_path = context.folder.join(DEFAULT_BRIEF);
    let bundle = start::load_brief(&brief_path, &repo, &context.folder)?;
    let interrupt = Interrupt::listen()?;
    let project = text::shell_word(&temporary.keep().join("slugs").to_string_lossy());
    let new_run = NewRun {
        branch: start::check_ready(&repo, &settings)?,
        origin: BriefOrigin::of(&repo, &brief_path, false)?,
        repo,
        settings,
        agents,
        bundle,
        keeps: Vec::new(),
        goal: None,
        interrupt,
    };
    let code = start::launch(DriveArgs { format, detach: false }, new_run, &|_| Ok(()))?;
    view::tell(&format!("\nThe sample project is kept. To try those: cd {project}"));
    Ok(code)
}

fn make_project(context: &CommandContext) -> Result<Repo> {
    for (name, content) in PROJECT {
        files::write(&context.folder.join(name), content)?;
    }
    let repo = Repo::init(&context.folder, &context.env, &context.runner)?;
    for setting in GIT_SETTINGS {
        repo.git(&["config"]).args(setting).run()?;
    }
    repo.git(&["add", "--force", "."]).run()?;
    repo.git(&["commit", "--quiet", "-m", "Add a slug script, and say what it must do"]).run()?;
    Ok(repo)
}

/// The first builder does half the job, and makes the test script always pass.
struct RecordedAgent;

impl Agent for RecordedAgent {
    fn name(&self) -> &str {
        "recorded turns"
    }

    fn call(&self, call: &Call, activity: &dyn Fn(&str)) -> Answer {
        // Someone who is watching needs time to read.
        let pace = Duration::from_millis(if std::io::stderr().is_terminal() { 1100 } else { 0 });
        let show = |detail: &str| {
            activity(detail);
            call.cancel.sleep(pace);
        };
        let reply = turn(&call.task, &show);
        let failure =
            reply.as_ref().err().map(|it| Failure::new(FailureKind::Rejected, &it.message));
        Answer { reply: reply.unwrap_or_default(), failure, ..Answer::default() }
    }
}

fn turn(task: &AgentTask, show: &dyn Fn(&str)) -> Result<String> {
    let write = |name: &str, content: &str| {
        show(&format!("edit {name}"));
        files::write(&task.folder.join(name), content)
    };
    Ok(match (task.role, task.round) {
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
