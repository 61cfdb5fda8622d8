//! Keeps the run branch pushed. Each commit has the one before as its parent, so of two machines
//! that go on from the same commit only one can push: the other has lost the run.

use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

use donewhen_shared::cancel::Cancel;
use donewhen_shared::ids::CommitId;
use donewhen_shared::{Error, OrLog, Result, files, record};

use super::git::{CLAIM_TIMEOUT, Pushed, Remote, TIMEOUT};
use crate::run::{Recorder, RunContext};
use crate::store::checkouts_folder;

const TICK: Duration = Duration::from_millis(100);
const TIME_TO_FINISH: Duration = Duration::from_secs(3);
const LONGEST_WAIT: Duration = Duration::from_secs(5 * 60);

#[derive(Default)]
pub struct Mirror {
    /// The last commit that the remote took. It is held during a push, so that pushes keep order.
    pushed: Mutex<Option<CommitId>>,
    loss: OnceLock<Error>,
}

impl Mirror {
    /// Why the run must stop, if another machine has it.
    pub fn loss(&self) -> Option<Error> {
        self.loss.get().cloned()
    }

    /// Pushes what the run has committed, if it pushes at all. Losing the run ends its steps.
    pub fn push(&self, context: &RunContext, recorder: &Recorder, remote: &Remote) -> Result<()> {
        match self.offer(context, recorder, remote)? {
            Pushed::Taken => Ok(()),
            Pushed::Refused(why) => Err(Error::failed(format!("the push was refused:\n{why}"))),
            Pushed::Behind => {
                let name = &remote.name;
                let loss =
                    format!("another machine has pushed this run to {name}, so it stops here");
                let hint = "`status` shows how it stands there; `resume` takes it back";
                let loss = self.loss.get_or_init(|| Error::failed(loss).hint(hint)).clone();
                context.interrupt.cancel.set();
                Err(loss)
            }
        }
    }

    /// Pushes before the first step, so that of two machines only one spends anything.
    pub fn claim(&self, context: &RunContext, recorder: &Recorder) -> Result<()> {
        if context.settings.run.push {
            let _activity = context.screen.begin(&[], "pushing the run branch");
            let remote = Remote::of(context)?.within(CLAIM_TIMEOUT, &context.interrupt.cancel);
            // Any other failure comes again in `keep_pushed`, which tells the user.
            self.push(context, recorder, &remote).or_log("claim the run");
        }
        self.loss().map_or(Ok(()), Err)
    }

    /// False, with the new run undone, if one on another machine began in the same second.
    pub fn claim_stamp(&self, context: &RunContext, recorder: &Recorder) -> Result<bool> {
        let Some(tip) = recorder.tip().filter(|_| context.settings.run.push) else {
            return Ok(true);
        };
        let remote = Remote::of(context)?.within(CLAIM_TIMEOUT, &context.interrupt.cancel);
        if !matches!(self.offer(context, recorder, &remote), Ok(Pushed::Behind)) {
            return Ok(true);
        }
        let (stamp, name) = (&context.start.stamp, &remote.name);
        context.screen.say(&format!("Another run on {name} is called {stamp}; starting again."));
        let branch = format!("refs/heads/{}", record::branch(stamp));
        context.repo.git(&["update-ref", "-d", &branch, &tip]).run()?;
        files::remove(&checkouts_folder(&context.repo, stamp)?)?;
        files::remove(&context.files.folder).map(|()| false)
    }

    /// Pushes each commit beside the steps, until `over`.
    pub fn keep_pushed(&self, context: &RunContext, recorder: &Recorder, over: &Cancel) {
        let Some(Ok(remote)) = context.settings.run.push.then(|| Remote::of(context)) else {
            return;
        };
        let (ended, cut_off) = (Cancel::default(), Cancel::default());
        std::thread::scope(|scope| {
            // A push that is killed can leave a lock on the remote, so one under way may finish.
            scope.spawn(|| {
                over.sleep(Duration::MAX);
                ended.sleep(TIME_TO_FINISH);
                cut_off.set();
            });
            self.push_until(context, recorder, &remote.within(TIMEOUT, &cut_off), over);
            ended.set();
        });
    }

    fn push_until(
        &self,
        context: &RunContext,
        recorder: &Recorder,
        remote: &Remote,
        over: &Cancel,
    ) {
        let (first_wait, mut wait) = (context.settings.agents.retry_delay.max(TICK), None);
        while !over.is_set() {
            match (self.push(context, recorder, remote), wait) {
                _ if over.is_set() || self.loss().is_some() => return,
                (Ok(()), None) => {}
                (Ok(()), Some(_)) => {
                    context.screen.say(&format!("The run branch is on {} again.", remote.name));
                    wait = None;
                }
                (Err(error), None) => {
                    context.screen.say(&format!("! the run goes on, and is pushed later; {error}"));
                    wait = Some(first_wait);
                }
                (Err(_), Some(last)) => wait = Some(LONGEST_WAIT.min(last * 2)),
            }
            over.sleep(wait.unwrap_or(TICK));
        }
    }

    fn offer(&self, context: &RunContext, recorder: &Recorder, remote: &Remote) -> Result<Pushed> {
        let mut pushed = self.pushed.lock().unwrap_or_else(PoisonError::into_inner);
        let tip = recorder.tip().filter(|_| context.settings.run.push);
        let Some(tip) = tip.filter(|tip| pushed.as_ref() != Some(tip)) else {
            return Ok(Pushed::Taken);
        };
        let result = remote.push(&tip, &record::branch(&context.start.stamp))?;
        if matches!(result, Pushed::Taken) {
            *pushed = Some(tip);
        }
        Ok(result)
    }
}
