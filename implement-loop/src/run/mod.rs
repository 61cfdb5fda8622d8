//! A run in hand: asks the policy for the next step, takes it, and records it. A first start and
//! a `resume` differ only in what the journal already holds.

mod awake;
mod branch;
mod calls;
pub mod home;
mod import;
pub mod journal;
mod log;
mod monitor;
pub mod notes;
pub mod notify;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use donewhen_shared::agent::{Crew, Role};
use donewhen_shared::brief::{Brief, Bundle, Definition};
use donewhen_shared::checkout::{self, Stash, Workshop};
use donewhen_shared::git::Repo;
use donewhen_shared::process::{Cancel, Interrupt};
use donewhen_shared::record::{self, Event, Start, State};
use donewhen_shared::secrets::Secrets;
use donewhen_shared::settings::Settings;
use donewhen_shared::{Error, Result, files, text};

pub use calls::{Answered, Asked, Errand};
use home::Home;
use journal::Journal;

use crate::policy::{self, Step};
use crate::remote::{self, Mirror};
use crate::steps::land::Committer;
use crate::steps::{self, Protection};
use crate::view::{Screen, narrate};

/// Names the checkout that a workshop's run was started in, for `resume --all` and `stop --all`.
pub const PROJECT_POINTER: &str = "project";

pub struct Run {
    pub repo: Repo,
    pub start: Arc<Start>,
    pub settings: Settings,
    pub shop: Workshop,
    pub protection: Protection,
    pub home: Home,
    pub screen: Screen,
    pub interrupt: Interrupt,
    pub mirror: Mirror,
    /// An error only matters once there is something to land.
    pub committer: Result<Committer>,
    /// An error only matters once an agent is needed: `land` needs none.
    crew: Result<Crew>,
    journal: Mutex<Journal>,
    /// Ends the agents at work now. `skip` sets it and puts a new one in its place.
    agents: Mutex<Cancel>,
    calls_under_way: Mutex<usize>,
    reading_inbox: Mutex<()>,
}

/// What a run is made from, be it new or resumed.
pub struct Parts {
    pub repo: Repo,
    pub settings: Settings,
    pub bundle: Bundle,
    pub crew: Result<Crew>,
    pub interrupt: Interrupt,
}

impl Run {
    /// `journal` gets the repository and the secrets to mask. The caller holds the run's lock.
    pub fn new(
        parts: Parts,
        start: Arc<Start>,
        journal: impl FnOnce(&Repo, Secrets) -> Result<Journal>,
    ) -> Result<Self> {
        let Parts { mut repo, settings, bundle, crew, interrupt } = parts;
        let home = Home::of(&repo, &start.stamp);
        repo.runner = repo.runner.with_busy_lock(home.busy_lock());
        let folder = workshop_folder(&repo, &start.stamp)?;
        files::write(&folder.join(PROJECT_POINTER), repo.root.as_os_str().as_encoded_bytes())?;
        let protection = Protection::new(&repo, &start, &bundle.brief)?;
        let start_commit = start.start_commit.as_deref();
        let mut shop = Workshop::new(&repo, Arc::new(bundle), &start.base, start_commit, folder)?;
        shop.cancel = interrupt.cancel.clone();
        shop.setup_timeout = settings.duration("setup-timeout").unwrap_or(shop.setup_timeout);
        Ok(Self {
            journal: Mutex::new(journal(&repo, shop.secrets())?),
            agents: Mutex::new(interrupt.cancel.child()),
            screen: Screen::on_stderr(&repo.env),
            mirror: Mirror::default(),
            committer: Committer::of(&repo),
            calls_under_way: Mutex::default(),
            reading_inbox: Mutex::default(),
            repo,
            start,
            settings,
            shop,
            protection,
            home,
            interrupt,
            crew,
        })
    }

    /// Goes on until the run ends, pauses or is interrupted. An error is why it paused.
    pub fn drive(&self) -> Result<()> {
        let over = Cancel::default();
        let result = std::thread::scope(|scope| {
            scope.spawn(|| self.monitor(&over));
            scope.spawn(|| awake::keep(&self.repo, &over));
            let _end_the_threads = SetOnDrop(&over);
            remote::claim(self)?;
            scope.spawn(|| remote::keep_pushed(self, &over));
            self.take_steps().map_err(|error| self.mirror.loss().unwrap_or(error))
        });
        self.screen.clear();
        // If the disk is full this fails too, and the run is as resumable without it.
        let _ = match (&result, self.interrupt.signal()) {
            (Ok(()), _) => Ok(()),
            (Err(_), Some(signal)) => self.record(Event::Interrupted { signal }),
            (Err(Error { message, hint, .. }), None) => {
                self.record(Event::Paused { message: message.clone(), hint: hint.clone() })
            }
        };
        result
    }

    fn take_steps(&self) -> Result<()> {
        loop {
            self.attend()?;
            let step = policy::next(&self.journal().state);
            if step == Step::End {
                self.tidy();
                return Ok(());
            }
            self.go_on()?;
            steps::take(self, step)?;
        }
    }

