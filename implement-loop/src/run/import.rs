//! One commit of the run branch. A single `git fast-import` writes the blobs, trees, commit and
//! ref, and needs no index.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use donewhen_shared::git::{Git, Repo};
use donewhen_shared::record::{self, Start};
use donewhen_shared::{Context, Result};

use super::log::Prefix;

/// Objects are always stored loose, because git2 would keep each commit's pack open. The pack
/// that they pass through is therefore not worth compressing.
const SETTINGS: [&str; 3] =
    ["core.ignoreCase=false", "fastimport.unpackLimit=1000000", "pack.compression=0"];

const CLOSING: &str = "\nget-mark :1\ndone\n";

/// By path in the tree, with whether each is executable.
pub type Files = BTreeMap<String, (Arc<Vec<u8>>, bool)>;

pub struct Import {
    pub repo: Repo,
    pub start: Arc<Start>,
    pub subject: String,
    /// The tree of code, unless it is that of the commit before.
    pub new_code: Option<String>,
    pub files: Files,
    pub log: Prefix,
}

impl Import {
    /// Returns the new commit. The ref is never forced, since the user may have committed there.
    pub fn run(self, tip: Option<&str>) -> Result<String> {
        let (repo, stamp) = (&self.repo, &self.start.stamp);
        self.onto(tip).or_else(|error| {
            match (repo.resolve(&format!("refs/heads/{}", record::branch(stamp))), tip) {
                (Ok(Some(theirs)), Some(ours)) if !repo.is_ancestor(&theirs, ours)? => {
                    self.onto(Some(&step_over(repo, stamp, &theirs, ours)?))
                }
                _ => Err(error),
            }
        })
    }

    fn onto(&self, tip: Option<&str>) -> Result<String> {
        let stream = self.stream(&self.head(tip)?).context("write a commit to a temporary file")?;
        fast_import(&self.repo).stdin_file(stream).text()
    }

    fn head(&self, tip: Option<&str>) -> Result<String> {
        let Self { repo, start, subject, .. } = self;
        let mut head = opening(&start.stamp, subject);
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

    fn stream(&self, head: &str) -> io::Result<File> {
        let mut out = BufWriter::new(tempfile::tempfile()?);
        out.write_all(head.as_bytes())?;
        for (path, (bytes, executable)) in &self.files {
            let mode = if *executable { 755 } else { 644 };
            write!(out, "M {mode} inline {}\ndata {}\n", quoted(path), bytes.len())?;
            out.write_all(bytes)?;
            out.write_all(b"\n")?;
        }
        write!(out, "M 644 inline {}/{}\ndata {}\n", record::FOLDER, record::LOG, self.log.length)?;
        self.log.copy_to(&mut out)?;
        write!(out, "\n{CLOSING}")?;
        Ok(out.into_inner()?)
    }
}

/// Puts the tree of `ours` back on the branch, with the user's commit kept in its history.
pub fn step_over(repo: &Repo, stamp: &str, theirs: &str, ours: &str) -> Result<String> {
    let opening = opening(stamp, &format!("go on without {theirs:.7}"));
    let tree = repo.tree_of(Some(ours))?;
    let stream = format!("{opening}from {theirs}\nmerge {ours}\nM 040000 {tree} \"\"\n{CLOSING}");
    fast_import(repo).stdin(stream).text()
}

fn fast_import(repo: &Repo) -> Git {
    let git = repo.git(&[]).args(SETTINGS.into_iter().flat_map(|it| ["-c", it]));
    git.args(["fast-import", "--quiet", "--done", "--depth=0"]).durable().to_the_end()
}

fn opening(stamp: &str, subject: &str) -> String {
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
