//! Finds runs, and reads one from its branch.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Deserialize;

use super::event::{BRANCH_PREFIX, FOLDER, FORMAT, LogEntry, branch};
use super::local_files::{local_folder, read_local, read_local_folder};
use super::round::Progress;
use super::state::State;
use crate::brief::{self, Asset, Bundle};
use crate::git::Repo;
use crate::ids::{CommitId, Stamp, TreeId};
use crate::role::Role;
use crate::{Error, Result, text};

pub const LOG: &str = "log.jsonl";
pub const REPORT: &str = "report.md";
/// The names that a capture's printed output and its files have in its folder.
pub const CAPTURED_OUTPUT: &str = "output.txt";
pub const CAPTURED_FILES: &str = "files/";
/// Of the commits that a run makes on its branch.
pub const COMMITTER: &str = "implement-loop <implement-loop@localhost>";

/// Takes a run's commits, under its stamp, while the user has its branch checked out.
pub const PENDING_REFS: &str = "refs/donewhen/pending/";

pub fn skill_file(role: Role) -> String {
    format!("skills/{role}.md")
}

/// A run branch, local or remote-tracking.
#[derive(Debug, Clone)]
pub struct RunRef {
    pub stamp: Stamp,
    pub commit: CommitId,
}

/// A run as its branch has it.
#[derive(Clone)]
pub struct Record {
    repo: Repo,
    /// The branch's tip.
    pub commit: CommitId,
    /// The commit that is read: the tip, unless that is the user's.
    pub source: CommitId,
    pub entries: Vec<LogEntry>,
    pub state: State,
}

/// Every run that this clone knows of, newest first, each at its furthest commit.
pub fn runs(repo: &Repo) -> Result<Vec<RunRef>> {
    let mut runs = runs_by_stamp(repo)?;
    // Stamps are local time, so any run from the last two dates before the highest may be the latest.
    let date = |run: &RunRef| jiff::civil::Date::strptime("%Y%m%d", run.stamp.get(..8)?).ok();
    let earliest = runs.first().and_then(|it| date(it)?.yesterday().ok()?.yesterday().ok());
    let recent = runs.iter().take_while(|run| earliest.is_some() && date(run) >= earliest).count();
    if recent > 1 {
        let starts = start_times(repo, &runs[..recent])?;
        // A damaged record keeps its place.
        if runs[..recent].iter().all(|run| starts.contains_key(&run.commit)) {
            runs[..recent].sort_by_key(|run| std::cmp::Reverse(starts[&run.commit]));
        }
    }
    Ok(runs)
}

