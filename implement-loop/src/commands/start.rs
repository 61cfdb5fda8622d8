//! Starts a run from a brief. Whatever can be refused is refused before anything is created.

use std::path::{Path, PathBuf};

use donewhen_shared::brief::{self, Bundle};
use donewhen_shared::git::Repo;
use donewhen_shared::process::Interrupt;
use donewhen_shared::record::Record;
use donewhen_shared::settings::Settings;
use donewhen_shared::{Error, Result, text};

use super::context::{CommandContext, settings_to_run_with};
use super::drive;
use crate::cli::{self, DriveArgs};
use crate::driver::new_run::{DEFAULT_BRIEF, NewRun, start_branch};
use crate::run::{RunContext, skills};
use crate::{remote, view};

pub fn start(
    context: &CommandContext,
    brief: Option<PathBuf>,
    commit_assets: bool,
    args: DriveArgs,
) -> Result<u8> {
    let repo = context.repo()?;
    let settings = context.settings(Some(&repo))?;
    let brief_path = find_brief(brief, &repo, &context.folder)?;
    let bundle = load_brief(&brief_path, &repo, &context.folder)?;
    let settings = settings_to_run_with(settings)?;
    check_ready(&repo, &settings)?;
    let (agents, interrupt) = (context.agents(&settings)?, Interrupt::listen()?);
    launch(
        args,
        NewRun { repo, settings, agents, bundle, brief_path, goal: None, commit_assets, interrupt },
    )
}

pub fn launch(args: DriveArgs, new_run: NewRun) -> Result<u8> {
    let agents = Ok(new_run.agents.clone());
    let (run, lock) = new_run.open()?;
    let RunContext { repo, start, .. } = &run.context;
    if !run.recorder.state().start.local.is_empty()
        && let Err(missing) = Record::find(repo, Some(&start.stamp))?.require_local_files()
    {
        return drive::pause(args.format, &run, missing);
    }
    drive::drive(args, run, &agents, lock)
}

/// Refuses a repository, a skill or a remote that would make the run fail later.
pub fn check_ready(repo: &Repo, settings: &Settings) -> Result<()> {
    donewhen_shared::checkout::find_bash(&repo.env)?;
    skills::load(repo)?;
    remote::preflight(repo, settings, &start_branch(repo)?)
}

fn find_brief(typed: Option<PathBuf>, repo: &Repo, folder: &Path) -> Result<PathBuf> {
    let folders = if typed.is_some() { vec![folder] } else { vec![folder, &repo.root] };
    let name = typed.unwrap_or(DEFAULT_BRIEF.into());
    folders.iter().map(|folder| folder.join(&name)).find(|path| path.exists()).ok_or_else(|| {
        let (name, commands) = (name.to_string_lossy(), cli::command_names());
        let hint = match text::nearest(&name, commands.iter().map(String::as_str)) {
            Some(command) => &format!("did you mean `implement-loop {command}`?"),
            None => "write one with `deliverable`, or see one at work with `implement-loop demo`",
        };
        Error::usage(format!("there is no brief {name}")).hint(hint)
    })
}

/// Prints the brief's problems and warnings, with its path relative to `folder`.
pub fn load_brief(path: &Path, repo: &Repo, folder: &Path) -> Result<Bundle> {
    let relative = path.strip_prefix(folder).ok().filter(|it| !it.as_os_str().is_empty());
    let name = relative.unwrap_or(path).display().to_string();
    let bundle = Bundle::load(path, &repo.root, &repo.tracked()?);
    let problems = bundle.as_ref().map_or_else(|problems| problems, |bundle| &bundle.warnings);
    if !problems.is_empty() {
        view::tell(brief::render_problems(&name, problems).trim_end());
    }
    bundle.map_err(|_| Error::usage(format!("{name} cannot be run as it is; nothing was started")))
}
