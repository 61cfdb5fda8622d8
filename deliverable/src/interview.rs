//! The interview: one question at a time, until the interviewer or the user has had enough.

use donewhen_shared::role::Role;
use donewhen_shared::{Result, text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::notes::Answer;
use crate::studio::Studio;
use crate::ui::{Choice, Menu};

/// The interviewer is asked to stay within six. This ends one that will not stop.
const MOST_QUESTIONS: usize = 10;
const MOST_OPTIONS: usize = 6;
const MENU: [&str; 3] = ["Type my own answer", "Go back", "Enough, write the brief"];
const BACK: &[&str] = &["back", "go back", "retour"];
const ENOUGH: &[&str] = &["enough", "assez", "ça suffit"];

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Question {
    pub question: String,
    why: String,
    options: Vec<String>,
    recommended: Option<usize>,
    /// The labels of own answer, back and enough, in the user's language.
    menu: Vec<String>,
    done: bool,
}

#[derive(Debug, Clone, PartialEq)]
enum Reply {
    Words(String),
    Own,
    Back,
    Enough,
}

impl Question {
    fn fault(&self) -> Option<String> {
        let fault = if self.done {
            return None;
        } else if self.question.trim().is_empty() {
            "it has no question, and `done` is not true"
        } else if !self.is_open() && self.options.iter().any(|it| it.trim().is_empty()) {
            "an option is empty"
        } else if self.options.len() > MOST_OPTIONS {
            "it has more than four options"
        } else if self.recommended.is_some_and(|it| it >= self.options.len().max(1)) {
            "`recommended` is not the place of an option, counted from 0"
        } else {
            return None;
        };
        Some(fault.into())
    }

    /// With no options, or only the blank one of the reply's pattern.
    fn is_open(&self) -> bool {
        self.options.iter().all(|option| option.trim().is_empty())
    }

    fn label(&self, place: usize) -> &str {
        let fit = |label: &String| (1..=60).contains(&label.trim().len());
        let usable = self.menu.len() == MENU.len() && self.menu.iter().all(fit);
        if usable { &self.menu[place] } else { MENU[place] }
    }
}

impl Studio<'_> {
    pub fn interview(&mut self) -> Result<()> {
        while !self.notes.interview_over {
            self.next_answer()?;
        }
        Ok(())
    }

    /// Puts one question to the user, or ends the interview.
    pub fn next_answer(&mut self) -> Result<()> {
        if self.notes.pending.is_none() {
            self.notes.pending = self.next_question()?;
            self.keep_notes()?;
        }
        let Some(question) = self.notes.pending.clone() else {
            self.notes.interview_over = true;
            return self.keep_notes();
        };
        match self.put(&question)? {
            Reply::Words(words) => {
                let assumed = !self.ui.is_attended();
                self.notes.pending = None;
                self.notes.answers.push(Answer { question, words, assumed });
            }
            Reply::Back if !self.notes.answers.is_empty() => {
                self.notes.pending = self.notes.answers.pop().map(|answer| answer.question);
            }
            Reply::Enough if self.notes.has_goal() => self.notes.interview_over = true,
            Reply::Back => self.ui.say("This is the first question."),
            Reply::Enough => self.ui.say("A goal is needed first."),
            Reply::Own => {}
        }
        self.keep_notes()
    }

    fn next_question(&mut self) -> Result<Option<Question>> {
        let asked = self.notes.answers.len();
        if asked >= MOST_QUESTIONS {
            return Ok(None);
        }
        let (label, task) = match (self.notes.has_goal(), asked) {
            (false, _) => ("Looking at the project", "There is no goal yet: ask for one.".into()),
            (_, 0) => {
                ("Looking for what is unclear", "Ask your first question, or set `done`.".into())
            }
            _ => ("Thinking", format!("You have asked {asked}. Ask the next, or set `done`.")),
        };
        let reply = self.ask(Role::Interviewer, label, &task, Question::fault)?;
        let unusable =
            |why: &String| self.ui.warn(&format!("The interviewer's reply was of no use ({why})."));
        let is_new = |it: &Question| {
            self.notes.answers.iter().all(|answer| answer.question.question != it.question)
        };
        let question = reply.inspect_err(unusable).ok().filter(|it| !it.done && is_new(it));
        let for_a_goal =
            || Question { question: "What do you want done?".into(), ..Question::default() };
        Ok(question.or_else(|| (!self.notes.has_goal()).then(for_a_goal)))
    }

    fn put(&self, question: &Question) -> Result<Reply> {
        let words = text::one_line(&question.question, 600);
        let why = text::one_line(&question.why, 600);
        let recommended = question.recommended.unwrap_or(0);
        if !self.ui.is_attended() {
            let taken = question.options.get(recommended).filter(|_| !question.is_open());
            let taken = text::one_line(taken.map_or("The drafter decides.", String::as_str), 400);
            self.ui.pose(&words, "");
            self.ui.echo(&taken);
            return Ok(Reply::Words(taken));
        }
        if question.is_open() {
            self.ui.pose(&words, &why);
            return Ok(typed(self.ui.read()?));
        }
        let option = |it: &String| Choice::new(Reply::Words(text::one_line(it, 400)), it, &[]);
        let mut choices: Vec<_> = question.options.iter().map(option).collect();
        choices.push(Choice::new(Reply::Own, &format!("{}…", question.label(0)), &[]));
        if !self.notes.answers.is_empty() {
            choices.push(Choice::new(Reply::Back, question.label(1), BACK));
        }
        if self.notes.has_goal() {
            choices.push(Choice::new(Reply::Enough, question.label(2), ENOUGH));
        }
        let own_words = Some(Reply::Own);
        Ok(
            match self.ui.choose(&Menu {
                question: &words,
                why: &why,
                choices,
                recommended,
                own_words,
            })? {
                (Reply::Own, Some(words)) => typed(words),
                (Reply::Own, None) => typed(self.ui.read_after("Your answer?")?),
                (reply, _) => reply,
            },
        )
    }
}

/// An empty line brings the question back.
fn typed(words: String) -> Reply {
    match words.to_lowercase().trim_end_matches(['.', '!', ' ']) {
        "" => Reply::Own,
        word if BACK.contains(&word) => Reply::Back,
        word if ENOUGH.contains(&word) => Reply::Enough,
        _ => Reply::Words(words),
    }
}
