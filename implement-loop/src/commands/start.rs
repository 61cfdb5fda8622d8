//! Starting a run: all that could be refused is, before anything is created.

use std::path::{Path, PathBuf};

use donewhen_shared::agent::Agents;
use donewhen_shared::brief::{self, Bundle};
use donewhen_shared::git::Repo;
use donewhen_shared::process::Interrupt;
use donewhen_shared::settings::Settings;
use donewhen_shared::{Error, Result, text};

use super::{Invocation, finish};
use crate::driver::new_run::{DEFAULT_BRIEF, NewRun, start_branch};
use crate::run::skills;
use crate::{remote, view};

pub fn start(call: &Invocation) -> Result<u8> {
    let repo = call.repo()?;
    let settings = call.settings(&repo)?;
    let brief_path = find_brief(call, &repo)?;
    let bundle = load_brief(&brief_path, &repo, &call.folder)?;
    check_ready(&repo, &settings)?;
    let agents = Agents::new(&settings, &call.env, &call.runner)?;
    let interrupt = Interrupt::listen()?;
    launch(call, NewRun { repo, settings, agents, bundle, brief_path, goal: None, interrupt })
}

pub fn launch(call: &Invocation, new_run: NewRun) -> Result<u8> {
    let agents = Ok(new_run.agents.clone());
    let (run, lock) = new_run.open()?;
    finish::drive(call, run, &agents, lock)
}

/// Refuses a repository, a skill or a remote that the run could not end well in.
pub fn check_ready(repo: &Repo, settings: &Settings) -> Result<()> {
    skills::load(repo)?;
    remote::preflight(repo, settings, &start_branch(repo)?)
}

fn find_brief(call: &Invocation, repo: &Repo) -> Result<PathBuf> {
    let typed = call.args.get_one::<PathBuf>("brief");
    let usual = [&call.folder, &repo.root].map(|folder| folder.join(DEFAULT_BRIEF));
    let found =
        typed.map_or(usual.into_iter().find(|it| it.exists()), |it| Some(call.folder.join(it)));
    found.filter(|path| path.exists()).ok_or_else(|| {
        let name = typed.map_or(DEFAULT_BRIEF.into(), |path| path.display().to_string());
        let program = crate::cli::command();
        let hint = match text::nearest(&name, program.get_subcommands().map(|it| it.get_name())) {
            Some(command) => format!("did you mean `implement-loop {command}`?"),
            None => {
                "write one with `deliverable`, or see one at work with `implement-loop demo`".into()
            }
        };
        Error::usage(format!("there is no brief {name}")).hint(hint)
    })
}

pub fn load_brief(path: &Path, repo: &Repo, from: &Path) -> Result<Bundle> {
    let short = path.strip_prefix(from).ok().filter(|it| !it.as_os_str().is_empty());
    let name = short.unwrap_or(path).display().to_string();
    let show = |problems| view::tell(brief::render_problems(&name, problems).trim_end());
    let bundle = Bundle::load(path, &repo.root);
    match &bundle {
        Ok(bundle) if bundle.warnings.is_empty() => {}
        Ok(bundle) => show(&bundle.warnings),
        Err(problems) => show(problems),
    }
    bundle.map_err(|_| Error::usage(format!("{name} cannot be run as it is; nothing was started")))
}
