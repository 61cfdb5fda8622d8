//! Applies edits in memory, one after another, and refuses those that break a rule.

use std::collections::BTreeMap;

use donewhen_shared::env::Env;
use donewhen_shared::settings::{self, Settings};
use donewhen_shared::{brief, files, text};
use serde::{Deserialize, Serialize};

use super::files::{EditableFile, EditableFiles, EditableKind};
use super::text_file::TextFile;

const LARGEST_EDIT: usize = 4000;

/// Replaces `old` with `new` in a file, or appends `new` if `old` is empty.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Edit {
    pub file: String,
    pub old: String,
    pub new: String,
}

pub struct PendingEdits<'a> {
    files: &'a EditableFiles,
    /// Each edited file and its new contents, by path.
    pub changed: BTreeMap<&'a str, (&'a EditableFile, TextFile)>,
}

impl<'a> PendingEdits<'a> {
    pub fn new(files: &'a EditableFiles) -> Self {
        Self { files, changed: BTreeMap::new() }
    }

    /// Returns the file and its new contents. An error completes the sentence "The edit …".
    pub fn apply(&mut self, edit: &Edit) -> Result<(&'a EditableFile, TextFile), String> {
        let file = self.files.get(&edit.file)?;
        if edit.old.len().max(edit.new.len()) > LARGEST_EDIT {
            return Err(format!("is over {LARGEST_EDIT} bytes, which is not small"));
        }
        if text::printable(&edit.new) != edit.new {
            return Err("holds control characters, which a diff would not show".into());
        }
        let before = self.changed.get(&*file.path).map_or(&file.contents, |(_, it)| it);
        let after = before.edited(&edit.old, &edit.new)?;
        match file.kind {
            EditableKind::WholeSkill(role) if !file.exists => {
                return Err(format!("would replace the whole skill; {role}.md adds to it"));
            }
            EditableKind::Brief => validate_brief(&after.raw)?,
            EditableKind::Settings => validate_settings(&after.raw)?,
            _ => {}
        }
        self.changed.insert(&file.path, (file, after.clone()));
        Ok((file, after))
    }
}

fn validate_brief(source: &str) -> Result<(), String> {
    let error = brief::parse(source.as_bytes()).problems.into_iter().find(brief::Problem::is_error);
    error.map_or(Ok(()), |it| Err(format!("would break the brief: {}", it.message)))
}

fn validate_settings(source: &str) -> Result<(), String> {
    let project = donewhen_shared::files::temporary_folder()
        .map_err(|error| format!("could not be tried: {error}"))?;
    let loaded = files::write(&project.path().join(settings::PROJECT_FILE), source)
        .and_then(|()| Settings::load(&Default::default(), &Env::default(), Some(project.path())));
    loaded.map(drop).map_err(|error| {
        let why = error.message.replace(&format!("{}/", project.path().display()), "");
        format!("would break the settings: {}", text::one_line(&why, 200))
    })
}
