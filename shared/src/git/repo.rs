//! Finds the user's repository, and reads its refs and settings.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::command::{Git, GitFailureKind, path_from};
use super::objects::Objects;
use super::saved_copy::WorkSaver;
use crate::env::Env;
use crate::ids::CommitId;
use crate::process::{Runner, UserProject};
use crate::{Error, ErrorKind, Result, files};

/// The first with `merge-tree --write-tree`.
const OLDEST_GIT: (u32, u32) = (2, 38);

/// The user's repository.
#[derive(Clone)]
pub struct Repo {
    /// The top of the checkout that the program was started in.
    pub root: PathBuf,
    /// The `.git` folder that all worktrees share.
    pub common: PathBuf,
    /// The git folder of that checkout. It is `common`, except in a linked worktree.
    pub(super) git_folder: PathBuf,
    pub env: Env,
    pub runner: Runner,
    pub(super) objects: Arc<Objects>,
    /// Where new objects go, if not into the user's repository.
    scratch_objects: Option<PathBuf>,
}

impl Repo {
    /// Makes a repository of a folder.
    pub fn init(folder: &Path, env: &Env, runner: &Runner) -> Result<Self> {
        Git::new(runner, env, folder, &["init", "--quiet", "--template=", "-b", "main"]).run()?;
        Self::discover(folder, env, runner)
    }

    pub fn discover(folder: &Path, env: &Env, runner: &Runner) -> Result<Self> {
        if env.which("git").is_none() {
            return Err(Error::usage("`git` is not on PATH").hint("install git 2.38 or later"));
        }
        let git = |args: &[&str]| Git::new(runner, env, folder, args);
        check_version(&git(&["version"]).text()?)?;
        let args = ["rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir"];
        let answer = git(&args).args(["--git-dir"]).attempt()?.map_err(|failure| {
            if failure.kind == GitFailureKind::NotARepository {
                Error::usage(format!("{} is not in a git repository", folder.display()))
                    .hint("go to your project, or start one with `git init`")
                    .with_kind(ErrorKind::NotARepository)
            } else {
                Error::from(failure).with_kind(ErrorKind::Usage)
            }
        })?;
        let mut paths = answer.split(|byte| *byte == b'\n').map(path_from);
        let [root, common, git_folder] = [(); 3].map(|()| paths.next().unwrap_or_default());
        let saver = Box::new(WorkSaver::new(&root, &common, env));
        runner.sandbox.protect(UserProject { root: root.clone(), common: common.clone(), saver });
        let (env, runner) = (env.clone(), runner.clone());
        let objects = Arc::new(Objects::open(&common));
        Ok(Self { root, common, git_folder, env, runner, objects, scratch_objects: None })
    }

    /// The same repository, but the objects that it writes go into `folder` and leave no trace here.
    pub fn with_scratch_objects(&self, folder: &Path) -> Result<Self> {
        files::write(&folder.join("info/alternates"), self.alternates())?;
        Ok(Self { scratch_objects: Some(folder.to_owned()), ..self.clone() })
    }

    /// The text of an `alternates` file that lends all of this repository's objects.
    pub(super) fn alternates(&self) -> Vec<u8> {
        let folders = self.scratch_objects.iter().cloned().chain([self.common.join("objects")]);
        folders.flat_map(|it| [it.as_os_str().as_encoded_bytes(), b"\n"].concat()).collect()
    }

    /// A git command in the user's checkout.
    pub fn git(&self, args: &[&str]) -> Git {
        self.with_objects(self.git_in(&self.root, args))
    }

    pub(super) fn with_objects(&self, git: Git) -> Git {
        self.scratch_objects.iter().fold(git, |git, folder| git.env("GIT_OBJECT_DIRECTORY", folder))
    }

    pub fn git_in(&self, folder: &Path, args: &[&str]) -> Git {
        Git::new(&self.runner, &self.env, folder, args)
    }

    /// Where locks and notes that all worktrees share are kept.
    pub fn private_folder(&self) -> PathBuf {
        self.common.join("donewhen")
    }

