//! Going through the findings with the user, one at a time.

use std::io::Write;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use donewhen_shared::cancel::Cancel;

use crate::analyst::Analyst;
use crate::finding::Finding;
use crate::study::Study;
use crate::view;

const QUESTION: &str = "[k]eep, [d]rop, [q]uit, or say what is wrong with it: ";

#[derive(Default)]
pub struct Decisions {
    pub kept: Vec<Finding>,
    pub dropped: usize,
    /// Those that the user left before deciding on.
    pub undecided: Vec<Finding>,
}

#[derive(Debug, PartialEq)]
enum Answer {
    Keep,
    Drop,
    Quit,
    Objection(String),
}

struct Conversation<'a, 'b> {
    study: &'a Study,
    analyst: &'a mut Analyst<'b>,
    cancel: &'a Cancel,
    lines: Receiver<String>,
}

/// Never fails: whatever goes wrong, what was kept until then is still kept.
pub fn hold(
    study: &Study,
    analyst: &mut Analyst,
    findings: Vec<Finding>,
    cancel: &Cancel,
) -> Decisions {
    let mut conversation = Conversation { study, analyst, cancel, lines: typed_lines() };
    let (all, mut decisions) = (findings.len(), Decisions::default());
    let mut findings = (1..).zip(findings);
    for (number, mut finding) in findings.by_ref() {
        match conversation.discuss(&mut finding, &format!("{number} of {all}"), &decisions.kept) {
            Answer::Keep => decisions.kept.push(finding),
            Answer::Drop => decisions.dropped += 1,
            _ => {
                decisions.undecided.push(finding);
                break;
            }
        }
    }
    decisions.undecided.extend(findings.map(|(_, finding)| finding));
    decisions
}

impl Conversation<'_, '_> {
    fn discuss(&mut self, finding: &mut Finding, place: &str, kept: &[Finding]) -> Answer {
        let (mut objections, mut place_now, mut unseen) = (Vec::new(), place.to_owned(), true);
        loop {
            if std::mem::take(&mut unseen) {
                view::print(&view::findings::proposal(self.study, finding, &place_now));
                if self.analyst.replay(finding).is_err() {
                    return Answer::Quit;
                }
                view::print(&view::findings::evidence(finding));
            }
            match self.answer() {
                Answer::Objection(words) => objections.push(words),
                Answer::Keep => match self.clash(finding, kept) {
                    None => return Answer::Keep,
                    Some(why) => {
                        view::say(&format!("After those that you kept, this edit {why}."));
                        continue;
                    }
                },
                answer => return answer,
            }
            match self.analyst.revise(finding, &objections) {
                Err(_) if self.cancel.is_set() => return Answer::Quit,
                Err(error) => view::tell(&error.render()),
                Ok(revised) => match revised.ranked.into_iter().next() {
                    Some(revised) => {
                        (*finding, place_now, unseen) =
                            (revised, format!("{place}, revised"), true);
                    }
                    None if revised.dropped.is_empty() => {
                        view::say("The agent withdraws this finding.");
                        return Answer::Drop;
                    }
                    None => {
                        view::say(&view::findings::dropped(&revised.dropped));
                        view::say("So the finding stands as it was.");
                    }
                },
            }
        }
    }

    fn clash(&self, finding: &Finding, kept: &[Finding]) -> Option<String> {
        let (edit, mut draft) = (finding.edit()?, self.study.targets.draft());
        kept.iter().filter_map(Finding::edit).chain([edit]).find_map(|it| draft.apply(it).err())
    }

    fn answer(&self) -> Answer {
        loop {
            let _ = write!(std::io::stderr(), "\n{}", console::style(QUESTION).for_stderr().bold());
            let Some(line) = self.line() else {
                view::tell("");
                return Answer::Quit;
            };
            match understand(&line) {
                Some(answer) => return answer,
                None => view::say("Type k, d or q, or an objection of two words or more."),
            }
        }
    }

    /// `None` after Ctrl-C or Ctrl-D.
    fn line(&self) -> Option<String> {
        while !self.cancel.is_set() {
            match self.lines.recv_timeout(Duration::from_millis(50)) {
                Err(RecvTimeoutError::Timeout) => {}
                line => return line.ok(),
            }
        }
        None
    }
}

/// From a thread, because a signal does not end a read.
fn typed_lines() -> Receiver<String> {
    use std::io::BufRead;
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut lines = std::io::stdin().lock().split(b'\n').map_while(Result::ok);
        lines.try_for_each(|line| sender.send(String::from_utf8_lossy(&line).into_owned()))
    });
    receiver
}

/// A slip of the finger must not cost a call to the agent, or a finding.
fn understand(line: &str) -> Option<Answer> {
    let line = donewhen_shared::text::one_line(line, 4000);
    match line.to_lowercase().trim_end_matches(['.', '!']) {
        "k" | "keep" | "keep it" | "y" | "yes" => Some(Answer::Keep),
        "d" | "drop" | "drop it" | "n" | "no" => Some(Answer::Drop),
        "q" | "quit" | "exit" => Some(Answer::Quit),
        // Not every language puts spaces between its words.
        said if said.contains(' ') || (!said.is_ascii() && said.chars().count() > 2) => {
            Some(Answer::Objection(line))
        }
        _ => None,
    }
}

#[test]
fn only_words_are_an_objection() {
    let objection = |words: &str| Some(Answer::Objection(words.into()));
    for (typed, wanted) in [
        (" K\r", Some(Answer::Keep)),
        ("Drop it.", Some(Answer::Drop)),
        ("", None),
        ("kep", None),
        ("\x1b[A", None),
        ("no, we use pnpm", objection("no, we use pnpm")),
        ("原因が違う", objection("原因が違う")),
    ] {
        assert_eq!(understand(typed), wanted, "{typed}");
    }
}
