//! Opens a new run, with the brief, the settings and the skills frozen on its branch.

use std::fs::File;

use donewhen_shared::agent::Agents;
use donewhen_shared::brief::Bundle;
use donewhen_shared::git::Repo;
use donewhen_shared::ids::Stamp;
use donewhen_shared::process::Interrupt;
use donewhen_shared::record::{self, Event, Start};
use donewhen_shared::settings::Settings;
use donewhen_shared::{Error, Result, text};

use super::run::Run;
use super::{freeze, local_files};
use crate::policy;
use crate::run::{RunContext, skills};
use crate::store::saved_brief::BriefOrigin;
use crate::store::{Journal, Masking, RunFiles, reserve_name};

/// What a new run is to do, and with whom.
#[derive(Clone)]
pub struct NewRun {
    pub repo: Repo,
    /// The branch to start from and to land on.
    pub branch: String,
    pub settings: Settings,
    pub agents: Agents,
    pub bundle: Bundle,
    pub origin: BriefOrigin,
    /// The runs whose promises it keeps, beside those whose stamps the brief gives.
    pub keeps: Vec<Stamp>,
    pub goal: Option<String>,
    pub interrupt: Interrupt,
}

impl NewRun {
    /// The new run and its lock, under a stamp that is free here and on the remote. `named` gets the
    /// stamp before there is a branch.
    pub fn open(mut self, named: &dyn Fn(&Stamp) -> Result<()>) -> Result<(Run, File)> {
        self.bundle = freeze::complete(&self.repo, &self.settings, self.bundle, &self.keeps)?;
        loop {
            let (run, lock) = self.clone().create(named)?;
            if run.mirror.claim_stamp(&run.context, &run.recorder)? {
                return Ok((run, lock));
            }
        }
    }

    fn create(self, named: &dyn Fn(&Stamp) -> Result<()>) -> Result<(Run, File)> {
        let Self { repo, branch, settings, agents, bundle, origin, keeps, goal, interrupt } = self;
        let (skills, known) = (skills::load(&repo)?, record::runs_by_stamp(&repo)?);
        let start = freeze::start_at(&repo, repo.branch_tip(&branch)?, &bundle, &origin)?;
        let mut notices = agents.warnings();
        notices.extend(uncommitted_notice(&repo, &start)?);
        let mut start = Start {
            stamp: reserve_name(&RunFiles::all(&repo), |it| {
                known.iter().any(|run| run.stamp == *it)
            })?,
            start_branch: branch,
            agent: agents.name().to_owned(),
            settings: settings.shareable(),
            limits: policy::resuming::first_limits(&settings, goal.is_some()),
            keeps,
            goal,
            ..start
        };
        let files = RunFiles::of(&repo, &start.stamp);
        let lock = files.lock()?;
        named(&start.stamp)?;
        files.set_settings(&settings.freeze()).and(files.set_brief_path(&origin.path))?;
        let context = RunContext::new(repo, start.clone().into(), settings, bundle, interrupt)?;
        let RunContext { repo, settings, checkouts, .. } = &context;
        let (secrets, bundle) = (checkouts.secrets(), context.bundle());
        let local = local_files::find(repo, &secrets, bundle, &origin.path, origin.commit_assets)?;
        notices.extend(local_files::notices(&local));
        start.local = local.keys().map(|file| freeze::path_on_branch(&start, file)).collect();
        let masking = Masking::new(secrets, &start, bundle, settings);
        // Another machine could not use a masked setting, so it takes its own.
        start.settings.retain(|_, value| masking.text(value) == *value);
        let mut journal = Journal::create(repo, &start.stamp, masking);
        freeze::add_files(&mut journal, &start, bundle, &local);
        for (role, skill) in skills {
            journal.attach(&record::skill_file(role), skill.as_bytes());
        }
        let run = Run::new(context, journal);
        let Start { stamp, agent, start_branch, .. } = &start;
        run.context
            .screen
            .say(&format!("Run {stamp} starts, to land on {start_branch}. Agent: {agent}."));
        run.recorder.record(Event::Started(Box::new(start)))?;
        notices.iter().try_for_each(|notice| run.recorder.notice(notice))?;
        Ok((run, lock))
    }
}

fn uncommitted_notice(repo: &Repo, start: &Start) -> Result<Option<String>> {
    let paths = repo.uncommitted(&[])?.into_iter().map(|it| it.path);
    let theirs =
        paths.filter(|path| !path.starts_with(&start.brief) && !path.starts_with(&start.assets));
    let names: Vec<_> = theirs.map(|path| path.display().to_string()).collect();
    let files = text::list(&names, 3);
    Ok((!names.is_empty()).then(|| {
        format!("your uncommitted work ({files}) is not part of the run, and will not be touched")
    }))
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
