//! Freezing a new run on its branch: the brief, its assets, the settings and the skills.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use donewhen_shared::agent::Agents;
use donewhen_shared::brief::{self, Bundle};
use donewhen_shared::git::Repo;
use donewhen_shared::process::Interrupt;
use donewhen_shared::record::{self, DefinitionInfo, Event, Start};
use donewhen_shared::settings::{self, Name, Settings};
use donewhen_shared::{Context, Error, Result, files, text};

use super::run::Run;
use crate::policy;
use crate::run::{RunContext, skills};
use crate::store::{Journal, RunFiles};
use donewhen_shared::ids::{Stamp, TreeId};

pub const DEFAULT_BRIEF: &str = "deliverable.md";

/// What a new run is to do, and with whom.
#[derive(Clone)]
pub struct NewRun {
    pub repo: Repo,
    pub settings: Settings,
    pub agents: Agents,
    pub bundle: Bundle,
    /// Where the brief lies. One outside the project is kept on the run branch alone.
    pub brief_path: PathBuf,
    pub goal: Option<String>,
    pub interrupt: Interrupt,
}

impl NewRun {
    /// The new run and its lock, under a stamp that is free here and on the remote.
    pub fn open(self) -> Result<(Run, File)> {
        loop {
            let (run, lock) = create(self.clone())?;
            if run.mirror.claim_stamp(&run.context, &run.recorder)? {
                return Ok((run, lock));
            }
        }
    }
}

fn create(new_run: NewRun) -> Result<(Run, File)> {
    let skills = skills::load(&new_run.repo)?;
    let (mut start, uncommitted) = describe(&new_run)?;
    let NewRun { repo, settings, agents, bundle, interrupt, .. } = new_run;
    let mut notices = agents.warnings();
    if !uncommitted.is_empty() {
        let files = text::list(&uncommitted, 3);
        notices.push(format!(
            "your uncommitted work ({files}) is not part of the run, and will not be touched"
        ));
    }

    start.stamp = reserve_stamp(&repo)?;
    let files = RunFiles::of(&repo, &start.stamp);
    let lock = files.lock()?;
    files.set_settings(&settings.freeze())?;
    let context = RunContext::new(repo, start.clone().into(), settings, bundle, interrupt)?;
    let (mut journal, bundle) =
        (Journal::create(&context.repo, context.checkouts.secrets()), context.bundle());
    journal.freeze(&start.brief, bundle.source.clone(), false);
    for (name, asset) in &bundle.assets {
        journal.freeze(&format!("{}/{name}", start.assets), asset.bytes.clone(), asset.executable);
    }
    for (typed, copy) in &start.inputs {
        journal.attach(copy, &bundle.inputs[typed]);
    }
    for (role, skill) in skills {
        journal.attach(&record::skill_file(role), skill.as_bytes());
    }
    let run = Run::new(context, journal);
    run.context.screen.say(&format!(
        "Run {}, with {}, to land on {}.",
        start.stamp, start.agent, start.start_branch
    ));
    run.recorder.record(Event::Started(Box::new(start)))?;
    notices.iter().try_for_each(|notice| run.recorder.notice(notice))?;
    Ok((run, lock))
}

/// The run's first event, but for its stamp, and the user's uncommitted files.
fn describe(new_run: &NewRun) -> Result<(Start, Vec<String>)> {
    let NewRun { repo, settings, bundle, .. } = new_run;
    let start_commit = repo.resolve("HEAD")?;
    let start_tree = repo.tree_of(start_commit.as_ref())?;
    let (brief, in_project) = place_of_brief(repo, &new_run.brief_path, &start_tree)?;
    let assets = brief::assets_folder(brief.as_ref()).to_string_lossy().into_owned();
    let (ours, theirs): (Vec<_>, Vec<_>) = (repo.uncommitted(&[])?.into_iter().map(|it| it.path))
        .partition(|path| path.starts_with(&brief) || path.starts_with(&assets));
    let copy = |(index, typed): (usize, &String)| {
        let name = Path::new(typed).file_name().unwrap_or_default().to_string_lossy();
        (typed.clone(), format!("inputs/{}-{name}", index + 1))
    };
    let definition = |it: &brief::Definition| DefinitionInfo {
        id: it.id.clone(),
        title: it.title.clone(),
        kind: it.check.kind(),
        patience: it.patience,
        sealed: it.sealed,
    };
    let start = Start {
        format: record::FORMAT,
        version: env!("CARGO_PKG_VERSION").into(),
        stamp: Stamp::default(),
        title: bundle.brief.title.clone(),
        start_branch: start_branch(repo)?,
        base: repo.without(&start_tree, &[&brief, &assets, record::FOLDER])?,
        brief_committed: in_project
            && repo.entry(&start_tree, &brief)?.is_some()
            && !ours.contains(&brief.clone().into()),
        inputs: bundle.inputs.keys().enumerate().map(copy).collect(),
        definitions: bundle.brief.definitions.iter().map(definition).collect(),
        agent: new_run.agents.name().to_owned(),
        settings: shareable(settings),
        goal: new_run.goal.clone(),
        start_commit,
        brief,
        assets,
        limits: policy::resuming::first_limits(settings, new_run.goal.is_some()),
    };
    Ok((start, theirs.iter().map(|path| path.display().to_string()).collect()))
}

