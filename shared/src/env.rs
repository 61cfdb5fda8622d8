//! A program's environment as a value.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::{Error, Result};

/// These tie git to one repository. Inherited from a hook or an alias, they would point every
/// command in our checkouts at the user's own index and files.
const REPOSITORY_VARIABLES: [&str; 7] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_COMMON_DIR",
    "GIT_PREFIX",
    "GIT_NAMESPACE",
];

#[derive(Debug, Clone, Default)]
pub struct Env(BTreeMap<OsString, OsString>);

impl Env {
    pub fn new<K: Into<OsString>, V: Into<OsString>>(
        variables: impl IntoIterator<Item = (K, V)>,
    ) -> Self {
        let all = variables.into_iter().map(|(name, value)| (name.into(), value.into()));
        Self(all.collect()).without(&REPOSITORY_VARIABLES)
    }

    /// A variable that is set and not empty.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(OsStr::new(name))?.to_str().filter(|value| !value.is_empty())
    }

    pub fn with(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.0.insert(name.into(), value.into());
        self
    }

    pub fn without(mut self, names: &[&str]) -> Self {
        self.0.retain(|name, _| !names.iter().any(|unwanted| name == unwanted));
        self
    }

    pub fn iter(&self) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.0.iter()
    }

    /// Where `PATH` has a program.
    pub fn which(&self, program: &str) -> Option<PathBuf> {
        let runs = |path: &PathBuf| {
            path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
        };
        std::env::split_paths(self.0.get(OsStr::new("PATH"))?)
            .filter(|folder| folder.is_absolute())
            .map(|folder| folder.join(program))
            .find(runs)
    }

    /// Where checkouts and other things that can be made again are kept.
    pub fn state_folder(&self) -> Result<PathBuf> {
        self.user_folder("XDG_STATE_HOME", ".local/state").ok_or_else(|| {
            Error::usage("there is no home folder to keep a run's checkouts in")
                .hint("set HOME or XDG_STATE_HOME")
        })
    }

    /// Where the user's own settings are.
    pub fn config_folder(&self) -> Option<PathBuf> {
        self.user_folder("XDG_CONFIG_HOME", ".config")
    }

    fn user_folder(&self, variable: &str, under_home: &str) -> Option<PathBuf> {
        let absolute = |name| self.get(name).map(Path::new).filter(|path| path.is_absolute());
        let base = absolute(variable).map(Path::to_path_buf);
        Some(base.or_else(|| Some(absolute("HOME")?.join(under_home)))?.join("donewhen"))
    }
}
