//! Makes the run branch's commits. A single `git fast-import` writes a commit's blobs, trees and
//! ref, and needs no index. While the user has the branch checked out, the commits go to a pending
//! ref, and the branch catches up once it is free.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};

use donewhen_shared::git::{Git, Repo};
use donewhen_shared::ids::{CommitId, Stamp, TreeId};
use donewhen_shared::record::{self, Start};
use donewhen_shared::{Context, OrLog, Result, files};

use super::files::RunFiles;
use super::in_use::is_checked_out;

/// Objects are always stored loose, because git2 would keep each commit's pack open. The pack
/// that they pass through is therefore not worth compressing.
const SETTINGS: [&str; 3] =
    ["core.ignoreCase=false", "fastimport.unpackLimit=1000000", "pack.compression=0"];
const CLOSING: &str = "get-mark :1\ndone\n";
/// GitHub refuses most tokens a push that changes this folder, and every later push with it.
const WORKFLOWS: &str = ".github/workflows";

pub struct Branch {
    repo: Repo,
    pub tip: Option<CommitId>,
    /// The code of the last commit that this process made.
    code: Option<TreeId>,
    /// Whether the pending ref may exist.
    pending: bool,
    /// The files for the next commit, with whether each is executable. They stay if it fails.
    added: BTreeMap<String, (Vec<u8>, bool)>,
    /// The files and folders that the next commit drops, before it adds any.
    pub removed: Vec<String>,
}

impl Branch {
    pub fn new(repo: &Repo, tip: Option<CommitId>) -> Self {
        Self {
            repo: repo.clone(),
            pending: tip.is_some(),
            tip,
            code: None,
            added: BTreeMap::new(),
            removed: Vec::new(),
        }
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

    /// The files of one of the record's folders.
    pub fn read_folder(&self, path: &str) -> Result<BTreeMap<String, Vec<u8>>> {
        let committed = self.tip.as_ref().map(|tip| record::read_folder(&self.repo, tip, path));
        let (mut files, folder) =
            (committed.transpose()?.unwrap_or_default(), format!("{}/{path}/", record::FOLDER));
        files.extend(
            self.added
                .iter()
                .filter_map(|(path, it)| Some((path.strip_prefix(&folder)?.into(), it.0.clone()))),
        );
        Ok(files)
    }

    /// Commits what was added, beside the tree `code`. The ref is never forced, since the user may
    /// have committed there.
    pub fn commit(&mut self, start: &Start, subject: &str, code: &TreeId) -> Result<()> {
        let (repo, stamp) = (&self.repo, &start.stamp);
        let target = target(repo, stamp)?;
        let commit_on = |parent: Option<&CommitId>| {
            let head = opening(&target, subject) + &self.parent_and_code(start, code, parent)?;
            let file = files::lock_file(&RunFiles::of(repo, stamp).process().busy())?;
            let stream = self.stream(file, &head).context("write a commit to a file")?;
            fast_import(repo).locked_stdin(stream).text().map(CommitId::new)
        };
        let made = commit_on(self.tip.as_ref()).or_else(|error| {
            match (repo.resolve(&target), &self.tip) {
                (Ok(Some(theirs)), Some(ours)) if !repo.is_ancestor(&theirs, ours)? => {
                    commit_on(Some(&merge_ours(repo, &target, &theirs, ours)?))
                }
                _ => Err(error),
            }
        })?;
        let pending = target == pending_ref(stamp);
        if self.pending && !pending {
            remove_pending(repo, stamp).or_log("remove the pending ref");
        }
        self.pending = pending;
        (self.tip, self.code) = (Some(made), Some(code.clone()));
        self.added.clear();
        self.removed.clear();
        Ok(())
    }

    fn parent_and_code(
        &self,
        start: &Start,
        code: &TreeId,
        tip: Option<&CommitId>,
    ) -> Result<String> {
        let mut head = String::new();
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
            head += &self.keep_workflows(start, code)?;
        }
        Ok(head)
    }

