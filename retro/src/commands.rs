//! The modes. Each returns the exit code.

use std::io::{IsTerminal, Write};
use std::time::Duration;

use clap::ArgMatches;
use donewhen_shared::cancel::Cancel;
use donewhen_shared::env::Env;
use donewhen_shared::git::Repo;
use donewhen_shared::process::{Interrupt, Runner};
use donewhen_shared::record::Record;
use donewhen_shared::settings::Settings;
use donewhen_shared::{Context, Error, Result, text};
use serde_json::json;

use crate::across::{self, Across};
use crate::analyst::{Analyst, Findings};
use crate::conversation;
use crate::edit::Edit;
use crate::facts::Facts;
use crate::finding::Finding;
use crate::memory::Memory;
use crate::study::{Patch, Study};
use crate::view;

pub fn dispatch(args: &ArgMatches) -> Result<u8> {
    let folder = std::env::current_dir().context("find the current folder")?;
    let env = Env::new(std::env::vars_os());
    let repo = Repo::discover(&folder, &env, &Runner::for_this_program()?)?;
    if args.get_flag("all") {
        return all_runs(args, &repo);
    }
    let record = Record::find(&repo, args.get_one::<String>("stamp").map(String::as_str))?;
    let facts = Facts::of(&record.entries, &record.state);
    if !args.get_flag("json") && !args.get_flag("patch") {
        let gap = if args.get_flag("facts") { "" } else { "\n" };
        view::print(&(view::facts::page(&facts) + gap));
    }
    if args.get_flag("facts") {
        if args.get_flag("json") {
            view::print(&json!({"facts": facts, "findings": []}).to_string());
        }
        return Ok(0);
    }
    let interrupt = Interrupt::listen()?;
    let (memory, in_root) = (Memory::of(&repo)?, folder == repo.root);
    let study = Study::new(repo, record, facts)?;
    let outcome = Retro { args, study: &study, memory, cancel: &interrupt.cancel, in_root }.run();
    interrupt.exit_code().map_or(outcome.map(|()| 0), Ok)
}

fn all_runs(args: &ArgMatches, repo: &Repo) -> Result<u8> {
    let across = Across::read(repo)?;
    if across.runs.is_empty() {
        // Says that there is none, or what is wrong with the latest.
        Record::find(repo, None)?;
    }
    let retros = Memory::of(repo).ok().filter(|_| !args.get_flag("facts")).map(|it| it.retros());
    let findings = across::merge(retros.unwrap_or_default());
    view::print(&match args.get_flag("json") {
        true => json!({"facts": across, "findings": findings}).to_string(),
        false => view::across::page(&across, &findings),
    });
    Ok(0)
}

struct Retro<'a> {
    args: &'a ArgMatches,
    study: &'a Study,
    memory: Memory,
    cancel: &'a Cancel,
    in_root: bool,
}

