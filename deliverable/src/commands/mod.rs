//! The commands. Each returns the exit code.

mod check;
mod new;
mod start;
mod write;

use std::path::{Component, Path, PathBuf};

use clap::ArgMatches;
use donewhen_shared::env::Env;
use donewhen_shared::git::Repo;
use donewhen_shared::process::{Interrupt, Runner};
use donewhen_shared::{Context, Error, Result, text};

use crate::ui;

pub const DEFAULT_BRIEF: &str = "deliverable.md";

/// What the program was given, read once.
struct Invocation {
    args: ArgMatches,
    env: Env,
    folder: PathBuf,
    runner: Runner,
    interrupt: Interrupt,
}

pub fn dispatch(mut args: ArgMatches) -> u8 {
    let (name, args) = args.remove_subcommand().unwrap_or((String::new(), args));
    let mut interrupt = Interrupt::default();
    let result = Invocation::new(args).and_then(|call| {
        interrupt = call.interrupt.clone();
        match name.as_str() {
            "check" => check::check(&call),
            "new" => new::new(&call),
            "revise" => write::revise(&call),
            _ => write::write(&call),
        }
    });
    result.unwrap_or_else(|error| match interrupt.exit_code() {
        Some(code) => {
            let hint = error.hint.map(|hint| format!("\nhint: {hint}")).unwrap_or_default();
            ui::tell(&text::printable(&format!("\nInterrupted.{hint}")));
            code
        }
        None => {
            ui::tell(&error.render());
            error.exit_code()
        }
    })
}

impl Invocation {
    fn new(args: ArgMatches) -> Result<Self> {
        Ok(Self {
            args,
            env: Env::new(std::env::vars_os()),
            folder: std::env::current_dir().context("find the current folder")?,
            runner: Runner::for_this_program()?,
            interrupt: Interrupt::listen()?,
        })
    }

    fn flag(&self, name: &str) -> bool {
        self.args.get_flag(name)
    }

    /// An argument that may be typed with or without quotes.
    fn words(&self, name: &str) -> String {
        let words = self.args.get_many::<String>(name).into_iter().flatten();
        text::printable(&words.cloned().collect::<Vec<_>>().join(" ")).trim().to_owned()
    }

    fn repo(&self) -> Result<Repo> {
        Repo::discover(&self.folder, &self.env, &self.runner)
    }

    /// The brief that this argument names, or else the one that `implement-loop` would take.
    fn brief(&self, argument: &str, root: &Path) -> Result<PathBuf> {
        let here = self.folder.join(DEFAULT_BRIEF);
        let path = match self.args.get_one::<PathBuf>(argument) {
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
    fn shown(&self, path: &Path) -> String {
        text::printable(&path.strip_prefix(&self.folder).unwrap_or(path).to_string_lossy())
    }

    /// The path as a word of a command, with a space before it; nothing for the usual brief.
    fn named(&self, path: &Path, root: &Path) -> String {
        let is_usual = [&self.folder, root].iter().any(|it| it.join(DEFAULT_BRIEF) == path);
        if is_usual { String::new() } else { format!(" {}", text::shell_word(&self.shown(path))) }
    }
}

/// Without links or `..`, even if its end does not exist yet.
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
