//! The one error type, with a kind for code to match on and a hint for the user.

use std::fmt::Display;

pub type Result<T> = std::result::Result<T, Error>;

/// What went wrong, and what the user can do about it.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    pub hint: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// Bad usage, brief or settings: nothing was created.
    Usage,
    /// Bad usage too: the current folder is in no git repository.
    NotARepository,
    /// Could not go on.
    Failed,
    /// The work does not go together with what its branch has gained.
    Conflict,
    /// `--budget` or `--time` ran out where no run could record it.
    OutOfBudget,
    OutOfTime,
}

impl Error {
    pub fn usage(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Usage, message: message.into(), hint: None }
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Failed, message: message.into(), hint: None }
    }

    pub fn with_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn exit_code(&self) -> u8 {
        match self.kind {
            ErrorKind::Usage | ErrorKind::NotARepository => 2,
            ErrorKind::Failed
            | ErrorKind::Conflict
            | ErrorKind::OutOfBudget
            | ErrorKind::OutOfTime => 1,
        }
    }

    /// The message, and after `separator` the hint, if there is one.
    pub fn and_hint(&self, separator: &str) -> String {
        let hint = self.hint.as_ref().map(|hint| format!("{separator}{hint}"));
        format!("{}{}", self.message, hint.unwrap_or_default())
    }

    /// The error as the programs print it, safe for a terminal.
    pub fn render(&self) -> String {
        crate::text::printable(&format!("error: {}", self.and_hint("\nhint: ")))
    }
}

/// Turns a foreign error into ours: `fs::write(..).context("write the report")`.
pub trait Context<T> {
    fn context(self, attempt: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for std::result::Result<T, E> {
    fn context(self, attempt: impl Display) -> Result<T> {
        self.map_err(|cause| Error::failed(format!("could not {attempt}: {cause}")))
    }
}

/// For a failure that the work can go on without: `files::remove(path).or_log("remove the copy")`.
pub trait OrLog {
    fn or_log(self, attempt: &str);
}

impl<T, E: Display> OrLog for std::result::Result<T, E> {
    fn or_log(self, attempt: &str) {
        if let Err(cause) = self {
            tracing::warn!("could not {attempt}: {cause}");
        }
    }
}