impl Retro<'_> {
    fn run(&self) -> Result<()> {
        let Study { repo, record, facts, .. } = self.study;
        let choice = self.memory.choice(&facts.stamp, &record.commit);
        if let Some(edits) = choice.filter(|_| self.args.get_flag("patch")) {
            view::say("These are the edits that you kept; `retro` asks afresh.");
            return self.print_patch(&edits);
        }
        let settings = Settings::load(self.args, &repo.env, Some(&repo.root))?;
        let mut earlier = self.memory.retros();
        earlier.retain(|it| it.stamp != facts.stamp);
        let time = self.args.get_one::<Duration>("replay-time").copied().unwrap_or_default();
        let mut analyst = Analyst::new(self.study, &settings, earlier, time, self.cancel)?;
        let findings = analyst.findings()?;
        view::say(&view::findings::dropped(&findings.dropped));
        self.remember(findings.ranked.clone());
        if self.args.get_flag("patch") {
            findings.ranked.iter().flat_map(|it| &it.edit_refused).for_each(|why| view::say(why));
            self.print_patch(&edits(&findings.ranked))
        } else if self.args.get_flag("json") {
            self.print_json(&mut analyst, findings)
        } else {
            self.go_through(&mut analyst, findings.ranked)
        }
    }

    fn print_patch(&self, edits: &[Edit]) -> Result<()> {
        let patch = self.patch(edits)?;
        if patch.bytes.is_empty() {
            view::say("There is no edit, so the patch is empty.");
        }
        let mut stdout = std::io::stdout();
        // The lines around an edit are the files' own, and a pipe must get them as they are.
        let bytes = match stdout.is_terminal() {
            true => text::printable(&String::from_utf8_lossy(&patch.bytes)).into(),
            false => patch.bytes,
        };
        match stdout.write_all(&bytes).and_then(|()| stdout.flush()) {
            Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
            written => written.context("print the patch"),
        }
    }

    fn print_json(&self, analyst: &mut Analyst, mut findings: Findings) -> Result<()> {
        findings.ranked.iter_mut().try_for_each(|finding| analyst.replay(finding))?;
        let patch = self.patch(&edits(&findings.ranked))?;
        let saved = (!patch.bytes.is_empty())
            .then(|| self.memory.save_patch(&self.study.facts.stamp, &patch.bytes));
        let result = json!({
            "facts": self.study.facts,
            "findings": findings.ranked,
            "dropped": findings.dropped.len(),
            "patch": saved.and_then(or_warn).map(|path| path.to_string_lossy().into_owned()),
            "cost_usd": analyst.caller.cost_usd(),
        });
        view::print(&result.to_string());
        Ok(())
    }

    fn go_through(&self, analyst: &mut Analyst, mut findings: Vec<Finding>) -> Result<()> {
        let (all, study) = (findings.len(), self.study);
        let attended = std::io::stdin().is_terminal()
            && std::io::stdout().is_terminal()
            && std::io::stderr().is_terminal();
        let mut closing = if all == 0 { "No findings.".to_owned() } else { String::new() };
        if attended && all > 0 {
            let decisions = conversation::hold(study, analyst, findings, self.cancel);
            if decisions.kept.len() + decisions.dropped > 0 {
                let kept = edits(&decisions.kept);
                or_warn(self.memory.keep(&study.facts.stamp, &study.record.commit, kept));
            }
            self.remember([&decisions.kept[..], &decisions.undecided].concat());
            findings = decisions.kept;
            closing = format!("You kept {} of {}.", findings.len(), text::count(all, "finding"));
        } else {
            for (number, finding) in (1..).zip(&mut findings) {
                view::print(&view::findings::proposal(
                    study,
                    finding,
                    &format!("{number} of {all}"),
                ));
                analyst.replay(finding)?;
                view::print(&view::findings::evidence(finding));
            }
        }
        if let Some(cost) = analyst.caller.cost_usd() {
            closing += &format!(" This retro cost {}.", text::dollars(cost));
        }
        self.close(&closing, &edits(&findings))
    }

    fn close(&self, closing: &str, edits: &[Edit]) -> Result<()> {
        let patch = self.patch(edits)?;
        let paragraph = |words: &str| view::print(&format!("\n{}", view::wrap("", words)));
        if patch.bytes.is_empty() {
            paragraph(&format!("{closing} There is no edit to apply."));
            return Ok(());
        }
        let path = self
            .memory
            .save_patch(&self.study.facts.stamp, &patch.bytes)
            .map_err(|error| Error::hint(error, "`retro --patch` prints the patch instead"))?;
        let brief = &self.study.targets.brief;
        let back = format!(" The patch brings back {brief}, amended.");
        let back = if patch.restores_brief { back.as_str() } else { "" };
        paragraph(&format!("{closing}{back} Nothing has been changed. To make the edits:"));
        let word = |path: &std::path::Path| text::shell_word(&path.to_string_lossy());
        let apply = format!("git apply {}", word(&path));
        // From a folder below the root, git would pass over the files above it in silence.
        view::print(&match self.in_root {
            true => format!("  {apply}"),
            false => format!("  (cd {} && {apply})", word(&self.study.repo.root)),
        });
        Ok(())
    }

    fn patch(&self, edits: &[Edit]) -> Result<Patch> {
        let patch = self.study.patch(edits)?;
        patch.left_out.iter().for_each(|why| view::say(why));
        Ok(patch)
    }

    fn remember(&self, findings: Vec<Finding>) {
        or_warn(self.memory.remember(&self.study.facts.stamp, findings));
    }
}

fn edits(findings: &[Finding]) -> Vec<Edit> {
    findings.iter().filter_map(Finding::edit).cloned().collect()
}

/// Findings that were paid for are not lost to a full disk.
fn or_warn<T>(result: Result<T>) -> Option<T> {
    result.inspect_err(|error| view::say(&format!("warning: {}", error.message))).ok()
}