    /// This project's part of the user's state folder.
    pub fn state_folder(&self) -> Result<PathBuf> {
        let main = if self.common.ends_with(".git") { self.common.parent() } else { None };
        let name = main.unwrap_or(&self.common).file_name().unwrap_or_default().to_string_lossy();
        let name: String = name.chars().filter(char::is_ascii_alphanumeric).take(24).collect();
        let digest = crate::text::digest(self.common.as_os_str().as_encoded_bytes());
        Ok(self.env.state_folder()?.join("projects").join(format!("{name}-{}", &digest[8..])))
    }

    pub fn resolve(&self, revision: &str) -> Result<Option<CommitId>> {
        let git = self.git(&["rev-parse", "--quiet", "--verify", "--end-of-options", revision]);
        Ok(git.optional()?.map(CommitId::new))
    }

    pub fn branch_tip(&self, branch: &str) -> Result<Option<CommitId>> {
        self.resolve(&format!("refs/heads/{branch}"))
    }

    /// The branch that is checked out, which may have no commit yet.
    pub fn current_branch(&self) -> Result<Option<String>> {
        let name = self.git(&["symbolic-ref", "--quiet", "HEAD"]).optional()?;
        Ok(name.and_then(|name| name.strip_prefix("refs/heads/").map(str::to_owned)))
    }

    pub fn is_ancestor(&self, ancestor: &CommitId, of: &CommitId) -> Result<bool> {
        Ok(self.git(&["merge-base", "--is-ancestor", ancestor, of]).optional()?.is_some())
    }

    /// A path inside this checkout's own git folder, such as `index`.
    pub fn git_path(&self, name: &str) -> Result<PathBuf> {
        Ok(self.git(&["rev-parse", "--path-format=absolute", "--git-path", name]).text()?.into())
    }

    pub fn hooks_folder(&self) -> Result<PathBuf> {
        let args = ["rev-parse", "--path-format=absolute", "--git-path", "hooks"];
        Ok(self.git(&args).usual_hooks().text()?.into())
    }

    /// The user's name and address, as variables that carry them to any checkout.
    pub fn identity(&self) -> Result<Vec<(String, String)>> {
        let mut variables = Vec::new();
        for who in ["AUTHOR", "COMMITTER"] {
            // Without this, git would make an address up from the machine's name.
            let guess = format!("user.useConfigOnly={}", self.env.get("EMAIL").is_none());
            let ident = self.git(&["-c", &guess, "var", &format!("GIT_{who}_IDENT")]).text();
            let ident = ident.unwrap_or_default();
            let parts = ident.split_once(" <").and_then(|(a, b)| Some((a, b.split_once('>')?.0)));
            let (name, email) = parts.ok_or_else(|| {
                Error::usage("git does not know who you are, so no commit could be made").hint(
                    "git config --global user.name NAME && git config --global user.email EMAIL",
                )
            })?;
            variables.push((format!("GIT_{who}_NAME"), name.to_owned()));
            variables.push((format!("GIT_{who}_EMAIL"), email.to_owned()));
        }
        Ok(variables)
    }

    /// The merge, rebase or the like that the user is in the middle of.
    pub fn unfinished_operation(&self) -> Result<Option<&'static str>> {
        let folder = &self.git_folder;
        for (mark, operation) in [
            ("CHERRY_PICK_HEAD", "cherry-pick"),
            ("REVERT_HEAD", "revert"),
            ("MERGE_HEAD", "merge"),
        ] {
            // Under reftable some of these are refs, not files.
            if self.resolve(mark)?.is_some() {
                return Ok(Some(operation));
            }
        }
        if folder.join("rebase-apply/applying").exists() {
            return Ok(Some("am"));
        }
        let rebasing = ["rebase-merge", "rebase-apply"].iter().any(|it| folder.join(it).exists());
        Ok(rebasing.then_some("rebase"))
    }
}

fn check_version(version: &str) -> Result<()> {
    let mut numbers = version.split([' ', '.']).filter_map(|word| word.parse::<u32>().ok());
    match (numbers.next(), numbers.next()) {
        (Some(major), Some(minor)) if (major, minor) < OLDEST_GIT => {
            Err(Error::usage(format!("{version} is too old")).hint("install git 2.38 or later"))
        }
        _ => Ok(()),
    }
}
