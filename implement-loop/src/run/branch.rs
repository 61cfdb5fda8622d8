//! Making the run branch's commits, in order, each on a thread so that the next step need not wait.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread::JoinHandle;

use donewhen_shared::Result;
use donewhen_shared::git::Repo;
use donewhen_shared::record::{self, Start};

use super::import::{Files, Import};
use super::log::Prefix;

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
        self.added.insert(path.to_owned(), (Arc::new(bytes), executable));
    }

    pub fn tip(&mut self) -> Option<String> {
        self.wait();
        self.tip.clone()
    }

    pub fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        match (self.added.get(path).or(self.unsaved.get(path)), &self.tip) {
            (Some((bytes, _)), _) => Ok(Some(bytes.to_vec())),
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
    pub fn commit(
        &mut self,
        start: &Arc<Start>,
        subject: &str,
        code: &str,
        log: Prefix,
    ) -> Result<()> {
        if self.under_way > 1 || self.writer.as_ref().is_none_or(JoinHandle::is_finished) {
            self.settle()?;
        }
        let is_new = self.code.replace(code.to_owned()).is_none_or(|last| last != code);
        let import = Import {
            repo: self.repo.clone(),
            start: start.clone(),
            subject: subject.to_owned(),
            new_code: is_new.then(|| code.to_owned()),
            files: self.added.clone(),
            log,
        };
        self.unsaved.append(&mut self.added);
        let (earlier, tip) = (self.writer.take(), self.tip.clone());
        self.under_way += 1;
        self.writer = Some(std::thread::spawn(move || {
            let (parent, went) = earlier.map_or((tip, Ok(())), finish);
            match went.and_then(|()| import.run(parent.as_deref())) {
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
