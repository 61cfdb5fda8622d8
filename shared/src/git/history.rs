//! The project's history as a checkout shows it: its branches and tags, with the brief taken out
//! of every commit. Commits from before the first brief keep their ids.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::Path;

use super::command::Git;
use super::repo::Repo;
use crate::ids::CommitId;
use crate::{Context, Result, files};

/// fast-import wants a branch for each commit. This one is never written.
const SCRATCH_REF: &str = "refs/rewritten";

struct Reference {
    name: String,
    id: String,
    commit: String,
    /// The tagger and the subject of an annotated tag.
    annotation: Option<(String, String)>,
}

/// The commits that hold a hidden path, or come after one that does, and the refs to copy.
pub(super) struct History {
    references: Vec<Reference>,
    start: Option<CommitId>,
    hidden: Vec<String>,
    /// Each commit to rewrite and its parents. Parents come first.
    affected: Vec<(String, Vec<String>)>,
}

impl History {
    /// `offline` runs git on the user's objects, and fetches none that a partial clone lacks.
    pub fn read(
        repo: &Repo,
        offline: impl Fn(&[&str]) -> Git,
        start: Option<&CommitId>,
        hidden: &[&str],
    ) -> Result<Self> {
        let mut references = references(repo)?;
        let tips = |references: &[Reference]| {
            let commits = references.iter().map(|it| it.commit.as_str());
            lines(commits.chain(start.map(CommitId::as_str)))
        };
        let search = offline(&["rev-list", "--full-history", "--stdin", "--"]).args(hidden);
        let mut holders: BTreeSet<_> = match search.stdin(tips(&references)).attempt()? {
            Ok(found) => String::from_utf8_lossy(&found).lines().map(str::to_owned).collect(),
            // A treeless clone would have to fetch every tree, so only the latest are searched.
            Err(_) => {
                references.retain(|it| it.name.starts_with("refs/tags/"));
                latest_holders(repo, start, hidden)?
            }
        };
        let mut affected = Vec::new();
        if !holders.is_empty() {
            let all = offline(&["rev-list", "--topo-order", "--reverse", "--parents", "--stdin"]);
            for line in all.stdin(tips(&references)).text()?.lines() {
                if line.split(' ').any(|commit| holders.contains(commit)) {
                    let mut commits = line.split(' ').map(str::to_owned);
                    let commit = commits.next().unwrap_or_default();
                    holders.insert(commit.clone());
                    affected.push((commit, commits.collect()));
                }
            }
        }
        let hidden = hidden.iter().map(|path| quoted(path)).collect();
        Ok(Self { references, start: start.cloned(), hidden, affected })
    }

    /// Writes the refs and the rewritten commits into the new repository at `folder`, in which `git`
    /// runs. Returns what the starting commit has become.
    pub fn write(&self, folder: &Path, git: impl Fn(&[&str]) -> Git) -> Result<Option<CommitId>> {
        let marks: BTreeMap<_, _> = self.affected.iter().map(|it| it.0.as_str()).zip(1..).collect();
        let unchanged = self.references.iter().filter(|it| !marks.contains_key(&*it.commit));
        let packed: String = unchanged.map(|it| format!("{} {}\n", it.id, it.name)).collect();
        files::write(&folder.join("packed-refs"), packed)?;
        if marks.is_empty() {
            return Ok(self.start.clone());
        }
        let format = "--format=%T%x00author %an <%ae> %ad%ncommitter %cn <%ce> %cd%x00%B%x00";
        let listing = git(&["rev-list", "--no-walk=unsorted", "--no-commit-header", "--stdin"]);
        let listing = listing.args(["--date=raw", "--encoding=UTF-8", format]);
        let listing = listing.stdin(lines(self.affected.iter().map(|it| &*it.0))).text()?;
        let details: Vec<_> = listing.split('\0').collect();
        let stream = self.import_stream(&marks, details.as_chunks().0).context("copy history")?;
        let import = ["fast-import", "--quiet", "--force", "--date-format=raw-permissive"];
        let rewritten_start = git(&import).stdin(stream).text()?;
        Ok(match rewritten_start.is_empty() {
            true => self.start.clone(),
            false => Some(CommitId::new(rewritten_start)),
        })
    }

