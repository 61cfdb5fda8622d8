//! Makes the run branch's commits. A single `git fast-import` writes a commit's blobs, trees and
//! ref, and needs no index.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};

use donewhen_shared::git::{Git, Repo};
use donewhen_shared::ids::{CommitId, Stamp, TreeId};
use donewhen_shared::record::{self, Start};
use donewhen_shared::{Context, Result};

/// Objects are always stored loose, because git2 would keep each commit's pack open. The pack
/// that they pass through is therefore not worth compressing.
const SETTINGS: [&str; 3] =
    ["core.ignoreCase=false", "fastimport.unpackLimit=1000000", "pack.compression=0"];
const CLOSING: &str = "get-mark :1\ndone\n";

pub struct Branch {
    repo: Repo,
    pub tip: Option<CommitId>,
    /// The code of the last commit that this process made.
    code: Option<TreeId>,
    /// The files for the next commit, with whether each is executable. They stay if it fails.
    added: BTreeMap<String, (Vec<u8>, bool)>,
}

impl Branch {
    pub fn new(repo: &Repo, tip: Option<CommitId>) -> Self {
        Self { repo: repo.clone(), tip, code: None, added: BTreeMap::new() }
    }

    pub fn add(&mut self, path: &str, bytes: Vec<u8>, executable: bool) {
        self.added.insert(path.to_owned(), (bytes, executable));
    }

    pub fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        match (self.added.get(path), &self.tip) {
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

    /// Commits what was added, beside the tree `code`. The ref is never forced, since the user may
    /// have committed there.
    pub fn commit(&mut self, start: &Start, subject: &str, code: &TreeId) -> Result<()> {
        let (repo, stamp) = (&self.repo, &start.stamp);
        let commit_on = |parent: Option<&CommitId>| {
            let head = self.head(start, subject, code, parent)?;
            let stream = self.stream(&head).context("write a commit to a temporary file")?;
            fast_import(repo).stdin_file(stream).text().map(CommitId::new)
        };
        let made = commit_on(self.tip.as_ref()).or_else(|error| {
            match (repo.branch_tip(&record::branch(stamp)), &self.tip) {
                (Ok(Some(theirs)), Some(ours)) if !repo.is_ancestor(&theirs, ours)? => {
                    commit_on(Some(&step_over(repo, stamp, &theirs, ours)?))
                }
                _ => Err(error),
            }
        })?;
        (self.tip, self.code) = (Some(made), Some(code.clone()));
        self.added.clear();
        Ok(())
    }

    fn head(
        &self,
        start: &Start,
        subject: &str,
        code: &TreeId,
        tip: Option<&CommitId>,
    ) -> Result<String> {
        let mut head = opening(&start.stamp, subject);
        if let Some(parent) = tip.or(start.start_commit.as_ref()) {
            head += &format!("from {parent}\n");
        }
        if self.code.as_ref() != Some(code) {
            head += &format!("M 040000 {code} \"\"\n");
            for (tip, path) in tip.iter().flat_map(|tip| start.reserved().map(|it| (*tip, it))) {
                if let Some(entry) = self.repo.entry(tip, path)? {
                    head += &format!("M {:06o} {} {}\n", entry.mode, entry.id, quoted(path));
                }
            }
        }
        Ok(head)
    }

    fn stream(&self, head: &str) -> io::Result<File> {
        let mut out = BufWriter::new(tempfile::tempfile()?);
        out.write_all(head.as_bytes())?;
        for (path, (bytes, executable)) in &self.added {
            let mode = if *executable { 755 } else { 644 };
            write!(out, "M {mode} inline {}\ndata {}\n", quoted(path), bytes.len())?;
            out.write_all(bytes)?;
            out.write_all(b"\n")?;
        }
        write!(out, "\n{CLOSING}")?;
        Ok(out.into_inner()?)
    }
}

/// Puts the tree of `ours` back on the branch, with the user's commit kept in its history.
pub fn step_over(
    repo: &Repo,
    stamp: &Stamp,
    theirs: &CommitId,
    ours: &CommitId,
) -> Result<CommitId> {
    let opening = opening(stamp, &format!("go on without {theirs:.7}"));
    let tree = repo.tree_of(Some(ours))?;
    let stream = format!("{opening}from {theirs}\nmerge {ours}\nM 040000 {tree} \"\"\n\n{CLOSING}");
    fast_import(repo).stdin(stream).text().map(CommitId::new)
}

fn fast_import(repo: &Repo) -> Git {
    let git = repo.git(&[]).args(SETTINGS.into_iter().flat_map(|it| ["-c", it]));
    git.args(["fast-import", "--quiet", "--done", "--depth=0"]).durable().to_the_end()
}

fn opening(stamp: &Stamp, subject: &str) -> String {
    // With `--push`, each step would start a build of the project.
    let message = format!("{subject}\n\n[skip ci]\n");
    format!(
        "commit refs/heads/{}\nmark :1\ncommitter {} {} +0000\ndata {}\n{message}",
        record::branch(stamp),
        record::COMMITTER,
        jiff::Timestamp::now().as_second(),
        message.len(),
    )
}

fn quoted(path: &str) -> String {
    format!("\"{}\"", path.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}
