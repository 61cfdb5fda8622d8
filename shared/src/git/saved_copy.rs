//! Saves the user's uncommitted work, index and refs before a job that is not confined, and finds
//! out afterwards whether any of it is gone.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::command::{Git, fields, path_from};
use crate::env::Env;
use crate::ids::{CommitId, TreeId};
use crate::process::{LossCheck, Runner, SaveWork};
use crate::{Context, Result, files, text};

/// Untracked files are left out beyond these limits, so that a data set does not end up in `.git`.
const MOST_UNTRACKED: usize = 5000;
const LARGEST_UNTRACKED: u64 = 10 << 20;
const IDENTITY: [&str; 4] = ["-c", "user.name=donewhen", "-c", "user.email=donewhen@localhost"];
/// A run moves its own branch while jobs run.
const RUN_BRANCHES: &str = "refs/heads/implement-loop/";

#[derive(Debug)]
pub(super) struct WorkSaver {
    root: PathBuf,
    common: PathBuf,
    env: Env,
    copies: AtomicUsize,
}

/// The user's work at one moment.
#[derive(PartialEq)]
struct UserWork {
    /// The tree of `HEAD`, or the empty tree.
    head: TreeId,
    /// `None` during a conflict.
    index: Option<TreeId>,
    files: TreeId,
    /// The object of each branch and tag.
    refs: BTreeMap<String, String>,
    stash: Vec<CommitId>,
}

/// Something that is gone, and the arguments to git that restore it.
struct Loss {
    name: String,
    restore: Vec<Vec<u8>>,
}

impl SaveWork for WorkSaver {
    fn save(&self) -> Result<LossCheck<'_>> {
        let before = self.read_work()?;
        let branches = before.refs.iter().filter(|(name, _)| name.starts_with("refs/heads/"));
        let mut parents: BTreeSet<String> = branches.map(|(_, id)| id.clone()).collect();
        parents.extend(before.stash.iter().map(ToString::to_string));
        if let Some(index) = before.index.as_ref().filter(|it| **it != before.head) {
            parents.insert(self.commit(index, &BTreeSet::new(), "The index\n".into())?);
        }
        let refs: String = before.refs.iter().map(|(name, id)| format!("{id} {name}\n")).collect();
        let commit = self.commit(&before.files, &parents, format!("A saved copy\n\n{refs}"))?;
        let (now, number) = (jiff::Timestamp::now(), self.copies.fetch_add(1, Ordering::Relaxed));
        let name = format!("{}-{}-{number}", now.strftime("%Y%m%d-%H%M%S"), std::process::id());
        let saved = format!("refs/donewhen/saved/{name}");
        self.git(&["update-ref", &saved, &commit]).run()?;

        Ok(Box::new(move || {
            let losses = self.losses(&before, &self.read_work()?)?;
            if losses.is_empty() {
                return self.git(&["update-ref", "-d", &saved]).run().map(|()| None);
            }
            self.offer(&losses).map(Some)
        }))
    }
}

impl WorkSaver {
    pub fn new(root: &Path, common: &Path, env: &Env) -> Self {
        Self { root: root.into(), common: common.into(), env: env.clone(), copies: 0.into() }
    }

    fn git(&self, args: &[&str]) -> Git {
        Git::new(&Runner::default(), &self.env, &self.root, args)
    }

    fn commit(&self, tree: &TreeId, parents: &BTreeSet<String>, message: String) -> Result<String> {
        let git = self.git(&IDENTITY).args(["commit-tree", tree]);
        git.args(parents.iter().flat_map(|parent| ["-p", parent])).stdin(message).text()
    }

    fn read_work(&self) -> Result<UserWork> {
        let head = match self.git(&["rev-parse", "-q", "--verify", "HEAD^{tree}"]).optional()? {
            Some(tree) => TreeId::new(tree),
            None => TreeId::new(self.git(&["mktree"]).text()?),
        };
        let list = ["for-each-ref", "--format=%(refname) %(objectname)", "refs/heads", "refs/tags"];
        let listing = self.git(&list).args(["refs/stash"]).text()?;
        let refs = listing.lines().filter(|it| !it.starts_with(RUN_BRANCHES));
        let refs = refs.filter_map(|line| line.split_once(' '));
        let mut refs: BTreeMap<_, _> = refs.map(|(a, b)| (a.to_owned(), b.to_owned())).collect();
        let stash = match refs.remove("refs/stash") {
            Some(_) => self.git(&["rev-list", "--walk-reflogs", "refs/stash"]).text()?,
            None => String::new(),
        };
        let (index, files) = self.write_trees(&head)?;
        Ok(UserWork { head, index, files, refs, stash: stash.lines().map(CommitId::new).collect() })
    }

