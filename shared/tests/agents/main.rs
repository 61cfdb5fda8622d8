//! The agents, through the API that the programs use.

mod acp;
mod builtin;
mod command;
mod files;
mod programs;
mod recorded;
mod resolve;
mod server;
mod tools;

use std::path::{Path, PathBuf};
use std::time::Duration;

use donewhen_shared::Result;
use donewhen_shared::agent::AgentTask;
use donewhen_shared::agent::{Agents, Answer, Call};
use donewhen_shared::cancel::Cancel;
use donewhen_shared::env::Env;
use donewhen_shared::ids::DefinitionId;
use donewhen_shared::process::Runner;
use donewhen_shared::record::FailureKind;
use donewhen_shared::role::{Effort, Role};
use donewhen_shared::settings::Settings;

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/agents");

/// A new home with a project in it, and a PATH on which no real agent can be found.
struct Bench {
    root: tempfile::TempDir,
    folder: PathBuf,
    env: Env,
}

impl Bench {
    fn new() -> Self {
        let root = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let (folder, bin) = (root.path().join("project"), root.path().join("bin"));
        for folder in [&folder, &bin] {
            std::fs::create_dir(folder).unwrap();
        }
        let system = Env::new([("PATH", std::env::var_os("PATH").unwrap())]);
        for tool in ["bash", "cat", "git", "head", "sh", "sleep"] {
            let path = system.which(tool).unwrap_or_else(|| panic!("these tests need `{tool}`"));
            std::os::unix::fs::symlink(path, bin.join(tool)).unwrap();
        }
        let env = Env::new([("HOME", root.path()), ("PATH", &bin)]);
        Self { root, folder, env }
    }

    fn with(self, name: &str, value: &str) -> Self {
        Self { env: self.env.with(name, value), ..self }
    }

    /// Installs a program that runs `script`.
    fn with_program(self, name: &str, script: &str) -> Self {
        let link = self.root.path().join("bin").join(name);
        std::os::unix::fs::symlink(Path::new(HERE).join("stand-in"), link).unwrap();
        self.with("STAND_IN", script)
    }

    fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.folder.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.folder.join(path)).unwrap_or_else(|_| "(no file)".into())
    }

    fn agents(&self, settings: &[(&str, &str)]) -> Result<Agents> {
        Agents::new(&Settings::from_pairs(settings)?, &self.env, &Runner::default())
    }

    fn call(&self, role: Role) -> Call {
        Call {
            task: AgentTask {
                round: 2,
                definitions: ["D1", "D3"].map(DefinitionId::new).into(),
                range: Some("main~1..HEAD".into()),
                ..AgentTask::new(role, &self.folder, self.env.clone(), "Do the task.".into())
            },
            model: None,
            effort: Effort::Low,
            timeout: Duration::from_secs(120),
            idle_timeout: Duration::from_secs(60),
            dollars_left: None,
            cancel: Cancel::default(),
            runner: Runner::default(),
        }
    }

    fn ask(&self, settings: &[(&str, &str)], call: Call) -> Answer {
        let assignment = self.agents(settings).unwrap().assign(call.task.role, 0);
        assignment.agent.call(&Call { model: assignment.model, ..call }, &|_| {})
    }
}

fn cause(answer: &Answer) -> Option<FailureKind> {
    answer.failure.as_ref().map(|failure| failure.cause)
}
