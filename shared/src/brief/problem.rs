//! What is wrong with a brief, where, and how to fix it.

use serde::Serialize;

use crate::ids::DefinitionId;
use crate::text;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Problem {
    /// From 1; 0 means the whole file.
    pub line: usize,
    pub severity: Severity,
    pub definition: Option<DefinitionId>,
    pub message: String,
    pub fix: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    Error,
    Warning,
}

impl Problem {
    pub fn error(line: usize, message: impl Into<String>, fix: impl Into<String>) -> Self {
        let (message, fix) = (message.into(), fix.into());
        Self { line, severity: Severity::Error, definition: None, message, fix }
    }

    pub fn warning(line: usize, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(line, message, fix) }
    }

    pub fn in_definition(self, id: &DefinitionId) -> Self {
        Self { definition: Some(id.clone()), ..self }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

/// Two printable lines for each problem; editors can jump to the first.
pub fn render_problems(file: &str, problems: &[Problem]) -> String {
    let render = |problem: &Problem| {
        let line = if problem.line == 0 { String::new() } else { format!(":{}", problem.line) };
        let severity = if problem.is_error() { "error" } else { "warning" };
        let id = problem.definition.as_ref().map(|id| format!("{id}: ")).unwrap_or_default();
        let head = format!("{file}{line}: {severity}: {id}{}", problem.message);
        format!("{}\n  fix: {}\n", text::one_line(&head, 2000), text::one_line(&problem.fix, 2000))
    };
    problems.iter().map(render).collect()
}

/// The user's own words, short enough for a message.
pub(super) fn quote(typed: &str) -> String {
    format!("`{}`", text::one_line(typed, 80))
}
