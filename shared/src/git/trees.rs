//! Reads, compares, edits and merges trees, with no working tree involved.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::command::{failure, fields, path_from};
use super::objects::{Change, TreeEntry};
use super::repo::Repo;
use crate::ids::{CommitId, TreeId, TreeOrCommit};
use crate::process::Ending;
use crate::{Result, files};

pub enum Merge {
    Clean(TreeId),
    /// The tree has git's markers in those of the files that are text.
    Conflicts(TreeId, Vec<String>),
}

impl Repo {
    /// The tree of a commit; the empty tree for none.
    pub fn tree_of(&self, commit: Option<&CommitId>) -> Result<TreeId> {
        let tree = match commit {
            Some(commit) => self.git(&["rev-parse", &format!("{commit}^{{tree}}")]).text(),
            None => self.git(&["mktree"]).text(),
        };
        tree.map(TreeId::new)
    }

    /// The file or folder at `path` in a tree or commit.
    pub fn entry(
        &self,
        tree: &impl TreeOrCommit,
        path: impl AsRef<Path>,
    ) -> Result<Option<TreeEntry>> {
        let ask_git = || Ok(self.list(&[tree, "--"], Some(path.as_ref()))?.into_values().next());
        self.objects.entry(tree, path.as_ref()).map_or_else(ask_git, Ok)
    }

    pub fn blob(&self, id: &str) -> Result<Vec<u8>> {
        let ask_git = || self.git(&["cat-file", "blob", id]).supervised().bytes();
        self.objects.blob(id).map_or_else(ask_git, Ok)
    }

    /// The file at `path` in a tree or commit, as it is stored.
    pub fn read(
        &self,
        tree: &impl TreeOrCommit,
        path: impl AsRef<Path>,
    ) -> Result<Option<Vec<u8>>> {
        self.entry(tree, path)?.filter(TreeEntry::is_file).map(|it| self.blob(&it.id)).transpose()
    }

    /// Every file of a tree or commit, or those at or below `path`.
    pub fn files(
        &self,
        tree: &impl TreeOrCommit,
        path: Option<&Path>,
    ) -> Result<BTreeMap<PathBuf, TreeEntry>> {
        self.list(&["-r", tree, "--"], path)
    }

    /// The paths of the files in the commit that is checked out, if there is one.
    pub fn tracked(&self) -> Result<BTreeSet<String>> {
        let files = self.files(&self.tree_of(self.resolve("HEAD")?.as_ref())?, None)?;
        Ok(files.into_keys().map(|path| path.to_string_lossy().into()).collect())
    }

    fn list(&self, args: &[&str], path: Option<&Path>) -> Result<BTreeMap<PathBuf, TreeEntry>> {
        let listing = self.git(&["ls-tree", "-z", "--full-tree"]).args(args).args(path).bytes()?;
        let parse = |field: &[u8]| {
            let tab = field.iter().position(|byte| *byte == b'\t')?;
            let mut words = str::from_utf8(&field[..tab]).ok()?.split(' ');
            Some((path_from(&field[tab + 1..]), TreeEntry::parse(words.next()?, words.nth(1)?)?))
        };
        Ok(fields(&listing).filter_map(parse).collect())
    }

    pub fn changes(&self, from: &TreeId, to: &TreeId) -> Result<Vec<Change>> {
        if from == to {
            return Ok(Vec::new());
        }
        self.objects.changes(from, to).map_or_else(|| self.ask_for_changes(from, to), Ok)
    }

    fn ask_for_changes(&self, from: &TreeId, to: &TreeId) -> Result<Vec<Change>> {
        let options = ["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none"];
        let raw = self.git(&options).args([from, to]).bytes()?;
        let parse = |[summary, path]: &[&[u8]; 2]| {
            let words: Vec<_> = str::from_utf8(&summary[1..]).ok()?.split(' ').collect();
            let [old_mode, new_mode, old, new, _] = words[..] else { return None };
            let (before, after) =
                (TreeEntry::parse(old_mode, old), TreeEntry::parse(new_mode, new));
            Some(Change { path: path_from(path), before, after })
        };
        Ok(fields(&raw).collect::<Vec<_>>().as_chunks().0.iter().filter_map(parse).collect())
    }

    /// The files that git takes for moved, from old path to new.
    pub fn moves(&self, from: &TreeId, to: &TreeId) -> Result<BTreeMap<PathBuf, PathBuf>> {
        let options = ["diff-tree", "-r", "-z", "-M", "--name-status", "--diff-filter=R"];
        let raw = self.git(&options).args([from, to]).bytes()?;
        let pair = |[_, old, new]: &[&[u8]; 3]| (path_from(old), path_from(new));
        Ok(fields(&raw).collect::<Vec<_>>().as_chunks().0.iter().map(pair).collect())
    }

    /// A summary and a patch, cut in the middle if it is over `max` bytes.
    pub fn diff(&self, from: &TreeId, to: &TreeId, max: usize) -> Result<String> {
        let options = ["diff-tree", "-r", "-M", "--stat=100", "--patch", from, to];
        Ok(crate::text::printable(&self.git(&options).keep(max).text()?))
    }

