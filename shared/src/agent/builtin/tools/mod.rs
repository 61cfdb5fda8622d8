//! The tools. Whatever goes wrong in one is a result for the model to read, never an error.

mod deny;

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::PRESETS;
use super::dialect::{Tool, ToolCall, ToolResult};
use super::workspace::Workspace;
use crate::agent::call::Call;
use crate::agent::call::describe_tool;
use crate::agent::picture::Picture;
use crate::agent::sandbox;
use crate::process::{Ending, Job};
use crate::record::Failure;
use crate::text;

const COMMAND_SECONDS: u64 = 600;
const LONGEST_LINE: usize = 2000;
/// Besides those of the presets.
const KEYS: [&str; 4] =
    ["ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "CODEX_API_KEY", "GOOGLE_API_KEY"];

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    Read { path: String, line: Option<usize> },
    Search { pattern: Option<String>, path: Option<String>, glob: Option<String> },
    Bash { command: String, timeout: Option<u64> },
    Write { path: String, content: String },
    Edit { path: String, old: String, new: String },
}

pub struct Toolbox<'a> {
    call: &'a Call,
    workspace: Workspace<'a>,
    sandbox: Option<&'a [PathBuf]>,
    has_acted: bool,
    /// What a guard refused.
    pub denied: Vec<String>,
}

impl<'a> Toolbox<'a> {
    pub fn new(call: &'a Call, sandbox: Option<&'a [PathBuf]>) -> Result<Self, Failure> {
        Ok(Self {
            call,
            workspace: Workspace::new(call)?,
            sandbox,
            has_acted: false,
            denied: Vec::new(),
        })
    }

    pub fn tools(&self) -> Vec<Tool> {
        let tool = |name, description, required: &[&str], optional: &[(&str, &str)]| {
            let all = required.iter().map(|name| (*name, "string")).chain(optional.iter().copied());
            let properties: Value = all.map(|(name, kind)| (name, json!({"type": kind}))).collect();
            let parameters =
                json!({"type": "object", "properties": properties, "required": required});
            Tool { name, description, parameters }
        };
        let read = "Show a text file, from `line` on, or an image.";
        let search = "Find lines that match the regular expression `pattern`, under `path`, in files \
            that match `glob`. Without a pattern, list the files.";
        let bash = "Run a command in a new shell, with no input. After `timeout` seconds (600) it is \
            ended, and so is whatever it leaves running.";
        let edit = "Replace the text `old`, which must occur exactly once in the file, with `new`.";
        let mut tools = vec![
            tool("read", read, &["path"], &[("line", "integer")]),
            tool(
                "search",
                search,
                &[],
                &[("pattern", "string"), ("path", "string"), ("glob", "string")],
            ),
        ];
        if self.call.task.role.edits() {
            tools.extend([
                tool("bash", bash, &["command"], &[("timeout", "integer")]),
                tool("write", "Create a file, or replace all of it.", &["path", "content"], &[]),
                tool("edit", edit, &["path", "old", "new"], &[]),
            ]);
        }
        tools
    }

    pub fn describe(call: &ToolCall) -> String {
        describe_tool(&call.name, &serde_json::from_str(&call.arguments).unwrap_or_default())
    }

    /// Whether a command has run or a file was written.
    pub fn has_acted(&self) -> bool {
        self.has_acted
    }

    pub fn forget_what_was_read(&mut self) {
        self.workspace.forget();
    }

    /// The result, in about `room` bytes, and whether the call was well formed.
    pub fn run(&mut self, call: &ToolCall, room: usize, time_left: Duration) -> (ToolResult, bool) {
        let (action, mut picture) = (self.parse(call), None);
        let well_formed = action.is_ok();
        let outcome = action.and_then(|action| match action {
            _ if self.call.cancel.is_set() => Err("cancelled".into()),
            Action::Read { path, line } => {
                let file = self.resolve(call, &path)?;
                picture = Picture::load(&file);
                if picture.is_some() { Ok(path) } else { self.read(&file, line.unwrap_or(1), room) }
            }
            Action::Search { pattern, path, glob } => {
                let place = self.resolve(call, path.as_deref().unwrap_or("."))?;
                self.search(&place, &pattern.unwrap_or_default(), &glob.unwrap_or_default(), room)
            }
            Action::Bash { command, timeout } => {
                let limit = Duration::from_secs(timeout.unwrap_or(COMMAND_SECONDS).clamp(1, 3600));
                self.bash(call, &command, limit.min(time_left), room)
            }
            Action::Write { path, content } => {
                self.resolve(call, &path).and_then(|it| self.write(&it, &content))
            }
            Action::Edit { path, old, new } => {
                self.resolve(call, &path).and_then(|it| self.edit(&it, &old, &new))
            }
        });
        let failed = outcome.is_err();
        let text = outcome.unwrap_or_else(|why| format!("Error: {why}"));
        let text = if text.trim().is_empty() { "(nothing)".into() } else { text };
        (ToolResult { id: call.id.clone(), text, picture, failed }, well_formed)
    }

