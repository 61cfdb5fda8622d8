//! Keeping the run's record. A step is in its commit or it never happened, so a crash at any moment
//! leaves a record that `resume` can go on from.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use donewhen_shared::brief::Asset;
use donewhen_shared::git::Repo;
use donewhen_shared::ids::{CommitId, Stamp, TreeId};
use donewhen_shared::record::LogEntry;
use donewhen_shared::record::{self, CallRecord, Event, Record, State};
use donewhen_shared::secrets::map_text;
use donewhen_shared::{Result, files, text};

use super::branch::{Branch, step_over};
use super::log::Log;
use super::masking::Masking;
use crate::view::report;

const LARGEST_TEXT: usize = 256 << 10;

pub struct Journal {
    branch: Branch,
    pub masking: Arc<Masking>,
    /// What the run works from. Its texts may hold secrets.
    pub state: State,
    /// The state as the branch has it, which is the one to show or send.
    pub masked_state: State,
    local_folder: PathBuf,
    /// The local files to write with the next commit, or to remove.
    local: BTreeMap<String, Option<Asset>>,
    log: Log,
    pub clock: Clock,
    /// False for work that is only checked, whose record is never committed.
    pub is_kept: bool,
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
    pub fn create(repo: &Repo, stamp: &Stamp, masking: Masking) -> Self {
        Self {
            branch: Branch::new(repo, None),
            masking: masking.into(),
            state: State::fold([]),
            masked_state: State::fold([]),
            local_folder: record::local_folder(repo, stamp),
            local: BTreeMap::new(),
            log: Log::default(),
            clock: Clock::after(0),
            is_kept: true,
        }
    }

    /// `elapsed_ms` may be ahead of the record, if the run was killed in the middle of a step.
    pub fn open(repo: &Repo, masking: Masking, record: &Record, elapsed_ms: u64) -> Result<Self> {
        let tip = if record.source == record.commit {
            record.commit.clone()
        } else {
            step_over(repo, &record.state.start.stamp, &record.commit, &record.source)?
        };
        let log =
            Log { text: format!("{}\n", record.text(record::LOG)?.unwrap_or_default().trim_end()) };
        let mut state = State::fold([]);
        for entry in &record.entries {
            state.apply(&masking.restore(entry)?);
        }
        Ok(Self {
            state,
            masked_state: record.state.clone(),
            branch: Branch::new(repo, Some(tip)),
            log,
            clock: Clock::after(elapsed_ms.max(record.state.elapsed_ms)),
            ..Self::create(repo, &record.state.start.stamp, masking)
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
        let (json, masked) = self.masking.entry(&entry)?;
        if let Some((path, whole)) = self.log.push(&json) {
            self.freeze(&format!("{}/{path}", record::FOLDER), whole.into_bytes(), false);
        }
        self.state.apply(&entry);
        self.masked_state.apply(&masked);
        Ok(masked)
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

    /// Adds a file of the record to the next commit, secrets masked. If it quotes a local file, or
    /// could show one, it is whole only on this machine.
    pub fn attach(&mut self, path: &str, bytes: &[u8]) {
        let path = format!("{}/{path}", record::FOLDER);
        let bytes = self.masking.secrets.mask_bytes(bytes);
        let shared = self.masking.without_quotations(&bytes);
        let whole = (shared.as_ref() != Some(&bytes)).then_some(Asset { bytes, executable: false });
        if let Some(shared) = shared {
            self.freeze(&path, shared, false);
        }
        self.local.insert(path, whole);
    }

    /// Keeps a file on this machine, in place of its path on the branch.
    pub fn keep_local(&mut self, path: &str, file: Asset) {
        self.local.insert(path.to_owned(), Some(file));
    }

    /// Takes a file or a folder out of the next commit, and off this machine.
    pub fn remove(&mut self, path: &str) {
        self.branch.removed.push(path.to_owned());
        self.local.insert(path.to_owned(), None);
    }

    /// Adds a file to the next commit just as it is.
    pub fn freeze(&mut self, path: &str, bytes: Vec<u8>, executable: bool) {
        self.branch.add(path, bytes, executable);
    }

    /// A file of the record, with its ordinary words unmasked.
    pub fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let path = format!("{}/{path}", record::FOLDER);
        let saved = || record::read_local(&self.local_folder, &path);
        let bytes = match self.local.get(&path).cloned().unwrap_or_else(saved) {
            Some(whole) => Some(whole.bytes),
            None => self.branch.read(&path)?,
        };
        Ok(bytes.map(|bytes| self.unmask(&bytes)))
    }

    /// The files of one of the record's folders.
    pub fn read_folder(&self, path: &str) -> Result<BTreeMap<String, Vec<u8>>> {
        let mut files = self.branch.read_folder(path)?;
        files.extend(record::read_local_folder(&self.local_folder, path));
        Ok(files.into_iter().map(|(name, bytes)| (name, self.unmask(&bytes))).collect())
    }

    /// Commits all that was added, beside the run's code, or beside `code` if given.
    pub fn commit(&mut self, subject: &str, code: Option<&TreeId>) -> Result<()> {
        if !self.is_kept {
            return Ok(());
        }
        self.attach(record::REPORT, report::markdown(&self.masked_state, true).as_bytes());
        for (path, file) in &self.local {
            let path = self.local_folder.join(path);
            match file {
                Some(file) => file.write(&path)?,
                None => files::remove(&path)?,
            }
        }
        self.local.clear();
        self.freeze(
            &format!("{}/{}", record::FOLDER, record::LOG),
            self.log.text.clone().into(),
            false,
        );
        let state = &self.state;
        let current = if state.conclusion.is_some() { state.result() } else { state.latest() };
        let subject = text::one_line(&self.masking.text(subject), 72);
        self.branch.commit(&state.start, &subject, code.unwrap_or(&current.tree))
    }

    fn unmask(&self, bytes: &[u8]) -> Vec<u8> {
        map_text(bytes, |text| self.masking.secrets.unmask(text))
    }
}
