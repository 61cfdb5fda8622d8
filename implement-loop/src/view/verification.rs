//! What `verify` and `check` found, as text and as JSON. Other programs rely on these names.

use donewhen_shared::brief::Definition;
use donewhen_shared::ids::{CommitId, DefinitionId, Stamp};
use donewhen_shared::record::Concern;
use donewhen_shared::text;
use serde::Serialize;

#[derive(Serialize)]
pub struct Verification {
    #[serde(flatten)]
    subject: Subject,
    pub passed: bool,
    pub definitions: Vec<VerifiedDefinition>,
    /// Protected files that have changed. They were checked as they were at the start.
    pub changed_checks: Vec<String>,
    pub concerns: Vec<Concern>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Subject {
    Run {
        stamp: Stamp,
        commit: CommitId,
    },
    Work {
        base: Option<CommitId>,
        /// The gate's agent was wanted, and no call could be had.
        #[serde(skip)]
        is_unread: bool,
    },
}

#[derive(Serialize)]
pub struct VerifiedDefinition {
    pub id: DefinitionId,
    pub title: String,
    state: CheckState,
    pub gap: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
enum CheckState {
    Pass,
    Fail,
    /// It needs a judge.
    Skipped,
}

impl VerifiedDefinition {
    /// `result` is `None` if it was not checked, and holds the gap if it failed.
    pub fn new(Definition { id, title, .. }: &Definition, result: Option<Option<String>>) -> Self {
        let state = match result {
            Some(Some(_)) => CheckState::Fail,
            Some(None) => CheckState::Pass,
            None => CheckState::Skipped,
        };
        Self {
            id: id.clone(),
            title: title.clone(),
            state,
            gap: result.flatten().map(|it| it.trim_end().into()),
        }
    }
}

impl Verification {
    pub fn new(
        subject: Subject,
        definitions: Vec<VerifiedDefinition>,
        changed_checks: Vec<String>,
        concerns: Vec<Concern>,
    ) -> Self {
        let has = |state| definitions.iter().any(|it| it.state == state);
        let is_unread = matches!(subject, Subject::Work { is_unread: true, .. });
        let passed = has(CheckState::Pass) && !has(CheckState::Fail) && !is_unread;
        Self { subject, passed, definitions, changed_checks, concerns }
    }

    pub fn render(&self) -> String {
        let mut lines = Vec::new();
        for VerifiedDefinition { id, title, state, gap } in &self.definitions {
            let (mark, note) = match *state {
                CheckState::Pass => ("✓", ""),
                CheckState::Fail => ("✗", ""),
                CheckState::Skipped => ("·", " (needs a judge; not checked)"),
            };
            lines.push(format!("{mark} {id} {}{note}", text::one_line(title, 200)));
            lines.extend(gap.iter().flat_map(|gap| gap.lines()).map(|line| format!("    {line}")));
        }
        if !self.changed_checks.is_empty() {
            let files = text::one_line(&text::list(&self.changed_checks, 8), 700);
            lines.push(format!(
                "! protected files have changed, and were checked as they were at the start: {files}"
            ));
        }
        lines.extend(self.concerns.iter().map(|concern| format!("! concern: {concern}")));
        let count = |state| self.definitions.iter().filter(|it| it.state == state).count();
        let passing = count(CheckState::Pass);
        lines.push(match (&self.subject, passing + count(CheckState::Fail)) {
            (Subject::Run { stamp, .. }, 0) => {
                format!("\nNothing was verified: run {stamp} has no hard check.")
            }
            (Subject::Run { stamp, commit }, all) => {
                format!("\nHard checks of run {stamp} on {commit:.7}: {passing} of {all} pass.")
            }
            (_, 0) => {
                "\nNothing was checked: every definition needs a judge. `--gate agent` calls one."
                    .into()
            }
            (Subject::Work { base, is_unread }, all) => {
                let since = base.as_ref().map(|it| format!(" since {it:.7}")).unwrap_or_default();
                let unread = if *is_unread {
                    " A limit was reached before the gate, so no agent has read it."
                } else {
                    ""
                };
                format!(
                    "\nThe work{since} meets {passing} of {}.{unread}",
                    text::count(all, "definition")
                )
            }
        });
        text::printable(&lines.join("\n"))
    }
}
