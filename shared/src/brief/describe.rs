//! Describes a definition's check in words for an agent.

use std::fmt;

use super::model::{Capture, Check, Definition, Standard};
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
            Check::Pixels { script, target, tolerance } => {
                let percent = (tolerance * 1e8).round() / 1e6;
                parts.push(format!(
                    "It passes when the image that this leaves in `$CAPTURES` differs from \
                     `{target}` in at most {percent}% of its pixels:\n"
                ));
                parts.push(fenced("sh", script));
            }
            Check::Judged { capture, standard } => {
                let (evidence, block) = match capture {
                    Capture::Script(script) => {
                        ("what this prints and leaves in `$CAPTURES`", fenced("sh", script))
                    }
                    Capture::Steps(steps) => {
                        ("what an agent captures by following these steps", fenced("text", steps))
                    }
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
                parts.push(block);
            }
        }
        if let Some(rubric) = &self.rubric {
            parts.extend(["The judge's rubric:\n".to_owned(), fenced("text", rubric)]);
        }
        parts.join("\n")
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
