//! Shows the findings one at a time, and asks the user to keep, drop or object to each.

use std::io::BufRead;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use donewhen_shared::cancel::Cancel;
use donewhen_shared::{Result, text};

use crate::analyst::{Analysis, Analyst};
use crate::edit::PendingEdits;
use crate::finding::RetroFinding;
use crate::loaded_run::LoadedRun;
use crate::replay::Replayer;
use crate::view::{self, terminal::print, terminal::show_status, terminal::write_stderr};

const QUESTION: &str = "[k]eep, [d]rop, [q]uit, or say what is wrong with it: ";

#[derive(Debug, PartialEq)]
enum UserDecision {
    Keep,
    Drop,
    Quit,
    Objection(String),
}

pub struct FindingReview<'a> {
    pub run: &'a LoadedRun,
    pub analyst: Analyst<'a>,
    pub replayer: Replayer<'a>,
    pub cancel: &'a Cancel,
}

impl FindingReview<'_> {
    /// Prints the finding and then, if its edit changes a check, the replay.
    pub fn show(&mut self, finding: &RetroFinding, position: &str) -> Result<()> {
        print(&view::findings::finding(self.run, finding, position));
        if let Some(replay) = self.replayer.replay(&finding.edit)? {
            print(&view::findings::replay(&replay));
        }
        Ok(())
    }

    /// Returns the findings that the user kept, and those that were left when the user quit. This
    /// never fails, so that an error cannot lose what was kept before it.
    pub fn ask_about_each(
        &mut self,
        findings: Vec<RetroFinding>,
    ) -> (Vec<RetroFinding>, Vec<RetroFinding>) {
        let (total, input, mut kept) = (findings.len(), read_stdin_lines(), Vec::new());
        let mut remaining = findings.into_iter();
        for (number, mut finding) in (1..).zip(remaining.by_ref()) {
            match self.discuss(&mut finding, &format!("{number} of {total}"), &kept, &input) {
                Ok(UserDecision::Keep) => kept.push(finding),
                Ok(UserDecision::Drop) => {}
                _ => return (kept, std::iter::once(finding).chain(remaining).collect()),
            }
        }
        (kept, Vec::new())
    }

    /// Has the agent revise the finding after each objection. The only error is an interruption.
    fn discuss(
        &mut self,
        finding: &mut RetroFinding,
        position: &str,
        kept: &[RetroFinding],
        input: &Receiver<String>,
    ) -> Result<UserDecision> {
        let mut objections = Vec::new();
        self.show(finding, position)?;
        loop {
            match (self.ask(input), self.conflict(finding, kept)) {
                (UserDecision::Objection(words), _) => objections.push(words),
                (UserDecision::Keep, Some(why)) => {
                    show_status(&format!("After those that you kept, this edit {why}."));
                    continue;
                }
                (decision, _) => return Ok(decision),
            }
            match self.analyst.revise(finding, &objections) {
                Err(error) if self.cancel.is_set() => return Err(error),
                Err(error) => write_stderr(&(error.render() + "\n")),
                Ok(Analysis { findings, dropped }) => {
                    if let Some(revised) = findings.into_iter().next() {
                        *finding = revised;
                        self.show(finding, &format!("{position}, revised"))?;
                    } else if let Some(message) = view::findings::dropped(&dropped) {
                        show_status(&message);
                        show_status("So the finding stands as it was.");
                    } else {
                        show_status("The agent withdraws this finding.");
                        return Ok(UserDecision::Drop);
                    }
                }
            }
        }
    }

    /// Why the finding's edit cannot be made after the edits that were kept, if it cannot.
    fn conflict(&self, finding: &RetroFinding, kept: &[RetroFinding]) -> Option<String> {
        let mut edits = kept.iter().filter_map(RetroFinding::edit).chain([finding.edit()?]);
        let mut pending = PendingEdits::new(&self.run.files);
        edits.find_map(|edit| pending.apply(edit).err())
    }

    /// Ctrl-C and Ctrl-D both mean `Quit`.
    fn ask(&self, input: &Receiver<String>) -> UserDecision {
        let question = format!("\n{}", console::style(QUESTION).for_stderr().bold());
        write_stderr(&question);
        while !self.cancel.is_set() {
            match input.recv_timeout(Duration::from_millis(50)).map(|it| parse_decision(&it)) {
                Ok(Some(decision)) => return decision,
                Ok(None) => {
                    show_status("Type k, d or q, or an objection of two words or more.");
                    write_stderr(&question);
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        write_stderr("\n");
        UserDecision::Quit
    }
}

/// Reads in another thread, because a signal does not interrupt a read from stdin.
fn read_stdin_lines() -> Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut lines = std::io::stdin().lock().split(b'\n').map_while(std::io::Result::ok);
        lines.try_for_each(|line| sender.send(String::from_utf8_lossy(&line).into_owned()))
    });
    receiver
}

/// One unknown word gives `None`, so that a typo costs neither an agent call nor a finding.
fn parse_decision(line: &str) -> Option<UserDecision> {
    let line = text::one_line(line, 4000);
    match line.to_lowercase().trim_end_matches(['.', '!']) {
        "k" | "keep" | "keep it" | "y" | "yes" => Some(UserDecision::Keep),
        "d" | "drop" | "drop it" | "n" | "no" => Some(UserDecision::Drop),
        "q" | "quit" | "exit" => Some(UserDecision::Quit),
        // Not every language puts spaces between its words.
        words if words.contains(' ') || (!words.is_ascii() && words.chars().count() > 2) => {
            Some(UserDecision::Objection(line))
        }
        _ => None,
    }
}

#[test]
fn only_words_are_an_objection() {
    let objection = |words: &str| Some(UserDecision::Objection(words.into()));
    for (typed, wanted) in [
        (" K\r", Some(UserDecision::Keep)),
        ("Drop it.", Some(UserDecision::Drop)),
        ("", None),
        ("kep", None),
        ("\x1b[A", None),
        ("no, we use pnpm", objection("no, we use pnpm")),
        ("原因が違う", objection("原因が違う")),
    ] {
        assert_eq!(parse_decision(typed), wanted, "{typed}");
    }
}