    fn parse(&self, call: &ToolCall) -> Result<Action, String> {
        let names: Vec<_> = self.tools().iter().map(|tool| tool.name).collect();
        if !names.contains(&call.name.as_str()) {
            return Err(format!("there is no such tool; there are {}", names.join(", ")));
        }
        let arguments = if call.arguments.trim().is_empty() { "{}" } else { &call.arguments };
        serde_json::from_str(arguments)
            .and_then(|arguments: Value| serde_json::from_value(json!({&call.name: arguments})))
            .map_err(|error| {
                format!("the arguments are malformed: {}", text::clip(&error.to_string(), 300))
            })
    }

    fn resolve(&mut self, call: &ToolCall, named: &str) -> Result<PathBuf, String> {
        self.workspace.resolve(named).inspect_err(|_| self.denied.push(Self::describe(call)))
    }

    fn read(&mut self, path: &Path, from: usize, room: usize) -> Result<String, String> {
        if path.is_dir() {
            return self.search(path, "", "", room);
        }
        let (content, mut shown) = (self.workspace.text(path)?, String::new());
        self.workspace.mark_seen(path);
        for (index, line) in content.lines().enumerate().skip(from.saturating_sub(1)) {
            if shown.len() >= room {
                return Ok(format!("{shown}[… it goes on at line {} …]", index + 1));
            }
            let _ = writeln!(shown, "{}", text::clip(line, LONGEST_LINE.max(room / 2)));
        }
        Ok(shown)
    }

    fn search(
        &self,
        place: &Path,
        pattern: &str,
        glob: &str,
        room: usize,
    ) -> Result<String, String> {
        let regex = regex::Regex::new(pattern).map_err(|error| error.to_string())?;
        let glob = globset::Glob::new(if glob.is_empty() { "*" } else { glob });
        let glob = glob.map_err(|error| error.to_string())?.compile_matcher();
        let files = match place.metadata().map_err(|error| error.to_string())?.is_dir() {
            true => self.workspace.list(place).iter().map(|name| place.join(name)).collect(),
            false => vec![place.to_owned()],
        };
        let mut found = String::new();
        for file in &files {
            let name = file.strip_prefix(&self.workspace.roots[0]).unwrap_or(file);
            if found.len() >= room || self.call.cancel.is_set() {
                return Ok(found + "[… there is more: narrow the search …]");
            } else if !glob.is_match(name) && !file.file_name().is_some_and(|it| glob.is_match(it))
            {
                continue;
            } else if pattern.is_empty() {
                let _ = writeln!(found, "{}", name.display());
                continue;
            }
            let content = self.workspace.text(file).unwrap_or_default();
            for (index, line) in content.lines().enumerate().filter(|(_, it)| regex.is_match(it)) {
                if found.len() >= room {
                    return Ok(found + "[… there is more: narrow the search …]");
                }
                let _ = writeln!(
                    found,
                    "{}:{}: {}",
                    name.display(),
                    index + 1,
                    text::one_line(line, 200)
                );
            }
        }
        Ok(found)
    }

    fn write(&mut self, path: &Path, content: &str) -> Result<String, String> {
        self.workspace.write(path, content)?;
        self.has_acted = true;
        Ok("Written.".into())
    }

    fn edit(&mut self, path: &Path, old: &str, new: &str) -> Result<String, String> {
        self.workspace.require_seen(path)?;
        let (content, old) = (self.workspace.text(path)?, old.replace("\r\n", "\n"));
        match content.matches(&old).count() {
            1 => self.write(path, &content.replacen(&old, new, 1)),
            0 => Err("`old` is not in the file; spaces count".into()),
            times => Err(format!("`old` occurs {times} times; give more of the text around it")),
        }
    }

    fn bash(
        &mut self,
        call: &ToolCall,
        command: &str,
        limit: Duration,
        room: usize,
    ) -> Result<String, String> {
        if let Some(why) = deny::objection(command, &self.workspace.roots, &self.call.task.env) {
            self.denied.push(Self::describe(call));
            return Err(format!("refused: {why}"));
        }
        self.has_acted = true;
        let env = &self.call.task.env;
        let keys: Vec<_> = PRESETS.iter().map(|preset| preset.key.as_str()).chain(KEYS).collect();
        let shell = env.which("bash").unwrap_or("/bin/sh".into());
        let job = Job {
            env: env.clone().without(&keys),
            timeout: limit,
            idle_timeout: None,
            keep: room,
            merge_stderr: true,
            ..self.call.job(shell).args(["-c", command])
        };
        let run = || self.call.runner.run(job);
        let output = match self.sandbox {
            Some(writable) => {
                sandbox::confined(&[&self.workspace.roots, writable].concat(), run).flatten()
            }
            None => run(),
        };
        let output = output.map_err(|error| error.message)?;
        let printed = output.stdout.text();
        let hit_the_wall = self.sandbox.is_some() && printed.contains("Permission denied");
        let note = if hit_the_wall {
            "\nCommands can write only in the working folder, /tmp and package caches."
        } else {
            ""
        };
        match output.ending {
            Ending::Exited(0) => Ok(printed),
            Ending::Exited(code) => Err(format!("exit {code}\n{printed}{note}")),
            _ => Err(format!("ended after {}\n{printed}", text::duration(output.took))),
        }
    }
}