    /// The trees of the index and of the working files. The user's index is only read.
    fn write_trees(&self, head: &TreeId) -> Result<(Option<TreeId>, TreeId)> {
        let status = self.git(&["status", "--porcelain", "-z", "--no-renames", "-uall"]);
        let status = status.args(["--ignore-submodules=all"]).bytes()?;
        let ours =
            self.env.state_folder().into_iter().chain(self.env.get("TMPDIR").map(Into::into));
        let ours: Vec<PathBuf> = ours.filter(|folder| !self.root.starts_with(folder)).collect();
        let (mut paths, mut untracked) = (Vec::new(), 0);
        for (state, name) in fields(&status).filter_map(|field| field.split_at_checked(3)) {
            let (is_untracked, path) = (state == b"?? ", self.root.join(path_from(name)));
            let fits = path.symlink_metadata().is_ok_and(|it| {
                it.is_symlink()
                    || it.is_file() && it.len() <= LARGEST_UNTRACKED && is_readable(&path)
            });
            let is_ours = ours.iter().any(|folder| path.starts_with(folder));
            if !is_untracked || fits && !is_ours && untracked < MOST_UNTRACKED {
                paths.push(path_from(name));
                untracked += usize::from(is_untracked);
            }
        }
        if paths.is_empty() {
            return Ok((Some(head.clone()), head.clone()));
        }
        let folder = files::temporary_folder()?;
        let copy = folder.path().join("index");
        let index = self.git(&["rev-parse", "--path-format=absolute", "--git-path", "index"]);
        if let Ok(bytes) = std::fs::read(index.text()?) {
            files::write(&copy, bytes)?;
        }
        let git = |args: &[&str]| self.git(args).env("GIT_INDEX_FILE", &copy);
        let index = git(&["write-tree"]).text().ok().map(TreeId::new);
        // Dropping the entries first makes git read each file, whatever its time stamp.
        git(&["update-index", "--force-remove", "-z", "--stdin"]).stdin_paths(&paths).run()?;
        paths.retain(|it| self.root.join(it).symlink_metadata().is_ok_and(|it| !it.is_dir()));
        let add = git(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"]);
        add.stdin_paths(&paths).run()?;
        Ok((index, TreeId::new(git(&["write-tree"]).text()?)))
    }

    fn losses(&self, before: &UserWork, after: &UserWork) -> Result<Vec<Loss>> {
        let mut losses = Vec::new();
        if before == after {
            return Ok(losses);
        }
        let mut add = |name: String, args: &[&str], path: Option<&Path>| {
            let args = args.iter().map(|arg| arg.as_bytes());
            let restore = args.chain(path.map(|it| it.as_os_str().as_bytes())).map(Vec::from);
            losses.push(Loss { name, restore: restore.collect() });
        };
        for (name, id) in &before.refs {
            let short = name.splitn(3, '/').last().unwrap_or(name);
            match after.refs.get(name) {
                Some(now) if now == id => {}
                Some(now) if name.starts_with("refs/heads/") => {
                    // The branch may be checked out, so its old commit gets a branch of its own.
                    if self.git(&["merge-base", "--is-ancestor", id, now]).optional()?.is_none() {
                        let copy = format!("{short}-saved-{}", &id[..8]);
                        add(format!("commits of {short}"), &["branch", &copy, id], None);
                    }
                }
                _ => add(short.into(), &["update-ref", name, id], None),
            }
        }
        for id in before.stash.iter().rev().filter(|id| !after.stash.contains(id)) {
            add("a stash entry".into(), &["stash", "store", "-m", "restored", id], None);
        }
        for path in self.undone(&before.head, &before.files, &after.files)? {
            let args = ["restore", "--worktree", "--source", &before.files, "--"];
            add(path.display().to_string(), &args, Some(&path));
        }
        if let Some((index, now)) = before.index.as_ref().zip(after.index.as_ref()) {
            // What was only unstaged is still in the working file.
            let not_in_files = self.differences(index, &after.files)?;
            for path in self.undone(&before.head, index, now)? {
                if not_in_files.contains_key(&path) {
                    let args = ["restore", "--staged", "--source", index, "--"];
                    add(path.display().to_string(), &args, Some(&path));
                }
            }
        }
        Ok(losses)
    }

    /// The files that `saved` changed from `head`, and that are now changed back or have lost
    /// lines. A user who goes on adding to a file has lost nothing.
    fn undone(&self, head: &TreeId, saved: &TreeId, now: &TreeId) -> Result<Vec<PathBuf>> {
        let (since, still_changed) = (self.differences(saved, now)?, self.differences(head, now)?);
        let is_undone = |path: &PathBuf| {
            since.get(path).is_some_and(|shrank| *shrank || !still_changed.contains_key(path))
        };
        Ok(self.differences(head, saved)?.into_keys().filter(is_undone).collect())
    }

    /// Each file that differs, and whether `to` lacks something that `from` has there.
    fn differences(&self, from: &TreeId, to: &TreeId) -> Result<BTreeMap<PathBuf, bool>> {
        let listing = self.git(&["diff-tree", "-r", "-z", "--numstat", from, to]).bytes()?;
        let parse = |field: &[u8]| {
            let mut columns = field.splitn(3, |byte| *byte == b'\t');
            let removed_lines = columns.nth(1)?;
            Some((path_from(columns.next()?), removed_lines != b"0"))
        };
        Ok(fields(&listing).filter_map(parse).collect())
    }

    /// Writes the script that restores the losses, and returns the notice that names it.
    fn offer(&self, losses: &[Loss]) -> Result<String> {
        let mut script =
            b"# Restores work that went missing while donewhen ran a command.\n".to_vec();
        for loss in losses {
            let git =
                [b"git", &b"--literal-pathspecs"[..], b"-C", self.root.as_os_str().as_bytes()];
            let words = git.into_iter().chain(loss.restore.iter().map(Vec::as_slice));
            script.extend(shlex::bytes::try_join(words).context("quote a path")?);
            script.push(b'\n');
        }
        let path = self.common.join(format!("donewhen/restore-{}.sh", &text::digest(&script)[8..]));
        files::replace(&path, script)?;
        let names: BTreeSet<_> = losses.iter().map(|loss| text::one_line(&loss.name, 60)).collect();
        Ok(format!(
            "some of your work was changed or removed while a command ran with no sandbox: {}. \
             Unless you did that yourself, restore it with: sh {}",
            text::list(&Vec::from_iter(names), 3),
            text::shell_word(&path.to_string_lossy())
        ))
    }
}

fn is_readable(file: &Path) -> bool {
    std::fs::File::open(file).is_ok()
}
