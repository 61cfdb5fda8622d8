//! What a brief says, once it has been read.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::document::Rule;
use crate::ids::{DefinitionId, Stamp};
use crate::shell::{self, NamedFiles};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Brief {
    pub title: String,
    /// Where commands run, relative to the repository's root, with `/` and no `..`.
    pub folder: Option<String>,
    /// All that is not a definition, as Markdown, for the agents.
    pub context: String,
    pub setup: Option<String>,
    pub teardown: Option<String>,
    pub serve: Option<String>,
    /// Glob patterns, as typed.
    pub protected: Vec<String>,
    /// What nobody confirmed. These are no demands.
    pub assumptions: Vec<String>,
    pub links: Links,
    pub definitions: Vec<Definition>,
}

/// The other work that a brief names. Paths are as typed.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Links {
    /// The runs whose promises this one must keep.
    pub kept_runs: Vec<Stamp>,
    /// The same, for runs that are named by their briefs because they have no stamp yet.
    pub kept_briefs: Vec<String>,
    /// The briefs that must have landed first.
    pub after: Vec<String>,
    /// The issues that the finished work closes.
    pub closes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Definition {
    pub id: DefinitionId,
    pub title: String,
    /// The prose under the heading, without the options and the check.
    pub statement: String,
    /// 0 for one that is kept from an earlier run.
    pub line: usize,
    pub check: Check,
    pub timeout: Duration,
    pub bar: f64,
    pub patience: u32,
    pub rubric: Option<String>,
    pub hidden: bool,
    /// Builders do not get the check's output either. It implies `hidden`.
    pub sealed: bool,
    pub tooling: bool,
    /// Files and folders that are no test scripts, from the brief's folder or the repository's root.
    pub product: Vec<String>,
}

/// Paths are as typed.
#[derive(Debug, Clone, PartialEq)]
pub enum Check {
    Shell {
        script: String,
    },
    Document {
        path: String,
        rules: Vec<Rule>,
    },
    /// `tolerance` is a share of the pixels, from 0 to 1.
    Pixels {
        capture: Capture,
        target: String,
        tolerance: f64,
    },
    Judged {
        capture: Capture,
        standard: Standard,
    },
}

/// How evidence is made. `Steps` are only for a judge.
#[derive(Debug, Clone, PartialEq)]
pub enum Capture {
    Script(String),
    Steps(String),
    Screenshot(Screenshot),
}

/// A picture of a page that `Serve` serves.
#[derive(Debug, Clone, PartialEq)]
pub struct Screenshot {
    /// It starts with `/`.
    pub url: String,
    pub size: (u32, u32),
    /// A CSS selector that must match first.
    pub wait: Option<String>,
}

/// What a judge compares the evidence with.
#[derive(Debug, Clone, PartialEq)]
pub enum Standard {
    Statement,
    Target(String),
    Reference(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Hard,
    Soft,
}

impl Brief {
    /// The scripts that are no definition's, by the name of their section.
    pub fn sections(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let all = [("Setup", &self.setup), ("Serve", &self.serve), ("Teardown", &self.teardown)];
        all.into_iter().filter_map(|(name, script)| Some((name, script.as_deref()?)))
    }
}

impl Definition {
    pub fn is_kept(&self) -> bool {
        self.line == 0
    }

    /// The tracked paths that the check names. Only an `sh check` has scripts that give a verdict.
    pub fn named_files(&self, brief: &Brief, tracked: &BTreeSet<String>) -> NamedFiles {
        let folder = brief.folder.as_deref();
        let mut named = shell::named_files(self.check.script().unwrap_or(""), folder, tracked);
        let is_product = |script: &String| {
            let covers = |base| {
                self.product
                    .iter()
                    .any(|it| Path::new(script).starts_with(Path::new(base).join(it)))
            };
            !matches!(self.check, Check::Shell { .. }) || covers("") || folder.is_some_and(covers)
        };
        named.test_scripts.retain(|it| !is_product(it));
        named.verdict_scripts.retain(|it| !is_product(it));
        named
    }
}

impl Check {
    pub fn kind(&self) -> Kind {
        if matches!(self, Self::Judged { .. }) { Kind::Soft } else { Kind::Hard }
    }

    pub fn is_screenshot(&self) -> bool {
        matches!(
            self,
            Self::Pixels { capture: Capture::Screenshot(_), .. }
                | Self::Judged { capture: Capture::Screenshot(_), .. }
        )
    }

    /// The shell that it runs, if any.
    pub fn script(&self) -> Option<&str> {
        match self {
            Self::Shell { script }
            | Self::Pixels { capture: Capture::Script(script), .. }
            | Self::Judged { capture: Capture::Script(script), .. } => Some(script),
            _ => None,
        }
    }

    /// The `Target`, if any. A judge is told which file it is, which is not so for a `Reference`.
    pub fn target(&self) -> Option<&str> {
        self.compared_with()
            .filter(|_| !matches!(self, Self::Judged { standard: Standard::Reference(_), .. }))
    }

    /// The `Target` or `Reference`, if any.
    pub fn compared_with(&self) -> Option<&str> {
        match self {
            Self::Pixels { target: path, .. }
            | Self::Judged {
                standard: Standard::Target(path) | Standard::Reference(path), ..
            } => Some(path),
            _ => None,
        }
    }
}
