//! Asking a fresh agent for findings, and for a revised one when the user objects.

use std::cell::Cell;
use std::time::Duration;

use donewhen_shared::agent::Agents;
use donewhen_shared::agent::{AgentTask, CallProgress, Caller};
use donewhen_shared::cancel::Cancel;
use donewhen_shared::role::Role;
use donewhen_shared::settings::{self, Settings};
use donewhen_shared::{Context, Error, Result, skills, text};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::dossier::{Dossier, Passage};
use crate::finding::{Claim, Dropped, Finding};
use crate::memory::Remembered;
use crate::replay::Replayer;
use crate::study::Study;
use crate::view;

const SKILL: &str = include_str!("../skills/retro.md");
/// Bytes of dossier: some forty thousand tokens.
const ROOM: usize = 120_000;
/// Few enough to leave the rest of a small `--context` for the skill and the reply.
const BYTES_PER_TOKEN: usize = 2;
const MOST_FINDINGS: usize = 20;
const MOST_EARLIER: usize = 10;

#[derive(Deserialize, JsonSchema)]
struct Reply {
    findings: Vec<Claim>,
}

#[derive(Default)]
pub struct Findings {
    /// Best first.
    pub ranked: Vec<Finding>,
    pub dropped: Vec<Dropped>,
}

pub struct Analyst<'a> {
    study: &'a Study,
    pub caller: Caller,
    skill: String,
    dossier: Dossier,
    earlier: Vec<Remembered>,
    replayer: Replayer<'a>,
}

impl<'a> Analyst<'a> {
    /// `earlier` are the retros of other runs, newest first.
    pub fn new(
        study: &'a Study,
        settings: &Settings,
        earlier: Vec<Remembered>,
        replay_time: Duration,
        cancel: &Cancel,
    ) -> Result<Self> {
        let repo = &study.repo;
        let agents = Agents::new(settings, &repo.env, &repo.runner).map_err(|error| {
            let hint = error.hint.iter().map(|it| format!("{it}\n")).collect::<String>();
            error.hint(format!("{hint}`retro --facts` needs no agent"))
        })?;
        agents.warnings().iter().for_each(|warning| view::say(warning));
        let context = settings.agents.context.map(|tokens| tokens as usize);
        let room = context.map_or(ROOM, |tokens| ROOM.min(tokens * BYTES_PER_TOKEN));
        let setup_timeout = settings.run.setup_timeout;
        Ok(Self {
            study,
            caller: Caller::new(agents, cancel),
            skill: skills::load(&repo.root, Role::Retro, SKILL)?,
            dossier: Dossier::compile(study, room)?,
            earlier,
            replayer: Replayer::new(study, replay_time, setup_timeout, cancel),
        })
    }

    pub fn findings(&mut self) -> Result<Findings> {
        self.ask("Reply with the findings.", "Reading the run")
    }

    /// Nothing, if the agent withdraws it. `objections` are all that the user has said of it.
    pub fn revise(&mut self, finding: &Finding, objections: &[String]) -> Result<Findings> {
        let said = text::clip(&objections.join("\n"), 4000);
        self.dossier.admit(Passage::new("your objection", &said));
        let refusal = finding.edit_refused.as_ref().map(|why| format!("{why}\n\n"));
        let task = format!(
            "The user was shown this finding:\n{}\n{}The user objects, and knows the project better \
             than you do. You may quote this:\n{}\nReply with that one finding, revised, or with none \
             if it does not stand.",
            text::fenced("json", &finding.as_claim().to_string()),
            refusal.unwrap_or_default(),
            text::fenced("", &said),
        );
        self.ask(&task, "Revising")
    }

    /// Tries the finding's edit on the run's rounds, if it changes a hard check.
    pub fn replay(&mut self, finding: &mut Finding) -> Result<()> {
        finding.replay = finding.edit().map(|it| self.replayer.of(it)).transpose()?.flatten();
        Ok(())
    }

    fn ask(&mut self, task: &str, doing: &str) -> Result<Findings> {
        // An agent that runs a command anyway finds itself nowhere near the project.
        let folder = tempfile::tempdir().context("make a temporary folder")?;
        let request = AgentTask::new(
            Role::Retro,
            folder.path(),
            self.study.repo.env.clone(),
            self.prompt(task),
        );
        // Of a second reply, the sound findings are taken.
        let first = Cell::new(true);
        let fault =
            |reply: &Reply| reply.findings.iter().find_map(Claim::fault).filter(|_| first.take());
        view::say(&format!("{doing}…"));
        let hear = |news: CallProgress| {
            if let CallProgress::Notice(notice) = news {
                view::say(notice);
            }
        };
        let reply = self.caller.ask(&request, fault, &hear)?.map_err(|why| {
            Error::failed(format!("the agent twice gave no usable findings: {why}"))
                .hint("try again, or try another --model; `retro --facts` needs no agent")
        })?;
        let mut findings = Findings::default();
        for claim in reply.findings.into_iter().take(10 * MOST_FINDINGS) {
            match claim.vet(self.study, &self.dossier) {
                Ok(finding) => findings.add(finding, &self.earlier),
                Err(why) => findings.dropped.push(why),
            }
        }
        findings.ranked.sort_by(Finding::rank);
        findings.ranked.truncate(MOST_FINDINGS);
        Ok(findings)
    }

    fn prompt(&self, task: &str) -> String {
        let mut earlier = Vec::new();
        for finding in self.earlier.iter().flat_map(|it| &it.findings) {
            let line = format!("- {}\n", text::one_line(&finding.summary, 300));
            if earlier.len() < MOST_EARLIER && !earlier.contains(&line) {
                earlier.push(line);
            }
        }
        if !earlier.is_empty() {
            earlier.insert(
                0,
                "Earlier retros found these, which is no evidence for this run:\n".into(),
            );
            earlier.push("\n".into());
        }
        format!(
            "{}\n\n{}# Your task\n\n{}An edit may be to {} (the brief); to {}/ROLE.md, which is added to \
             that role's skill and starts empty (the interviewer and the drafter write briefs); to {}; \
             or to the project's AGENTS.md or CLAUDE.md. A file that is not shown above is empty.\n\n\
             {task}\n",
            self.skill.trim_end(),
            self.dossier.text,
            earlier.concat(),
            self.study.targets.brief,
            skills::FOLDER,
            settings::PROJECT_FILE,
        )
    }
}

impl Findings {
    fn add(&mut self, mut finding: Finding, earlier: &[Remembered]) {
        let made_it = |retro: &&Remembered| retro.findings.iter().any(|it| it.is_like(&finding));
        finding.seen_in = earlier.iter().filter(made_it).map(|it| it.stamp.clone()).collect();
        // A small model repeats itself.
        if !self.ranked.iter().any(|it| it.as_claim() == finding.as_claim()) {
            self.ranked.push(finding);
        }
    }
}
