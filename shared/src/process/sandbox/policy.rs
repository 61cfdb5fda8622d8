//! Says what a process may do under each folder.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Hidden,
    Read,
    Write,
}

const PREFIXES: [(Access, &str); 3] =
    [(Access::Hidden, "hide="), (Access::Read, "read="), (Access::Write, "write=")];

/// The rule of the nearest folder counts. A path under no rule may be written.
#[derive(Debug, Clone, Default)]
pub struct AccessPolicy(BTreeMap<PathBuf, Access>);

impl AccessPolicy {
    /// Adds a rule for the folder's real path, unless there is no such folder.
    pub fn set(&mut self, folder: &Path, access: Access) {
        self.0.extend(folder.canonicalize().ok().map(|real| (real, access)));
    }

    pub fn access(&self, path: &Path) -> Access {
        path.ancestors().find_map(|it| self.0.get(it).copied()).unwrap_or(Access::Write)
    }

    /// The rules that change something, each before those of the folders inside it.
    pub fn rules(&self) -> impl Iterator<Item = (&Path, Access)> {
        let inherited = |path: &Path| path.parent().map_or(Access::Write, |it| self.access(it));
        let all = self.0.iter().map(|(path, access)| (path.as_path(), *access));
        all.filter(move |(path, access)| inherited(path) != *access)
    }

    pub fn to_args(&self) -> impl Iterator<Item = OsString> {
        self.rules().map(|(path, access)| {
            OsString::from_iter([PREFIXES[access as usize].1.as_ref(), path.as_os_str()])
        })
    }

    pub fn from_args(args: &[OsString]) -> Option<Self> {
        let rule = |arg: &OsString| {
            PREFIXES.iter().find_map(|(access, prefix)| {
                let path = arg.as_bytes().strip_prefix(prefix.as_bytes())?;
                Some((OsStr::from_bytes(path).into(), *access))
            })
        };
        args.iter().map(rule).collect::<Option<_>>().map(Self)
    }
}
