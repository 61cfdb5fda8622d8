//! Asks a question on the terminal, in plain lines, or not at all when nobody is there.

use std::io::IsTerminal;

use console::{Style, Term};
use donewhen_shared::cancel::Cancel;
use donewhen_shared::env::Env;
use donewhen_shared::{Result, text};

use super::menu::{Menu, NO, YES};
use super::output::{eprint, paragraph};
use super::{lines, terminal};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum InputMode {
    Terminal,
    Lines,
    /// Every recommendation is taken.
    Unattended,
}

pub struct Ui {
    pub(super) mode: InputMode,
    pub(super) editor: String,
    cancel: Cancel,
}

impl Ui {
    pub fn attended(env: &Env, cancel: &Cancel) -> Self {
        let can_draw = Term::stderr().is_term() && env.get("TERM") != Some("dumb");
        let has_menus = can_draw && std::io::stdin().is_terminal();
        let mode = if has_menus { InputMode::Terminal } else { InputMode::Lines };
        Self { mode, ..Self::unattended(env, cancel) }
    }

    pub fn unattended(env: &Env, cancel: &Cancel) -> Self {
        let installed = ["nano", "vim"].into_iter().find(|it| env.which(it).is_some());
        let editor = env.get("VISUAL").or(env.get("EDITOR")).or(installed).unwrap_or("vi");
        Self { mode: InputMode::Unattended, editor: editor.into(), cancel: cancel.clone() }
    }

    /// Whether an answer comes from a person, and not from `--yes` or a pipe.
    pub fn is_at_terminal(&self) -> bool {
        self.mode != InputMode::Unattended && std::io::stdin().is_terminal()
    }

    pub fn choose<T: Clone + PartialEq>(&self, menu: &Menu<T>) -> Result<T> {
        Ok(self.pick(menu, None)?.0)
    }

    /// Like [`Self::choose`], but the item whose value is `from_words("")` has the user type words.
    pub(super) fn choose_or_type<T: Clone + PartialEq>(
        &self,
        menu: &Menu<T>,
        invitation: &str,
        from_words: fn(String) -> T,
    ) -> Result<T> {
        let own = from_words(String::new());
        match self.pick(menu, Some(&own))? {
            (_, Some(words)) => Ok(from_words(words)),
            (value, None) if value != own => Ok(value),
            (_, None) => {
                let invitation = format!("{invitation} An empty line brings the choices back.");
                eprint(&paragraph(Style::new().dim(), "  ", &invitation));
                self.read().map(from_words)
            }
        }
    }

    /// The chosen value. If there is an `own` item, a line that picks no item comes with that one.
    fn pick<T: Clone + PartialEq>(
        &self,
        menu: &Menu<T>,
        own: Option<&T>,
    ) -> Result<(T, Option<String>)> {
        if self.mode == InputMode::Unattended {
            return Ok((menu.items[menu.recommended].value.clone(), None));
        }
        self.show_question(menu.question, menu.why);
        if self.mode == InputMode::Lines {
            return lines::choose(menu, own, &self.cancel);
        }
        let item = &menu.items[terminal::select(menu, &self.cancel)?];
        if own != Some(&item.value) {
            self.show_answer(&item.label);
        }
        Ok((item.value.clone(), None))
    }

    /// Asks a question whose recommended answer is no.
    pub fn confirm(&self, question: &str, no: &str, yes: &str) -> Result<bool> {
        self.choose(&Menu::new(question).item(false, no, NO).item(true, yes, YES))
    }

    pub fn show_question(&self, question: &str, why: &str) {
        if self.mode == InputMode::Terminal {
            terminal::discard_typed_keys();
        }
        eprint(&format!("\n{}", paragraph(Style::new().bold(), "? ", question)));
        if !why.trim().is_empty() {
            eprint(&paragraph(Style::new().dim(), "  ", why));
        }
    }

    pub(super) fn show_answer(&self, answer: &str) {
        eprint(&paragraph(Style::new().cyan(), "  → ", answer));
    }

    /// Reads a line that the user types, which may be empty.
    pub fn read(&self) -> Result<String> {
        let typed = match self.mode {
            InputMode::Terminal => terminal::input(&self.cancel)?,
            InputMode::Lines => lines::read(&self.cancel)?,
            InputMode::Unattended => String::new(),
        };
        let typed = text::printable(&typed).trim().to_owned();
        if self.mode == InputMode::Terminal && !typed.is_empty() {
            self.show_answer(&typed);
        }
        Ok(typed)
    }
}