fn shareable(settings: &Settings) -> BTreeMap<String, String> {
    let mut frozen = settings.freeze();
    for key in settings::keys().iter().filter(|key| key.personal) {
        frozen.remove(&key.name);
    }
    // A webhook's address is its password, and no variable's name marks it as one.
    if settings.origin(Name::Notify) != Some(&settings::Origin::ProjectFile) {
        frozen.remove(Name::Notify.as_str());
    }
    frozen
}

/// The brief's path on the run branch, and whether that is its own path in the project.
fn place_of_brief(repo: &Repo, path: &Path, start_tree: &TreeId) -> Result<(String, bool)> {
    let real = |path: &Path| path.canonicalize().ok();
    let inside = || {
        let path = real(path.parent()?)?.join(path.file_name()?);
        let relative = path.strip_prefix(real(&repo.root)?).ok()?;
        let hidden = relative.iter().any(|part| part == ".git" || part == record::FOLDER);
        relative.to_str().filter(|_| !hidden).map(str::to_owned)
    };
    if let Some(inside) = inside() {
        return Ok((inside, true));
    }
    let taken = repo.entry(start_tree, DEFAULT_BRIEF)?.is_some()
        || repo.entry(start_tree, brief::assets_folder(DEFAULT_BRIEF.as_ref()))?.is_some();
    Ok((
        if taken { format!("{}/{DEFAULT_BRIEF}", record::FOLDER) } else { DEFAULT_BRIEF.into() },
        false,
    ))
}

/// Making the run's folder is what reserves its stamp, since only one process can succeed at that.
fn reserve_stamp(repo: &Repo) -> Result<Stamp> {
    let now = jiff::ZonedDateTime::now().strftime("%Y%m%d-%H%M%S").to_string();
    let known = record::runs(repo)?;
    files::create_folder(&RunFiles::all(repo))?;
    for attempt in 1.. {
        let stamp = Stamp::new(if attempt == 1 { now.clone() } else { format!("{now}-{attempt}") });
        if known.iter().any(|run| run.stamp == stamp) {
            continue;
        }
        match std::fs::create_dir(RunFiles::of(repo, &stamp).folder) {
            Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {}
            made => return made.map(|()| stamp).context("make the run's folder"),
        }
    }
    Err(Error::failed("no stamp is free"))
}

/// The branch to land on, if the repository is fit to start from.
pub fn start_branch(repo: &Repo) -> Result<String> {
    if let Some(operation) = repo.unfinished_operation()? {
        return Err(Error::usage(format!("a git {operation} is unfinished here"))
            .hint(format!("finish it, or run `git {operation} --abort`")));
    }
    let branch = repo.current_branch()?.ok_or_else(|| {
        Error::usage("HEAD is detached, so there is no branch to land on")
            .hint("run `git switch -c NAME`")
    })?;
    if branch.starts_with(record::BRANCH_PREFIX) {
        return Err(Error::usage(format!("{branch} is a run's own branch"))
            .hint("switch to the branch that the work should land on"));
    }
    if repo.resolve("refs/heads/implement-loop")?.is_some() {
        return Err(Error::usage("the branch `implement-loop` is in the way of run branches")
            .hint("rename it: git branch -m implement-loop NEW-NAME"));
    }
    repo.identity()?;
    repo.state_folder()?;
    Ok(branch)
}
