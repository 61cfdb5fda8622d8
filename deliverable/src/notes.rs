//! All that the user has said so far. It is saved at each step, so that nothing is asked twice.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use donewhen_shared::git::Repo;
use donewhen_shared::{Context, Error, Result, files, text};
use serde::{Deserialize, Serialize};

use crate::draft::Draft;
use crate::inputs::Spec;
use crate::interview::Question;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    pub goal: String,
    pub spec: Option<Spec>,
    /// The user's own assets, which the drafter cannot change.
    pub given: BTreeSet<String>,
    pub answers: Vec<Answer>,
    /// The question that waits for an answer.
    pub pending: Option<Question>,
    pub interview_over: bool,
    /// The interview.md of a brief that is being revised.
    pub earlier: String,
    /// What the user asked to have changed, and how many of these the draft has.
    pub changes: Vec<String>,
    pub changes_made: usize,
    pub reviewed: bool,
    /// What the reviewer found.
    pub concerns: Vec<String>,
    /// Whether the draft changed after that.
    pub concerns_heeded: bool,
    /// The digest of what the user agreed to have overwritten.
    pub overwrites: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Answer {
    pub question: Question,
    pub words: String,
    /// A recommendation that was taken with nobody there.
    pub assumed: bool,
}

impl Notes {
    pub fn has_goal(&self) -> bool {
        !self.goal.is_empty() || self.spec.is_some() || !self.answers.is_empty()
    }

    /// What the job is about, in a few words.
    pub fn subject(&self) -> String {
        let candidates = [
            Some(&self.goal),
            self.spec.as_ref().map(|spec| &spec.name),
            self.answers.first().map(|answer| &answer.words),
            self.changes.first(),
        ];
        let subject = candidates.into_iter().flatten().find(|it| !it.is_empty());
        text::one_line(subject.map_or("", String::as_str), 60)
    }

    /// What the user wants, as Markdown: for the agents, and for interview.md.
    pub fn wishes(&self) -> String {
        let answer = |it: &Answer| {
            let mark = if it.assumed { " (recommended, and taken unasked)" } else { "" };
            let (question, words) = (&it.question.question, it.words.replace('\n', "\n  "));
            format!("- {}\n\n  {words}{mark}", text::one_line(question, 1000))
        };
        let spec = |it: &Spec| format!("From {}:\n\n{}", it.name, text::fenced("text", &it.text));
        let changes = self.changes.iter().map(|it| format!("- {}", it.replace('\n', "\n  ")));
        let sections = [
            ("Goal", self.goal.clone()),
            ("Spec", self.spec.as_ref().map(spec).unwrap_or_default()),
            ("Answers", self.answers.iter().map(answer).collect::<Vec<_>>().join("\n")),
            ("Changes asked for", changes.collect::<Vec<_>>().join("\n")),
        ];
        let sections = sections.iter().filter(|(_, body)| !body.is_empty());
        let opening =
            if self.earlier.is_empty() { "# The user's wishes" } else { self.earlier.trim() };
        sections.fold(format!("{opening}\n"), |all, (name, body)| {
            format!("{all}\n## {name}\n\n{}\n", body.trim_end())
        })
    }

    pub fn transcript(&self) -> String {
        let concerns: String = self.concerns.iter().map(|it| format!("- {it}\n")).collect();
        let heading = if concerns.is_empty() { "" } else { "\n## What the reviewer found\n\n" };
        format!("{}{heading}{concerns}", self.wishes())
    }
}

/// Where the notes and the draft of one brief are kept until it is written.
pub struct Desk {
    folder: PathBuf,
    /// The draft's own file. It is named like the brief, so that paths to its assets hold.
    pub brief: PathBuf,
    _lock: Option<File>,
}

impl Desk {
    /// The desk of the brief `out`, which only one program may use at a time.
    pub fn of(repo: &Repo, out: &Path) -> Result<Self> {
        let name = text::digest(out.as_os_str().as_encoded_bytes());
        let folder = repo.private_folder().join("drafts").join(&name[8..]);
        let lock = files::lock_file(&folder.with_extension("lock"))?;
        lock.try_lock().map_err(|_| {
            Error::usage(format!("another `deliverable` is writing {}", out.display()))
                .hint("finish that one, or name another brief with --out")
        })?;
        Ok(Self { _lock: Some(lock), ..Self::at(folder, out) })
    }

    pub fn at(folder: PathBuf, out: &Path) -> Self {
        let brief = folder.join("draft").join(out.file_name().unwrap_or_default());
        Self { folder, brief, _lock: None }
    }

    pub fn notes(&self) -> Option<Notes> {
        serde_json::from_slice(&std::fs::read(self.folder.join("notes.json")).ok()?).ok()
    }

    pub fn keep_notes(&self, notes: &Notes) -> Result<()> {
        let json = serde_json::to_vec(notes).context("save the answers")?;
        files::replace(&self.folder.join("notes.json"), json)
    }

    pub fn draft(&self) -> Result<Draft> {
        Draft::read(&self.brief)
    }

    pub fn keep_draft(&self, draft: &Draft) -> Result<()> {
        draft.write_over(&self.draft().unwrap_or_default(), &self.brief)
    }

    pub fn clear(&self) -> Result<()> {
        files::remove(&self.folder)
    }
}
