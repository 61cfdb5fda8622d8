//! What each checkout's own repository starts as: the user's objects on loan, the project's
//! history, and those of the user's settings that git needs there.

use std::fs;
use std::path::{Path, PathBuf};

use super::command::fields;
use super::history::{History, quoted};
use super::repo::Repo;
use crate::ids::{CommitId, TreeId};
use crate::{Context, Result, files};

/// The settings that are handed over, by how their names start.
const SETTINGS: [&str; 19] = [
    "core.attributesfile",
    "core.autocrlf",
    "core.eol",
    "core.excludesfile",
    "core.filemode",
    "core.ignorecase",
    "core.precomposeunicode",
    "core.symlinks",
    "core.whitespace",
    "diff.",
    "filter.",
    "git-crypt.",
    "lfs.",
    "merge.",
    "submodule.",
    "transcrypt.",
    "url.",
    "user.email",
    "user.name",
];
/// The user's commit hooks get all other settings too, except these.
const NOT_FOR_HOOKS: [&str; 4] = ["core.", "extensions.", "include", "remote."];
/// Nothing may wait for a signer, refuse a line ending, or go on in the background.
const OWN_SETTINGS: [(&str, &str); 7] = [
    ("commit.gpgsign", "false"),
    ("tag.gpgsign", "false"),
    ("core.safecrlf", "false"),
    ("core.fsmonitor", "false"),
    ("core.logallrefupdates", "true"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
];
/// What is copied from the user's git folder. The last two hold the keys of filters.
const FILES: [&str; 5] = ["info/attributes", "info/exclude", "shallow", "git-crypt", "crypt"];

pub(crate) struct Template {
    folder: PathBuf,
    /// The user's repository, but it writes objects into this one.
    pub commits: Repo,
    /// The starting commit, as checkouts know it.
    pub start: Option<CommitId>,
    pub(super) ignores_case: bool,
    pub(super) settings: String,
    pub(super) hook_settings: String,
}

/// A setting of the user's, as `git config --list` gives it.
struct UserSetting {
    is_local: bool,
    key: String,
    value: String,
}

impl Template {
    /// Makes it anew in `folder`. No commit that it reaches holds any of the `hidden` paths.
    pub fn make(
        repo: &Repo,
        folder: PathBuf,
        base: &TreeId,
        start: Option<&CommitId>,
        hidden: &[&str],
    ) -> Result<Self> {
        files::remove(&folder)?;
        let commits = repo.with_scratch_objects(&folder.join("objects"))?;
        files::create_folder(&folder.join("refs"))?;
        files::write(&folder.join("HEAD"), "ref: refs/heads/main\n")?;
        for name in FILES {
            copy(&repo.common.join(name), &folder.join(name))?;
            if repo.git_folder != repo.common {
                copy(&repo.git_folder.join(name), &folder.join(name))?;
            }
        }
        let mut settings = entry("core.bare", "false");
        if base.len() == 64 {
            settings += &entry("core.repositoryformatversion", "1");
            settings += &entry("extensions.objectformat", "sha256");
        }
        files::write(&folder.join("config"), &settings)?;
        let git = |args: &[&str]| repo.git_in(&folder, args).env("GIT_DIR", &folder);
        let history = History::read(repo, git, start, hidden)?;

        let users = user_settings(repo)?;
        let select = |is_wanted: &dyn Fn(&str) -> bool| -> String {
            users
                .iter()
                .filter(|it| is_wanted(&it.key))
                .map(|it| entry(&it.key, &it.value))
                .collect()
        };
        settings += &select(&|key| starts_with_any(key, &SETTINGS));
        settings.extend(OWN_SETTINGS.map(|(key, value)| entry(key, value)));
        if users.iter().any(|it| it.key == "core.hookspath" && !it.is_local) {
            settings += &entry("core.hookspath", ".git/hooks");
        }
        settings += &fetch_only_remotes(&users, repo.entry(base, ".gitmodules")?.is_some());
        files::write(&folder.join("config"), &settings)?;
        let start = history.write(&folder, git)?;
        let hook_settings = select(&|key| {
            !starts_with_any(key, &SETTINGS) && !starts_with_any(key, &NOT_FOR_HOOKS)
        });
        let ignores_case = users.iter().rfind(|it| it.key == "core.ignorecase");
        let ignores_case = ignores_case.is_some_and(|it| it.value == "true");
        Ok(Self { folder, commits, start, ignores_case, settings, hook_settings })
    }

    pub fn exists(&self) -> bool {
        self.folder.is_dir()
    }

    /// Makes a repository at `target`, which borrows every object and has no index yet.
    pub(super) fn copy_to(&self, target: &Path) -> Result<()> {
        for path in files::children(&self.folder) {
            if !path.ends_with("objects") && !path.ends_with("logs") {
                copy(&path, &target.join(path.file_name().unwrap_or_default()))?;
            }
        }
        for folder in ["refs/heads", "refs/tags", "hooks", "info", "objects/pack"] {
            files::create_folder(&target.join(folder))?;
        }
        files::write(&target.join("objects/info/alternates"), self.commits.alternates())
    }
}

fn user_settings(repo: &Repo) -> Result<Vec<UserSetting>> {
    let listing = repo.git(&["config", "--list", "-z", "--show-scope"]).bytes()?;
    let parse = |[scope, setting]: &[&[u8]; 2]| {
        let setting = String::from_utf8_lossy(setting);
        let (key, value) = setting.split_once('\n').unwrap_or((&setting, "true"));
        let is_local = matches!(*scope, b"local" | b"worktree");
        (*scope != b"command").then(|| UserSetting {
            is_local,
            key: key.into(),
            value: value.into(),
        })
    };
    Ok(Vec::from_iter(fields(&listing)).as_chunks().0.iter().filter_map(parse).collect())
}

/// A partial clone fetches old files from its remote, and a submodule's address may be relative
/// to `origin`. No other repository needs a remote.
fn fetch_only_remotes(users: &[UserSetting], has_submodules: bool) -> String {
    let value = |key: &str| users.iter().rfind(|it| it.key == key).map(|it| it.value.as_str());
    let mut settings = String::new();
    for UserSetting { key, value: url, .. } in users {
        let Some(remote) = key.strip_suffix(".url").filter(|it| it.starts_with("remote.")) else {
            continue;
        };
        let keys = ["promisor", "partialclonefilter"].map(|name| format!("{remote}.{name}"));
        let partial: String = keys.iter().filter_map(|it| Some(entry(it, value(it)?))).collect();
        if !partial.is_empty() || (has_submodules && remote == "remote.origin") {
            settings.extend([
                entry(key, url),
                entry(&format!("{remote}.pushurl"), "/dev/null"),
                partial,
            ]);
        }
    }
    settings
}

/// One setting, as a settings file has it.
fn entry(key: &str, value: &str) -> String {
    let (section, name) = key.rsplit_once('.').unwrap_or_default();
    let header = match section.split_once('.') {
        Some((section, subsection)) => format!("{section} {}", quoted(subsection)),
        None => section.to_owned(),
    };
    format!("[{header}]\n\t{name} = {}\n", quoted(value))
}

fn starts_with_any(key: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| key.starts_with(start))
}

/// Copies a file or a folder, if it is there.
fn copy(source: &Path, target: &Path) -> Result<()> {
    if source.is_file() {
        target.parent().map(files::create_folder).transpose()?;
        fs::copy(source, target).context(format_args!("copy {}", source.display()))?;
    }
    let copy_child = |it: &PathBuf| copy(it, &target.join(it.file_name().unwrap_or_default()));
    files::children(source).iter().try_for_each(copy_child)
}
