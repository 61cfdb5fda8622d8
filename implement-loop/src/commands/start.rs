//! Starting a run: validate everything, then freeze it on a new branch.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use donewhen_shared::agent::Crew;
use donewhen_shared::brief::{self, Bundle};
use donewhen_shared::git::Repo;
use donewhen_shared::process::Interrupt;
use donewhen_shared::record::{self, DefinitionInfo, Event, GateKind, Limits, Start};
use donewhen_shared::settings::{self, Settings};
use donewhen_shared::{Context, Error, Result, files, skills, text};

use super::{Invocation, finish};
use crate::run::home::Home;
use crate::run::journal::Journal;
use crate::run::{self, Parts, Run};
use crate::{remote, view};

pub const DEFAULT_BRIEF: &str = "deliverable.md";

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

pub fn start(call: &Invocation) -> Result<u8> {
    let repo = call.repo()?;
    let settings = call.settings(&repo)?;
    let brief_path = find_brief(call, &repo)?;
    let bundle = load_brief(&brief_path, &repo, &call.folder)?;
    start_branch(&repo)?;
    let crew = Crew::new(&settings, &call.env, &call.runner)?;
    let interrupt = Interrupt::listen()?;
    launch(call, Commission { repo, settings, crew, bundle, brief_path, goal: None, interrupt })
}

pub fn launch(call: &Invocation, commission: Commission) -> Result<u8> {
    let Commission { repo, settings, .. } = &commission;
    remote::preflight(repo, settings, &start_branch(repo)?)?;
    loop {
        let (run, lock) = create(commission.clone())?;
        if remote::claim_stamp(&run)? {
            return finish::see_through(call, run, lock);
        }
    }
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
    if branch.starts_with(&record::branch("")) {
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

pub fn create(commission: Commission) -> Result<(Run, File)> {
    let load = |(role, built_in)| Ok((role, skills::load(&commission.repo.root, role, built_in)?));
    let skills: Vec<_> = run::skills().into_iter().map(load).collect::<Result<_>>()?;
    let (mut start, uncommitted) = describe(&commission)?;
    let Commission { repo, settings, crew, bundle, interrupt, .. } = commission;
    let mut notices = crew.warnings();
    if !uncommitted.is_empty() {
        let files = text::list(&uncommitted, 3);
        notices.push(format!(
            "your uncommitted work ({files}) is not part of the run, and will not be touched"
        ));
    }

    start.stamp = claim_stamp(&repo)?;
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

/// Making the run's folder is what claims its stamp, since only one process can succeed at that.
fn claim_stamp(repo: &Repo) -> Result<String> {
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
