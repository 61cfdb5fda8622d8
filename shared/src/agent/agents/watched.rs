//! Ends a call whose model does not start to answer, so that the fallback agent can take over.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use crate::agent::call::{AWAITING_MODEL, Agent, Answer, Call};
use crate::record::Failure;

pub struct WatchedAgent {
    pub agent: Arc<dyn Agent>,
    pub patience: Duration,
}

impl Agent for WatchedAgent {
    fn name(&self) -> &str {
        self.agent.name()
    }

    fn call(&self, call: &Call, activity: &dyn Fn(&str)) -> Answer {
        let patience = self.patience;
        let watched = Call { cancel: call.cancel.child(), ..call.clone() };
        let (cancel, (waits, changes)) = (watched.cancel.clone(), mpsc::channel());
        std::thread::spawn(move || {
            let mut wait = patience;
            loop {
                match changes.recv_timeout(wait) {
                    Ok(next) => wait = next,
                    Err(RecvTimeoutError::Timeout) => return cancel.set(),
                    Err(RecvTimeoutError::Disconnected) => return,
                }
            }
        });
        let mut answer = self.agent.call(&watched, &|doing| {
            waits.send(if doing == AWAITING_MODEL { patience } else { Duration::MAX }).ok();
            activity(doing);
        });
        if watched.cancel.is_set() && !call.cancel.is_set() {
            answer.failure = answer.failure.map(|_| Failure::silence(patience));
        }
        answer
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::{AgentTask, Agents};
    use crate::cancel::Cancel;
    use crate::env::Env;
    use crate::role::Role;
    use crate::settings::Settings;

    const PATIENCE: Duration = Duration::from_millis(500);

    /// Reports these activities, and then takes a while.
    struct SlowAgent(&'static [&'static str]);

    impl Agent for SlowAgent {
        fn name(&self) -> &str {
            "slow"
        }

        fn call(&self, call: &Call, activity: &dyn Fn(&str)) -> Answer {
            self.0.iter().for_each(|doing| activity(doing));
            call.cancel.sleep(PATIENCE * 4);
            if call.cancel.is_set() { Failure::cancelled().into() } else { Answer::default() }
        }
    }

    #[test]
    fn only_the_wait_for_a_model_is_cut_short() {
        for (activities, is_ended) in
            [(&[][..], true), (&["make"], false), (&["make", AWAITING_MODEL], true)]
        {
            let settings = Settings::from_pairs(&[]).unwrap();
            let agent = WatchedAgent { agent: Arc::new(SlowAgent(activities)), patience: PATIENCE };
            let agents = Agents::single(Arc::new(agent), &settings);
            let to = agents.assign(Role::Retro, 0);
            let task = AgentTask::new(Role::Retro, ".".as_ref(), Env::default(), String::new());
            let (answer, _) = to.make(&agents.prepare(&task, &to, &Cancel::default()), &|_| {});
            assert_eq!(answer.failure, is_ended.then(|| Failure::silence(PATIENCE)));
        }
    }
}
