//! The modes that get findings from an agent, and give them as text, as JSON or as a patch.

use std::io::{IsTerminal, Write, stderr, stdin, stdout};
use std::path::Path;

use clap::ArgMatches;
use donewhen_shared::cancel::Cancel;
use donewhen_shared::settings::{NeededCommands, Settings};
use donewhen_shared::{Context, Result, text};
use serde_json::json;

use super::args::RetroArgs;
use super::review::FindingReview;
use crate::analyst::{Analysis, Analyst};
use crate::edit::{Edit, Patch};
use crate::finding::RetroFinding;
use crate::loaded_run::LoadedRun;
use crate::replay::Replayer;
use crate::store::RetroStore;
use crate::view::{
    self, terminal::confirm, terminal::print, terminal::show_status, terminal::wrap,
};

pub struct AnalyseCommand {
    pub run: LoadedRun,
    pub store: RetroStore,
    /// Whether the current folder is the project's root.
    pub in_root: bool,
}

impl AnalyseCommand {
    pub fn execute(&self, args: &RetroArgs, flags: &ArgMatches, cancel: &Cancel) -> Result<()> {
        let (run, stamp) = (&self.run, &self.run.facts.stamp);
        if let Some(edits) = self.store.kept_edits(&run.record).filter(|_| args.patch) {
            show_status("These are the edits that you kept; run `retro` to choose again.");
            return self.print_patch(&edits);
        }
        let settings = Settings::load(flags, &run.repo.env, Some(&run.repo.root))?;
        let settings = settings.approved(NeededCommands::Agents, |it| Ok(confirm(it)))?;
        let earlier = self.store.retros().into_iter().filter(|it| it.stamp != *stamp).collect();
        let mut analyst = Analyst::new(run, &settings, earlier, cancel, show_status)?;
        let Analysis { mut findings, dropped } = analyst.analyse()?;
        if let Some(message) = view::findings::dropped(&dropped) {
            show_status(&message);
        }
        or_warn(self.store.save_findings(stamp, findings.clone()));
        if args.patch {
            findings.iter().flat_map(|it| &it.edit_refused).for_each(|why| show_status(why));
            return self.print_patch(&edits_of(&findings));
        }
        let (time_limit, settings) = (args.replay_time, settings.run.clone());
        let mut replayer =
            Replayer { run, time_limit, settings, cancel, show_status, scratch: None };
        if !args.json {
            return self.print_findings(FindingReview { run, analyst, replayer, cancel }, findings);
        }
        for finding in &mut findings {
            finding.replay = replayer.replay(&finding.edit)?;
        }
        let patch = Some(self.patch(&edits_of(&findings))?.bytes).filter(|it| !it.is_empty());
        let path = patch.and_then(|patch| or_warn(self.store.save_patch(stamp, &patch)));
        let result = json!({
            "facts": run.facts, "findings": findings, "dropped": dropped.len(),
            "patch": path.map(|it| it.display().to_string()), "cost_usd": analyst.caller.cost().usd,
        });
        print(&result.to_string());
        Ok(())
    }

    fn print_patch(&self, edits: &[Edit]) -> Result<()> {
        let mut patch = self.patch(edits)?.bytes;
        if patch.is_empty() {
            show_status("There is no edit, so the patch is empty.");
        }
        // A pipe must get the exact bytes, or the patch would not apply.
        if stdout().is_terminal() {
            patch = text::printable(&String::from_utf8_lossy(&patch)).into();
        }
        match stdout().write_all(&patch).and_then(|()| stdout().flush()) {
            Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
            written => written.context("print the patch"),
        }
    }

    /// On a terminal the user chooses which findings to keep. Otherwise all are kept.
    fn print_findings(&self, mut review: FindingReview, findings: Vec<RetroFinding>) -> Result<()> {
        let (total, stamp) = (findings.len(), &self.run.facts.stamp);
        let (mut summary, mut edits) = (String::new(), edits_of(&findings));
        if total == 0 {
            summary += "No findings.";
        } else if stdin().is_terminal() && stdout().is_terminal() && stderr().is_terminal() {
            let (kept, undecided) = review.ask_about_each(findings);
            if undecided.len() < total {
                or_warn(self.store.save_kept_edits(&self.run.record, edits_of(&kept)));
            }
            or_warn(self.store.save_findings(stamp, [kept.clone(), undecided].concat()));
            summary += &format!("You kept {} of {}.", kept.len(), text::count(total, "finding"));
            edits = edits_of(&kept);
        } else {
            for (number, finding) in (1..).zip(&findings) {
                review.show(finding, &format!("{number} of {total}"))?;
            }
        }
        if let Some(cost) = review.analyst.caller.cost().usd {
            summary += &format!(" This retro cost {}.", text::dollars(cost));
        }
        self.print_how_to_apply(summary, &self.patch(&edits)?)
    }

    fn print_how_to_apply(&self, mut summary: String, patch: &Patch) -> Result<()> {
        if patch.bytes.is_empty() {
            print(&format!("\n{}", wrap("", &(summary + " There is no edit to apply."))));
            return Ok(());
        }
        let saved = self.store.save_patch(&self.run.facts.stamp, &patch.bytes);
        let path = saved.map_err(|error| error.hint("`retro --patch` prints the patch instead"))?;
        if patch.restores_brief {
            summary += &format!(" The patch brings back {}, amended.", self.run.files.brief_name);
        }
        summary += " Nothing has been changed. To make the edits:";
        let quoted = |path: &Path| text::shell_word(&path.to_string_lossy());
        let mut command = format!("git apply {}", quoted(&path));
        // Run from a subfolder, `git apply` silently skips the files outside that folder.
        if !self.in_root {
            command = format!("(cd {} && {command})", quoted(&self.run.repo.root));
        }
        print(&format!("\n{}\n  {command}", wrap("", &summary)));
        Ok(())
    }

    fn patch(&self, edits: &[Edit]) -> Result<Patch> {
        let patch = self.run.patch(edits)?;
        patch.left_out.iter().for_each(|why| show_status(why));
        Ok(patch)
    }
}

fn edits_of(findings: &[RetroFinding]) -> Vec<Edit> {
    findings.iter().filter_map(RetroFinding::edit).cloned().collect()
}

/// A failure to save is only a warning, so that the user still sees the findings they paid for.
fn or_warn<T>(result: Result<T>) -> Option<T> {
    result.inspect_err(|error| show_status(&format!("warning: {}", error.message))).ok()
}
