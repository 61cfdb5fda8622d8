//! Reads and writes the files that a call may touch. Errors are worded for the model.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

use crate::agent::call::Call;
use crate::git::Git;
use crate::record::Failure;
use crate::{Context, files, text};

const MAX_FILE_BYTES: usize = 8 << 20;
const MAX_FILES: usize = 200_000;

pub struct Workspace<'a> {
    call: &'a Call,
    /// The call's folder, then the others that it may write to, with links resolved.
    pub roots: Vec<PathBuf>,
    /// The digest of each file as the model last saw it.
    seen: BTreeMap<PathBuf, String>,
}

impl<'a> Workspace<'a> {
    pub fn new(call: &'a Call) -> Result<Self, Failure> {
        let mut roots = vec![call.task.folder.canonicalize().context("open the agent's folder")?];
        roots.extend(call.task.writable.iter().filter_map(|folder| real_path(folder)));
        Ok(Self { call, roots, seen: BTreeMap::new() })
    }

    /// The real path of what the model named, if it is the call's to touch.
    pub fn resolve(&self, named: &str) -> Result<PathBuf, String> {
        let outside = || format!("{named} is outside the working folder; use a relative path");
        let path = real_path(&self.roots[0].join(named)).ok_or_else(outside)?;
        let within =
            self.roots.iter().find_map(|root| path.strip_prefix(root).ok()).ok_or_else(outside)?;
        if within.iter().any(|name| name.eq_ignore_ascii_case(".git")) {
            return Err(format!("{named} is git's own"));
        }
        Ok(path)
    }

    /// A text file, with `\n` for its line endings.
    pub fn text(&self, path: &Path) -> Result<String, String> {
        let bytes = bytes_of(path)?;
        let is_plain = !bytes.contains(&0) && std::str::from_utf8(&bytes).is_ok();
        text::decode(&bytes).ok().filter(|_| is_plain).ok_or("it is not UTF-8 text".into())
    }

    pub fn mark_seen(&mut self, path: &Path) {
        self.seen.extend(bytes_of(path).map(|bytes| (path.to_owned(), text::digest(&bytes))));
    }

    pub fn forget(&mut self) {
        self.seen.clear();
    }

    /// Refuses to change a file that the model has not seen as it is now.
    pub fn require_seen(&self, path: &Path) -> Result<(), String> {
        match self.seen.get(path) {
            _ if !path.exists() => Ok(()),
            None => Err("it exists, and was not read first".into()),
            Some(seen) if *seen == text::digest(&bytes_of(path)?) => Ok(()),
            Some(_) => Err("it has changed since it was read".into()),
        }
    }

    /// Keeps the line endings and the byte-order mark that the file had.
    pub fn write(&mut self, path: &Path, content: &str) -> Result<(), String> {
        self.require_seen(path)?;
        let old = String::from_utf8(bytes_of(path).unwrap_or_default()).unwrap_or_default();
        let mut content = content.to_owned();
        if old.matches("\r\n").count() * 2 > old.matches('\n').count() {
            content = content.replace("\r\n", "\n").replace('\n', "\r\n");
        }
        if old.starts_with('\u{feff}') && !content.starts_with('\u{feff}') {
            content.insert(0, '\u{feff}');
        }
        (path.parent().map_or(Ok(()), std::fs::create_dir_all))
            .and_then(|()| std::fs::write(path, content))
            .map_err(|error| error.to_string())?;
        self.mark_seen(path);
        Ok(())
    }

    /// The files under `folder`, relative to it: those that git does not ignore, or where that is
    /// none, all. Links are left out, because they may lead anywhere.
    pub fn list(&self, folder: &Path) -> Vec<String> {
        let list = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"];
        let git = Git::new(&self.call.runner, &self.call.task.env, folder, &list);
        let listed = git.keep(32 << 20).bytes().unwrap_or_default();
        let mut names: Vec<_> =
            String::from_utf8_lossy(&listed).split_terminator('\0').map(String::from).collect();
        if names.is_empty() {
            let paths = files::below(folder).into_iter().take(MAX_FILES);
            names.extend(
                paths.filter_map(|it| Some(it.strip_prefix(folder).ok()?.to_str()?.into())),
            );
            names.retain(|name| !name.split('/').any(|part| part == ".git"));
        }
        names.retain(|name| folder.join(name).symlink_metadata().is_ok_and(|it| it.is_file()));
        names.sort();
        names.dedup();
        names
    }
}

fn bytes_of(path: &Path) -> Result<Vec<u8>, String> {
    files::read(path, MAX_FILE_BYTES).map_err(|error| match error.kind() {
        ErrorKind::IsADirectory | ErrorKind::InvalidInput => "it is not a file".into(),
        ErrorKind::FileTooLarge => "it is over 8 MiB".into(),
        _ => error.to_string(),
    })
}

/// Resolves the links in a path whose last parts need not exist yet. `None` for a broken link.
pub fn real_path(path: &Path) -> Option<PathBuf> {
    let existing = path.ancestors().find(|it| it.symlink_metadata().is_ok())?;
    let (mut real, rest) = (existing.canonicalize().ok()?, path.strip_prefix(existing).ok()?);
    real.extend(rest);
    rest.components().all(|part| matches!(part, Component::Normal(_))).then_some(real)
}
