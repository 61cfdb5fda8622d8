//! Calling an agent: the budget, the record, and waiting out what fails.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use donewhen_shared::agent::ask::{fallback_failed, once_more, taking_over};
use donewhen_shared::agent::retry::{Circumstances, Retry, Streak, after_fallback};
use donewhen_shared::agent::{
    Answer, Assignment, Call, Cause, Crew, Failure, Role, read_json, schema_of,
};
use donewhen_shared::env::Env;
use donewhen_shared::process::Cancel;
use donewhen_shared::record::{Event, Outcome};
use donewhen_shared::{Error, Result, text};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::{Run, held};

/// Polish is a nicety, and must not keep a verified tree from landing all night.
const POLISHER_ATTEMPTS: u32 = 3;

/// What a step wants of an agent.
#[derive(Clone)]
pub struct Errand {
    pub role: Role,
    pub round: u32,
    pub definitions: Vec<String>,
    /// What follows the role's skill.
    pub prompt: String,
    pub gist: Option<String>,
    pub folder: PathBuf,
    pub env: Env,
    pub attachments: Vec<String>,
    pub writable: Vec<PathBuf>,
    pub range: Option<String>,
    /// How often its definitions have been built in vain.
    pub failures: u32,
    pub timeout: Option<Duration>,
    pub schema: Option<serde_json::Value>,
}

pub enum Answered {
    Reply(String),
    /// It was skipped, or failed after it had changed files. With why.
    Cut(String),
    /// The run is stopping, and the agent did nothing.
    Halted,
}

pub enum Asked<T> {
    Valid(T),
    /// With the last reply that could be read at all.
    Unusable(Option<T>),
    Halted,
}

impl Errand {
    pub fn new(role: Role, round: u32, folder: &Path, env: Env, prompt: String) -> Self {
        Self {
            role,
            round,
            definitions: Vec::new(),
            prompt,
            gist: None,
            folder: folder.to_owned(),
            env: env.without(&["OLDPWD"]),
            attachments: Vec::new(),
            writable: Vec::new(),
            range: None,
            failures: 0,
            timeout: None,
            schema: None,
        }
    }
}

impl Run {
    /// Asks for JSON, and once more, with the reason, if it is invalid or incomplete.
    pub fn ask<T: DeserializeOwned + JsonSchema>(
        &self,
        errand: &Errand,
        fault: impl Fn(&T) -> Option<String>,
    ) -> Result<Asked<T>> {
        let mut errand = Errand { schema: Some(schema_of::<T>()), ..errand.clone() };
        let mut readable = None;
        for _ in 0..2 {
            let reply = match self.call(&errand, &mut || Ok(false))? {
                Answered::Reply(reply) => reply,
                Answered::Cut(_) => break,
                Answered::Halted => return Ok(Asked::Halted),
            };
            let why = match read_json::<T>(&reply).map(|value| (fault(&value), value)) {
                Ok((None, value)) => return Ok(Asked::Valid(value)),
                Ok((Some(why), value)) => {
                    readable = Some(value);
                    why
                }
                Err(why) => why,
            };
            errand.prompt += &once_more(&why);
        }
        Ok(Asked::Unusable(readable))
    }

    /// Calls until there is an answer. `changed_files` tells whether a failed call left work.
    pub fn call(
        &self,
        errand: &Errand,
        changed_files: &mut dyn FnMut() -> Result<bool>,
    ) -> Result<Answered> {
        let crew = self.crew.as_ref().map_err(Clone::clone)?;
        let (mut streak, mut stand_in) = (Streak::default(), None);
        loop {
            let cancel = held(&self.agents).clone();
            let (assignment, limit) = stand_in.take().unzip();
            let assignment =
                assignment.unwrap_or_else(|| crew.assign(errand.role, errand.failures));
            let started = Instant::now();
            let Some(answer) = self.call_once(errand, &assignment, &cancel)? else {
                return Ok(Answered::Halted);
            };
            self.go_on()?;
            let failure = match answer.failure {
                Some(failure) => failure,
                None if is_empty_handed(errand.role, &answer) && !changed_files()? => {
                    let denied = text::list(&answer.denied, 3);
                    Failure::new(Cause::Rejected, &format!("it was denied its tools: {denied}"))
                }
                None => return Ok(Answered::Reply(answer.reply)),
            };
            if changed_files()? {
                return Ok(Answered::Cut(failure.message));
            }
            if !cancel.is_set() {
                if let Some(limit) = limit {
                    self.notice(&fallback_failed(&failure))?;
                    let failure = after_fallback(limit, failure.clone());
                    self.back_off(errand, &mut streak, &failure, started.elapsed(), &cancel)?;
                } else if let Some(other) = fallback(crew, errand, &failure) {
                    self.notice(&taking_over(&assignment))?;
                    stand_in = Some((other, failure.clone()));
                } else {
                    self.back_off(errand, &mut streak, &failure, started.elapsed(), &cancel)?;
                }
            }
            self.go_on()?;
            if self.journal().state.halt.is_some_and(|halt| halt.at_once) {
                return Ok(Answered::Halted);
            }
            let polishing = matches!(errand.role, Role::Simplifier | Role::CodeReviewer);
            if cancel.is_set() && failure.cause == Cause::Cancelled {
                return Ok(Answered::Cut("skipped by the user".into()));
            } else if polishing && streak.errors >= POLISHER_ATTEMPTS {
                self.notice(&format!("the {} was left out: {}", errand.role, failure.message))?;
                return Ok(Answered::Cut(failure.message));
            }
        }
    }

