//! The agents, through the API that the programs use.

mod builtin;
mod command;
mod crew;
mod files;
mod programs;
mod recorded;
mod server;
mod tools;

use std::path::{Path, PathBuf};
use std::time::Duration;

use donewhen_shared::Result;
use donewhen_shared::agent::{Answer, Call, Cause, Crew, Role};
use donewhen_shared::env::Env;
use donewhen_shared::process::{Cancel, Runner};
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

    fn crew(&self, settings: &[(&str, &str)]) -> Result<Crew> {
        Crew::new(&Settings::from_pairs(settings)?, &self.env, &Runner::default())
    }

    fn call(&self, role: Role) -> Call {
        Call {
            gist: None,
            role,
            round: 2,
            definitions: vec!["D1".into(), "D3".into()],
            prompt: "Do the task.".into(),
            folder: self.folder.clone(),
            attachments: Vec::new(),
            writable: Vec::new(),
            schema: None,
            range: Some("main~1..HEAD".into()),
            model: None,
            effort: "low".into(),
            env: self.env.clone(),
            timeout: Duration::from_secs(120),
            idle_timeout: Duration::from_secs(60),
            dollars_left: None,
            cancel: Cancel::default(),
            runner: Runner::default(),
        }
    }

    fn ask(&self, settings: &[(&str, &str)], call: Call) -> Answer {
        let assignment = self.crew(settings).unwrap().assign(call.role, 0);
        assignment.agent.call(&Call { model: assignment.model, ..call }, &|_| {})
    }
}

fn cause(answer: &Answer) -> Option<Cause> {
    answer.failure.as_ref().map(|failure| failure.cause)
}
