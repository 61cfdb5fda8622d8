//! Freezing a new run on its branch: the brief, its assets, the settings and the skills.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use donewhen_shared::agent::{Crew, Role};
use donewhen_shared::brief::{self, Bundle};
use donewhen_shared::git::Repo;
use donewhen_shared::process::Interrupt;
use donewhen_shared::record::{self, DefinitionInfo, Event, GateKind, Limits, Start};
use donewhen_shared::settings::{self, Settings};
use donewhen_shared::{Context, Error, Result, files, skills, text};

use super::start::{DEFAULT_BRIEF, start_branch};
use crate::remote;
use crate::run::home::Home;
use crate::run::journal::Journal;
use crate::run::{self, Parts, Run};

/// What a new run is to do, and with whom.
#[derive(Clone)]
pub struct Commission {
    pub repo: Repo,
    pub settings: Settings,
    pub crew: Crew,
    pub bundle: Bundle,
    /// Where the brief lies. One outside the project is kept on the run branch alone.
    pub brief_path: PathBuf,
    pub goal: Option<String>,
    pub interrupt: Interrupt,
}

impl Commission {
    /// The new run and its lock, under a stamp that is free here and on the remote.
    pub fn open(self) -> Result<(Run, File)> {
        loop {
            let (run, lock) = create(self.clone())?;
            if remote::claim_stamp(&run)? {
                return Ok((run, lock));
            }
        }
    }
}

pub fn limits(settings: &Settings) -> Limits {
    Limits {
        rounds: settings.number("rounds"),
        time_ms: settings.duration("time").map(|time| time.as_millis() as u64),
        budget_usd: settings.number("budget"),
        gate: if settings.text("gate") == Some("checks") {
            GateKind::Checks
        } else {
            GateKind::Agent
        },
        polish: settings.is_on("polish"),
    }
}

pub fn load_skills(repo: &Repo) -> Result<Vec<(Role, String)>> {
    let load = |(role, built_in)| Ok((role, skills::load(&repo.root, role, built_in)?));
    run::skills().into_iter().map(load).collect()
}

fn create(commission: Commission) -> Result<(Run, File)> {
    let skills = load_skills(&commission.repo)?;
    let (mut start, uncommitted) = describe(&commission)?;
    let Commission { repo, settings, crew, bundle, interrupt, .. } = commission;
    let mut notices = crew.warnings();
    if !uncommitted.is_empty() {
        let files = text::list(&uncommitted, 3);
        notices.push(format!(
            "your uncommitted work ({files}) is not part of the run, and will not be touched"
        ));
    }

    start.stamp = reserve_stamp(&repo)?;
    let home = Home::of(&repo, &start.stamp);
    let lock = home.take()?;
    home.set_settings(&settings.freeze())?;
    let parts = Parts { repo, settings, bundle, crew: Ok(crew), interrupt };
    let run =
        Run::new(parts, start.clone().into(), |repo, secrets| Ok(Journal::create(repo, secrets)))?;
    {
        let (mut journal, bundle) = (run.journal(), &run.shop.bundle);
        journal.freeze(&start.brief, bundle.source.clone(), false);
        for (name, asset) in &bundle.assets {
            journal.freeze(
                &format!("{}/{name}", start.assets),
                asset.bytes.clone(),
                asset.executable,
            );
        }
        for (typed, copy) in &start.inputs {
            journal.attach(copy, &bundle.inputs[typed]);
        }
        for (role, skill) in skills {
            journal.attach(&record::skill_file(role), skill.as_bytes());
        }
    }
    run.screen.say(&format!(
        "Run {}, with {}, to land on {}.",
        start.stamp, start.agent, start.start_branch
    ));
    run.record(Event::Started(Box::new(start)))?;
    notices.iter().try_for_each(|notice| run.notice(notice))?;
    Ok((run, lock))
}

/// The run's first event, but for its stamp, and the user's uncommitted files.
fn describe(commission: &Commission) -> Result<(Start, Vec<String>)> {
    let Commission { repo, settings, bundle, .. } = commission;
    let start_commit = repo.resolve("HEAD")?;
    let start_tree = repo.tree_of(start_commit.as_deref())?;
    let (brief, in_project) = place_of_brief(repo, &commission.brief_path, &start_tree)?;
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
    };
    let mut limits = limits(settings);
    if commission.goal.is_some() && settings.origin("rounds") != Some(&settings::Origin::Flag) {
        limits.rounds = None;
    }
    let start = Start {
        format: record::FORMAT,
        version: env!("CARGO_PKG_VERSION").into(),
        stamp: String::new(),
        title: bundle.brief.title.clone(),
        start_branch: start_branch(repo)?,
        base: repo.without(&start_tree, &[&brief, &assets, record::FOLDER])?,
        brief_committed: in_project
            && repo.entry(&start_tree, &brief)?.is_some()
            && !ours.contains(&brief.clone().into()),
        inputs: bundle.inputs.keys().enumerate().map(copy).collect(),
        definitions: bundle.brief.definitions.iter().map(definition).collect(),
        agent: commission.crew.name().to_owned(),
        settings: shareable(settings),
        goal: commission.goal.clone(),
        start_commit,
        brief,
        assets,
        limits,
    };
    Ok((start, theirs.iter().map(|path| path.display().to_string()).collect()))
}

fn shareable(settings: &Settings) -> BTreeMap<String, String> {
    let mut frozen = settings.freeze();
    for key in settings::keys().iter().filter(|key| key.personal) {
        frozen.remove(&key.name);
    }
    // A webhook's address is its password, and no variable's name marks it as one.
    if settings.origin("notify") != Some(&settings::Origin::ProjectFile) {
        frozen.remove("notify");
    }
    frozen
}

/// The brief's path on the run branch, and whether that is its own path in the project.
fn place_of_brief(repo: &Repo, path: &Path, start_tree: &str) -> Result<(String, bool)> {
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
fn reserve_stamp(repo: &Repo) -> Result<String> {
    let now = jiff::ZonedDateTime::now().strftime("%Y%m%d-%H%M%S").to_string();
    let known = record::runs(repo)?;
    files::create_folder(&Home::all(repo))?;
    for attempt in 1.. {
        let stamp = if attempt == 1 { now.clone() } else { format!("{now}-{attempt}") };
        if known.iter().any(|run| run.stamp == stamp) {
            continue;
        }
        match std::fs::create_dir(Home::of(repo, &stamp).folder) {
            Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {}
            made => return made.map(|()| stamp).context("make the run's folder"),
        }
    }
    Err(Error::failed("no stamp is free"))
}
