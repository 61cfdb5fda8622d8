//! Asks an agent for findings, and for a revised finding when the user objects.

mod proposed;

use std::cell::Cell;

use donewhen_shared::agent::{AgentTask, Agents, CallProgress, Caller};
use donewhen_shared::cancel::Cancel;
use donewhen_shared::role::Role;
use donewhen_shared::settings::Settings;
use donewhen_shared::{Error, Result, files, text};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::finding::RetroFinding;
use crate::loaded_run::LoadedRun;
use crate::prompt::AnalystPrompt;
use crate::store::StoredRetro;
pub use proposed::DropReason;
use proposed::ProposedFinding;

/// The limit on the prompt's excerpts, which is about forty thousand tokens.
const MOST_BYTES: usize = 120_000;
/// This is low on purpose, to leave part of a small `--context` for the skill and the reply.
const BYTES_PER_TOKEN: usize = 2;
const MOST_FINDINGS: usize = 20;

#[derive(Deserialize, JsonSchema)]
struct AnalystReply {
    findings: Vec<ProposedFinding>,
}

pub struct Analysis {
    /// The most important comes first.
    pub findings: Vec<RetroFinding>,
    pub dropped: Vec<DropReason>,
}

pub struct Analyst<'a> {
    pub caller: Caller,
    run: &'a LoadedRun,
    prompt: AnalystPrompt,
    earlier: Vec<StoredRetro>,
    show_status: fn(&str),
}

impl<'a> Analyst<'a> {
    /// `earlier` has the retros of other runs, newest first.
    pub fn new(
        run: &'a LoadedRun,
        settings: &Settings,
        earlier: Vec<StoredRetro>,
        cancel: &Cancel,
        show_status: fn(&str),
    ) -> Result<Self> {
        let agents = Agents::new(settings, &run.repo.env, &run.repo.runner).map_err(|error| {
            let hint = error.hint.iter().map(|it| format!("{it}\n")).collect::<String>();
            error.hint(format!("{hint}`retro --facts` needs no agent"))
        })?;
        agents.warnings().iter().for_each(|warning| show_status(warning));
        let context = settings.agents.context.map(|tokens| tokens as usize * BYTES_PER_TOKEN);
        let prompt =
            AnalystPrompt::new(run, &earlier, context.unwrap_or(MOST_BYTES).min(MOST_BYTES))?;
        Ok(Self { caller: Caller::new(agents, cancel), run, prompt, earlier, show_status })
    }

    pub fn analyse(&mut self) -> Result<Analysis> {
        (self.show_status)("Reading the run…");
        self.ask(None)
    }

    /// `objections` has all that the user said about the finding. No finding back means withdrawn.
    pub fn revise(&mut self, finding: &RetroFinding, objections: &[String]) -> Result<Analysis> {
        (self.show_status)("Revising…");
        self.ask(Some((finding, &text::clip(&objections.join("\n"), 4000))))
    }

    fn ask(&mut self, objection: Option<(&RetroFinding, &str)>) -> Result<Analysis> {
        // The agent works in an empty folder, in case it runs a command although it has no need to.
        let folder = files::temporary_folder()?;
        let prompt = self.prompt.render(objection)?;
        let task = AgentTask::new(Role::Retro, folder.path(), self.run.repo.env.clone(), prompt);
        // Only the first reply is sent back for a malformed finding. A second keeps its valid ones.
        let may_reject = Cell::new(true);
        let fault = |reply: &AnalystReply| {
            reply.findings.iter().find_map(|it| it.validate().err()).filter(|_| may_reject.take())
        };
        let show_progress = |progress: CallProgress| {
            if let CallProgress::Notice(notice) = progress {
                (self.show_status)(notice);
            }
        };
        let reply = self.caller.ask(&task, fault, &show_progress)?.map_err(|why| {
            Error::failed(format!("the agent twice gave no usable findings: {why}"))
                .hint("try again, or try another --model; `retro --facts` needs no agent")
        })?;
        let (mut findings, mut dropped) = (Vec::<RetroFinding>::new(), Vec::new());
        for proposed in reply.findings.into_iter().take(10 * MOST_FINDINGS) {
            match proposed.verify(self.run, &self.prompt) {
                // Small models often give the same finding twice.
                Ok(new) if findings.iter().any(|it| it.as_proposed() == new.as_proposed()) => {}
                Ok(new) => findings.push(self.mark_repeats(new)),
                Err(reason) => dropped.push(reason),
            }
        }
        findings.sort_by(RetroFinding::rank);
        findings.truncate(MOST_FINDINGS);
        Ok(Analysis { findings, dropped })
    }

    fn mark_repeats(&self, finding: RetroFinding) -> RetroFinding {
        let has_it =
            |retro: &&StoredRetro| retro.findings.iter().any(|it| finding.is_repeat_of(it));
        let seen_in = self.earlier.iter().filter(has_it).map(|it| it.stamp.clone()).collect();
        RetroFinding { seen_in, ..finding }
    }
}
