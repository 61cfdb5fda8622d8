//! A finding as the agent wrote it, and the verification of its quotation and its edit.

use donewhen_shared::text;
use schemars::JsonSchema;
use serde::Deserialize;
use strum::VariantNames;

use crate::edit::Edit;
use crate::facts::Spending;
use crate::finding::{Impact, RetroFinding, RootCause};
use crate::loaded_run::LoadedRun;
use crate::prompt::AnalystPrompt;

// The schema asks for enums, but any text is read, so that one bad finding does not lose the rest.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ProposedFinding {
    #[schemars(with = "RootCause")]
    cause: String,
    #[schemars(with = "Impact")]
    severity: String,
    summary: String,
    quote: String,
    file: String,
    old: String,
    new: String,
}

/// Why a proposed finding is not shown. `Display` completes "Dropped 2 findings …".
#[derive(Clone, Copy, PartialEq, strum::Display, strum::VariantArray)]
pub enum DropReason {
    #[strum(to_string = "whose quotation is not in what the agent was given")]
    QuoteNotFound,
    #[strum(to_string = "with no summary, or not exactly one cause")]
    Malformed,
}

impl ProposedFinding {
    /// Returns the cause, or tells the agent what is wrong with the finding's form.
    pub fn validate(&self) -> Result<RootCause, String> {
        let cause = self.cause.trim().parse().map_err(|_| {
            let (given, causes) = (text::one_line(&self.cause, 40), RootCause::VARIANTS.join(", "));
            format!("a cause is \"{given}\", and must be exactly one of {causes}")
        })?;
        if self.summary.trim().is_empty() {
            return Err("a finding has no summary".into());
        }
        Ok(cause)
    }

    pub fn verify(
        self,
        run: &LoadedRun,
        prompt: &AnalystPrompt,
    ) -> Result<RetroFinding, DropReason> {
        let cause = self.validate().map_err(|_| DropReason::Malformed)?;
        let excerpt = prompt.find_quote(&self.quote).ok_or(DropReason::QuoteNotFound)?;
        let file = self.file.trim().trim_start_matches("./").to_owned();
        let [old, new] = [self.old, self.new].map(|it| it.replace("\r\n", "\n"));
        let (has_edit, name) = (!old.is_empty() || !new.is_empty(), text::one_line(&file, 100));
        let edit = Edit { file, old, new };
        let refusal =
            run.try_edit(&edit).err().map(|why| format!("The agent's edit ({name}) {why}."));
        let state = &run.record.state;
        let words: Vec<_> = self.summary.split(|c: char| !c.is_ascii_alphanumeric()).collect();
        let named: Vec<_> =
            state.ids().filter(|id| words.contains(&id.as_str())).cloned().collect();
        let definitions = if named.is_empty() { excerpt.definitions } else { named };
        let spent = match excerpt.spent {
            None if !definitions.is_empty() => Spending::of(state, &definitions, |_| true),
            spent => spent.unwrap_or_default(),
        };
        Ok(RetroFinding {
            cause,
            severity: self.severity.trim().parse().unwrap_or(Impact::Medium),
            summary: text::one_line(&self.summary, 600),
            quote: text::clip(text::printable(&self.quote).trim(), 1000),
            source: excerpt.source,
            edit: if refusal.is_none() { edit } else { Edit::default() },
            edit_refused: refusal.filter(|_| has_edit),
            share: run.facts.share(&spent),
            definitions,
            spent,
            seen_in: Vec::new(),
            replay: None,
        })
    }
}