/// The time of each run's first event, by the run's commit.
fn start_times(repo: &Repo, runs: &[RunRef]) -> Result<BTreeMap<CommitId, Timestamp>> {
    let mut starts = BTreeMap::new();
    for runs in runs.chunks(2000) {
        let grep = repo.git(&["grep", "--no-color", "-aoE", "--max-count=1", r#"^\{"at":"[^"]+"#]);
        let grep = grep.args(runs.iter().map(|run| &run.commit));
        let listing = grep.args(["--", &format!("{FOLDER}/{LOG}")]).output()?.stdout.text();
        starts.extend(listing.lines().filter_map(|line| {
            Some((CommitId::new(line.split_once(':')?.0), line.rsplit_once('"')?.1.parse().ok()?))
        }));
    }
    Ok(starts)
}

/// Like [`runs`], in the order of their stamps, for which no record is read.
pub fn runs_by_stamp(repo: &Repo) -> Result<Vec<RunRef>> {
    furthest(repo, "*", Some("refs/remotes/*/implement-loop/*"))
}

/// The run's last commit on this machine, whatever a remote has.
pub fn local_tip(repo: &Repo, stamp: &Stamp) -> Result<Option<CommitId>> {
    Ok(furthest(repo, stamp, None)?.pop().map(|run| run.commit))
}

/// Of two refs that have diverged, the first in git's order wins: pending, local, then remote.
fn furthest(repo: &Repo, stamps: &str, remotes: Option<&str>) -> Result<Vec<RunRef>> {
    let branch_of = |stamp: &str| format!("refs/heads/{BRANCH_PREFIX}{stamp}");
    let list = repo.git(&["for-each-ref", "--format=%(objectname) %(refname)"]);
    let list = list.args([format!("{PENDING_REFS}{stamps}"), branch_of(stamps)]);
    let listing = list.args(remotes).text()?;
    let refs: Vec<_> = listing.lines().filter_map(|line| line.split_once(' ')).collect();
    let mut found = BTreeMap::new();
    for &(commit, name) in &refs {
        let stamp = name.rsplit('/').next().unwrap_or(name);
        // Deleting its branch gives a run up.
        if name.starts_with(PENDING_REFS) && !refs.iter().any(|it| it.1 == branch_of(stamp)) {
            continue;
        }
        let (commit, stamp) = (CommitId::new(commit), Stamp::new(stamp));
        let Some(order) = stamp.order() else { continue };
        let further = match found.get(&order) {
            Some(RunRef { commit: known, .. }) => {
                *known != commit && repo.is_ancestor(known, &commit)?
            }
            None => true,
        };
        if further {
            found.insert(order, RunRef { stamp, commit });
        }
    }
    Ok(found.into_values().rev().collect())
}

impl Record {
    /// The run of this stamp or branch name, or else the latest.
    pub fn find(repo: &Repo, wanted: Option<&str>) -> Result<Self> {
        let runs = if wanted.is_some() { runs_by_stamp(repo)? } else { runs(repo)? };
        let stamp = wanted.map(|name| name.rsplit('/').next().unwrap_or(name));
        match (runs.iter().find(|run| stamp.is_none_or(|it| it == &*run.stamp)), runs.first()) {
            (Some(run), _) => Self::open(repo, run),
            (None, None) => Err(Error::usage("this repository has no run")
                .hint("start one with `implement-loop`, or fetch its branch")),
            (None, Some(latest)) => {
                let wanted = text::one_line(wanted.unwrap_or_default(), 60);
                Err(Error::usage(format!("there is no run {wanted}")).hint(format!(
                    "the latest is {}; `implement-loop history` lists them all",
                    latest.stamp
                )))
            }
        }
    }

    pub fn open(repo: &Repo, run: &RunRef) -> Result<Self> {
        let (source, log) = furthest_log(repo, &run.commit)?;
        let entries = parse_log(&log, &run.stamp, |path| read_file(repo, &source, path))?;
        let state = State::fold(&entries);
        Ok(Self { repo: repo.clone(), commit: run.commit.clone(), source, entries, state })
    }

    /// A file of the record, by a path as events give it.
    pub fn file(&self, path: &str) -> Result<Option<Vec<u8>>> {
        match read_local(&self.local_folder(), &format!("{FOLDER}/{path}")) {
            Some(whole) => Ok(Some(whole.bytes)),
            None => read_file(&self.repo, &self.source, path),
        }
    }

    pub fn text(&self, path: &str) -> Result<Option<String>> {
        Ok(self.file(path)?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
    }

    /// The files of one of the record's folders, by name.
    pub fn folder(&self, path: &str) -> Result<BTreeMap<String, Vec<u8>>> {
        let mut files = read_folder(&self.repo, &self.source, path)?;
        files.extend(read_local_folder(&self.local_folder(), path));
        Ok(files)
    }

    /// The brief and all that was frozen with it, but for local files that this machine lacks.
    pub fn bundle(&self) -> Result<Bundle> {
        let (repo, start) = (&self.repo, &self.state.start);
        let local = start.local.iter().filter_map(|path| Some((path, self.local_file(path)?)));
        let mut local: BTreeMap<_, _> = local.collect();
        let source = match local.remove(&start.brief) {
            Some(whole) => whole.bytes,
            None => repo.read(&self.source, &start.brief)?.unwrap_or_default(),
        };
        let brief = brief::read(&with_byte_order_mark(&source));
        let (mut assets, mut inputs) = (BTreeMap::new(), BTreeMap::new());
        for (path, entry) in repo.files(&self.source, Some(start.assets.as_ref()))? {
            let name = path.strip_prefix(&start.assets).unwrap_or(&path).to_string_lossy();
            let asset = Asset { bytes: repo.blob(&entry.id)?, executable: entry.mode & 0o100 != 0 };
            assets.insert(name.into_owned(), asset);
        }
        for (path, asset) in local {
            let name = path.strip_prefix(&format!("{}/", start.assets));
            assets.extend(name.map(|name| (name.to_owned(), asset)));
        }
        for (typed, copy) in &start.inputs {
            let path = format!("{FOLDER}/{copy}");
            // A target is often one of the assets, and need not be copied here twice.
            let is_named = |name: &&String| typed.ends_with(&format!("/{name}"));
            let asset = || assets.keys().find(is_named).map(|name| assets[name].clone());
            let bytes = match start.local.contains(&path) {
                true => self.local_file(&path).or_else(asset).map(|it| it.bytes),
                false => self.file(copy)?,
            };
            inputs.extend(bytes.map(|bytes| (typed.clone(), bytes)));
        }
        let mut bundle = Bundle { source, brief, warnings: Vec::new(), assets, inputs };
        bundle.add_promises(|kept| self.state.ids().any(|id| id == kept));
        if !bundle.brief.definitions.iter().map(|it| &it.id).eq(self.state.ids()) {
            return Err(damaged(&start.stamp, "its brief is not the one that it started with"));
        }
        Ok(bundle)
    }

    /// An error that names the run's local files, if this machine lacks some.
    pub fn require_local_files(&self) -> Result<()> {
        let (start, bundle) = (&self.state.start, self.bundle()?);
        let is_found_input = |path: &str| {
            let mut found = start.inputs.iter().filter(|it| bundle.inputs.contains_key(it.0));
            found.any(|(_, copy)| path == format!("{FOLDER}/{copy}"))
        };
        let missing = start.local.iter().map(String::as_str);
        let missing: Vec<_> =
            missing.filter(|it| self.local_file(it).is_none() && !is_found_input(it)).collect();
        if missing.is_empty() {
            return Ok(());
        }
        let names = text::printable(&text::list(&missing, 8));
        Err(Error::failed(format!("the run needs {names}, which no commit holds")).hint(format!(
            "copy each from the machine that has it, to that path in the project or in {}",
            self.local_folder().display()
        )))
    }

    /// The run's own copy, or else the one that the user has put in the project.
    fn local_file(&self, path: &str) -> Option<Asset> {
        read_local(&self.local_folder(), path).or_else(|| {
            let start = &self.state.start;
            // The branch may be anyone's, and must not name just any file of the user's.
            let folder = brief::assets_folder(start.brief.as_ref());
            let is_ours =
                Path::new(path).starts_with(folder) || Path::new(path).starts_with(FOLDER);
            let is_brief = path == start.brief && path.ends_with(".md");
            read_local(&self.repo.root, path).filter(|_| is_ours || is_brief)
        })
    }

    fn local_folder(&self) -> PathBuf {
        local_folder(&self.repo, &Stamp::parse(&self.state.start.stamp).unwrap_or_default())
    }

    /// Makes sure that the trees that events name exist here. The branch holds each of them with
    /// the record added, so a fetch or a `git gc` leaves them to be made again.
    pub fn restore_trees(&self) -> Result<()> {
        let (repo, start) = (&self.repo, &self.state.start);
        let conflicted =
            self.state.latest().tasks.iter().flat_map(|(_, progress)| match progress {
                Progress::Conflicted { from, work } => vec![from, &work.tree],
                _ => Vec::new(),
            });
        let attempts = self.state.latest().attempts.values().map(|it| &it.work.tree);
        let trees =
            self.state.each_round().map(|round| &round.tree).chain(conflicted).chain(attempts);
        let asked: String = trees.map(|tree| format!("{tree}\n")).collect();
        let all_present = || -> Result<bool> {
            let answer = repo.git(&["cat-file", "--batch-check"]).stdin(asked.clone()).text()?;
            Ok(!answer.contains("missing"))
        };
        if all_present()? {
            return Ok(());
        }
        // A shallow clone may lack even the starting commit.
        let before = start.since();
        for tree in repo
            .git(&[
                "rev-list",
                "--no-commit-header",
                "--format=%T",
                "--ignore-missing",
                &self.commit,
            ])
            .args(before)
            .text()?
            .lines()
        {
            repo.without(&TreeId::new(tree), &start.reserved())?;
        }
        if all_present()? {
            Ok(())
        } else if repo.common.join("shallow").exists() {
            Err(Error::usage(format!("this shallow clone lacks the rounds of run {}", start.stamp))
                .hint("`git fetch --unshallow` gets them"))
        } else {
            Err(damaged(&start.stamp, "a round's code is gone"))
        }
    }
}

/// Format 1 took a brief in UTF-16 with no byte-order mark.
fn with_byte_order_mark(source: &[u8]) -> Vec<u8> {
    match source {
        [1..=255, 0, ..] => [&[0xFF, 0xFE], source].concat(),
        [0, 1..=255, ..] => [&[0xFE, 0xFF], source].concat(),
        _ => source.to_vec(),
    }
}

fn read_file(repo: &Repo, commit: &CommitId, path: &str) -> Result<Option<Vec<u8>>> {
    repo.read(commit, Path::new(FOLDER).join(path))
}

/// The files of one of the record's folders at a commit of the run branch, by name.
pub fn read_folder(
    repo: &Repo,
    commit: &CommitId,
    path: &str,
) -> Result<BTreeMap<String, Vec<u8>>> {
    let (folder, mut files) = (Path::new(FOLDER).join(path), BTreeMap::new());
    for (path, entry) in repo.files(commit, Some(&folder))? {
        let name = path.strip_prefix(&folder).unwrap_or(&path).to_string_lossy().into_owned();
        files.insert(name, repo.blob(&entry.id)?);
    }
    Ok(files)
}

/// The commit to read, and its log. A commit of the user's is passed over: it holds the record as
/// it was when they switched to the branch, and may have changed the brief.
fn furthest_log(repo: &Repo, tip: &CommitId) -> Result<(CommitId, Vec<u8>)> {
    let log = read_file(repo, tip, LOG)?.unwrap_or_default();
    let by_the_run = format!("--committer={COMMITTER}");
    let own = repo.git(&["rev-list", "-1", "--fixed-strings", &by_the_run, tip, "--"]).text();
    let own = CommitId::new(own?);
    if !own.is_empty()
        && own != *tip
        && log.ends_with(b"\n")
        && let Some(own_log) = read_file(repo, &own, LOG)?.filter(|it| it.starts_with(&log))
    {
        return Ok((own, own_log));
    }
    Ok((tip.to_owned(), log))
}

fn damaged(stamp: &Stamp, why: &str) -> Error {
    Error::usage(format!("the record of run {stamp} is damaged: {why}"))
        .hint(format!("`git reflog {}` shows its earlier states", branch(stamp)))
}

#[derive(Deserialize)]
struct Line {
    /// The record's file that has this event with its long texts, if the line lacks them.
    whole: Option<String>,
    #[serde(flatten)]
    entry: LogEntry,
}

fn parse_log(
    log: &[u8],
    stamp: &Stamp,
    read: impl Fn(&str) -> Result<Option<Vec<u8>>>,
) -> Result<Vec<LogEntry>> {
    let lines = || log.split(|byte| *byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
    let first = lines().next().and_then(|it| serde_json::from_slice::<serde_json::Value>(it).ok());
    match first.and_then(|first| first["format"].as_u64()) {
        None => return Err(damaged(stamp, "its log has no start")),
        Some(format) if format > u64::from(FORMAT) => {
            return Err(Error::usage(format!(
                "run {stamp} is in format {format}, and this release reads up to {FORMAT}"
            ))
            .hint("upgrade donewhen"));
        }
        Some(_) => {}
    }
    let parse = |(index, line)| {
        let fault = |why: String| damaged(stamp, &format!("line {} of its log: {why}", index + 1));
        let line: Line = serde_json::from_slice(line).map_err(|it| fault(it.to_string()))?;
        let Some(path) = line.whole else { return Ok(line.entry) };
        let name = text::one_line(&path, 80);
        let whole = read(&path)?.ok_or_else(|| fault(format!("{name} is gone")))?;
        serde_json::from_slice(&whole).map_err(|error| fault(format!("{name}: {error}")))
    };
    lines().enumerate().map(parse).collect()
}

#[test]
fn a_line_that_names_its_whole_is_read_from_that_file() {
    let line = |rest: &str| format!(r#"{{"at":"2026-01-01T00:00:00Z","elapsed_ms":0,{rest}}}"#);
    let start = line(r#""event":"started","format":1"#);
    let log = start + "\n" + &line(r#""event":"steered","text":"","whole":"events/1.json""#);
    let parse = |file: Option<&str>| {
        let read = |path: &str| Ok(file.filter(|_| path == "events/1.json").map(Vec::from));
        parse_log(log.as_bytes(), &Stamp::new("STAMP"), read)
    };
    let entries = parse(Some(&line(r#""event":"steered","text":"All of it""#))).unwrap();
    assert_eq!(entries[1].event, super::Event::Steered { text: "All of it".into() });
    for (file, why) in [(None, "events/1.json is gone"), (Some("{"), "events/1.json: EOF")] {
        let message = parse(file).unwrap_err().message;
        assert!(message.contains(&format!("damaged: line 2 of its log: {why}")), "{message}");
    }
}

#[test]
fn a_stored_brief_in_utf_16_with_no_mark_is_read() {
    for unit in [u16::to_le_bytes, u16::to_be_bytes] {
        let source: Vec<u8> = "# Café".encode_utf16().flat_map(unit).collect();
        assert_eq!(brief::read(&with_byte_order_mark(&source)).title, "Café");
    }
}
