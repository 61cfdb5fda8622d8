//! Freezing a new run on its branch: the brief, its assets, the settings and the skills.

use std::fs::File;
use std::path::{Path, PathBuf};

use donewhen_shared::agent::Agents;
use donewhen_shared::brief::{self, Asset, Bundle};
use donewhen_shared::git::Repo;
use donewhen_shared::process::Interrupt;
use donewhen_shared::record::{self, DefinitionInfo, Event, Start};
use donewhen_shared::settings::Settings;
use donewhen_shared::{Context, Error, Result, browser, files, text};

use super::local_files::{self, BriefFile, LocalFiles};
use super::run::Run;
use crate::policy;
use crate::run::{RunContext, skills};
use crate::store::{Journal, Masking, RunFiles};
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
    /// Whether the run branch may hold files from outside the repository.
    pub commit_assets: bool,
    pub interrupt: Interrupt,
}

impl NewRun {
    /// The new run and its lock, under a stamp that is free here and on the remote.
    pub fn open(mut self) -> Result<(Run, File)> {
        self.bundle = record::with_promises(&self.repo, self.bundle)?;
        if self.bundle.brief.definitions.iter().any(|it| it.check.is_screenshot()) {
            browser::find(&self.repo.env, self.settings.run.browser.as_deref())?;
        }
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
    let NewRun { repo, settings, agents, bundle, brief_path, commit_assets, interrupt, .. } =
        new_run;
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
    let RunContext { repo, settings, checkouts, .. } = &context;
    let (secrets, bundle) = (checkouts.secrets(), context.bundle());
    let local = local_files::find(repo, &secrets, bundle, &brief_path, commit_assets)?;
    notices.extend(local_files::notices(&local));
    start.local = local.keys().map(|file| path_on_branch(&start, file)).collect();
    let masking = Masking::new(secrets, &start, bundle, settings);
    // Another machine could not use a masked setting, so it takes its own.
    start.settings.retain(|_, value| masking.text(value) == *value);
    let mut journal = Journal::create(repo, &start.stamp, masking);
    freeze_bundle(&mut journal, &start, bundle, &local);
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

fn freeze_bundle(journal: &mut Journal, start: &Start, bundle: &Bundle, local: &LocalFiles) {
    let plain = |bytes: &Vec<u8>| Asset { bytes: bytes.clone(), executable: false };
    let assets =
        bundle.assets.iter().map(|(name, it)| (BriefFile::Asset(name.clone()), it.clone()));
    let inputs =
        bundle.inputs.iter().map(|(typed, it)| (BriefFile::Input(typed.clone()), plain(it)));
    for (file, content) in assets.chain(inputs).chain([(BriefFile::Brief, plain(&bundle.source))]) {
        let path = path_on_branch(start, &file);
        if !local.contains_key(&file) {
            journal.freeze(&path, content.bytes, content.executable);
            continue;
        }
        // Any clone must be able to read a run's definitions.
        if file == BriefFile::Brief {
            let masked = journal.masking.text(&text::decode_lossy(&content.bytes));
            journal.freeze(&path, masked.into(), false);
        }
        journal.keep_local(&path, content);
    }
}

fn path_on_branch(start: &Start, file: &BriefFile) -> String {
    match file {
        BriefFile::Brief => start.brief.clone(),
        BriefFile::Asset(name) => format!("{}/{name}", start.assets),
        BriefFile::Input(typed) => format!("{}/{}", record::FOLDER, start.inputs[typed]),
    }
}

/// The run's first event, but for its stamp and its local files, and the user's uncommitted files.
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
        local: Vec::new(),
        definitions: bundle.brief.definitions.iter().map(definition).collect(),
        assumptions: bundle.brief.assumptions.clone(),
        agent: new_run.agents.name().to_owned(),
        settings: settings.shareable(),
        goal: new_run.goal.clone(),
        start_commit,
        brief,
        assets,
        limits: policy::resuming::first_limits(settings, new_run.goal.is_some()),
    };
    Ok((start, theirs.iter().map(|path| path.display().to_string()).collect()))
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
