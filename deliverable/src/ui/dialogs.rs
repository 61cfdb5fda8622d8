//! The questions and menus of the interview and of drafting: [`Ui`] as their [`User`].

use std::path::Path;
use std::process::Command;

use console::Style;
use donewhen_shared::{Context, Result, text};

use super::ask::{InputMode, Ui};
use super::menu::{Menu, YES};
use super::output::{eprint, paragraph, spinner};
use super::show;
use crate::draft::BriefDraft;
use crate::drafting::{ApprovalReply, ApprovalRequest, InterviewReply, User, about};
use crate::dry_run::{DryRun, Spinner};
use crate::notes::{Notes, Question, Shortcut};

/// The last items of a question's menu, unless the interviewer has translated them.
const LABELS: [&str; 3] = ["Type my own answer", "Go back", "Enough, write the brief"];
const BACK: &[&str] = &["back", "go back", "retour"];
const ENOUGH: &[&str] = &["enough", "assez", "ça suffit"];
const ACCEPT: &[&str] = &["accept", "y", "yes", "ok", "oui"];
const STOP: &[&str] = &["stop", "quit", "n", "no", "non"];
const WHY_RUN: &str = "They run as you, in a throw-away checkout, to show that each check works.";

impl User for Ui {
    fn is_attended(&self) -> bool {
        self.mode != InputMode::Unattended
    }

    fn say(&self, message: &str) {
        eprint(&paragraph(Style::new(), "", message));
    }

    fn warn(&self, message: &str) {
        eprint(&paragraph(Style::new().yellow(), "! ", message));
    }

    fn spin(&self, label: &str) -> Spinner {
        spinner(label)
    }

    fn show_brief(&self, draft: &BriefDraft, dry_run: &DryRun) {
        eprint(&format!("\n{}\n", show::brief(&draft.parse(), dry_run)));
        if !dry_run.checks.is_empty() {
            self.say("The checks were tried on today's code. The job is to turn red into green.");
        }
        for problem in &dry_run.problems {
            self.warn(&about(problem.definition.as_deref(), &problem.message));
            eprint(&paragraph(Style::new(), "  fix: ", &problem.fix));
        }
    }

    fn show_shortcuts(&self, shortcuts: &[Shortcut]) {
        for build in shortcuts.chunk_by(|a, b| a.lines == b.lines) {
            eprint(&format!("\n{}", show::wrong_build(build)));
        }
        if !shortcuts.is_empty() {
            eprint("");
        }
    }

    fn show_command(&self, label: &str, source: &str) {
        eprint(&format!("\n{}", show::command(label, source)));
    }

    fn show_diff(&self, before: &BriefDraft, after: &BriefDraft) {
        eprint(&format!("\n{}", show::diff(before, after)));
    }

    fn answer(&self, question: &Question, notes: &Notes) -> Result<InterviewReply> {
        use InterviewReply::{Answer, AskAgain, Back, Enough};
        let [words, why] = [&question.question, &question.why].map(|it| text::one_line(it, 600));
        let options: Vec<_> = question.options.iter().map(|it| text::one_line(it, 400)).collect();
        let recommended = question.recommended.unwrap_or(0);
        if !self.is_attended() {
            let option = options.get(recommended).filter(|_| !question.is_open());
            let answer = option.map_or("The drafter decides.", String::as_str);
            self.show_question(&words, "");
            self.show_answer(answer);
            return Ok(Answer(answer.into()));
        }
        if question.is_open() {
            self.show_question(&words, &why);
            return self.read().map(typed_reply);
        }
        let is_usable = |label: &String| (1..=60).contains(&label.trim().len());
        let [own, back, enough] = match &question.menu[..] {
            labels @ [a, b, c] if labels.iter().all(is_usable) => [a, b, c].map(String::as_str),
            _ => LABELS,
        };
        let mut menu = Menu { why: &why, recommended, ..Menu::new(&words) };
        menu = options.iter().fold(menu, |menu, it| menu.item(Answer(it.clone()), it, &[]));
        menu = menu.item(AskAgain, &format!("{own}…"), &[]);
        menu = if notes.answers.is_empty() { menu } else { menu.item(Back, back, BACK) };
        menu = if notes.has_goal() { menu.item(Enough, enough, ENOUGH) } else { menu };
        self.choose_or_type(&menu, "Your answer?", typed_reply)
    }

    fn decide(&self, request: ApprovalRequest) -> Result<ApprovalReply> {
        use ApprovalReply::{Accept, Change, Edit, Retry, Stop};
        let run = |it| Menu { why: WHY_RUN, ..Menu::new(it) }.item(Accept, "Yes, run them", YES);
        let menu = match request {
            ApprovalRequest::FirstCommands => run("Try these commands now?"),
            ApprovalRequest::ChangedCommands => run("Try these changed commands too?"),
            ApprovalRequest::SoundBrief => {
                Menu::new("Is this what done means?").item(Accept, "Yes, accept it", ACCEPT)
            }
            ApprovalRequest::UnsoundBrief { passes_lint } => {
                let menu = Menu::new("A run would fail on this brief. What now?");
                let menu = menu.item(Retry, "Try the checks again, then the drafter", &["retry"]);
                if passes_lint {
                    menu.item(Accept, "Accept it as it is", &["accept"])
                } else {
                    menu
                }
            }
        };
        let menu = menu
            .item(Change(String::new()), "Ask for a change…", &["change"])
            .item(Edit, &format!("Edit the brief in {}", self.editor), &["edit"])
            .item(Stop, "Stop here, and keep the draft for later", STOP);
        match self.choose_or_type(&menu, "What should change?", Change)? {
            Change(change) if change.is_empty() => self.decide(request),
            reply => Ok(reply),
        }
    }

    fn edit(&self, draft: &BriefDraft, path: &Path) -> Result<Option<BriefDraft>> {
        // The editor needs the terminal, which a process that `Runner` starts does not get.
        let mut command = Command::new("sh");
        command.args(["-c", &format!("{} \"$@\"", self.editor), "sh"]).arg(path);
        let status = command.status().context("start the editor")?;
        let editor = text::one_line(&self.editor, 60);
        match BriefDraft::read(path) {
            Ok(new) if new != *draft && !new.text.trim().is_empty() => return Ok(Some(new)),
            Ok(_) if status.success() => self.say("Nothing changed."),
            Ok(_) => self.warn(&format!("`{editor}` failed; set EDITOR.")),
            Err(error) => {
                self.warn(&error.render());
                if self.confirm("Edit it again?", "No, drop my edit", "Yes")? {
                    return self.edit(draft, path);
                }
            }
        }
        Ok(None)
    }
}

fn typed_reply(words: String) -> InterviewReply {
    match words.to_lowercase().trim_end_matches(['.', '!', ' ']) {
        "" => InterviewReply::AskAgain,
        word if BACK.contains(&word) => InterviewReply::Back,
        word if ENOUGH.contains(&word) => InterviewReply::Enough,
        _ => InterviewReply::Answer(words),
    }
}
