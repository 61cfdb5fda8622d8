//! The files that a retro may propose edits to, as they are now, and the rules for an edit.
//! Everything here happens in memory.

mod document;
pub mod patch;

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use donewhen_shared::brief::{self, Bundle};
use donewhen_shared::env::Env;
use donewhen_shared::record::{self, Start};
use donewhen_shared::role::Role;
use donewhen_shared::settings::{self, Settings};
use donewhen_shared::{files, skills, text};
use serde::{Deserialize, Serialize};

pub use document::Document;

const INSTRUCTIONS: [&str; 3] = ["AGENTS.md", "CLAUDE.md", "GEMINI.md"];
const LARGEST_EDIT: usize = 4000;
const LARGEST_FILE: u64 = 1 << 20;

/// An empty `old` appends.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Edit {
    pub file: String,
    pub old: String,
    pub new: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Brief,
    Skill(Role),
    WholeSkill(Role),
    Settings,
    Instructions,
}

#[derive(Debug, Clone)]
pub struct Target {
    /// From the project's root, with links followed: CLAUDE.md is often a link to AGENTS.md.
    pub path: String,
    pub purpose: Purpose,
    /// For a brief that is gone, the run's own.
    pub document: Document,
    pub exists: bool,
    pub executable: bool,
}

/// By the name that an edit gives, with the reason for any that cannot be edited.
pub struct Targets {
    pub root: PathBuf,
    pub brief: String,
    by_name: BTreeMap<String, Result<Target, String>>,
}

/// Some edits, made one after another.
pub struct Draft<'a> {
    targets: &'a Targets,
    /// By path.
    pub changed: BTreeMap<&'a str, (&'a Target, Document)>,
}

impl Targets {
    pub fn read(root: &Path, start: &Start, bundle: &Bundle) -> Self {
        let root = root.canonicalize().unwrap_or(root.into());
        let mut names = vec![(settings::PROJECT_FILE.to_owned(), Purpose::Settings)];
        for role in Role::all() {
            names.push((format!("{}/{role}.md", skills::FOLDER), Purpose::Skill(role)));
            names.push((format!("{}/{role}.full.md", skills::FOLDER), Purpose::WholeSkill(role)));
        }
        let folders = [None, bundle.brief.folder.as_ref()].map(|it| it.map(|it| format!("{it}/")));
        for folder in folders.map(Option::unwrap_or_default) {
            names.extend(INSTRUCTIONS.map(|it| (format!("{folder}{it}"), Purpose::Instructions)));
        }
        names.push((".claude/CLAUDE.md".into(), Purpose::Instructions));
        let load = |(name, purpose): (String, _)| (name.clone(), load(&root, &name, purpose));
        let mut by_name: BTreeMap<_, _> = names.into_iter().map(load).collect();
        // A brief from outside the project may have been given a place in the record's folder.
        let brief = match start.brief.starts_with(&format!("{}/", record::FOLDER)) {
            true => format!("deliverable-{}.md", start.stamp),
            false => start.brief.clone(),
        };
        by_name.insert(brief.clone(), load_brief(&root, &brief, &start.brief, bundle));
        Self { root, brief, by_name }
    }

