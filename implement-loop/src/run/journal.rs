//! Writing the run branch. A step is in its commit or it never happened, so a crash at any moment
//! leaves a record that `resume` can go on from.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use donewhen_shared::git::Repo;
use donewhen_shared::record::{self, Entry, Event, Record, State};
use donewhen_shared::secrets::Secrets;
use donewhen_shared::{Context, Result, text};
use serde_json::Value;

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
    repo: Repo,
    pub secrets: Secrets,
    pub state: State,
    /// The branch's last commit, and the code that it holds.
    tip: Option<String>,
    code: Option<String>,
    log: String,
    /// For the next commit, by path in the tree, with whether each is executable.
    files: BTreeMap<String, (Vec<u8>, bool)>,
    opened: Instant,
    elapsed_before: Duration,
}

impl Journal {
    pub fn create(repo: &Repo, secrets: Secrets) -> Self {
        Self {
            repo: repo.clone(),
            secrets,
            state: State::fold([]),
            tip: None,
            code: None,
            log: String::new(),
            files: BTreeMap::new(),
            opened: Instant::now(),
            elapsed_before: Duration::ZERO,
        }
    }

    /// `elapsed_ms` may be ahead of the record, if the run was killed in the middle of a step.
    pub fn open(repo: &Repo, secrets: Secrets, record: &Record, elapsed_ms: u64) -> Result<Self> {
        Ok(Self {
            state: record.state.clone(),
            tip: Some(record.commit.clone()),
            log: format!("{}\n", record.text(record::LOG)?.unwrap_or_default().trim_end()),
            elapsed_before: Duration::from_millis(elapsed_ms.max(record.state.elapsed_ms)),
            ..Self::create(repo, secrets)
        })
    }

    /// The branch's last commit.
    pub fn tip(&self) -> Option<String> {
        self.tip.clone()
    }

    /// Counts time that went by before the journal was made.
    pub fn backdate(&mut self, earlier: Duration) {
        self.elapsed_before += earlier;
    }

    pub fn elapsed_ms(&self) -> u64 {
        (self.elapsed_before + self.opened.elapsed()).as_millis() as u64
    }

    /// Adds an event to the state and to the next commit. Returns it as stored, secrets masked.
    pub fn add(&mut self, event: Event) -> Result<Entry> {
        let entry = Entry { at: jiff::Timestamp::now(), elapsed_ms: self.elapsed_ms(), event };
        let mut json = serde_json::to_value(entry).context("write an event")?;
        self.mask(&mut json);
        self.log.push_str(&format!("{json}\n"));
        let entry = serde_json::from_value(json).context("read an event back")?;
        self.state.apply(&entry);
        Ok(entry)
    }

    /// Adds a file of the record to the next commit, secrets masked.
    pub fn attach(&mut self, path: &str, bytes: &[u8]) {
        self.freeze(&format!("{}/{path}", record::FOLDER), self.secrets.mask_bytes(bytes), false);
    }

    pub fn attach_text(&mut self, path: &str, text: &str) {
        self.attach(path, text::clip(text, LARGEST_TEXT).as_bytes());
    }

    /// Adds a file to the next commit just as it is.
    pub fn freeze(&mut self, path: &str, bytes: Vec<u8>, executable: bool) {
        self.files.insert(path.to_owned(), (bytes, executable));
    }

    /// A file of the record.
    pub fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let path = format!("{}/{path}", record::FOLDER);
        match (self.files.get(&path), &self.tip) {
            (Some((bytes, _)), _) => Ok(Some(bytes.clone())),
            (None, Some(tip)) => self.repo.read(tip, path),
            (None, None) => Ok(None),
        }
    }

    /// The committed files of one of the record's folders.
    pub fn read_folder(&self, path: &str) -> Result<BTreeMap<String, Vec<u8>>> {
        let Some(tip) = &self.tip else { return Ok(BTreeMap::new()) };
        record::read_folder(&self.repo, tip, path)
    }

    /// Commits all that was added, beside the run's code, or beside `code` if given.
    pub fn commit(&mut self, subject: &str, code: Option<&str>) -> Result<()> {
        let state = &self.state;
        let current = if state.conclusion.is_some() { state.result() } else { state.latest() };
        let code = code.unwrap_or(&current.tree).to_owned();
        self.attach(record::REPORT, report::markdown(&self.state, true).as_bytes());
        self.freeze(&format!("{}/{}", record::FOLDER, record::LOG), self.log.clone().into(), false);
        // One process writes the blobs, trees, commit and ref, and needs no index.
        let import = self.repo.git(&["-c", "core.ignoreCase=false"]).durable();
        let import = import.args(["fast-import", "--quiet", "--force", "--done"]);
        self.tip = Some(import.stdin(self.stream(subject, &code)?).to_the_end().text()?);
        self.code = Some(code);
        self.files.clear();
        Ok(())
    }

    fn stream(&self, subject: &str, code: &str) -> Result<Vec<u8>> {
        let start = &self.state.start;
        let subject = text::one_line(&self.secrets.mask(subject), 72);
        // With `--push`, each step would start a build of the project.
        let subject = subject + "\n\n[skip ci]";
        let mut head = format!(
            "commit refs/heads/{}\nmark :1\n\
             committer implement-loop <implement-loop@localhost> {} +0000\ndata {}\n{subject}\n",
            record::branch(&start.stamp),
            jiff::Timestamp::now().as_second(),
            subject.len() + 1,
        );
        if let Some(parent) = self.tip.as_ref().or(start.start_commit.as_ref()) {
            head += &format!("from {parent}\n");
        }
        if self.code.as_deref() != Some(code) {
            head += &format!("M 040000 {code} \"\"\n");
            for (tip, path) in self.tip.iter().flat_map(|tip| start.reserved().map(|it| (tip, it)))
            {
                if let Some(entry) = self.repo.entry(tip, path)? {
                    head += &format!("M {:06o} {} {}\n", entry.mode, entry.id, quoted(path));
                }
            }
        }
        let mut stream = head.into_bytes();
        for (path, (bytes, executable)) in &self.files {
            let mode = if *executable { 755 } else { 644 };
            stream.extend(
                format!("M {mode} inline {}\ndata {}\n", quoted(path), bytes.len()).bytes(),
            );
            stream.extend(bytes);
            stream.push(b'\n');
        }
        stream.extend(b"\nget-mark :1\ndone\n");
        Ok(stream)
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

fn quoted(path: &str) -> String {
    format!("\"{}\"", path.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}
