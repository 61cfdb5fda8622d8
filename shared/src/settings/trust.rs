//! The commands from projects that the user has approved, each for one project and one setting.

use std::io::Write;
use std::path::{Path, PathBuf};

use crate::env::Env;
use crate::{Context, Error, Result, files};

#[derive(Debug, Clone, Default)]
pub(super) struct Approvals {
    /// `None` without a home folder, where nothing is approved.
    file: Option<PathBuf>,
    project: String,
    /// A line of JSON for each approval.
    lines: String,
}

impl Approvals {
    pub fn load(env: &Env, project: &Path) -> Self {
        let file = env.state_folder().ok().map(|folder| folder.join("trusted.jsonl"));
        let lines = file.as_ref().and_then(|file| std::fs::read_to_string(file).ok());
        let project = project.canonicalize().unwrap_or(project.to_owned());
        Self { file, project: project.to_string_lossy().into(), lines: lines.unwrap_or_default() }
    }

    pub fn has(&self, setting: &str, command: &str) -> bool {
        let wanted = self.line(setting, command);
        self.lines.split_inclusive('\n').any(|line| line == wanted)
    }

    pub fn add(&mut self, setting: &str, command: &str) -> Result<()> {
        if self.has(setting, command) {
            return Ok(());
        }
        let file = self.file.as_ref().ok_or_else(|| {
            Error::usage("there is no home folder to keep your approval in")
                .hint("set HOME or XDG_STATE_HOME")
        })?;
        let line = self.line(setting, command);
        let appended = files::lock_file(file)?.write_all(line.as_bytes());
        appended.context(format_args!("write {}", file.display()))?;
        self.lines += &line;
        Ok(())
    }

    fn line(&self, setting: &str, command: &str) -> String {
        format!("{}\n", serde_json::json!([self.project, setting, command]))
    }
}
