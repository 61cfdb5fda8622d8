//! One commit of the run branch. A single `git fast-import` writes the blobs, trees, commit and
//! ref, and needs no index.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use donewhen_shared::git::Repo;
use donewhen_shared::record::{self, Start};
use donewhen_shared::{Context, Error, Result};

use super::log::Prefix;

/// Objects are always stored loose, because git2 would keep each commit's pack open. The pack
/// that they pass through is therefore not worth compressing.
const SETTINGS: [&str; 3] =
    ["core.ignoreCase=false", "fastimport.unpackLimit=1000000", "pack.compression=0"];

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
    /// Returns the new commit.
    pub fn run(self, tip: Option<&str>) -> Result<String> {
        let stream = self.stream(&self.head(tip)?).context("write a commit to a temporary file")?;
        let git = self.repo.git(&[]).args(SETTINGS.into_iter().flat_map(|it| ["-c", it]));
        let git = git.durable().args(["fast-import", "--quiet", "--done", "--depth=0"]);
        git.stdin_file(stream).to_the_end().text().map_err(|error| self.explain(error))
    }

    /// The ref is never forced: the user may have checked the branch out, and committed there.
    fn explain(&self, error: Error) -> Error {
        if !error.message.contains("does not contain") {
            return error;
        }
        let (branch, theirs) = (record::branch(&self.start.stamp), &self.start.start_branch);
        Error::failed(format!("{branch} has a commit that the run did not make")).hint(format!(
            "cherry-pick it onto {theirs} if it should land; `resume` keeps it in the branch's \
             history, but not in the run's code"
        ))
    }

    fn head(&self, tip: Option<&str>) -> Result<String> {
        let Self { repo, start, subject, .. } = self;
        // With `--push`, each step would start a build of the project.
        let message = format!("{subject}\n\n[skip ci]\n");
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
        out.write_all(b"\n\nget-mark :1\ndone\n")?;
        Ok(out.into_inner()?)
    }
}

fn quoted(path: &str) -> String {
    format!("\"{}\"", path.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}
