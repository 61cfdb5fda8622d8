//! A checkout's files and its own repository, which an agent may have left in any state.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use super::command::Git;
use super::index::PrivateIndex;
use super::objects::Change;
use super::repo::Repo;
use super::status::Dirty;
use super::template::Template;
use super::trees::Merge;
use crate::ids::{CommitId, TreeId};
use crate::{Result, files};

/// What an agent's git commands leave behind, above all when it is ended in the middle of one.
const LEFTOVERS: [&str; 12] = [
    "index.lock",
    "config.lock",
    "HEAD.lock",
    "MERGE_HEAD",
    "MERGE_MSG",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "rebase-merge",
    "rebase-apply",
    "sequencer",
    "commondir",
    "logs",
];

pub struct Worktree {
    index: PrivateIndex,
    template: Arc<Template>,
}

impl Worktree {
    /// The worktree at `path`, which may not exist. We keep our files about it in `private`.
    pub(crate) fn at(repo: &Repo, template: &Arc<Template>, path: PathBuf, private: &Path) -> Self {
        let index =
            PrivateIndex { repo: repo.clone(), file: private.join("index"), work_tree: path };
        Self { index, template: template.clone() }
    }

    pub fn path(&self) -> &Path {
        &self.index.work_tree
    }

    /// Its own git folder.
    pub fn admin(&self) -> PathBuf {
        self.path().join(".git")
    }

    pub(crate) fn exists(&self) -> bool {
        is_folder(self.path())
    }

    /// Makes it anew, with every file of `tree`, even if the user's checkout is sparse.
    pub(crate) fn create(&self, tree: &TreeId, commit: &CommitId) -> Result<()> {
        files::remove(self.path())?;
        files::create_folder(self.path())?;
        self.unlock()?;
        self.index.check_out(tree)?;
        self.fill_submodules(tree)?;
        self.reclaim(commit)
    }

    /// Readies one that an earlier process left. `tree` is what was last checked out in it.
    pub(crate) fn reopen(&self, tree: &TreeId) -> Result<()> {
        self.unlock()?;
        if self.index.file.metadata().is_ok_and(|it| it.len() > 0) {
            return Ok(());
        }
        files::remove(&self.index.file)?;
        self.git(&["read-tree", tree]).run()?;
        self.git(&["update-index", "-q", "--ignore-submodules", "--refresh"]).supervised().run()
    }

    fn unlock(&self) -> Result<()> {
        self.index.file.parent().map(files::create_folder).transpose()?;
        files::remove(&self.index.file.with_extension("lock"))
    }

    /// A git command on its files and our index. It goes by the user's git folder alone.
    pub(crate) fn git(&self, args: &[&str]) -> Git {
        self.index.git(args)
    }

    /// The files that differ from our index.
    pub(crate) fn status(&self) -> Result<Vec<Dirty>> {
        let status = self.index.status()?;
        if self.template.ignores_case { self.index.correct_for_case(status) } else { Ok(status) }
    }

    /// Takes its repository back from an agent: `HEAD` is detached at `commit`, the index is ours,
    /// and the settings are as `Setup` left them. No file of the project changes.
    pub fn reclaim(&self, commit: &CommitId) -> Result<()> {
        if !self.has_repository() {
            files::remove(&self.admin())?;
            self.template.copy_to(&self.admin())?;
        }
        for name in LEFTOVERS {
            files::remove(&self.admin().join(name))?;
        }
        let settings = fs::read(self.kept_settings());
        self.put("config", settings.as_deref().unwrap_or(self.template.settings.as_bytes()))?;
        self.put("HEAD", format!("{commit}\n").as_bytes())?;
        self.index.share()
    }

    /// Lets an agent go on where one was ended, with the commits that it made.
    pub(crate) fn repair(&self, commit: &CommitId) -> Result<()> {
        if !self.has_repository() {
            return self.reclaim(commit);
        }
        let mut locks = LEFTOVERS.iter().filter(|name| name.ends_with(".lock"));
        locks.try_for_each(|name| files::remove(&self.admin().join(name)))
    }

    /// Whether its `.git` is still the repository that we made.
    pub(crate) fn has_repository(&self) -> bool {
        let alternates = files::read(&self.admin().join("objects/info/alternates"), 1 << 20);
        is_folder(&self.admin())
            && self.admin().join("refs/heads").is_dir()
            && alternates.is_ok_and(|it| it == self.template.commits.alternates())
    }

    /// Has [`Self::reclaim`] put back the settings that its repository has now.
    pub(crate) fn keep_settings(&self) -> Result<()> {
        let settings = files::read(&self.admin().join("config"), 1 << 20);
        settings.map_or(Ok(()), |settings| files::write(&self.kept_settings(), settings))
    }

    fn kept_settings(&self) -> PathBuf {
        self.index.file.with_file_name("config")
    }

    /// Writes a file of its repository, and never through a link.
    fn put(&self, name: &str, content: &[u8]) -> Result<()> {
        files::remove(&self.admin().join(name))?;
        files::write(&self.admin().join(name), content)
    }