    /// The whole change, as `git apply` takes it.
    pub fn patch(&self, from: &TreeId, to: &TreeId) -> Result<Vec<u8>> {
        self.git(&["diff-tree", "-r", "-M", "--patch", "--binary", from, to]).bytes()
    }

    pub fn write_blob(&self, bytes: &[u8]) -> Result<String> {
        self.git(&["hash-object", "-w", "--stdin"]).stdin(bytes).text()
    }

    /// The tree with these files set, or removed.
    pub fn edit_tree(
        &self,
        tree: &TreeId,
        edits: &[(PathBuf, Option<TreeEntry>)],
    ) -> Result<TreeId> {
        if edits.is_empty() {
            return Ok(tree.to_owned());
        }
        let scratch = files::temporary_folder()?;
        let git = |args: &[&str]| {
            let plain = ["-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false"];
            self.git(&plain).args(args).env("GIT_INDEX_FILE", scratch.path().join("index"))
        };
        let line = |(path, entry): &(PathBuf, Option<TreeEntry>)| {
            let (mode, id) = entry.as_ref().map_or((0, tree.as_str()), |it| (it.mode, &it.id));
            [format!("{mode:o} {id}\t").as_bytes(), path.as_os_str().as_bytes(), b"\0"].concat()
        };
        git(&["read-tree", tree]).run()?;
        let lines: Vec<u8> = edits.iter().flat_map(line).collect();
        git(&["update-index", "-z", "--index-info"]).stdin(lines).run()?;
        git(&["write-tree", "--missing-ok"]).text().map(TreeId::new)
    }

    /// The tree without whatever is at these paths.
    pub fn without(&self, tree: &TreeId, paths: &[&str]) -> Result<TreeId> {
        let mut removals = Vec::new();
        for path in paths {
            if self.entry(tree, path)?.is_some() {
                let files = self.files(tree, Some(Path::new(path)))?;
                removals.extend(files.into_keys().map(|path| (path, None)));
            }
        }
        self.edit_tree(tree, &removals)
    }

    /// A commit of our own, on no branch. The same arguments always give the same commit.
    pub fn scratch_commit(
        &self,
        tree: &TreeId,
        parent: Option<&CommitId>,
        title: &str,
    ) -> Result<CommitId> {
        let mut git = self.git(&["commit-tree", "--no-gpg-sign", tree, "-m", title]);
        for who in ["AUTHOR", "COMMITTER"] {
            git = (git.env(&format!("GIT_{who}_NAME"), "implement-loop"))
                .env(&format!("GIT_{who}_EMAIL"), "implement-loop@localhost")
                .env(&format!("GIT_{who}_DATE"), "2000-01-01T00:00:00Z");
        }
        git.args(parent.into_iter().flat_map(|parent| ["-p", parent])).text().map(CommitId::new)
    }

    /// Merges two trees that both came from `base`.
    pub fn merge_trees(&self, base: &TreeId, ours: &TreeId, theirs: &TreeId) -> Result<Merge> {
        if base == ours || base == theirs {
            return Ok(Merge::Clean(if base == ours { theirs } else { ours }.to_owned()));
        }
        // Before git 2.40, only history can name the base.
        let base = self.scratch_commit(base, None, "base")?;
        let side = |tree| self.scratch_commit(tree, Some(&base), "side");
        let merge = self.git(&["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages"]);
        let output = merge.args([&side(ours)?, &side(theirs)?]).supervised().output()?;
        let printed = output.stdout.bytes();
        let mut names = fields(&printed).map(|it| String::from_utf8_lossy(it).into_owned());
        match (output.ending, names.next()) {
            (Ending::Exited(0), Some(tree)) => Ok(Merge::Clean(TreeId::new(tree))),
            (Ending::Exited(1), Some(tree)) => {
                Ok(Merge::Conflicts(TreeId::new(tree), names.collect()))
            }
            _ => Err(failure("merge-tree", &output).into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::env::Env;
    use crate::process::Runner;

    #[test]
    fn changes_are_those_that_git_lists() {
        let folder = tempfile::tempdir().unwrap();
        let path = ("PATH", std::env::var_os("PATH").unwrap_or_default());
        let (env, runner) = (Env::new([path]).with("HOME", folder.path()), Runner::default());
        let repo = Repo::init(folder.path(), &env, &runner).unwrap();
        let tree = |files: &str| {
            let file = |typed: &str| {
                let (path, mode) = typed.split_once('=').unwrap_or((typed, "100644"));
                (path.into(), TreeEntry::parse(mode, &repo.write_blob(typed.as_bytes()).unwrap()))
            };
            let files: Vec<_> = files.split(' ').map(file).collect();
            repo.edit_tree(&repo.tree_of(None).unwrap(), &files).unwrap()
        };
        let trees =
            ["a a.txt b/c/d", "a/a a.txt=100755 a0 b/c=160000", "a=120000 b/c/d b/é"].map(tree);
        for (from, to) in trees.iter().flat_map(|from| trees.iter().map(move |to| (from, to))) {
            assert_eq!(repo.objects.changes(from, to), repo.ask_for_changes(from, to).ok());
        }
    }
}
