//! What every command reads from its process, and how it finds and names the brief.

use std::cell::Cell;
use std::path::{Component, Path, PathBuf};

use clap::ArgMatches;
use donewhen_shared::env::Env;
use donewhen_shared::git::Repo;
use donewhen_shared::process::{Interrupt, Runner};
use donewhen_shared::record::Cost;
use donewhen_shared::{Context, Error, Result, text};

pub const DEFAULT_BRIEF: &str = "deliverable.md";

pub struct ProcessContext {
    /// The parsed command line, from which `Settings::load` reads the settings' flags.
    pub flags: ArgMatches,
    pub env: Env,
    pub folder: PathBuf,
    pub runner: Runner,
    pub interrupt: Interrupt,
    /// One budget covers every brief that the command writes.
    pub spent: Cell<Cost>,
}

impl ProcessContext {
    pub fn new(flags: ArgMatches) -> Result<Self> {
        let env = Env::new(std::env::vars_os());
        Ok(Self {
            flags,
            folder: std::env::current_dir().context("find the current folder")?,
            runner: Runner::for_this_program(&env)?,
            env,
            interrupt: Interrupt::listen()?,
            spent: Cell::default(),
        })
    }

    pub fn repo(&self) -> Result<Repo> {
        Repo::discover(&self.folder, &self.env, &self.runner)
    }

    /// The brief that the user named, or else the one that `implement-loop` would take.
    pub fn brief_path(&self, typed: Option<&Path>, root: &Path) -> Result<PathBuf> {
        let here = self.folder.join(DEFAULT_BRIEF);
        let path = match typed {
            Some(typed) => self.folder.join(typed),
            None if here.exists() => here,
            None => root.join(DEFAULT_BRIEF),
        };
        let name = path.file_name().filter(|_| !path.is_dir()).ok_or_else(|| {
            Error::usage(format!("{} is a folder", path.display())).hint("name a Markdown file")
        })?;
        Ok(real_folder(path.parent().unwrap_or(&path)).join(name))
    }

    /// A path as the user would type it here.
    pub fn display(&self, path: &Path) -> String {
        text::printable(&path.strip_prefix(&self.folder).unwrap_or(path).to_string_lossy())
    }

    /// The path as a word of a command, with a space before it; nothing for the usual brief.
    pub fn brief_argument(&self, path: &Path, root: &Path) -> String {
        let is_usual = [&self.folder, root].iter().any(|it| it.join(DEFAULT_BRIEF) == path);
        if is_usual { String::new() } else { format!(" {}", text::shell_word(&self.display(path))) }
    }
}

/// The folder without links or `..`, even if its end does not exist yet.
fn real_folder(folder: &Path) -> PathBuf {
    let mut real = PathBuf::new();
    for part in folder.components() {
        match part {
            Component::ParentDir => drop(real.pop()),
            part => real.push(part),
        }
        real = real.canonicalize().unwrap_or(real);
    }
    real
}
