//! Describes a definition's check in words for an agent.

use std::fmt;

use super::model::{Capture, Check, Definition, Screenshot, Standard};
use crate::document::Rule;
use crate::text::fenced;

impl Definition {
    /// The check, rubric, target and bar as Markdown. The caller must respect `hidden`.
    pub fn describe_check(&self) -> String {
        let mut parts = Vec::new();
        match &self.check {
            Check::Shell { script } => {
                parts.push("It passes when this exits 0 under `bash -eo pipefail`:\n".to_owned());
                parts.push(fenced("sh", script));
            }
            Check::Document { path, rules } => {
                parts.push(format!("It passes when each of these rules holds for `{path}`:\n"));
                let rules: Vec<_> = rules.iter().map(Rule::to_string).collect();
                parts.push(fenced("text", &rules.join("\n")));
            }
            Check::Pixels { capture, target, tolerance } => {
                let percent = (tolerance * 1e8).round() / 1e6;
                parts.push(format!(
                    "It passes when the image that this leaves in `$CAPTURES` differs from \
                     `{target}` in at most {percent}% of its pixels:\n"
                ));
                parts.push(capture.block());
            }
            Check::Judged { capture, standard } => {
                let evidence = match capture {
                    Capture::Script(_) => "what this prints and leaves in `$CAPTURES`",
                    Capture::Steps(_) => "what an agent captures by following these steps",
                    Capture::Screenshot(_) => "this screenshot",
                };
                let against = match standard {
                    Standard::Statement => "against the statement".to_owned(),
                    Standard::Target(path) => format!("for likeness to `{path}`"),
                    Standard::Reference(path) => format!("beside `{path}`, with neither labelled"),
                };
                let bar = self.bar;
                parts.push(format!(
                    "A judge scores {evidence}, {against}. It passes at {bar} of 10 or more.\n"
                ));
                parts.push(capture.block());
            }
        }
        if let Some(rubric) = &self.rubric {
            parts.extend(["The judge's rubric:\n".to_owned(), fenced("text", rubric)]);
        }
        parts.join("\n")
    }
}

impl Capture {
    fn block(&self) -> String {
        let language = match self {
            Self::Script(_) => "sh",
            Self::Steps(_) => "text",
            Self::Screenshot(_) => "screenshot",
        };
        fenced(language, &self.lines())
    }

    /// What its block holds.
    pub fn lines(&self) -> String {
        match self {
            Self::Script(lines) | Self::Steps(lines) => lines.clone(),
            Self::Screenshot(Screenshot { url, size: (width, height), wait }) => {
                let wait = wait.as_ref().map(|it| format!("\nwait: {it}")).unwrap_or_default();
                format!("url: {url}\nsize: {width}x{height}{wait}")
            }
        }
    }
}

/// The rule as a `document` block has it.
impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Section(heading) => write!(f, "section: {heading}"),
            Self::Contains(text) => write!(f, "contains: {text}"),
            Self::Any(choices) => write!(f, "any: {}", choices.join(" | ")),
            Self::Never(text) => write!(f, "never: {text}"),
            Self::DatesFrom(path) => write!(f, "dates-from: {path}"),
        }
    }
}
