//! Starts a run from a brief. Whatever can be refused is refused before anything is created.

use std::path::{Path, PathBuf};

use donewhen_shared::brief::{self, Bundle};
use donewhen_shared::git::Repo;
use donewhen_shared::ids::Stamp;
use donewhen_shared::process::Interrupt;
use donewhen_shared::record::Record;
use donewhen_shared::settings::Settings;
use donewhen_shared::{Error, Result, text};

use super::context::{CommandContext, settings_to_run_with};
use super::drive;
use crate::cli::{self, DriveArgs};
use crate::driver::earlier_briefs;
use crate::driver::freeze::DEFAULT_BRIEF;
use crate::driver::new_run::{NewRun, start_branch};
use crate::run::{RunContext, skills};
use crate::store::saved_brief::BriefOrigin;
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
    let origin = BriefOrigin::of(&repo, &brief_path, commit_assets)?;
    let keeps = earlier_briefs::kept_runs(&repo, &origin, &bundle.brief.links.kept_briefs)?;
    for name in &bundle.brief.links.after {
        if earlier_briefs::landed(&repo, &origin, name)?.is_none() {
            let name = text::one_line(name, 200);
            view::tell(&format!("! {name} has not landed done, and only a queue waits for it"));
        }
    }
    let settings = settings_to_run_with(settings)?;
    let branch = check_ready(&repo, &settings)?;
    let (agents, interrupt) = (context.agents(&settings)?, Interrupt::listen()?);
    let new_run =
        NewRun { repo, branch, settings, agents, bundle, origin, keeps, goal: None, interrupt };
    launch(args, new_run, &|_| Ok(()))
}

pub fn launch(
    args: DriveArgs,
    new_run: NewRun,
    named: &dyn Fn(&Stamp) -> Result<()>,
) -> Result<u8> {
    let agents = Ok(new_run.agents.clone());
    let (run, lock) = new_run.open(named)?;
    let RunContext { repo, start, .. } = &run.context;
    if !run.recorder.state().start.local.is_empty()
        && let Err(missing) = Record::find(repo, Some(&start.stamp))?.require_local_files()
    {
        return drive::pause(args.format, &run, missing);
    }
    drive::drive(args, run, &agents, lock)
}

/// Refuses a repository, a skill or a remote that would make the run fail later. Returns the branch to land on.
pub fn check_ready(repo: &Repo, settings: &Settings) -> Result<String> {
    donewhen_shared::checkout::find_bash(&repo.env)?;
    skills::load(repo)?;
    let branch = start_branch(repo)?;
    remote::preflight(repo, settings, &branch).map(|()| branch)
}

pub fn find_brief(typed: Option<PathBuf>, repo: &Repo, folder: &Path) -> Result<PathBuf> {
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
