//! Keeping the run's record. A step is in its commit or it never happened, so a crash at any moment
//! leaves a record that `resume` can go on from.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use donewhen_shared::git::Repo;
use donewhen_shared::ids::{CommitId, TreeId};
use donewhen_shared::record::LogEntry;
use donewhen_shared::record::{self, CallRecord, Event, Record, State};
use donewhen_shared::secrets::Secrets;
use donewhen_shared::{Context, Result, text};
use serde_json::Value;

use super::branch::{Branch, step_over};
use super::log::Log;
use crate::view::report;

const LARGEST_TEXT: usize = 256 << 10;
/// The fields of events that can hold a secret. Masking others could damage a name or an id.
const FREE_TEXT: [&str; 14] = [
    "gap",
    "summary",
    "text",
    "message",
    "hint",
    "reason",
    "evidence",
    "order",
    "notes",
    "impossible",
    "doubt",
    "concerns",
    "settings",
    "goal",
];

pub struct Journal {
    branch: Branch,
    pub secrets: Secrets,
    pub state: State,
    log: Log,
    pub clock: Clock,
}

/// How long the run has been going, over all its resumes.
#[derive(Clone, Copy)]
pub struct Clock {
    opened: Instant,
    /// The time that went by before this process had the run.
    pub before: Duration,
}

impl Clock {
    fn after(before_ms: u64) -> Self {
        Self { opened: Instant::now(), before: Duration::from_millis(before_ms) }
    }

    pub fn elapsed_ms(&self) -> u64 {
        (self.before + self.opened.elapsed()).as_millis() as u64
    }
}

impl Journal {
    pub fn create(repo: &Repo, secrets: Secrets) -> Self {
        Self {
            branch: Branch::new(repo, None),
            secrets,
            state: State::fold([]),
            log: Log::default(),
            clock: Clock::after(0),
        }
    }

    /// `elapsed_ms` may be ahead of the record, if the run was killed in the middle of a step.
    pub fn open(repo: &Repo, secrets: Secrets, record: &Record, elapsed_ms: u64) -> Result<Self> {
        let tip = if record.source == record.commit {
            record.commit.clone()
        } else {
            step_over(repo, &record.state.start.stamp, &record.commit, &record.source)?
        };
        let log =
            Log { text: format!("{}\n", record.text(record::LOG)?.unwrap_or_default().trim_end()) };
        Ok(Self {
            state: record.state.clone(),
            branch: Branch::new(repo, Some(tip)),
            log,
            clock: Clock::after(elapsed_ms.max(record.state.elapsed_ms)),
            ..Self::create(repo, secrets)
        })
    }

    /// The branch's last commit.
    pub fn tip(&self) -> Option<CommitId> {
        self.branch.tip.clone()
    }

    /// Adds an event to the state and to the next commit. Returns it as stored, secrets masked.
    pub fn add(&mut self, event: Event) -> Result<LogEntry> {
        let entry =
            LogEntry { at: jiff::Timestamp::now(), elapsed_ms: self.clock.elapsed_ms(), event };
        let mut json = serde_json::to_value(entry).context("write an event")?;
        self.mask(&mut json);
        if let Some((path, whole)) = self.log.push(&json) {
            self.freeze(&format!("{}/{path}", record::FOLDER), whole.into_bytes(), false);
        }
        let entry = serde_json::from_value(json).context("read an event back")?;
        self.state.apply(&entry);
        Ok(entry)
    }

    /// Adds a call, whose prompt and reply become files that the event names.
    pub fn add_call(&mut self, mut call: CallRecord) -> Result<()> {
        let name = format!("rounds/{}/{:03}-{}", call.round, self.state.calls.len() + 1, call.role);
        call.reply = text::printable(&text::clip(&call.reply, LARGEST_TEXT));
        call.prompt = text::clip(&call.prompt, LARGEST_TEXT);
        for (part, body) in [("prompt", &mut call.prompt), ("reply", &mut call.reply)] {
            let path = format!("{name}.{part}.md");
            self.attach(&path, body.as_bytes());
            *body = path;
        }
        self.add(Event::Called(Box::new(call))).map(drop)
    }

    /// Adds a file of the record to the next commit, secrets masked.
    pub fn attach(&mut self, path: &str, bytes: &[u8]) {
        self.freeze(&format!("{}/{path}", record::FOLDER), self.secrets.mask_bytes(bytes), false);
    }

    /// Adds a file to the next commit just as it is.
    pub fn freeze(&mut self, path: &str, bytes: Vec<u8>, executable: bool) {
        self.branch.add(path, bytes, executable);
    }

    /// A file of the record.
    pub fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        self.branch.read(&format!("{}/{path}", record::FOLDER))
    }

    /// The committed files of one of the record's folders.
    pub fn read_folder(&self, path: &str) -> Result<BTreeMap<String, Vec<u8>>> {
        self.branch.read_folder(path)
    }

    /// Commits all that was added, beside the run's code, or beside `code` if given.
    pub fn commit(&mut self, subject: &str, code: Option<&TreeId>) -> Result<()> {
        self.attach(record::REPORT, report::markdown(&self.state, true).as_bytes());
        self.freeze(
            &format!("{}/{}", record::FOLDER, record::LOG),
            self.log.text.clone().into(),
            false,
        );
        let state = &self.state;
        let current = if state.conclusion.is_some() { state.result() } else { state.latest() };
        let subject = text::one_line(&self.secrets.mask(subject), 72);
        self.branch.commit(&state.start, &subject, code.unwrap_or(&current.tree))
    }

    fn mask(&self, json: &mut Value) {
        match json {
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask(item)),
            Value::Object(fields) => {
                for (name, value) in fields {
                    if FREE_TEXT.contains(&name.as_str()) {
                        self.secrets.mask_json(value);
                    } else {
                        self.mask(value);
                    }
                }
            }
            _ => {}
        }
    }
}