    fn call_once(
        &self,
        errand: &Errand,
        to: &Assignment,
        cancel: &Cancel,
    ) -> Result<Option<Answer>> {
        let setting = |name| self.settings.duration(name).unwrap_or(Duration::MAX);
        let mut call = Call {
            role: errand.role,
            round: errand.round,
            definitions: errand.definitions.clone(),
            prompt: format!("{}\n\n{}", self.skill(errand.role)?.trim_end(), errand.prompt),
            gist: errand.gist.clone(),
            folder: errand.folder.clone(),
            attachments: errand.attachments.clone(),
            writable: errand.writable.clone(),
            schema: errand.schema.clone(),
            range: errand.range.clone(),
            model: to.model.clone(),
            effort: to.effort.clone(),
            env: errand.env.clone(),
            timeout: errand.timeout.unwrap_or(setting("call-timeout")),
            idle_timeout: setting("idle-timeout"),
            dollars_left: None,
            cancel: cancel.clone(),
            runner: self.repo.runner.clone(),
        };
        let Some(admission) = self.admit()? else { return Ok(None) };
        call.dollars_left = admission.dollars_left;
        let (role, effort, ids) = (errand.role, &to.effort, errand.definitions.join(" "));
        let label = if role == Role::Builder { "building".into() } else { role.to_string() };
        let doing = self.screen.begin(&errand.definitions, &format!("{label}, effort {effort}"));
        let with = to.model.as_deref().unwrap_or(to.agent.name());
        self.screen.log(&[format!("calling the {role} ({with}, effort {effort}) on {ids}")]);
        let (secrets, started) = (self.journal().secrets.clone(), Instant::now());
        let answer = to.agent.call(&call, &|activity| doing.detail(&secrets.mask(activity)));
        self.record_call(&call, to, &answer, started.elapsed())?;
        Ok(Some(answer))
    }

    /// The call is committed with the step's result, so that a crash never parts the two.
    fn record_call(
        &self,
        call: &Call,
        to: &Assignment,
        answer: &Answer,
        took: Duration,
    ) -> Result<()> {
        self.journal().add_call(to.record(call, answer, took))?;
        if !answer.denied.is_empty() {
            self.notice(&format!(
                "the {} was denied {}",
                call.role,
                text::list(&answer.denied, 3)
            ))?;
        }
        let has_budget = self.journal().state.limits.budget_usd.is_some();
        if has_budget && answer.failure.is_none() && answer.usage.cost_usd.is_none() {
            self.notice("a call reported no cost, so --budget cannot count it")?;
        }
        answer.notices.iter().try_for_each(|notice| self.notice(notice))
    }

    /// Waits for leave to start a call; `None` if the run is stopping. Near the budget, calls go
    /// one at a time, so that several cannot overshoot it together.
    fn admit(&self) -> Result<Option<Admission<'_>>> {
        loop {
            let mut under_way = held(&self.calls_under_way);
            self.go_on()?;
            self.attend()?;
            let journal = self.journal();
            let state = &journal.state;
            if state.halt.is_some_and(|halt| halt.at_once) {
                return Ok(None);
            }
            let dollars_left =
                state.limits.budget_usd.map(|it| it - state.cost_usd().unwrap_or(0.0));
            let dearest = state.calls.iter().filter_map(|it| it.usage.cost_usd).reduce(f64::max);
            let room = |left| dearest.is_some_and(|cost| cost * (*under_way as f64) < left);
            if *under_way == 0 || dollars_left.is_none_or(room) {
                *under_way += 1;
                return Ok(Some(Admission { run: self, dollars_left }));
            }
            drop((journal, under_way));
            std::thread::sleep(Duration::from_millis(25));
        }
    }

    /// Waits before the next attempt. An error pauses the run.
    fn back_off(
        &self,
        errand: &Errand,
        streak: &mut Streak,
        failure: &Failure,
        took: Duration,
        cancel: &Cancel,
    ) -> Result<()> {
        let at = Circumstances {
            first_delay: self.settings.duration("retry-delay").unwrap_or_default(),
            any_call_succeeded: self.journal().state.calls.iter().any(|it| it.failure.is_none()),
            took,
            now: Timestamp::now(),
        };
        let wait = match streak.after(failure, &at) {
            Retry::After(wait) => wait,
            Retry::Pause(hint) => {
                return Err(Error::failed(format!(
                    "the {} failed: {}",
                    errand.role, failure.message
                ))
                .hint(failure.hint.as_deref().unwrap_or(hint)));
            }
        };
        self.record(Event::Waited { ms: wait.as_millis() as u64, failure: failure.clone() })?;
        let doing = self.screen.begin(&errand.definitions, "waiting");
        // By the wall clock, which goes on while a laptop sleeps.
        let left = || wait.checked_sub(Timestamp::now().duration_since(at.now).unsigned_abs());
        while let Some(left) = left().filter(|_| !cancel.is_set()) {
            self.attend()?;
            if self.journal().state.halt.is_some() {
                return self.halt(Outcome::Stopped, true);
            }
            doing.detail(&format!("{} more, after: {}", text::duration(left), failure.message));
            cancel.sleep(left.min(Duration::from_millis(250)));
        }
        Ok(())
    }
}

/// A builder that was refused tools and gives no reason of its own may have been unable to work.
fn is_empty_handed(role: Role, answer: &Answer) -> bool {
    role == Role::Builder && !answer.denied.is_empty() && !answer.reply.contains("IMPOSSIBLE")
}

fn fallback(crew: &Crew, errand: &Errand, failure: &Failure) -> Option<Assignment> {
    crew.fallback(errand.role, errand.failures).filter(|_| failure.cause == Cause::Limit)
}

struct Admission<'a> {
    run: &'a Run,
    dollars_left: Option<f64>,
}

impl Drop for Admission<'_> {
    fn drop(&mut self) {
        *held(&self.run.calls_under_way) -= 1;
    }
}
