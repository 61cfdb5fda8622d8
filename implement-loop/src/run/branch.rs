//! Making the run branch's commits, in order, each on a thread so that the next step need not wait.

use std::collections::BTreeMap;
use std::thread::JoinHandle;

use donewhen_shared::Result;
use donewhen_shared::git::Repo;
use donewhen_shared::record::{self, Start};

/// By path in the tree, with whether each is executable.
type Files = BTreeMap<String, (Vec<u8>, bool)>;

pub struct Branch {
    repo: Repo,
    /// The last commit that is known to be made.
    tip: Option<String>,
    /// The code of the last commit that was begun.
    code: Option<String>,
    added: Files,
    /// What the commits under way hold. If one fails, the next takes these along.
    unsaved: Files,
    /// Gives the new tip, and how the commits went.
    writer: Option<JoinHandle<(Option<String>, Result<()>)>>,
    under_way: usize,
    failure: Result<()>,
}

impl Branch {
    pub fn new(repo: &Repo, tip: Option<String>) -> Self {
        let (repo, added, unsaved) = (repo.clone(), Files::new(), Files::new());
        Self { repo, tip, code: None, added, unsaved, writer: None, under_way: 0, failure: Ok(()) }
    }

    pub fn add(&mut self, path: &str, bytes: Vec<u8>, executable: bool) {
        self.added.insert(path.to_owned(), (bytes, executable));
    }

    pub fn tip(&mut self) -> Option<String> {
        self.wait();
        self.tip.clone()
    }

    pub fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        match (self.added.get(path).or(self.unsaved.get(path)), &self.tip) {
            (Some((bytes, _)), _) => Ok(Some(bytes.clone())),
            (None, Some(tip)) => self.repo.read(tip, path),
            (None, None) => Ok(None),
        }
    }

    /// One of the record's folders.
    pub fn read_folder(&mut self, path: &str) -> Result<BTreeMap<String, Vec<u8>>> {
        self.settle()?;
        let Some(tip) = &self.tip else { return Ok(BTreeMap::new()) };
        record::read_folder(&self.repo, tip, path)
    }

    /// Begins a commit of what was added, beside the tree `code`. At most two are ever under way.
    pub fn commit(&mut self, start: &Start, subject: &str, code: &str) -> Result<()> {
        if self.under_way > 1 || self.writer.as_ref().is_none_or(JoinHandle::is_finished) {
            self.settle()?;
        }
        let is_new = self.code.replace(code.to_owned()).is_none_or(|last| last != code);
        let commit = Commit {
            repo: self.repo.clone(),
            start: start.clone(),
            // With `--push`, each step would start a build of the project.
            message: format!("{subject}\n\n[skip ci]\n"),
            new_code: is_new.then(|| code.to_owned()),
            files: self.added.iter().map(inline).collect::<Vec<_>>().concat(),
        };
        self.unsaved.append(&mut self.added);
        let (earlier, tip) = (self.writer.take(), self.tip.clone());
        self.under_way += 1;
        self.writer = Some(std::thread::spawn(move || {
            let (parent, went) = earlier.map_or((tip, Ok(())), finish);
            match went.and_then(|()| commit.write(parent.as_deref())) {
                Ok(made) => (Some(made), Ok(())),
                Err(error) => (parent, Err(error)),
            }
        }));
        Ok(())
    }

    /// Waits for the commits under way, and tells of one that failed.
    pub fn settle(&mut self) -> Result<()> {
        self.wait();
        std::mem::replace(&mut self.failure, Ok(()))
    }

    fn wait(&mut self) {
        let Some(writer) = self.writer.take() else { return };
        ((self.tip, self.failure), self.under_way) = (finish(writer), 0);
        let mut unsaved = std::mem::take(&mut self.unsaved);
        if self.failure.is_err() {
            unsaved.append(&mut self.added);
            (self.added, self.code) = (unsaved, None);
        }
    }
}

fn finish<T>(thread: JoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

struct Commit {
    repo: Repo,
    start: Start,
    message: String,
    new_code: Option<String>,
    /// As `git fast-import` reads them.
    files: Vec<u8>,
}

impl Commit {
    /// One process writes the blobs, trees, commit and ref, and needs no index.
    fn write(mut self, tip: Option<&str>) -> Result<String> {
        let head = self.head(tip)?;
        self.files.splice(..0, head.bytes());
        self.files.extend(b"\nget-mark :1\ndone\n");
        let import = self.repo.git(&["-c", "core.ignoreCase=false"]).durable();
        let import = import.args(["fast-import", "--quiet", "--force", "--done"]);
        import.stdin(self.files).to_the_end().text()
    }

    fn head(&self, tip: Option<&str>) -> Result<String> {
        let Self { repo, start, message, .. } = self;
        let mut head = format!(
            "commit refs/heads/{}\nmark :1\n\
             committer implement-loop <implement-loop@localhost> {} +0000\ndata {}\n{message}",
            record::branch(&start.stamp),
            jiff::Timestamp::now().as_second(),
            message.len(),
        );
        if let Some(parent) = tip.or(start.start_commit.as_deref()) {
            head += &format!("from {parent}\n");
        }
        if let Some(code) = &self.new_code {
            head += &format!("M 040000 {code} \"\"\n");
            for (tip, path) in tip.iter().flat_map(|tip| start.reserved().map(|it| (tip, it))) {
                if let Some(entry) = repo.entry(tip, path)? {
                    head += &format!("M {:06o} {} {}\n", entry.mode, entry.id, quoted(path));
                }
            }
        }
        Ok(head)
    }
}

fn inline((path, (bytes, executable)): (&String, &(Vec<u8>, bool))) -> Vec<u8> {
    let mode = if *executable { 755 } else { 644 };
    let head = format!("M {mode} inline {}\ndata {}\n", quoted(path), bytes.len());
    [head.as_bytes(), bytes, b"\n"].concat()
}

fn quoted(path: &str) -> String {
    format!("\"{}\"", path.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}
