//! The user's word: on the commands before they run, and on the brief before it is written.

use std::process::Command;

use donewhen_shared::brief::{self, Bundle};
use donewhen_shared::{Context, Error, Result, text};

use super::Studio;
use crate::ui::{self, Choice, Menu, YES, show};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Word {
    Accept,
    Change,
    Edit,
    Retry,
    Stop,
}

impl Studio<'_> {
    /// Proves the draft and shows it, until the user accepts it.
    pub fn settle(&mut self) -> Result<()> {
        self.prove()?;
        loop {
            self.show();
            let sound = self.trial.0.is_sound();
            if !self.ui.is_attended() {
                return sound.then_some(()).ok_or_else(|| {
                    Error::usage("the drafter could not make the brief sound, so none was written")
                });
            }
            let accept =
                |label| Choice::new(Word::Accept, label, &["accept", "y", "yes", "ok", "oui"]);
            let retry =
                Choice::new(Word::Retry, "Try the checks again, then the drafter", &["retry"]);
            let (question, choices) = match sound {
                true => ("Is this what done means?", vec![accept("Yes, accept it")]),
                false => {
                    let anyway = Choice::new(Word::Accept, "Accept it as it is", &["accept"]);
                    let choices = [retry].into_iter().chain(self.load()?.is_ok().then_some(anyway));
                    ("A run would trip on this brief. What now?", choices.collect())
                }
            };
            match self.hear(question, "", choices)? {
                Word::Accept => return Ok(()),
                // The user's own edit is not the drafter's to undo.
                Word::Edit => self.examine()?,
                Word::Retry => {
                    self.trial.1.clear();
                    self.prove()?;
                }
                _ => self.prove()?,
            }
        }
    }

    fn show(&self) {
        let trial = &self.trial.0;
        let brief = brief::parse(self.draft.text.as_bytes()).brief;
        ui::tell(&format!("\n{}\n", show::brief(&brief, trial)));
        if !trial.findings.is_empty() {
            self.ui
                .say("The checks were tried on today's code. The job is to turn red into green.");
        }
        for problem in &trial.problems {
            ui::tell(&format!("{}\n{}", show::problem(problem), show::fix(problem)));
        }
        self.omissions().iter().for_each(|omission| self.ui.warn(omission));
        for concern in self.notes.concerns.iter().filter(|_| !self.notes.concerns_heeded) {
            self.ui.warn(&format!("Still open, from the reviewer: {concern}"));
        }
    }

    /// Shows the commands that the user has not seen. False if they changed the draft instead.
    pub(super) fn consents_to(&mut self, bundle: &Bundle) -> Result<bool> {
        let brief = &bundle.brief;
        let sections = brief.sections().map(|(name, script)| (name.to_owned(), script));
        let checks = (brief.definitions.iter())
            .filter_map(|it| Some((format!("{}: {}", it.id, it.title), it.check.script()?)));
        let unseen: Vec<_> = (sections.chain(checks).chain(self.drafted_assets()))
            .filter(|(_, source)| !self.approved.contains(*source))
            .map(|(label, source)| (label, source.to_owned()))
            .collect();
        if unseen.is_empty() || !self.ui.is_attended() {
            return Ok(true);
        }
        let (opening, question) = match self.approved.is_empty() {
            true => (
                "The brief is drafted. These commands will decide when it is done:",
                "Try these commands now?",
            ),
            false => (
                "The new draft has commands that you have not agreed to:",
                "Try these changed commands too?",
            ),
        };
        self.ui.say(&format!("\n{opening}"));
        for (label, source) in &unseen {
            ui::tell(&format!("\n{}", show::command(label, source)));
        }
        let why = "They run as you, in a throw-away checkout, to show that each check works.";
        let agreed =
            self.hear(question, why, vec![Choice::new(Word::Accept, "Yes, run them", YES)])?;
        if agreed == Word::Accept {
            self.approved.extend(unseen.into_iter().map(|(_, source)| source));
        }
        Ok(agreed == Word::Accept)
    }

    /// Offers `choices`, then a change, an edit or a stop, and carries those three out.
    fn hear(&mut self, question: &str, why: &str, mut choices: Vec<Choice<Word>>) -> Result<Word> {
        let editor = self.editor().to_owned();
        choices.extend([
            Choice::new(Word::Change, "Ask for a change…", &["change"]),
            Choice::new(Word::Edit, &format!("Edit the brief in {editor}"), &["edit"]),
            Choice::new(
                Word::Stop,
                "Stop here, and keep the draft for later",
                &["stop", "quit", "n", "no", "non"],
            ),
        ]);
        let menu = Menu { why, own_words: Some(Word::Change), ..Menu::new(question, choices) };
        loop {
            let (word, typed) = self.ui.choose(&menu)?;
            match word {
                Word::Stop => {
                    return Err(Error::failed("you stopped before the brief was written"));
                }
                Word::Edit if !self.edit(&editor)? => continue,
                Word::Change => {
                    let change =
                        typed.map_or_else(|| self.ui.read_after("What should change?"), Ok)?;
                    if change.is_empty() {
                        continue;
                    }
                    self.notes.changes.push(change);
                    self.keep_notes()?;
                    self.make_changes()?;
                }
                _ => {}
            }
            return Ok(word);
        }
    }

    fn editor(&self) -> &str {
        let env = &self.bench.repo.env;
        let usual =
            || ["nano", "vim"].into_iter().find(|it| env.which(it).is_some()).unwrap_or("vi");
        env.get("VISUAL").or(env.get("EDITOR")).unwrap_or_else(usual)
    }

    /// Whether the draft changed. The editor gets the terminal, so it is not the runner's to start.
    fn edit(&mut self, editor: &str) -> Result<bool> {
        let mut command = Command::new("sh");
        command.args(["-c", &format!("{editor} \"$@\""), "sh"]).arg(&self.desk.brief);
        let status = command.status().context("start the editor")?;
        match self.desk.draft() {
            Ok(draft) if draft != self.draft && !draft.text.trim().is_empty() => {
                self.draft = draft;
                return Ok(true);
            }
            Ok(_) if status.success() => self.ui.say("Nothing changed."),
            Ok(_) => self.ui.warn(&format!("`{}` failed; set EDITOR.", text::one_line(editor, 60))),
            // The file stays as they saved it, for the next edit.
            Err(error) => {
                self.ui.warn(&error.render());
                if self.ui.confirm("Edit it again?", "No, drop my edit", "Yes")? {
                    return self.edit(editor);
                }
            }
        }
        self.desk.keep_draft(&self.draft).map(|()| false)
    }
}