    pub fn get(&self, name: &str) -> Result<&Target, String> {
        match self.by_name.get(name) {
            Some(target) => target.as_ref().map_err(String::clone),
            None => Err("is to a file that a retro may not touch".into()),
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &Target> {
        self.by_name.values().flatten()
    }

    pub fn draft(&self) -> Draft<'_> {
        Draft { targets: self, changed: BTreeMap::new() }
    }
}

impl<'a> Draft<'a> {
    /// Makes the edit, or else changes nothing and finishes a sentence about why not.
    pub fn apply(&mut self, edit: &Edit) -> Result<(&'a Target, &Document), String> {
        let target = self.targets.get(&edit.file)?;
        if edit.old.len().max(edit.new.len()) > LARGEST_EDIT {
            return Err(format!("is over {LARGEST_EDIT} bytes, which is not small"));
        }
        if text::printable(&edit.new) != edit.new {
            return Err("holds control characters, which a diff would not show".into());
        }
        let before = self.changed.get(&*target.path).map_or(&target.document, |(_, it)| it);
        let after = before.edited(&edit.old, &edit.new)?;
        match target.purpose {
            Purpose::WholeSkill(role) if !target.exists => {
                return Err(format!("would replace the whole skill; {role}.md adds to it"));
            }
            Purpose::Brief => still_a_brief(&after)?,
            Purpose::Settings => still_settings(&after)?,
            _ => {}
        }
        self.changed.insert(&target.path, (target, after));
        Ok((target, &self.changed[&*target.path].1))
    }
}

fn still_a_brief(document: &Document) -> Result<(), String> {
    match brief::parse(&document.bytes()).problems.into_iter().find(brief::Problem::is_error) {
        Some(problem) => Err(format!("would break the brief: {}", problem.message)),
        None => Ok(()),
    }
}

fn still_settings(document: &Document) -> Result<(), String> {
    let project = tempfile::tempdir().map_err(|error| format!("could not be tried: {error}"))?;
    let tried = files::write(&project.path().join(settings::PROJECT_FILE), document.bytes())
        .and_then(|()| Settings::load(&Default::default(), &Env::default(), Some(project.path())));
    tried.map(drop).map_err(|error| {
        let why = error.message.replace(&format!("{}/", project.path().display()), "");
        format!("would break the settings: {}", text::one_line(&why, 200))
    })
}

/// `as_run` is the brief's path on the run branch.
fn load_brief(root: &Path, name: &str, as_run: &str, bundle: &Bundle) -> Result<Target, String> {
    let target = load(root, name, Purpose::Brief)?;
    if !target.exists {
        let document = Document::read(&bundle.source).ok_or("is to a brief that is not text")?;
        // Under another name, it has another assets folder.
        let [then, now] = [as_run, name].map(|it| {
            let folder = brief::assets_folder(it.as_ref());
            format!("{}/", folder.file_name().unwrap_or_default().display())
        });
        return Ok(Target { document: document.with_every(&then, &now), ..target });
    }
    let (now, then) = (brief::parse(&target.document.bytes()).brief, &bundle.brief);
    let in_common =
        |it: &brief::Definition| then.definitions.iter().any(|old| old.title == it.title);
    if now.title != then.title && !now.definitions.iter().any(in_common) {
        return Err(format!("is to this run's brief, and {name} now holds another job"));
    }
    Ok(target)
}

fn load(root: &Path, name: &str, purpose: Purpose) -> Result<Target, String> {
    let path = resolve(root, name).ok_or("is to a path that leads out of the project")?;
    let absent =
        Target { path, purpose, document: Document::default(), exists: false, executable: false };
    let file = root.join(&absent.path);
    let metadata = match file.metadata() {
        Ok(metadata) => metadata,
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(absent),
        Err(error) => return Err(format!("is to a path that can hold no file: {error}")),
    };
    if !metadata.is_file() || metadata.len() > LARGEST_FILE {
        return Err("is to something other than a file of up to 1 MiB".into());
    }
    let bytes =
        std::fs::read(file).map_err(|error| format!("is to an unreadable file: {error}"))?;
    let document = Document::read(&bytes).ok_or("is to a file that is not UTF-8 or UTF-16")?;
    let executable = metadata.permissions().mode() & 0o100 != 0;
    Ok(Target { document, exists: true, executable, ..absent })
}

/// Where a name leads once links are followed, if that is among the project's own files.
fn resolve(root: &Path, name: &str) -> Option<String> {
    let mut path = root.to_owned();
    for part in Path::new(name).components() {
        let Component::Normal(part) = part else { return None };
        path.push(part);
        if path.symlink_metadata().is_ok() {
            path = path.canonicalize().ok()?;
        }
    }
    let inside = path.strip_prefix(root).ok()?;
    let in_git = inside.iter().any(|part| part.eq_ignore_ascii_case(".git"));
    inside.to_str().filter(|_| !in_git).map(str::to_owned)
}
