//! Talking to the user: on a terminal with menus, anywhere else in plain lines.

mod lines;
pub mod show;
mod spinner;
mod terminal;

use std::io::{IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use console::{Style, Term};
use donewhen_shared::cancel::Cancel;
use donewhen_shared::env::Env;
pub use donewhen_shared::wrap;
use donewhen_shared::{Error, Result, text};

pub use spinner::Spinner;

const WIDEST: usize = 100;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Mode {
    Terminal,
    Lines,
    /// Every recommendation is taken.
    Unattended,
}

pub struct Ui {
    mode: Mode,
    /// Whether a line can be drawn again.
    live: bool,
    cancel: Cancel,
}

/// One entry of a menu.
pub struct Choice<T> {
    pub value: T,
    pub label: String,
    /// What picks it in plain lines, besides its number.
    pub words: &'static [&'static str],
}

pub struct Menu<'a, T> {
    pub question: &'a str,
    pub why: &'a str,
    pub choices: Vec<Choice<T>>,
    pub recommended: usize,
    /// The choice that a line of the user's own words stands for.
    pub own_words: Option<T>,
}

impl<T> Choice<T> {
    pub fn new(value: T, label: &str, words: &'static [&'static str]) -> Self {
        Self { value, label: text::one_line(label, 400), words }
    }
}

impl<'a, T> Menu<'a, T> {
    /// The first choice is the recommended one.
    pub fn new(question: &'a str, choices: Vec<Choice<T>>) -> Self {
        Self { question, why: "", choices, recommended: 0, own_words: None }
    }
}

impl Ui {
    pub fn attended(env: &Env, cancel: &Cancel) -> Self {
        let ui = Self::unattended(env, cancel);
        let menus = ui.live && std::io::stdin().is_terminal();
        Self { mode: if menus { Mode::Terminal } else { Mode::Lines }, ..ui }
    }

    pub fn unattended(env: &Env, cancel: &Cancel) -> Self {
        let live = Term::stderr().is_term() && env.get("TERM") != Some("dumb");
        Self { mode: Mode::Unattended, live, cancel: cancel.clone() }
    }

    pub fn is_attended(&self) -> bool {
        self.mode != Mode::Unattended
    }

    /// A paragraph on stderr.
    pub fn say(&self, words: &str) {
        tell(&wrap::hanging("", words, width()));
    }

    pub fn warn(&self, words: &str) {
        tell(&paint(Style::new().yellow(), &wrap::hanging("! ", words, width())));
    }

    pub fn spin(&self, label: &str) -> Spinner {
        Spinner::start(label, self.live)
    }

    /// The choice, and the user's own words if they typed some in its place.
    pub fn choose<T: Clone + PartialEq>(&self, menu: &Menu<T>) -> Result<(T, Option<String>)> {
        let picked = |index: usize| (menu.choices[index].value.clone(), None);
        if self.mode == Mode::Unattended {
            return Ok(picked(menu.recommended));
        }
        self.pose(menu.question, menu.why);
        if self.mode == Mode::Lines {
            return lines::choose(menu, &self.cancel);
        }
        let labels: Vec<_> = menu.choices.iter().map(|it| it.label.clone()).collect();
        let index = terminal::select(&labels, menu.recommended, &self.cancel)?;
        if menu.own_words.as_ref() != Some(&menu.choices[index].value) {
            self.echo(&labels[index]);
        }
        Ok(picked(index))
    }

    /// A question whose recommended answer is no.
    pub fn confirm(&self, question: &str, no: &str, yes: &str) -> Result<bool> {
        let choices = vec![Choice::new(false, no, NO), Choice::new(true, yes, YES)];
        Ok(self.choose(&Menu::new(question, choices))?.0)
    }

    pub fn pose(&self, question: &str, why: &str) {
        if self.mode == Mode::Terminal {
            terminal::forget_typing();
        }
        tell(&format!("\n{}", paint(Style::new().bold(), &wrap::hanging("? ", question, width()))));
        if !why.trim().is_empty() {
            tell(&paint(Style::new().dim(), &wrap::hanging("  ", why, width())));
        }
    }

    pub fn echo(&self, answer: &str) {
        tell(&paint(Style::new().cyan(), &wrap::hanging("  → ", answer, width())));
    }

    /// What the user has to say after picking a choice that ends in `…`.
    pub fn read_after(&self, invitation: &str) -> Result<String> {
        let words = format!("{invitation} An empty line brings the choices back.");
        tell(&paint(Style::new().dim(), &wrap::hanging("  ", &words, width())));
        self.read()
    }

    /// A line of the user's own, which may be empty.
    pub fn read(&self) -> Result<String> {
        let typed = match self.mode {
            Mode::Terminal => terminal::input(&self.cancel)?,
            Mode::Lines => lines::read(&self.cancel)?,
            Mode::Unattended => String::new(),
        };
        let typed = text::printable(&typed).trim().to_owned();
        if self.mode == Mode::Terminal && !typed.is_empty() {
            self.echo(&typed);
        }
        Ok(typed)
    }
}

pub const YES: &[&str] = &["y", "yes", "ok", "oui"];
pub const NO: &[&str] = &["n", "no", "non"];

/// Prints a result. A reader that has gone is no reason to fail.
pub fn print(text: &str) {
    let _ = writeln!(std::io::stdout(), "{text}");
}

/// Prints progress, or an error.
pub fn tell(text: &str) {
    let _ = writeln!(std::io::stderr(), "{text}");
}

pub fn interrupted() -> Error {
    Error::failed("interrupted")
}

/// Lines are not broken for a pipe, where they may be searched.
pub fn width() -> usize {
    Term::stderr()
        .size_checked()
        .map_or(usize::MAX, |(_, columns)| usize::from(columns).clamp(20, WIDEST) - 1)
}

/// Text is painted before it is known which stream it goes to, so both must take colour.
fn paint(style: Style, text: &str) -> String {
    let colour = console::colors_enabled() && console::colors_enabled_stderr();
    style.force_styling(colour).apply_to(text).to_string()
}

/// A blocked read hears no signal, so it waits on a thread that can be left behind.
fn unless_cancelled<T: Send + 'static>(
    cancel: &Cancel,
    read: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(read()));
    loop {
        match receiver.recv_timeout(Duration::from_millis(25)) {
            Ok(value) => return Ok(value),
            Err(RecvTimeoutError::Timeout) if !cancel.is_set() => {}
            Err(_) => return Err(interrupted()),
        }
    }
}