    fn import_stream(
        &self,
        marks: &BTreeMap<&str, usize>,
        details: &[[&str; 3]],
    ) -> std::result::Result<String, std::fmt::Error> {
        let name = |commit: &str| marks.get(commit).map_or(commit.into(), |it| format!(":{it}"));
        let data = |text: &str| format!("data {}\n{text}", text.len());
        let mut stream = String::new();
        for ((commit, parents), [tree, people, message]) in self.affected.iter().zip(details) {
            writeln!(stream, "reset {SCRATCH_REF}\ncommit {SCRATCH_REF}\nmark {}", name(commit))?;
            writeln!(stream, "{people}\n{}", data(message))?;
            for (position, parent) in parents.iter().enumerate() {
                let keyword = if position == 0 { "from" } else { "merge" };
                writeln!(stream, "{keyword} {}", name(parent))?;
            }
            writeln!(stream, "M 040000 {} \"\"", tree.trim_start())?;
            self.hidden.iter().try_for_each(|path| writeln!(stream, "D {path}"))?;
            writeln!(stream)?;
        }
        writeln!(stream, "reset {SCRATCH_REF}")?;
        for reference in self.references.iter().filter(|it| marks.contains_key(&*it.commit)) {
            let from = name(&reference.commit);
            match (reference.name.strip_prefix("refs/tags/"), &reference.annotation) {
                (Some(tag), Some((tagger, subject))) => {
                    writeln!(stream, "tag {tag}\nfrom {from}\ntagger {tagger}\n{}", data(subject))?;
                }
                _ => writeln!(stream, "reset {}\nfrom {from}\n", reference.name)?,
            }
        }
        if let Some(mark) = self.start.as_ref().and_then(|start| marks.get(start.as_str())) {
            writeln!(stream, "get-mark :{mark}")?;
        }
        Ok(stream)
    }
}

/// The branches and tags that name a commit, but for the branches of runs.
fn references(repo: &Repo) -> Result<Vec<Reference>> {
    let format = "--format=%(refname)%00%(objectname)%00%(objecttype)%(*objecttype)\
                  %00%(*objectname)%00%(tagger)%00%(subject)";
    let listing = repo.git(&["for-each-ref", format, "refs/heads", "refs/remotes", "refs/tags"]);
    let parse = |line: &str| {
        let [name, id, types, target, tagger, subject] = Vec::from_iter(line.split('\0'))[..]
        else {
            return None;
        };
        let commit = match types {
            "commit" => id,
            "tagcommit" => target,
            _ => return None,
        };
        let is_of_a_run =
            name.contains("/implement-loop/") || name.contains("/implement-loop-lost/");
        (!is_of_a_run).then(|| Reference {
            name: name.into(),
            id: id.into(),
            commit: commit.into(),
            annotation: (!tagger.is_empty()).then(|| (tagger.into(), subject.into())),
        })
    };
    Ok(listing.text()?.lines().filter_map(parse).collect())
}

/// `start` and its ancestors, for as far back as each holds a hidden path.
fn latest_holders(
    repo: &Repo,
    start: Option<&CommitId>,
    hidden: &[&str],
) -> Result<BTreeSet<String>> {
    let (mut holders, mut pending) = (BTreeSet::new(), Vec::from_iter(start.cloned()));
    while let Some(commit) = pending.pop() {
        let found = repo.git(&["ls-tree", &commit, "--"]).args(hidden).supervised().text()?;
        if !found.is_empty() && holders.insert(commit.to_string()) {
            let parents = repo.git(&["rev-parse", &format!("{commit}^@")]).text()?;
            pending.extend(parents.lines().map(CommitId::new));
        }
    }
    Ok(holders)
}

fn lines<'a>(items: impl Iterator<Item = &'a str>) -> String {
    items.flat_map(|item| [item, "\n"]).collect()
}

/// In the quotes that both fast-import and git's settings files read.
pub(super) fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}