    /// Removes the checkouts of a run that has ended: all its work is on its branch.
    pub fn tidy(&self) {
        let _doing = self.screen.begin(&[], "tidying up");
        if let Err(error) = remove_checkouts(&self.repo, &self.settings, &self.start.stamp) {
            self.screen.say(&format!("! {error}; `implement-loop clean` tries again"));
        }
    }

    /// An error if a signal has come.
    pub fn go_on(&self) -> Result<()> {
        if self.interrupt.cancel.is_set() { Err(Error::failed("interrupted")) } else { Ok(()) }
    }

    pub fn journal(&self) -> MutexGuard<'_, Journal> {
        held(&self.journal)
    }

    /// The state as it is now, to read at leisure.
    pub fn state(&self) -> State {
        self.journal().state.clone()
    }

    pub fn committer(&self) -> Result<Committer> {
        self.committer.clone()
    }

    pub fn brief(&self) -> &Brief {
        &self.shop.bundle.brief
    }

    pub fn definitions<'a>(&'a self, ids: &'a [String]) -> impl Iterator<Item = &'a Definition> {
        self.brief().definitions.iter().filter(|definition| ids.contains(&definition.id))
    }

    pub fn skill(&self, role: Role) -> Result<String> {
        let frozen = self.journal().read(&record::skill_file(role))?;
        let built_in = || skills().get(&role).copied().unwrap_or_default().to_owned();
        Ok(frozen.map_or_else(built_in, |bytes| String::from_utf8_lossy(&bytes).into_owned()))
    }

    /// Commits an event, with all that was added before it.
    pub fn record(&self, event: Event) -> Result<()> {
        let aside = match &event {
            Event::Conflicted { work, .. } => Some(work.tree.clone()),
            _ => None,
        };
        let mut journal = self.journal();
        let entry = journal.add(event)?;
        let lines = narrate(&entry.event, &journal.state);
        let subject = lines.first().map_or("record", String::as_str);
        // Neither holds up the run: checks can be run again, and the checkout still has the work.
        match entry.event {
            Event::Checked { .. } => journal.begin_commit(subject, None)?,
            Event::Built { .. } if policy::next(&journal.state) == Step::Check => {
                journal.begin_commit(subject, None)?;
            }
            _ => journal.commit(subject, aside.as_deref())?,
        }
        self.screen.log(&lines);
        Ok(())
    }

    /// Adds an event to the next commit.
    pub fn add(&self, event: Event) -> Result<()> {
        let mut journal = self.journal();
        let entry = journal.add(event)?;
        self.screen.log(&narrate(&entry.event, &journal.state));
        Ok(())
    }

    /// Tells the user something, once.
    pub fn notice(&self, notice: &str) -> Result<()> {
        let text = {
            let journal = self.journal();
            let text = text::one_line(&journal.secrets.mask(notice), 600);
            if journal.state.notices.iter().any(|(_, said)| *said == text) {
                return Ok(());
            }
            text
        };
        self.screen.above_table(&format!("! {text}"));
        self.add(Event::Noticed { text })
    }

    /// Makes a call whose agent can run git, and so could reach the user's stash.
    pub fn minding_the_stash<T>(&self, call: impl FnOnce() -> T) -> Result<T> {
        let stash = Stash::note(&self.repo)?;
        let result = call();
        stash.restore(&self.repo, &self.shop)?.iter().try_for_each(|it| self.notice(it))?;
        Ok(result)
    }

    /// Waits for a lock that other runs share.
    pub fn queue_for(&self, lock: PathBuf, what: &str) -> Result<std::fs::File> {
        let (file, _doing) = (files::lock_file(&lock)?, self.screen.begin(&[], what));
        files::lock_within(&file, Duration::MAX, &self.interrupt.cancel);
        self.go_on().map(|()| file)
    }
}

/// The built-in skills of a run's roles.
pub fn skills() -> BTreeMap<Role, &'static str> {
    BTreeMap::from([
        (Role::Architect, include_str!("../../skills/architect.md")),
        (Role::Builder, include_str!("../../skills/builder.md")),
        (Role::Capturer, include_str!("../../skills/capturer.md")),
        (Role::Judge, include_str!("../../skills/judge.md")),
        (Role::Comparer, include_str!("../../skills/comparer.md")),
        (Role::Gate, include_str!("../../skills/gate.md")),
        (Role::Simplifier, include_str!("../../skills/simplifier.md")),
        (Role::CodeReviewer, include_str!("../../skills/code-reviewer.md")),
    ])
}

pub fn workshop_folder(repo: &Repo, stamp: &str) -> Result<PathBuf> {
    Ok(repo.state_folder()?.join(stamp))
}

pub fn remove_checkouts(repo: &Repo, settings: &Settings, stamp: &str) -> Result<()> {
    let teardown_timeout = settings.duration("setup-timeout").unwrap_or_default();
    checkout::clear(repo, &workshop_folder(repo, stamp)?, teardown_timeout)
}

/// A thread that panicked takes the process with it, so poison tells us nothing.
pub fn held<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct SetOnDrop<'a>(&'a Cancel);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.set();
    }
}
