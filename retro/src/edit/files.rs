//! Reads the files that a retro may propose edits to. An error completes the sentence "The edit …".

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use donewhen_shared::brief::{self, Bundle, Definition};
use donewhen_shared::record::{self, Start};
use donewhen_shared::role::Role;
use donewhen_shared::{settings, skills};

use super::text_file::TextFile;

const INSTRUCTIONS: [&str; 3] = ["AGENTS.md", "CLAUDE.md", "GEMINI.md"];
const LARGEST_FILE: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum EditableKind {
    Brief,
    AddedSkill,
    WholeSkill(Role),
    Settings,
    Instructions,
}

pub struct EditableFile {
    /// Relative to the project's root, with links followed: CLAUDE.md often links to AGENTS.md.
    pub path: String,
    pub kind: EditableKind,
    /// If the file is a brief that no longer exists, this is the run's copy.
    pub contents: TextFile,
    pub exists: bool,
    pub executable: bool,
}

pub struct EditableFiles {
    pub root: PathBuf,
    pub brief_name: String,
    by_name: BTreeMap<String, Result<EditableFile, String>>,
}

impl EditableFiles {
    pub fn read(root: &Path, start: &Start, bundle: &Bundle) -> Self {
        let (root, mut by_name) = (root.canonicalize().unwrap_or(root.into()), BTreeMap::new());
        let mut add = |name: String, kind| by_name.insert(name.clone(), load(&root, &name, kind));
        add(settings::PROJECT_FILE.into(), EditableKind::Settings);
        for role in Role::all() {
            add(format!("{}/{role}.md", skills::FOLDER), EditableKind::AddedSkill);
            add(format!("{}/{role}.full.md", skills::FOLDER), EditableKind::WholeSkill(role));
        }
        add(".claude/CLAUDE.md".into(), EditableKind::Instructions);
        for name in INSTRUCTIONS {
            add(name.into(), EditableKind::Instructions);
            if let Some(folder) = &bundle.brief.folder {
                add(format!("{folder}/{name}"), EditableKind::Instructions);
            }
        }
        // A brief from outside the project may be stored in the record's folder, and needs a name.
        let brief_name = match start.brief.starts_with(&format!("{}/", record::FOLDER)) {
            true => format!("deliverable-{}.md", start.stamp),
            false => start.brief.clone(),
        };
        by_name.insert(brief_name.clone(), load_brief(&root, &brief_name, start, bundle));
        Self { root, brief_name, by_name }
    }

    pub fn get(&self, name: &str) -> Result<&EditableFile, String> {
        let file = self.by_name.get(name).ok_or("is to a file that a retro may not touch")?;
        file.as_ref().map_err(String::clone)
    }

    pub fn iter(&self) -> impl Iterator<Item = &EditableFile> {
        self.by_name.values().flatten()
    }
}

fn load_brief(
    root: &Path,
    name: &str,
    start: &Start,
    run: &Bundle,
) -> Result<EditableFile, String> {
    let file = load(root, name, EditableKind::Brief)?;
    if !file.exists {
        let stored = TextFile::read(&run.source).ok_or("is to a brief that is not text")?;
        // If the brief comes back under another name, so does its assets folder.
        let [old_assets, new_assets] = [&start.brief, name].map(|path| {
            let folder = brief::assets_folder(path.as_ref());
            format!("{}/", folder.file_name().unwrap_or_default().display())
        });
        let contents = TextFile::new(stored.raw.replace(&old_assets, &new_assets));
        return Ok(EditableFile { contents, ..file });
    }
    let current = brief::parse(file.contents.raw.as_bytes()).brief;
    let was_run = |new: &Definition| run.brief.definitions.iter().any(|old| old.title == new.title);
    if current.title != run.brief.title && !current.definitions.iter().any(was_run) {
        return Err(format!("is to this run's brief, and {name} now holds another job"));
    }
    Ok(file)
}

fn load(root: &Path, name: &str, kind: EditableKind) -> Result<EditableFile, String> {
    let path = resolve(root, name).ok_or("is to a path that leads out of the project")?;
    let (full_path, contents) = (root.join(&path), TextFile::default());
    let absent = EditableFile { path, kind, contents, exists: false, executable: false };
    let metadata = match full_path.metadata() {
        Ok(metadata) => metadata,
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(absent),
        Err(error) => return Err(format!("is to a path that can hold no file: {error}")),
    };
    if !metadata.is_file() || metadata.len() > LARGEST_FILE {
        return Err("is to something other than a file of up to 1 MiB".into());
    }
    let bytes = std::fs::read(full_path).map_err(|it| format!("is to an unreadable file: {it}"))?;
    let contents = TextFile::read(&bytes).ok_or("is to a file that is not UTF-8")?;
    let executable = metadata.permissions().mode() & 0o100 != 0;
    Ok(EditableFile { contents, exists: true, executable, ..absent })
}

/// Follows links. Returns `None` if the name leads out of the project or into `.git`.
pub fn resolve(root: &Path, name: &str) -> Option<String> {
    let mut path = root.to_owned();
    for part in Path::new(name).components() {
        let Component::Normal(part) = part else { return None };
        path.push(part);
        if path.symlink_metadata().is_ok() {
            path = path.canonicalize().ok()?;
        }
    }
    let relative = path.strip_prefix(root).ok()?;
    let in_git = relative.iter().any(|part| part.eq_ignore_ascii_case(".git"));
    relative.to_str().filter(|_| !in_git).map(str::to_owned)
}
