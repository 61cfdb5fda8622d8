//! Puts the user's working tree through the gate, as a run of one round that has no branch and no builder.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use donewhen_shared::agent::Agents;
use donewhen_shared::brief::{Bundle, Definition, Kind};
use donewhen_shared::check::Baseline;
use donewhen_shared::git::{Dirty, Repo};
use donewhen_shared::ids::{CommitId, Stamp, TreeId};
use donewhen_shared::process::Interrupt;
use donewhen_shared::record::{
    self, Concern, Event, GateKind, Limits, Origin, Start, Task, Verdicts, Work,
};
use donewhen_shared::settings::Settings;
use donewhen_shared::{Error, OrLog, Result, checkout, files};
use serde::{Deserialize, Serialize};

use super::freeze;
use crate::policy::halting::Phase;
use crate::policy::{self, Step};
use crate::run::{Recorder, RunAgents, RunContext, StopControl, skills};
use crate::steps::{baseline, check, gate, judge, review};
use crate::store::saved_brief::BriefOrigin;
use crate::store::{self, Journal, Masking, RunFiles};
use crate::view::verification::{Subject, Verification, VerifiedDefinition};
use crate::view::{self, Screen};

/// In place of a stamp, so that no command takes its folders for a run's.
const NAME: &str = "check";

pub struct Inspection {
    context: RunContext,
    recorder: Recorder,
    agents: Option<Agents>,
    /// With those that need a judge, even if there is none.
    definitions: Vec<Definition>,
    _lock: File,
}

/// How the checks went on the base.
#[derive(Serialize, Deserialize)]
pub struct Measured {
    verdicts: Verdicts,
    baseline: Baseline,
}

impl Inspection {
    /// `bundle` has its promises already.
    pub fn open(
        repo: &Repo,
        settings: Settings,
        agents: Option<Agents>,
        (mut bundle, origin): (Bundle, &BriefOrigin),
        base: Option<CommitId>,
        interrupt: &Interrupt,
    ) -> Result<Self> {
        // Each one uses the same folders in turn, and removes what a killed one left there.
        let _lock = files::lock_file(&repo.private_folder().join("check.lock"))?;
        if _lock.try_lock().is_err() {
            view::tell("waiting for another check of this project");
            if !files::lock_within(&_lock, Duration::MAX, &interrupt.cancel) {
                return Err(Error::failed("interrupted"));
            }
        }
        remove_leftovers(repo, &settings)?;
        let repo = repo.with_scratch_objects(&objects_folder(repo)?)?;
        let definitions = bundle.brief.definitions.clone();
        bundle.brief.definitions.retain(|it| agents.is_some() || it.check.kind() == Kind::Hard);
        let gate = if agents.is_some() { GateKind::Agent } else { GateKind::Checks };
        let limits = Limits { gate, budget_usd: settings.run.budget, ..Limits::default() };
        let start = Start {
            stamp: Stamp::new(NAME),
            limits,
            ..freeze::start_at(&repo, base, &bundle, origin)?
        };
        let mut context =
            RunContext::new(repo, start.clone().into(), settings, bundle, interrupt.clone())?;
        context.screen = Arc::new(Screen::of_activities());
        let masking =
            Masking::new(context.checkouts.secrets(), &start, context.bundle(), &context.settings);
        let mut journal = Journal::create(&context.repo, &start.stamp, masking);
        journal.is_kept = false;
        let recorder = Recorder::start(journal, context.screen.clone());
        recorder.add(Event::Started(start.into()))?;
        Ok(Self { context, recorder, agents, definitions, _lock })
    }

    pub fn measure(&self) -> Result<Measured> {
        let verdicts = check::measure_base(&self.context, &self.recorder)?;
        Ok(Measured { verdicts, baseline: baseline::load(&self.context)? })
    }

