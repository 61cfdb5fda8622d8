//! Runs the built-in agent's tools. A tool's error is a result for the model to read.

mod deny;

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::dialect::turn::{Tool, ToolCall, ToolResult};
use super::server::PRESETS;
use crate::agent::call::Call;
use crate::agent::inline_image::InlineImage;
use crate::agent::tool_log::describe_tool;
use crate::agent::workspace::Workspace;
use crate::process::{self, Confinement, Ending, Flow, Job, Mechanism};
use crate::record::Failure;
use crate::text;

const COMMAND_SECONDS: u64 = 600;
const LONGEST_LINE: usize = 2000;
const SANDBOX_NOTE: &str =
    "\nCommands can write only in the working folder, /tmp and package caches.";
/// Commands see neither these keys nor those of the presets.
const KEYS: [&str; 4] =
    ["ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "CODEX_API_KEY", "GOOGLE_API_KEY"];

/// Both sides are text for the model.
type ToolOutput = Result<String, String>;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum ToolAction {
    Read { path: String, line: Option<usize> },
    Search { pattern: Option<String>, path: Option<String>, glob: Option<String> },
    Bash { command: String, timeout: Option<u64> },
    Write { path: String, content: String },
    Edit { path: String, old: String, new: String },
}

pub struct Toolbox<'a> {
    call: &'a Call,
    workspace: Workspace<'a>,
    has_acted: bool,
    /// What a guard refused.
    pub denied: Vec<String>,
}

impl<'a> Toolbox<'a> {
    pub fn new(call: &'a Call) -> Result<Self, Failure> {
        let workspace = Workspace::new(call)?;
        Ok(Self { call, workspace, has_acted: false, denied: Vec::new() })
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
            tool("search", search, &[], &["pattern", "path", "glob"].map(|name| (name, "string"))),
        ];
        if self.call.task.role.runs_commands() {
            tools.push(tool("bash", bash, &["command"], &[("timeout", "integer")]));
        }
        if self.call.task.role.edits() {
            tools.extend([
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
        let (action, mut image) = (self.parse(call), None);
        let well_formed = action.is_ok();
        let outcome = action.and_then(|action| match action {
            _ if self.call.cancel.is_set() => Err("cancelled".into()),
            ToolAction::Read { path, line } => {
                let file = self.resolve(call, &path)?;
                image = InlineImage::load(&file);
                if image.is_some() { Ok(path) } else { self.read(&file, line.unwrap_or(1), room) }
            }
            ToolAction::Search { pattern, path, glob } => {
                let place = self.resolve(call, path.as_deref().unwrap_or("."))?;
                self.search(&place, &pattern.unwrap_or_default(), &glob.unwrap_or_default(), room)
            }
            ToolAction::Bash { command, timeout } => {
                let limit = Duration::from_secs(timeout.unwrap_or(COMMAND_SECONDS).clamp(1, 3600));
                self.bash(call, &command, limit.min(time_left), room)
            }
            ToolAction::Write { path, content } => self.write(call, &path, &content),
            ToolAction::Edit { path, old, new } => self.edit(call, &path, &old, &new),
        });
        let failed = outcome.is_err();
        let text = outcome.unwrap_or_else(|why| format!("Error: {why}"));
        let text = if text.trim().is_empty() { "(nothing)".into() } else { text };
        (ToolResult { id: call.id.clone(), text, image, failed }, well_formed)
    }

    fn parse(&self, call: &ToolCall) -> Result<ToolAction, String> {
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

    fn read(&mut self, path: &Path, from: usize, room: usize) -> ToolOutput {
        if path.is_dir() {
            return self.search(path, "", "", room);
        }
        let (content, mut shown) = (self.workspace.text(path)?, String::new());
        self.workspace.mark_seen(path);
        for (index, line) in content.lines().enumerate().skip(from.saturating_sub(1)) {
            if shown.len() >= room {
                return Ok(format!("{shown}[… it goes on at line {} …]", index + 1));
            }
            shown += &(text::clip(line, LONGEST_LINE.max(room / 2)) + "\n");
        }
        Ok(shown)
    }

    fn search(&self, place: &Path, pattern: &str, glob: &str, room: usize) -> ToolOutput {
        let regex = regex::Regex::new(pattern).map_err(|error| error.to_string())?;
        let glob = globset::Glob::new(if glob.is_empty() { "*" } else { glob });
        let glob = glob.map_err(|error| error.to_string())?.compile_matcher();
        let files = match place.metadata().map_err(|error| error.to_string())?.is_dir() {
            true => self.workspace.list(place).iter().map(|name| place.join(name)).collect(),
            false => vec![place.to_owned()],
        };
        let mut found = String::new();
        for file in files.iter().take_while(|_| !self.call.cancel.is_set()) {
            let name = file.strip_prefix(&self.workspace.roots[0]).unwrap_or(file);
            let is_included =
                glob.is_match(name) || file.file_name().is_some_and(|it| glob.is_match(it));
            let name = name.display();
            let lines = match pattern {
                _ if !is_included => Vec::new(),
                "" => vec![format!("{name}\n")],
                _ => (1..)
                    .zip(self.workspace.text(file).unwrap_or_default().lines())
                    .filter(|(_, line)| regex.is_match(line))
                    .map(|(number, line)| {
                        format!("{name}:{number}: {}\n", text::one_line(line, 200))
                    })
                    .take(room)
                    .collect(),
            };
            for line in lines {
                if found.len() >= room {
                    return Ok(found + "[… there is more: narrow the search …]");
                }
                found += &line;
            }
        }
        Ok(found)
    }

    fn write(&mut self, call: &ToolCall, name: &str, content: &str) -> ToolOutput {
        let path = self.resolve(call, name)?;
        self.workspace.write(&path, content)?;
        self.has_acted = true;
        Ok("Written.".into())
    }

    fn edit(&mut self, call: &ToolCall, name: &str, old: &str, new: &str) -> ToolOutput {
        let path = &self.resolve(call, name)?;
        self.workspace.require_seen(path)?;
        let (content, old) = (self.workspace.text(path)?, old.replace("\r\n", "\n"));
        match content.matches(&old).count() {
            1 => self.write(call, name, &content.replacen(&old, new, 1)),
            0 => Err("`old` is not in the file; spaces count".into()),
            times => Err(format!("`old` occurs {times} times; give more of the text around it")),
        }
    }

    fn bash(&mut self, call: &ToolCall, command: &str, limit: Duration, room: usize) -> ToolOutput {
        if let Some(why) = deny::refusal(command, &self.workspace.roots, &self.call.task.env) {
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
            confinement: Confinement::WritableOnly,
            writable: self.workspace.roots.clone(),
            ..self.call.job(shell).args(["-c", command])
        };
        let output = self.call.stream(job, &mut |_, _| Flow::Continue);
        let output = output.map_err(|error| error.message)?;
        let printed = output.stdout.text();
        let is_blocked = process::names_refusal(&printed)
            && self.call.runner.mechanism().is_ok_and(|it| it != Mechanism::SavedCopy);
        let note = if is_blocked { SANDBOX_NOTE } else { "" };
        match output.ending {
            Ending::Exited(0) => Ok(printed),
            Ending::Exited(code) => Err(format!("exit {code}\n{printed}{note}")),
            _ => Err(format!("ended after {}\n{printed}", text::duration(output.took))),
        }
    }
}