    /// Leaves the workflows as they were at the start. Code that changes them is also stored whole
    /// in the record, which is what takes that tree to other clones.
    fn keep_workflows(&self, start: &Start, code: &TreeId) -> Result<String> {
        let whole = format!("{}/code", record::FOLDER);
        let starting = self.repo.entry(&start.base, WORKFLOWS)?;
        if self.repo.entry(code, WORKFLOWS)? == starting {
            return Ok(format!("D {whole}\n"));
        }
        let put_back = starting.map(|it| format!("M {:06o} {} {WORKFLOWS}\n", it.mode, it.id));
        Ok(format!("M 040000 {code} {whole}\nD {WORKFLOWS}\n{}", put_back.unwrap_or_default()))
    }

    /// Writes the commit into the file whose lock `resume` waits for. Git then holds that lock for
    /// as long as it has its input open, which spares each commit the start of a watchdog.
    fn stream(&self, file: File, head: &str) -> io::Result<File> {
        file.lock_shared()?;
        file.set_len(0)?;
        let mut out = BufWriter::new(file);
        out.write_all(head.as_bytes())?;
        self.removed.iter().try_for_each(|path| writeln!(out, "D {}", quoted(path)))?;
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
    merge_ours(repo, &target(repo, stamp)?, theirs, ours)
}

/// Brings up to date each branch that was checked out when its run ended, and is free now.
pub fn catch_up_branches(repo: &Repo) -> Result<()> {
    let format = "--format=%(objectname) %(refname:lstrip=-1)";
    let listing = repo.git(&["for-each-ref", format, record::PENDING_REFS]).text()?;
    for (ours, stamp) in listing.lines().filter_map(|line| line.split_once(' ')) {
        let (ours, stamp) = (CommitId::new(ours), Stamp::new(stamp));
        let (target, pending) = (target(repo, &stamp)?, pending_ref(&stamp));
        if target == pending || RunFiles::of(repo, &stamp).is_running() {
            continue;
        }
        match repo.resolve(&target)? {
            Some(tip) if repo.is_ancestor(&tip, &ours)? => {
                repo.git(&["update-ref", &target, &ours, &tip]).run()?;
            }
            Some(tip) if !repo.is_ancestor(&ours, &tip)? => {
                merge_ours(repo, &target, &tip, &ours)?;
            }
            _ => {}
        }
        repo.git(&["update-ref", "-d", &pending, &ours]).run()?;
    }
    Ok(())
}

pub fn remove_pending(repo: &Repo, stamp: &Stamp) -> Result<()> {
    repo.git(&["update-ref", "-d", &pending_ref(stamp)]).run()
}

/// The ref that the run may move now.
fn target(repo: &Repo, stamp: &Stamp) -> Result<String> {
    let branch = record::branch(stamp);
    let in_use = is_checked_out(repo, &branch)?;
    Ok(if in_use { pending_ref(stamp) } else { format!("refs/heads/{branch}") })
}

fn pending_ref(stamp: &Stamp) -> String {
    format!("{}{stamp}", record::PENDING_REFS)
}

fn merge_ours(repo: &Repo, target: &str, theirs: &CommitId, ours: &CommitId) -> Result<CommitId> {
    let opening = opening(target, &format!("go on without {theirs:.7}"));
    let tree = repo.tree_of(Some(ours))?;
    let stream = format!("{opening}from {theirs}\nmerge {ours}\nM 040000 {tree} \"\"\n\n{CLOSING}");
    fast_import(repo).stdin(stream).text().map(CommitId::new)
}

fn fast_import(repo: &Repo) -> Git {
    let git = repo.git(&[]).args(SETTINGS.into_iter().flat_map(|it| ["-c", it]));
    git.args(["fast-import", "--quiet", "--done", "--depth=0"]).durable().to_the_end()
}

fn opening(target: &str, subject: &str) -> String {
    // With `--push`, each step would start a build of the project.
    let message = format!("{subject}\n\n[skip ci]\n");
    format!(
        "commit {target}\nmark :1\ncommitter {} {} +0000\ndata {}\n{message}",
        record::COMMITTER,
        jiff::Timestamp::now().as_second(),
        message.len(),
    )
}

fn quoted(path: &str) -> String {
    format!("\"{}\"", path.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}