    pub fn inspect(&self, measured: Measured) -> Result<Verification> {
        let (Self { context, recorder, .. }, start) = (self, &self.context.start);
        baseline::save(context, &measured.baseline)?;
        let theirs = context.repo.without(&working_tree(&context.repo)?, &start.reserved())?;
        let enforced = context.protection.enforce(&context.repo, start, &theirs)?;
        let (settings, put_back): (Vec<_>, _) =
            enforced.put_back.into_iter().partition(|it| it.starts_with(".donewhen/"));
        // The work must not instruct its own reviewers.
        for (role, skill) in
            if settings.is_empty() { skills::load(&context.repo)? } else { Vec::new() }
        {
            recorder.attach(record::skill_file(role), skill.into());
        }
        let (tasks, origin) = (vec![Task::default()], Origin::Last);
        for event in [
            Event::Checked { round: 0, tree: start.base.clone(), verdicts: measured.verdicts },
            Event::Planned {
                round: 1,
                parent: None,
                origin,
                tasks,
                attempts: 1,
                ends_polish: false,
            },
            Event::Built {
                round: 1,
                task: 0,
                work: Work { tree: enforced.tree, ..Work::default() },
            },
        ] {
            recorder.add(event)?;
        }
        self.take_steps()?;
        let state = recorder.masked_state();
        state.notices.iter().for_each(|(_, notice)| view::tell(&format!("! {notice}")));
        let describe = |it: &Definition| {
            let verdict = state.latest().verdict(&it.id);
            VerifiedDefinition::new(it, verdict.map(|it| (!it.passes()).then(|| it.gap.clone())))
        };
        let is_unread = state.latest().ruled_by() != Some(state.limits.gate);
        let (subject, definitions) = (
            Subject::Work { base: start.start_commit.clone(), is_unread },
            self.definitions.iter().map(describe),
        );
        let mut concerns = state.concerns();
        if state.all_pass(state.baseline()) && state.ids().next().is_some() {
            concerns.push(Concern::note(
                "every check passes on the base too; if the work began earlier, give --base",
            ));
        }
        for path in context.repo.dirty_submodules()? {
            concerns.push(Concern::note(format!(
                "uncommitted work in the submodule {} was not checked; commit it there first",
                path.display()
            )));
        }
        Ok(Verification::new(subject, definitions.collect(), put_back, concerns))
    }

    fn take_steps(&self) -> Result<()> {
        let (Self { context, recorder, .. }, stop) = (self, StopControl::new(&self.context));
        let agents = self
            .agents
            .as_ref()
            .map(|it| RunAgents::new(context, recorder, &stop, it, Phase::Gate));
        while let Some(step) = policy::next_at_gate(&recorder.state()) {
            context.check_interrupt()?;
            stop.poll(recorder)?;
            match (step, &agents) {
                (Step::GateChecks { round }, _) => {
                    gate::check(context, recorder, agents.as_ref(), round)?
                }
                (Step::Judge { round, .. }, Some(agents)) => {
                    judge::judge(context, recorder, agents, round)?
                }
                (Step::GateRuling { round, by }, _) => {
                    review::rule(context, recorder, agents.as_ref(), round, by)?
                }
                _ => break,
            }
        }
        Ok(())
    }
}

impl Drop for Inspection {
    fn drop(&mut self) {
        let RunContext { repo, settings, checkouts, .. } = &self.context;
        checkouts
            .clear()
            .and_then(|()| remove_leftovers(repo, settings))
            .or_log("remove the checkouts");
    }
}

/// All that the user has in their checkout, but for what no builder's work would include either.
fn working_tree(repo: &Repo) -> Result<TreeId> {
    let is_work = |it: &Dirty| {
        !it.nested && (!it.untracked || checkout::junk_root(&repo.root, &it.path).is_none())
    };
    repo.tree_with(&Vec::from_iter(
        repo.uncommitted(&[])?.into_iter().filter(is_work).map(|it| it.path),
    ))
}

fn objects_folder(repo: &Repo) -> Result<PathBuf> {
    Ok(repo.state_folder()?.join("check.objects"))
}

fn remove_leftovers(repo: &Repo, settings: &Settings) -> Result<()> {
    store::remove_checkouts(repo, settings, &Stamp::new(NAME))?;
    files::remove(&RunFiles::of(repo, &Stamp::new(NAME)).folder)
        .and(files::remove(&objects_folder(repo)?))
}