    /// If an agent has moved `HEAD` to where it no longer builds on `commit`, the tree of the last
    /// commit that the two share. `admin` is the git folder that has the agent's `HEAD`.
    pub(crate) fn fork_point(&self, admin: &Path, commit: &CommitId) -> Result<Option<TreeId>> {
        let reflog = files::read(&admin.join("logs/HEAD"), 64 << 20).unwrap_or_default();
        let reflog = String::from_utf8_lossy(&reflog);
        let head = reflog.lines().last().and_then(|line| line.split(' ').nth(1));
        let head = head.filter(|id| id.bytes().all(|it| it.is_ascii_hexdigit()));
        // Committing changes no file, not even with `--amend`.
        let has_moved = reflog.lines().any(|line| !line.contains("\tcommit"));
        let Some(head) = head.filter(|head| has_moved && *head != commit.as_str()) else {
            return Ok(None);
        };
        let mut search = self.template.commits.git(&["merge-base", head, commit]);
        if self.has_repository() {
            search = search.env("GIT_OBJECT_DIRECTORY", self.admin().join("objects"));
        }
        let Ok(fork) = search.attempt()? else { return Ok(None) };
        let fork = CommitId::new(String::from_utf8_lossy(&fork).trim_end());
        (fork != *commit).then(|| self.template.commits.tree_of(Some(&fork))).transpose()
    }

    pub(crate) fn submodules(&self, tree: &TreeId) -> Result<Vec<(PathBuf, TreeId)>> {
        self.index.submodules(tree)
    }

    pub(crate) fn fill_submodules(&self, tree: &TreeId) -> Result<()> {
        self.index.fill_submodules(tree)
    }

    pub(crate) fn has_submodule_work(
        &self,
        path: &Path,
        commit: &TreeId,
        since: SystemTime,
    ) -> Result<bool> {
        self.index.has_submodule_work(path, commit, since)
    }

    /// Shows the user's commit hooks what `git commit` would: their settings, and the files staged
    /// on `branch`, whose tip is `parent`. It is not for a checkout that an agent has been in.
    pub fn stage_for_hooks(&self, parent: Option<&CommitId>, branch: Option<&str>) -> Result<()> {
        let settings = fs::read(self.admin().join("config")).unwrap_or_default();
        self.put("config", &[&settings, self.template.hook_settings.as_bytes()].concat())?;
        self.keep_settings()?;
        let name = branch.map_or("HEAD".to_owned(), |branch| format!("refs/heads/{branch}"));
        if branch.is_some() {
            self.own_git(&["symbolic-ref", "HEAD", &name]).run()?;
        }
        match (parent, branch) {
            (Some(parent), _) => self.own_git(&["update-ref", &name, parent]).run(),
            (None, Some(_)) => self.own_git(&["update-ref", "-d", &name]).run(),
            (None, None) => Ok(()),
        }
    }

    /// The tree that the user's hooks have left staged, where `before` was. Its objects are copied
    /// to the user's repository.
    pub fn staged_by_hooks(&self, before: &TreeId) -> Result<TreeId> {
        let staged = TreeId::new(self.own_git(&["write-tree", "--missing-ok"]).text()?);
        self.take_back(|args| self.own_git(args), &staged, before)?;
        Ok(staged)
    }

    /// The files' tree `edited`, whose work began on the older tree `fork`, as a change to `tree`.
    /// Where both changed the same lines the work wins, unless the user's commits up to `base`
    /// changed that file. Those files come second.
    pub(crate) fn apply_as_change(
        &self,
        [fork, base, tree, edited]: [&TreeId; 4],
    ) -> Result<(TreeId, Vec<String>)> {
        // `fork` lacks the brief, so the user's repository may not have it.
        let repo = &self.template.commits;
        let (merged, dropped) = match repo.merge_trees(fork, tree, edited)? {
            Merge::Clean(merged) => (merged, Vec::new()),
            Merge::Conflicts(_, paths) => {
                let users: Vec<_> = repo.changes(fork, base)?.iter().map(Change::name).collect();
                let (dropped, kept): (Vec<_>, Vec<_>) =
                    paths.into_iter().partition(|path| users.contains(path));
                let undo = |side: &TreeId, paths: &[String]| {
                    let edits = paths.iter().map(|path| Ok((path.into(), repo.entry(fork, path)?)));
                    repo.edit_tree(side, &edits.collect::<Result<Vec<_>>>()?)
                };
                match repo.merge_trees(fork, &undo(tree, &kept)?, &undo(edited, &dropped)?)? {
                    Merge::Clean(merged) => (merged, dropped),
                    Merge::Conflicts(..) => (
                        tree.clone(),
                        repo.changes(fork, edited)?.iter().map(Change::name).collect(),
                    ),
                }
            }
        };
        self.take_back(|args| repo.git(args), &merged, tree)?;
        Ok((merged, dropped))
    }

    /// Copies to the user's repository the objects that `tree` adds to `known`, from where `git` runs.
    fn take_back(&self, git: impl Fn(&[&str]) -> Git, tree: &TreeId, known: &TreeId) -> Result<()> {
        if tree == known {
            return Ok(());
        }
        let pack = git(&["pack-objects", "--quiet", "--revs", "--missing=allow-any", "--stdout"]);
        let pack = pack.stdin(format!("{tree}\n^{known}\n")).bytes()?;
        self.index.repo.git(&["unpack-objects", "-q"]).stdin(pack).durable().run()
    }

    fn own_git(&self, args: &[&str]) -> Git {
        self.index.repo.git_in(self.path(), args).env("GIT_DIR", self.admin())
    }
}

fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|it| it.is_dir())
}
