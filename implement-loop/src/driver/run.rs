//! A run that this process has locked. It asks the policy for the next step, takes it, and records
//! it. A first start and a `resume` differ only in what the journal already holds.

use donewhen_shared::agent::Agents;
use donewhen_shared::cancel::Cancel;
use donewhen_shared::git::Repo;
use donewhen_shared::process::Interrupt;
use donewhen_shared::record::{self, Event, Record, RunRef};
use donewhen_shared::settings::{LandMode, Settings};
use donewhen_shared::{Error, OrLog, Result, files};

use super::{awake, monitor, notify, revise};
use crate::policy::halting::Phase::{Gate, Work};
use crate::policy::{self, Step};
use crate::remote::Mirror;
use crate::run::{Recorder, RunAgents, RunContext, StopControl};
use crate::steps::land::{self, Committer};
use crate::steps::{Lane, build, check, explain, gate, judge, plan, polish, review};
use crate::store::{Journal, Masking};
use crate::view;

pub struct Run {
    pub context: RunContext,
    pub recorder: Recorder,
    pub mirror: Mirror,
    /// An error only matters once there is something to land.
    pub committer: Result<Committer>,
}

impl Run {
    pub(super) fn new(context: RunContext, journal: Journal) -> Self {
        exit_on_panic();
        let (recorder, committer) =
            (Recorder::start(journal, context.screen.clone()), Committer::of(&context.repo));
        Self { context, recorder, mirror: Mirror::default(), committer }
    }

    /// The caller holds the run's lock.
    pub fn reopen(
        repo: Repo,
        record: &Record,
        settings: Settings,
        interrupt: Interrupt,
    ) -> Result<Self> {
        let start = record.state.start.clone();
        // A power cut can leave these behind, and nobody else writes these refs.
        for prefix in [&format!("refs/heads/{}", record::BRANCH_PREFIX), record::PENDING_REFS] {
            files::remove(&repo.common.join(format!("{prefix}{}.lock", start.stamp)))?;
        }
        record.restore_trees()?;
        let context = RunContext::new(repo, start, settings, record.bundle()?, interrupt)?;
        let RunContext { repo, start, settings, checkouts, files, .. } = &context;
        let masking = Masking::new(checkouts.secrets(), start, context.bundle(), settings);
        let journal = Journal::open(repo, masking, record, files.live().elapsed_ms)?;
        Ok(Self::new(context, journal))
    }

    /// Whether an amendment or a merge has come since it was opened.
    pub fn is_out_of_date(&self) -> bool {
        self.recorder.state().start.revision != self.context.start.revision
    }

    pub fn brought_up_to_date(self) -> Result<Self> {
        let RunContext { repo, start, settings, interrupt, .. } = self.context;
        self.recorder.commit("go on")?;
        let record = Record::open(
            &repo,
            &RunRef { stamp: start.stamp.clone(), commit: self.recorder.tip().unwrap_or_default() },
        )?;
        Ok(Self { mirror: self.mirror, ..Self::reopen(repo, &record, settings, interrupt)? })
    }

    /// Goes on until the run is out of date, ends, pauses or is interrupted. An error is why it paused. An error in
    /// `agents` matters only to a step that needs one.
    pub fn drive(&self, agents: &Result<Agents>) -> Result<()> {
        let (Self { context, recorder, mirror, .. }, over) = (self, Cancel::default());
        let stop = StopControl::new(context);
        let result = std::thread::scope(|scope| {
            scope.spawn(|| monitor::watch(context, recorder, &stop, &over));
            scope.spawn(|| awake::keep(&context.repo, &over));
            let result = mirror.claim(context, recorder).and_then(|()| {
                scope.spawn(|| mirror.keep_pushed(context, recorder, &over));
                self.take_steps(&stop, agents).map_err(|error| mirror.loss().unwrap_or(error))
            });
            over.set();
            result
        });
        self.tell_of_lost_work().or_log("record that work of the user's is gone");
        context.screen.clear();
        if let Err(Error { message, hint, .. }) = result.clone() {
            let event = match context.interrupt.signal() {
                Some(signal) => Event::Interrupted { signal },
                None => Event::Paused { message, hint },
            };
            // If the disk is full this fails too, and the run is as resumable without it.
            recorder.record(event).or_log("record why the run ended");
        }
        result
    }

    /// Removes a run that its baseline has refused, so that nothing was created after all.
    pub fn discard_if_refused(&self, error: &Error) -> Result<bool> {
        let RunContext { repo, start, settings, files: run_files, .. } = &self.context;
        if !policy::halting::is_refusal(&self.recorder.state(), &settings.run, error.kind) {
            return Ok(false);
        }
        self.context.remove_checkouts();
        repo.git(&["update-ref", "-d", &format!("refs/heads/{}", record::branch(&start.stamp))])
            .run()?;
        files::remove(&run_files.folder).map(|()| true)
    }

    /// With no `mode`, the user has asked for the result to land.
    pub fn land(&self, mode: Option<LandMode>) -> Result<()> {
        land::land(&self.context, &self.recorder, &self.mirror, &self.committer, mode)
    }

    fn tell_of_lost_work(&self) -> Result<()> {
        let notices = self.context.repo.runner.sandbox.take_notices();
        notices.iter().try_for_each(|notice| self.recorder.notice(notice))
    }

    fn try_message_after_baseline(&self) -> Result<()> {
        let state = self.recorder.state();
        let has_work =
            state.latest().number == 0 && state.ids().any(|id| !state.latest().passes(id));
        let committer = self.committer.as_ref().ok().filter(|_| has_work);
        committer.map_or(Ok(()), |it| it.try_message(&self.context, &self.recorder))
    }

    fn take_steps(&self, stop: &StopControl, agents: &Result<Agents>) -> Result<()> {
        let Self { context, recorder, .. } = self;
        let agents = |phase| -> Result<RunAgents> {
            let agents = agents.as_ref().map_err(Clone::clone)?;
            Ok(RunAgents::new(context, recorder, stop, agents, phase))
        };
        let mut lanes = Lane::for_jobs(context.settings.run.jobs);
        while !self.is_out_of_date() {
            stop.poll(recorder)?;
            self.tell_of_lost_work()?;
            let (step, told) = (policy::next(&recorder.state()), recorder.state().questions.len());
            tracing::debug!(?step);
            match step {
                Step::End => {
                    context.remove_checkouts();
                    return Ok(());
                }
                _ if context.check_interrupt().is_err() => context.check_interrupt(),
                _ if policy::amending::may_amend(&recorder.state(), &step)
                    && !context.files.amendments().is_empty() =>
                {
                    lanes = Lane::for_jobs(context.settings.run.jobs);
                    revise::amend(context, recorder)
                }
                Step::Plan(round) => plan::plan(context, recorder, &agents(Work)?, &round),
                Step::Explain { round, ids } => {
                    explain::explain(context, recorder, &agents(Work)?, round, &ids)
                }
                Step::Build { tasks } => {
                    build::build(context, recorder, &agents(Work)?, &mut lanes, &tasks)
                }
                Step::Attempt { attempts } => {
                    build::attempt(context, recorder, &agents(Work)?, &mut lanes, &attempts)
                }
                Step::Pick { attempt } => {
                    let round = recorder.state().latest().number;
                    recorder.add(Event::Picked { round, attempt: Some(attempt) })
                }
                Step::Check => check::check(context, recorder, &agents(Work)?, &mut lanes[0].work)
                    .and_then(|()| self.try_message_after_baseline()),
                Step::Judge { round, at_gate } => judge::judge(
                    context,
                    recorder,
                    &agents(if at_gate { Gate } else { Work })?,
                    round,
                ),
                Step::GateChecks { round } => {
                    gate::check(context, recorder, Some(&agents(Gate)?), round)
                }
                Step::GateRuling { round, by } => {
                    review::rule(context, recorder, Some(&agents(Gate)?), round, by)
                }
                Step::Polish(role) => {
                    polish::polish(context, recorder, &agents(Work)?, &mut lanes[0], role)
                }
                Step::Conclude(conclusion) => stop.conclude(recorder, conclusion),
                Step::Land => self.land(Some(context.settings.run.land)),
            }?;
            if recorder.state().questions.len() > told {
                notify::notify_of_questions(context, &recorder.masked_state(), told);
            }
        }
        Ok(())
    }
}

/// With one of its threads gone, a run would no longer heed `stop` or `--time`. The watchdogs end
/// what it started, and the record is whole at every moment, so it can be resumed.
fn exit_on_panic() {
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!("{panic}");
        let error = Error::failed(format!("this is a bug in implement-loop: it {panic}"));
        view::tell(&error.hint("`implement-loop resume` goes on").render());
        std::process::exit(1);
    }));
}
